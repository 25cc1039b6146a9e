"""The multilayer perceptron, trained by backprop."""

from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.progress import Progress
from mcutrain.training import heads
from mcutrain.training.backprop import Examples, Recipe, descend
from mcutrain.training.families import Fit
from mcutrain.training.heads import HeadOptions
from mcutrain.training.layers import ACTIVATIONS, Dense, Dropout
from mcutrain.training.lowering import WIDE, lower_widening, remove_idle_units
from mcutrain.training.network import Layer, Network
from mcutrain.training.objectives import CrossEntropy, SquaredError
from mcutrain.training.options import option
from mcutrain.training.scaling import Scaling, ScalingOptions

MAX_WEIGHTS = 2_000_000
DEFAULT_HIDDEN = (32,)


@dataclass(frozen=True, kw_only=True)
class Options(HeadOptions, ScalingOptions):
    """What is None is chosen from the data."""

    hidden: tuple[int, ...] = option(
        DEFAULT_HIDDEN, 'Units in each hidden layer, or "none".', low=1, high=65_536
    )
    activation: str = option("relu", "The hidden units.", choices=tuple(ACTIVATIONS))
    bits: tuple[int, ...] = option((8,), "Bits per weight, or per layer.", choices=(8, 4, 2))
    steps: int | None = option(None, "Batches to learn from.", kind=int, low=1)


def fit(dataset: Dataset, options: Options, seed: int, progress: Progress) -> Fit:
    """Train, remove idle units and lower."""
    rng = np.random.default_rng(seed)
    scaling = Scaling(dataset.features, dataset.readings, components=options.pca)
    inputs = scaling.inputs(WIDE)
    objective: Any
    if dataset.task == "classify":
        objective, targets = CrossEntropy(len(dataset.classes), 0.1), dataset.answers
    else:
        objective = SquaredError.of(dataset.answers)
        targets = objective.standardised(dataset.answers)
    examples = Examples(inputs.matrix(dataset.readings), targets)
    layers: list[Layer] = []
    sizes = (inputs.fixed.value.size, *options.hidden)
    for fan_in, units in pairwise(sizes):
        layers += [
            Dense.random(fan_in, units, rng),
            ACTIVATIONS[options.activation](),
            Dropout(0.05),
        ]
    shared = dataset.task == "classify"
    network = Network([*layers, Dense.random(sizes[-1], objective.outputs, rng, shared=shared)])
    recipe = Recipe(options.steps or 4000, weight_decay=1e-4)
    curve = descend(network, objective, examples, recipe, rng, progress)
    remove_idle_units(network, inputs.fixed.reals)
    lowered = lower_widening(network, scaling.inputs, objective, targets[scaling.sample_rows])
    out = lowered.outputs
    if shared:
        model = heads.classifier(dataset, lowered.scaled, out.value, out.scale[0], options)
    else:
        model = heads.regressor(dataset, lowered.scaled, out, objective.mean, objective.spread)
    return Fit(replace(model, training={"curve": asdict(curve)}), scaling.notes)
