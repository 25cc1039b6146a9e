"""TFLite Micro's own arithmetic, so that an imported model gives its outputs bit for bit.

The products here have up to 62 bits. A device builds them from 32-bit multiplications, and no
operand or result is past `LIMIT`.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.program import q31
from mcutrain.program.operations.scaling import bit_length
from mcutrain.program.operations.value import (
    LIMIT,
    Ints,
    Value,
    constants,
    repeated,
    require,
    saturated,
    whole,
    within_limit,
)

_LEAST_SHIFT, _MOST_SHIFT = -31, 30
_BYTE_SPAN = 255


def _output_range(zero_point: int, low: int, high: int) -> tuple[int, int, int]:
    """A zero point and a clamp, small enough to be added to any scaled value within 32 bits."""
    low = whole("low", low, -(2**15), 2**16)
    return whole("zero_point", zero_point, -(2**15), 2**16), low, whole("high", high, low, 2**16)


class Requantise(Value):
    """Scale by `multiplier * 2^(shift - 31)` with two roundings, add a zero point, and saturate:

        h = ((source << max(shift, 0)) * multiplier + 2^30) >> 31     halves round up
        y = h / 2^max(-shift, 0)                                      halves round away from 0
        y = clamp(y + zero_point, low, high)

    `multiplier` and `shift` are kept as `channels` numbers, which repeat along the value.
    """

    elementwise = True
    per_channel = ("multiplier", "shift")

    def __init__(
        self,
        source: Value,
        multiplier: ArrayLike,
        shift: ArrayLike,
        zero_point: int,
        low: int,
        high: int,
    ) -> None:
        self.source = source
        self.channels = max(np.size(multiplier), np.size(shift))
        self.multiplier = repeated(constants("multiplier", multiplier, 0, q31.ONE), self.channels)
        self.shift = repeated(constants("shift", shift, _LEAST_SHIFT, _MOST_SHIFT), self.channels)
        self.zero_point, self.low, self.high = _output_range(zero_point, low, high)
        require(
            source.size % self.channels == 0, f"{self.channels} channels do not divide a value."
        )
        # Each step is monotonic, so following the two ends of the source's bounds is enough.
        bounds = saturated(source)
        ends = np.stack([bounds.low, bounds.high]).reshape(2, -1, self.channels)
        within_limit("a value to requantise", ends << np.maximum(self.shift, 0))
        results = q31.scale(ends, self.multiplier, self.shift) + self.zero_point
        super().__init__(*results.clip(self.low, self.high).reshape(2, -1))

    @cached_property
    def _line(self) -> tuple[Ints, Ints, Ints, Ints]:
        """Both roundings as `(x * slope + bias - (step if x < 0 else 0)) >> places`."""
        right = np.maximum(-self.shift, 0)
        slope = self.multiplier << np.maximum(self.shift, 0)
        bias = 2**30 + (1 << right >> 1 << 31)
        step = np.where(right > 0, 2**31, 0)
        return slope[:, None], bias[:, None], step[:, None], 31 + right[:, None]

    def compute(self, *operands: Ints) -> Ints:
        source = operands[0].reshape(-1, self.channels, operands[0].shape[1])
        slope, bias, step, places = self._line
        wide = source * slope
        wide += bias
        if self.low < self.zero_point:  # otherwise whatever is negative saturates
            wide -= (source >> 31) & step
        wide >>= places
        result = wide.astype(np.int32)
        result += self.zero_point
        return result.clip(self.low, self.high, out=result).reshape(operands[0].shape)


class Add(Value):
    """The sum or the difference of two quantised tensors, each with a scale of its own.

    With `scale` as in `Requantise`, each side's term is `scale((x - offset) << 20)`, and
    `y = clamp(scale(left's term + right's term) + zero_point, low, high)`. `multipliers` and
    `shifts` are for the left, the right and the sum. Each side is within 255 of its offset.
    """

    elementwise = True
    HEADROOM = 20

    def __init__(
        self,
        left: Value,
        right: Value,
        offsets: Sequence[int],
        multipliers: Sequence[int],
        shifts: Sequence[int],
        zero_point: int,
        low: int,
        high: int,
        subtract: bool = False,
    ) -> None:
        self.left, self.right, self.subtract = left, right, bool(subtract)
        self.offsets = [whole("an offset", each, -(2**15), 2**16) for each in offsets]
        self.multipliers = [whole("a multiplier", each, 0, q31.ONE) for each in multipliers]
        self.shifts = [whole("a shift", each, _LEAST_SHIFT, 0) for each in shifts]
        counts = len(self.offsets), len(self.multipliers), len(self.shifts)
        require(counts == (2, 3, 3), "an add needs two offsets, and three multipliers and shifts.")
        self.zero_point, self.low, self.high = _output_range(zero_point, low, high)
        size, ends = max(left.size, right.size), []
        for side, offset in zip((left, right), self.offsets, strict=True):
            ends.append(repeated(np.stack([side.bounds.low, side.bounds.high], axis=1), size))
            require(np.abs(ends[-1] - offset).max() <= _BYTE_SPAN, "an add takes 8-bit values.")
        # A term is below 2^28, and each step is monotonic.
        results = self.results(ends[0], ends[1][:, ::-1] if self.subtract else ends[1])
        super().__init__(results[:, 0], results[:, 1])

    def terms(self, side: int, values: ArrayLike) -> Ints:
        """What `values` of the left (0) or the right (1) add to the sum."""
        centred = np.subtract(values, self.offsets[side], dtype=np.int64)
        terms = q31.scale(centred << self.HEADROOM, self.multipliers[side], self.shifts[side])
        return -terms if side == 1 and self.subtract else terms

    @cached_property
    def _tables(self) -> list[Ints]:
        span = np.arange(-_BYTE_SPAN, _BYTE_SPAN + 1)
        return [self.terms(side, span + offset) for side, offset in enumerate(self.offsets)]

    def results(self, left: Ints, right: Ints) -> Ints:
        """For any arrays of operands."""
        total = self._tables[0].take(left + (_BYTE_SPAN - self.offsets[0]))
        total += self._tables[1].take(right + (_BYTE_SPAN - self.offsets[1]))
        scaled = q31.scale(total, self.multipliers[2], self.shifts[2]) + self.zero_point
        return scaled.clip(self.low, self.high)

    def compute(self, *operands: Ints) -> Ints:
        return self.results(*(repeated(each, self.size) for each in operands)).astype(np.int32)


class Softmax(Value):
    """Each element's probability, in 256ths from `zero_point` on, within each `length` in turn.

    `table[d]` is the exponential, in units of 2^-31, of an element that lies d below the greatest;
    past the table's end it is 0.

        sum = the sum of (exponential + 2^11) >> 12
        n = bit_length(sum)
        reciprocal = 1 / (sum / 2^(n - 1)), in units of 2^-31, by three steps of Newton's method
        y = min(round((exponential * reciprocal + 2^30) >> 31, n + 3), 255) + zero_point
    """

    SUM_SHIFT = 12
    NEWTON_START, NEWTON_SLOPE = q31.NEWTON_START, q31.NEWTON_SLOPE

    def __init__(self, source: Value, table: ArrayLike, length: int, zero_point: int = 0) -> None:
        self.source = source
        self.table = constants("table", table, 0, q31.ONE)
        self.length = whole("length", length, 1, LIMIT >> (31 - self.SUM_SHIFT))
        self.zero_point = whole("zero_point", zero_point, -(2**15), 2**15)
        require(self.table[0] == q31.ONE, "a softmax's table must start at 1.")
        require(source.size % self.length == 0, "a softmax's length does not divide its source.")
        bounds = saturated(source)
        within_limit("a difference of scores", bounds.high.max() - bounds.low.min())
        low = np.full(source.size, self.zero_point)
        super().__init__(low, low + _BYTE_SPAN)

    def compute(self, *operands: Ints) -> Ints:
        scores = operands[0].reshape(-1, self.length, operands[0].shape[1])
        below = scores.max(axis=1, keepdims=True) - scores
        powers = np.append(self.table, 0).take(below, mode="clip")
        total = q31.shift_right(powers, self.SUM_SHIFT).sum(axis=1, keepdims=True)
        bits = bit_length(total).astype(np.int64)
        reciprocal = q31.one_over_one_plus((total << (32 - bits)) - 2**31)
        shares = q31.shift_right(q31.multiply(powers, reciprocal), bits + 3)
        result: Ints = np.minimum(shares, _BYTE_SPAN) + self.zero_point
        return result.astype(np.int32).reshape(self.size, -1)
