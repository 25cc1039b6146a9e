"""A dense integer network as a row of genes, and the forward pass of a whole population.

The genes are the device's own weights. Every scale is a power of two and every sum fits the float
type exactly, so BLAS gives the very integers that the simulator gives for `Genome.lower`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mcutrain.errors import McutrainError
from mcutrain.families.genetic.evolution import GeneRanges, Genes
from mcutrain.options import per_layer
from mcutrain.program import fixedpoint
from mcutrain.program.operations import LIMIT, Dense, Floats, Ints, Lookup, Rescale, Value
from mcutrain.program.operations.linear import FLOAT32_IS_EXACT

MAX_GENES = 100_000  # mutation makes no headway among more
_FINEST_ONE = 32  # what stands for 1 in a sum that is ready for its activation, at most
_TABLE_ONE = 64  # the largest power of two that leaves results in an int8
_FRACTION = 16  # centres are whole sixteenths, so that folding them into a bias is exact


@dataclass(frozen=True, eq=False)
class _Saturating:
    """Shift a sum down, clamp it, and look it up in `table` if there is one."""

    low: int
    high: int
    one: float
    table: Floats | None = None

    @classmethod
    def of(cls, function: Callable[[Floats], Floats], reach: float, one: float) -> "_Saturating":
        end = min(math.ceil(reach * one), 127)
        table = np.rint(function(np.arange(-end, end + 1) / one) * _TABLE_ONE)
        return cls(-end, end, _TABLE_ONE, table)

    @property
    def peak(self) -> int:
        return self.high if self.table is None else _TABLE_ONE

    def apply(self, shifted: Genes) -> Genes:
        np.floor(shifted, out=shifted)
        np.clip(shifted, self.low, self.high, out=shifted)
        if self.table is None:
            return shifted
        shifted -= self.low
        return self.table.astype(shifted.dtype).take(shifted.astype(np.intp))

    def lower(self, sums: Value, shift: int) -> Value:
        cut = Rescale(sums, self.low << shift, ((self.high + 1) << shift) - 1, pre_shift=shift)
        return cut if self.table is None else Lookup(cut, self.table, self.low)


@dataclass(frozen=True)
class _Step:
    """1 where a sum is at least 0, and otherwise `below`."""

    below: int
    one: float = 1
    peak: int = 1

    def apply(self, shifted: Genes) -> Genes:
        np.greater_equal(shifted, 0, out=shifted)
        if self.below:
            shifted *= 1 - self.below
            shifted += self.below
        return shifted

    def lower(self, sums: Value, shift: int) -> Value:
        return fixedpoint.step(sums, self.below)


# Each takes the number that stands for 1 in the shifted sum.
ACTIVATIONS: dict[str, Callable[[float], _Saturating | _Step]] = {
    "relu": lambda one: _Saturating(0, 127, one),
    "logistic": lambda one: _Saturating.of(lambda sums: 1 / (1 + np.exp(-sums)), 4, one),
    "tanh": lambda one: _Saturating.of(np.tanh, 2.5, one),
    "linear": lambda one: _Saturating(-127, 127, one),
    "step": lambda one: _Step(0),
    "sign": lambda one: _Step(-1),
}


class _Layer:
    """`units` runs of genes from `start` on: a weight for each input, and then a bias.

    The inputs lie about `centre`, `one` of them stands for 1, and none is larger than `peak`.
    """

    def __init__(
        self, start: int, units: int, bits: int, centre: Floats, one: float, peak: int, name: str
    ) -> None:
        self.inputs, self.units = len(centre), units
        self.genes = slice(start, start + units * (self.inputs + 1))
        self._to_bias = np.append(-centre, one)
        reach = math.ceil(self.inputs * peak + np.abs(self._to_bias).sum())
        self.limit = min((1 << bits - 1) - 1, LIMIT // reach)
        self.peak = self.limit * reach
        # Weights reach about 4, or 2 where they have too few levels for that.
        self.weight_one = max(1 << self.limit.bit_length() >> 2, 4)
        self.sum_one = one * self.weight_one
        self.shift = max(int(self.sum_one / _FINEST_ONE).bit_length() - 1, 0)
        self.activation = ACTIVATIONS[name](self.sum_one / 2**self.shift)

    def split(self, genes: Genes) -> tuple[Genes, Genes]:
        """Each individual's weights (unit, input) and biases (unit, 1), as on a device."""
        own = genes[:, self.genes].reshape(len(genes), self.units, -1)
        return own[..., :-1], np.rint(own @ self._to_bias).astype(genes.dtype)[..., None]


