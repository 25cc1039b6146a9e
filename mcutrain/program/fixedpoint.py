"""Finding the integer constants that stand for a real scale, a curve or a decision."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.program.operations import LIMIT, Floats, Ints, Lookup, Rescale, Value
from mcutrain.program.operations.scaling import MAX_SHIFT, bit_length

_MULTIPLIER_BITS = 15  # so that a multiplier is an int16


def rescale(
    source: Value,
    scale: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    *,
    offset: ArrayLike = 0,
    zero_point: ArrayLike = 0,
    missing: ArrayLike | None = None,
) -> Rescale:
    """The `Rescale` nearest to `clamp((source - offset) * scale + zero_point, low, high)`.

    Arguments are one number, or one per channel. `scale` is positive, the others are whole, and
    `zero_point` lies within `low` and `high`. The result's `scale` is the factor really applied.
    With `low=0` this is a ReLU.
    """
    scale, low, high, offset, zero_point = np.broadcast_arrays(
        np.atleast_1d(np.asarray(scale, np.float64)),
        *(np.asarray(numbers).astype(np.int64) for numbers in (low, high, offset, zero_point)),
    )
    # Work relative to the offset and the zero point, on the sources that do not saturate.
    low, high = low - zero_point, high - zero_point
    least = np.floor(low / scale).clip(np.maximum(-LIMIT - offset, -LIMIT), None).astype(np.int64)
    most = np.ceil(high / scale).clip(None, np.minimum(LIMIT - offset, LIMIT)).astype(np.int64)
    reached = source.bounds.per_channel(len(scale))
    least, most = ((end - offset).clip(least, most) for end in (reached.low, reached.high))

    pre_shift, multiplier, shift = _factor(scale, np.maximum(np.maximum(-least, most), 1))

    # The multiplier was rounded, so pull the clamp in to where the results stay in range.
    half, divisor = 1 << shift >> 1, np.maximum(multiplier, 1)
    floor = -((half - (low << shift)) // divisor) << pre_shift
    ceiling = (((((high + 1) << shift) - half - 1) // divisor + 1) << pre_shift) - 1
    least, most = (end.clip(floor, ceiling) + offset for end in (least, most))
    return Rescale(source, least, most, offset, pre_shift, multiplier, shift, zero_point, missing)


def _factor(scale: Floats, span: Ints) -> tuple[Ints, Ints, Ints]:
    """Pre-shift, multiplier and shift for sources of up to `span`, in the cheapest good form."""
    wanted_bits = np.minimum(bit_length(span * scale), _MULTIPLIER_BITS - 1)
    pre_shift = np.maximum(bit_length(span) + wanted_bits - 29, 0).astype(np.int64)
    scale = np.ldexp(scale, pre_shift)
    room = np.minimum(2.0**29 / ((span >> pre_shift) + 1), 2**_MULTIPLIER_BITS - 1)
    shift = np.floor(np.log2(room / scale)).clip(0, MAX_SHIFT - 1).astype(np.int64)
    # One shift for all channels saves a kernel a load per channel.
    if (np.ldexp(scale, shift.min()) >= 2.0 ** (wanted_bits - 1)).all():
        shift = np.full_like(shift, shift.min())
    multiplier = np.minimum(np.rint(np.ldexp(scale, shift)), LIMIT).astype(np.int64)
    while shift.all() and not (multiplier & 1).any():
        multiplier, shift = multiplier >> 1, shift - 1
    return pre_shift, multiplier, shift


def step(source: Value, below: int = 0, above: int = 1) -> Rescale:
    """`above` where the source is at least 0, and otherwise `below`."""
    return Rescale(source, -1, 0, multiplier=above - below, zero_point=above)


def is_missing(source: Value) -> Rescale:
    """1 for each raw input that is missing, and otherwise 0."""
    return Rescale(source, 0, 0, missing=1)


def tabulate(source: Value, curve: Callable[[Floats], Floats], segments: int = 64) -> Lookup:
    """A `Lookup` of `curve` over the source's bounds, in at most `segments` straight pieces.

    `curve` maps source integers to results that are already scaled; they are rounded here.
    """
    start, end = int(source.bounds.low.min()), int(source.bounds.high.max())
    shift = (max(end - start - 1, 0) // segments).bit_length()
    knots = np.arange(start, end + (1 << shift), 1 << shift, dtype=np.float64)
    return Lookup(source, np.rint(curve(knots)), start, shift)


def expanded(companded: Floats, precision: int) -> Floats:
    """The numbers that results of a `Compand` stand for."""
    octave = np.maximum(np.abs(companded) // 2**precision - 1, 0)
    mantissa = np.abs(companded) - octave * 2**precision
    numbers: Floats = np.sign(companded) * mantissa * 2**octave
    return numbers
