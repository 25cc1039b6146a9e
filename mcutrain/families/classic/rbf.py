"""Radial basis functions: one layer of Gaussian units, and a linear output by least squares."""

from dataclasses import dataclass, replace
from itertools import groupby, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.errors import counted
from mcutrain.families.classic import gaussians
from mcutrain.families.classic.clustering import half_squares, prototypes, some_rows, spacing
from mcutrain.families.classic.space import IntegerDistances, Space
from mcutrain.families.family import Family, Fit
from mcutrain.families.supervised import objective_for
from mcutrain.model.columns import Readings, encode
from mcutrain.model.model import Model
from mcutrain.model.records import (
    Training,
)
from mcutrain.nn.graph import (
    NARROW,
    Matrix,
)
from mcutrain.nn.objectives import SquaredError
from mcutrain.options import option
from mcutrain.program import simulator
from mcutrain.program.operations import Floats, Value
from mcutrain.progress import Progress
from mcutrain.quantise import heads
from mcutrain.quantise.tensor import WIDE, QuantisedTensor
from mcutrain.quantise.weights import weighted_sums

_UNITS = (8, 16, 32, 64, 128, 256)  # doubling, since a smaller step seldom shows in validation
_WIDTHS = (0.09, 0.18, 0.3, 0.5, 0.8, 1.4)  # times the radius of the data
_RIDGES = (0.001, 0.03, 0.3, 2.0)  # from nearly interpolating to very smooth
_LOG_ODDS = 8.0  # takes outputs that aim at 0 and 1 to about log odds
_TOP = 2**WIDE - 1  # of a unit
# Bits of the inputs, the Gaussian's table index and the output weights, from the cheapest on.
_PRECISIONS = ((NARROW, 7, NARROW), (NARROW, 8, 16), (WIDE, 9, 16))
_UNIT_ERROR = 1.5 / _TOP  # rounding, and the straight pieces of the table
_MOST_ROWS = 20_000  # plenty for 256 weights, and the units' matrix stays small
_TOLERANCE = 1.03  # a loss this much higher is worth it for fewer units or bits
_NEGLIGIBLE_LOSS = {"classify": 0.004, "regress": 1e-6}  # too small for a score to show


@dataclass(frozen=True, kw_only=True)
class Rbf(gaussians.GaussianOptions, Family):
    """`--model rbf` and its options."""

    name = "rbf"

    ridge: float | None = option(
        None, "Smoothing; 0 interpolates [by validation].", kind=float, low=0, high=1e9
    )

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Choose the design on validation rows, and lower it as narrowly as its loss allows."""
        self.check(dataset)
        rng = np.random.default_rng(seed)
        space, task = Space(dataset, self, self.unknown), _Task(dataset)
        design, temperature = _choose(dataset, space.points, task, self, rng, progress)
        found = prototypes(space.points, task.labels, design.units, rng)
        rows = some_rows(len(dataset), _MOST_ROWS, rng)
        overlaps = _units(found.centres, found.centres, design.width)
        units = _units(space.points[rows], found.centres, design.width)
        weights, bias = _LeastSquares(units, task.goals[rows], overlaps).solve(design.ridge)
        best = task.loss(units @ weights + bias, rows)

        raw = encode(dataset.features, dataset.readings[rows])
        for bits, table_bits, output_bits in _PRECISIONS:
            grid = space.grid(bits)
            closeness = grid.closeness(found.centres)
            halves = grid.half_squares(closeness)
            value = gaussians.gaussians(halves, design.width / grid.step, _TOP, table_bits)
            hidden = QuantisedTensor(
                value, np.full(1, 1 / _TOP), np.zeros(1), simulator.trace([value], raw)[0]
            )
            lowered, offset = weights, bias
            if bits == WIDE:  # nothing is wider, so let the weights make up for the rounded centres
                refitted = _LeastSquares(hidden.reals, task.goals[rows], overlaps)
                lowered, offset = refitted.solve(design.ridge)
            outputs = weighted_sums(hidden, lowered.T, offset, output_bits, task.labels is not None)
            if task.matches(task.loss(outputs.reals, rows), best):
                break

        def unquantised(readings: Readings) -> NDArray[Any]:
            sums = _units(space.fine.matrix(readings), found.centres, design.width) @ weights + bias
            return task.objective.answers(sums)

        def retrial(taught: Rows, held: Rows) -> Matrix:
            fresh = np.random.default_rng(seed)
            taught = taught[some_rows(len(taught), _MOST_ROWS, fresh)]
            found: Matrix = _validate(space.points, task, taught, held, [design], fresh)[0]
            return found / np.float32(temperature)

        known = gaussians.is_known(space, grid, closeness, found) if self.unknown else None
        model = _model(dataset, grid, outputs, task, temperature, known, self)
        design = replace(design, units=len(found.centres))
        note = (
            f"{counted(design.units, 'Gaussian unit')} of width {design.width:.3g}; "
            f"ridge {design.ridge:g}."
        )
        training = Training(
            units=design.units,
            holds_rows=True,
            details={"width": design.width, "ridge": design.ridge},
        )
        notes = (space.note, *task.notes, note)
        return Fit(replace(model, training=training), notes, unquantised, retrial)


@dataclass(frozen=True)
class _Design:
    units: int
    width: float
    ridge: float


class _Task:
    """`goals` are what the outputs aim at: standardised answers, or 1 for the right class."""

    def __init__(self, dataset: Dataset) -> None:
        self.objective, self.targets, self.notes = objective_for(dataset)
        self.labels = self.targets if dataset.task == "classify" else None
        self.negligible = _NEGLIGIBLE_LOSS[dataset.task]
        self.goals = hot = self.objective.ideal(self.targets)
        if self.labels is not None:
            self.goals = _LOG_ODDS * (hot[:, 1:] - hot[:, :1] if hot.shape[1] == 2 else hot)

    def labels_of(self, rows: NDArray[Any]) -> NDArray[Any] | None:
        return None if self.labels is None else self.labels[rows]

    def temperature(self, outputs: Matrix, rows: NDArray[Any]) -> float:
        if isinstance(self.objective, SquaredError):
            return 1.0
        return 2 * self.objective.temperature(outputs / np.float32(2), self.targets[rows])

    def loss(self, outputs: Matrix, rows: NDArray[Any]) -> float:
        return self.objective.loss(outputs / self.temperature(outputs, rows), self.targets[rows])

    def matches(self, loss: float, best: float) -> bool:
        return loss <= best * _TOLERANCE + self.negligible


def _model(
    dataset: Dataset,
    grid: IntegerDistances,
    outputs: QuantisedTensor,
    task: _Task,
    temperature: float,
    known: Value | None,
    options: Rbf,
) -> Model:
    scaled, objective = grid.inputs.scaled, task.objective
    if isinstance(objective, SquaredError):
        flags = [gaussians.unknown_flag(known)] if known else []
        return heads.regressor(dataset, scaled, outputs, objective.mean, objective.spread, flags)
    scale = outputs.scale[0] / temperature
    return heads.classifier(dataset, scaled, outputs.value, scale, options, known=known)


def _units(points: Matrix, centres: Matrix, width: float) -> Matrix:
    return gaussians.bell(half_squares(points, centres), width)


class _LeastSquares:
    """The output layer. As in kernel ridge regression, `ridge` weighs the function's roughness."""

    def __init__(self, units: Matrix, goals: Matrix, overlaps: Matrix) -> None:
        self._mean, self._mean_goal = units.mean(axis=0), goals.mean(axis=0)
        centred = (units - self._mean).astype(np.float64)
        # Weights must not be so large that they magnify the error of an integer unit.
        rounding = len(units) * _UNIT_ERROR**2 * np.eye(len(overlaps))
        self._gram, self._moments = centred.T @ centred + rounding, centred.T @ goals
        self._overlaps = overlaps

    def solve(self, ridge: float) -> tuple[Matrix, Floats]:
        weights = np.linalg.solve(self._gram + ridge * self._overlaps, self._moments)
        return weights.astype(np.float32), self._mean_goal - self._mean @ weights


