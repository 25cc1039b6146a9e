"""A series: readings on a regular clock, with every gap and every break made explicit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.series.clock import BREAK, LONGEST_GAP, count_ticks, runs_backward
from mcutrain.data.series.periods import Periods, spoken
from mcutrain.data.tables.clocks import seconds_per_unit
from mcutrain.data.tables.table import Column, Table
from mcutrain.errors import McutrainError
from mcutrain.model.columns import Readings
from mcutrain.model.schema import Schema

USUAL_WINDOW = 16
NO_ROW = -1
UNLABELLED = -1
_LONGEST_PAUSE = 8  # ticks, within one labelled example

_Number = TypeVar("_Number", bound=np.number[Any])


@dataclass(frozen=True, eq=False, kw_only=True)
class Series(Dataset):
    """One row of `readings` per tick, NaN where the source has none. `rows` is each tick's row in
    the source, or `NO_ROW`. A new number in
    `recordings` means that the past no longer counts.

    In a forecast, `targets` name features and there are no `answers`. Otherwise `answers` holds
    each tick's class or `UNLABELLED`, or a virtual sensor's quantities or NaN. The first `lead`
    ticks only fill the window.
    """

    recordings: NDArray[np.intp]
    rows: Rows
    lead: int = 0

    @property
    def target_columns(self) -> list[int]:
        """The places of a forecast's targets among the features."""
        names = [feature.name for feature in self.features]
        return [names.index(target) for target in self.targets]

    def take(self, rows: Rows | NDArray[np.bool_] | slice) -> "Series":
        """Some of the ticks. Those that were not neighbours are in different recordings."""
        ticks = np.arange(len(self))[rows]
        parted = (np.diff(ticks) != 1) | (np.diff(self.recordings[ticks]) != 0)
        return replace(
            self,
            readings=self.readings[ticks],
            answers=None if self.answers is None else self.answers[ticks],
            groups=None if self.groups is None else self.groups[ticks],
            recordings=numbered_runs(parted)[: len(ticks)],
            rows=self.rows[ticks],
            numbers=None if self.numbers is None else self.numbers[ticks],
            lead=0,
        )


def numbered_runs(parted: NDArray[np.bool_]) -> NDArray[np.intp]:
    """A number for each item, which goes up wherever two neighbours are `parted`."""
    return np.concatenate([[0], np.cumsum(parted)])


def runs(numbers: NDArray[np.intp]) -> Iterator[slice]:
    """The stretches over which `numbers` stays the same."""
    borders = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(numbers)]
    return (slice(start, stop) for start, stop in pairwise(borders))


def on_ticks(dataset: Dataset, table: Table, clock: Column | None, resample: bool = True) -> Series:
    """`dataset`, which has every row of `table`, in time order and with a row for each tick.

    If its schema has a period, which is a model's, the rows must be at that one. Otherwise the
    schema gets theirs. With `resample`, rows at another period are thinned or left out.
    """
    order, advances, schema, notes = _timeline(dataset, table, clock, resample)
    ticks = np.concatenate([[0], np.cumsum(np.maximum(advances, 1))])
    rows = np.full(ticks[-1] + 1, NO_ROW)
    rows[ticks] = order
    latest = np.cumsum(rows != NO_ROW) - 1
    readings = np.full((len(rows), len(dataset.features)), np.nan)
    readings[ticks] = dataset.readings[order]
    answers = None if dataset.answers is None else dataset.answers[order][latest]
    if answers is not None and not dataset.classes:
        answers[rows == NO_ROW] = np.nan
    numbers = np.arange(len(dataset)) + 1 if dataset.numbers is None else dataset.numbers
    return Series(
        name=dataset.name,
        features=dataset.features,
        readings=readings,
        task=dataset.task,
        targets=dataset.targets,
        classes=dataset.classes,
        answers=answers,
        groups=None if dataset.groups is None else dataset.groups[order][latest],
        recordings=numbered_runs(advances == BREAK)[latest],
        rows=rows,
        numbers=np.where(rows == NO_ROW, 0, numbers[rows]),
        source_rows=max(dataset.source_rows, int(numbers.max())),
        schema=schema,
        notes=(*dataset.notes, *notes),
    )


def _timeline(
    dataset: Dataset, table: Table, clock: Column | None, resample: bool
) -> tuple[Rows, Rows, Schema, list[str]]:
    """The rows from the oldest on, the ticks from each to the next, the schema, and notes."""
    order, schema = np.arange(len(table)), dataset.schema
    advances = _blank_line_advances(table)
    if clock is None:
        return order, advances, schema, []
    times, blocks, notes = table.values(clock), numbered_runs(advances == BREAK), []
    if runs_backward(times):
        order = order[::-1]
        notes.append("The newest row comes first, so the rows are taken in reverse.")
    unit_s = seconds_per_unit(clock)
    remarks: list[str] = []
    if resample:
        kept, remarks = _at_one_period(Periods(times[order]), schema, unit_s, dataset.name)
        order = order[kept]
    ticks, parted = count_ticks(times[order]), np.diff(blocks[order]) != 0
    if remarks:
        used = _spoken_step(ticks.step, unit_s)
        notes += [f"The sample period changes, and {used} is used throughout.", *remarks]
    if ticks.step and not (schema.sample_period or schema.clock_step):
        period_s = unit_s and float(f"{ticks.step * unit_s:.12g}")
        schema = replace(schema, sample_period=period_s, clock_step=None if unit_s else ticks.step)
    # The clock knows better than a blank line whether a log goes on, but not a labelled example.
    ended = parted | (ticks.advances > _LONGEST_PAUSE)
    advances = np.where(ended & (dataset.task == "classify"), BREAK, ticks.advances)
    if missed := int((advances - 1).clip(0).sum()):
        notes.append(f"Rows that the clock skips, which count as missing readings: {missed:,}.")
    if (breaks := (ticks.advances == BREAK) & ~parted).any():
        backward = np.count_nonzero(breaks & (np.diff(times[order]) < 0))
        notes.append(
            "A new recording starts at each break in the clock "
            f"(steps back: {backward:,}; long pauses: {np.count_nonzero(breaks) - backward:,})."
        )
    return order, advances, schema, notes


