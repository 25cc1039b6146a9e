"""Deciding what each column of a table is: an input, a target, the clock, a group, or none."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mcutrain.data.choices import Choices
from mcutrain.data.opened import Tabular
from mcutrain.data.recordings import in_takes
from mcutrain.data.tables import clocks
from mcutrain.data.tables.default_target import choose_targets, columns_named
from mcutrain.data.tables.drift import DRIFT_ROWS, drifts_across, sweeps, thins_out, wandering
from mcutrain.data.tables.reasons import (
    BY_VALUES_ALONE,
    CLOCKS,
    MAX_CATEGORIES,
    Reasons,
    Unused,
    clocks_among,
    reasons_for,
    why_unused,
)
from mcutrain.data.tables.table import Column, Table
from mcutrain.data.tables.targets import comes_in_spells, look_like_classes
from mcutrain.errors import McutrainError, UsageError, listed, quoted

_FEWEST_ROWS_OF_A_LOG = 50  # fewer give a forecast too few windows to learn from
_FEWEST_ROWS_OF_A_FILE = 5  # in fewer, a reading may stay the same by chance


@dataclass(frozen=True, eq=False)
class Roles:
    """`reasons` has each column that is neither input nor target. `clock` tells the rows' times,
    from the best of `clocks`. Rows `in_order` drift, so neighbours must not be parted at random.

    A `telltale` input may be a clock, and would give classes away.
    """

    inputs: tuple[Column, ...]
    targets: tuple[Column, ...] = ()
    reasons: Reasons = field(default_factory=dict)
    clocks: tuple[Column, ...] = ()
    clock: Column | None = None
    group: Column | None = None
    in_order: bool = False
    notes: tuple[str, ...] = ()
    telltale: Column | None = None

    def refuse_telltale(self, source: str) -> None:
        """A clock with uneven steps looks just like a reading that the table is sorted by. With the
        one, noise scores well under any split, and without the other nothing can be learnt."""
        if self.telltale is not None:
            raise McutrainError(
                f"{source}: {quoted(self.telltale.name)} runs one way while the classes follow "
                "each other, so it gives them away. If it is a clock, name it in --ignore; if a "
                "reading, name the inputs with --features."
            )


def assign_roles(
    source: Tabular, choices: Choices, series: bool = False, keep_constant: bool = False
) -> Roles:
    """The roles that `choices` give, and for the rest those that names and values suggest.

    The targets of a `series` are not among its inputs here, even if they are to be forecast.
    """
    table = source.table
    unsupervised = choices.task in ("cluster", "recall")
    is_x = bool(source.answers) or (unsupervised and choices.target is None)
    as_given = source.arrays and (not table.named or (is_x and not series))
    reasons = reasons_for(table, as_given, series)
    chosen, ignored = columns_named(table, choices.features), columns_named(table, choices.ignore)
    group = None if choices.group is None else table.column(choices.group)
    taken = {*ignored, group, *([] if series else chosen)}
    free = [column for column in table.columns if column not in taken]
    targets = choose_targets(source, choices, chosen, free, reasons, series)
    _check(targets, chosen, ignored, group, series)
    if source.doubt and tuple(targets) == source.answers:
        raise McutrainError(
            f"{table.source}: its classes could be {source.doubt}. Name them with --classes."
        )

    if keep_constant or not table.named:
        kept = (each for each, why in reasons.items() if why is Unused.CONSTANT)
        for column in [each for each in kept if each.kind == "number"]:
            del reasons[column]
    if not as_given:
        _reconsider(source, targets, reasons)
    if choices.features is not None:
        reasons = {it: reasons.get(it, Unused.NOT_CHOSEN) for it in table.columns}
    reasons |= dict.fromkeys(ignored, Unused.IGNORED)
    group = group or next(
        (it for it, why in reasons.items() if why is Unused.SESSION and it not in chosen + targets),
        None,
    )
    if group is not None:
        reasons[group] = Unused.GROUP
    inputs = chosen or [column for column in table.columns if column not in reasons]
    inputs, notes = [column for column in inputs if column not in targets], []
    is_forecast = series and choices.task != "classify" and targets[0].kind != "text"
    is_curve = False
    if not inputs and not is_forecast:
        inputs = _lone_input(table, targets, reasons)
        is_curve = bool(targets) and targets[0].kind == "number" and not series
        if is_curve and _may_be_a_log(table, reasons[inputs[0]], targets[0]):
            notes.append("The only input rises like a clock. To forecast a series, add --window.")
    if as_given and not table.named and not choices.about_columns:
        _require_every_column(table, targets, reasons)

    used = {*inputs, *targets}
    reasons = {it: reasons[it] for it in table.columns if it in reasons and it not in used}
    times = clocks_among(table, reasons, counters=series)
    in_order = False
    if targets and not (as_given or series or is_curve or _is_swept(table, targets[0])):
        doubtful = _running_one_way(table, inputs)
        in_order = bool(doubtful) or _wander(table, inputs, targets)
        steady = [it for it in doubtful if not thins_out(it.values)]
        if unasked := [column.name for column in steady if column not in chosen]:
            notes.append(
                f"Inputs that only rise or only fall: {listed(unasked)}. "
                "If one is a clock and not a reading, name it in --ignore."
            )
    if len(targets) == 1 and not as_given and (drifting := _drifting(inputs, targets[0])):
        notes.append(
            f"Each class is one stretch of the data, and {listed(drifting)} may only be drifting "
            "through them, which would flatter the score. Record each class again at another time."
        )
    if group and len(targets) == 1 and not (series or source.folder or as_given):
        notes += _window_advice(table, group, targets[0])
    clock = clocks.time_of(table, times)
    roles = Roles(
        tuple(inputs), tuple(targets), reasons, tuple(times), clock, group, in_order, tuple(notes)
    )
    if len(inputs) > 1 and len(targets) == 1 and not (as_given or chosen):
        return replace(roles, telltale=_telltale(table, inputs, targets[0]))
    return roles


def settled_roles(
    table: Table, inputs: Sequence[Column], targets: Sequence[Column], choices: Choices
) -> Roles:
    """The roles around the inputs and targets that an imported model has settled."""
    used = {*inputs, *targets}
    others = (column for column in table.columns if column not in used)
    reasons = {column: why_unused(table, column) or Unused.NOT_TAKEN for column in others}
    reasons |= dict.fromkeys(columns_named(table, choices.ignore), Unused.IGNORED)
    group = None if choices.group is None else table.column(choices.group)
    if group is not None:
        reasons[group] = Unused.GROUP
    times = clocks_among(table, reasons, counters=False)
    clock = clocks.time_of(table, times)
    return Roles(tuple(inputs), tuple(targets), reasons, tuple(times), clock, group)


def _check(
    targets: list[Column],
    chosen: list[Column],
    ignored: list[Column],
    group: Column | None,
    series: bool,
) -> None:
    """Refuse choices that contradict each other, or that no model could follow."""
    for column in chosen:
        name = quoted(column.name)
        if column in ignored:
            raise UsageError(f"{name} is named in both --features and --ignore.")
        if column in targets and not (series and column.kind == "number"):
            raise UsageError(f"{name} is the target, so it cannot be among --features.")
        if column.kind == "empty":
            raise McutrainError(f"{name} is empty, so it cannot be among --features.")
        if len(column.labels) > MAX_CATEGORIES:
            raise McutrainError(f"{name} has over {MAX_CATEGORIES} categories, an input's limit.")
    for column in targets:
        # A series may estimate a quantity that it is not given as an input.
        is_estimated = series and column.kind == "number"
        if (column in ignored and not is_estimated) or column is group:
            flag = "--group" if column is group else "--ignore"
            raise UsageError(f"{quoted(column.name)} is the target, so {flag} cannot name it.")


def _reconsider(source: Tabular, targets: list[Column], reasons: dict[Column, Unused]) -> None:
    """Change the reasons that depend on the target."""
    table = source.table
    if len(targets) == 1 and _is_swept(table, targets[0]):
        # In a calibration sweep the readings rise with the target. A clock would have exact steps.
        for column in [each for each, why in reasons.items() if why is Unused.EVEN_STEPS]:
            if (course := clocks.course_of(table, column)) and not course.exact:
                del reasons[column]
    if len(targets) == 1 and comes_in_spells(targets[0]):
        # No split could keep such a column from giving the classes away, so less evenness will do.
        for column in table.columns:
            if column not in reasons and clocks.keeps_pace(table, column, targets[0]):
                reasons[column] = Unused.EVEN_STEPS
    others = [column for column in table.columns if column not in reasons and column not in targets]
    if len(others) > 1 and len(targets) == 1 and look_like_classes(targets):
        # Numbers that were handed out class by class give the classes away, however they are named.
        reasons |= {it: Unused.IDENTIFIER for it in others if clocks.never_repeats(table, it)}
        takes = (it for it in others if clocks.take_starts(table, it, targets[0]) is not None)
        reasons |= dict.fromkeys(takes, Unused.SESSION)
    if source.is_labelled_by_names and tuple(targets) == source.answers:
        for column in table.columns:
            if column not in reasons and _repeats(column, targets[0]):
                reasons[column] = Unused.REPEATS_LABEL


def _window_advice(table: Table, group: Column, labels: Column) -> list[str]:
    """One file is a table unless the user says otherwise, even if it holds numbered recordings."""
    if not look_like_classes([labels]) or (takes := in_takes(table, labels, [group])) is None:
        return []
    return [
        f"Each row is classified alone, but {quoted(group.name)} seems to number recordings. "
        f"To recognise whole recordings, add --window {takes.window}."
    ]


def _is_swept(table: Table, target: Column) -> bool:
    if look_like_classes([target]):
        return False
    return clocks.course_of(table, target) is not None or sweeps(target.values)


def _repeats(column: Column, labels: Column) -> bool:
    """Whether a column only spells the labels in another way."""
    if not np.array_equal(np.diff(column.values) != 0, np.diff(labels.values) != 0):
        return False
    classes = len(np.unique(labels.values))
    one_each = len(np.unique(column.values)) == classes
    return one_each and len(labels.values) >= _FEWEST_ROWS_OF_A_FILE * classes


def _lone_input(table: Table, targets: list[Column], reasons: Reasons) -> list[Column]:
    """With nothing else to learn from, numbers that rise are the x of a curve."""
    others = {column: why for column, why in reasons.items() if column not in targets}
    rising = [
        column
        for column, why in others.items()
        if why in (*CLOCKS, Unused.IDENTIFIER) and not clocks.is_stamp(column)
    ]
    if any(column.kind == "time" for column in others):  # then a count only numbers a log's rows
        rising = [it for it in rising if others[it] not in (Unused.IDENTIFIER, Unused.ROW_NUMBER)]
    if rising := [it for it in rising if others[it] in BY_VALUES_ALONE] or rising:
        return rising[-1:]
    read = [f"{quoted(column.name)} is left out ({why})" for column, why in others.items()][:4]
    if targets:
        read.append(f"{listed([column.name for column in targets])} is the target")
    advice = "Name the inputs with --features."
    if targets and targets[0].kind == "number":
        advice = "To forecast it, add --window."
    elif targets and not others:
        read = [f"it was read as a single column of text, named {quoted(targets[0].name)}"]
        advice = "Part the readings of each line with commas."
    raise McutrainError(f"{table.source} has no column to learn from: {'; '.join(read)}. {advice}")


def _may_be_a_log(table: Table, why: Unused, target: Column) -> bool:
    """Whether a table with one rising input is not plainly a calibration."""
    if why not in BY_VALUES_ALONE:
        return True
    return len(table) >= _FEWEST_ROWS_OF_A_LOG and not _is_swept(table, target)


def _require_every_column(table: Table, targets: list[Column], reasons: Reasons) -> None:
    for column, why in reasons.items():
        if column not in targets:
            raise McutrainError(
                f"every column of an array must be usable, and column {column.name} of "
                f"{table.source} is not ({why})."
            )


def _telltale(table: Table, inputs: Sequence[Column], labels: Column) -> Column | None:
    if not comes_in_spells(labels):
        return None
    return next((it for it in inputs if clocks.runs_through_classes(it, labels)), None)


def _drifting(inputs: Sequence[Column], labels: Column) -> list[str]:
    """The inputs whose drift alone may tell the classes apart. No split can rule that out."""
    if not comes_in_spells(labels):
        return []
    starts = np.flatnonzero(np.diff(labels.values)) + 1
    if not 0 < len(starts) < len(np.unique(labels.values)):
        return []
    return [it.name for it in inputs if it.kind == "number" and drifts_across(it.values, starts)]


def _running_one_way(table: Table, inputs: Sequence[Column]) -> list[Column]:
    """The inputs that might be clocks after all. Holding out the end of a lone one, or of a grid,
    would only test extrapolation."""
    one_way = [it for it in inputs if len(inputs) > 1 and clocks.course_of(table, it)]
    # The slow axis of a grid has about the square root of its rows in different values.
    return [it for it in one_way if len(np.unique(it.values)) > 2 * np.sqrt(len(table))]


def _wander(table: Table, inputs: Sequence[Column], targets: Sequence[Column]) -> bool:
    """Whether any input moves so slowly that it acts as a clock."""
    numbers = [table.values(it)[:DRIFT_ROWS] for it in inputs if it.kind != "text"]
    if not numbers:
        return False
    head = np.column_stack(numbers)
    labels = targets[0].values[:DRIFT_ROWS] if look_like_classes(targets) else np.zeros(len(head))
    return bool(wandering(head, np.unique(labels, return_inverse=True)[1]).any())
