"""The transforms of the levels that a forecast works in, such as the logarithm, and back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcutrain.program import simulator
from mcutrain.program.fixedpoint import expanded, tabulate
from mcutrain.program.operations import (
    Compand,
    Floats,
    Input,
    Ints,
    Lookup,
    Rescale,
    Value,
)
from mcutrain.program.operations.vectors import joined, part
from mcutrain.quantise.levels import HEADROOM, MAX_LEVEL, robust_peak

_REACH_BITS = 4
_CURVED_TOP = 2**15 - 1
_LINEAR_OCTAVES = 7  # below the peak, where a curve's table stops following the octaves

SHAPES: dict[str, Callable[[Floats], Floats]] = {
    # Each is odd and keeps rising, so a reading may change sign or leave the range.
    "cbrt": np.cbrt,
    "log": lambda share: np.arcsinh(share * 64),
    "logistic": lambda share: np.tanh(share) + share / 16,
}


class Transform:
    """One of `SHAPES` from a column's levels to 16 bits, and the way back."""

    def __init__(self, shape: str, levels: Ints) -> None:
        self._origin = int(np.median(levels)) if shape == "logistic" else 0
        size = max(int(robust_peak(levels - self._origin)), 2**12)
        reach = max(min(size * HEADROOM, MAX_LEVEL - abs(self._origin)), size)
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
class Transforms:
    """The curve for each target column, or none at all, in readings of `channels` columns."""

    channels: int
    by_column: dict[int, Transform]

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
