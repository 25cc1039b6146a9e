"""Deciding what each column of a table is: an input, a target, the clock, a group, or none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from mcutrain.data.choices import Choices, Names
from mcutrain.data.opened import Tabular
from mcutrain.data.tables import clocks
from mcutrain.data.tables.drift import sweeps
from mcutrain.data.tables.table import LABEL_NAMES, Column, Table, folded
from mcutrain.data.tables.targets import MAX_CLASSES, look_like_classes
from mcutrain.errors import McutrainError, UsageError, listed, quoted

Target = Names
MAX_CATEGORIES = 256
FILLED = "filled"
"""The column in which `fill` marks its estimates. It is no reading."""

_YEAR_S = 365 * 86_400
_DRIFT_ROWS = 5_000
_DRIFT_CORRELATION = 0.9
_REMARKS_SHARE = 0.1  # of the rows: a last column filled more often may be a partial labelling
_FEWEST_ROWS_OF_A_FILE = 5  # in fewer, a reading may stay the same by chance


class Unused(StrEnum):
    """Why a column is no input, in the words of the schema."""

    EMPTY = "empty"
    CONSTANT = "never changes"
    TIME = "the time"
    EVEN_STEPS = "moves in even steps, like a clock"
    ROW_NUMBER = "counts the rows"
    IDENTIFIER = "an identifier"
    SESSION = "numbers the recordings"
    DURATION = "a duration or time of day, in no order"
    DATE_PART = "part of the date"
    FREE_TEXT = "text that seldom repeats"
    SPARSE_TEXT = "mostly empty text"
    REPEATS_LABEL = "repeats the label"
    FILL_MARKS = "the marks of `fill`"
    IGNORED = "named in --ignore"
    NOT_CHOSEN = "not named in --features"
    GROUP = "its rows stay on one side of each split"
    NOT_TAKEN = "the model does not take it"


CLOCKS = (Unused.TIME, Unused.EVEN_STEPS, Unused.ROW_NUMBER)
BOOKKEEPING = (*CLOCKS, Unused.IDENTIFIER, Unused.DURATION)
"""Columns that only say which row this is."""
_BY_VALUES_ALONE = (Unused.EVEN_STEPS, Unused.ROW_NUMBER)

Reasons = Mapping[Column, Unused]


@dataclass(frozen=True, eq=False)
class Roles:
    """`reasons` has each column that is neither input nor target. `clock` tells the rows' times,
    from the best of `clocks`. Rows `in_order` drift, so neighbours must not be parted at random."""

    inputs: tuple[Column, ...]
    targets: tuple[Column, ...] = ()
    reasons: Reasons = field(default_factory=dict)
    clocks: tuple[Column, ...] = ()
    clock: Column | None = None
    group: Column | None = None
    in_order: bool = False
    notes: tuple[str, ...] = ()


def columns_named(table: Table, names: Names) -> list[Column]:
    """The columns that a name, a number, or several parted by commas stand for."""
    if isinstance(names, str) and not table.find(names):
        names = [name.strip() for name in names.split(",") if name.strip()]
    several = [names] if isinstance(names, str | int) else [] if names is None else names
    return list(dict.fromkeys(table.column(name) for name in several))


def why_unused(table: Table, column: Column) -> Unused | None:
    """Why a column is no input, by its own name and values, or None if it is one."""
    if column.kind == "empty":
        return Unused.EMPTY
    if column.kind == "time":
        is_dated = np.nanmax(np.abs(column.values)) > _YEAR_S
        return Unused.TIME if is_dated or _runs_on(table, column) else Unused.DURATION
    if clocks.is_named_clock(table, column):
        return Unused.TIME
    if _is_constant(column) and not column.fault:
        return Unused.CONSTANT
    if clocks.numbers_sessions(column) or clocks.numbers_people(table, column):
        return Unused.SESSION
    if clocks.is_identifier(table, column):
        return Unused.IDENTIFIER
    if column.kind == "text":
        return _why_text_is_unused(column)
    if clocks.is_clock(table, column):
        return Unused.ROW_NUMBER if clocks.counts_rows(table, column) else Unused.EVEN_STEPS
    return None


def _runs_on(table: Table, column: Column) -> bool:
    """Whether times of day are in order, but for the step back at each midnight."""
    setbacks = np.count_nonzero(np.diff(column.values) < 0)
    return bool(clocks.course_of(table, column) or 4 * setbacks < len(table))


def _is_constant(column: Column) -> bool:
    return not np.fmin.reduce(column.values) < np.fmax.reduce(column.values)


def _why_text_is_unused(column: Column) -> Unused | None:
    present = int(np.count_nonzero(~np.isnan(column.values)))
    if len(column.labels) > min(MAX_CATEGORIES, max(present // 2, 10)):
        return Unused.FREE_TEXT
    return Unused.SPARSE_TEXT if 2 * present < len(column.values) else None


def _why_unusable(column: Column) -> Unused | None:
    """Of a program's own `X`, only what no model could take is left out."""
    if column.kind == "text":
        return Unused.FREE_TEXT if _why_text_is_unused(column) is Unused.FREE_TEXT else None
    return {"empty": Unused.EMPTY, "time": Unused.TIME}.get(column.kind)


