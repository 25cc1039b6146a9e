"""A deeper network that follows clean data closely, and finds out first which inputs matter.

`--model auto` offers it beside the default network, whose one layer and strong regularisation suit
noisy tables.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.recipes import TRIED_STAGES, Build, Planner, TrainingPlan
from mcutrain.families.supervised import Problem, fitted_temperature, trial_folds
from mcutrain.model.records import Curve
from mcutrain.nn.backprop import Examples
from mcutrain.nn.graph import Graph
from mcutrain.progress import Progress, silent

_PRIOR = 0.1  # weight decay times rows: a third of the default's
_LEAST_BATCH, _RATE_GAIN = 48, 1.4  # a rate that falls to zero can start higher
_PILOTS, _PILOT_SHARE = 2, 0.2  # short runs, each of which sharpens the last one's ranking
_MOST_EMPHASIS = 1.5  # standard deviations, for the input that matters most


@dataclass(frozen=True, kw_only=True)
class Focused(Mlp):
    """Inputs that short runs rely on little are scaled down, so that weight decay silences them."""

    smoothing: ClassVar[float] = 0.02

    hidden: tuple[int, ...] = (48, 24)
    skip: tuple[str, ...] = (*TRIED_STAGES, "calibrate")
    chooses: tuple[str, ...] = ("hidden",)

    def _plan(self, planner: Planner, build: Build) -> TrainingPlan:
        plan, problem = planner.plan(), planner.problem
        recipe = replace(
            plan.recipe,
            batch_size=max(plan.recipe.batch_size, _LEAST_BATCH),
            learning_rate=plan.recipe.learning_rate * _RATE_GAIN,
            weight_decay=_PRIOR / len(plan.examples),
            averaged=False,
        )
        plan = replace(plan, recipe=recipe, dropout=0.0)
        if not self.wants_confidence:
            return plan
        retrial = partial(self._retrial, problem, build, plan, planner.seed)
        folds = trial_folds(problem.dataset, planner.seed)
        temperature = fitted_temperature(problem.objective, plan.examples.targets, retrial, folds)
        return replace(plan, temperature=temperature)

    def _learn(
        self,
        problem: Problem,
        build: Build,
        plan: TrainingPlan,
        rng: np.random.Generator,
        progress: Progress = silent,
        validation: Examples | None = None,
    ) -> tuple[Graph, Curve]:
        emphasis = np.ones(plan.examples.inputs.shape[1], np.float32)

        def run(steps: int, shown: Progress) -> tuple[Graph, Curve]:
            examples = replace(plan.examples, inputs=plan.examples.inputs * emphasis)
            own = replace(plan, examples=examples, recipe=replace(plan.recipe, steps=steps))
            graph, curve = Mlp._learn(self, problem, build, own, rng, shown)
            graph.parameters[0].values *= emphasis  # it now takes the inputs as they are
            return graph, curve

        for _ in range(_PILOTS):
            pilot, _ = run(round(plan.recipe.steps * _PILOT_SHARE), silent)
            emphasis = np.linalg.norm(pilot.parameters[0].values, axis=0)
            emphasis *= _MOST_EMPHASIS / emphasis.max()
        return run(plan.recipe.steps, progress)
