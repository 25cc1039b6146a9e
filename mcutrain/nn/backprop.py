"""Minibatch gradient descent on a `Network`."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.errors import McutrainError
from mcutrain.model.records import (
    Curve,
)
from mcutrain.nn.fixed import Matrix
from mcutrain.nn.network import Network, Parameter
from mcutrain.nn.objectives import Objective
from mcutrain.progress import Progress, silent

OPTIMIZERS = ("adam", "sgd")
CHECKS = 40
"""How often in a run the errors are measured: the length of a learning curve."""

_CURVE_ROWS = 1000
_AVERAGE_EVERY = 4
_SQUARES_DECAY = 0.99


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows to learn from. With `chances`, each row is drawn that often, on average, per pass.

    `augment` makes a varied copy of a batch of inputs. Made-up rows have the real ones as their
    `origin`, on which the training error is measured.
    """

    inputs: Matrix
    targets: NDArray[Any]
    chances: NDArray[np.float64] | None = None
    augment: Callable[[Matrix, np.random.Generator], Matrix] | None = None
    origin: "Examples | None" = None

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: NDArray[Any] | slice) -> "Examples":
        """Some of the rows."""
        chances = None if self.chances is None else self.chances[rows]
        return Examples(self.inputs[rows], self.targets[rows], chances, self.augment)


@dataclass(frozen=True)
class Recipe:
    """The settings of one run.

    With `averaged`, the rate is constant and the result is the mean of the weights over the second
    half of the run. Otherwise the rate falls to zero along a cosine. Half way, the first
    layer loses the `pruned` share of its weights.
    """

    steps: int
    batch_size: int = 64
    learning_rate: float = 0.02
    weight_decay: float = 0.0
    optimizer: str = "adam"
    momentum: float = 0.9
    averaged: bool = True
    pruned: float = 0.0
    patience: int | None = None
    target_error: float | None = None


