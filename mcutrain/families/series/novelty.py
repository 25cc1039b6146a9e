"""How unlike any normal window a window is: its Mahalanobis distance from the nearest usual state.

The states are k-means of the windows' statistics, and they share one covariance. Sizes of
movement count by their logarithm, so that a stuck sensor is as far off as a rattling one.
"""

from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.families.classic.clustering import closeness, k_means
from mcutrain.families.series.confirming import LASTING_SPANS
from mcutrain.families.series.limits import lasting_limit_of, limit_of, score_of
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import (
    LIMIT,
    Combine,
    Compand,
    Dense,
    Floats,
    Ints,
    Reduce,
    Rescale,
    Summary,
    Value,
)
from mcutrain.program.operations.vectors import part
from mcutrain.quantise.levels import robust_peak
from mcutrain.quantise.ranges import NO_LOGARITHM

FOLDS = 4  # more would steady the limit, and train longer
# A fold is of several stretches, lest it hold all of a state, such as one of a fan's speeds. Each
# is some windows long, as neighbours are much alike.
_MOST_STRETCHES, _WINDOWS_PER_STRETCH = 5, 4
_LEAST_DISTANCE = 3.0  # in deviations, for readings so regular that held-out ones never differ
_RARE = 0.005  # from this share of false alarms on, the user has asked for less than that distance
_OCTAVES = 1  # of the wavelet; more found no more faults, and blurred the states
_STATISTICS = Summary.MOMENTS + _OCTAVES
_TOP, _HEADROOM = 2**15 - 1, 8  # of a watched reading; a wilder one than 8 usual swings is clamped
# Of the mean step. Smaller movements count linearly: a high knee blurs a machine's quiet states,
# and a low one lets their flicker drown the others.
_KNEE = 0.25
_LEAST_PRECISION = 3  # eight steps to an octave
_LEAST_CHANGE = 1 / 16  # of an octave: however steady training was, 4% more movement is no fault
_MOST_STATES, _WINDOWS_PER_STATE = 24, 4  # more states part activities better, and cost cycles
_MOST_WHITENED = 64  # statistics; the weights grow with their square
_SHRINKAGE = 0.2  # of the correlations, for each statistic to each independent window
_MOST_SHRINKAGE = 0.5  # correlations that are known no better are not worth a layer
_HEAVY_KURTOSIS = 6  # a normal distribution has 3; widening tails near that blurs the states
_LEAST_VARIANCE = 0.003  # within a state, as a share of that of all windows, so none is a point
# Rounding then moves a distance by under 1%, and the products still fit 32 bits.
_STEPS_PER_DEVIATION, _STANDARD_TOP, _WEIGHT_ONE = 32, 4095, 512
_WHITE_STEPS = 16  # for each deviation, if the limit leaves room for so many


