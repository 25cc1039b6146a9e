"""Backprop's settings: those that the user gave, and defaults that suit the data for the rest."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.data.splits import folds
from mcutrain.progress import Progress
from mcutrain.training import pruning
from mcutrain.training.backprop import OPTIMIZERS, Recipe, descend
from mcutrain.training.fixed import Matrix
from mcutrain.training.network import Network
from mcutrain.training.objectives import CrossEntropy
from mcutrain.training.options import option
from mcutrain.training.supervised import Problem

_STEPS = 3000
_SMALL_ROWS = 4000
_TRIAL_SHARE = 0.25  # of the steps of a whole run
_TRIAL_ROWS = 1500  # held-out rows that are enough to choose by
_MOST_TRIAL_ROWS = 20_000  # more rows restrain a small network by themselves
_MOST_TRIAL_WEIGHTS = 20_000

Build = Callable[[np.random.Generator, float], Network]
"""Makes an untrained network with a share of dropout."""


@dataclass(frozen=True, kw_only=True)
class BackpropOptions:
    """What is None is chosen from the data."""

    steps: int | None = option(
        None, "Batches to learn from, with no cross-validation.", kind=int, low=1, high=10**9
    )
    batch_size: int | None = option(None, "Rows per batch.", kind=int, low=1)
    optimizer: str = option("adam", "Adam, or SGD with momentum.", choices=OPTIMIZERS)
    learning_rate: float | None = option(None, "The step size.", kind=float, low=1e-9, high=100)
    momentum: float = option(0.9, "For SGD, and Adam's first moment.", low=0, high=0.999)
    weight_decay: float | None = option(None, "The L2 penalty.", kind=float, low=0, high=1)
    dropout: float | None = option(None, "Share of units dropped.", kind=float, low=0, high=0.9)
    patience: int | None = option(
        None, "Stop after this many of 40 checks with no validation gain.", kind=int, low=1
    )
    target_error: float | None = option(
        None, "Stop at this training error: a share of rows, or an RMSE.", kind=float, low=0
    )


@dataclass(frozen=True)
class Restraint:
    """How hard a network is held back from fitting noise. `prior` is weight decay times rows.

    `exact` is for targets without noise: a long run with a falling rate, and no averaging.
    """

    prior: float
    dropout: float
    exact: bool = False


# From loose to tight. The second is used where no choice is made.
_RESTRAINTS = {
    "classify": (Restraint(0.15, 0.0), Restraint(0.4, 0.05), Restraint(1.5, 0.05)),
    "regress": (Restraint(0.001, 0.0, exact=True), Restraint(0.3, 0.0), Restraint(3.0, 0.05)),
}


@dataclass(frozen=True)
class Plan:
    """How to train. `sharpness` corrects the confidence of the network that results."""

    recipe: Recipe
    dropout: float
    sharpness: float = 1.0


def plan(
    problem: Problem,
    build: Build,
    options: BackpropOptions,
    calibrate: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> Plan:
    """The plan whose short runs do best on held-out rows, pruned if that does as well."""
    network = build(rng, 0.0)
    sizes = [parameter.values.shape for parameter in network.parameters]
    restraints = _RESTRAINTS[problem.dataset.task]
    plans = [_plan(each, problem, sizes, options) for each in restraints]
    if options.target_error is not None or len(problem.examples) > _MOST_TRIAL_ROWS:
        plans = plans[:1]
    elif options.steps or sum(map(math.prod, sizes)) > _MOST_TRIAL_WEIGHTS:
        plans = plans[1:2]
    plans = list(dict.fromkeys(plans))
    seed = int(rng.integers(2**31))
    if (len(plans) == 1 and not calibrate) or not (parts := folds(problem.dataset, 5, seed)):
        return plans[0]
    parts = parts[-math.ceil(_TRIAL_ROWS / len(parts[-1][1])) :]
    trials: list[tuple[Matrix, Plan]] = []
    for each in plans:
        progress("Cross-validating", len(trials), len(plans))
        trials.append(_trial(each, problem, build, parts, seed))
    losses, best = min(trials, key=lambda trial: trial[0].mean())
    for share in pruning.shares(network, problem.inputs.fixed) if len(plans) > 1 else ():
        pruned = replace(best, recipe=replace(best.recipe, pruned=share))
        pruned_losses, pruned = _trial(pruned, problem, build, parts, seed)
        if pruning.is_harmless(losses, pruned_losses):
            return pruned
    return best


def _plan(
    restraint: Restraint, problem: Problem, sizes: list[tuple[int, ...]], options: BackpropOptions
) -> Plan:
    rows = len(problem.examples)
    # The noise of small batches helps a classifier to generalise from few rows.
    smallest = 24 if problem.dataset.classes else 64
    batch_size = options.batch_size or min(max(math.isqrt(rows), smallest), 512)
    length = max((rows / _SMALL_ROWS) ** 0.4, 3 if restraint.exact else 1)
    # Adam moves every weight by about the rate, so a unit with many inputs needs a lower one.
    fan_in = max(size[-1] for size in sizes if len(size) > 1)
    rate = 0.02 * min(1, 64 / fan_in) ** 0.5 / max(len(sizes) // 2 - 1, 1) ** 0.5
    recipe = Recipe(
        steps=options.steps or max(round(_STEPS * length), 4 * rows // batch_size),
        batch_size=batch_size,
        learning_rate=options.learning_rate or rate,
        weight_decay=_given_or(options.weight_decay, restraint.prior / max(rows, 100)),
        optimizer=options.optimizer,
        momentum=options.momentum,
        averaged=not restraint.exact,
        patience=options.patience,
        target_error=options.target_error,
    )
    return Plan(recipe, _given_or(options.dropout, restraint.dropout))


def _given_or(given: float | None, default: float) -> float:
    return default if given is None else given


def _trial(
    candidate: Plan,
    problem: Problem,
    build: Build,
    parts: list[tuple[Rows, Rows]],
    seed: int,
) -> tuple[Matrix, Plan]:
    """Each held-out row's loss after short runs, and the plan with the sharpness that they show."""
    share = _TRIAL_SHARE * (1 if len(parts) > 2 else 1.5)
    steps = math.ceil(candidate.recipe.steps * share)
    recipe = replace(candidate.recipe, steps=steps, patience=None)
    objective = problem.objective
    results: list[Matrix] = []
    for training, held in parts:
        rng = np.random.default_rng([seed, len(results)])  # all plans start alike
        network = build(rng, candidate.dropout)
        some = rng.permutation(training)[: steps * recipe.batch_size]
        descend(network, objective, problem.examples.take(some), recipe, rng)
        results.append(network.predict(problem.examples.inputs[held]))
    outputs = np.concatenate(results)
    targets = problem.examples.targets[np.concatenate([held for _, held in parts])]
    sharpness = objective.sharpness(outputs, targets) if isinstance(objective, CrossEntropy) else 1
    losses = objective.row_losses(outputs * np.float32(sharpness), targets)
    return losses, replace(candidate, sharpness=sharpness)
