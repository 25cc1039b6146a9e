"""Finding the columns that tell when each row was recorded."""

import re
from dataclasses import replace

import numpy as np

from mcutrain.data.tables.table import Column, Table, folded

_DAY_S = 86_400
_UNITS_S = {
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3_600.0),
    **dict.fromkeys(("day", "days"), float(_DAY_S)),
}
_CLOCK_WORDS = {"t", "ts", "time", "timestamp", "stamp", "elapsed", "epoch", "uptime", "clock"}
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


def seconds_per_unit(column: Column) -> float | None:
    """How long one unit of a clock is, by its name or its size. A counter's is not known."""
    if column.kind == "time":
        return 1.0
    values = column.values[~np.isnan(column.values)]
    if not len(values):
        return None
    if unit_s := _epoch_unit_s(values[0]):
        return unit_s
    words = words_in(column.name)
    if named := [_UNITS_S[word] for word in words if word in _UNITS_S]:
        return named[-1]
    if not _CLOCK_WORDS.intersection(words) or len(values) < 2:
        return None
    step = np.median(np.abs(np.diff(values)))
    if 0 < step < 1:
        return 1.0
    # Edge Impulse and most sketches stamp their rows with millis().
    return 1e-3 if step > 1 and "timestamp" in "".join(words) else None


def _epoch_unit_s(value: float) -> float | None:
    """The unit in which a number is a time since 1970, from 2001 to 2049."""
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if 1e9 < value * unit < 2.5e9), None)


def words_in(name: str) -> list[str]:
    """The words of a column's name, in lower case: "PassengerId" has two, and "humid" one."""
    return re.findall(r"[^\W\d_]+|#", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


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
