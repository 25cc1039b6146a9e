"""Short runs on folds of the training rows, by which recipes and widths are chosen."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.families.supervised import Problem
from mcutrain.model.columns import encode
from mcutrain.nn.backprop import Recipe, descend
from mcutrain.nn.fixed import Matrix
from mcutrain.nn.network import Network
from mcutrain.nn.objectives import CrossEntropy
from mcutrain.program import simulator
from mcutrain.quantise.lowering import tolerated

_SHARE = 0.25  # of the steps of a whole run


@dataclass(frozen=True, eq=False)
class Trial:
    """A network for each of the `folds`, which it has not seen, and how they did on those rows.

    `sharpness` is the factor that calibrates class scores, and `losses` are measured after it.
    """

    networks: list[Network]
    folds: list[Rows]
    outputs: Matrix
    losses: Matrix
    sharpness: float


def run_trial(
    problem: Problem,
    build: Callable[[np.random.Generator], Network],
    recipe: Recipe,
    parts: list[tuple[Rows, Rows]],
    seed: int,
) -> Trial:
    """Train briefly on each (training rows, held-out rows). With one seed, trials start alike."""
    share = _SHARE * (1 if len(parts) > 2 else 1.5)
    recipe = replace(recipe, steps=math.ceil(recipe.steps * share), patience=None)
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
    sharpness = objective.sharpness(outputs, targets) if isinstance(objective, CrossEntropy) else 1
    losses = objective.row_losses(outputs * np.float32(sharpness), targets)
    return Trial(networks, folds, outputs, losses, sharpness)


def needs_width(problem: Problem, trial: Trial) -> bool:
    """Whether the trial's networks do clearly worse on their held-out rows as narrow integers."""
    inputs, results = problem.scaling.inputs(), []
    for network, held in zip(trial.networks, trial.folds, strict=True):
        outputs = network.lower(inputs.fixed)
        raw = encode(inputs.features, problem.dataset.readings[held])
        results.append(outputs.to_reals(simulator.trace([outputs.value], raw)[0]))
    targets = problem.examples.targets[np.concatenate(trial.folds)]
    loss = problem.objective.loss
    return loss(np.concatenate(results), targets) > tolerated(loss(trial.outputs, targets))
