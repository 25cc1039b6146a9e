"""The first steps of every model: from raw readings to narrow integers that a family can use.

There is one `Scaler`. What differs between families is its `Policy`, which fits each column's
range and says what the integers stand for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mcutrain.model.columns import Feature, Readings, encode
from mcutrain.nn.graph import NARROW, Matrix
from mcutrain.options import option
from mcutrain.program import simulator
from mcutrain.program.operations import Combine, Constant, Floats, Input, Ints, Rescale, Take, Value
from mcutrain.program.operations.vectors import joined
from mcutrain.quantise.pca import fit_projection
from mcutrain.quantise.tensor import QuantisedTensor

_SAMPLED_ROWS = 4000  # shows each unit's range to a few parts in 10,000, and lowers in a blink
_SAMPLED_OF_EACH_KIND = 20  # so that the units which only a rare class wakes get their range
_BATCH_ROWS = 2**15  # bounds the integers held beside the matrix


@dataclass(frozen=True, kw_only=True)
class ScalingOptions:
    """Options for a family that uses a `Scaler`."""

    pca: int | None = option(None, "Keep this many principal components.", kind=int, low=1)


@dataclass(frozen=True, eq=False)
class Scaled:
    """A policy's answer. `value` holds an integer for each column.

    A family is given the `kept` columns (by default all), and then a one-hot input, 0 or `hot`, for
    each (column, code) in `labels`. Those integers, times `scale` plus `offset`, are its real
    inputs. Without a `scale`, the real inputs are standardised.
    """

    value: Rescale
    scale: Floats | None = None
    offset: Floats | float = 0.0
    kept: Ints | None = None
    labels: Sequence[tuple[int, int]] = ()
    hot: int = 1


class Policy(Protocol):
    """A way to scale inputs, already fitted to the training rows."""

    def scaled(self, raw: Input, bits: int) -> Scaled:
        """The raw inputs in about `bits` bits. A missing reading gets a stand-in."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """`scaled` ends a program's `scale` stage, and a family builds on `tensor`."""

    features: tuple[Feature, ...]
    scaled: Value
    tensor: QuantisedTensor

    def integers(self, readings: Readings) -> Ints:
        """What `tensor.value` holds on a device for rows in sensor units."""
        return simulator.trace([self.tensor.value], encode(self.features, readings))[0]

    def matrix(self, readings: Readings) -> Matrix:
        """The real numbers that `integers` stand for."""
        matrix = np.empty((len(readings), self.tensor.value.size), np.float32)
        for start in range(0, len(readings), _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            matrix[rows] = self.tensor.to_reals(self.integers(readings[rows]))
        return matrix


def calibration_rows(rows: int, kinds: NDArray[Any] | None = None) -> NDArray[np.intp]:
    """Which of so many rows to calibrate on. They include some of each kind, however rare."""
    shuffled = np.random.default_rng(0).permutation(rows)
    if kinds is None:
        return np.sort(shuffled[:_SAMPLED_ROWS])
    by_kind = shuffled[np.argsort(kinds[shuffled], kind="stable")]
    ranks = np.arange(rows) - np.searchsorted(kinds[by_kind], kinds[by_kind])
    return np.union1d(shuffled[:_SAMPLED_ROWS], by_kind[ranks < _SAMPLED_OF_EACH_KIND])


class Scaler:
    """Input scaling by a `policy`, at any width, and then principal `components` if asked for.

    `samples` are the rows in sensor units that all later lowering calibrates on.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        policy: Policy,
        samples: Readings,
        components: int | None = None,
    ) -> None:
        self.features, self._policy = tuple(features), policy
        self._raw = encode(self.features, samples)
        self._project: Callable[[QuantisedTensor, int], QuantisedTensor] | None = None
        if components is not None:
            self._project = fit_projection(self.inputs().tensor, components)

    def inputs(self, bits: int = NARROW, further: Readings | None = None) -> Inputs:
        """The scaled inputs. They stand for the same real numbers, whatever their `bits`.

        `further` rows join the samples that lowering calibrates on, and change no scale here.
        """
        scaled = self._policy.scaled(Input(self._raw.shape[1]), bits)
        value = _expanded(scaled)
        samples = simulator.trace([value], self._raw)[0]
        if scaled.scale is None:
            tensor = _standardised(value, samples, scaled)
        else:
            offset = np.zeros_like(scaled.scale) + scaled.offset
            tensor = QuantisedTensor(value, scaled.scale, offset, samples)
        if further is not None:
            more = simulator.trace([value], encode(self.features, further))[0]
            tensor = replace(tensor, samples=np.vstack([samples, more]))
        if self._project:
            tensor = self._project(tensor, bits)
        return Inputs(self.features, scaled.value, tensor)


def _expanded(scaled: Scaled) -> Value:
    """The kept columns, and then the one-hot labels."""
    parts: list[Value] = []
    if scaled.kept is None:
        parts.append(scaled.value)
    elif len(scaled.kept):
        parts.append(Take(scaled.value, scaled.kept))
    if scaled.labels:
        columns, codes = np.transpose(scaled.labels)
        matches = Combine("equal", Take(scaled.value, columns), Constant(codes))
        parts.append(Rescale(matches, 0, 1, multiplier=scaled.hot))
    return joined(parts)


def _standardised(value: Value, samples: Ints, scaled: Scaled) -> QuantisedTensor:
    span = np.maximum(value.bounds.high - value.bounds.low, 1)
    # A column that is seldom set must not be magnified into a huge one.
    spread = np.maximum(samples.std(axis=0), span / 10)
    spread[value.size - len(scaled.labels) :] = scaled.hot / 2
    # Nor may the idle weights of a constant column set the scale of their rows.
    spread[value.bounds.low == value.bounds.high] = 1000 * spread.max()
    return QuantisedTensor(value, 1 / spread, -samples.mean(axis=0) / spread, samples)
