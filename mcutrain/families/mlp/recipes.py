"""The default recipe: its named stages, and the settings of backprop that they arrive at."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.families.mlp import curves, pruning
from mcutrain.families.mlp.distilling import Teacher
from mcutrain.families.mlp.trials import Trial, run_trial, shortened
from mcutrain.families.supervised import Problem, trial_folds
from mcutrain.nn import soap
from mcutrain.nn.backprop import OPTIMIZERS, Examples, Recipe, descend
from mcutrain.nn.graph import NARROW, Graph, Matrix
from mcutrain.nn.layers import Dense
from mcutrain.options import option
from mcutrain.progress import Progress

STAGES = (
    "grow",  # try larger networks on many rows, and smooth units on exact answers
    "select",  # choose the regularisation by cross-validation
    "prune",  # zero pairs of the first layer's weights, if held-out rows show no harm
    "distil",  # learn from a stronger model's answers on made-up rows
    "calibrate",  # fit the temperature of class scores on held-out rows
    # The network is trained here.
    "trim",  # remove hidden units that do nothing
    "widen",  # give 12 bits to the parts that lose accuracy at 8
    "tune",  # train on, rounding as the device does
)
"""In the order in which they run. `--skip` switches any of them off."""

TRIED_STAGES = STAGES[:4]
"""Those that take short runs on folds, and so most of the time."""

_STEPS = 3000  # validation loss has levelled off by then, on tables of up to `_SMALL_ROWS`
_SMALL_ROWS = 4000
_STEPS_GROWTH = 0.4  # the power of the rows by which a larger table's run grows
_LEAST_PASSES = 4  # so that a huge table's rows are all used
_NOISELESS_LENGTH = 3  # times the steps: without noise, the error goes on falling
_LEARNING_RATE, _RATE_FAN_IN = 0.02, 64  # suits standardised inputs, up to so many for a unit
_FEWEST_PRIOR_ROWS = 100  # decay over fewer rows than this would flatten a tiny table's fit
_MOST_TRIAL_ROWS = 20_000  # more rows regularise a small network by themselves
MOST_TRIAL_WEIGHTS = 20_000  # beyond it, trials take many seconds
_MOST_DISTILLED_ROWS = 5000  # more real rows than this fill a small network
_FEWEST_DISTILLED_UNITS = 16  # fewer have no room for what a teacher knows
_LEAST_SHARE = 0.2  # of the Gaussian process in a teacher; with less, a copy would only lose
_DISTILLED_STEPS, _DISTILLED_BATCH = 5000, 64  # about 30 passes over the made-up rows
_SOAP_STEPS, _SOAP_BATCH, _SOAP_RATE_GAIN = 1500, 256, 2  # as many passes, in larger strides
_DISTILLED_PRIOR = 0.02  # a teacher's answers have little noise to be held back from
_DECAY_KEPT = 0.1  # where the real rows needed much, the teacher has copied some of their noise

Build = Callable[[np.random.Generator, float], Graph]
"""Makes an untrained network with a share of dropout."""


@dataclass(frozen=True, kw_only=True)
class BackpropOptions:
    """What is None is chosen from the data."""

    skip: tuple[str, ...] = option(
        (), "Stages of the recipe to leave out.", kind=str, choices=STAGES
    )
    steps: int | None = option(None, "Batches to learn from.", kind=int, low=1, high=10**9)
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
class Regularisation:
    """How hard a network is held back from fitting noise. `prior` is weight decay times rows.

    `noiseless` is for exact targets: a long run with a falling rate, and no averaging.
    """

    prior: float
    dropout: float
    noiseless: bool = False


# Weak, medium and strong: far enough apart for a few folds to tell them apart.
_REGULARISATIONS = {
    "classify": (Regularisation(0.15, 0.0), Regularisation(0.4, 0.05), Regularisation(1.5, 0.05)),
    "regress": (
        Regularisation(0.001, 0.0, noiseless=True),
        Regularisation(0.3, 0.0),
        Regularisation(3.0, 0.05),
    ),
}


@dataclass(frozen=True)
class TrainingPlan:
    """How to train, and on what. Class scores are divided by `temperature` afterwards.

    `trial` is the cross-validation that vouches for the plan, if a stage needed one. A plan that
    learns from a teacher can `reteach`: make its examples from only some of the real rows. One for
    exact answers `polishes` its network by Gauss-Newton steps.
    """

    examples: Examples
    recipe: Recipe
    dropout: float
    temperature: float = 1.0
    trial: Trial | None = None
    reteach: Callable[[Rows], Examples] | None = None
    polishes: bool = False
    notes: tuple[str, ...] = ()

    def on(self, rows: Rows) -> "TrainingPlan":
        """The plan, as if there were only these real rows."""
        real = self.examples.origin or self.examples
        return replace(self, examples=self.reteach(rows) if self.reteach else real.take(rows))


class Planner:
    """The stages before training. Each takes a plan and gives a better one, or the same.

    Planners with one `seed` have the same folds.
    """

    def __init__(
        self,
        problem: Problem,
        build: Build,
        options: BackpropOptions,
        wants_confidence: bool,
        rng: np.random.Generator,
        progress: Progress,
        seed: int | None = None,
    ) -> None:
        self.problem, self._build, self._options = problem, build, options
        self._wants_confidence, self._rng, self._progress = wants_confidence, rng, progress
        self._layers = [node for node in build(rng, 0.0).nodes if isinstance(node, Dense)]
        self.seed = int(rng.integers(2**31)) if seed is None else seed
        self._trials: dict[tuple[Recipe, float], Trial] = {}
        self._weak, self._medium, self._strong = map(
            self._plan_for, _REGULARISATIONS[problem.dataset.task]
        )

    def plan(self) -> TrainingPlan:
        """The plan after each stage that is not skipped."""
        stages = {
            "select": self._select,
            "prune": self._prune,
            "distil": self._distil,
            "calibrate": self._calibrate,
        }
        plan = self._first
        for name, stage in stages.items():
            if name not in self._options.skip:
                plan = stage(plan)
        return plan

    def regularisation(self) -> Regularisation:
        """The one that the plan will have."""
        plan = self._first if "select" in self._options.skip else self._select(self._first)
        plans = map(self._plan_for, choices := _REGULARISATIONS[self.problem.dataset.task])
        return choices[[(it.recipe, it.dropout) for it in plans].index((plan.recipe, plan.dropout))]

    def losses(self, regularisation: Regularisation) -> Matrix:
        """The loss of each held-out row after short runs."""
        return self._tried(self._plan_for(regularisation)).losses

    @property
    def _first(self) -> TrainingPlan:
        is_loose = self._options.target_error is not None or self._has_many_rows
        return self._weak if is_loose else self._medium

    def _select(self, plan: TrainingPlan) -> TrainingPlan:
        if self._is_too_large:
            return plan
        if not self.folds:  # so few rows are a truth table, to be learnt exactly
            return self._weak
        candidates = list(dict.fromkeys([self._weak, self._medium, self._strong]))
        losses = []
        for done, each in enumerate(candidates):
            self._progress("Cross-validating", done, len(candidates))
            losses.append(self._tried(each).losses.mean())
        best = candidates[int(np.argmin(losses))]
        return replace(best, trial=self._tried(best))

    def _prune(self, plan: TrainingPlan) -> TrainingPlan:
        if self._is_too_large or not self.folds:
            return plan
        for share in pruning.shares(self._layers[0], self.problem.inputs.tensor):
            pruned = replace(plan, recipe=replace(plan.recipe, pruned=share))
            if pruning.is_harmless(self._tried(plan).losses, self._tried(pruned).losses):
                return replace(pruned, trial=self._tried(pruned))
        return plan

    def _distil(self, plan: TrainingPlan) -> TrainingPlan:
        rows, objective = len(plan.examples), self.problem.objective
        has_room = len(self._layers) > 1 and self._layers[0].size >= _FEWEST_DISTILLED_UNITS
        if self._is_too_large or rows > _MOST_DISTILLED_ROWS or not has_room:
            return plan
        if not self.folds:
            return self._along_curve(plan)
        unpruned = replace(plan, recipe=replace(plan.recipe, pruned=0.0))
        trial = self._tried(unpruned)
        teacher = Teacher(plan.examples, objective, trial.networks, self._rng)
        share, temperature = teacher.blend(trial)
        if share < _LEAST_SHARE:
            return plan

        def reteach(some: Rows) -> Examples:
            rng, real = np.random.default_rng(self.seed), plan.examples.take(some)
            network = self._build(rng, plan.dropout)
            descend(network, objective, real, shortened(unpruned.recipe, 1), rng)
            return Teacher(real, objective, [network], rng).examples(share)

        recipe, dropout = self._for_teacher(plan.recipe), _given_or(self._options.dropout, 0.0)
        examples = teacher.examples(share)
        return TrainingPlan(examples, recipe, dropout, temperature, plan.trial, reteach=reteach)

    def _for_teacher(self, recipe: Recipe) -> Recipe:
        """A teacher's answers are to be fitted as closely as the units allow."""
        options = self._options
        # Weights of few bits are trained again by plain Adam, with the recipe's other settings.
        preconditioned = options.optimizer == "adam" and all(
            layer.bits == NARROW and max(layer.size, layer.source.size) <= soap.MOST_WIDTH
            for layer in self._layers
        )
        steps, batch_size, rate = max(recipe.steps, _DISTILLED_STEPS), _DISTILLED_BATCH, 1
        if preconditioned:
            steps, batch_size, rate = _SOAP_STEPS, _SOAP_BATCH, _SOAP_RATE_GAIN
        decay = _DISTILLED_PRIOR / max(len(self.problem.examples), _FEWEST_PRIOR_ROWS)
        decay = max(decay, _DECAY_KEPT * recipe.weight_decay)
        return replace(
            recipe,
            steps=options.steps or steps,
            batch_size=options.batch_size or batch_size,
            learning_rate=options.learning_rate or recipe.learning_rate * rate,
            weight_decay=_given_or(options.weight_decay, decay),
            averaged=False,
            preconditioned=preconditioned,
        )

    def _along_curve(self, plan: TrainingPlan) -> TrainingPlan:
        """A `--target-error` asks for the points themselves, noise and all."""
        traced = curves.trace(self.problem) if self._options.target_error is None else None
        if traced is None:
            return plan
        # The curve has no noise, and decay would only round off its steep ends.
        recipe = replace(plan.recipe, weight_decay=_given_or(self._options.weight_decay, 0.0))
        notes = (traced.note,)
        return replace(plan, examples=traced.examples, recipe=recipe, notes=notes)

    def _calibrate(self, plan: TrainingPlan) -> TrainingPlan:
        """A trial is run for it only if the model gives confidences."""
        if plan.examples.origin is not None:  # a teacher's answers come with their temperature
            return plan
        trial = plan.trial
        if trial is None and self._wants_confidence and self.folds:
            self._progress("Cross-validating", 0, 1)
            trial = self._tried(plan)
        return plan if trial is None else replace(plan, temperature=trial.temperature, trial=trial)

    @property
    def _has_many_rows(self) -> bool:
        return len(self.problem.examples) > _MOST_TRIAL_ROWS

    @property
    def _is_too_large(self) -> bool:
        """Whether trials would cost more than they could gain."""
        weights = sum(each.values.size for layer in self._layers for each in layer.parameters)
        return self._has_many_rows or weights > MOST_TRIAL_WEIGHTS

    @cached_property
    def folds(self) -> list[tuple[Rows, Rows]]:
        """Those of every trial. Too few rows have none."""
        return trial_folds(self.problem.dataset, self.seed)

    def _tried(self, plan: TrainingPlan) -> Trial:
        """The plan's short runs on the folds, which are made once."""
        key = plan.recipe, plan.dropout
        if key not in self._trials:
            self._trials[key] = run_trial(
                self.problem,
                lambda rng: self._build(rng, plan.dropout),
                plan.recipe,
                self.folds,
                self.seed,
            )
        return self._trials[key]

    def _plan_for(self, regularisation: Regularisation) -> TrainingPlan:
        options, examples = self._options, self.problem.examples
        rows = len(examples)
        # The noise of small batches helps a classifier to generalise from few rows.
        smallest = 24 if self.problem.dataset.classes else 64
        batch_size = options.batch_size or min(max(math.isqrt(rows), smallest), 512)
        shortest = _NOISELESS_LENGTH if regularisation.noiseless else 1
        length = max((rows / _SMALL_ROWS) ** _STEPS_GROWTH, shortest)
        # Adam moves every weight by about the rate, so more inputs or layers need a lower one.
        fan_in, depth = max(layer.source.size for layer in self._layers), len(self._layers) - 1
        rate = _LEARNING_RATE * min(1, _RATE_FAN_IN / fan_in) ** 0.5 / max(depth, 1) ** 0.5
        decay = regularisation.prior / max(rows, _FEWEST_PRIOR_ROWS)
        recipe = Recipe(
            steps=options.steps or max(round(_STEPS * length), _LEAST_PASSES * rows // batch_size),
            batch_size=batch_size,
            learning_rate=options.learning_rate or rate,
            weight_decay=_given_or(options.weight_decay, decay),
            optimizer=options.optimizer,
            momentum=options.momentum,
            averaged=not regularisation.noiseless,
            patience=options.patience,
            target_error=options.target_error,
        )
        return TrainingPlan(examples, recipe, _given_or(options.dropout, regularisation.dropout))


def _given_or(given: float | None, default: float) -> float:
    return default if given is None else given
