"""Backprop's settings: those that the user gave, and defaults that suit the data for the rest."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.splits import folds
from mcutrain.families.mlp.distilling import Lessons, distil
from mcutrain.families.mlp.trials import Trial, run_trial
from mcutrain.families.supervised import Problem
from mcutrain.nn import pruning
from mcutrain.nn.backprop import OPTIMIZERS, Examples, Recipe
from mcutrain.nn.network import Network
from mcutrain.options import option
from mcutrain.progress import Progress

_STEPS = 3000
_SMALL_ROWS = 4000
_TRIAL_ROWS = 1500  # held-out rows that are enough to choose by
_MOST_TRIAL_ROWS = 20_000  # more rows restrain a small network by themselves
_MOST_TRIAL_WEIGHTS = 20_000
_MOST_TAUGHT_ROWS = 5000  # more real rows than this fill a small network
_FEWEST_TAUGHT_UNITS = 16
_TAUGHT_STEPS = 5000
_TAUGHT_PRIOR = 0.02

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
    """How to train, and on what. `sharpness` corrects the confidence of the network that results.

    `trial` is the cross-validation that the plan was chosen by.
    """

    examples: Examples
    recipe: Recipe
    dropout: float
    sharpness: float = 1.0
    trial: Trial | None = None

    def after(self, trial: Trial) -> "Plan":
        """This plan, with what its trial has shown."""
        return replace(self, sharpness=trial.sharpness, trial=trial)


def plan(
    problem: Problem,
    build: Build,
    options: BackpropOptions,
    calibrate: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> Plan:
    """The plan whose short runs do best on held-out rows, pruned and taught where they allow."""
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

    def try_out(candidate: Plan) -> Trial:
        return run_trial(
            problem, lambda rng: build(rng, candidate.dropout), candidate.recipe, parts, seed
        )

    trials: dict[Plan, Trial] = {}
    for each in plans:
        progress("Cross-validating", len(trials), len(plans))
        trials[each] = try_out(each)
    best, trial = min(trials.items(), key=lambda pair: pair[1].losses.mean())
    if len(plans) == 1:
        return best.after(trial)
    best = _pruned(best, trial, pruning.shares(network, problem.inputs.fixed), try_out)
    lessons = distil(problem, trial, rng) if _may_be_taught(problem, sizes, options) else None
    return best if lessons is None else _taught(best, lessons, options)


def _pruned(
    whole: Plan, trial: Trial, shares: tuple[float, ...], try_out: Callable[[Plan], Trial]
) -> Plan:
    """The plan with the first of the `shares` that does as well as its `trial`."""
    for share in shares:
        pruned = replace(whole, recipe=replace(whole.recipe, pruned=share))
        pruned_trial = try_out(pruned)
        if pruning.is_harmless(trial.losses, pruned_trial.losses):
            return pruned.after(pruned_trial)
    return whole.after(trial)


def _may_be_taught(
    problem: Problem, sizes: list[tuple[int, ...]], options: BackpropOptions
) -> bool:
    is_restrained = (options.weight_decay, options.dropout, options.patience) != (None,) * 3
    has_room = len(sizes) > 2 and sizes[0][0] >= _FEWEST_TAUGHT_UNITS
    return has_room and not is_restrained and len(problem.examples) <= _MOST_TAUGHT_ROWS


def _taught(direct: Plan, lessons: Lessons, options: BackpropOptions) -> Plan:
    """The plan that copies a teacher, whose answers have no noise to be held back from."""
    recipe = replace(
        direct.recipe,
        steps=max(direct.recipe.steps, _TAUGHT_STEPS),
        batch_size=options.batch_size or 64,
        weight_decay=_TAUGHT_PRIOR / max(len(direct.examples), 100),
        averaged=False,
    )
    return Plan(lessons.examples, recipe, 0.0, lessons.sharpness, direct.trial)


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
    return Plan(problem.examples, recipe, _given_or(options.dropout, restraint.dropout))


def _given_or(given: float | None, default: float) -> float:
    return default if given is None else given