def find_clock(table: Table, candidates: Sequence[Column], counters: bool) -> Column | None:
    """The rows' times from those `candidates` that are clocks, or with `counters` their counts."""
    reasons = {column: why for column in candidates if (why := why_unused(table, column))}
    return clocks.time_of(table, _clocks_among(table, reasons, counters))


def _clocks_among(table: Table, reasons: Reasons, counters: bool) -> list[Column]:
    """A counter shows the lost rows of a series, but of a table's order it says nothing."""
    found = [each for each, why in reasons.items() if why in (Unused.TIME, Unused.EVEN_STEPS)]
    numbering = [it for it, why in reasons.items() if why in (Unused.ROW_NUMBER, Unused.IDENTIFIER)]
    return found + [each for each in numbering if counters and clocks.counts_rows(table, each)]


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
    reasons = _reasons(table, as_given, series)
    chosen, ignored = columns_named(table, choices.features), columns_named(table, choices.ignore)
    group = None if choices.group is None else table.column(choices.group)
    taken = {*ignored, group, *([] if series else chosen)}
    free = [column for column in table.columns if column not in taken]
    targets = _targets(source, choices, chosen, free, reasons, series)
    _check(targets, chosen, ignored, group, series)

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
    if not inputs and not is_forecast:
        inputs = _lone_input(table, targets, reasons)
        if targets and targets[0].kind == "number" and not series:
            notes.append("The only input rises like a clock. To forecast a series, add --window.")
    if as_given and not table.named and not choices.about_columns:
        _require_every_column(table, targets, reasons)

    used = {*inputs, *targets}
    reasons = {it: reasons[it] for it in table.columns if it in reasons and it not in used}
    times = _clocks_among(table, reasons, counters=series)
    in_order = not (as_given or series or notes) and _drifts(table, inputs, targets)
    clock = clocks.time_of(table, times)
    return Roles(
        tuple(inputs), tuple(targets), reasons, tuple(times), clock, group, in_order, tuple(notes)
    )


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
    times = _clocks_among(table, reasons, counters=False)
    clock = clocks.time_of(table, times)
    return Roles(tuple(inputs), tuple(targets), reasons, tuple(times), clock, group)


def _reasons(table: Table, as_given: bool, series: bool) -> dict[Column, Unused]:
    found = {it: _why_unusable(it) if as_given else why_unused(table, it) for it in table.columns}
    if series:
        # Of a date in several columns, only the month and the hour say anything that recurs.
        dated = table.find("year") and table.find("month")
        for column in table.columns:
            if dated and folded(column.name) in ("year", "day", "minute", "second"):
                found[column] = Unused.DATE_PART
            elif column.name == FILLED and column.kind == "text":
                found[column] = Unused.FILL_MARKS
    return {column: why for column, why in found.items() if why}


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
    if source.is_labelled_by_names and tuple(targets) == source.answers:
        for column in table.columns:
            if column not in reasons and _repeats(column, targets[0]):
                reasons[column] = Unused.REPEATS_LABEL


def _is_swept(table: Table, target: Column) -> bool:
    runs = clocks.course_of(table, target) is not None or sweeps(target.values)
    return runs and not look_like_classes([target])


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
    if rising := [it for it in rising if others[it] in _BY_VALUES_ALONE] or rising:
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


def _require_every_column(table: Table, targets: list[Column], reasons: Reasons) -> None:
    for column, why in reasons.items():
        if column not in targets:
            raise McutrainError(
                f"every column of an array must be usable, and column {column.name} of "
                f"{table.source} is not ({why})."
            )


def _drifts(table: Table, inputs: Sequence[Column], targets: Sequence[Column]) -> bool:
    """Whether an input might be a clock after all, or wanders so slowly that it acts as one.

    A sweep or a grid is in order too, but holding out its end would only test extrapolation.
    """
    if not targets or _is_swept(table, targets[0]):
        return False
    labels = targets[0].values[:_DRIFT_ROWS]
    alike = np.diff(labels) == 0 if look_like_classes(targets) else None
    for column in inputs:
        if column.kind == "text":
            continue
        course = clocks.course_of(table, column)
        if course is None:
            if _wanders(table.values(column)[:_DRIFT_ROWS], labels, alike):
                return True
        elif len(inputs) > 1 and len(np.unique(column.values)) > 2 * np.sqrt(len(table)):
            return True
    return False


