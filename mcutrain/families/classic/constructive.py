"""A hidden layer built one hyperplane at a time (Marchand, Golea and Rujan, 1990).

Each step unit cuts a group of one class off the rows that remain, until one class is left. The
first unit that fires decides. That is the linear output whose weights halve from each unit to the
next, without the long numbers.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.errors import UsageError
from mcutrain.families.classic.clustering import some_rows
from mcutrain.families.classic.space import one_hot
from mcutrain.families.family import Family, Fit
from mcutrain.model.records import (
    Training,
)
from mcutrain.nn.graph import (
    NARROW,
)
from mcutrain.options import option
from mcutrain.program.fixedpoint import step
from mcutrain.program.operations import LIMIT, Constant, Dense, Floats, Ints, Join, Reduce
from mcutrain.progress import Progress
from mcutrain.quantise import heads
from mcutrain.quantise.policies import Standardised
from mcutrain.quantise.scaling import Inputs, Scaler, ScalingOptions, calibration_rows

_MOST_BITS = 16  # weights are rows of inputs, and must fit an int16
_FITTED_ROWS = 2000  # enough to aim a plane; every row then checks it
_CLASSES_TRIED = 3  # for each cut: more would save a few units, at a cost in time
_HEIGHTS_AT_ONCE = 2**21  # 16 MB
_ROUNDS = 24  # of Newton steps; each gives a candidate plane, and costs a solve
_GIVEN_UP = 0.6  # of the members on the wrong side


@dataclass(frozen=True, kw_only=True)
class Constructive(ScalingOptions, Family):
    """`--model constructive` and its options."""

    name = "constructive"

    units: int = option(2000, "At most this many hyperplanes.", low=1, high=16_384)

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Work on the device's own integers, so that what is learnt exactly stays exact."""
        if dataset.task != "classify":
            raise UsageError("--model constructive needs classes. Try --task classify.")
        rng = np.random.default_rng(seed)
        inputs, points, labels = _narrowest(dataset, self.pca)
        top, total = max(inputs.tensor.value.bounds.magnitude, 127), len(points)
        cuts: list[_Cut] = []
        holds_rows = False
        while np.ptp(labels) and len(cuts) < self.units:
            progress("Adding hyperplanes", total - len(points), total)
            directions = np.array(list(_directions(points, labels, top, rng)))
            best = _rows_cut_off(points, labels, directions).argmax()
            if best == 0:  # the first direction is a row itself
                holds_rows = True
            cuts.append(_cut(points, labels, directions[best]))
            points, labels = points[~cuts[-1].taken], labels[~cuts[-1].taken]
        weights = [cut.weights for cut in cuts] or [np.zeros(points.shape[1], np.int64)]
        fired = step(Dense(inputs.tensor.value, weights, [cut.bias for cut in cuts] or -1))
        owners = [*(cut.label for cut in cuts), int(np.bincount(labels).argmax())]
        first = Reduce("argmax", Join([fired, Constant([1])]))
        model = heads.classifier(
            dataset, inputs.scaled, one_hot(first, owners, len(dataset.classes))
        )
        wrong = np.count_nonzero(
            model.class_indices(model.run(dataset.readings)) != dataset.answers
        )
        note = f"Hyperplanes: {len(cuts):,}. Training rows wrong: {wrong:,}."
        if wrong:
            note += " Try more --units." if np.ptp(labels) else " Equal rows differ in class."
        return Fit(
            replace(model, training=Training(units=len(cuts), holds_rows=holds_rows)), (note,)
        )


@dataclass(frozen=True, eq=False)
class _Cut:
    """`weights @ x + bias >= 0` for the rows `taken`, which are all of one class."""

    weights: Ints
    bias: int
    label: int
    taken: NDArray[np.bool_]


