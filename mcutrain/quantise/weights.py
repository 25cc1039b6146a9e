"""Rounding a layer's weights to integers, on a device and in the forward pass that imitates it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mcutrain.nn.convolution import Conv, to_planes
from mcutrain.nn.graph import NARROW, Input, Matrix
from mcutrain.nn.layers import Dense, Weighted
from mcutrain.program import operations
from mcutrain.program.operations import LIMIT, BoundsError, Floats, Ints, Value
from mcutrain.quantise.tensor import TINY, QuantisedTensor

# The step that rounds Gaussian weights with the least error, in standard deviations (Max, 1960).
# The 2-bit codes -3, -1, 1 and 3 lie two steps apart.
_BEST_STEP = {2: 0.498, 4: 0.335}


def weight_codes(weights: Matrix, bits: int, per_tensor: bool = False) -> tuple[Matrix, Matrix]:
    """Whole numbers and a column of steps, one per row or for all, whose product is `weights`."""
    axis = None if per_tensor else 1
    top = 3 if bits == 2 else 2 ** (bits - 1) - 1
    steps = np.abs(weights).max(axis=axis, keepdims=True) / np.float32(top)
    if bits in _BEST_STEP:
        unpruned = np.count_nonzero(weights, axis=axis, keepdims=True).clip(1).astype(np.float32)
        spread = np.sqrt(np.square(weights).sum(axis=axis, keepdims=True) / unpruned)
        steps = np.minimum(steps, np.float32(_BEST_STEP[bits]) * spread)
    steps = np.maximum(steps, np.float32(TINY))
    codes = weights / steps
    codes = 2 * np.floor(codes / 2) + 1 if bits == 2 else np.rint(codes)
    return codes.clip(-8 if bits == 4 else -top, top), steps


@dataclass(frozen=True, eq=False)
class FakeQuantiser:
    """Gives the real numbers that a device's weights stand for.

    A device's weights have the scale of their input folded in, so that is how they are rounded.
    """

    bits: int
    per_tensor: bool
    input_scale: Matrix

    def __call__(self, weights: Matrix) -> Matrix:
        codes, steps = weight_codes(weights * self.input_scale, self.bits, self.per_tensor)
        return codes * steps / self.input_scale


def fake_quantised(layer: Weighted, source: QuantisedTensor | None = None) -> Weighted:
    """The layer with its weights rounded as on `source`, or as on inputs that share one scale."""
    scale = np.ones(1)
    if isinstance(layer, Conv) and source is not None:
        scale = _for_each_weight(layer, _with_zero_padding(layer, source).scale)
    elif source is not None:
        scale = source.element_scale
    quantiser = FakeQuantiser(layer.bits, layer.per_tensor, scale.astype(np.float32))
    return replace(layer, fake_quantise=quantiser)


def lower_dense(layer: Dense, source: QuantisedTensor) -> QuantisedTensor:
    """A dense layer's sums. It absorbs a projection before it if that takes fewer weights."""
    if source.linear_in and layer.bits >= NARROW:
        origin, matrix, shift = source.linear_in
        weights = layer.weights.values
        if len(weights) * matrix.shape[1] <= matrix.size + weights.size:
            bias = layer.bias.values + weights @ shift
            return weighted_sums(origin, weights @ matrix, bias, layer.bits, layer.per_tensor)
    return _lower(
        layer,
        source,
        lambda codes, bias: operations.Dense(source.value, codes, bias),
        (source.samples.mean(axis=0), source.element_scale, source.element_offset),
    )


def weighted_sums(
    source: QuantisedTensor,
    weights: Matrix | Floats,
    bias: Matrix | Floats,
    bits: int = NARROW,
    per_tensor: bool = False,
) -> QuantisedTensor:
    """`weights @ source + bias`, for weights that belong to no graph."""
    layer = Dense.of(Input((source.value.size,)), weights, bias, bits, per_tensor)
    return lower_dense(layer, source)


def lower_conv(layer: Conv, source: QuantisedTensor) -> QuantisedTensor:
    """A convolution's sums, on a source with one scale for all pixels or one for each channel."""
    source, window, shape = _with_zero_padding(layer, source), layer.window, layer.source.shape
    mean = window.padded(to_planes(source.samples.mean(axis=0)[None], shape))
    patch = np.ravel([pixels.mean(axis=(0, 1)) for _, _, pixels in window.taps(mean)])

    def convolution(codes: Ints, bias: Ints) -> Value:
        filters = codes.reshape(len(codes), *window.size, -1)
        return operations.Conv(
            source.value, filters, bias, shape[:2], window.stride, window.padding, layer.groups
        )

    mean_input, scale, offset = (
        _for_each_weight(layer, each)
        for each in (patch.astype(np.float64), source.scale, source.offset)
    )
    return _lower(layer, source, convolution, (mean_input, scale, offset))


def _with_zero_padding(layer: Conv, source: QuantisedTensor) -> QuantisedTensor:
    """A device pads with the integer 0, which must stand for a real 0."""
    return source.narrowed() if any(layer.window.padding) and source.offset.any() else source


def _for_each_weight(layer: Conv, numbers: Floats) -> Floats:
    """Numbers that repeat along a patch, as one row for all filters, or a row for each."""
    taps = layer.window.size[0] * layer.window.size[1]
    patch = np.resize(numbers, taps * layer.source.shape[2])
    if layer.groups == 1:
        return patch
    by_group = patch.reshape(taps, layer.groups, -1).swapaxes(0, 1).reshape(layer.groups, -1)
    return by_group.repeat(layer.shape[2] // layer.groups, axis=0)


def _lower(
    layer: Weighted,
    source: QuantisedTensor,
    operation: Callable[[Ints, Ints], Value],
    inputs: tuple[Floats, Floats, Floats],
) -> QuantisedTensor:
    """Lower to `operation(weights, bias)`, with fewer bits if a sum could overflow.

    `inputs` are the mean, the scale and the offset of what each weight multiplies. The bias makes
    up for what rounding the weights does to that mean.
    """
    mean_input, scale, offset = inputs
    input_scale = scale.astype(np.float32)
    if isinstance(layer.fake_quantise, FakeQuantiser):  # keep the very codes that were tuned
        input_scale = layer.fake_quantise.input_scale
    folded = layer.weights.values * input_scale
    mean_sums = _sums(layer.effective_weights(), mean_input * scale + offset) + layer.bias.values
    for bits in range(layer.bits, 1, -1):
        codes, steps = weight_codes(folded, bits, layer.per_tensor)
        # A row of vanishing weights takes a coarser step, so that its bias fits.
        least = np.abs(mean_sums) / (LIMIT // 4)
        step = np.maximum(steps[:, 0], least.max() if layer.per_tensor else least)
        weights = np.rint(codes * (steps / step[:, None])).astype(np.int64)
        bias = np.rint(mean_sums / step - _sums(weights, mean_input)).astype(np.int64)
        try:
            return source.then(operation(weights, bias), np.resize(step, len(weights)))
        except BoundsError:
            continue
    raise BoundsError("a layer has too many inputs: its sums could exceed 2^30.")


def _sums(weights: Matrix | Ints, inputs: Floats) -> Floats:
    """Each row of weights times the one row of inputs, or times its own."""
    sums: Floats = weights @ inputs if inputs.ndim == 1 else (weights * inputs).sum(axis=1)
    return sums
