"""The multilayer perceptron, trained by backprop."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.splits import folds
from mcutrain.errors import McutrainError, UsageError
from mcutrain.families.family import Family, Fit
from mcutrain.families.mlp import recipes
from mcutrain.families.mlp.recipes import BackpropOptions, Plan
from mcutrain.families.mlp.trials import needs_width
from mcutrain.families.supervised import Problem
from mcutrain.model.records import (
    Curve,
    Training,
)
from mcutrain.nn.backprop import Recipe, descend
from mcutrain.nn.layers import ACTIVATIONS, Dense, Dropout
from mcutrain.nn.network import MAX_WEIGHTS, NARROW, Layer, Network
from mcutrain.options import option, per_layer
from mcutrain.progress import Progress, silent
from mcutrain.quantise.heads import HeadOptions
from mcutrain.quantise.lowering import Lowered, better_of, lower_widening, remove_idle_units
from mcutrain.quantise.scaling import ScalingOptions

MAX_HIDDEN_LAYERS = 16
DEFAULT_HIDDEN = (32,)
_LABEL_SMOOTHING = 0.1
_FEW_UNITS = 16


@dataclass(frozen=True, kw_only=True)
class _Shape:
    hidden: tuple[int, ...] = option(
        DEFAULT_HIDDEN, 'Units in each hidden layer, or "none".', low=1, high=16_384
    )
    activation: str = option("relu", "The hidden units.", choices=tuple(ACTIVATIONS))
    bits: tuple[int, ...] = option((8,), "Bits per weight, or one per layer.", choices=(8, 4, 2))
    balance: bool = option(False, "Weigh all classes equally, however rare.")


@dataclass(frozen=True, kw_only=True)
class Mlp(BackpropOptions, HeadOptions, ScalingOptions, _Shape, Family):
    """`--model mlp` and its options."""

    name = "mlp"

    def __post_init__(self) -> None:
        if len(self.hidden) > MAX_HIDDEN_LAYERS:
            raise UsageError(f"--hidden takes at most {MAX_HIDDEN_LAYERS} layers.")
        per_layer(self.bits, len(self.hidden) + 1)

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Choose a recipe, train in floating point, and then train on with the device's weights."""
        self.check(dataset)
        if self.balance and dataset.task != "classify":
            raise UsageError("--balance needs classes. Try --task classify.")
        rng = np.random.default_rng(seed)
        problem = Problem(dataset, _LABEL_SMOOTHING, self.balance, self.pca)
        build = partial(_network, problem, self)
        plan = recipes.plan(problem, build, self, self.wants_confidence, rng, progress)
        network = build(rng, plan.dropout)
        curve = _train(network, problem, plan, rng, progress)
        network.layers = [layer for layer in network.layers if not isinstance(layer, Dropout)]
        unquantised = deepcopy(network)
        removed = remove_idle_units(network, problem.inputs.fixed.reals)
        lowered = _quantise(network, problem, plan, rng, progress)
        model = problem.model(lowered, self, plan.sharpness)
        is_distilled = plan.examples.origin is not None
        recipe = vars(plan.recipe) | {"dropout": plan.dropout, "distilled": is_distilled}
        training = Training(curve=curve, holds_rows=False, details={"recipe": recipe})
        notes = (*problem.notes, *_notes(plan.recipe, curve, removed))
        return Fit(replace(model, training=training), notes, partial(problem.predict, unquantised))


def _network(problem: Problem, options: Mlp, rng: np.random.Generator, dropout: float) -> Network:
    sizes = (problem.inputs.fixed.value.size, *options.hidden, problem.objective.outputs)
    weights = sum(inputs * units for inputs, units in pairwise(sizes))
    if weights > MAX_WEIGHTS:
        raise McutrainError(
            f"layers of {'-'.join(map(str, sizes))} have {weights:,} weights, and the limit is "
            f"{MAX_WEIGHTS:,}. Choose a smaller --hidden."
        )
    widths = per_layer(options.bits, len(sizes) - 1)
    layers: list[Layer] = []
    for (inputs, units), width in zip(pairwise(sizes[:-1]), widths, strict=False):
        dense = Dense.random(inputs, units, rng, width)
        layers += [dense, ACTIVATIONS[options.activation]()]
        # A narrow layer has no unit to spare: none starts dead, and none is dropped unasked.
        if units < _FEW_UNITS:
            np.abs(dense.bias.values, out=dense.bias.values)
        if dropout and (units >= _FEW_UNITS or options.dropout):
            layers.append(Dropout(dropout))
    shared = problem.dataset.task == "classify"
    return Network([*layers, Dense.random(sizes[-2], sizes[-1], rng, widths[-1], shared)])


def _train(
    network: Network, problem: Problem, plan: Plan, rng: np.random.Generator, progress: Progress
) -> Curve:
    examples, recipe, validation = plan.examples, plan.recipe, None
    if recipe.patience:
        parts = folds(problem.dataset, 4, int(rng.integers(2**31)))
        if not parts:
            raise McutrainError("there are too few rows to validate on. Leave out --patience.")
        examples, validation = (examples.take(rows) for rows in parts[-1])
    return descend(network, problem.objective, examples, recipe, rng, progress, validation)


def _quantise(
    network: Network, problem: Problem, plan: Plan, rng: np.random.Generator, progress: Progress
) -> Lowered:
    """Lower, train on with rounded weights in the forward pass, and keep the better of the two."""
    objective, targets, recipe = problem.objective, problem.sample_targets, plan.recipe
    if plan.trial is None or needs_width(problem, plan.trial):
        rounded = lower_widening(network, problem.scaling.inputs, objective, targets)
    else:
        inputs = problem.scaling.inputs()
        rounded = Lowered(inputs, network.lower(inputs.fixed))
    network.fix(rounded.inputs.fixed)
    if min(layer.width for layer in network.layers) < NARROW:
        recipe = replace(recipe, learning_rate=recipe.learning_rate / 3)
    else:
        recipe = replace(recipe, steps=100, learning_rate=recipe.learning_rate / 100)
        progress = silent
    recipe = replace(recipe, averaged=False, pruned=0.0, patience=None, target_error=None)
    descend(network, objective, plan.examples, recipe, rng, progress)
    return better_of(rounded, network, objective, targets)


def _notes(recipe: Recipe, curve: Curve, removed: int) -> list[str]:
    notes = []
    if curve.steps[-1] < recipe.steps:
        notes.append(f"Stopped early, after {curve.steps[-1]:,} of {recipe.steps:,} steps.")
    elif recipe.target_error is not None and curve.training[-1] > recipe.target_error:
        notes.append(
            f"The training error is {curve.training[-1]:.4g}, above --target-error. "
            "Try more --steps or a larger --hidden."
        )
    if removed:
        notes.append(f"Hidden units that did nothing and were removed: {removed}.")
    return notes
