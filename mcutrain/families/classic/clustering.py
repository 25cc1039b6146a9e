"""Distances between points on the host, and k-means."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Rows
from mcutrain.nn.graph import (
    Matrix,
)

_ROUNDS = 10  # of k-means; later ones hardly move a centre that k-means++ placed
_MOST_POINTS = 5000  # of one class: dozens for each centre, and the time stays bounded


@dataclass(frozen=True, eq=False)
class Prototypes:
    """Each centre stands for `counts` rows of the class `labels`. Classes come in order."""

    centres: Matrix
    counts: NDArray[np.float64]
    labels: Rows


def closeness(points: Matrix, centres: Matrix) -> Matrix:
    """For each point and centre, a number that is greatest for the point's nearest centre."""
    products: Matrix = points @ centres.T
    products -= np.square(centres).sum(axis=1) / 2
    return products


def half_squares(points: Matrix, centres: Matrix) -> Matrix:
    """Half the squared distance from each point to each centre."""
    halves: Matrix = np.square(points).sum(axis=1, keepdims=True) / 2 - closeness(points, centres)
    return np.maximum(halves, 0, out=halves)


def spacing(centres: Matrix) -> float:
    """The usual distance from a centre to its nearest neighbour."""
    halves = half_squares(centres, centres)
    apart = halves > 1e-5 * halves.max()
    nearest = halves.min(axis=1, where=apart, initial=halves.max())
    return float(np.sqrt(2 * np.median(nearest))) or 1.0


def some_rows(count: int, most: int, rng: np.random.Generator) -> Rows:
    """All of `count` rows, or `most` of them, in order."""
    return np.arange(count) if count <= most else np.sort(rng.choice(count, most, replace=False))


def totals(points: Matrix, owners: Rows, count: int) -> tuple[Matrix, Rows]:
    """The sum and the number of the points that each of `count` centres owns."""
    members = np.zeros((count, len(points)), np.float32)
    members[owners, np.arange(len(points))] = 1
    return members @ points, np.bincount(owners, minlength=count)


def k_means(points: Matrix, count: int, rng: np.random.Generator) -> tuple[Matrix, Rows]:
    """Up to `count` centres, and the number of points that each stands for."""
    centres = points if len(points) <= count else _spread_out(points, count, rng)
    for _ in range(1 if centres is points else _ROUNDS):
        sums, counts = totals(points, closeness(points, centres).argmax(axis=1), len(centres))
        centres = (sums[counts > 0] / counts[counts > 0, None]).astype(np.float32)
    return centres, counts[counts > 0]


def _spread_out(points: Matrix, count: int, rng: np.random.Generator) -> Matrix:
    """The seeding of k-means++: a point's chance grows with its distance from those chosen."""
    norms = np.square(points).sum(axis=1) / 2
    chosen, nearest = [int(rng.integers(len(points)))], np.full(len(points), np.inf)
    while len(chosen) < count:
        halves = norms + norms[chosen[-1]] - points @ points[chosen[-1]]
        nearest = np.minimum(nearest, halves.clip(0))
        chances = np.cumsum(nearest)
        chosen.append(int(np.searchsorted(chances, rng.random() * chances[-1])))
    return points[chosen]


def prototypes(
    points: Matrix, labels: NDArray[Any] | None, count: int, rng: np.random.Generator
) -> Prototypes:
    """The points themselves, or about `count` means of them. Each class has its own."""
    labels = np.zeros(len(points), np.intp) if labels is None else labels
    present, sizes = np.unique(labels, return_counts=True)
    centres, counts = [], []
    for label, size, share in zip(present, sizes, _shares(sizes, count), strict=True):
        rows = np.flatnonzero(labels == label)[some_rows(size, max(_MOST_POINTS, share), rng)]
        found, members = k_means(points[rows], share, rng)
        centres.append(found)
        counts.append(members * size / len(rows))
    owners = np.repeat(present, [len(each) for each in counts])
    return Prototypes(np.concatenate(centres), np.concatenate(counts), owners)


def _shares(sizes: Rows, count: int) -> Rows:
    """Centres for each class: at least one, and otherwise by the square root of its size."""
    shares = np.ones(len(sizes), np.intp)
    for _ in range(min(count, sizes.sum()) - len(sizes)):
        shares[np.argmax(np.where(shares < sizes, np.sqrt(sizes) / shares, 0))] += 1
    return shares
