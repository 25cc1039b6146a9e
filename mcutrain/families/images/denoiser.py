"""An image goes in and a cleaned one comes out, through a few padded convolutions."""

from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import black_and_white, with_even_pixels
from mcutrain.data.matching import rows_for
from mcutrain.data.sources import load_dataset
from mcutrain.data.splits import Split, split
from mcutrain.errors import McutrainError, UsageError
from mcutrain.families.family import Family, Fit
from mcutrain.families.images.augmentation import Augmentation
from mcutrain.families.images.cnn import random_conv
from mcutrain.families.images.fitting import require_images, train_and_lower
from mcutrain.families.images.normalising import EvenRelu, Normalised
from mcutrain.families.images.options import TrainingOptions
from mcutrain.families.images.pixels import scale_pixels
from mcutrain.families.source import Source
from mcutrain.metrics.denoising import DEFAULT_NOISE, noisy_pairs
from mcutrain.model.model import Model, Result, Task
from mcutrain.model.records import (
    Training,
)
from mcutrain.nn.backprop import Examples
from mcutrain.nn.convolution import ImageNetwork
from mcutrain.nn.network import Layer
from mcutrain.nn.objectives import SquaredError
from mcutrain.options import option
from mcutrain.program.graph import Program
from mcutrain.progress import Progress

_LEVELS = 255  # of pixels that are not whole numbers
_BATCH_SIZE = 32
_QUIET_START = 0.05


@dataclass(frozen=True, kw_only=True)
class Denoiser(TrainingOptions, Family):
    """`--model denoiser` and its options."""

    name = "denoiser"
    learns_windows = False

    filters: tuple[int, ...] = option((8, 8), "Filters of each convolution.", low=1, high=512)
    noise: float = option(
        DEFAULT_NOISE, "The noise to remove, as a share of the range.", low=0.001, high=1
    )

    def __post_init__(self) -> None:
        self.widths(len(self.filters) + 1)

    def prepare(self, source: Source, seed: int) -> Split:
        """Images with no answers are clean ones. Classes play no part."""
        if source.task == "classify":
            raise UsageError("a denoiser gives images, not classes. Leave out --task.")
        task: Task = "regress" if np.ndim(source.answers) > 1 else "cluster"
        dataset = load_dataset(source.data, source.target, task, source.answers, source.size)
        require_images(dataset)
        if source.test is not None:
            return Split(
                dataset, test := rows_for(dataset, source.test), f"{len(test):,} test images"
            )
        return split(noisy_pairs(dataset) or dataset, seed=seed)

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Learn from pairs of images, or else from clean ones with fresh noise in each batch."""
        pairs, rng = noisy_pairs(dataset), np.random.default_rng(seed)
        dataset = with_even_pixels(pairs or dataset)
        clean = dataset.answers if pairs else dataset.readings
        assert clean is not None
        if np.isnan(clean).any():
            raise McutrainError(
                f"{dataset.name} has missing pixels. A denoiser needs whole images."
            )
        black, white = black_and_white(dataset.features)
        features = tuple(replace(each, low=black, high=white) for each in dataset.features)
        inputs = scale_pixels(replace(dataset, features=features))
        objective = SquaredError(np.array([black]), np.array([white - black]))
        augment = None if pairs else Augmentation(dataset.image, noise=self.noise)
        examples = Examples(
            inputs.matrix(dataset.readings), objective.standardised(clean), None, augment
        )
        pixels = inputs.fixed
        if augment:  # layers must have room for the noise
            noisy = np.rint(augment(pixels.reals, rng) / pixels.scale).astype(np.int32)
            pixels = replace(pixels, samples=noisy)
        recipe = replace(self, batch_size=self.batch_size or _BATCH_SIZE).recipe(len(dataset))
        network = _network(dataset.image, float(examples.targets.mean()), self, rng)
        shares, curve = train_and_lower(network, pixels, objective, examples, recipe, rng, progress)
        step = (white - black) / _LEVELS if features[0].exponent else 1.0
        readings = replace(
            shares, scale=shares.scale * (white - black), offset=shares.offset + black
        )
        image = readings.on_grid(step, min(round(black / step), 0), max(round(white / step), 0))
        model = Model(
            Program(inputs.scaled, image.value),
            "regress",
            features,
            (Result("pixel", len(features), step),),
            image=dataset.image,
            gives_image=True,
            training=Training(holds_rows=False, curve=curve, details={"recipe": vars(recipe)}),
        )
        return Fit(model)


def _network(
    shape: tuple[int, ...], mean: float, options: Denoiser, rng: np.random.Generator
) -> ImageNetwork:
    """Untrained, it gives about the `mean` everywhere, which saves many steps."""
    counts = (*options.filters, shape[2])
    layers: list[Layer] = []
    for filters, width in zip(counts, options.widths(len(counts)), strict=True):
        conv = random_conv(shape, filters, (3, 3), 1, (1, 1, 1, 1), width, rng)
        layers += [Normalised(conv), EvenRelu()]
        shape = conv.output_shape
    conv.weights.values *= _QUIET_START
    conv.bias.values[:] = mean
    return ImageNetwork([*layers[:-2], conv])