def _at_one_period(
    periods: Periods, schema: Schema, unit_s: float | None, name: str
) -> tuple[NDArray[np.bool_] | slice, list[str]]:
    """The rows to keep, and notes on the others."""
    own = periods.best()
    if own is None:
        return slice(None), []
    wanted = schema.clock_step
    if unit_s:
        wanted = schema.sample_period and schema.sample_period / unit_s
    if wanted and not periods.has(wanted):
        theirs, ours = (_spoken_step(step, unit_s) for step in (own, wanted))
        raise McutrainError(
            f"{name} has a reading every {theirs}, and the model takes one every {ours}. "
            "Record at the model's rate, or train on readings at this one."
        )
    found = periods.resampled(wanted or own)
    notes = []
    if found.thinned:
        notes.append(f"Rows left out where the log is faster: {found.thinned:,}.")
    if found.dropped:
        notes.append(f"Rows left out where the log is slower: {found.dropped:,}.")
    return found.kept, notes


def _spoken_step(step: float, unit_s: float | None) -> str:
    return spoken(step * unit_s) if unit_s else f"{step:.4g} units of the clock"


def _blank_line_advances(table: Table) -> Rows:
    """A blank line ends a recording, but in a file of one column it is an empty cell."""
    advances = np.ones(len(table) - 1, np.intp)
    if table.blocks is None:
        return advances
    parted = np.diff(table.blocks) != 0
    if 2 * np.count_nonzero(parted) > len(parted):  # a double-spaced file
        if table.lines is None:
            return advances
        distances = np.diff(table.lines)
        return np.where(parted & (distances != np.median(distances)), BREAK, 1)
    if len(table.columns) == 1 and table.lines is not None:
        distances = np.diff(table.lines)
        return np.where((distances < 1) | (distances > LONGEST_GAP), BREAK, distances)
    return np.where(parted, BREAK, advances)


def window_ends(units: NDArray[np.intp], length: int, ahead: int = 0) -> Rows:
    """The last tick of each window that lies, with `ahead` more ticks, in one run of `units`."""
    ends = np.arange(length - 1, len(units) - ahead)
    whole: Rows = ends[units[ends - length + 1] == units[ends + ahead]]
    return whole


def windows(readings: NDArray[_Number], ends: Rows, length: int) -> NDArray[_Number]:
    """A model's input rows: the `length` readings up to each of `ends`, oldest first."""
    ticks = ends[:, None] + np.arange(1 - length, 1)
    return readings.take(ticks, axis=0).reshape(len(ends), length * readings.shape[1])


def held(series: Series) -> Readings:
    """The readings, with each missing one replaced by the latest of its recording, if any."""
    missing = np.isnan(series.readings)
    if not missing.any():
        return series.readings
    missing[np.flatnonzero(np.diff(series.recordings)) + 1] = False
    latest = np.maximum.accumulate(np.where(missing, 0, np.arange(len(series))[:, None]))
    return np.take_along_axis(series.readings, latest, axis=0)


def forecast_ends(series: Series, window: int, horizon: int) -> Rows:
    """The windows to learn from or score on: those with no target missing, in them or after them.

    Where gaps are so frequent that this leaves out most windows, only the newest reading and the
    answers have to be present.
    """
    present = ~np.isnan(series.readings[:, series.target_columns]).any(axis=1)
    seen = np.concatenate([[0], np.cumsum(present)])
    ends = window_ends(series.recordings, window, horizon)
    ends = ends[(seen[ends + horizon + 1] - seen[ends] > horizon) & (ends + 1 >= series.lead)]
    complete: Rows = ends[seen[ends + 1] - seen[ends + 1 - window] == window]
    if 2 * len(complete) >= len(ends):
        return complete
    starts = np.searchsorted(series.recordings, series.recordings[ends])
    ready: Rows = ends[seen[ends + 1] - seen[starts] >= window]
    return ready


def future(readings: NDArray[_Number], ends: Rows, horizon: int) -> NDArray[_Number]:
    """The `horizon` readings after each of `ends`, in a forecast's order: column by column."""
    ahead = readings.take(ends[:, None] + np.arange(1, horizon + 1), axis=0)
    return ahead.transpose(0, 2, 1).reshape(len(ends), horizon * readings.shape[1])