def _narrowest(dataset: Dataset, components: int | None) -> tuple[Inputs, Floats, Rows]:
    """The narrowest inputs that tell the classes apart, their distinct rows, and their classes."""
    # Here an outlier is a row like any other.
    policy = Standardised(dataset.features, dataset.readings, logarithms=False, outliers=True)
    samples = dataset.readings[calibration_rows(len(dataset))]
    scaler = Scaler(dataset.features, policy, samples, components)
    size = scaler.inputs().tensor.value.size
    widest = min(int(np.log2(LIMIT / size / 2) / 2) + 1, _MOST_BITS)
    tries = []
    for bits in (NARROW, widest):
        inputs = scaler.inputs(bits)
        points, twins = np.unique(inputs.integers(dataset.readings), axis=0, return_inverse=True)
        votes = np.zeros((len(points), len(dataset.classes)), np.int32)
        np.add.at(votes, (twins.ravel(), np.asarray(dataset.answers)), 1)
        right = votes.max(axis=1).sum()
        tries.append((right, inputs, points.astype(np.float64), votes.argmax(axis=1)))
        if right == len(dataset):
            break
    return max(tries, key=lambda each: each[0])[1:]


def _rows_cut_off(points: Floats, labels: Rows, directions: Floats) -> Ints:
    """How many rows `_cut` would take across each direction: those above all other classes."""
    order = labels.argsort()
    columns = points.take(order, axis=0).T
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    counts: list[int] = []
    together = max(_HEIGHTS_AT_ONCE // len(points), 1)
    for start in range(0, len(directions), together):
        heights = directions[start : start + together] @ columns
        barriers = np.sort(np.maximum.reduceat(heights, starts, axis=1))[:, -2:-1]
        counts += (int(np.count_nonzero(taken)) for taken in heights > barriers)
    return np.array(counts)


def _cut(points: Floats, labels: Rows, weights: Floats) -> _Cut:
    """The plane across `weights` that cuts off the most rows of one class, midway in the gap."""
    heights = points @ weights
    label = int(labels[heights.argmax()])
    barrier = heights[labels != label].max()
    taken = heights > barrier
    threshold = (heights.min(where=taken, initial=heights.max()) + barrier) // 2 + 1
    return _Cut(weights.astype(np.int64), -int(threshold), label, taken)


def _directions(
    points: Floats, labels: Rows, top: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Whole-number directions to cut across."""
    # No other row reaches as far along the longest row as it does itself, so one is always cut.
    yield points[np.square(points).sum(axis=1).argmax()]
    rows = some_rows(len(points), _FITTED_ROWS, rng)
    fitted = points[rows]
    varies = np.ptp(fitted, axis=0) > 0
    spread = np.maximum(fitted.std(axis=0), np.ptp(points, axis=0) / 10 + 1e-9)
    standard = np.pad((fitted - fitted.mean(axis=0)) / spread, ((0, 0), (0, 1)))
    standard[:, -1] = 1
    for label in rng.permutation(np.unique(labels[rows]))[:_CLASSES_TRIED]:
        for plane in _planes(standard, labels[rows] == label):
            weights = np.where(varies, plane[:-1] / spread, 0)
            if weights.any():
                yield from (
                    np.rint(weights * (sign * top / np.abs(weights).max())) for sign in (1, -1)
                )


def _planes(points: Floats, members: NDArray[np.bool_]) -> Iterator[Floats]:
    """Newton steps on a squared hinge loss, giving up the worst placed members as they go."""
    signs, kept = np.where(members, 1.0, -1.0), np.ones(len(points), np.bool_)
    margins, ridge = np.zeros(len(points)), 1e-3 * np.eye(points.shape[1])
    for done in range(_ROUNDS):
        active = kept & (margins < 1)
        chosen = points[active]
        gram = chosen.T @ chosen + ridge
        plane: Floats = np.linalg.solve(gram, chosen.T @ signs[active]).astype(float)
        margins = points @ plane * signs
        yield plane
        if (margins[kept] > 0).all():
            return
        lost = kept & members & (margins <= max(0, margins[kept & members].min(initial=1)))
        if done % 2 and np.count_nonzero(kept & members) > 1:
            kept &= ~(
                lost & (margins <= np.quantile(margins[lost] if lost.any() else 0, _GIVEN_UP))
            )
