"""Logs with one sensor a row, as Home Assistant and MQTT loggers write: a column for each sensor.

`time,sensor,value` has the shape of `time,label,value`. The sensors of a log report side by side,
and its names say what it is or its rows take strict turns.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.cells import to_column
from mcutrain.data.tables.grid import TEXT
from mcutrain.data.tables.sensors import Sensor, columns_at, taken, usual_step
from mcutrain.data.tables.table import LABEL_NAMES, Column, Note, Table, check_size, folded
from mcutrain.errors import quoted

_SENSOR_NAME = re.compile(
    r"(entity|sensor|topic|feed|variable|param(eter)?|metric|measure(ment)?|quantity|field|channel"
    r"|tag|signal|pid|key|probe|statistic)( ?(id|name|type|key))?"
)
_VALUE_NAME = re.compile(r"(sensor ?)?(state|val(ue)?|reading|payload|measurement|result)")
_AXIS_NAME = re.compile(r"(values?[ .]?)?[xyzw]|values?[ .]?\d")
_CLOCK_NAME = re.compile(r"time|millis|micros|epoch|\b(t|ts|ms|seconds)\b")
_ID_NAME = re.compile(r"(.* )?id|#|index|unnamed.*")
_HOME_ASSISTANT = {"entity id", "last changed"}
_NO_STATE = ("unavailable", "unknown")
_MOST_SENSORS = 256
_FEWEST_READINGS = 3  # of the usual sensor
_MOSTLY = 0.9
_SHARED_TIMES = 0.75  # two sensors that share every time leave a half
_EARLIEST_DATE_S = 1e8  # in 1973; a clock below it counts from a start
_ROUND_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 21_600, 86_400)
_MOST_TICKS_PER_READING = 4  # bounds a table whose readings come in bursts

_Rows = NDArray[np.intp]


@dataclass(frozen=True)
class _Log:
    """`clocks` are all the columns that tell the time, and `carried` those that label it."""

    times: NDArray[np.float64]
    clocks: list[Column]
    key: Column
    values: list[Column]
    carried: list[Column]

    @property
    def on_change(self) -> bool:
        """Whether this is Home Assistant's, which logs a state only when it changes."""
        names = {folded(each.name) for each in (*self.clocks, self.key)}
        return any(each.kind == "time" for each in self.clocks) and bool(names & _HOME_ASSISTANT)


def widened(table: Table, keep_text: bool = False) -> Table:
    """A column for each sensor if the table has one sensor a row, and else the table itself."""
    log = _find_log(table)
    if log is None:
        return table
    groups = _groups(log.key.values)
    sensors = [_sensor(table, log, rows, alone=len(groups) == 1) for rows in groups]
    busiest = max(range(len(groups)), key=lambda at: len(groups[at]))
    rows = groups[busiest][sensors[busiest].ordered_rows()]
    times, clocks = log.times[rows], [taken(clock, rows) for clock in log.clocks]
    lines = None if table.lines is None else table.lines[rows]
    note = f"Each {quoted(log.key.name)} is a column, at the times of the most frequent."
    if log.on_change and len(ticks := _even_times(log.times, times)):
        times, clocks, lines = ticks, [_clock_at(log.clocks[0], ticks, keep_text)], None
        step = usual_step(ticks)
        note = f"Each {quoted(log.key.name)} is a column, with its state every {step:g} s."
    check_size(table.source, len(times), len(sensors) * len(log.values))
    readings = columns_at(times, sensors, log.on_change)
    carried = columns_at(times, [Sensor(log.times, log.carried)], on_change=True)
    return replace(
        table,
        columns=(*clocks, *readings, *carried),
        named=True,
        lines=lines,
        blocks=None,
        notes=(*(each for each in table.notes if each.left_out or table.named), Note(note)),
    )


def _find_log(table: Table) -> _Log | None:
    clocks = [column for column in table.columns if _is_clock(table, column)]
    others = [each for each in table.columns if each not in clocks and each.kind != "empty"]
    values = _value_columns(others)
    keys = [each for each in others if each not in values and _may_be_key(table, each, values)]
    keys.sort(key=lambda column: (not _is_named_key(column), len(column.labels) == 1))
    if not values or not keys:
        return None
    key = keys[0]
    times = _times(clocks) if clocks else _turns(key.values)
    if np.isnan(times).all() or np.isnan(key.values).mean() > 1 - _MOSTLY:
        return None
    key = _told_apart(key, keys[1:], times)
    rest = [each for each in others if each not in values and not _is_bookkeeping(each, key)]
    log = _Log(times, clocks, key, values, carried=rest)
    states = [each for each in others if _VALUE_NAME.fullmatch(folded(each.name))]
    if log.on_change and states:  # a thermostat also has attributes, such as its temperature
        numbers = [each for each in others if each.kind == "number" and each not in states]
        attributes = [each for each in numbers if not _ID_NAME.fullmatch(folded(each.name))]
        return replace(log, values=[*attributes, *states], carried=[])
    if not all(each.kind == "text" or folded(each.name) in LABEL_NAMES for each in rest):
        return None
    return log if _is_long(table, log, keys[0]) else None


