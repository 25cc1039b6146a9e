"""Timestamps for rows that a log lacks, spelled as the log spells its own."""

from datetime import datetime, timedelta
from itertools import product

import numpy as np

from mcutrain.data.tables.table import Column, folded
from mcutrain.data.tables.timestamps import EPOCH
from mcutrain.errors import McutrainError
from mcutrain.program.operations import Floats

CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y"),
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%Y-%m", "%Y/%m"),
)
_CLOCKS = (
    *("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%H:%M:%SZ", "%H:%M:%S.%fZ"),
    *("%H.%M.%S", "%H:%M:%S UTC", "%I:%M:%S %p"),
)
_COMPACT = ("%Y%m%d", *map("".join, product(["%Y%m%d"], ["", *"_T- "], ["%H%M%S", "%H%M", "%H"])))
_FORMATS = (*map("".join, product(_DATES, " T", _CLOCKS)), *_DATES, *_CLOCKS, *_COMPACT)
_COMPARED_ROWS = 30


def on_the_calendar(seconds: Floats, known: Floats) -> Floats:
    """`seconds`, each moved to the nearest start of a month if all `known` times are one."""
    if not np.array_equal(_month_start(known), known):
        return seconds
    return _month_start(seconds + 15 * 86_400)


def _month_start(seconds: Floats) -> Floats:
    months = seconds.astype("datetime64[s]").astype("datetime64[M]")
    return months.astype("datetime64[s]").astype(np.float64)


def stamps(column: Column, clock: Floats, seconds: Floats) -> list[str]:
    """Cells for `seconds` in a column of dates, or one named in `CALENDAR`, whose own rows are at
    the times `clock`. A spelling that is not recognised gives way to ISO 8601."""
    moments = list(map(_moment, seconds))
    if column.kind != "time":
        return [str(getattr(moment, folded(column.name))) for moment in moments]
    rows = np.flatnonzero(~np.isnan(clock))
    rows = rows[:: len(rows) // _COMPARED_ROWS + 1]
    examples = [] if column.cells is None else [str(cell).strip() for cell in column.cells[rows]]
    for spelling in _FORMATS if examples else ():
        # %f gives six digits, and most logs keep three.
        width = len(examples[0]) if spelling.endswith("%f") else None
        if [_moment(each).strftime(spelling)[:width] for each in clock[rows]] == examples:
            return [moment.strftime(spelling)[:width] for moment in moments]
    zone = "Z" if examples and examples[0][-6:-5] in "+-" and ":" in examples[0] else ""
    return [moment.isoformat(" ") + zone for moment in moments]


def _moment(seconds: float) -> datetime:
    try:
        return EPOCH + timedelta(seconds=seconds)
    except OverflowError as error:
        raise McutrainError("a time lies outside the years 1 to 9999. Correct it.") from error
