"""A forecast's linear path in integers."""

import numpy as np

from mcutrain.metrics.least_squares import Linear
from mcutrain.program.operations import LIMIT, Dense, Rescale, Value
from mcutrain.program.operations.linear import MAX_WEIGHT

MAX_CHANGE = LIMIT // 4


def lower_linear(linear: Linear, terms: Value) -> Value:
    """The widest weights whose sums cannot overflow, and a shift back to the answers' units."""
    sizes = np.maximum(-terms.bounds.low, terms.bounds.high)
    peak = sizes @ np.abs(linear.weights) + np.abs(linear.bias)
    # Rounding adds up to half a unit to each weight, and the shift adds its own half.
    room = (LIMIT - sizes.sum() / 2) * 0.95
    factor = np.minimum(room / (peak + 1), MAX_WEIGHT / (np.abs(linear.weights).max(axis=0) + 1))
    bits = np.floor(np.log2(factor)).clip(None, 24).astype(np.int64)
    weights, bias = (np.rint(np.ldexp(each, bits)) for each in (linear.weights, linear.bias))
    sums = Dense(terms, weights.T, bias).labelled("linear path")
    gain, shift = 1 << (-bits).clip(0), bits.clip(0)
    reach = np.minimum((MAX_CHANGE << shift) // gain, LIMIT)
    return Rescale(sums, -reach, reach, multiplier=gain, shift=shift)