@dataclass(frozen=True, eq=False)
class Statistics:
    """The level, spread, extremes and steps of each channel, in windows of `span` readings.

    `floors` are the least that each statistic is taken to vary by, however calm training was. The
    `resolution` is each channel's smallest step, once `narrowed`.
    """

    span: int
    centre: Ints
    gain: Floats
    precision: Ints
    floors: Floats
    resolution: Floats

    @classmethod
    def of(cls, readings: Ints, span: int, reach: Floats) -> "Statistics":
        """For these (ticks, channels) readings in time order, which may drift by `reach`."""
        centre = np.median(readings, axis=0).astype(np.int64)
        swing = np.array([robust_peak(column) for column in (readings - centre).T])
        gain = np.exp2(np.floor(np.log2(_TOP / (_HEADROOM * swing + reach)).clip(None, 0)))
        steps = np.abs(np.diff(readings * gain, axis=0))
        resolution = steps.min(axis=0, where=steps > 0, initial=np.inf)
        resolution = np.where(np.isinf(resolution), 1, resolution)
        # Three of the statistics are sums over the window, and the extremes are not.
        weights = np.array([span, span, 1, 1, *[span / 2] * _OCTAVES])[:, None]
        knees = weights * np.maximum(_KNEE * steps.mean(axis=0), resolution / 2)
        precision = np.floor(np.log2(knees)).clip(_LEAST_PRECISION, NO_LOGARITHM).astype(np.int64)
        floors = np.maximum(_LEAST_CHANGE * 2.0**precision, weights * resolution / 4)
        precision[0], floors[0] = NO_LOGARITHM, span * np.maximum(resolution / 4, 1)
        return cls(span, centre, gain, precision.ravel(), floors.ravel(), resolution)

    def narrowed(self, readings: Value) -> Value:
        """Readings in 16 bits, which is how a window keeps them."""
        return rescale(readings, self.gain, -_TOP, _TOP, offset=self.centre).labelled("watched")

    def summary(self, window: Value) -> Value:
        """Of a window of `narrowed` readings. It starts with each channel's sum."""
        return Summary(window, len(self.centre), _OCTAVES).labelled("window statistics")

    def lower(self, summary: Value) -> Value:
        """The statistics, from a `summary`."""
        return Compand(part(summary, range(_STATISTICS * len(self.centre))), self.precision)


