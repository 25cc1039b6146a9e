"""Training an image network, through to program values."""

from dataclasses import replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import with_even_pixels
from mcutrain.errors import McutrainError
from mcutrain.families.family import Fit
from mcutrain.families.images.normalising import EvenRelu, Normalised
from mcutrain.families.images.options import RecogniserOptions
from mcutrain.families.images.pixels import scale_pixels
from mcutrain.families.supervised import objective_for
from mcutrain.model.records import (
    Curve,
    Training,
)
from mcutrain.nn.backprop import Examples, Recipe, descend
from mcutrain.nn.convolution import ImageNetwork
from mcutrain.nn.fixed import Fixed
from mcutrain.nn.layers import Dense
from mcutrain.nn.network import MAX_VALUES, MAX_WEIGHTS, NARROW, Layer
from mcutrain.nn.objectives import Objective
from mcutrain.program.operations import Input
from mcutrain.progress import Progress
from mcutrain.quantise import heads

_TUNING_SHARE = {True: 0.1, False: 0.02}  # of the steps, with and without low-bit weights
_TUNING_RATE = 0.02  # of the first rate
_LABEL_SMOOTHING = 0.02


def require_images(dataset: Dataset) -> None:
    """Refuse a plain table."""
    if not dataset.image:
        raise McutrainError(
            f"{dataset.name} does not hold images. If its columns are pixels, give their --size."
        )


def require_small(weights: int, values: int) -> None:
    """Refuse a layer past the limits, before it is made."""
    if weights > MAX_WEIGHTS or values > MAX_VALUES:
        raise McutrainError(
            f"a layer has {weights:,} weights and {values:,} results, and the limits are "
            f"{MAX_WEIGHTS:,} and {MAX_VALUES:,}. Choose a smaller --size or fewer units."
        )


def dense_layers(
    sizes: tuple[int, ...], widths: list[int], shared: bool, rng: np.random.Generator
) -> list[Layer]:
    """Rectified layers from `sizes[0]` inputs on, and a last one with no activation."""
    layers: list[Layer] = []
    for inputs, units, width in zip(sizes, sizes[1:], widths, strict=False):
        require_small(inputs * units, units)
        last = len(layers) == 2 * (len(widths) - 1)
        layer = Dense.random(inputs, units, rng, width, shared and last)
        layers += [layer] if last else [Normalised(layer), EvenRelu()]
    return layers


def train_and_lower(
    network: ImageNetwork,
    pixels: Fixed,
    objective: Objective,
    examples: Examples,
    recipe: Recipe,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Fixed, Curve]:
    """Train, fold the normalisation away, and spend the last steps on the device's own rounding.

    Weights of 2 and 4 bits are rounded from the start.
    """
    inner = [each.layer if isinstance(each, Normalised) else each for each in network.layers]
    for layer in inner:
        if isinstance(layer, Dense) and layer.width < NARROW:
            size = layer.weights.values.shape[1]
            layer.fix(Fixed(Input(size), np.ones(1), np.zeros(1), np.empty((0, size), np.int32)))
    tuning = round(recipe.steps * _TUNING_SHARE[any(each.width < NARROW for each in inner)])
    first = replace(recipe, steps=recipe.steps - tuning)
    curve = descend(network, objective, examples, first, rng, progress)
    network.layers = [
        each.folded() if isinstance(each, Normalised) else each for each in network.layers
    ]
    network.fix(pixels)
    if tuning:
        last = replace(recipe, steps=tuning, learning_rate=recipe.learning_rate * _TUNING_RATE)
        descend(network, objective, examples, last, rng, lambda _, *at: progress("Tuning", *at))
    return network.lower(pixels), curve


class Recognition:
    """Images with a class or a quantity each, and the way from a network for them to a model."""

    def __init__(self, dataset: Dataset, options: RecogniserOptions) -> None:
        require_images(dataset)
        options.check(dataset)
        if dataset.answers is None:
            raise McutrainError(f"{dataset.name} has no classes. Give each class its own folder.")
        self.dataset, self._options = with_even_pixels(dataset), options
        self.objective, self._targets, self._notes = objective_for(dataset, _LABEL_SMOOTHING)

    def last_layers(
        self, inputs: int, hidden: tuple[int, ...], widths: list[int], rng: np.random.Generator
    ) -> list[Layer]:
        """The dense layers that end a network."""
        sizes = (inputs, *hidden, self.objective.outputs)
        return dense_layers(sizes, widths, self.dataset.task == "classify", rng)

    def fit(self, layers: list[Layer], rng: np.random.Generator, progress: Progress) -> Fit:
        """Train the layers."""
        dataset, options, objective = self.dataset, self._options, self.objective
        inputs, augment = scale_pixels(dataset), options.augmentation(dataset)
        examples = Examples(inputs.matrix(dataset.readings), self._targets, augment=augment)
        recipe = options.recipe(len(dataset))
        outputs, curve = train_and_lower(
            ImageNetwork(layers), inputs.fixed, objective, examples, recipe, rng, progress
        )
        model = heads.for_objective(dataset, inputs.scaled, outputs, objective, options)
        training = Training(curve=curve, holds_rows=False, details={"recipe": vars(recipe)})
        return Fit(replace(model, training=training), tuple(self._notes))
