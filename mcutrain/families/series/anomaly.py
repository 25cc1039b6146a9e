"""An anomaly score from three signs: a jump away from the forecast, a window unlike any normal
one, and a run of missing readings. Each is measured against its own limit, so 1 is the threshold.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Rows, spread
from mcutrain.data.series.series import Series, runs, window_ends, windows
from mcutrain.families.series.levels import computed
from mcutrain.families.series.novelty import States, Statistics
from mcutrain.model.model import Result
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import (
    Combine,
    Constant,
    Every,
    Floats,
    Ints,
    Reduce,
    Rescale,
    State,
    Value,
    Where,
    Window,
)
from mcutrain.program.operations.vectors import part

_ROOT_ONE = 256  # an error is scaled to this before it is squared
ONE = _ROOT_ONE**2
EXTRAS = (Result("anomaly_score", scale=1 / ONE), Result("anomaly"))
FALSE_ALARMS = 1e-4  # a second of readings at 200 Hz then alarms in under 2% of cases
TOP = 256 * ONE
_SHORTEST_SPAN, _LONGEST_SPAN = 32, 256  # of a window's statistics; shorter ones blur the states
_CHECKS_PER_SPAN = 4  # more would alarm sooner, and cost cycles
# So many of the highest scores, and at most this share, may be anomalies that training held.
_DOUBTED_SCORES, _USUAL_SHARE = 10, 0.01
_RESOLUTION_MARGIN = 1.75  # a step of the sensor's last digit is never a jump
_LEAST_DISTANCE = 3.0  # in deviations, for readings so regular that held-out ones never differ
_FOLDS, _MOST_WINDOWS = 4, 6000  # more would steady the threshold, and train longer
_TRENDING = 0.97  # the correlation with time from which a column counts up, as a meter does
_SHORTEST_RUN, _ROUTINE_GAPS = 4, 5  # of missing readings; how many gaps show that some are normal
_MOSTLY_PRESENT = 0.9  # a column with more gaps than the targets would keep the alarm silenced


@dataclass(frozen=True, eq=False)
class Normal:
    """What a push saw of the training readings, as (ticks, channels): each reading or its stand-in,
    and what was expected. Only the ticks that are `real` had both a reading and a forecast.

    The targets' errors are `optimism` times smaller than on readings that were not fitted.
    """

    series: Series
    filled: Ints
    expected: Ints
    real: NDArray[np.bool_]
    optimism: Floats


@dataclass(frozen=True, eq=False)
class Novelty:
    """The `columns` that are watched, by their errors where they are `trending`."""

    columns: Rows
    trending: NDArray[np.bool_]
    statistics: Statistics
    states: States
    limit: float
    independent: int


@dataclass(frozen=True, eq=False)
class Detector:
    """`jumps` has the largest normal error of each target. So many missing readings in any of the
    `needed` columns make a `run`. The novelty is looked at every `hop` readings."""

    targets: list[int]
    jumps: Floats
    needed: list[int]
    run: int
    novelty: Novelty | None
    hop: int

    @classmethod
    def fit(
        cls, normal: Normal, window: int, hop: int | None, share: float, seed: int
    ) -> "Detector":
        """Limits at which about `share` of healthy readings alarm: half for each kind of sign."""
        series, targets = normal.series, normal.series.target_columns
        errors = np.abs(normal.filled - normal.expected)[normal.real][:, targets] * normal.optimism
        steps = np.abs(np.diff(normal.filled[normal.real][:, targets], axis=0))
        resolution = steps.min(axis=0, where=steps > 0, initial=np.iinfo(np.int32).max)
        least = _RESOLUTION_MARGIN * np.where(steps.any(axis=0), resolution, 1)
        limits = [_limit(each, len(each), share / (2 * len(targets))) for each in errors.T]
        present = 1 - np.isnan(series.readings).mean(axis=0)
        is_needed = present >= _MOSTLY_PRESENT * present[targets].min()
        needed = [it for it in _numeric(series).tolist() if is_needed[it]]
        span = min(max(window, _SHORTEST_SPAN), _LONGEST_SPAN)
        novelty = _fit_novelty(normal, span, share / 2, seed)
        run = _alarming_run(np.isnan(series.readings[:, needed].sum(axis=1)))
        hop = hop or span // _CHECKS_PER_SPAN
        return cls(targets, np.maximum(limits, least), needed, run, novelty, hop)

    def settling(self, window: int) -> int:
        """How many real readings it takes until every sign can be trusted."""
        if self.novelty is None:
            return window + 1
        return self.novelty.statistics.span + (window if self.novelty.trending.any() else 0) + 1

    def lower(
        self, filled: Value, errors: Value, absent: Value, count: Value, window: int
    ) -> tuple[list[Value], dict[State, Value]]:
        """The values of `EXTRAS` and the state behind them. `count` is the real readings so far.

        Stand-ins prove nothing, so a gap silences as many readings as it lasted, up to a limit.
        """
        zero, span = Constant(0), self.novelty.statistics.span if self.novelty else window
        top = int(np.sqrt(TOP * 3 / 4))
        shares = rescale(part(errors, self.targets), _ROOT_ONE / self.jumps, -top, top).labelled(
            "error share"
        )
        squares: Value = Combine("multiply", shares, shares)
        squares = squares if squares.size == 1 else Reduce("max", squares)
        if self.novelty:  # errors under half of the limit are noise, which would drown its score
            squares = rescale(squares, 4 / 3, 0, TOP, offset=ONE // 4)
        score: Value = Where(_reached(count, window + 1), squares, zero).labelled("jump score")
        updates: dict[State, Value] = {}
        if self.novelty:
            latest = State(0, TOP).labelled("novelty score")
            novel = self._lower_novelty(self.novelty, filled, errors)
            updates[latest] = Where(_reached(count, self.settling(window) - 1), novel, zero)
            score = Combine("max", score, latest)
        silenced = State(0, max(span, self.run)).labelled("silenced")
        change = Rescale(absent, 0, 1, multiplier=2, zero_point=-1)
        updates[silenced] = Combine("add", silenced, change).labelled("missing run")
        gap = Rescale(updates[silenced], 0, TOP * self.run // ONE, multiplier=-(-ONE // self.run))
        score = Where(absent, gap.labelled("gap score"), Where(silenced, zero, score)).labelled(
            "anomaly score"
        )
        return [score, _reached(score, ONE).labelled("anomaly")], updates

    def _lower_novelty(self, novelty: Novelty, filled: Value, errors: Value) -> Value:
        watched = part(errors if novelty.trending.all() else filled, novelty.columns)
        if novelty.trending.any() and not novelty.trending.all():
            watched = Where(
                Constant(novelty.trending.astype(int)), part(errors, novelty.columns), watched
            )
        statistics = novelty.statistics
        recent: Value = Window(statistics.narrowed(watched), statistics.span).labelled(
            "recent readings"
        )
        recent = Every(recent, self.hop) if self.hop > 1 else recent
        squared, at_limit = novelty.states.lower(statistics.lower(recent), novelty.limit)
        return rescale(squared, ONE / at_limit, 0, TOP)


def _reached(value: Value, least: int) -> Value:
    return Combine("at_least", value, Constant(least))


def _numeric(series: Series) -> Rows:
    return np.flatnonzero([not feature.categories for feature in series.features])


def _limit(scores: Floats, independent: float, share: float) -> float:
    """The score that `share` of healthy ones exceed. Past the rarest share that so many
    `independent` ones can show, the tail is taken to fall exponentially, which errs high."""
    rarest = min(_DOUBTED_SCORES / independent, max(_USUAL_SHARE, 1 / independent), 0.1)
    if share >= rarest:
        return float(np.quantile(scores, 1 - share))
    commoner = min(10 * rarest, 0.5)
    low, high = np.quantile(scores, [1 - commoner, 1 - rarest])
    return float(high + (high - low) * np.log(rarest / share) / np.log(commoner / rarest))


def _alarming_run(absent: NDArray[np.bool_]) -> int:
    """Twice the length of the gaps that are routine, such as weekends."""
    gaps = [run.stop - run.start for run in runs(absent.astype(np.intp)) if absent[run.start]]
    routine = np.quantile(gaps, 0.9, method="lower") if len(gaps) >= _ROUTINE_GAPS else 0
    return max(_SHORTEST_RUN, 2 * int(routine))


def _fit_novelty(normal: Normal, span: int, share: float, seed: int) -> Novelty | None:
    """None if there are too few windows to hold some out."""
    columns, ticks = _numeric(normal.series), np.flatnonzero(normal.real)
    filled, recordings = normal.filled[:, columns], normal.series.recordings
    with np.errstate(invalid="ignore", divide="ignore"):
        trending = np.abs(np.corrcoef(ticks, filled[ticks].T)[0, 1:]) > _TRENDING
    watched = np.where(trending, filled - normal.expected[:, columns], filled)
    # A window must follow the first forecast of its recording, and be mostly of real readings.
    seen = np.concatenate([[0], np.cumsum(normal.real)])
    ends = window_ends(recordings, span)
    started = seen[ends + 2 - span] > seen[np.searchsorted(recordings, recordings[ends])]
    ends = ends[started & normal.real[ends] & (2 * (seen[ends + 1] - seen[ends + 1 - span]) > span)]
    independent = len(np.unique(ends // span))
    if independent < _FOLDS or len(ends) < span:
        return None
    ends = ends[spread(len(ends), _MOST_WINDOWS)]
    statistics = Statistics.of(watched[ticks], span)
    rows = computed(
        lambda it: statistics.lower(statistics.narrowed(it)), windows(watched, ends, span)
    )
    floors = statistics.least_deviations(rows, watched[ticks], independent)
    states, limit = states_and_limit(rows, floors, ends, span, share, seed)
    return Novelty(columns, trending, statistics, states, limit, independent)


def states_and_limit(
    rows: Ints, floors: Floats, ends: Rows, span: int, share: float, seed: int
) -> tuple[States, float]:
    """The usual states of the statistics of windows that end at `ends`, and the distance that
    `share` of healthy windows exceed. That comes from stretches that the states did not learn."""
    independent, held_out = len(np.unique(ends // span)), []
    for stretch in np.array_split(np.arange(len(ends)), _FOLDS):
        apart = (ends < ends[stretch[0]] - span // 2) | (ends > ends[stretch[-1]] + span // 2)
        if apart.any():
            others = States.fit(rows[apart], floors, independent * apart.mean(), seed)
            held_out.append(others.distances(rows[stretch]))
    limit = _limit(np.concatenate(held_out), independent, share)
    limit = max(limit, _LEAST_DISTANCE if share < _USUAL_SHARE / 2 else 1)
    return States.fit(rows, floors, independent, seed), limit
