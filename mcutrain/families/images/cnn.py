"""Small convolutional networks: blocks of rectified convolutions, max pooling, and dense layers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.errors import UsageError
from mcutrain.families.family import Family, Fit
from mcutrain.families.images.fitting import Recognition
from mcutrain.families.images.layers import random_conv, rectified
from mcutrain.families.images.options import RecogniserOptions
from mcutrain.nn.activations import Relu
from mcutrain.nn.branches import Add
from mcutrain.nn.convolution import Pool, Window
from mcutrain.nn.graph import Node, Shape
from mcutrain.nn.normalising import BatchNorm
from mcutrain.options import option
from mcutrain.progress import Progress

_SIDE_TO_STRIDE = 20  # from here on, a first stride of 2 quarters the work and keeps the strokes
_SIDE_TO_POOL = {1: 8, 2: 16}  # after each stride; a smaller result has no detail to spare
_LAYERS_IN = {"plain": 1, "separable": 2, "residual": 3}
_POINTWISE = Window((1, 1))
_SAME = Window((3, 3), padding=(1, 1, 1, 1))


@dataclass(frozen=True, kw_only=True)
class Cnn(RecogniserOptions, Family):
    """`--model cnn` and its options. Kernels, strides and pooling left out suit the image."""

    name = "cnn"
    learns_windows = False

    filters: tuple[int, ...] = option((12, 16, 24), "Filters of each convolution.", low=1, high=512)
    block: tuple[str, ...] = option(
        ("plain",), "How each convolution is built.", choices=tuple(_LAYERS_IN)
    )
    kernel: tuple[int, ...] = option(
        (), "The side of each convolution's patch.", kind=int, low=1, high=15
    )
    stride: tuple[int, ...] = option(
        (), "Each convolution's step, in pixels.", kind=int, low=1, high=15
    )
    pool: tuple[int, ...] = option(
        (), "The side of the pooling after each convolution, or 1.", kind=int, low=1, high=8
    )
    hidden: tuple[int, ...] = option((), "Units in dense layers.", kind=int, low=1, high=16_384)

    def __post_init__(self) -> None:
        for name in ("block", "kernel", "stride", "pool"):
            if len(getattr(self, name)) not in (0, 1, len(self.filters)):
                raise UsageError(
                    f"--{name} takes one value, or one for each of the {len(self.filters)} "
                    "convolutions of --filters."
                )
        self._widths()

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Train a convolutional network."""
        problem, rng = Recognition(dataset, self), np.random.default_rng(seed)
        widths, node = iter(self._widths()), problem.image
        for index, block in enumerate(self._blocks()):
            node = self._stage(node, index, block, widths, rng)
        return problem.fit(problem.last_layers(node, self.hidden, list(widths), rng), rng, progress)

    def _blocks(self) -> list[str]:
        """The first is never separable: an image has too few channels for that to save anything."""
        given = self.block or ("plain",)
        blocks = [given[index % len(given)] for index in range(len(self.filters))]
        if blocks[:1] == ["separable"]:
            blocks[0] = "plain"
        return blocks

    def _widths(self) -> list[int]:
        convolutions = sum(_LAYERS_IN[block] for block in self._blocks())
        return self.widths(convolutions + len(self.hidden) + 1)

    def _stage(
        self, node: Node, index: int, block: str, widths: Iterator[int], rng: np.random.Generator
    ) -> Node:
        """A convolution, whole or depthwise and then pointwise; its pooling; a residual block."""
        window, pooling = self._windows(node.shape, index)
        if block == "separable":  # as in MobileNet (Howard and others, 2017)
            channels = node.shape[2]
            node = rectified(random_conv(node, channels, window, next(widths), rng, channels))
            window = _POINTWISE
        node = rectified(random_conv(node, self.filters[index], window, next(widths), rng))
        if max(pooling.size) > 1:
            node = Pool(node, "max", pooling)
        return _residual(node, widths, rng) if block == "residual" else node

    def _windows(self, shape: Shape, index: int) -> tuple[Window, Window]:
        """Those of a convolution and its pooling. Neither is larger than what is left of the image.

        The convolution is padded at the bottom and right until the pooling windows fill its result.
        """

        def chosen(given: tuple[int, ...], default: int) -> int:
            return given[index % len(given)] if given else default

        sides = np.array(shape[:2])
        strides = index == 0 and sides.min() >= _SIDE_TO_STRIDE
        stride = chosen(self.stride, 2 if strides else 1)
        kernel = np.minimum(chosen(self.kernel, 5 if strides else 3), sides)
        results = (sides - kernel) // stride + 1
        pools = results.min() >= _SIDE_TO_POOL[min(stride, 2)]
        pooled = np.minimum(chosen(self.pool, 2 if pools else 1), results)
        results += -results % pooled
        padding = (0, 0, *((results - 1) * stride + kernel - sides).clip(0).tolist())
        convolution = Window(kernel.tolist(), (stride, stride), padding)
        return convolution, Window(pooled.tolist(), pooled.tolist())


def _residual(skip: Node, widths: Iterator[int], rng: np.random.Generator) -> Node:
    """ResNet's basic block (He and others, 2016): two convolutions, added to what they read."""
    channels = skip.shape[2]
    inner = rectified(random_conv(skip, channels, _SAME, next(widths), rng))
    branch = BatchNorm.of(random_conv(inner, channels, _SAME, next(widths), rng))
    return Relu(Add((branch, skip), per_tensor=True), per_tensor=True)
