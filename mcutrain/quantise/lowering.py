"""Lowering: each node of a float graph as program values, calibrated on the integers before it.

A family with a node of its own adds a rule with `@lower_node.register`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Literal

import numpy as np

from mcutrain.nn.activations import Identity, PiecewiseLinear, Relu, Sigmoid
from mcutrain.nn.branches import Add, Concatenate, Multiply, View
from mcutrain.nn.convolution import Conv, Pool
from mcutrain.nn.graph import NARROW, Graph, Matrix, Node
from mcutrain.nn.layers import Dense, Dropout, Weighted
from mcutrain.program import operations
from mcutrain.program.fixedpoint import tabulate
from mcutrain.program.operations import (
    Combine,
    Constant,
    Floats,
    Join,
    Lookup,
    Reduce,
    Rescale,
    Take,
    Value,
)
from mcutrain.quantise import weights
from mcutrain.quantise.tensor import HEADROOM, WIDE, QuantisedTensor, merged

Sources = Sequence[QuantisedTensor]

# A smooth curve in so many straight pieces errs by less than a step of 8 bits, or of 12.
_NARROW_SEGMENTS, _WIDE_SEGMENTS = 64, 512
_TABLE_REACH = 2**13  # of a table's source either side of 0: 32 steps a piece even when wide
_MOST_PADDED_VALUES = 4096  # a padded copy takes two bytes of flash and one of RAM for each
_OPERAND_TOP = 2**14 - 1  # so that a sum of two is an int16, and a product is within the limit
_LEAST_GAIN = 1e-4  # of the shift. With less an element counts as constant, and offsets stay small


def lower(graph: Graph, inputs: QuantisedTensor) -> QuantisedTensor:
    """The graph's outputs as a program value, with each node at its own `bits`."""
    tensors: dict[Node, QuantisedTensor] = {graph.input: inputs}
    last_reader = {source: node for node in graph.nodes for source in node.sources}
    for node in graph.nodes:
        tensors[node] = lower_node(node, [tensors[source] for source in node.sources])
        for source in set(node.sources):
            if last_reader[source] is node:  # its samples can be large
                del tensors[source]
    return tensors[graph.output]


def fake_quantised(graph: Graph, inputs: QuantisedTensor) -> Graph:
    """The graph with the rounded weights and the saturating ReLUs that lowering would give it."""
    tensors: dict[Node, QuantisedTensor] = {graph.input: inputs}

    def imitating(node: Node, _: Node) -> Node:
        sources = [tensors[source] for source in node.sources]
        if isinstance(node, Weighted):
            node = weights.fake_quantised(node, sources[0])
        elif isinstance(node, Relu):
            node = replace(node, ceiling=np.resize(_relu_peaks(node, sources[0]), node.size))
        tensors[node] = lower_node(node, sources)
        return node

    return graph.rewritten(imitating)


@singledispatch
def lower_node(node: Node, sources: Sources) -> QuantisedTensor:
    """One node's results, from those of its sources."""
    raise NotImplementedError(f"no rule lowers a {type(node).__name__}")


@lower_node.register
def _dense(node: Dense, sources: Sources) -> QuantisedTensor:
    return weights.lower_dense(node, sources[0])


@lower_node.register
def _conv(node: Conv, sources: Sources) -> QuantisedTensor:
    return weights.lower_conv(node, sources[0])


@lower_node.register
def _dropout(node: Dropout, sources: Sources) -> QuantisedTensor:
    return sources[0]


@lower_node.register
def _identity(node: Identity, sources: Sources) -> QuantisedTensor:
    return sources[0].narrowed(node.bits, sources[0].peaks(per_tensor=node.per_tensor))


@lower_node.register
def _relu(node: Relu, sources: Sources) -> QuantisedTensor:
    peaks = _relu_peaks(node, sources[0]) if node.ceiling is None else node.ceiling
    return sources[0].narrowed(node.bits, peaks, signed=False, cap=node.cap)


def _relu_peaks(node: Relu, source: QuantisedTensor) -> Matrix:
    return np.minimum(source.peaks(False, node.per_tensor), np.float32(node.cap))


