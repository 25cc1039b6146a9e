"""Convolution and pooling.

These nodes keep a batch as (height, width, channel, sample) in memory, and pass on its transpose.
Every copy and sum then runs along the samples, however small the image is.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from numpy.typing import NDArray

from mcutrain.nn.graph import (
    NARROW,
    Backward,
    Gradients,
    Matrix,
    Node,
    Parameter,
    Shape,
    TrainingRun,
    Unary,
)
from mcutrain.nn.layers import Weighted

_Adjoint = Callable[[Matrix, Matrix | None], Matrix]
"""Takes the gradient of a convolution's sums and gives that of its filters. That of its padded
image is added to the second argument, unless it is None."""


def to_planes(rows: NDArray[Any], shape: Sequence[int]) -> Matrix:
    """Rows as (*shape, sample). Rows that came from `to_rows` are not copied."""
    return np.ascontiguousarray(rows.T, np.float32).reshape(*shape, len(rows))


def to_rows(planes: Matrix) -> Matrix:
    """One row per sample again, as a view."""
    return planes.reshape(-1, planes.shape[-1]).T


@dataclass(frozen=True)
class Window:
    """`size` and `stride` are (down, across), and `padding` is (top, left, bottom, right)."""

    size: Sequence[int]
    stride: Sequence[int] = (1, 1)
    padding: Sequence[int] = (0, 0, 0, 0)

    def padded_shape(self, shape: Shape) -> Shape:
        """An image's shape with the padding."""
        top, left, bottom, right = self.padding
        return top + shape[0] + bottom, left + shape[1] + right, *shape[2:]

    def positions(self, padded: Shape) -> Shape:
        """How many windows fit down and across a padded image."""
        return tuple((padded[axis] - self.size[axis]) // self.stride[axis] + 1 for axis in (0, 1))

    def padded(self, planes: Matrix, fill: float = 0.0) -> Matrix:
        """The planes with the padding around them."""
        if not any(self.padding):
            return planes
        padded = np.full(self.padded_shape(planes.shape), fill, np.float32)
        self.inside(padded)[:] = planes
        return padded

    def inside(self, padded: Matrix) -> Matrix:
        """A view of padded planes without their padding."""
        top, left, bottom, right = self.padding
        return padded[top : padded.shape[0] - bottom, left : padded.shape[1] - right]

    def taps(self, padded: Matrix) -> Iterator[tuple[int, int, Matrix]]:
        """For each place within a window, a view of that pixel of every window."""
        down, across = self.positions(padded.shape)
        for y, x in product(range(self.size[0]), range(self.size[1])):
            yield y, x, padded[y :: self.stride[0], x :: self.stride[1]][:down, :across]


@dataclass(frozen=True, eq=False)
class Conv(Weighted):
    """A convolution with zero padding. A row of `weights` is (height, width, channel).

    With `groups`, channels and filters are cut into that many runs, and a filter reads only its own
    run of channels. A depthwise layer has as many groups as its source has channels.
    """

    window: Window
    groups: int = 1

    @classmethod
    def of(
        cls,
        source: Node,
        filters: NDArray[Any],
        bias: NDArray[Any],
        stride: Sequence[int] = (1, 1),
        padding: Sequence[int] = (0, 0, 0, 0),
        bits: int = NARROW,
    ) -> "Conv":
        """A layer that starts from (filter, height, width, channel), whose depth sets `groups`."""
        parameters = Parameter(filters.reshape(len(filters), -1)), Parameter(bias, decays=False)
        window, groups = Window(filters.shape[1:3], stride, padding), source.shape[2]
        return cls(source, *parameters, window, groups // filters.shape[3], bits=bits)

    @cached_property
    def shape(self) -> Shape:
        padded = self.window.padded_shape(self.source.shape)
        return *self.window.positions(padded), len(self.bias.values)

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        padded = self.window.padded(to_planes(operands[0], self.source.shape))
        filters = self.effective_weights().reshape(self.shape[2], *self.window.size, -1)
        convolve = _full
        if self.groups > 1:
            convolve = _depthwise if filters.shape[3] == 1 else _grouped
        sums, adjoint = convolve(padded, filters, self.window)
        sums += self.bias.values[:, None].repeat(sums.shape[3], axis=1)
        padded_shape = padded.shape

        def backward(gradient: Matrix) -> Gradients:
            planes = to_planes(gradient, self.shape)
            total = np.zeros(padded_shape, np.float32) if self.source.needs_gradient else None
            self.weights.gradient[:] = adjoint(planes, total).reshape(len(filters), -1)
            self.bias.gradient[:] = planes.sum(axis=(0, 1)).sum(axis=1)
            return () if total is None else (to_rows(self.window.inside(total)),)

        return to_rows(sums), backward


def _full(padded: Matrix, filters: Matrix, window: Window) -> tuple[Matrix, _Adjoint]:
    """Every filter reads every channel: one matrix product for each position."""
    count, height, width, channels = filters.shape
    patches = _patches(padded, window)
    weights = filters.swapaxes(1, 2).reshape(count, -1)

    def adjoint(planes: Matrix, total: Matrix | None) -> Matrix:
        if total is not None:
            shares = (weights.T @ planes).reshape(*planes.shape[:2], width, height, channels, -1)
            for y, x, pixels in window.taps(total):
                pixels += shares[:, :, x, y]
        by_columns: Matrix = (planes @ patches.swapaxes(2, 3)).sum(axis=(0, 1))
        return by_columns.reshape(count, width, height, channels).swapaxes(1, 2)

    return weights @ patches, adjoint


def _patches(padded: Matrix, window: Window) -> Matrix:
    """(down, across, weight, sample), with a patch's pixels in columns.

    Only the vertical overlap is copied: in a strip of columns, each patch is one stretch.
    """
    (height, width), (_, columns, channels, samples) = window.size, padded.shape
    strips = sliding_window_view(padded, height, axis=0)[:: window.stride[0]]
    strips = np.ascontiguousarray(strips.transpose(0, 1, 4, 2, 3))
    line = samples * padded.itemsize
    column = height * channels * line
    shape = (*window.positions(padded.shape), width * height * channels, samples)
    steps = (columns * column, window.stride[1] * column, line, padded.itemsize)
    return as_strided(strips, shape, steps, writeable=False)


def _grouped(padded: Matrix, filters: Matrix, window: Window) -> tuple[Matrix, _Adjoint]:
    """A full convolution for each group."""
    groups = padded.shape[2] // filters.shape[3]
    pairs = zip(np.split(padded, groups, axis=2), np.split(filters, groups), strict=True)
    sums, adjoints = zip(*(_full(*pair, window) for pair in pairs), strict=True)

    def adjoint(planes: Matrix, total: Matrix | None) -> Matrix:
        totals = [None] * groups if total is None else np.split(total, groups, axis=2)
        parts = zip(adjoints, np.split(planes, groups, axis=2), totals, strict=True)
        return np.concatenate([back(part, its_total) for back, part, its_total in parts])

    return np.concatenate(sums, axis=2), adjoint


def _depthwise(padded: Matrix, filters: Matrix, window: Window) -> tuple[Matrix, _Adjoint]:
    """Each filter reads one channel, so each tap is one product of whole planes."""
    channels, samples = padded.shape[2:]
    multiplier = len(filters) // channels
    image = padded.repeat(multiplier, axis=2) if multiplier > 1 else padded
    weights = np.moveaxis(filters, 0, 2).repeat(samples, axis=3)
    sums = np.zeros((*window.positions(padded.shape), len(filters), samples), np.float32)
    for y, x, pixels in window.taps(image):
        sums += pixels * weights[y, x]

    def adjoint(planes: Matrix, total: Matrix | None) -> Matrix:
        if total is not None:
            for y, x, pixels in window.taps(total):
                shares = planes * weights[y, x]
                for copy in range(multiplier):
                    pixels += shares[:, :, copy::multiplier]
        taps = [np.einsum("yxcs,yxcs->c", planes, pixels) for _, _, pixels in window.taps(image)]
        return np.stack(taps, axis=1)

    return sums, adjoint


@dataclass(frozen=True, eq=False)
class Pool(Unary):
    """Each channel's maximum or mean in each window. One as large as the image is a global pool.

    Padding is never a maximum. It counts as zeros in a mean only with `counts_padding`.
    """

    kind: Literal["max", "mean"]
    window: Window
    counts_padding: bool = False

    @cached_property
    def shape(self) -> Shape:
        padded = self.window.padded_shape(self.source.shape)
        return *self.window.positions(padded), padded[2]

    @cached_property
    def pixel_counts(self) -> Matrix:
        """How many of the image's own pixels each window holds, as (down, across, 1, 1)."""
        ones = self.window.padded(np.ones((*self.source.shape[:2], 1, 1), np.float32))
        counts: Matrix = np.sum([pixels for _, _, pixels in self.window.taps(ones)], axis=0)
        return counts

    @cached_property
    def divisors(self) -> Matrix:
        """What a mean divides each window's sum by."""
        if self.counts_padding:
            return np.full_like(self.pixel_counts, self.window.size[0] * self.window.size[1])
        return self.pixel_counts

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        is_max, window = self.kind == "max", self.window
        padded = window.padded(to_planes(operands[0], self.source.shape), -np.inf if is_max else 0)
        taps = [pixels for _, _, pixels in window.taps(padded)]
        results = taps[0].copy()
        for pixels in taps[1:]:
            (np.maximum if is_max else np.add)(results, pixels, out=results)
        if not is_max:
            results /= self.divisors

        def backward(gradient: Matrix) -> Gradients:
            left = to_planes(gradient, self.shape)
            total = np.zeros(padded.shape, np.float32)
            if not is_max:
                left /= self.divisors
            for (_, _, pixels), inputs in zip(window.taps(total), taps, strict=True):
                if is_max:
                    share = left * (inputs == results)
                    pixels += share
                    left -= share  # of equal pixels, only the first counts
                else:
                    pixels += left
            return (to_rows(window.inside(total)),)

        return to_rows(results), backward
