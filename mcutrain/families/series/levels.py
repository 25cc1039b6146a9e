"""The units that a forecast works in: readings as wide integers, and curves over them.

A level keeps all of a reading's resolution and 32 times its usual size, and only differences
between levels are narrowed. That is why a trend can leave the training range.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mcutrain.model.columns import Feature
from mcutrain.program import simulator
from mcutrain.program.fixedpoint import expanded, tabulate
from mcutrain.program.operations import (
    LIMIT,
    MISSING,
    Compand,
    Floats,
    Input,
    Ints,
    Join,
    Lookup,
    Rescale,
    Take,
    Value,
)

MAX_LEVEL = LIMIT // 2
_USUAL_BITS = 24
_HEADROOM = 32
_REACH_BITS = 4
_CURVED_TOP = 2**15 - 1
_LINEAR_OCTAVES = 7  # below the usual size, where a curve's table stops following the octaves

SHAPES: dict[str, Callable[[Floats], Floats]] = {
    # Each is odd and keeps rising, so a reading may change sign or leave the range.
    "cbrt": np.cbrt,
    "log": lambda share: np.arcsinh(share * 64),
    "logistic": lambda share: np.tanh(share) + share / 16,
}


def part(value: Value, indices: Sequence[int] | Ints) -> Value:
    """Some elements of `value`, with no step if that is all of them."""
    return value if np.array_equal(indices, np.arange(value.size)) else Take(value, indices)


def joined(parts: Sequence[Value]) -> Value:
    """`parts` one after another, with no step if there is only one."""
    return parts[0] if len(parts) == 1 else Join(parts)


@dataclass(frozen=True, eq=False)
class Levels:
    """A level is `(raw - offset) * gain`. A target's offset is 0, so its level is an output. The
    other columns are 0 at their usual value, which is what a reset leaves in their place."""

    offset: Ints
    gain: Ints
    usual: Ints

    @classmethod
    def of(cls, features: Sequence[Feature], raw: Ints, targets: Sequence[int]) -> "Levels":
        """The levels for columns of raw training readings."""
        offset, gain, usual = np.full((3, len(features)), -1)
        for index, feature in enumerate(features):
            values = raw[:, index][raw[:, index] != MISSING].astype(np.int64)
            gain[index] = 1
            if not feature.categories and len(values):
                usual[index] = np.median(values).clip(-MAX_LEVEL, MAX_LEVEL)
                offset[index] = 0 if index in targets else usual[index]
                size = int(usual_size(values - offset[index]))
                gain[index] <<= max(_USUAL_BITS - size.bit_length(), 0)
        return cls(offset, gain, usual)

    def lower(self, raw: Value) -> Rescale:
        """The levels of raw readings. A missing one gets the usual level."""
        reach, missing = MAX_LEVEL // self.gain, (self.usual - self.offset) * self.gain
        low, high = self.offset - reach, self.offset + reach
        return Rescale(raw, low, high, self.offset, multiplier=self.gain, missing=missing)


def usual_size(values: Ints | Floats) -> float:
    """The largest magnitude, unless that is a wild one, and at least 1."""
    sizes = np.abs(values[values != 0])
    if not len(sizes):
        return 1.0
    return float(max(min(sizes.max(), 4 * np.quantile(sizes, 0.98, method="lower")), 1))


class Curve:
    """One of `SHAPES` from a column's levels to 16 bits, and the way back."""

    def __init__(self, shape: str, levels: Ints) -> None:
        self._origin = int(np.median(levels)) if shape == "logistic" else 0
        size = max(int(usual_size(levels - self._origin)), 2**12)
        reach = max(min(size * _HEADROOM, MAX_LEVEL - abs(self._origin)), size)
        # A round reach puts a knot of the table on each power of two, where `Compand` bends.
        spare_bits = reach.bit_length() - _REACH_BITS
        self._reach = reach >> spare_bits << spare_bits
        self._precision = size.bit_length() - _LINEAR_OCTAVES
        top = SHAPES[shape](np.array([self._reach / size]))

        def curve(companded: Floats) -> Floats:
            curved = SHAPES[shape](expanded(companded, self._precision) / size) / top
            return (curved * _CURVED_TOP).clip(-_CURVED_TOP, _CURVED_TOP)

        self._table = tabulate(self._companded(Input(1)), curve, segments=512)

    def forward(self, levels: Value) -> Value:
        """The curve of each level."""
        table = self._table
        return Lookup(self._companded(levels), table.table, table.start, table.shift)

    def backward(self, curved: Value) -> Value:
        """The level that each point of the curve stands for."""
        table = self._table
        companded = table.start + (np.arange(len(table.table)) << table.shift) * 1.0
        knots = expanded(companded, self._precision).clip(-self._reach, self._reach)
        # Coarser entries leave room for the interpolation's product.
        unit = 1 << max(self._reach.bit_length() - 22, 0)
        points = np.arange(-(2**15), 2**15 + 1, 256)
        entries = np.rint(np.interp(points, table.table, knots) / unit)
        found = Lookup(curved, entries, points[0], 8)
        return Rescale(found, entries[0], entries[-1], multiplier=unit, zero_point=self._origin)

    def _companded(self, levels: Value) -> Value:
        low, high = self._origin - self._reach, self._origin + self._reach
        return Compand(Rescale(levels, low, high, self._origin), self._precision)


@dataclass(frozen=True, eq=False)
class Curves:
    """The curve for each target column, or none at all, in readings of `channels` columns."""

    channels: int
    by_column: dict[int, Curve]

    def forward(self, levels: Value) -> Value:
        """One reading or a window of them, with the curves applied."""
        if not self.by_column:
            return levels
        places = np.arange(levels.size).reshape(-1, self.channels)
        plain = np.delete(places, list(self.by_column), axis=1).ravel()
        groups = [places[:, column] for column in self.by_column]
        parts = [
            curve.forward(part(levels, group))
            for curve, group in zip(self.by_column.values(), groups, strict=True)
        ]
        rest = [part(levels, plain)] if len(plain) else []
        return part(joined(parts + rest), np.argsort(np.concatenate([*groups, plain])))

    def backward(self, forecast: Value) -> Value:
        """The levels for a forecast, which holds each target's steps in turn."""
        if not self.by_column:
            return forecast
        groups = np.arange(forecast.size).reshape(len(self.by_column), -1)
        pairs = zip(self.by_column.values(), groups, strict=True)
        return joined([curve.backward(part(forecast, group)) for curve, group in pairs])


def computed(build: Callable[[Value], Value], rows: Ints) -> Ints:
    """What the steps that `build` makes give for rows of levels."""
    source = Rescale(Input(rows.shape[1]), -MAX_LEVEL, MAX_LEVEL)
    return simulator.trace([build(source)], rows)[0]
