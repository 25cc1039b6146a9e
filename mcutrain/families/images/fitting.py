"""Training an image network, through to program values."""

from dataclasses import replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import with_even_pixels
from mcutrain.errors import McutrainError
from mcutrain.families.family import Fit
from mcutrain.families.images.layers import random_dense, rectified
from mcutrain.families.images.options import RecogniserOptions
from mcutrain.families.supervised import objective_for
from mcutrain.model.records import (
    Training,
)
from mcutrain.nn.backprop import Examples, Recipe, descend
from mcutrain.nn.graph import (
    NARROW,
    Graph,
    Input,
    Node,
)
from mcutrain.nn.layers import Weighted
from mcutrain.nn.normalising import without_normalisation
from mcutrain.nn.objectives import Objective
from mcutrain.progress import Progress
from mcutrain.quantise import heads
from mcutrain.quantise.policies import Pixels
from mcutrain.quantise.scaling import Inputs, Scaler
from mcutrain.quantise.tensor import QuantisedTensor
from mcutrain.quantise.tuning import Tuning, has_low_bit_weights, quantise
from mcutrain.quantise.weights import fake_quantised

# Of the steps. The weights have settled by then, and only adapt to the calibrated ranges.
_TUNING_SHARE, _LOW_BIT_TUNING_SHARE = 0.02, 0.1
_TUNING_RATE = 0.02  # of the first rate, about where its cosine fall left off
_LABEL_SMOOTHING = 0.02  # less than for a table, since augmentation regularises too
_SAMPLED_PIXELS = 500_000  # each image calibrates a channel at many places, so few are needed
_FEWEST_SAMPLES = 32


def require_images(dataset: Dataset) -> None:
    """Refuse a plain table."""
    if not dataset.image:
        raise McutrainError(
            f"{dataset.name} does not hold images. If its columns are pixels, give their --size."
        )


def scaled_pixels(dataset: Dataset) -> Inputs:
    """The inputs of an image model, calibrated on some of the images."""
    count = max(_SAMPLED_PIXELS // len(dataset.features), _FEWEST_SAMPLES)
    samples = dataset.readings[np.random.default_rng(0).permutation(len(dataset))[:count]]
    return Scaler(dataset.features, Pixels.of(dataset.features, samples), samples).inputs()


def train_and_lower(
    graph: Graph,
    inputs: Inputs,
    objective: Objective,
    examples: Examples,
    recipe: Recipe,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[QuantisedTensor, Training]:
    """Train, fold the normalisation away, and spend the last steps on the device's own rounding.

    Weights of 2 and 4 bits are rounded from the start.
    """

    def rounding(node: Node, _: Node) -> Node:
        return fake_quantised(node) if isinstance(node, Weighted) and node.bits < NARROW else node

    graph = graph.rewritten(rounding)
    share = _LOW_BIT_TUNING_SHARE if has_low_bit_weights(graph) else _TUNING_SHARE
    rate = recipe.learning_rate * _TUNING_RATE
    last = replace(recipe, steps=round(recipe.steps * share), learning_rate=rate)
    first = replace(recipe, steps=recipe.steps - last.steps)
    curve = descend(graph, objective, examples, first, rng, progress)
    tuning = Tuning(examples, last, rng, lambda _, *at: progress("Tuning", *at))
    graph = without_normalisation(graph)
    lowered = quantise(graph, lambda _: inputs, objective, None, widen=False, tuning=tuning)
    training = Training(curve=curve, holds_rows=False, details={"recipe": vars(recipe)})
    return lowered.outputs, training


class Recognition:
    """Images with a class or a quantity each, and the way from a network for them to a model."""

    def __init__(self, dataset: Dataset, options: RecogniserOptions) -> None:
        require_images(dataset)
        options.check(dataset)
        if dataset.answers is None:
            raise McutrainError(f"{dataset.name} has no classes. Give each class its own folder.")
        self.dataset, self._options = with_even_pixels(dataset), options
        self.image: Node = Input(dataset.image)
        self.objective, self._targets, self._notes = objective_for(dataset, _LABEL_SMOOTHING)

    def last_layers(
        self, node: Node, hidden: tuple[int, ...], widths: list[int], rng: np.random.Generator
    ) -> Node:
        """The dense layers that end a network."""
        for units, bits in zip(hidden, widths, strict=False):
            node = rectified(random_dense(node, units, bits, rng))
        compared = self.dataset.task == "classify"  # class scores need one scale
        return random_dense(node, self.objective.outputs, widths[-1], rng, compared)

    def fit(self, output: Node, rng: np.random.Generator, progress: Progress) -> Fit:
        """Train the network that leads from `image` to `output`."""
        dataset, options, objective = self.dataset, self._options, self.objective
        inputs, augment = scaled_pixels(dataset), options.augmentation(dataset)
        examples = Examples(inputs.matrix(dataset.readings), self._targets, augment=augment)
        outputs, training = train_and_lower(
            Graph(output), inputs, objective, examples, options.recipe(len(dataset)), rng, progress
        )
        model = heads.for_objective(dataset, inputs.scaled, outputs, objective, options)
        return Fit(replace(model, training=training), tuple(self._notes))
