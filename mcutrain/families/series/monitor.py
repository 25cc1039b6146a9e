"""The signs that are read from a window of every numeric column: its novelty, its means, and
whether a sensor is stuck.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Rows, spread
from mcutrain.data.series.series import window_ends, windows
from mcutrain.families.series.confirming import confirmed, lasting
from mcutrain.families.series.levels import computed
from mcutrain.families.series.limits import ONE, TOP
from mcutrain.families.series.novelty import FOLDS, Novelty, Statistics
from mcutrain.families.series.ranges import Ranges, Watched, reach_of
from mcutrain.program.operations import (
    Combine,
    Constant,
    Every,
    Ints,
    Reduce,
    State,
    Value,
    Where,
    Window,
)
from mcutrain.program.operations.vectors import part

_MOST_WINDOWS = 6000  # more would steady the limit, and train longer
_TRENDING = 0.97  # the correlation with time from which a column counts up, as a meter does
# The share of readings at which a column changed, in even its calmest window, from which a window
# with no change at all means a stuck sensor. A coarse sensor that changes less may well rest.
_LIVELY = 0.5
_WORTH_LASTING = 2  # times the score; a limit for lasting novelty that gains less saves its code
_STUCK_SCORE = 4 * ONE  # enough to need no confirming


@dataclass(frozen=True, eq=False)
class Monitor:
    """The `columns` that are watched every `hop` readings. Those that are `trending` are watched by
    their steps along the forecast's curve, which evens out growth. The others are not curved, as
    that would make a drift look like a change in their noise. The `lively` ones never rested."""

    columns: Rows
    trending: NDArray[np.bool_]
    lively: Rows
    statistics: Statistics
    novelty: Novelty
    ranges: Ranges
    hop: int

    @classmethod
    def fit(
        cls, normal: Watched, curved: Ints, columns: Rows, share: float, seed: int
    ) -> "Monitor | None":
        """From `normal` readings of these `columns`, and the same `curved`. None if there are too
        few windows to hold some out."""
        ends, span, real = normal.ends, normal.span, normal.real
        if len(np.unique(ends // span)) < FOLDS or len(ends) < span:
            return None
        trending = _trends(normal.readings, real) | _trends(curved, real)
        steps = np.diff(curved, axis=0, prepend=curved[:1])
        readings = np.where(trending, steps, normal.readings)
        statistics = Statistics.of(readings[real], span, reach_of(readings[real]))
        narrow = replace(normal, readings=computed(statistics.narrowed, readings))
        some = ends[spread(len(ends), _MOST_WINDOWS)]
        rows = computed(
            lambda it: statistics.lower(statistics.summary(statistics.narrowed(it))),
            windows(readings, some, span),
        )
        novelty = Novelty.fit(rows, statistics.floors, some, span, share, seed)
        novelty = novelty.with_levels_held(rows[:, : len(columns)])
        ranges = Ranges.fit(narrow, statistics.resolution, 2 * share)
        return cls(columns, trending, _lively(narrow), statistics, novelty, ranges, normal.hop)

    @property
    def settling(self) -> int:
        """How many real readings fill a window. The first of all makes no step."""
        return self.statistics.span + 1 if self.trending.any() else self.statistics.span

    def lower(
        self, filled: Value, curved: Value, is_settled: Value, silenced: Value
    ) -> tuple[Value, dict[State, Value]]:
        """The score of the latest check, and the state behind it."""
        watched, updates = self._watched(part(filled, self.columns), part(curved, self.columns))
        recent: Value = Window(self.statistics.narrowed(watched), self.statistics.span)
        recent = self._on_checks(recent.labelled("recent readings"))
        summary = self.statistics.summary(recent)
        novel = self.novelty.lower(self.statistics.lower(summary)).labelled("novelty score")
        is_real = Where(silenced, Constant(0), is_settled)
        sums = part(summary, range(len(self.columns)))
        outside, stretching = self.ranges.lower(recent, sums, is_real, self.hop)
        score: Value = Combine("max", novel, outside)
        if len(self.lively):
            least = Reduce("min", part(summary, len(self.columns) + self.lively))
            stuck = Where(least.labelled("least spread"), Constant(0), Constant(_STUCK_SCORE))
            score = Combine("max", score, stuck)
        score = confirmed(Where(is_settled, score, Constant(0)), self.statistics.span, self.hop)
        if (gain := (self.novelty.limit / self.novelty.lasting_limit) ** 2) > _WORTH_LASTING:
            settled = Where(is_settled, novel, Constant(0))
            score = Combine("max", score, lasting(settled, gain, self.statistics.span, self.hop))
        latest = State(0, TOP).labelled("window score")
        return latest, {**updates, **stretching, latest: score}

    def _watched(self, readings: Value, curved: Value) -> tuple[Value, dict[State, Value]]:
        if not self.trending.any():
            return readings, {}
        bounds = curved.bounds.with_zero()
        before = State(bounds.low, bounds.high).labelled("reading before")
        steps: Value = Combine("subtract", curved, before)
        if not self.trending.all():
            steps = Where(Constant(self.trending.astype(int)), steps, readings)
        return steps, {before: curved}

    def _on_checks(self, value: Value) -> Value:
        return Every(value, self.hop) if self.hop > 1 else value


def _trends(readings: Ints, ticks: Rows) -> NDArray[np.bool_]:
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.corrcoef(ticks, readings[ticks].T)[0, 1:]
    trends: NDArray[np.bool_] = np.abs(correlations) > _TRENDING
    return trends


def _lively(normal: Watched) -> Rows:
    changes = np.diff(normal.readings, axis=0, prepend=normal.readings[:1]) != 0
    shares = replace(normal, readings=changes.astype(np.int8)).means(normal.span)
    return np.flatnonzero(shares.min(axis=0) >= _LIVELY)


def whole_windows(recordings: Rows, real: NDArray[np.bool_], span: int) -> Rows:
    """The ends of the windows that follow the first `real` tick of their recording, and are mostly
    of such ticks."""
    seen = np.concatenate([[0], np.cumsum(real)])
    ends = window_ends(recordings, span)
    started = seen[ends + 2 - span] > seen[np.searchsorted(recordings, recordings[ends])]
    counts: Ints = seen[ends + 1] - seen[ends + 1 - span]
    return ends[started & real[ends] & (2 * counts > span)]
