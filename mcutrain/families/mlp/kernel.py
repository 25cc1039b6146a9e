"""A Gaussian process: a second opinion for a network to learn from. It runs on the host only.

Its kernel has a rough part, which follows columns one at a time and rows one by one as trees do,
and a smooth part. Each has a scale for every input, so that useless columns drop out.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.nn.graph import Matrix

_MOST_ROWS = 1000  # solving takes the cube of this
_NEIGHBOURS = 32  # crosses with rows further off would leave the data
_CACHED_DISTANCES = 2**15  # 128 KiB, which stays in the cache
_STEPS, _RATE = 20, 0.25  # of Adam on logarithms: a scale can change about forty-fold
_MOMENTUM, _SQUARES_DECAY = 0.7, 0.9  # short memories, for so few steps
_STEP_ROWS, _STEP_GAPS = 250, 2**22  # the most in a step; larger samples gain little
_FIRST_VARIANCES = 0.5, 0.5, 0.15  # rough, smooth and noise, as shares of the answers'
_PRIOR = 8.0  # holds the scales to their first proportions, which few rows would overturn by luck
_LEAST_NOISE = 1e-3  # of the other variances: equal rows stay solvable in single precision
_NOISE_KEPT = 0.6  # a step's few rows take for noise some detail that all the rows can resolve


@dataclass(frozen=True, eq=False)
class Kernel:
    """A Laplace kernel of city-block distances plus a Matérn 3/2 kernel of straight ones."""

    rough_scales: Matrix
    smooth_scales: Matrix
    variances: Matrix

    @classmethod
    def of(cls, logarithms: Matrix) -> "Kernel":
        """From the logarithms of all its numbers, in the order of the fields."""
        numbers = np.exp(logarithms, dtype=np.float32)
        rough_scales, smooth_scales = np.split(numbers[:-3], 2)
        return cls(rough_scales, smooth_scales, numbers[-3:])

    @property
    def relevance(self) -> Matrix:
        """How much each input counts."""
        rough, smooth, _ = np.sqrt(self.variances)
        relevance: Matrix = np.hypot(rough * self.rough_scales, smooth * self.smooth_scales)
        return relevance

    @property
    def noise(self) -> float:
        """The variance of an answer that no input explains."""
        return float(self.variances[2] + _LEAST_NOISE * self.variances[:2].sum())

    def between(self, points: Matrix, anchors: Matrix) -> Matrix:
        """The covariance of each point with each anchor."""
        rough, smooth, _ = self.variances
        blocks = distances(points * self.rough_scales, anchors * self.rough_scales)
        radii = _radii(points * self.smooth_scales, anchors * self.smooth_scales)
        covariances: Matrix = rough * np.exp(-blocks) + smooth * np.exp(-radii) * (1 + radii)
        return covariances

    def slopes(self, points: Matrix, targets: Matrix) -> Matrix:
        """The gradient of the targets' log likelihood, by the logarithms that `of` takes."""
        rough, smooth, noise = self.variances
        columns, scaled = np.ascontiguousarray(points.T), points * self.smooth_scales
        gaps = np.abs(columns[:, :, None] - columns[:, None]).reshape(len(columns), -1)
        rough_part = rough * np.exp(-self.rough_scales @ gaps).reshape(len(points), -1)
        radii = _radii(scaled, scaled)
        falloff = smooth * np.exp(-radii)
        smooth_part = falloff * (1 + radii)
        ridge = self.noise * np.eye(len(points), dtype=np.float32)
        inverse = np.linalg.inv(rough_part + smooth_part + ridge)
        coefficients, outputs = inverse @ targets, targets.shape[1]
        # By each covariance. Outputs are far from independent, so they count as their root.
        pulls = (coefficients @ coefficients.T / outputs - inverse) * (math.sqrt(outputs) / 2)
        rough_part *= pulls
        falloff *= pulls
        by_rough = -self.rough_scales * (gaps @ rough_part.ravel())
        by_smooth = 6 * (scaled * (falloff @ scaled - scaled * falloff.sum(1)[:, None])).sum(0)
        by_variances = rough_part.sum(), (smooth_part * pulls).sum(), noise * np.trace(pulls)
        return np.concatenate([by_rough, by_smooth, by_variances])


