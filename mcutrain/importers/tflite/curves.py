"""What TFLite Micro's activations give for each 8-bit input, so that each can be a table.

Every function takes the input's integers less their zero point. Where TFLite Micro works a factor
out in float32 and not in double, so does this.
"""

from collections.abc import Callable

import numpy as np

from mcutrain.importers.tensors import UnsupportedError
from mcutrain.importers.tflite.file import Operator, Tensor
from mcutrain.program import q31
from mcutrain.program.q31 import Wide

Curve = Callable[[Operator, Tensor, Tensor, Wide], Wide]

_CURVE_INTEGER_BITS, _SOFTMAX_INTEGER_BITS = 4, 5
_INT16 = -(2**15), 2**15 - 1


def quantise(real: float, tensor: Tensor) -> int:
    """The integer for a real number, before it is saturated."""
    steps = float(np.clip(np.float32(real) / tensor.scale, -(2.0**31), 2.0**31))
    return tensor.zero_point + int(np.copysign(np.floor(abs(steps) + 0.5), steps))


def _scaled(centred: Wide, factor: float | np.float32) -> Wide:
    multiplier, shift = q31.split(float(factor))
    if shift > 22:  # 255 << 23 would overflow in TFLite Micro
        raise UnsupportedError("the scales of its input and its output are too far apart")
    return q31.scale(centred, multiplier, shift)


def _requantise(operator: Operator, source: Tensor, result: Tensor, centred: Wide) -> Wide:
    return _scaled(centred, float(source.scale) / float(result.scale)) + result.zero_point


def _relu(operator: Operator, source: Tensor, result: Tensor, centred: Wide) -> Wide:
    return np.maximum(_scaled(centred, source.scale / result.scale), 0) + result.zero_point


def _relu6(operator: Operator, source: Tensor, result: Tensor, centred: Wide) -> Wide:
    """TFLite Micro only clamps here, whatever the output's scale."""
    return (centred + source.zero_point).clip(source.zero_point, quantise(6, source))


def _leaky_relu(operator: Operator, source: Tensor, result: Tensor, centred: Wide) -> Wide:
    slope = source.scale * np.float32(operator.options.get("Alpha", 0)) / result.scale
    below = _scaled(centred, abs(slope)) * (-1 if slope < 0 else 1)
    above = _scaled(centred, source.scale / result.scale)
    return np.where(centred < 0, below, above) + result.zero_point


def _elu(operator: Operator, source: Tensor, result: Tensor, centred: Wide) -> Wide:
    reals = centred.astype(np.float32) * source.scale
    powers = np.exp(np.minimum(reals, 0).astype(np.float64)).astype(np.float32)
    steps = np.where(reals < 0, powers - 1, reals) * (1 / result.scale)
    rounded = np.trunc(steps.astype(np.float64) + np.copysign(0.5, steps)).clip(*_INT16)
    return np.asarray(rounded + result.zero_point, np.int64)


def _as_fixed_point(centred: Wide, step: float, integer_bits: int) -> tuple[Wide, int]:
    """`centred * step` in fixed point, and the radius within which that does not overflow."""
    one = 1 << (31 - integer_bits)
    multiplier, shift = q31.split(min(step * one, q31.ONE))
    if shift < 0:
        raise UnsupportedError("its input's scale is too small")
    radius = (((1 << integer_bits) - 1) * one) >> shift
    return q31.scale(centred.clip(-radius, radius), multiplier, shift), radius


def _logistic(operator: Operator, source: Tensor, result: Tensor, centred: Wide) -> Wide:
    x, radius = _as_fixed_point(centred, float(source.scale), _CURVE_INTEGER_BITS)
    above = q31.one_over_one_plus(q31.exp(-np.abs(x), _CURVE_INTEGER_BITS))
    share = np.select([x > 0, x < 0], [above, q31.ONE - above], 2**30)
    inside = q31.shift_right(share, 23) - 128
    return np.select([centred <= -radius, centred >= radius], [-128, 127], inside)


def _tanh(operator: Operator, source: Tensor, result: Tensor, centred: Wide) -> Wide:
    x, radius = _as_fixed_point(centred, float(source.scale), _CURVE_INTEGER_BITS)
    power = q31.exp(-np.abs(x), _CURVE_INTEGER_BITS + 1)  # the same bits, read as 2x
    size = np.minimum(4 * (q31.two_over_one_plus(power) - 2**29), q31.ONE)
    inside = q31.shift_right(np.sign(x) * size, 24)
    return np.select([centred <= -radius, centred >= radius], [-128, 127], inside)


def _hard_swish(operator: Operator, source: Tensor, result: Tensor, centred: Wide) -> Wide:
    """`x * relu6(x + 3) / 6` in 16 bits, from the input with 7 more of them."""

    def times(numbers: Wide, multiplier: int) -> Wide:
        short = min((multiplier + 2**15) >> 16, _INT16[1])
        return (numbers * short + 2**14) >> 15

    fine, fine_scale = centred << 7, source.scale / np.float32(128)
    multiplier, shift = q31.split(float(fine_scale / result.scale))
    gate_multiplier, gate_shift = q31.split(float(fine_scale / np.float32(3 / 32768)))
    if shift > 0 or gate_shift > 31:
        raise UnsupportedError("the scales of its input and its output are too far apart")
    if gate_shift > 0:
        gate = (times((fine << gate_shift - 1).clip(*_INT16), gate_multiplier) << 1).clip(*_INT16)
    else:
        gate = q31.shift_right(times(fine, gate_multiplier), -gate_shift)
    product = ((gate + 2**15) >> 1) * times(fine, multiplier)
    truncated = np.sign(product) * (np.abs(product) >> 15)
    return q31.shift_right(truncated, -shift) + result.zero_point


CURVES: dict[str, Curve] = {
    "QUANTIZE": _requantise,
    "RELU": _relu,
    "RELU6": _relu6,
    "LEAKY_RELU": _leaky_relu,
    "ELU": _elu,
    "LOGISTIC": _logistic,
    "TANH": _tanh,
    "HARD_SWISH": _hard_swish,
}


def exponentials(beta: float, source: Tensor) -> Wide:
    """The table of a `Softmax`, without the entries that are too small to count."""
    below = np.arange(256)
    x, radius = _as_fixed_point(-below, beta * float(source.scale), _SOFTMAX_INTEGER_BITS)
    powers = np.where(below <= radius, q31.exp(x, _SOFTMAX_INTEGER_BITS), 0)
    return powers[: np.flatnonzero(powers >= 2**11)[-1] + 1]
