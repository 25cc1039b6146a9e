"""Sensors that each keep their own times, side by side in the rows of one table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.table import Column

NO_ROW = -1
_HELD_STEPS = 1.5  # of a sensor's own: it may be late, but not miss a turn
_EARLY_STEPS = 0.5  # of the table's: sensors that are read in turn share a row


@dataclass(frozen=True, eq=False)
class Sensor:
    """A sensor's columns, and the time of each of their rows, in any order. NaN is no time."""

    times: NDArray[np.float64]
    columns: Sequence[Column]

    def ordered_rows(self) -> NDArray[np.intp]:
        """The rows that have a time, from the earliest."""
        return np.argsort(self.times, kind="stable")[: np.count_nonzero(~np.isnan(self.times))]


def usual_step(times: NDArray[np.float64]) -> float:
    """The median step between different times, or 0 if there is none."""
    steps = np.diff(np.unique(times[~np.isnan(times)]))
    return float(np.median(steps)) if len(steps) else 0.0


def columns_at(
    times: NDArray[np.float64], sensors: Sequence[Sensor], on_change: bool = False
) -> list[Column]:
    """Each sensor's reading at each of the rising `times`, as a device that polls it would have.

    That is the one taken with the row, or else the latest. A sensor that has missed its turn is
    missing, unless it reports only `on_change`.
    """
    reach = _EARLY_STEPS * usual_step(times)
    columns = []
    for sensor in sensors:
        rows = _rows_at(times, sensor, 0.0 if on_change else reach, on_change)
        columns += [taken(column, rows) for column in sensor.columns]
    return columns


def _rows_at(
    times: NDArray[np.float64], sensor: Sensor, reach: float, on_change: bool
) -> NDArray[np.intp]:
    order = sensor.ordered_rows()
    own = sensor.times[order]
    if np.array_equal(own, times):
        return order  # which keeps apart the rows of a clock that is coarser than the sampling
    if not len(order):
        return np.full(len(times), NO_ROW)
    latest = np.searchsorted(own, times, side="right") - 1
    age = np.where(latest < 0, np.inf, times - own[latest])
    wait = np.append(own, np.inf)[latest + 1] - times
    step = usual_step(own)
    # Between two readings a turn has been missed if they are far apart, and after the last if the
    # next is overdue.
    overdue = np.where(np.isfinite(wait), age + wait, age) > _HELD_STEPS * step
    fresh = on_change | ~overdue | (age <= max(reach, step - reach))
    rows = np.where(np.isfinite(age) & fresh, order[latest], NO_ROW)
    return np.where((wait < age) & (wait <= reach), np.append(order, NO_ROW)[latest + 1], rows)


def taken(column: Column, rows: NDArray[np.intp]) -> Column:
    """Some of a column's rows, with a missing cell for `NO_ROW`."""
    absent = rows == NO_ROW
    cells, fault = column.cells, column.fault
    if cells is not None:
        cells = cells[rows]
        cells[absent] = ""
    if fault:
        places = np.flatnonzero(rows == fault[0])
        fault = (int(places[0]), fault[1]) if len(places) else None
    values = np.where(absent, np.nan, column.values[rows])
    if not fault and np.isnan(values).all():
        column = replace(column, kind="empty", labels=())
    return replace(
        column,
        values=values,
        cells=cells,
        fault=fault,
        lines=None if column.lines is None else column.lines[rows],
    )
