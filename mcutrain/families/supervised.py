"""A data set as backprop sees it, and the way back from a trained network to a model."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.splits import folds
from mcutrain.errors import McutrainError, quoted
from mcutrain.model.columns import Readings
from mcutrain.model.model import Model
from mcutrain.nn.backprop import Examples
from mcutrain.nn.graph import (
    Graph,
    Matrix,
)
from mcutrain.nn.objectives import CrossEntropy, SquaredError
from mcutrain.program.operations import Floats
from mcutrain.quantise import heads
from mcutrain.quantise.heads import HeadOptions
from mcutrain.quantise.policies import Standardised
from mcutrain.quantise.ranges import robust_ends
from mcutrain.quantise.scaling import Inputs, Scaler, calibration_rows
from mcutrain.quantise.tensor import WIDE
from mcutrain.quantise.tuning import Lowered

_LEAST_SHARE = 0.1  # of an even one: a rare class is seen, yet still known to be rare
_HEADROOM = 0.5  # spans past the readings seen that a trend is followed for; it costs inputs a bit
_PROBED = 0.45  # of those spans; the room that lowering leaves above each peak covers the rest
_MOST_PROBED_COLUMNS = 100  # among more, a single one hardly moves a unit
_FOLDS = 5
_TRIAL_ROWS = 1500  # held-out rows that are enough to choose by
_WILD = 20  # times the range of the other answers


class Problem:
    """The scaled rows of a data set, and what to minimise on them.

    A very rare class is drawn more often than it occurs, so that it is learnt at all. With
    `balance`, all classes are drawn equally often. `sample_targets` are those of the scaler's
    samples.
    """

    def __init__(
        self,
        dataset: Dataset,
        smoothing: float = 0.0,
        balance: bool = False,
        components: int | None = None,
        logarithms: bool = True,
    ) -> None:
        self.objective, targets, notes = objective_for(dataset, smoothing)
        if dataset.task == "classify":
            kinds, chances = targets, _chances(targets, balance)
        else:
            chances = None
            kinds = np.abs(targets).max(axis=1).astype(np.int16)
        self.dataset = dataset
        headroom = 0.0 if dataset.classes else _HEADROOM
        self.policy = Standardised(dataset.features, dataset.readings, logarithms, headroom)
        rows = calibration_rows(len(dataset), kinds)
        self.scaler = Scaler(dataset.features, self.policy, dataset.readings[rows], components)
        self.inputs = self.scaler.inputs(WIDE)
        self.examples = Examples(self.inputs.matrix(dataset.readings), targets, chances)
        self.sample_targets = targets[rows]
        self.notes = (*self.policy.notes, *notes)

    def examples_of(self, others: Dataset) -> Examples:
        """Other rows of the same table, scaled as these are."""
        targets = np.asarray(others.answers)
        if isinstance(self.objective, SquaredError):
            targets = self.objective.standardised(targets)
        return Examples(self.inputs.matrix(others.readings), targets)

    def calibration(self, graph: Graph) -> tuple[Callable[[int], Inputs], NDArray[Any]]:
        """The inputs to lower a graph on, by their bits, and the targets of their samples.

        A regression also gets rows beyond the training range, with the graph's own answers.
        Without them its hidden units would saturate long before its inputs do.
        """
        if self.dataset.classes or self.dataset.readings.shape[1] > _MOST_PROBED_COLUMNS:
            return self.scaler.inputs, self.sample_targets
        beyond = _beyond(self.dataset)
        answers = graph.predict(self.inputs.matrix(beyond))
        return partial(self.scaler.inputs, further=beyond), np.vstack(
            [self.sample_targets, answers]
        )

    def model(self, lowered: Lowered, options: HeadOptions, temperature: float = 1.0) -> Model:
        """The model around a lowered graph. `temperature` calibrates its confidence."""
        scaled, outputs = lowered.inputs.scaled, lowered.outputs
        return heads.for_objective(
            self.dataset, scaled, outputs, self.objective, options, temperature
        )

    def predict(self, graph: Graph, readings: Readings) -> NDArray[Any]:
        """A float graph's class indices or answers for rows in sensor units."""
        return self.objective.answers(graph.predict(self.inputs.matrix(readings)))


