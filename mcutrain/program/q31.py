"""TFLite Micro's fixed-point arithmetic, which is gemmlowp's, on int64 arrays that hold int32s.

A number in Qm has m integer bits, so 1 is `1 << (31 - m)`. Every rounding here is the
original's, since an imported model must give its very bits.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Wide = NDArray[np.int64]

ONE = 2**31 - 1
"""The nearest that Q0 comes to 1."""


def multiply(left: ArrayLike, right: ArrayLike) -> Wide:
    """`left * right / 2^31`, with halves rounded up."""
    product: Wide = (np.multiply(left, right, dtype=np.int64) + 2**30) >> 31
    return product


def shift_right(numbers: Wide, places: ArrayLike) -> Wide:
    """`numbers / 2^places`, with halves rounded away from 0."""
    half = np.left_shift(1, places, dtype=np.int64) >> 1
    rounded: Wide = np.sign(numbers) * np.right_shift(np.abs(numbers) + half, places)
    return rounded


def scale(numbers: ArrayLike, multiplier: ArrayLike, shift: ArrayLike) -> Wide:
    """`numbers * multiplier * 2^(shift - 31)`, rounded twice."""
    raised = np.left_shift(numbers, np.maximum(shift, 0), dtype=np.int64)
    return shift_right(multiply(raised, multiplier), np.maximum(np.negative(shift), 0))


def split(factor: float) -> tuple[int, int]:
    """The multiplier and the shift with which `scale` applies a factor that is not negative."""
    fraction, shift = math.frexp(factor)
    multiplier = math.floor(fraction * 2**31 + 0.5)
    if multiplier == 2**31:
        multiplier, shift = 2**30, shift + 1
    return (0, 0) if shift < -31 else (multiplier, shift)


def exp(numbers: Wide, integer_bits: int) -> Wide:
    """e^x in Q0, for x that is not positive and has up to 5 integer bits."""
    quarter = 1 << (29 - integer_bits)
    fraction = (numbers & (quarter - 1)) - quarter
    # Four terms of Taylor's series about -1/8 serve from -1/4 to 0.
    x = (fraction << integer_bits) + 2**28
    square = multiply(x, x)
    third_and_fourth = multiply(square, x) + shift_right(multiply(square, square), 2)
    terms = x + shift_right(multiply(third_and_fourth, _q0(1 / 3)) + square, 1)
    result = _q0(math.exp(-1 / 8)) + multiply(_q0(math.exp(-1 / 8)), terms)
    # Each bit of the whole quarters that remain is one more factor.
    quarters = (fraction - numbers) // quarter
    for bit in range(integer_bits + 2):
        factor = _q0(math.exp(-(2**bit) / 4))
        result = np.where(quarters >> bit & 1, multiply(result, factor), result)
    return np.where(numbers == 0, ONE, result)


NEWTON_START, NEWTON_SLOPE, NEWTON_STEPS = round(48 / 17 * 2**29), round(-32 / 17 * 2**29), 3


def two_over_one_plus(numbers: Wide) -> Wide:
    """2 / (1 + x) in Q2, for x in Q0 that is not negative, by Newton's method."""
    half = (numbers + 2**31) >> 1
    estimate = NEWTON_START + multiply(half, NEWTON_SLOPE)
    for _ in range(NEWTON_STEPS):
        estimate = estimate + 4 * multiply(estimate, 2**29 - multiply(half, estimate))
    return estimate


def one_over_one_plus(numbers: Wide) -> Wide:
    """1 / (1 + x) in Q0, for x in Q0 that is not negative."""
    return np.minimum(2 * two_over_one_plus(numbers), ONE)


def _q0(number: float) -> int:
    return round(number * 2**31)