def fit_kernel(
    points: Matrix, targets: Matrix, relevance: Matrix, rng: np.random.Generator
) -> Kernel:
    """The kernel under which the targets are likeliest, from a guess at the inputs' `relevance`."""
    rows, inputs = points.shape
    targets = targets - targets.mean(axis=0)
    targets /= max(float(targets.std()), 1e-6)
    sample = min(rows, _STEP_ROWS, math.isqrt(_STEP_GAPS // inputs))
    relevance = relevance + np.float32(1e-6)
    some = points[rng.choice(rows, sample, replace=False)] * relevance
    reaches = distances(some, some).mean(), np.sqrt(2 * some.var(axis=0).sum())
    scales = [relevance / max(float(reach), 1e-3) for reach in reaches]
    first = np.log(np.concatenate([*scales, _FIRST_VARIANCES]), dtype=np.float32)

    moved, velocity, squares = np.zeros((3, len(first)), np.float32)
    for step in range(1, _STEPS + 1):
        drawn = rng.choice(rows, sample, replace=False)
        slopes = Kernel.of(first + moved).slopes(points[drawn], targets[drawn]) * (rows / sample)
        changes = moved[:-3].reshape(2, inputs)
        slopes[:-3] -= _PRIOR * (changes - changes.mean(axis=1, keepdims=True)).ravel()
        velocity += (1 - _MOMENTUM) * (slopes - velocity)
        squares += (1 - _SQUARES_DECAY) * (slopes**2 - squares)
        spread = np.sqrt(squares / (1 - _SQUARES_DECAY**step)) + 1e-3
        rate = _RATE * min(1, 2 - 2 * step / (_STEPS + 1))
        moved += rate * velocity / (1 - _MOMENTUM**step) / spread
    return Kernel.of(first + moved)


def cells(points: Matrix, rows: Rows) -> Iterator[Rows]:
    """The rows in groups that are small enough to solve, by halving along the widest column."""
    if len(rows) <= _MOST_ROWS:
        yield rows
        return
    widest = points[rows].std(axis=0).argmax()
    for half in np.array_split(rows[points[rows, widest].argsort(kind="stable")], 2):
        yield from cells(points, half)


def distances(points: Matrix, anchors: Matrix) -> Matrix:
    """The city-block distance from each point to each anchor."""
    # Where anchors take only two values, as those of categories do, one product sums the columns.
    low, high = anchors.min(axis=0), anchors.max(axis=0)
    is_high = anchors == high
    binary = (is_high | (anchors == low)).all(axis=0)
    if not binary.any():
        return _column_by_column(points, anchors)
    to_low, to_high = (np.abs(points[:, binary] - end[binary]) for end in (low, high))
    sums = _column_by_column(points[:, ~binary], anchors[:, ~binary])
    sums += (to_high - to_low) @ is_high[:, binary].T.astype(np.float32)
    sums += to_low.sum(axis=1, keepdims=True)
    return sums


def _column_by_column(points: Matrix, anchors: Matrix) -> Matrix:
    columns = np.ascontiguousarray(anchors.T)
    larger = np.zeros((len(points), len(anchors)), np.float32)
    step = _CACHED_DISTANCES // len(anchors) + 1
    for start in range(0, len(points), step):
        block = larger[start : start + step]
        for own, other in zip(points[start : start + step].T, columns, strict=True):
            block += np.maximum(own[:, None], other)
    # |a - b| is 2 max(a, b) - a - b, which takes one pass fewer.
    larger *= 2
    larger -= points.sum(axis=1, keepdims=True)
    larger -= anchors.sum(axis=1)
    return larger


def _radii(points: Matrix, anchors: Matrix) -> Matrix:
    """The straight distance from each point to each anchor, times the root of 3."""
    squares: Matrix = points @ (-6 * anchors.T)
    squares += 3 * np.square(points).sum(axis=1, keepdims=True)
    squares += 3 * np.square(anchors).sum(axis=1)
    np.sqrt(np.abs(squares, out=squares), out=squares)  # rounding can make a zero negative
    return squares


class KernelRidge:
    """The fit of `targets`, with rows that count by their `weights`.

    `neighbours[row]` lists the rows that are most like it in order, from itself on.
    """

    def __init__(self, kernel: Kernel, points: Matrix, targets: Matrix, weights: Matrix) -> None:
        self._kernel, self._points, self._mean = kernel, points, targets.mean(axis=0)
        covariances = kernel.between(points, points)
        self.neighbours = (-covariances).argsort(axis=1)[:, :_NEIGHBOURS].copy()
        self._inverse = np.linalg.inv(covariances + np.diag(_NOISE_KEPT * kernel.noise / weights))
        self._coefficients = self._inverse @ (targets - self._mean)

    def misses(self, folds: Sequence[Rows]) -> Matrix:
        """Each target less the answer of a fit without its fold, and 0 for a row in no fold."""
        misses: Matrix = np.zeros_like(self._coefficients)
        for rows in folds:
            block = self._inverse[np.ix_(rows, rows)]
            misses[rows] = np.linalg.solve(block, self._coefficients[rows])
        return misses

    def predict(self, points: Matrix) -> Matrix:
        """The answers, a few rows at a time so as to stay in the cache."""
        parts = np.array_split(points, len(points) * len(self._points) // _CACHED_DISTANCES + 1)
        sums = [self._kernel.between(part, self._points) @ self._coefficients for part in parts]
        answers: Matrix = np.vstack(sums) + self._mean
        return answers