@dataclass(frozen=True, eq=False)
class States:
    """`centres` are in whitened units: `(statistics - mean) / deviation @ whitening`."""

    mean: Floats
    deviation: Floats
    whitening: Floats | None
    centres: Floats

    @classmethod
    def fit(cls, rows: Ints, floors: Floats, independent: float, seed: int) -> "States":
        """From rows of statistics, which overlap so much that they count as `independent` ones."""
        mean, deviation = np.rint(rows.mean(axis=0)), np.maximum(rows.std(axis=0), floors)
        points = ((rows - mean) / deviation).astype(np.float32)
        count = int(np.clip(independent // _WINDOWS_PER_STATE, 1, _MOST_STATES))
        centres = k_means(points, count, np.random.default_rng(seed))[0]
        offsets = (points - centres[closeness(points, centres).argmax(axis=1)]).astype(np.float64)
        # A statistic with heavy tails would set the limit for all, so it is given a wider variance.
        usual = np.square(offsets).mean(axis=0) + np.square(floors / deviation) + _LEAST_VARIANCE
        kurtosis = np.power(offsets, 4).mean(axis=0) / (_HEAVY_KURTOSIS * np.square(usual))
        variances = usual * np.maximum(kurtosis, 1)
        shrinkage = _SHRINKAGE * len(mean) / independent
        if len(mean) > _MOST_WHITENED or shrinkage > _MOST_SHRINKAGE:
            spreads = np.sqrt(variances)
            return cls(mean, deviation * spreads, None, centres / spreads)
        covariance = (1 - shrinkage) * offsets.T @ offsets / len(offsets)
        np.fill_diagonal(covariance, variances)
        powers, bases = np.linalg.eigh(covariance)
        whitening = bases / np.sqrt(powers) @ bases.T
        return cls(mean, deviation, whitening, centres @ whitening)

    def distances(self, rows: Ints) -> Floats:
        """Each row's distance from the nearest state."""
        points = (rows - self.mean) / self.deviation
        points = points if self.whitening is None else points @ self.whitening
        nearest = self.centres[
            (points @ self.centres.T - np.square(self.centres).sum(1) / 2).argmax(1)
        ]
        distances: Floats = np.linalg.norm(points - nearest, axis=1)
        return distances

    def lower(
        self, statistics: Value, limit: float, within: Ints | None = None
    ) -> tuple[Value, float]:
        """The squared distance, and what it is at a distance of `limit`. The statistics are first
        clamped to the two rows of `within`."""

        def standardised(steps: float, top: int) -> Rescale:
            step = rescale(statistics, steps / self.deviation, -top, top, offset=self.mean)
            if within is None:
                return step
            return step.replace(low=step.low.clip(*within), high=step.high.clip(*within))

        # No sum of squares may overflow, and one statistic alone must reach well past the limit.
        top = int(np.sqrt(LIMIT / (4 * statistics.size)))
        reach = 4 * limit + np.abs(self.centres).max()
        steps = min(_WHITE_STEPS, top / reach)
        if self.whitening is None:
            white = standardised(steps, top)
        else:
            fine = min(_STEPS_PER_DEVIATION, _STANDARD_TOP / reach)
            standard = standardised(fine, _STANDARD_TOP)
            sums = Dense(standard, np.rint(self.whitening.T * _WEIGHT_ONE)).labelled("whitened")
            white = rescale(sums, steps / (fine * _WEIGHT_ONE), -top, top)
        centres = np.rint(self.centres * steps)
        # |x - c|^2 = |x|^2 + (|c|^2 - 2 c.x), and only the second part differs by state.
        length: Value = Reduce("sum", Combine("multiply", white, white))
        if len(centres) > 1:  # a single one is the mean, which is 0 here
            nearer = Dense(white, -2 * centres, np.square(centres).sum(axis=1)).labelled("states")
            length = Combine("add", length, Reduce("min", nearer))
        return length.labelled("squared distance"), (limit * steps) ** 2


@dataclass(frozen=True, eq=False)
class Novelty:
    """The usual `states`, and the `limit` of a normal distance from them. The share `seen` of
    held-out windows passed it, and they count as so many `independent` ones. A distance that
    lasts is already abnormal from the `lasting_limit` on."""

    states: States
    limit: float
    lasting_limit: float
    seen: float
    independent: int
    within: Ints | None = None

    @classmethod
    def fit(
        cls, rows: Ints, floors: Floats, ends: Rows, span: int, share: float, seed: int
    ) -> "Novelty":
        """From the statistics of windows that end at `ends`, with a limit that `share` of healthy
        windows pass. That comes from stretches that the states did not learn."""
        independent, distances = len(np.unique(ends // span)), np.full(len(ends), np.nan)
        stretches = np.clip(independent // (FOLDS * _WINDOWS_PER_STRETCH), 1, _MOST_STRETCHES)
        folds = np.arange(len(ends)) * stretches * FOLDS // len(ends) % FOLDS
        for fold in range(FOLDS):
            out = ends[folds == fold]
            firsts, lasts = np.searchsorted(out, [ends - span // 2, ends + span // 2 + 1])
            if (apart := firsts == lasts).any():
                others = States.fit(rows[apart], floors, independent * apart.mean(), seed)
                distances[folds == fold] = others.distances(rows[folds == fold])
        ends, distances = ends[~np.isnan(distances)], distances[~np.isnan(distances)]
        least = _LEAST_DISTANCE if share < _RARE else 1
        limit = max(limit_of(distances, independent, share), least)
        # Windows are counted, not ticks, so that the end of a recording makes no short stretch.
        count = max(independent // LASTING_SPANS, 1)
        lasting = lasting_limit_of(distances, np.arange(len(ends)) * count // len(ends), share)
        states, seen = States.fit(rows, floors, independent, seed), (distances >= limit).mean()
        return cls(states, limit, max(lasting, least), float(seen), independent)

    def with_levels_held(self, levels: Ints) -> "Novelty":
        """The same, with the first statistics clamped to twice the range of these `levels`.

        They then tell which state a window should be in, and a drift alone cannot reach the limit.
        """
        within = np.repeat([[-LIMIT], [LIMIT]], len(self.states.mean), axis=1)
        slack = np.ptp(levels, axis=0) // 2
        within[:, : levels.shape[1]] = levels.min(axis=0) - slack, levels.max(axis=0) + slack
        return replace(self, within=within)

    def lower(self, statistics: Value) -> Value:
        """The score of a window's `statistics`."""
        return score_of(*self.states.lower(statistics, self.limit, self.within))
