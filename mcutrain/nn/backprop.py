"""Minibatch gradient descent on a `Graph`."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.errors import McutrainError
from mcutrain.model.records import Curve
from mcutrain.nn.graph import Graph, Matrix, Parameter, TrainingRun
from mcutrain.nn.objectives import Objective
from mcutrain.nn.soap import Axes
from mcutrain.progress import Progress, silent

OPTIMIZERS = ("adam", "sgd")
CHECKS = 40
"""How often in a run the errors are measured: the length of a learning curve."""

_CURVE_ROWS = 1000  # shows an error to about a point, at little cost
_AVERAGE_EVERY = 4  # neighbouring steps are too alike to be worth adding
_SQUARES_DECAY = 0.99  # Adam's usual 0.999 would remember a third of a short run
_GATHERED_CELLS = 2**16  # several small batches are picked in one call, within the cache

# Constants are arrays, since numpy would convert a scalar at each step.
_LEAST_GRADIENT = np.array(1e-12, np.float32)  # keeps an idle unit from turning denormal and slow
_EPSILON = np.array(1e-7, np.float32)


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
    layer loses the `pruned` share of its weights. Adam can be `preconditioned` by SOAP, if the
    graph has only dense layers.
    """

    steps: int
    batch_size: int = 64
    learning_rate: float = 0.02
    weight_decay: float = 0.0
    optimizer: str = "adam"
    momentum: float = 0.9
    averaged: bool = True
    preconditioned: bool = False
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
        decays = [recipe.weight_decay if each.decays else 0.0 for each in parameters]
        self._decay = np.repeat(np.array(decays, np.float32), sizes)
        for parameter, end in zip(parameters, np.cumsum(sizes), strict=True):
            part, shape = slice(end - parameter.values.size, end), parameter.values.shape
            parameter.values = self.values[part].reshape(shape)
            parameter.gradient = self._gradient[part].reshape(shape)
        self._momentum = np.array(recipe.momentum, np.float32)
        self._squares_decay = np.array(_SQUARES_DECAY, np.float32)
        self._first = parameters[0]
        self._limited = [(each.values, each.limits) for each in parameters if each.limits]
        self._axes = list(map(Axes, _layer_places(parameters))) if recipe.preconditioned else []
        self._note_zeros()

    def _note_zeros(self) -> None:
        self._zeros = np.flatnonzero(self._first.values == 0)

    def step(self, count: int, rate: float) -> None:
        gradient, velocity, work = self._gradient, self._velocity, self._work
        momentum = self.recipe.momentum
        np.multiply(self.values, self._decay, out=work)
        gradient += work
        if self._axes and self._first.sparse:  # turned, these would move the other weights
            gradient[self._zeros] = 0
        gradient += _LEAST_GRADIENT
        velocity *= self._momentum
        velocity += gradient
        if self.recipe.optimizer == "sgd":
            np.multiply(velocity, rate, out=work)
        else:
            # Adam, with both moments kept as plain sums and their factors moved into the rate.
            if self._axes:
                velocity = velocity.copy()
            for axes in self._axes:
                axes.follow(gradient, count)
                axes.turn(gradient)
                axes.turn(velocity)
            gradient *= gradient
            self._squares *= self._squares_decay
            self._squares += gradient
            np.sqrt(self._squares, out=work)
            work += _EPSILON
            np.divide(velocity, work, out=work)
            for axes in self._axes:
                axes.turn_back(work)
            squares_summed = (1 - _SQUARES_DECAY**count) / (1 - _SQUARES_DECAY)
            work *= rate * math.sqrt(squares_summed) * (1 - momentum) / (1 - momentum**count)
        self.values -= work
        if self._first.sparse:
            self.values[self._zeros] = 0
        for values, limits in self._limited:
            np.clip(values, *limits, out=values)
        if self.recipe.pruned and count == self.recipe.steps // 2:
            self._first.prune_pairs(self.recipe.pruned)
            self._note_zeros()


def _layer_places(parameters: Sequence[Parameter]) -> Iterator[NDArray[np.intp]]:
    """For each dense layer, a row for each unit: the places of its weights and its bias."""
    sizes = [each.values.size for each in parameters]
    places = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    for weights, biases in zip(places[::2], places[1::2], strict=True):
        yield np.column_stack([weights.reshape(len(biases), -1), biases])


def _batches(
    examples: Examples, size: int, rng: np.random.Generator
) -> Iterator[tuple[Matrix, NDArray[Any]]]:
    length = size * max(_GATHERED_CELLS // (size * examples.inputs.shape[1]), 1)
    while True:
        rows = np.arange(len(examples))
        if examples.chances is not None:
            rows = rows.repeat((examples.chances + rng.random(len(rows))).astype(np.intp))
        rng.shuffle(rows)
        rows = rows[: max(len(rows) // size, 1) * size]  # whole batches, or one short one
        for first in range(0, len(rows), length):
            some = rows[first : first + length]
            inputs, targets = examples.inputs.take(some, 0), examples.targets.take(some, 0)
            for start in range(0, len(some), size):
                batch = inputs[start : start + size]
                if examples.augment:
                    batch = examples.augment(batch, rng)
                yield batch, targets[start : start + size]


class _Monitor:
    """Measures the errors, keeps the best weights if the run is to stop early, and says when."""

    def __init__(
        self, graph: Graph, objective: Objective, examples: Examples, held: Examples | None
    ) -> None:
        self._graph, self._objective = graph, objective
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
            outputs = self._graph.predict(self._held.inputs)
            self.curve.validation.append(self._objective.error(outputs, self._held.targets))
            loss = self._objective.loss(outputs, self._held.targets)
            self._stale += 1
            if recipe.patience and loss < self._least_loss:
                self._least_loss, self._stale, self.best = loss, 0, weights.copy()
        if recipe.target_error is not None and self._has_reached(recipe.target_error):
            self.best = None
            return True
        return recipe.patience is not None and self._stale >= recipe.patience

    def _has_reached(self, goal: float) -> bool:
        """All the rows are looked at only once the curve's few are good enough."""
        return self.curve.training[-1] <= goal and self._error(self._examples) <= goal

    def _error(self, examples: Examples) -> float:
        return self._objective.error(self._graph.predict(examples.inputs), examples.targets)


@np.errstate(over="ignore", invalid="ignore")  # the monitor reports divergence
def descend(
    graph: Graph,
    objective: Objective,
    examples: Examples,
    recipe: Recipe,
    rng: np.random.Generator,
    progress: Progress = silent,
    validation: Examples | None = None,
) -> Curve:
    """Train `graph` in place, from the weights that it has.

    With a `patience`, the run ends once that many checks have not lowered the loss on
    `validation`, and the best weights are kept.
    """
    optimiser = _Optimiser(graph.parameters, recipe)
    monitor = _Monitor(graph, objective, examples.origin or examples, validation)
    weights = optimiser.values
    total, count = np.zeros(len(weights)), 0
    check_every = math.ceil(recipe.steps / CHECKS)
    batches, run = _batches(examples, recipe.batch_size, rng), TrainingRun(rng)
    for step in range(1, recipe.steps + 1):
        inputs, targets = next(batches)
        outputs, tape = graph.forward(inputs, run)
        graph.backward(tape, objective.gradient(outputs, targets))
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