def _is_clock(table: Table, column: Column) -> bool:
    if not table.named and column is table.columns[0] and column.kind == "number":
        return bool((np.diff(column.values) >= 0).all())
    named = _CLOCK_NAME.search(folded(column.name))
    return column.kind == "time" or (column.kind == "number" and bool(named))


def _times(clocks: list[Column]) -> NDArray[np.float64]:
    """The first clock, with a time of day added to its date."""
    first, *later = (clock.values for clock in clocks)
    if later and clocks[1].kind == "time" and not (np.minimum(first, later[0]) > 86_400).any():
        return first + later[0]
    return first


def _turns(codes: NDArray[np.float64]) -> NDArray[np.float64]:
    """With no clock, each sensor's nth reading is in the nth row."""
    turns = np.full(len(codes), np.nan)
    for rows in _groups(codes):
        turns[rows] = np.arange(len(rows))
    return turns


def _value_columns(columns: list[Column]) -> list[Column]:
    """Those whose names say nothing of what is measured, or else the one column of numbers."""
    named = [each for each in columns if _VALUE_NAME.fullmatch(folded(each.name))]
    axes = [each for each in columns if _AXIS_NAME.fullmatch(folded(each.name))]
    numbers = [e for e in columns if e.kind == "number" and not _ID_NAME.fullmatch(folded(e.name))]
    if measured := [each for each in named if each.kind == "number"][:1] or axes:
        return measured
    return numbers if len(numbers) == 1 else named[-1:]


def _is_named_key(column: Column) -> bool:
    return _SENSOR_NAME.fullmatch(folded(column.name)) is not None


def _may_be_key(table: Table, column: Column, values: list[Column]) -> bool:
    if column.kind == "text":
        count = len(column.labels)
    elif _is_named_key(column) and values and _VALUE_NAME.fullmatch(folded(values[0].name)):
        # A number names a sensor only if its column says so: `sensor` alone may be a reading.
        says_so = folded(column.name).endswith(("id", "channel", "type"))
        count = len(np.unique(column.values)) if says_so else len(table)
    else:
        return False
    few = count <= min(_MOST_SENSORS, len(table) / _FEWEST_READINGS)
    return few and folded(column.name) not in LABEL_NAMES


def _told_apart(key: Column, others: list[Column], times: NDArray[np.float64]) -> Column:
    """The key, joined by any column without which two readings have one sensor and one time."""
    for other in others:
        before = _distinct(key.values, times)
        if before < _MOSTLY * len(times) and before < _MOSTLY * _distinct(
            key.values, other.values, times
        ):
            pairs = np.nan_to_num(np.column_stack([key.values, other.values]))
            distinct, codes = np.unique(pairs, axis=0, return_inverse=True)
            labels = (f"{_label(key, one)} {_label(other, two)}" for one, two in distinct)
            key = Column(key.name, "text", codes.ravel().astype(np.float64), tuple(labels))
    return key


def _distinct(*columns: NDArray[np.float64]) -> int:
    """The number of different rows."""
    rows = np.nan_to_num(np.column_stack(columns))[np.lexsort(columns)]
    return int(np.count_nonzero(np.diff(rows, axis=0).any(axis=1))) + 1


def _label(column: Column, value: float) -> str:
    return column.labels[int(value)] if column.labels else f"{column.name} {value:.15g}"


def _is_bookkeeping(column: Column, key: Column) -> bool:
    """An id, a remark, or what each sensor has only one of, such as its unit."""
    if folded(column.name) in LABEL_NAMES:
        return False
    if _ID_NAME.fullmatch(folded(column.name)) or np.isnan(column.values).mean() > 0.5:
        return True
    unique = len(column.labels) > _MOSTLY * len(column.values)
    return unique or _distinct(key.values, column.values) == _distinct(key.values)


