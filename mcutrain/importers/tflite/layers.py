"""TFLite Micro's int8 layers as operations of a program, with every factor found as it does."""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
import tflite

from mcutrain.importers.tensors import UnsupportedError, reduced_last
from mcutrain.importers.tflite import geometry
from mcutrain.importers.tflite.curves import CURVES, exponentials, quantise
from mcutrain.importers.tflite.file import Operator, Tensor
from mcutrain.importers.tflite.movement import Array
from mcutrain.program import q31
from mcutrain.program.operations import (
    LIMIT,
    Add,
    Combine,
    Constant,
    Conv,
    Dense,
    Ints,
    Lookup,
    Pool,
    Reduce,
    Requantise,
    Rescale,
    Softmax,
    Take,
    Value,
    Where,
)

RANGES = {"int8": (-128, 127), "uint8": (0, 255)}

_Activation = tflite.ActivationFunctionType
_CLAMPS = {
    _Activation.NONE: (-np.inf, np.inf),
    _Activation.RELU: (0, np.inf),
    _Activation.RELU_N1_TO_1: (-1, 1),
    _Activation.RELU6: (0, 6),
}


@dataclass(frozen=True, eq=False)
class Held:
    """An activation, whose `value` holds the tensor's integers plus `offset`.

    Hidden tensors are held from 0 to 255. After a ReLU a real 0 is then 0, which kernels can skip.
    """

    tensor: Tensor
    value: Value
    offset: int

    @property
    def zero(self) -> int:
        """What the value holds for a real 0."""
        return self.tensor.zero_point + self.offset

    def with_offset(self, offset: int) -> Value:
        """The same integers, with another offset."""
        if offset == self.offset:
            return self.value
        if isinstance(self.value, Constant):
            return Constant(self.value.values + offset - self.offset)
        return Rescale(self.value, -LIMIT, LIMIT, zero_point=offset - self.offset)

    def at(self, indices: Array) -> "Held":
        """Some of the elements."""
        return replace(self, value=take(self.value, indices))


def unsigned_offset(tensor: Tensor) -> int:
    """The offset with which a tensor is held from 0."""
    return -RANGES[tensor.type][0]


def take(value: Value, indices: Array) -> Value:
    """`Take`, but never of a `Take`, of a constant, or of all elements as they lie."""
    indices = indices.ravel()
    if isinstance(value, Constant):
        return Constant(value.values[indices])
    if isinstance(value, Take):
        return take(value.source, value.indices[indices])
    return value if np.array_equal(indices, np.arange(value.size)) else Take(value, indices)


def _held(operator: Operator, value: Value) -> Held:
    return Held(operator.outputs[0], value, unsigned_offset(operator.outputs[0]))


def _output_range(operator: Operator, offset: int | None = None) -> tuple[int, int, int]:
    """The zero point and the ends of the output as it is held, after any fused activation."""
    result = operator.outputs[0]
    activation = operator.options.get("FusedActivationFunction", _Activation.NONE)
    if activation not in _CLAMPS:
        raise UnsupportedError("its fused activation is none that TFLite Micro applies")
    (least, most), (low, high) = RANGES[result.type], _CLAMPS[activation]
    low, high = max(least, quantise(low, result)), min(most, quantise(high, result))
    offset = unsigned_offset(result) if offset is None else offset
    return result.zero_point + offset, low + offset, high + offset


def convolution(
    operator: Operator, source: Held, weights: Array, bias: Array, margins: Array
) -> Held:
    """An ordinary or a depthwise convolution, of `source` with `margins` of real zeros about it."""
    filters, groups = geometry.filters(operator, weights.astype(np.int64))
    slide = geometry.sliding(operator, filters.shape[1:3])
    factors = float(source.tensor.scale) * operator.input(1).scales.astype(np.float64)
    layer = _Weighted.of(operator, source, filters, bias, factors)
    padding = np.add(slide.padding, margins.T.ravel()).tolist()
    shape, zero = source.tensor.shape[1:3], source.zero if any(padding) else 0
    sums = Conv(source.value, layer.weights, layer.bias, shape, slide.stride, padding, groups, zero)
    return layer.result(operator, sums)


