"""Which column is to be predicted, where the user does not say."""

import numpy as np

from mcutrain.data.choices import Choices, Names
from mcutrain.data.opened import Tabular
from mcutrain.data.tables import clocks
from mcutrain.data.tables.reasons import BY_VALUES_ALONE, Reasons, Unused, is_constant
from mcutrain.data.tables.table import LABEL_NAMES, Column, Table, folded
from mcutrain.data.tables.targets import MAX_CLASSES, comes_in_spells, look_like_classes
from mcutrain.errors import McutrainError, UsageError

_REMARKS_SHARE = 0.1  # of the rows: a last column filled more often may be a partial labelling
_HOTTEST = 2_000


def columns_named(table: Table, names: Names) -> list[Column]:
    """The columns that a name, a number, or several parted by commas stand for."""
    if isinstance(names, str) and not table.find(names):
        names = [name.strip() for name in names.split(",") if name.strip()]
    several = [names] if isinstance(names, str | int) else [] if names is None else names
    return list(dict.fromkeys(table.column(name) for name in several))


def choose_targets(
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
    return next((column for column in fitting if not is_constant(column)), None)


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
    if not others or last not in reasons:
        return last
    # Remarks, a counter or a clock may follow the labels.
    is_extra = last.kind == "text" or clocks.is_whole(last)
    if (is_extra and _holds_labels(others[-1], reasons)) or (
        others[-1] not in reasons and comes_in_spells(others[-1])
    ):
        return others[-1]
    return last


def _possible_targets(free: list[Column], reasons: Reasons) -> list[Column]:
    """The columns with varying values. One named as the target stays, so that its fault is told."""

    def is_possible(column: Column) -> bool:
        why = reasons.get(column)
        if why is Unused.SPARSE_TEXT and np.mean(~np.isnan(column.values)) >= _REMARKS_SHARE:
            return True
        is_named = column is free[-1] and folded(column.name) in (*LABEL_NAMES, "y")
        # A log starts with its clock, so a last `t` that starts elsewhere than 0 is a temperature.
        if column is free[-1] and column.name == "t" and column.kind == "number":
            is_named = 1 < abs(column.values[0]) < _HOTTEST and not clocks.is_whole(column)
        return is_named or why in (None, Unused.FREE_TEXT, *BY_VALUES_ALONE)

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
