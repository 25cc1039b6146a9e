"""How unlike any normal window a window is: its Mahalanobis distance from the nearest usual state.

The states are k-means of the windows' statistics, and they share one covariance. Sizes of
movement count by their logarithm, so that a stuck sensor is as far off as a rattling one.
"""

from dataclasses import dataclass

import numpy as np

from mcutrain.families.classic.clustering import closeness, k_means
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import (
    LIMIT,
    Combine,
    Compand,
    Dense,
    Floats,
    Ints,
    Reduce,
    Summary,
    Value,
)
from mcutrain.program.operations.vectors import part
from mcutrain.quantise.levels import robust_peak
from mcutrain.quantise.ranges import NO_LOGARITHM

_OCTAVES = 1
_STATISTICS = Summary.MOMENTS + _OCTAVES
_TOP, _HEADROOM = 2**15 - 1, 8  # of a watched reading, and how many usual swings fit in that
_KNEE = 0.5  # of a usual step: below it, a size of movement counts linearly
_LEAST_PRECISION = 3
_LEAST_CHANGE = 1 / 16  # of an octave, is the least that a size of movement is taken to vary by
_DRIFT_WIDENING = 150  # so many windows make the range of a drifting channel trustworthy
_MOST_STATES, _WINDOWS_PER_STATE = 24, 4  # more states part activities better, and cost cycles
_MOST_WHITENED = 64  # statistics; the weights grow with their square
_SHRINKAGE = 0.2  # of the correlations, for each statistic to each independent window
_MOST_SHRINKAGE = 0.5  # correlations that are known no better are not worth a layer
_LEAST_VARIANCE = 0.003  # within a state, as a share of that of all windows
_STEPS_PER_DEVIATION, _STANDARD_TOP, _WEIGHT_ONE = 32, 4095, 512
_WHITE_STEPS = 16  # for each deviation, if the limit leaves room for so many


@dataclass(frozen=True, eq=False)
class Statistics:
    """The level, spread, extremes and steps of each channel, in windows of `span` readings.

    `floors` are the least that each statistic is taken to vary by, however calm training was.
    """

    span: int
    centre: Ints
    gain: Floats
    precision: Ints
    floors: Floats

    @classmethod
    def of(cls, readings: Ints, span: int) -> "Statistics":
        """For these (ticks, channels) readings in time order."""
        centre = np.median(readings, axis=0).astype(np.int64)
        swing = np.array([robust_peak(column) for column in (readings - centre).T])
        gain = np.exp2(np.floor(np.log2(_TOP / (_HEADROOM * swing)).clip(None, 0)))
        steps = np.abs(np.diff(readings * gain, axis=0))
        resolution = steps.min(axis=0, where=steps > 0, initial=np.inf)
        resolution = np.where(np.isinf(resolution), 1, resolution)
        # Three of the statistics are sums over the window, and the extremes are not.
        weights = np.array([span, span, 1, 1, *[span / 2] * _OCTAVES])[:, None]
        knees = weights * np.maximum(_KNEE * steps.mean(axis=0), resolution / 2)
        precision = np.floor(np.log2(knees)).clip(_LEAST_PRECISION, NO_LOGARITHM).astype(np.int64)
        floors = np.maximum(_LEAST_CHANGE * 2.0**precision, weights * resolution / 4)
        precision[0], floors[0] = NO_LOGARITHM, span * np.maximum(resolution / 4, 1)
        return cls(span, centre, gain, precision.ravel(), floors.ravel())

    def narrowed(self, readings: Value) -> Value:
        """Readings in 16 bits, which is how a window keeps them."""
        return rescale(readings, self.gain, -_TOP, _TOP, offset=self.centre).labelled("watched")

    def lower(self, window: Value) -> Value:
        """The statistics of a window of `narrowed` readings."""
        summary = Summary(window, len(self.centre), _OCTAVES).labelled("window statistics")
        return Compand(part(summary, range(_STATISTICS * len(self.centre))), self.precision)

    def least_deviations(self, rows: Ints, readings: Ints, independent: int) -> Floats:
        """`floors`, raised for a channel that mostly drifts, as a temperature does. In a few
        `independent` windows it has shown only part of its range."""
        levels = rows[:, : len(self.centre)] / self.span
        slow_share = levels.var(axis=0) / np.maximum((readings * self.gain).var(axis=0), 1)
        widening = _DRIFT_WIDENING * np.square(slow_share.clip(0, 1)) / independent
        factors = np.concatenate([widening, np.tile(widening / 2, _STATISTICS - 1)])
        deviations: Floats = np.maximum(self.floors, factors * rows.std(axis=0))
        return deviations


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
        variances = (
            np.square(offsets).mean(axis=0) + np.square(floors / deviation) + _LEAST_VARIANCE
        )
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

    def lower(self, statistics: Value, limit: float) -> tuple[Value, float]:
        """The squared distance, and what it is at a distance of `limit`."""
        # No sum of squares may overflow, and one statistic alone must reach well past the limit.
        top = int(np.sqrt(LIMIT / (4 * statistics.size)))
        reach = 4 * limit + np.abs(self.centres).max()
        steps = min(_WHITE_STEPS, top / reach)
        if self.whitening is None:
            white = rescale(statistics, steps / self.deviation, -top, top, offset=self.mean)
        else:
            fine = min(_STEPS_PER_DEVIATION, _STANDARD_TOP / reach)
            scale = fine / self.deviation
            standard = rescale(statistics, scale, -_STANDARD_TOP, _STANDARD_TOP, offset=self.mean)
            sums = Dense(standard, np.rint(self.whitening.T * _WEIGHT_ONE)).labelled("whitened")
            white = rescale(sums, steps / (fine * _WEIGHT_ONE), -top, top)
        centres = np.rint(self.centres * steps)
        # |x - c|^2 = |x|^2 + (|c|^2 - 2 c.x), and only the second part differs by state.
        length: Value = Reduce("sum", Combine("multiply", white, white))
        if len(centres) > 1:  # a single one is the mean, which is 0 here
            nearer = Dense(white, -2 * centres, np.square(centres).sum(axis=1)).labelled("states")
            length = Combine("add", length, Reduce("min", nearer))
        return length.labelled("squared distance"), (limit * steps) ** 2