def dense(operator: Operator, source: Held, weights: Array, bias: Array) -> Held:
    """A dense layer. Applied to several rows, it is a convolution of one pixel."""
    stored = operator.input(1)
    if operator.options.get("WeightsFormat"):
        raise UnsupportedError("its weights are shuffled for a phone's processor")
    matrix = weights.astype(np.int64)
    if len(stored.scales) == 1:
        matrix = matrix - stored.zero_point
        factors = (source.tensor.scale * stored.scales).astype(np.float64)
    else:
        factors = float(source.tensor.scale) * stored.scales.astype(np.float64)
    layer = _Weighted.of(operator, source, matrix, bias, factors)
    rows = source.value.size // matrix.shape[1]
    if rows == 1:
        return layer.result(operator, Dense(source.value, layer.weights, layer.bias))
    filters = layer.weights[:, None, None, :]
    return layer.result(operator, Conv(source.value, filters, layer.bias, (rows, 1)))


@dataclass(frozen=True, eq=False)
class _Weighted:
    """A layer's constants, with one row of `weights` and one of each other for each channel."""

    weights: Ints
    bias: Ints
    multiplier: Ints
    shift: Ints

    @classmethod
    def of(
        cls, operator: Operator, source: Held, weights: Ints, bias: Array, factors: Array
    ) -> "_Weighted":
        """`factors` are the scales of the sums. The input's zero point goes into the bias."""
        rows = weights.reshape(len(weights), -1)
        factors = np.broadcast_to(factors / float(operator.outputs[0].scale), len(rows))
        multiplier, shift = np.array([q31.split(factor) for factor in factors.tolist()]).T
        layer = cls(weights, bias.ravel() - source.zero * rows.sum(axis=1), multiplier, shift)
        held = np.add(RANGES[source.tensor.type], source.offset)
        products = rows[:, :, None] * held
        ends = np.stack([products.min(axis=2).sum(axis=1), products.max(axis=2).sum(axis=1)])
        for channel in np.flatnonzero(np.abs(ends).max(axis=0) + np.abs(layer.bias) > LIMIT):
            least, most = ends[:, channel].tolist()
            layer._shrink(int(channel), least, most, _output_range(operator))
        return layer

    def _shrink(self, channel: int, least: int, most: int, output: tuple[int, int, int]) -> None:
        """Give the same results from a smaller bias, for products that sum from least to most.

        A channel that training all but switched off has a tiny scale, and so a bias near 2^31.
        Its result is then constant, or takes one step at some sum.
        """
        zero_point, low, high = output
        bias, multiplier, shift = self.bias[channel], self.multiplier[channel], self.shift[channel]

        def result(products: int) -> int:
            scaled = int(q31.scale(products + bias, multiplier, shift))
            return min(max(scaled, low - zero_point), high - zero_point)

        first, last = result(least), result(most)
        if last > first + 1:
            return  # the proof refuses it
        # With a factor of 2^-places, each result lasts longer than the products can range.
        places = (most - least).bit_length() + 1
        self.multiplier[channel], self.shift[channel] = 2**30, 1 - places
        if first == last:
            self.weights[channel], self.bias[channel], self.shift[channel] = 0, first, 1
            return
        step = bisect_left(range(least, most + 1), last, key=result) + least
        start = bisect_left(
            range(-LIMIT, LIMIT), last, key=lambda x: int(q31.scale(x, 2**30, 1 - places))
        )
        self.bias[channel] = start - LIMIT - step

    def result(self, operator: Operator, sums: Value) -> Held:
        """The layer's output, from its sums."""
        multiplier, shift = self.multiplier, self.shift
        if not np.ptp(multiplier) and not np.ptp(shift):
            multiplier, shift = multiplier[:1], shift[:1]
        return _held(operator, Requantise(sums, multiplier, shift, *_output_range(operator)))


def _operands(operator: Operator, sides: list[Held]) -> list[Held]:
    """Two operands, of which the shorter can be repeated to give the output's shape."""
    shape = operator.outputs[0].shape
    indices = [geometry.broadcast(side.tensor.shape, shape) for side in sides]
    if max(map(len, indices)) < operator.outputs[0].size:
        indices[0] = np.resize(indices[0], shape)
    return [side.at(each) for side, each in zip(sides, indices, strict=True)]


