"""Windows of a series with their answers: what a classifier or a virtual sensor learns from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, Rows, spread
from mcutrain.data.series.series import Series, held, window_ends
from mcutrain.data.series.splits import recordings_by_class
from mcutrain.families.series.graft import whole_number_features
from mcutrain.model.columns import encode
from mcutrain.program import simulator
from mcutrain.program.operations import Ints, Value

_MOST_WINDOWS = 30_000  # a small network learns no more from more
_MOST_CELLS = 8_000_000  # bounds the time and memory that features take
_BATCH_CELLS = 2**18  # bounds the integers held at once
FOLDS = 4  # more would steady a choice, and train longer


def values_at(value: Value, raw: Ints, ticks: Ints) -> Ints:
    """What a step of a window's program holds for the `raw` readings at each row of `ticks`."""
    batches = np.array_split(ticks, ticks.size * raw.shape[1] // _BATCH_CELLS + 1)
    rows = (raw[batch].reshape(len(batch), -1) for batch in batches if len(batch))
    return np.concatenate([simulator.trace([value], each)[0] for each in rows])


def most_windows(length: int, channels: int) -> int:
    """How many windows of this size are worth learning from."""
    return min(_MOST_WINDOWS, _MOST_CELLS // (length * channels))


@dataclass(frozen=True, eq=False)
class Windows:
    """Each window starts at a tick in `firsts`, and belongs to the run of ticks from `starts` up to
    `stops`. Where it sticks out of its run, the run's first or last reading is repeated."""

    series: Series
    raw: Ints
    length: int
    firsts: Rows
    starts: Rows
    stops: Rows

    @classmethod
    def of_classes(cls, series: Series, length: int, shift: int, seed: int) -> "Windows":
        """The windows within `shift` readings of each recording, or a sample of them."""
        runs = [run for found in recordings_by_class(series, length - shift) for run in found]
        starts, stops = np.array([(run.start, run.stop) for run in runs]).T
        counts = stops - starts - length + 2 * shift + 1
        chosen, most = np.arange(counts.sum()), most_windows(length, len(series.features))
        if len(chosen) > most:
            # Each recording keeps a window, so that a rare class is not lost.
            sample = np.random.default_rng(seed).choice(chosen, most, replace=False)
            chosen = np.union1d(sample, np.cumsum(counts) - counts // 2 - 1)
        run = np.searchsorted(np.cumsum(counts), chosen, side="right")
        firsts = chosen + (starts - shift - np.cumsum(counts) + counts)[run]
        raw = encode(series.features, held(series))
        return cls(series, raw, length, firsts, starts[run], stops[run])

    @classmethod
    def of_quantities(cls, series: Series, length: int) -> "Windows":
        """The windows that end on a tick with an answer."""
        ends = window_ends(series.recordings, length)
        ends = ends[~np.isnan(np.asarray(series.answers)[ends]).any(axis=1)]
        ends = ends[spread(len(ends), most_windows(length, len(series.features)))]
        sides = (np.searchsorted(series.recordings, series.recordings[ends] + it) for it in (0, 1))
        return cls(series, encode(series.features, held(series)), length, ends - length + 1, *sides)

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def lasts(self) -> Rows:
        """The newest tick of each window."""
        return np.minimum(self.firsts + self.length, self.stops) - 1

    @property
    def answers(self) -> NDArray[Any]:
        """Each window's class, or its row of quantities."""
        return np.asarray(self.series.answers)[self.lasts]

    @property
    def ticks(self) -> Rows:
        """A row of ticks for each window."""
        ticks: Rows = self.firsts[:, None] + np.arange(self.length)
        return ticks.clip(self.starts[:, None], self.stops[:, None] - 1)

    def take(self, rows: Rows | NDArray[np.bool_]) -> "Windows":
        """Some of the windows."""
        return replace(
            self, firsts=self.firsts[rows], starts=self.starts[rows], stops=self.stops[rows]
        )

    def thinned(self, most: int, apart: int = 1) -> "Windows":
        """About `most` windows, shared evenly among the classes, and no closer than `apart`."""
        stretches = self.starts + (self.firsts - self.starts).clip(0) // apart
        rows = np.arange(len(self)) if apart == 1 else np.unique(stretches, return_index=True)[1]
        strata = self._strata[rows]
        sizes = np.sort(np.bincount(strata))
        # The most that a class may keep, once the smaller ones have kept all of theirs.
        share = ((most - np.cumsum(sizes) + sizes) // np.arange(len(sizes), 0, -1)).max()
        parts = [rows[strata == stratum] for stratum in np.unique(strata)]
        return self.take(
            np.sort(np.concatenate([it[spread(len(it), max(share, 1))] for it in parts]))
        )

    def values(self, value: Value) -> Ints:
        """What a step of a window's program holds for each window."""
        return values_at(value, self.raw, self.ticks)

    def table(self, value: Value) -> Dataset:
        """The windows as rows of `value`, for a family that learns from tables."""
        series, rows = self.series, self.values(value)
        return Dataset(
            name=series.name,
            features=whole_number_features(rows),
            readings=rows.astype(np.float32 if value.bounds.magnitude < 2**24 else np.float64),
            task=series.task,
            targets=series.targets,
            classes=series.classes,
            answers=self.answers,
            recordings=np.unique(self.starts, return_inverse=True)[1] if series.classes else None,
            times=None if series.classes else self.firsts.astype(np.float64),
            groups=None if series.groups is None else series.groups[self.lasts],
        )

    def folds(self) -> Iterator[NDArray[np.bool_]]:
        """The ticks to hold out for each fold, the latest first: whole groups, or a stretch of
        each class. Neighbours are much alike, so a random share would flatter a large model."""
        places = np.full(len(self), -1.0)
        groups = self.series.groups
        is_grouped = groups is not None and np.ptp(groups[self.lasts]) > 0
        for stratum in np.unique(self._strata):
            own = self._strata == stratum
            if groups is not None and is_grouped:
                units = np.unique(groups[self.lasts])
                places[own] = np.searchsorted(units, groups[self.lasts][own]) / len(units)
                continue
            is_one_run = np.ptp(self.starts[own]) == 0
            units, ranks = np.unique(
                (self.firsts if is_one_run else self.starts)[own], return_inverse=True
            )
            places[own] = (ranks + 0.5) / len(units)
        for fold in reversed(range(FOLDS)):
            out = self.take(np.floor(places * FOLDS) == fold)
            edges = np.bincount(np.maximum(out.firsts, out.starts), minlength=len(self.raw) + 1)
            edges -= np.bincount(out.lasts + 1, minlength=len(edges))
            ticks = np.cumsum(edges)[:-1] > 0
            rest = self._strata[self.outside(ticks)]
            if len(out) and len(np.unique(rest)) == len(np.unique(self._strata)) and len(rest) > 1:
                yield ticks

    def inside(self, ticks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which windows lie wholly on `ticks`."""
        return self.outside(~ticks)

    def outside(self, ticks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which windows have none of `ticks`."""
        before = np.concatenate([[0], np.cumsum(ticks)])
        clear: NDArray[np.bool_] = (
            before[self.lasts + 1] == before[np.maximum(self.firsts, self.starts)]
        )
        return clear

    @property
    def _strata(self) -> Rows:
        return self.answers if self.series.classes else np.zeros(len(self), np.intp)
