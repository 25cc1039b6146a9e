"""Kernel ridge regression on city-block distances: a second opinion for a network to learn from.

It follows columns one at a time and rows one by one, as trees do and a small network does not. It
runs on the host only.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.nn.graph import (
    Matrix,
)

RIDGES = (0.03, 0.3, 2.0)  # for clean, usual and noisy answers; each costs an inverse
_MOST_ROWS = 1000  # solving takes the cube of this
_NEIGHBOURS = 32  # crosses with rows further off would leave the data
_CACHED_DISTANCES = 2**15  # 128 KiB, which stays in the cache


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


class KernelRidge:
    """The fits of `targets` for each of the `RIDGES`, with rows that count by their `weights`.

    `misses[ridge, row]` is the target less the answer of a fit that left out the row's fold, and 0
    for a row in no fold. `neighbours[row]` lists the nearest rows in order, from itself on.
    """

    def __init__(
        self, points: Matrix, targets: Matrix, weights: Matrix, folds: Sequence[Rows]
    ) -> None:
        apart = distances(points, points)
        self.neighbours = apart.argsort(axis=1)[:, :_NEIGHBOURS].copy()
        self._points, self._mean = points, targets.mean(axis=0)
        self._reach = max(float(apart.mean()), 1e-3)
        kernel = np.exp(apart / -self._reach)
        self._coefficients, self.misses = np.zeros((2, len(RIDGES), *targets.shape), np.float32)
        for index, ridge in enumerate(RIDGES):
            inverse = np.linalg.inv(kernel + np.diag(ridge / weights))
            coefficients = self._coefficients[index] = inverse @ (targets - self._mean)
            for rows in folds:
                block = inverse[np.ix_(rows, rows)]
                self.misses[index, rows] = np.linalg.solve(block, coefficients[rows])

    def predict(self, points: Matrix, ridge: int) -> Matrix:
        """The answers of the fit with `RIDGES[ridge]`."""
        kernel = distances(points, self._points)
        kernel /= -self._reach
        answers: Matrix = np.exp(kernel, out=kernel) @ self._coefficients[ridge] + self._mean
        return answers