def _wanders(values: np.ndarray, labels: np.ndarray, alike: np.ndarray | None) -> bool:
    """Whether a reading is close to the one before it, compared with the spread of its class."""
    steps = np.diff(values) if alike is None else np.diff(values)[alike]
    steps, known = steps[~np.isnan(steps)], ~np.isnan(values)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if min(rises, falls) <= 0.2 * (rises + falls) or 2 * len(steps) < len(values):
        return False
    _, classes = np.unique(
        labels[known] if alike is not None else known[known], return_inverse=True
    )
    means = np.bincount(classes, values[known]) / np.bincount(classes)
    spread = np.square(values[known] - means[classes]).mean()
    return bool(np.square(steps).mean() < 2 * (1 - _DRIFT_CORRELATION) * spread)


def _targets(
    source: Tabular,
    choices: Choices,
    preferred: list[Column],
    free: list[Column],
    reasons: Reasons,
    series: bool,
) -> list[Column]:
    """Those named, else the source's own answers, else the likeliest of the `free` columns."""
    table = source.table
    if source.answers and source.arrays:
        return list(source.answers)
    if choices.target is not None:
        if names_answers(source, choices.target):
            return list(source.answers)
        if named := columns_named(table, choices.target):
            return named
    if source.answers and not (series and choices.task == "regress"):
        return list(source.answers)
    if choices.task in ("cluster", "recall"):
        last = [] if source.arrays else [it for it in table.columns[1:][-1:] if it in free]
        return [column for column in last if _names_rows(column, reasons)]
    if not free:
        raise UsageError(f"{table.source} has no column left for the target.")
    if series:
        return [_series_target(table, preferred, free, reasons, choices.task == "regress")]
    return [_table_target(table, free, reasons)]


def names_answers(source: Tabular, target: Names) -> bool:
    """Whether `--target` only names what the source itself calls its labels."""
    if not source.answers or folded(str(target)) != folded(source.answers[0].name):
        return False
    return source.table.find(str(target)) in (None, source.answers[0])


def _label_column(table: Table) -> Column | None:
    """The column that is named as the labels, and holds some."""
    named = [each for each in table.columns if folded(each.name) in LABEL_NAMES]
    fitting = [it for it in named if folded(it.name) == "label" or it.kind == "text"]
    fitting += [it for it in named if it.name.lower() == "class" and look_like_classes([it])]
    return next((column for column in fitting if not _is_constant(column)), None)


def _table_target(table: Table, free: list[Column], reasons: Reasons) -> Column:
    *others, last = _possible_targets(free, reasons)
    # Further in, "class" is as often a feature, such as a passenger's.
    named = [each for each in others if folded(each.name) in ("label", "target")]
    named = named or [each for each in others[:1] if folded(each.name) == "class"]
    if len(named) == 1 and folded(last.name) not in LABEL_NAMES:
        column = named[0]
        # Not a caption for each row, and not a control loop's set point.
        numbered = column is table.columns[0] and clocks.is_whole(column)
        if _holds_labels(column, reasons) or (
            numbered and len(np.unique(column.values)) <= MAX_CLASSES
        ):
            return column
    # Remarks, or a counter, may follow the labels.
    is_extra = last in reasons and (last.kind == "text" or clocks.is_whole(last))
    follows_labels = is_extra and others and _holds_labels(others[-1], reasons)
    return others[-1] if follows_labels else last


def _possible_targets(free: list[Column], reasons: Reasons) -> list[Column]:
    """The columns with varying values. One named as the target stays, so that its fault is told."""

    def is_possible(column: Column) -> bool:
        why = reasons.get(column)
        if why is Unused.SPARSE_TEXT and np.mean(~np.isnan(column.values)) >= _REMARKS_SHARE:
            return True
        is_named = column is free[-1] and folded(column.name) in (*LABEL_NAMES, "y")
        return is_named or why in (None, Unused.FREE_TEXT, *_BY_VALUES_ALONE)

    untimed = [column for column in free if reasons.get(column) is not Unused.TIME]
    return list(filter(is_possible, free)) or untimed or free


def _series_target(
    table: Table, preferred: list[Column], free: list[Column], reasons: Reasons, forecast: bool
) -> Column:
    """The labels if the table has them, or else the last column of numbers."""
    usable = [column for column in free if column not in reasons]
    if not forecast:
        labels = _label_column(table)
        if labels is not None and labels in usable and labels not in preferred:
            return labels
        if usable and usable[-1].kind == "text" and usable[-1] not in preferred:
            return usable[-1]
    for columns in (preferred, usable, _possible_targets(free, reasons), free):
        if numbers := [column for column in columns if column.kind == "number"]:
            return numbers[-1]
    raise McutrainError(f"{table.source} has no column of numbers.")


def _holds_labels(column: Column, reasons: Reasons) -> bool:
    return column.kind == "text" and column not in reasons


def _names_rows(column: Column, reasons: Reasons) -> bool:
    """Whether a last column is plainly one of labels, which a map must not take as an input."""
    is_named = clocks.is_whole(column) and folded(column.name) in ("label", "class")
    return is_named or _holds_labels(column, reasons)