@lower_node.register
def _sigmoid(node: Sigmoid, sources: Sources) -> QuantisedTensor:
    top, per_unit = 2 ** (node.bits - 1) - 1, 2**node.bits
    reach = 4 if node.bits <= NARROW else 8  # beyond it, tanh is within half a step of its ends
    sums = sources[0].requantised(1 / (per_unit * node.gain), -reach * per_unit, reach * per_unit)
    table = tabulate(sums.value, lambda x: top * np.tanh(x / per_unit), _segments(node))
    return sums.then(table, np.full(len(sums.scale), node.height / top), node.middle)


@lower_node.register
def _piecewise_linear(node: PiecewiseLinear, sources: Sources) -> QuantisedTensor:
    peak = float(np.abs(sources[0].reals).max()) * HEADROOM or 1.0
    sums = sources[0].requantised(peak / _TABLE_REACH, -_TABLE_REACH, _TABLE_REACH)
    table = np.interp(np.linspace(-peak, peak, _segments(node) + 1), node.knots, node.values)
    magnitude_bits = node.bits - 1 if table.min() < 0 else node.bits
    step = np.abs(table).max() / (2**magnitude_bits - 1) or 1.0
    shift = (2 * _TABLE_REACH // _segments(node)).bit_length() - 1
    lookup = Lookup(sums.value, np.rint(table / step), -_TABLE_REACH, shift)
    return sums.then(lookup, np.full(len(sums.scale), step))


def _segments(node: Node) -> int:
    return _NARROW_SEGMENTS if node.bits <= NARROW else _WIDE_SEGMENTS


@lower_node.register
def _pool(node: Pool, sources: Sources) -> QuantisedTensor:
    """A mean stays a sum, and its divisor goes into the scale."""
    source, pooled = sources[0], _pooled(node, sources[0].value)
    if node.kind == "max":
        return source.then(pooled, source.scale, source.offset)
    channels = node.shape[2]
    scale = np.resize(source.scale, channels) / node.divisors.reshape(-1, 1)
    offset = np.resize(source.offset, channels) * (node.pixel_counts / node.divisors).reshape(-1, 1)
    return source.then(pooled, scale.ravel(), offset.ravel()).per_channel(channels)


def _pooled(node: Pool, image: Value) -> Value:
    """Windows that fill the image exactly are two plain reductions, which are quicker."""
    window, (height, width, channels) = node.window, node.source.shape
    kind: Literal["max", "sum"] = "max" if node.kind == "max" else "sum"
    down, across = window.size
    is_tiling = tuple(window.stride) == (down, across) and not any(window.padding)
    if is_tiling and height % down == 0 and width % across == 0:
        for length, run in ((down, width * channels), (across, channels)):
            if length > 1:
                image = Reduce(kind, image, length, run)
        return image
    padded = window.padded_shape(node.source.shape)
    if kind == "max" and any(window.padding) and math.prod(padded) <= _MOST_PADDED_VALUES:
        # A copy of the nearest pixel never changes a maximum, and whole windows are quicker.
        margins = [*zip(window.padding[:2], window.padding[2:], strict=True), (0, 0)]
        indices = np.pad(np.arange(image.size).reshape(node.source.shape), margins, "edge")
        copy = Take(image, indices.ravel())
        return operations.Pool(kind, copy, padded[:2], window.size, window.stride)
    return operations.Pool(kind, image, (height, width), window.size, window.stride, window.padding)


@lower_node.register
def _view(node: View, sources: Sources) -> QuantisedTensor:
    """On a device, only a changed order, a constant or a negative gain costs anything."""
    source, channels = sources[0], node.shape[-1]
    rows = node.moved(lambda array: array.reshape(-1, channels))
    index, gain, shift = rows.index, rows.gain, rows.shift
    scale = source.element_scale[index] * np.abs(gain)
    offset = source.element_offset[index] * gain + shift
    value, is_constant = source.value, np.abs(gain) <= _LEAST_GAIN * np.abs(shift)
    if is_constant.any():
        # A constant is coded like the other elements of its channel, if there are any.
        like = (is_constant.argmin(axis=0), np.arange(channels))
        varies = ~is_constant.all(axis=0)
        spare = np.median(scale[~is_constant]) if varies.any() else 1.0
        scale = np.where(is_constant, np.where(varies, scale[like], spare), scale)
        offset = np.where(is_constant, offset[like], offset)
        gain = np.where(is_constant, np.where(varies, gain[like], 1), gain)
        codes = np.rint((shift - offset) / scale) * np.sign(gain)
        constants, places = np.unique(codes[is_constant], return_inverse=True)
        index = index.copy()
        index[is_constant] = value.size + places
        value = Join([value, Constant(constants)])
    if not np.array_equal(index.ravel(), np.arange(value.size)):
        value = Take(value, index.ravel())
    if (gain < 0).any():
        signs, reach = np.sign(gain), value.bounds.magnitude
        multiplier = signs[0] if (signs == signs[0]).all() else signs.ravel()
        value = Rescale(value, -reach, reach, multiplier=multiplier)
    return source.then(value, scale.ravel(), offset.ravel()).per_channel(channels)


@lower_node.register
def _concatenate(node: Concatenate, sources: Sources) -> QuantisedTensor:
    scale = np.concatenate([each.element_scale for each in sources])
    offset = np.concatenate([each.element_offset for each in sources])
    samples = np.hstack([each.samples for each in sources])
    return QuantisedTensor(Join([each.value for each in sources]), scale, offset, samples)


@lower_node.register
def _add(node: Add, sources: Sources) -> QuantisedTensor:
    """Both parts are brought to one step. That of a narrow part, such as a skip connection, serves
    if it can: the part then needs no requantising."""
    period = math.lcm(*(len(each.scale) for each in sources))
    peaks = [np.resize(each.peaks(per_tensor=node.per_tensor), period) for each in sources]
    largest = np.maximum(*peaks).astype(np.float64)
    steps = [np.resize(each.scale, period) for each in sources if each.fits(node.bits)]
    if not steps:  # a bit more than the results need, since each part is rounded
        steps = [largest / 2**node.bits]
    step = np.maximum(np.min(steps, axis=0), largest / _OPERAND_TOP)
    left, right = (
        _at_step(_repeated(each, period), step, peak)
        for each, peak in zip(sources, peaks, strict=True)
    )
    offset = np.resize(left.offset, period) + np.resize(right.offset, period)
    return merged(Combine("add", left.value, right.value), [left, right], step, offset)


def _repeated(part: QuantisedTensor, size: int) -> QuantisedTensor:
    """A part with at least `size` elements, so that each can have a step of its own."""
    if part.value.size >= size:
        return part
    return part.then(Take(part.value, np.arange(size) % part.value.size), part.scale, part.offset)


def _at_step(part: QuantisedTensor, step: Floats, peaks: Matrix) -> QuantisedTensor:
    if np.allclose(np.resize(part.scale, len(step)), step, rtol=1e-9, atol=0):
        return part
    part = replace(
        part, scale=np.resize(part.scale, len(step)), offset=np.resize(part.offset, len(step))
    )
    top = math.ceil((peaks / step).max())
    return part.requantised(step, -top, top)


@lower_node.register
def _multiply(node: Multiply, sources: Sources) -> QuantisedTensor:
    left, right = (_factor(each, node.bits) for each in sources)
    period = math.lcm(len(left.scale), len(right.scale))
    scale = np.resize(left.scale, period) * np.resize(right.scale, period)
    return merged(Combine("multiply", left.value, right.value), [left, right], scale)


def _factor(part: QuantisedTensor, bits: int) -> QuantisedTensor:
    """A part that is narrow enough to multiply, and whose integer 0 is a real 0."""
    if part.fits(WIDE) and not part.offset.any():
        return part
    if part.fits(WIDE) and (part.peaks() <= part.scale * _OPERAND_TOP).all():
        return part.requantised(part.scale, -_OPERAND_TOP, _OPERAND_TOP)
    return part.narrowed(max(bits, WIDE))