def _is_long(table: Table, log: _Log, key: Column) -> bool:
    groups = _groups(log.key.values)
    if len(groups) < 2:
        return False
    if _is_named_key(key):
        return _side_by_side(log.times, groups) and bool(log.clocks or _take_turns(key.values))
    if not log.clocks or len(log.values) > 1 or log.carried:
        return False
    # A row has one label, so keys that share their dates are sensors. Takes share a clock from 0.
    dated = bool(np.nanmin(log.times) > _EARLIEST_DATE_S)
    pairs = _distinct(log.times, log.key.values)
    if dated and pairs > _MOSTLY * len(table) and _distinct(log.times) < _SHARED_TIMES * pairs:
        return True
    # Labels stand after readings, and neither come round in turn nor last through the same hours.
    if table.columns.index(key) > table.columns.index(log.values[0]):
        return False
    orderly = _take_turns(log.key.values) or (dated and _are_runs(log.key, groups))
    return orderly and _side_by_side(log.times, groups)


def _are_runs(key: Column, groups: list[_Rows]) -> bool:
    return bool(np.count_nonzero(np.diff(key.values)) == len(groups) - 1)


def _side_by_side(times: NDArray[np.float64], groups: list[_Rows]) -> bool:
    """Whether the two busiest sensors report over much of the same stretch of time."""
    spans = [times[rows][~np.isnan(times[rows])] for rows in sorted(groups, key=len)[-2:]]
    if not all(map(len, spans)):
        return False
    shared = min(map(np.max, spans)) - max(map(np.min, spans))
    return bool(shared > min(map(np.ptp, spans)) / 2)


def _take_turns(codes: NDArray[np.float64]) -> bool:
    count = len(np.unique(codes))
    return bool(len(codes) > count and np.mean(codes[count:] == codes[:-count]) > _MOSTLY)


def _groups(codes: NDArray[np.float64]) -> list[_Rows]:
    """The rows of each sensor, in the order in which the sensors first come."""
    order = np.argsort(codes, kind="stable")[: np.count_nonzero(~np.isnan(codes))]
    groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    return sorted(filter(len, groups), key=lambda rows: int(rows[0]))


def _sensor(table: Table, log: _Log, rows: _Rows, alone: bool) -> Sensor:
    """One sensor's share of the values, typed anew: a door's are labels among others' numbers."""
    label = _label(log.key, log.key.values[rows[0]])
    lines = None if table.lines is None else table.lines[rows]
    shares = [replace(_share(each, rows, table.decimal), lines=lines) for each in log.values]
    shares = [each for each in shares if not np.isnan(each.values).all()] or shares[-1:]
    # Exports through InfluxDB have a state twice: as a number if it is one, and as text.
    states = [each for each in shares if _VALUE_NAME.fullmatch(folded(each.name))]
    main = min(states, key=lambda each: each.kind != "number", default=None)
    columns = [
        replace(
            each, name=label if each is main or len(log.values) == 1 else f"{label} {each.name}"
        )
        for each in shares
        if each is main or each not in states
    ]
    return Sensor(log.times[rows], shares if alone else columns)


def _share(column: Column, rows: _Rows, decimal: str) -> Column:
    if column.cells is None or (column.kind == "number" and not column.fault):
        return taken(column, rows)
    cells = column.cells[rows].astype(TEXT)
    cells[np.isin(cells, np.array(_NO_STATE, TEXT))] = ""
    return to_column(column.name, cells, decimal)


def _even_times(every: NDArray[np.float64], busiest: NDArray[np.float64]) -> NDArray[np.float64]:
    """Ticks for states that are logged when they change. None are needed if the log is even."""
    step, steps = usual_step(busiest), np.diff(busiest)
    if not step or np.mean(np.abs(steps - step) <= step / 100) > _MOSTLY:
        return np.empty(0)
    start, end = np.nanmin(every), np.nanmax(every)
    shortest = (end - start) / (_MOST_TICKS_PER_READING * len(every))
    fitting = [each for each in _ROUND_STEPS_S if each >= shortest] or [int(shortest)]
    step = min(fitting, key=lambda each: abs(np.log(each / step)))
    return step * np.arange(np.ceil(start / step), np.floor(end / step) + 1)


def _clock_at(clock: Column, ticks: NDArray[np.float64], keep_text: bool) -> Column:
    cells = None
    if keep_text:
        moments = ticks.astype(np.int64).astype("datetime64[s]")
        cells = np.datetime_as_string(moments, timezone="UTC").astype(TEXT)
    return Column(clock.name, "time", ticks, cells=cells)
