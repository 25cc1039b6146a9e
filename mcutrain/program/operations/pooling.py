"""Pooling over the windows of an image, each channel by itself."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mcutrain.program.operations.value import (
    LIMIT,
    MAX_SIDE,
    Bounds,
    Ints,
    Value,
    checked_size,
    require,
    saturated,
    whole,
    within_limit,
)

Pooling = Literal["max", "sum", "mean"]


def rounded_mean(total: Ints, count: Ints | int, centre: int) -> Ints:
    """`total / count` to the nearest, with halves away from `centre`."""
    centred = total - centre * count
    mean: Ints = centre + np.sign(centred) * ((np.abs(centred) + count // 2) // count)
    return mean


def distance_bits(bounds: Bounds, centre: int) -> int:
    """The bits of a mean's distance from `centre`, each of which a device finds in one step."""
    return int(max(bounds.high.max() - centre, centre - bounds.low.min(), 1)).bit_length()


class Pool(Value):
    """The greatest value, the sum or the mean of each `window`, which is (height, width).

    `shape`, `stride` and `padding` are as for `Conv`, but padding holds nothing: a window at an
    edge has fewer pixels. A mean is rounded to the nearest, with halves away from `centre`.
    """

    def __init__(
        self,
        kind: Pooling,
        source: Value,
        shape: Sequence[int],
        window: Sequence[int],
        stride: Sequence[int] = (1, 1),
        padding: Sequence[int] = (0, 0, 0, 0),
        centre: int = 0,
    ) -> None:
        require(kind in get_args(Pooling), f"{kind!r} is not a way to pool.")
        self.kind, self.source = kind, source
        self.centre = whole("centre", centre, -LIMIT, LIMIT)
        require(kind == "mean" or not self.centre, "only a mean has a centre.")
        self.shape = height, width = [whole("shape", n, 1, source.size) for n in shape]
        self.window = tall, wide = [whole("window", n, 1, MAX_SIDE) for n in window]
        self.stride = down, across = [whole("stride", n, 1, MAX_SIDE) for n in stride]
        self.padding = top, left, bottom, right = [
            whole("padding", n, 0, MAX_SIDE) for n in padding
        ]
        self.channels, left_over = divmod(source.size, height * width)
        require(not left_over, "the shape does not fit the image.")
        require(max(top, bottom) < tall and max(left, right) < wide, "a window holds only padding.")
        padded_height, padded_width = top + height + bottom, left + width + right
        checked_size(padded_height * padded_width * self.channels)
        require(
            tall <= padded_height and wide <= padded_width, "a window is larger than the image."
        )
        self.output_shape = (padded_height - tall) // down + 1, (padded_width - wide) // across + 1
        self._counts = self._reduce(np.ones((height, width, 1, 1), np.int32), np.add, 0)
        bounds = saturated(source)
        if kind != "max":
            largest = bounds.magnitude + abs(self.centre) + 1
            within_limit("a pooled sum", largest * int(self._counts.max()))
        # Each kind is monotonic in every pixel.
        ends = self.compute(np.stack([bounds.low, bounds.high], axis=1))
        super().__init__(ends[:, 0], ends[:, 1])

    @property
    def mean_bits(self) -> int:
        """The steps in which a device divides."""
        return distance_bits(self.source.bounds, self.centre)

    def _reduce(self, image: Ints, step: np.ufunc, neutral: int) -> Ints:
        top, left, bottom, right = self.padding
        if any(self.padding):
            margins = ((top, bottom), (left, right), (0, 0), (0, 0))
            image = np.pad(image, margins, constant_values=neutral)
        for axis in (0, 1):
            windows = sliding_window_view(image, self.window[axis], axis=axis)
            windows = windows[:: self.stride[0]] if axis == 0 else windows[:, :: self.stride[1]]
            image = step.reduce(np.moveaxis(windows, -1, 0), axis=0, dtype=image.dtype)
        return image

    def compute(self, *operands: Ints) -> Ints:
        rows = operands[0].shape[1]
        image = operands[0].reshape(*self.shape, self.channels, rows)
        if self.kind == "max":
            return self._reduce(image, np.maximum, -LIMIT).reshape(-1, rows)
        result = self._reduce(image, np.add, 0)
        if self.kind == "mean":
            result = rounded_mean(result, self._counts, self.centre)
        return result.reshape(-1, rows)
