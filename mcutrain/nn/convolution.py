"""Convolution and pooling, as layers of a float network.

These layers keep a batch as (height, width, channel, sample) in memory, and pass on its transpose.
Every copy and sum then runs along the samples, however small the image is.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from numpy.typing import ArrayLike, NDArray

from mcutrain.nn.fixed import Fixed, Matrix
from mcutrain.nn.layers import Dense, Linear
from mcutrain.nn.network import NARROW, Layer, Network
from mcutrain.program import operations
from mcutrain.program.operations import Reduce, Take, Value

Shape = tuple[int, ...]
"""An image's (height, width, channels)."""

_PREDICTED_ROWS = 128


def to_planes(rows: NDArray[Any], shape: Sequence[int]) -> Matrix:
    """Rows as (*shape, sample). Rows that came from `to_rows` are not copied."""
    return np.ascontiguousarray(rows.T, np.float32).reshape(*shape, len(rows))


def to_rows(planes: Matrix) -> Matrix:
    """One row per sample again, as a view."""
    return planes.reshape(-1, planes.shape[-1]).T


def _positions(shape: Sequence[int], size: Sequence[int], stride: Sequence[int]) -> Shape:
    """How many windows fit down and across."""
    return tuple((shape[axis] - size[axis]) // stride[axis] + 1 for axis in (0, 1))


def _offsets(
    planes: Matrix, size: Sequence[int], stride: Sequence[int]
) -> Iterator[tuple[int, int, Matrix]]:
    """For each place within a window, a view of that pixel of every window."""
    down, across = _positions(planes.shape, size, stride)
    for y, x in product(range(size[0]), range(size[1])):
        yield y, x, planes[y :: stride[0], x :: stride[1]][:down, :across]


class Conv(Dense):
    """`operations.Conv` on images of `shape`. `weights` is (filter, height, width, channel).

    It lowers on a source with one scale for all pixels, or one for each channel.
    """

    def __init__(
        self,
        weights: ArrayLike,
        bias: ArrayLike,
        shape: Sequence[int],
        stride: Sequence[int] = (1, 1),
        padding: Sequence[int] = (0, 0, 0, 0),
        width: int = NARROW,
    ) -> None:
        filters, *self._kernel = np.shape(weights)
        super().__init__(np.reshape(weights, (filters, -1)), bias, width)
        self.shape, self.stride, self.padding = (*shape[:2], self._kernel[2]), stride, padding
        top, left, bottom, right = padding
        self._padded = (top + shape[0] + bottom, left + shape[1] + right, self._kernel[2])
        self._inside = slice(top, top + shape[0]), slice(left, left + shape[1])
        self.output_shape: Shape = (*_positions(self._padded, self._kernel, stride), filters)

    def _padded_planes(self, rows: NDArray[Any]) -> Matrix:
        if not any(self.padding):
            return to_planes(rows, self.shape)
        planes = np.zeros((*self._padded, len(rows)), np.float32)
        planes[self._inside] = to_planes(rows, self.shape)
        return planes

    def _patches(self, planes: Matrix) -> Matrix:
        """(down, across, weight, sample), with a patch's pixels in columns.

        Only the vertical overlap is copied: in a strip of columns, each patch is one stretch.
        """
        height, width, channels = self._kernel
        strips = sliding_window_view(planes, height, axis=0)[:: self.stride[0]]
        strips = np.ascontiguousarray(strips.transpose(0, 1, 4, 2, 3))
        line = planes.shape[-1] * planes.itemsize
        column = height * channels * line
        shape = (*self.output_shape[:2], width * height * channels, planes.shape[-1])
        steps = (planes.shape[1] * column, self.stride[1] * column, line, planes.itemsize)
        return as_strided(strips, shape, steps, writeable=False)

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        patches = self._patches(self._padded_planes(inputs))
        by_columns = self.effective_weights().reshape(-1, *self._kernel).swapaxes(1, 2)
        weights = by_columns.reshape(len(by_columns), -1)
        if rng is not None:
            self._inputs, self._weights = patches, weights
        sums: Matrix = weights @ patches
        sums += self.bias.values[:, None].repeat(len(inputs), axis=1)
        return to_rows(sums)

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        height, width, channels = self._kernel
        planes = to_planes(gradient, self.output_shape)
        by_columns = (planes @ self._inputs.swapaxes(2, 3)).sum(axis=(0, 1))
        by_rows = by_columns.reshape(-1, width, height, channels).swapaxes(1, 2)
        self.weights.gradient[:] = by_rows.reshape(len(by_rows), -1)
        self.bias.gradient[:] = planes.sum(axis=(0, 1)).sum(axis=1)
        if not pass_on:
            return gradient
        shares = (self._weights.T @ planes).reshape(*planes.shape[:2], width, height, channels, -1)
        total = np.zeros((*self._padded, len(gradient)), np.float32)
        for y, x, pixels in _offsets(total, self._kernel, self.stride):
            pixels += shares[:, :, x, y]
        return to_rows(total[self._inside])

    def _with_zero_padding(self, source: Fixed) -> Fixed:
        """A device pads with the integer 0, which must stand for a real 0."""
        return Linear().lower(source) if any(self.padding) and source.offset.any() else source

    def fix(self, source: Fixed) -> None:
        scale = self._with_zero_padding(source).scale
        self._input_scale = np.resize(scale, math.prod(self._kernel)).astype(np.float32)

    def lower(self, source: Fixed) -> Fixed:
        source = self._with_zero_padding(source)
        mean = self._padded_planes(source.samples.mean(axis=0)[None])
        patch = [each.mean(axis=(0, 1)) for _, _, each in _offsets(mean, self._kernel, self.stride)]
        return self.lower_as(
            source,
            lambda codes, bias: operations.Conv(
                source.value,
                codes.reshape(-1, *self._kernel),
                bias,
                self.shape[:2],
                self.stride,
                self.padding,
            ),
            np.ravel(patch).astype(np.float64),
        )


class Pool(Layer):
    """Each channel's maximum or mean in windows of `size`, which by default lie side by side.

    Windows that fill the image exactly need no table of indices on a device.
    """

    def __init__(
        self,
        shape: Sequence[int],
        size: Sequence[int],
        stride: Sequence[int] | None = None,
        kind: Literal["max", "mean"] = "max",
    ) -> None:
        self.shape, self.size, self.stride = tuple(shape), tuple(size), tuple(stride or size)
        self.kind = kind
        self.output_shape: Shape = (*_positions(shape, size, self.stride), shape[2])

    def _windows(self, planes: Matrix) -> list[Matrix]:
        return [pixels for _, _, pixels in _offsets(planes, self.size, self.stride)]

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        windows = self._windows(to_planes(inputs, self.shape))
        results = windows[0].copy()
        for pixels in windows[1:]:
            (np.maximum if self.kind == "max" else np.add)(results, pixels, out=results)
        if self.kind == "mean":
            results /= len(windows)
        if rng is not None:
            self._inputs, self._results = windows, results
        return to_rows(results)

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        left = to_planes(gradient, self.output_shape)
        total = np.zeros((*self.shape, len(gradient)), np.float32)
        for pixels, inputs in zip(self._windows(total), self._inputs, strict=True):
            if self.kind == "mean":
                pixels += left / len(self._inputs)
            else:
                share = left * (inputs == self._results)
                pixels += share
                left -= share  # of equal pixels, only the first counts
        return to_rows(total)

    def lower(self, source: Fixed) -> Fixed:
        count = 1 if self.kind == "max" else math.prod(self.size)
        return source.then(self._reduced(source.value), source.scale / count, source.offset)

    def _reduced(self, image: Value) -> Value:
        kind: Literal["max", "sum"] = "max" if self.kind == "max" else "sum"
        height, width, channels = self.shape
        if self.size == self.stride and not (height % self.size[0] or width % self.size[1]):
            for length, run in ((self.size[0], width * channels), (self.size[1], channels)):
                image = Reduce(kind, image, length, run) if length > 1 else image
            return image
        indices = np.arange(image.size, dtype=np.float32).reshape(self.shape)
        gathered = Take(image, np.stack(self._windows(indices), axis=2).ravel())
        return Reduce(kind, gathered, math.prod(self.size), channels)


class ImageNetwork(Network):
    """A network that predicts a few rows at a time, since an image's patches are large."""

    def predict(self, inputs: Matrix) -> Matrix:
        parts = np.array_split(inputs, -(-len(inputs) // _PREDICTED_ROWS))
        return np.concatenate([self.forward(part, None) for part in parts])