def curve_rows(rows: int) -> slice:
    """Which of so many rows the training error of a `Curve` is measured on."""
    return slice(None, None, rows // _CURVE_ROWS + 1)


class _Optimiser:
    """Keeps all parameters in one array, so that a step is a few calls however many there are."""

    def __init__(self, parameters: Sequence[Parameter], recipe: Recipe) -> None:
        self.recipe = recipe
        self.values = np.concatenate([each.values.ravel() for each in parameters])
        self._gradient, self._velocity, self._squares, self._work = np.zeros(
            (4, len(self.values)), np.float32
        )
        sizes = [each.values.size for each in parameters]
        decays = [recipe.weight_decay * each.decays for each in parameters]
        self._decay = np.repeat(np.array(decays, np.float32), sizes)
        for parameter, end in zip(parameters, np.cumsum(sizes), strict=True):
            part, shape = slice(end - parameter.values.size, end), parameter.values.shape
            parameter.values = self.values[part].reshape(shape)
            parameter.gradient = self._gradient[part].reshape(shape)
        self._first = parameters[0]
        self._note_zeros()

    def _note_zeros(self) -> None:
        self._zeros = np.flatnonzero(self._first.sparse & (self._first.values == 0))

    def step(self, count: int, rate: float) -> None:
        gradient, velocity, work = self._gradient, self._velocity, self._work
        momentum = self.recipe.momentum
        np.multiply(self.values, self._decay, out=work)
        gradient += work
        gradient += 1e-12  # keeps an idle unit's numbers from turning denormal, which is slow
        velocity *= momentum
        velocity += gradient
        if self.recipe.optimizer == "sgd":
            np.multiply(velocity, rate, out=work)
        else:
            # Adam, with both moments kept as plain sums and their factors moved into the rate.
            gradient *= gradient
            self._squares *= _SQUARES_DECAY
            self._squares += gradient
            np.sqrt(self._squares, out=work)
            work += 1e-7
            np.divide(velocity, work, out=work)
            squares_summed = (1 - _SQUARES_DECAY**count) / (1 - _SQUARES_DECAY)
            work *= rate * math.sqrt(squares_summed) * (1 - momentum) / (1 - momentum**count)
        self.values -= work
        self.values[self._zeros] = 0
        if self.recipe.pruned and count == self.recipe.steps // 2:
            self._first.prune_pairs(self.recipe.pruned)
            self._note_zeros()


def _batches(
    examples: Examples, size: int, rng: np.random.Generator
) -> Iterator[tuple[Matrix, NDArray[Any]]]:
    while True:
        rows = np.arange(len(examples))
        if examples.chances is not None:
            rows = rows.repeat((examples.chances + rng.random(len(rows))).astype(np.intp))
        rng.shuffle(rows)
        for start in range(0, max(len(rows) - size, 0) + 1, size):
            batch = rows[start : start + size]
            inputs = examples.inputs.take(batch, axis=0)
            if examples.augment:
                inputs = examples.augment(inputs, rng)
            yield inputs, examples.targets.take(batch, axis=0)


class _Monitor:
    """Measures the errors, keeps the best weights if the run is to stop early, and says when."""

    def __init__(
        self, network: Network, objective: Objective, examples: Examples, held: Examples | None
    ) -> None:
        self._network, self._objective = network, objective
        self._examples, self._held = examples, held
        self._some = examples.take(curve_rows(len(examples)))
        self._least_loss, self._stale = math.inf, 0
        self.curve = Curve(steps=[], training=[])
        self.best: Matrix | None = None

    def should_stop(self, step: int, weights: Matrix, recipe: Recipe) -> bool:
        if not np.isfinite(weights).all():
            raise McutrainError("training diverged. Try a lower --learning-rate.")
        self.curve.steps.append(step)
        self.curve.training.append(self._error(self._some))
        if self._held is not None:
            outputs = self._network.predict(self._held.inputs)
            self.curve.validation.append(self._objective.error(outputs, self._held.targets))
            loss = self._objective.loss(outputs, self._held.targets)
            self._stale += 1
            if recipe.patience and loss < self._least_loss:
                self._least_loss, self._stale, self.best = loss, 0, weights.copy()
        goal = recipe.target_error
        if goal is not None and self.curve.training[-1] <= goal >= self._error(self._examples):
            self.best = None
            return True
        return recipe.patience is not None and self._stale >= recipe.patience

    def _error(self, examples: Examples) -> float:
        return self._objective.error(self._network.predict(examples.inputs), examples.targets)


@np.errstate(over="ignore", invalid="ignore")  # the monitor reports divergence
def descend(
    network: Network,
    objective: Objective,
    examples: Examples,
    recipe: Recipe,
    rng: np.random.Generator,
    progress: Progress = silent,
    validation: Examples | None = None,
) -> Curve:
    """Train `network` in place, from the weights that it has.

    With a `patience`, the run ends once that many checks have not lowered the loss on
    `validation`, and the best weights are kept.
    """
    optimiser = _Optimiser(network.parameters, recipe)
    monitor = _Monitor(network, objective, examples.origin or examples, validation)
    weights = optimiser.values
    total, count = np.zeros(len(weights)), 0
    check_every = math.ceil(recipe.steps / CHECKS)
    batches = _batches(examples, recipe.batch_size, rng)
    for step in range(1, recipe.steps + 1):
        inputs, targets = next(batches)
        network.backward(objective.gradient(network.forward(inputs, rng), targets), False)
        fall = 1 if recipe.averaged else (1 + math.cos(math.pi * (step - 1) / recipe.steps)) / 2
        optimiser.step(step, recipe.learning_rate * fall)
        if recipe.averaged and 2 * step > recipe.steps and step % _AVERAGE_EVERY == 0:
            total += weights
            count += 1
        if step % check_every == 0 or step == recipe.steps:
            progress("Training", step, recipe.steps)
            latest = weights.copy()
            if count:
                weights[:] = total / count
            if monitor.should_stop(step, weights, recipe) or step == recipe.steps:
                break
            weights[:] = latest
    if monitor.best is not None:
        weights[:] = monitor.best
    return monitor.curve
