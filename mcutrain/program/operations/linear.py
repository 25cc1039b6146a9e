"""Operations that multiply by a matrix of weights. All are exact: nothing is rounded."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from mcutrain.program.operations.value import (
    LIMIT,
    MAX_SIDE,
    Bounds,
    Floats,
    Ints,
    Value,
    checked_size,
    constants,
    repeated,
    require,
    saturated,
    whole,
    within_limit,
)

MAX_WEIGHT = 2**15 - 1
MAX_SWEEPS = 255
_PATCH_ELEMENTS = 2**16  # copied at a time, which keeps them in the cache
FLOAT32_IS_EXACT = 2**24


class _Product:
    """`weights @ x + bias` for any x within `bounds`, by BLAS in a float type that is exact.

    The weights may be a stack of matrices. The other arguments then have that first axis too.
    """

    def __init__(self, weights: Ints, bias: Ints, bounds: Bounds) -> None:
        require(
            weights.shape[-1] == bounds.low.shape[-1],
            f"weights for {weights.shape[-1]} inputs were given {bounds.low.shape[-1]}.",
        )
        # float64 is exact up to 2^53, and anything near that is refused.
        positive, negative = np.maximum(weights, 0.0), np.minimum(weights, 0.0)

        def extremes(of: Bounds) -> tuple[Floats, Floats]:
            low, high = of.low[..., None], of.high[..., None]
            least, most = positive @ low + negative @ high, positive @ high + negative @ low
            return least[..., 0], most[..., 0]

        # A kernel may add the terms in any order, so every partial sum must fit too.
        least, most = extremes(bounds.with_zero())
        peak = np.maximum(most + np.maximum(bias, 0), -least - np.minimum(bias, 0))
        within_limit("a weighted sum", peak)
        low, high = extremes(bounds)
        self.low, self.high = (low + bias).astype(np.int64), (high + bias).astype(np.int64)
        self._type: type[np.floating] = np.float32 if peak.max() <= FLOAT32_IS_EXACT else np.float64
        self._weights, self._bias = weights.astype(self._type), bias.astype(self._type)[..., None]

    def __call__(self, inputs: Ints) -> Ints:
        sums: Floats = self._weights @ inputs.astype(self._type, copy=False)
        np.add(sums, self._bias, out=sums)
        return sums.astype(np.int32)


def _weights_and_bias(weights: ArrayLike, bias: ArrayLike, dimensions: int) -> tuple[Ints, Ints]:
    matrix = constants("weights", weights, -MAX_WEIGHT, MAX_WEIGHT, dimensions)
    return matrix, repeated(constants("bias", bias), len(matrix))


class Dense(Value):
    """`weights @ source + bias`, with one row of weights for each output.

    Each layer has `patch_bounds`, those of what a row of weights multiplies: here the whole source.
    """

    def __init__(self, source: Value, weights: ArrayLike, bias: ArrayLike = 0) -> None:
        self.source = source
        self.weights, self.bias = _weights_and_bias(weights, bias, 2)
        self.patch_bounds = saturated(source)
        self._product = _Product(self.weights, self.bias, self.patch_bounds)
        super().__init__(self._product.low, self._product.high)

    def compute(self, *operands: Ints) -> Ints:
        return self._product(operands[0])


class Conv(Value):
    """A dense layer over each patch of an image. Images are (height, width, channel), flattened.

    `weights` is (filter, height, width, channel). `shape` is the source's height and width,
    `stride` is (down, across), and `padding` adds `padding_value` at the (top, left, bottom,
    right). With `groups`, channels and filters are cut into that many runs, and a filter reads only
    its own run of channels. A depthwise layer has as many groups as its source has channels.
    """

    def __init__(
        self,
        source: Value,
        weights: ArrayLike,
        bias: ArrayLike,
        shape: Sequence[int],
        stride: Sequence[int] = (1, 1),
        padding: Sequence[int] = (0, 0, 0, 0),
        groups: int = 1,
        padding_value: int = 0,
    ) -> None:
        self.source = source
        self.weights, self.bias = _weights_and_bias(weights, bias, 4)
        filters, patch_height, patch_width, group_channels = self.weights.shape
        self.groups = whole("groups", groups, 1, filters)
        require(filters % self.groups == 0, f"{groups} groups do not divide {filters} filters.")
        self.channels = channels = group_channels * self.groups
        self.padding_value = whole("padding_value", padding_value, -LIMIT, LIMIT)
        self.shape = height, width = [whole("shape", n, 1, source.size) for n in shape]
        self.stride = down, across = [whole("stride", n, 1, MAX_SIDE) for n in stride]
        self.padding = top, left, bottom, right = [
            whole("padding", n, 0, MAX_SIDE) for n in padding
        ]
        require(height * width * channels == source.size, "the shape does not fit the image.")
        padded_height, padded_width = top + height + bottom, left + width + right
        checked_size(padded_height * padded_width * channels)
        require(
            patch_height <= padded_height and patch_width <= padded_width,
            "a filter is larger than the image.",
        )
        self.output_shape = (
            (padded_height - patch_height) // down + 1,
            (padded_width - patch_width) // across + 1,
        )
        size = checked_size(self.output_shape[0] * self.output_shape[1] * filters)

        pixel = saturated(source).per_channel(channels)
        if any(self.padding):
            pixel = pixel.including(self.padding_value)
        taps = patch_height * patch_width
        self.patch_bounds = Bounds(np.tile(pixel.low, taps), np.tile(pixel.high, taps))
        by_group = (np.tile(end.reshape(self.groups, -1), taps) for end in (pixel.low, pixel.high))
        matrices = self.weights.reshape(self.groups, filters // self.groups, -1)
        self._product = _Product(matrices, self.bias.reshape(self.groups, -1), Bounds(*by_group))
        super().__init__(
            repeated(self._product.low.ravel(), size), repeated(self._product.high.ravel(), size)
        )

    def compute(self, *operands: Ints) -> Ints:
        rows = operands[0].shape[1]
        top, left, bottom, right = self.padding
        image = operands[0].reshape(*self.shape, self.groups, -1, rows)
        margins = ((top, bottom), (left, right), (0, 0), (0, 0), (0, 0))
        if any(self.padding):
            image = np.pad(image, margins, constant_values=self.padding_value)
        patches = sliding_window_view(image, self.weights.shape[1:3], axis=(0, 1))
        patches = patches[:: self.stride[0], :: self.stride[1]].transpose(2, 5, 6, 3, 0, 1, 4)
        height, width = self.output_shape
        sums = np.empty((height, width, len(self.weights), rows), np.int32)
        lines = max(_PATCH_ELEMENTS * height // patches.size, 1)
        for first in range(0, height, lines):
            some = slice(first, first + lines)
            band = patches[..., some, :, :].reshape(self.groups, self.weights[0].size, -1)
            products = self._product(band).reshape(len(self.weights), -1, width, rows)
            sums[some] = products.transpose(1, 2, 0, 3)
        return sums.reshape(self.size, rows)


class Sweep(Value):
    """Hopfield recall. In index order and in place, unit i becomes +1 if
    `weights[i] @ units + bias[i] >= 0`, and otherwise -1.

    The source holds -1, +1, or 0 for "unknown". Recall ends after `sweeps` passes, or sooner once
    a pass changes nothing.
    """

    def __init__(self, source: Value, weights: ArrayLike, bias: ArrayLike, sweeps: int) -> None:
        self.source = source
        self.weights, self.bias = _weights_and_bias(weights, bias, 2)
        self.patch_bounds = source.bounds
        self.sweeps = whole("sweeps", sweeps, 1, MAX_SWEEPS)
        require(len(self.weights) == source.size, "a sweep needs a row of weights for each unit.")
        require(source.bounds.magnitude <= 1, "a sweep starts from units within -1 to 1.")
        ones = np.ones(source.size, np.int64)
        _Product(self.weights, self.bias, Bounds(-ones, ones))  # proves that no field overflows
        super().__init__(-ones, ones)

    def compute(self, *operands: Ints) -> Ints:
        units, weights = operands[0].astype(np.float64), self.weights.astype(np.float64)
        for _ in range(self.sweeps):
            before = units.copy()
            for unit in range(self.size):
                units[unit] = np.where(weights[unit] @ units + self.bias[unit] >= 0, 1, -1)
            if np.array_equal(units, before):
                break
        return units.astype(np.int32)