def _choose(
    dataset: Dataset,
    points: Matrix,
    task: _Task,
    options: Rbf,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[_Design, float]:
    """The fewest units that validate about as well as any, and the temperature of their scores."""
    trials = list(gaussians.trials(dataset, rng))
    most = options.most_units(dataset, points.shape[1] + task.goals.shape[1], _UNITS[-1])
    if not trials:
        ridge = options.ridge or 0.0
        return _Design(options.units or most, options.width or spacing(points), ridge), 1.0
    radius = float(np.sqrt(points.var(axis=0).sum()))
    widths = [options.width] if options.width else [radius * each for each in _WIDTHS]
    ridges = _RIDGES if options.ridge is None else (options.ridge,)
    fewest = len(dataset.classes)  # each class has a unit in any case
    counts = sorted({min(max(n, fewest), most) for n in _UNITS if n < 2 * len(points)})
    counts = [options.units] if options.units else counts
    held = np.concatenate([rows for _, rows in trials])
    best: list[tuple[float, _Design, float]] = []
    for done, count in enumerate(counts):
        progress("Choosing the units", done, len(counts))
        designs = [_Design(count, *each) for each in product(widths, ridges)]
        outputs = np.concatenate(
            [_validate(points, task, *rows, designs, rng) for rows in trials], axis=1
        )
        losses = [task.loss(each, held) for each in outputs]
        index = int(np.argmin(losses))
        best.append((losses[index], designs[index], task.temperature(outputs[index], held)))
        # More units will not want a much wider Gaussian.
        widths = widths[: index // len(ridges) + 3]
        if len(best) > 2 and task.matches(best[-3][0], min(loss for loss, _, _ in best)):
            break
    least = min(loss for loss, _, _ in best)
    return next(each[1:] for each in best if task.matches(each[0], least))


def _validate(
    points: Matrix,
    task: _Task,
    taught: NDArray[Any],
    held: NDArray[Any],
    designs: list[_Design],
    rng: np.random.Generator,
) -> Matrix:
    """Each design's outputs on the held rows. They have the same units, and come by width."""
    centres = prototypes(points[taught], task.labels_of(taught), designs[0].units, rng).centres
    halves = [half_squares(each, centres) for each in (points[taught], points[held], centres)]
    outputs = []
    for width, alike in groupby(designs, lambda design: design.width):
        units, fresh, overlaps = (gaussians.bell(each, width) for each in halves)
        layer = _LeastSquares(units, task.goals[taught], overlaps)
        for design in alike:
            weights, bias = layer.solve(design.ridge)
            outputs.append(fresh @ weights + bias)
    return np.array(outputs, np.float32)
