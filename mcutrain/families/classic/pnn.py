"""The probabilistic network: a Gaussian on each stored example, summed by class."""

from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.errors import UsageError, counted
from mcutrain.families.classic import gaussians
from mcutrain.families.classic.clustering import Prototypes, closeness, prototypes, spacing
from mcutrain.families.classic.space import Space
from mcutrain.families.family import Family, Fit
from mcutrain.model.columns import Readings
from mcutrain.model.records import (
    Training,
)
from mcutrain.nn.graph import (
    NARROW,
    Matrix,
)
from mcutrain.program.operations import (
    LIMIT,
    Combine,
    Constant,
    Join,
    Normalise,
    Reduce,
    Take,
    Value,
)
from mcutrain.progress import Progress
from mcutrain.quantise import heads
from mcutrain.quantise.tensor import WIDE

DEFAULT_UNITS = 512  # a small table is stored whole, and a large one still fits a board
_WIDTHS = np.geomspace(0.01, 1, 17)  # times the radius of the data
_TOP = 2**15 - 1  # of a unit, so that its table is of int16
_LEAST_WIDTH_IN_STEPS = 2.5  # a narrower Gaussian would show the rounding of 8-bit inputs


@dataclass(frozen=True, kw_only=True)
class Pnn(gaussians.GaussianOptions, Family):
    """`--model pnn` and its options."""

    name = "pnn"

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Store the rows, or means of them that each count for several, and choose the width."""
        if dataset.task != "classify":
            raise UsageError("--model pnn needs classes. Try --task classify, or --model rbf.")
        rng = np.random.default_rng(seed)
        space, labels = Space(dataset, self, self.unknown), np.asarray(dataset.answers)
        classes = len(dataset.classes)
        units = self.units or self.most_units(dataset, space.points.shape[1], DEFAULT_UNITS)
        progress("Choosing the width", 0, 1)
        found = prototypes(space.points, labels, units, rng)
        width = self.width or _choose_width(dataset, space.points, units, rng)

        grid = space.grid(NARROW)
        if width < _LEAST_WIDTH_IN_STEPS * grid.step:
            grid = space.grid(WIDE)
        bonus = (np.log(found.counts) * width**2).clip(None, grid.step**2 * LIMIT / 8)
        near = grid.closeness(found.centres, bonus)
        # Relative to the nearest unit, the input's norm cancels and the sums never vanish.
        behind = Combine("subtract", Reduce("max", near), near)
        sums = _class_sums(
            gaussians.gaussians(behind, width / grid.step, _TOP), found.labels, classes
        )
        known = None
        if self.unknown:
            bonuses = Constant(near.bias - grid.closeness(found.centres).bias)
            known = gaussians.is_known(space, grid, Combine("subtract", near, bonuses), found)
        scaled, shares = grid.inputs.scaled, Normalise(sums)
        model = heads.classifier(dataset, scaled, sums, 1 / _TOP, self, (), known, shares)

        def unquantised(readings: Readings) -> Rows:
            near = closeness(space.fine.matrix(readings), found.centres)
            indices: Rows = _probabilities(near, found, width, classes).argmax(axis=1)
            return indices

        kept = len(found.centres)
        note = f"{kept:,} prototypes stand for {counted(len(dataset), 'row')}; width {width:.3g}."
        training = Training(units=kept, holds_rows=True, details={"width": width})
        notes = [space.note, note]
        if self.room and units < min(DEFAULT_UNITS, len(dataset)):
            notes.append(f"Thinned to fit the memory, as by --units {units}.")
        return Fit(replace(model, training=training), tuple(notes), unquantised)


def _class_sums(units: Value, labels: Rows, classes: int) -> Value:
    counts = np.bincount(labels, minlength=classes)
    if (counts == counts[0]).all():
        return Reduce("sum", units, int(counts[0]))
    members = (np.flatnonzero(labels == label) for label in range(classes))
    return Join([Reduce("sum", Take(units, its)) if len(its) else Constant([0]) for its in members])


def _probabilities(near: Matrix, found: Prototypes, width: float, classes: int) -> Matrix:
    votes = np.eye(classes)[found.labels] * found.counts[:, None]
    sums = gaussians.bell(near.max(axis=1, keepdims=True) - near, width) @ votes.astype(np.float32)
    shares: Matrix = sums / sums.sum(axis=1, keepdims=True)
    return shares


def _choose_width(dataset: Dataset, points: Matrix, units: int, rng: np.random.Generator) -> float:
    """The width whose probabilities have the least squared error on validation rows."""
    labels, classes = np.asarray(dataset.answers), len(dataset.classes)
    widths = _WIDTHS * np.sqrt(points.var(axis=0).sum())
    losses = []
    for taught, held in gaussians.trials(dataset, rng):
        found = prototypes(points[taught], labels[taught], units, rng)
        near, truth = closeness(points[held], found.centres), np.eye(classes)[labels[held]]
        shares = (_probabilities(near, found, width, classes) for width in widths)
        losses.append([np.square(each - truth).sum() for each in shares])
    if not losses:
        return spacing(points) / 3
    # Of widths that do equally well, the widest is the smoothest.
    totals = np.sum(losses, axis=0)
    return float(widths[totals <= totals.min() + 0.05][-1])