def _beyond(dataset: Dataset) -> Readings:
    """For each end of each column of numbers, the row that is nearest to it, moved past it."""
    rows = [dataset.readings[:0]]
    for index, column in enumerate(dataset.readings.T):
        known = np.sort(column[~np.isnan(column)])
        if len(known) and not dataset.features[index % len(dataset.features)].categories:
            low, high = robust_ends(known.astype(np.float64))
            pair = dataset.readings[[np.nanargmin(column), np.nanargmax(column)]].astype(np.float64)
            pair[:, index] = low - _PROBED * (high - low), high + _PROBED * (high - low)
            rows.append(pair)
    return np.vstack(rows)


def trial_folds(dataset: Dataset, seed: int) -> list[tuple[Rows, Rows]]:
    """As many folds as a choice needs, or none if the table is too small to split."""
    parts = folds(dataset, _FOLDS, seed)
    return parts[-math.ceil(_TRIAL_ROWS / len(parts[-1][1])) :] if parts else []


def first_folds(parts: list[tuple[Rows, Rows]], rows: int) -> list[tuple[Rows, Rows]]:
    """The fewest of some folds that hold out so many rows, or all of them."""
    return parts[: np.cumsum([len(held) for _, held in parts]).searchsorted(rows) + 1]


def fitted_temperature(
    objective: CrossEntropy | SquaredError,
    targets: NDArray[Any],
    retrial: Callable[[Rows, Rows], Matrix],
    parts: list[tuple[Rows, Rows]],
) -> float:
    """What calibrates the log odds that `retrial` gives for the held rows of some folds."""
    if not parts or not isinstance(objective, CrossEntropy):
        return 1.0
    outputs = np.vstack([retrial(*fold) for fold in parts])
    return objective.temperature(outputs, targets[np.concatenate([held for _, held in parts])])


def objective_for(
    dataset: Dataset, smoothing: float = 0.0
) -> tuple[CrossEntropy | SquaredError, NDArray[Any], list[str]]:
    """What to minimise on a data set, each row's target under it, and notes for the user."""
    if dataset.answers is None:
        raise McutrainError(f"{dataset.name} has no answers to learn. Name them with --target.")
    if dataset.task == "classify":
        return CrossEntropy(len(dataset.classes), smoothing), dataset.answers, []
    answers, notes = _winsorised(dataset.answers, dataset.targets)
    objective = SquaredError.of(answers)
    return objective, objective.standardised(answers), notes


def _chances(labels: NDArray[Any], balance: bool) -> NDArray[np.float64] | None:
    counts = np.bincount(labels)
    even = len(labels) / np.count_nonzero(counts)
    drawn = np.full(len(counts), even) if balance else np.maximum(counts, _LEAST_SHARE * even)
    chances: NDArray[np.float64] = (drawn / np.maximum(counts, 1))[labels]
    return None if (chances == 1).all() else chances


def _winsorised(answers: NDArray[Any], names: tuple[str, ...]) -> tuple[Floats, list[str]]:
    """The answers with wild ones pulled in, since a single one would decide a squared error."""
    pulled_in, notes = answers.astype(np.float64), []
    for name, column in zip(names, pulled_in.T, strict=False):
        low, high = robust_ends(np.sort(column))
        margin = _WILD * (high - low)
        wild = (column < low - margin) | (column > high + margin)
        if 0 < wild.sum() <= max(2, len(column) // 1000):  # more than that are real events
            column[wild] = column[wild].clip(low, high)
            notes.append(
                f"Outliers in {quoted(name)}, which training moves into the range of the rest "
                f"({low:.4g} to {high:.4g}): {wild.sum():,}."
            )
    return pulled_in, notes
