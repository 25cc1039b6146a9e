"""Why a column is no input, judged by its own name and values."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

import numpy as np

from mcutrain.data.tables import clocks
from mcutrain.data.tables.table import Column, Table, folded

MAX_CATEGORIES = 256
FILLED = "filled"
"""The column in which `fill` marks its estimates. It is no reading."""

_YEAR_S = 365 * 86_400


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
BY_VALUES_ALONE = (Unused.EVEN_STEPS, Unused.ROW_NUMBER)

Reasons = Mapping[Column, Unused]


def why_unused(table: Table, column: Column) -> Unused | None:
    """Why a column is no input, by its own name and values, or None if it is one."""
    if column.kind == "empty":
        return Unused.EMPTY
    if column.kind == "time":
        is_dated = np.fmax.reduce(np.abs(column.values)) > _YEAR_S
        return Unused.TIME if is_dated or _runs_on(table, column) else Unused.DURATION
    if clocks.is_named_clock(table, column):
        return Unused.TIME
    if is_constant(column) and not column.fault:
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


def is_constant(column: Column) -> bool:
    """Whether a column has one value at most."""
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
    return clocks.time_of(table, clocks_among(table, reasons, counters))


def clocks_among(table: Table, reasons: Reasons, counters: bool) -> list[Column]:
    """The clocks. A counter shows a series' lost rows, but says nothing of a table's order."""
    found = [each for each, why in reasons.items() if why in (Unused.TIME, Unused.EVEN_STEPS)]
    numbering = [it for it, why in reasons.items() if why in (Unused.ROW_NUMBER, Unused.IDENTIFIER)]
    return found + [each for each in numbering if counters and clocks.counts_rows(table, each)]


def reasons_for(table: Table, as_given: bool, series: bool) -> dict[Column, Unused]:
    """Each column that is no input. Those `as_given` are a program's own `X`."""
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
