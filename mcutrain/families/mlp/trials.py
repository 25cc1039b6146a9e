"""Short runs on folds of the training rows, by which recipes and widths are chosen."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.families.supervised import Problem
from mcutrain.model.columns import encode
from mcutrain.nn.backprop import Recipe, descend
from mcutrain.nn.graph import (
    Graph,
    Matrix,
)
from mcutrain.nn.objectives import CrossEntropy
from mcutrain.program import simulator
from mcutrain.quantise.lowering import lower
from mcutrain.quantise.tuning import tolerated

_SHARE = 0.25  # of a whole run's steps: enough to rank recipes as whole runs would


@dataclass(frozen=True, eq=False)
class Trial:
    """A network for each of the `folds`, which it has not seen, and how they did on those rows.

    `temperature` calibrates class scores, and `losses` are measured after it.
    """

    networks: list[Graph]
    folds: list[Rows]
    outputs: Matrix
    losses: Matrix
    temperature: float


def run_trial(
    problem: Problem,
    build: Callable[[np.random.Generator], Graph],
    recipe: Recipe,
    parts: list[tuple[Rows, Rows]],
    seed: int,
) -> Trial:
    """Train briefly on each (training rows, held-out rows). With one seed, trials start alike."""
    recipe = shortened(recipe, len(parts))
    objective, examples = problem.objective, problem.examples
    networks, results = [], []
    for index, (training, held) in enumerate(parts):
        rng = np.random.default_rng([seed, index])
        networks.append(build(rng))
        some = rng.permutation(training)[: recipe.steps * recipe.batch_size]
        descend(networks[-1], objective, examples.take(some), recipe, rng)
        results.append(networks[-1].predict(examples.inputs[held]))
    folds, outputs = [held for _, held in parts], np.concatenate(results)
    targets = examples.targets[np.concatenate(folds)]
    temperature = 1.0
    if isinstance(objective, CrossEntropy):
        temperature = objective.temperature(outputs, targets)
    losses = objective.row_losses(outputs / np.float32(temperature), targets)
    return Trial(networks, folds, outputs, losses, temperature)


def shortened(recipe: Recipe, runs: int) -> Recipe:
    """The recipe for each of so many short runs."""
    share = _SHARE * (1 if runs > 2 else 1.5)  # few runs leave time for longer ones
    return replace(recipe, steps=math.ceil(recipe.steps * share), patience=None, target_error=None)


def may_need_width(problem: Problem, trial: Trial | None) -> bool:
    """True unless a trial's networks do about as well on held-out rows as narrow integers."""
    if trial is None:
        return True
    inputs, results = problem.scaler.inputs(), []
    for network, held in zip(trial.networks, trial.folds, strict=True):
        outputs = lower(network, inputs.tensor)
        raw = encode(inputs.features, problem.dataset.readings[held])
        results.append(outputs.to_reals(simulator.trace([outputs.value], raw)[0]))
    targets = problem.examples.targets[np.concatenate(trial.folds)]
    loss = problem.objective.loss
    return loss(np.concatenate(results), targets) > tolerated(loss(trial.outputs, targets))