class Genome:
    """The networks of one shape on `source`, whose typical rows are `samples`.

    `widths` are the hidden layers' and then the output's. `bits` is one number, or one per layer.
    """

    def __init__(
        self,
        source: Value,
        samples: Ints,
        widths: Sequence[int],
        activation: str = "relu",
        bits: Sequence[int] = (8,),
    ) -> None:
        bits = per_layer(bits, len(widths))
        count = sum(units * (inputs + 1) for inputs, units in pairwise((source.size, *widths)))
        if count > MAX_GENES:
            raise McutrainError(
                f"the network has {count:,} weights, and the genetic algorithm takes up to "
                f"{MAX_GENES:,}. Use smaller layers, or backprop."
            )
        self._source = source
        # Centred inputs of about unit spread let one size of mutation suit every layer.
        spread = math.sqrt(max(float(samples.var(axis=0).mean()), 1 / _FRACTION))
        self.input_one = 2.0 ** round(math.log2(spread))
        centre = np.rint(samples.mean(axis=0) * _FRACTION) / _FRACTION
        start, one, peak = 0, self.input_one, max(source.bounds.magnitude, 1)
        self._layers: list[_Layer] = []
        for units, width in zip(widths, bits, strict=True):
            layer = _Layer(start, units, width, centre, one, peak, activation)
            self._layers.append(layer)
            start, centre = layer.genes.stop, np.zeros(units)
            one, peak = layer.activation.one, layer.activation.peak
        exact = max(layer.peak for layer in self._layers) <= FLOAT32_IS_EXACT
        self._type: type[np.floating] = np.float32 if exact else np.float64
        self.output_one = self._layers[-1].sum_one
        self.ranges = self._gene_ranges()

    def _gene_ranges(self) -> GeneRanges:
        sizes = [layer.units * (layer.inputs + 1) for layer in self._layers]
        groups, first = [], 0
        for layer in self._layers:
            own = first + np.repeat(np.arange(layer.units), layer.inputs + 1)
            if layer is self._layers[-1] and first:
                # A hidden unit is only of use with its weights to the outputs.
                own = first - layer.inputs + np.tile(np.arange(layer.inputs + 1), layer.units)
            groups.append(own)
            first += layer.units
        per_layer = [(layer.limit, layer.weight_one, layer.inputs**-0.5) for layer in self._layers]
        limit, one, spread = np.repeat(np.array(per_layer, np.float32).T, sizes, axis=1)
        return GeneRanges(limit, one, spread, np.concatenate(groups))

    def inputs(self, rows: Ints) -> Genes:
        """Values of the source (..., row, input), as `forward` takes them (..., input, row)."""
        return np.ascontiguousarray(rows.swapaxes(-1, -2), self._type)

    def forward(self, genes: Genes, inputs: Genes) -> Genes:
        """Raw outputs (individual, output, row), for shared inputs or each individual's own."""
        genes = genes.astype(self._type, copy=False)
        for layer in self._layers[:-1]:
            weights, bias = (part * 2.0**-layer.shift for part in layer.split(genes))
            inputs = layer.activation.apply(_sums(weights, bias, inputs))
        return _sums(*self._layers[-1].split(genes), inputs)

    def lower(self, genes: Genes) -> Dense:
        """The steps that compute one individual's outputs on a device."""
        value = self._source
        for layer in self._layers:
            weights, bias = layer.split(genes[None].astype(self._type))
            sums = Dense(value, weights[0], bias.ravel())
            value = layer.activation.lower(sums, layer.shift)
        return sums


def _sums(weights: Genes, bias: Genes, inputs: Genes) -> Genes:
    if inputs.ndim == 2:  # one large product is much faster than one for each individual
        sums = (weights.reshape(-1, len(inputs)) @ inputs).reshape(*weights.shape[:2], -1)
    else:
        sums = weights @ inputs
    sums += bias
    return sums
