"""The first steps of every model: from raw readings to narrow integers that a family can use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.errors import McutrainError, quoted
from mcutrain.model.columns import Feature, Readings, encode
from mcutrain.nn.fixed import Fixed, Matrix
from mcutrain.nn.network import NARROW
from mcutrain.options import option
from mcutrain.program import simulator
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import (
    Combine,
    Compand,
    Constant,
    Input,
    Ints,
    Join,
    Rescale,
    Take,
    Value,
)
from mcutrain.quantise.pca import fit_projection
from mcutrain.quantise.ranges import NO_LOGARITHM, fit_range

_SAMPLED_ROWS = 4000
_SAMPLED_OF_EACH_KIND = 20
_BATCH_ROWS = 2**15

Projection = Callable[[Fixed, int], Fixed]
"""Lowers a fitted step on the scaled inputs, giving results of so many bits."""


@dataclass(frozen=True, kw_only=True)
class ScalingOptions:
    """Options for a family that uses `Scaling`."""

    pca: int | None = option(None, "Keep this many principal components.", kind=int, low=1)


@dataclass(frozen=True, eq=False)
class Inputs:
    """`scaled` ends a program's `scale` stage, and a family builds on `fixed`."""

    features: tuple[Feature, ...]
    scaled: Value
    fixed: Fixed

    def integers(self, readings: Readings) -> Ints:
        """What `fixed.value` holds on a device for rows in sensor units."""
        return simulator.trace([self.fixed.value], encode(self.features, readings))[0]

    def matrix(self, readings: Readings) -> Matrix:
        """The real numbers that `integers` stand for."""
        matrix = np.empty((len(readings), self.fixed.value.size), np.float32)
        for start in range(0, len(readings), _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            matrix[rows] = self.fixed.to_reals(self.integers(readings[rows]))
        return matrix


def _sample(rows: int, kinds: NDArray[Any] | None) -> NDArray[np.intp]:
    shuffled = np.random.default_rng(0).permutation(rows)
    if kinds is None:
        return np.sort(shuffled[:_SAMPLED_ROWS])
    by_kind = shuffled[np.argsort(kinds[shuffled], kind="stable")]
    ranks = np.arange(rows) - np.searchsorted(kinds[by_kind], kinds[by_kind])
    return np.union1d(shuffled[:_SAMPLED_ROWS], by_kind[ranks < _SAMPLED_OF_EACH_KIND])


class Scaling:
    """Input scaling, fitted to training rows.

    A number saturates at a robust range, passes through a logarithm if its tail is heavy, and
    fills the width asked for. Whole numbers that fit stay exact. A missing reading counts as the
    median, and a category becomes one input per label. In real terms a number is standardised,
    whatever the width. `sample_rows` are the rows behind every `Fixed.samples`; they include some
    of each of the rows' `kinds`, however rare. `headroom` widens each range by that share on
    either side.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        readings: Readings,
        logarithms: bool = True,
        components: int | None = None,
        kinds: NDArray[Any] | None = None,
        headroom: float = 0.0,
    ) -> None:
        self.features = tuple(features)
        self._columns = self.features * (readings.shape[1] // len(self.features))
        self.ranges = [
            fit_range(feature, encode([feature], readings[:, [index]])[:, 0], logarithms, headroom)
            for index, feature in enumerate(self._columns)
        ]
        if all(each.low == each.high for each in self.ranges):
            raise McutrainError("no input column varies, so there is nothing to learn from.")
        self.sample_rows = _sample(len(readings), kinds)
        self._raw = encode(self.features, readings[self.sample_rows])
        self._project: Projection | None = None
        if components is not None:
            self._project = fit_projection(self.inputs().fixed, components)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know about the scaling."""
        names = {
            quoted(feature.name): None
            for feature, each in zip(self._columns, self.ranges, strict=True)
            if each.precision != NO_LOGARITHM
        }
        return (f"Heavy tails, scaled by a logarithm: {', '.join(names)}.",) if names else ()

    def inputs(self, bits: int = NARROW) -> Inputs:
        """The scaled inputs as signed integers of `bits` bits."""
        low, high, usual = self._each("low"), self._each("high"), self._each("usual")
        source: Value = Input(len(self.ranges))
        if (self._each("precision") != NO_LOGARITHM).any():
            origin = np.where(self._each("precision") == NO_LOGARITHM, usual, self._each("origin"))
            gain = 1 << self._each("gain")
            source = Rescale(source, low, high, origin, 0, gain, missing=(usual - origin) * gain)
            source = Compand(source, self._each("precision"))
            low, high, usual = simulator.trace([source], np.stack([low, high, usual]))[0]
        scaled, full = self._narrowed(source, low.astype(np.int64), high, usual, bits)
        fixed = self._standardised(*self._expanded(scaled, full))
        return Inputs(self.features, scaled, self._project(fixed, bits) if self._project else fixed)

    def _each(self, name: str) -> Ints:
        return np.array([getattr(each, name) for each in self.ranges], np.int64)

    @property
    def _labels(self) -> Ints:
        """The number of one-hot inputs for each column: none for a number or a pair of labels."""
        counts = np.array([len(feature.categories) for feature in self._columns])
        return np.where(counts > 2, counts, 0)

    def _narrowed(
        self, source: Value, low: Ints, high: Ints, usual: Ints, bits: int
    ) -> tuple[Rescale, int]:
        """The scaled value, and the span that its columns fill.

        Exact columns are multiplied up to the widest one's span, so that one row of narrow weights
        resolves them all. If every column is 0 or 1, they stay so.
        """
        top, is_code = 2 ** (bits - 1) - 1, self._labels > 0
        span = np.maximum(high - low, 1)
        full = min(int(span[~is_code].max(initial=1)), 2 * top)
        scale = np.where(span <= full, full // span, full / span)
        scale[is_code] = 1
        width = np.rint((high - low) * scale).astype(np.int64)
        start = np.where(is_code, -1, 0 if full <= top else -(width // 2))
        missing = start + np.rint((usual - low) * scale)
        scaled = rescale(
            source,
            scale,
            start,
            start + width,
            offset=low,
            zero_point=start,
            missing=missing if isinstance(source, Input) else None,
        )
        return scaled, min(full, top)

    def _expanded(self, scaled: Rescale, hot: int) -> tuple[Value, int, int]:
        """The numbers and then the one-hot labels, the count of numbers, and a label's 1."""
        labels = self._labels
        numbers = np.flatnonzero(labels == 0)
        varying = numbers[(scaled.bounds.low < scaled.bounds.high)[numbers]]
        # Copying the others costs more than a few idle weights do.
        if not labels.any() and 8 * len(varying) > 7 * scaled.size:
            return scaled, scaled.size, hot
        parts: list[Value] = [Take(scaled, varying)] if len(varying) else []
        if labels.any():
            codes = Take(scaled, np.repeat(np.arange(scaled.size), labels))
            wanted = Constant(np.concatenate([np.arange(count) for count in labels]))
            parts.append(Rescale(Combine("equal", codes, wanted), 0, 1, multiplier=hot))
        return parts[0] if len(parts) == 1 else Join(parts), len(varying), hot

    def _standardised(self, value: Value, numbers: int, hot: int) -> Fixed:
        samples = simulator.trace([value], self._raw)[0]
        span = np.maximum(value.bounds.high - value.bounds.low, 1)
        # A column that is seldom set must not be magnified into a huge one.
        spread = np.maximum(samples.std(axis=0), span / 10)
        spread[numbers:] = hot / 2
        # Nor may the idle weights of a constant column set the scale of their rows.
        spread[value.bounds.low == value.bounds.high] = 1000 * spread.max()
        return Fixed(value, 1 / spread, -samples.mean(axis=0) / spread, samples)
