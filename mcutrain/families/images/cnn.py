"""Small convolutional networks: rectified convolutions, max pooling, and dense layers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.errors import UsageError
from mcutrain.families.family import Family, Fit
from mcutrain.families.images.fitting import Recognition, require_small
from mcutrain.families.images.normalising import EvenRelu, Normalised
from mcutrain.families.images.options import RecogniserOptions
from mcutrain.nn.convolution import Conv, Pool, Shape
from mcutrain.nn.layers import Dense
from mcutrain.nn.network import Layer
from mcutrain.options import option
from mcutrain.progress import Progress

_SIDE_TO_STRIDE = 20
_SIDE_TO_POOL = {1: 8, 2: 16}  # after each stride


@dataclass(frozen=True, kw_only=True)
class Cnn(RecogniserOptions, Family):
    """`--model cnn` and its options. Kernels, strides and pooling left out suit the image."""

    name = "cnn"
    learns_windows = False

    filters: tuple[int, ...] = option((12, 16, 24), "Filters of each convolution.", low=1, high=512)
    kernel: tuple[int, ...] = option((), "The side of each one's patch.", kind=int, low=1, high=15)
    stride: tuple[int, ...] = option((), "Each one's step, in pixels.", kind=int, low=1, high=15)
    pool: tuple[int, ...] = option((), "The side pooled after each, or 1.", kind=int, low=1, high=8)
    hidden: tuple[int, ...] = option((), "Units in dense layers.", kind=int, low=1, high=16_384)

    def __post_init__(self) -> None:
        self.widths(len(self.filters) + len(self.hidden) + 1)
        for name in ("kernel", "stride", "pool"):
            if len(getattr(self, name)) not in (0, 1, len(self.filters)):
                raise UsageError(
                    f"--{name} takes one number, or one for each of the {len(self.filters)} "
                    "convolutions of --filters."
                )

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Train a convolutional network."""
        problem, rng = Recognition(dataset, self), np.random.default_rng(seed)
        widths = self.widths(len(self.filters) + len(self.hidden) + 1)
        shape = dataset.image
        layers: list[Layer] = []
        for index in range(len(self.filters)):
            conv, pool = _stage(shape, self, index, widths.pop(0), rng)
            layers += [Normalised(conv), EvenRelu(), *([pool] if max(pool.size) > 1 else [])]
            shape = pool.output_shape
        layers += problem.last_layers(math.prod(shape), self.hidden, widths, rng)
        return problem.fit(layers, rng, progress)


def _stage(
    shape: Shape, options: Cnn, index: int, width: int, rng: np.random.Generator
) -> tuple[Conv, Pool]:
    """A convolution and its pooling. Neither has a window larger than what is left of the image.

    The convolution is padded at the bottom and right until the pooling windows fill its result.
    """

    def chosen(given: tuple[int, ...], default: int) -> int:
        return given[index % len(given)] if given else default

    sides = np.array(shape[:2])
    strides = index == 0 and sides.min() >= _SIDE_TO_STRIDE
    stride = chosen(options.stride, 2 if strides else 1)
    kernel = np.minimum(chosen(options.kernel, 5 if strides else 3), sides)
    results = (sides - kernel) // stride + 1
    pools = results.min() >= _SIDE_TO_POOL[min(stride, 2)]
    window = np.minimum(chosen(options.pool, 2 if pools else 1), results)
    results += -results % window
    padding = (0, 0, *((results - 1) * stride + kernel - sides).clip(0).tolist())
    conv = random_conv(shape, options.filters[index], kernel.tolist(), stride, padding, width, rng)
    return conv, Pool(conv.output_shape, window.tolist())


def random_conv(
    shape: Shape,
    filters: int,
    kernel: Sequence[int],
    stride: int,
    padding: Sequence[int],
    width: int,
    rng: np.random.Generator,
) -> Conv:
    """An untrained convolution."""
    inputs = math.prod(kernel) * shape[2]
    require_small(inputs * filters, shape[0] * shape[1] * filters // stride**2)
    weights = Dense.random(inputs, filters, rng).weights.values.reshape(filters, *kernel, -1)
    return Conv(weights, np.zeros(filters), shape, (stride, stride), padding, width)