def add(operator: Operator, sides: list[Held]) -> Held:
    """An addition or a subtraction."""
    left, right = _operands(operator, sides)
    scales = [float(side.tensor.scale) for side in sides]
    common = 2 * max(scales)
    last = common / (2**Add.HEADROOM * float(operator.outputs[0].scale))
    factors = [q31.split(each) for each in (scales[0] / common, scales[1] / common, last)]
    multipliers, shifts = zip(*factors, strict=True)
    constants = (left.zero, right.zero), multipliers, shifts, *_output_range(operator)
    return _held(operator, Add(left.value, right.value, *constants, operator.kind == "SUB"))


def multiply(operator: Operator, sides: list[Held]) -> Held:
    """A product, element by element."""
    left, right = sorted(_operands(operator, sides), key=lambda side: -side.value.size)
    scales = [float(tensor.scale) for tensor in (left.tensor, right.tensor, operator.outputs[0])]
    multiplier, shift = q31.split(scales[0] * scales[1] / scales[2])
    centred = [side.with_offset(-side.tensor.zero_point) for side in (left, right)]
    products = Combine("multiply", *centred)
    return _held(operator, Requantise(products, multiplier, shift, *_output_range(operator)))


def prelu(operator: Operator, sides: list[Held]) -> Held:
    """A leaky ReLU whose slopes are a tensor."""
    source = sides[0]
    factor = q31.split(float(source.tensor.scale) / float(operator.outputs[0].scale))
    centred = source.with_offset(-source.tensor.zero_point)
    above = Requantise(centred, *factor, *_output_range(operator))
    is_above = Combine("at_least", source.value, Constant(source.zero))
    return _held(operator, Where(is_above, above, multiply(operator, sides).value))


def extreme(operator: Operator, sides: list[Held]) -> Held:
    """The greater or the lesser of two tensors, which TFLite Micro compares as they are."""
    offset = unsigned_offset(operator.outputs[0])
    left, right = (side.with_offset(offset) for side in _operands(operator, sides))
    return _held(operator, Combine("max" if operator.kind == "MAXIMUM" else "min", left, right))


def pool(operator: Operator, source: Held) -> Held:
    """A pool works on the integers, whatever their zero point."""
    slide = geometry.pool_sliding(operator)
    layout = slide.shape, slide.window, slide.stride, slide.padding
    value: Value
    if operator.kind == "MAX_POOL_2D":
        value = Pool("max", source.value, *layout)
    else:
        value = Pool("mean", source.value, *layout, centre=source.offset)
    _, low, high = _output_range(operator, source.offset)
    if value.bounds.low.min() < low or value.bounds.high.max() > high:
        value = Rescale(value, low, high)
    return Held(operator.outputs[0], value, source.offset)


def reduction(operator: Operator, source: Held, axes: Array) -> Held:
    """A mean, a sum, or the greatest or the least along some axes."""
    order, length, channels = reduced_last(source.tensor.shape, axes)
    ordered, result = take(source.value, order), operator.outputs[0]
    if operator.kind in ("REDUCE_MAX", "REDUCE_MIN"):
        value = Reduce("max" if operator.kind == "REDUCE_MAX" else "min", ordered, length, channels)
        return Held(result, value, source.offset)
    multiplier, shift = q31.split(float(source.tensor.scale) / float(result.scale))
    if operator.kind == "MEAN":
        places = min(length.bit_length() - 1, 31 + shift)
        multiplier, shift = (multiplier << places) // length, shift - places
    sums: Value = Reduce("sum", ordered, length, channels)
    if source.zero:
        sums = Combine("subtract", sums, Constant(source.zero * length))
    return _held(operator, Requantise(sums, multiplier, shift, *_output_range(operator)))


def curve(operator: Operator, source: Held) -> Held:
    """An activation, or a change of scale or type, as a table of all 256 results."""
    result = operator.outputs[0]
    least, most = RANGES[source.tensor.type]
    integers = np.arange(least, most + 1)
    centred = integers - source.tensor.zero_point
    table = CURVES[operator.kind](operator, source.tensor, result, centred)
    table = table.clip(*RANGES[result.type])
    if not np.ptp(table - integers):  # only the offset changes
        return Held(result, source.value, source.offset - int(table[0] - least))
    table += unsigned_offset(result)
    return _held(operator, Lookup(source.value, table, least + source.offset))


def softmax(operator: Operator, source: Held) -> Held:
    """Probabilities along the last axis."""
    table = exponentials(operator.options.get("Beta", 0.0), source.tensor)
    return _held(operator, Softmax(source.value, table, source.tensor.shape[-1]))
