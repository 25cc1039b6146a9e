"""Finding the columns that tell when each row was recorded."""

import re
from dataclasses import replace

import numpy as np

from mcutrain.data.tables.table import Column, Table, folded

_DAY_S = 86_400
_UNIT = r"( ?[(\[]?(s|sec|seconds|ms|us|μs|ns|utc)[)\]]?)?"
_CLOCK_NAME = re.compile(rf"(time ?stamp|unix ?time|date ?(time)?|millis|micros|uptime){_UNIT}")
_MAYBE_CLOCK_NAME = re.compile(rf"(t|ts|(elapsed )?time|epoch|elapsed){_UNIT}")


def is_clock(column: Column) -> bool:
    """Whether a column holds dates, or numbers that are named, or rise, like a clock's."""
    name, values = folded(column.name), column.values
    if column.kind != "number" or len(values) < 3:
        return column.kind == "time"
    # Seconds or milliseconds since 1970, from 2001 to 2033.
    since_1970 = 1e9 < values[0] < 2e9 or 1e12 < values[0] < 2e12
    if not (since_1970 or _MAYBE_CLOCK_NAME.fullmatch(name)):
        return _CLOCK_NAME.fullmatch(name) is not None
    steps = np.diff(values)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(rises + falls > len(steps) / 20 and min(rises, falls) < 0.1 * (rises + falls))


def time_column(table: Table) -> Column | None:
    """The column that tells the rows' times, with a time of day added to its date."""
    clocks = [column for column in table.columns if is_clock(column)]
    if len(clocks) > 1 and clocks[0].kind == clocks[1].kind == "time":
        time, date = sorted(clocks[:2], key=lambda column: np.nanmax(np.abs(column.values)))
        if np.nanmax(time.values) < _DAY_S and not np.nansum(date.values % _DAY_S):
            return replace(date, values=date.values + time.values)
    return clocks[0] if clocks else _calendar(table)


def _calendar(table: Table) -> Column | None:
    """The time that columns named year, month, day and so on spell together."""
    named = {folded(each.name): each.values for each in table.columns if each.kind == "number"}
    if "year" not in named or "month" not in named:
        return None
    months = (named["year"] - 1970) * 12 + named["month"] - 1
    if not (np.abs(months) < 12 * 10_000).all():
        return None
    seconds = months.astype(np.int64).astype("datetime64[M]").astype("datetime64[s]").astype(float)
    seconds += (named.get("day", 1) - 1) * _DAY_S
    for unit, unit_s in {"hour": 3_600, "minute": 60, "second": 1}.items():
        seconds += named.get(unit, 0) * unit_s
    return Column("time", "time", seconds)
