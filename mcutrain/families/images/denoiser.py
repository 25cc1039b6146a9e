"""An image goes in and a cleaned one comes out, through a few padded convolutions."""

from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import black_and_white, with_even_pixels
from mcutrain.data.matching import match
from mcutrain.data.splits import Split, split
from mcutrain.errors import McutrainError, UsageError, counted
from mcutrain.families.family import Family, Fit
from mcutrain.families.images.augmentation import Augmentation
from mcutrain.families.images.fitting import require_images, scaled_pixels, train_and_lower
from mcutrain.families.images.layers import random_conv, rectified
from mcutrain.families.images.options import TrainingOptions
from mcutrain.families.source import Source
from mcutrain.metrics.denoising import DEFAULT_NOISE, noisy_pairs
from mcutrain.model.model import Model, Result, Task
from mcutrain.nn.backprop import Examples
from mcutrain.nn.convolution import Window
from mcutrain.nn.graph import (
    Graph,
    Input,
    Node,
    Shape,
)
from mcutrain.nn.objectives import SquaredError
from mcutrain.options import option
from mcutrain.program.graph import Program
from mcutrain.progress import Progress

_LEVELS = 255  # of pixels that are not whole numbers
_BATCH_SIZE = 32  # every pixel is an example, so few images give a steady gradient
_QUIET_START = 0.05  # of the last weights, so that training starts from an even grey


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
        dataset = source.rows(task)
        require_images(dataset)
        if source.test is not None:
            test = match(dataset, source.test)
            return Split(dataset, test, f"{counted(len(test), 'test image')}")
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
        inputs = scaled_pixels(replace(dataset, features=features))
        objective = SquaredError(np.array([black]), np.array([white - black]))
        augment = None if pairs else Augmentation(dataset.image, noise=self.noise)
        examples = Examples(
            inputs.matrix(dataset.readings), objective.standardised(clean), None, augment
        )
        if augment:  # layers must have room for the noise
            pixels = inputs.tensor
            noisy = np.rint(augment(pixels.reals, rng) / pixels.scale).astype(np.int32)
            inputs = replace(inputs, tensor=replace(pixels, samples=noisy))
        recipe = replace(self, batch_size=self.batch_size or _BATCH_SIZE).recipe(len(dataset))
        graph = _graph(dataset.image, float(examples.targets.mean()), self, rng)
        shares, training = train_and_lower(
            graph, inputs, objective, examples, recipe, rng, progress
        )
        step = (white - black) / _LEVELS if features[0].exponent else 1.0
        readings = replace(
            shares, scale=shares.scale * (white - black), offset=shares.offset + black
        )
        image = readings.requantised(step, min(round(black / step), 0), max(round(white / step), 0))
        model = Model(
            Program(inputs.scaled, image.value),
            "regress",
            features,
            (Result("pixel", len(features), step),),
            image=dataset.image,
            gives_image=True,
            training=training,
        )
        return Fit(model)


def _graph(shape: Shape, mean: float, options: Denoiser, rng: np.random.Generator) -> Graph:
    """Untrained, it gives about the `mean` everywhere, which saves many steps."""
    widths, same = options.widths(len(options.filters) + 1), Window((3, 3), padding=(1, 1, 1, 1))
    node: Node = Input(shape)
    for filters, bits in zip(options.filters, widths, strict=False):
        node = rectified(random_conv(node, filters, same, bits, rng))
    last = random_conv(node, shape[2], same, widths[-1], rng)
    last.weights.values *= _QUIET_START
    last.bias.values[:] = mean
    return Graph(last)
