"""Operations that change a value's scale or pass it through a curve. `>>` rounds down."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.program.operations.value import (
    LIMIT,
    MISSING,
    Floats,
    Ints,
    Value,
    column,
    constants,
    repeated,
    require,
    saturated,
    whole,
    within_limit,
)

MAX_SHIFT = 30


def bit_length(numbers: ArrayLike) -> Ints:
    """`int.bit_length`, element by element."""
    length: Ints = np.frexp(np.asarray(numbers, np.float64))[1]
    return length


class Mask(Value):
    """Raw readings of `channels` values each, with `MISSING` wherever the value in `columns[i]`
    equals `codes[i]`. This is how a sensor's error codes become missing readings."""

    elementwise = True

    def __init__(self, source: Value, channels: int, columns: ArrayLike, codes: ArrayLike) -> None:
        self.source = source
        self.channels = whole("channels", channels, 1, source.size)
        self.columns = constants("columns", columns, 0, self.channels - 1)
        self.codes = constants("codes", codes)
        require(source.size % self.channels == 0, "the channels do not divide the readings.")
        require(len(self.columns) == len(self.codes), "each code needs a column.")
        super().__init__(np.full(source.size, MISSING), np.full(source.size, -MISSING - 1))

    @property
    def constants_period(self) -> int:
        return self.channels

    @property
    def code_rows(self) -> Ints:
        """Each column's first code, then its second and so on, with `MISSING` where it has none."""
        rows = np.full((np.bincount(self.columns).max(), self.channels), MISSING)
        for place in np.unique(self.columns):
            codes = self.codes[self.columns == place]
            rows[: len(codes), place] = codes
        return rows

    def compute(self, *operands: Ints) -> Ints:
        result = operands[0].copy()
        for place, code in zip(self.columns.tolist(), self.codes.tolist(), strict=True):
            readings = result[place :: self.channels]
            readings[readings == code] = MISSING
        return result


class Rescale(Value):
    """Saturate, then scale, rounding halves up:

        x = (clamp(source, low, high) - offset) >> pre_shift
        y = ((x * multiplier + (1 << shift >> 1)) >> shift) + zero_point

    Where `missing` is given, it is the result for a source of `MISSING`. Each constant is kept as
    `channels` numbers, which repeat along the value. `program.fixedpoint` finds the constants.
    """

    elementwise = True
    per_channel = (
        *("low", "high", "offset", "pre_shift", "multiplier", "shift", "zero_point", "missing"),
    )

    def __init__(
        self,
        source: Value,
        low: ArrayLike,
        high: ArrayLike,
        offset: ArrayLike = 0,
        pre_shift: ArrayLike = 0,
        multiplier: ArrayLike = 1,
        shift: ArrayLike = 0,
        zero_point: ArrayLike = 0,
        missing: ArrayLike | None = None,
    ) -> None:
        given = (low, high, offset, pre_shift, multiplier, shift, zero_point, missing)
        self.source = source
        self.channels = max(np.size(numbers) for numbers in given if numbers is not None)

        def per_channel(name: str, numbers: ArrayLike, *limits: int) -> Ints:
            return repeated(constants(name, numbers, *limits), self.channels)

        self.low, self.high = per_channel("low", low), per_channel("high", high)
        self.offset = per_channel("offset", offset)
        self.pre_shift = per_channel("pre_shift", pre_shift, 0, MAX_SHIFT)
        self.multiplier = per_channel("multiplier", multiplier)
        self.shift = per_channel("shift", shift, 0, MAX_SHIFT)
        self.zero_point = per_channel("zero_point", zero_point)
        self.missing = None if missing is None else per_channel("missing", missing)
        require((self.low <= self.high).all(), "a clamp's low end is above its high end.")
        super().__init__(*self._prove())

    @property
    def scale(self) -> Floats:
        """The factor that each channel is really multiplied by."""
        return self.multiplier.astype(np.float64) / (1 << self.shift + self.pre_shift)

    @property
    def active_constants(self) -> dict[str, Ints]:
        """The constants that change the result for some source within its bounds, in the order
        in which they act. "half" is what rounds the shift."""
        reached = self.source.bounds.per_channel(self.channels)
        constants = {
            "low": (self.low, reached.low < self.low),
            "high": (self.high, reached.high > self.high),
            "offset": (self.offset, self.offset),
            "pre_shift": (self.pre_shift, self.pre_shift),
            "multiplier": (self.multiplier, self.multiplier != 1),
            "half": (1 << self.shift >> 1, self.shift),
            "shift": (self.shift, self.shift),
            "zero_point": (self.zero_point, self.zero_point),
        }
        if self.missing is not None:
            constants["missing"] = (self.missing, reached.low == MISSING)
        return {name: numbers for name, (numbers, acts) in constants.items() if acts.any()}

    def _prove(self) -> tuple[Ints, Ints]:
        """Each step is monotonic, so following the two ends of the source's bounds is enough."""
        size = self.source.size
        require(size % self.channels == 0, f"{self.channels} channels do not divide {size}.")
        ends = np.stack([self.source.bounds.low, self.source.bounds.high])
        centred = ends.reshape(2, -1, self.channels).clip(self.low, self.high) - self.offset
        products = (centred >> self.pre_shift) * self.multiplier
        rounded = products + (1 << self.shift >> 1)
        results = (rounded >> self.shift) + self.zero_point
        within_limit("a rescaled value", centred, products, rounded, results)
        low, high = results.min(axis=0), results.max(axis=0)
        if self.missing is not None:
            low, high = np.minimum(low, self.missing), np.maximum(high, self.missing)
        return low.ravel(), high.ravel()

    @cached_property
    def _passes(self) -> list[tuple[np.ufunc, Ints]]:
        """The steps after the clamp that change anything. NumPy is quickest with one constant."""
        steps = (
            (np.subtract, self.offset, 0),
            (np.right_shift, self.pre_shift, 0),
            (np.multiply, self.multiplier, 1),
            (np.add, 1 << self.shift >> 1, 0),
            (np.right_shift, self.shift, 0),
            (np.add, self.zero_point, 0),
        )
        return [
            (step, column(numbers if np.ptp(numbers) else numbers[:1]))
            for step, numbers, neutral in steps
            if (numbers != neutral).any()
        ]

    def compute(self, *operands: Ints) -> Ints:
        source = operands[0].reshape(-1, self.channels, operands[0].shape[1])
        if self.channels == 1:
            result = source.clip(column(self.low), column(self.high))
        else:  # where `clip` has no vector instructions
            result = np.maximum(source, column(self.low))
            np.minimum(result, column(self.high), out=result)
        for step, numbers in self._passes:
            step(result, numbers, out=result)
        if self.missing is not None and source.min() == MISSING:
            result = np.where(source == MISSING, column(self.missing), result)
        return result.reshape(operands[0].shape)


class Lookup(Value):
    """A curve, interpolated between table entries that lie `1 << shift` apart from `start` on:

    position = clamp(source, start, end) - start
    i, fraction = position >> shift, position & ((1 << shift) - 1)
    y = table[i] + (((table[i + 1] - table[i]) * fraction + (1 << shift >> 1)) >> shift)

    At `end` the fraction is 0, and `table[i + 1]`, which does not exist, plays no part.
    """

    elementwise = True

    def __init__(self, source: Value, table: ArrayLike, start: int = 0, shift: int = 0) -> None:
        self.source = source
        self.table = constants("table", table)
        self.start = whole("start", start, -LIMIT, LIMIT)
        self.shift = whole("shift", shift, 0, MAX_SHIFT - 1)
        self.end = self.start + ((len(self.table) - 1) << self.shift)
        self._rises = np.diff(self.table, append=self.table[-1])
        steepest = (np.abs(self._rises) << self.shift) + (1 << self.shift >> 1)
        within_limit("a table lookup", self.end, self.end - self.start, steepest)
        saturated(source)
        low, high = np.full(source.size, self.table.min()), np.full(source.size, self.table.max())
        super().__init__(low, high)

    def compute(self, *operands: Ints) -> Ints:
        position = operands[0].clip(self.start, self.end) - self.start
        index = position >> self.shift
        result: Ints = self.table.astype(np.int32).take(index)
        if self.shift:
            rise = self._rises.astype(np.int32).take(index) * (position & ((1 << self.shift) - 1))
            result += (rise + (1 << self.shift >> 1)) >> self.shift
        return result


class Compand(Value):
    """A signed logarithm made of straight lines, as in a float's bits or in mu-law audio:

        e = max(0, bit_length(|source|) - precision - 1)
        y = sign(source) * ((e << precision) + (|source| >> e))

    Each doubling beyond `2 << precision` adds `1 << precision`; smaller numbers pass unchanged,
    so a precision of 30 leaves a channel alone. Ahead of a `Lookup` it spaces the table's entries
    by octaves, which suits logarithms, roots and reciprocals.
    """

    elementwise = True
    per_channel = ("precision",)

    def __init__(self, source: Value, precision: ArrayLike) -> None:
        self.source = source
        self.precision = constants("precision", precision, 0, MAX_SHIFT)
        bounds = saturated(source)
        ends = self.compute(np.stack([bounds.low, bounds.high], axis=1))
        super().__init__(ends[:, 0], ends[:, 1])

    def compute(self, *operands: Ints) -> Ints:
        precision = column(repeated(self.precision, self.source.size))
        magnitude = np.abs(operands[0])
        octave = np.maximum(bit_length(magnitude) - precision - 1, 0)
        result: Ints = np.sign(operands[0]) * ((octave << precision) + (magnitude >> octave))
        return result


class Normalise(Value):
    """Each element's share of the sum, with `ONE` (2^15) for the whole. None may be negative.

        e = bit_length(sum) - 15                  a negative e shifts left
        reciprocal = floor(2^29 / (sum >> e))     16 rounds of shift and subtract on a device
        y = ((source >> e) * reciprocal + 2^13) >> 14

    A sum of 0 gives zeros.
    """

    ONE = 2**15

    def __init__(self, source: Value) -> None:
        self.source = source
        require(source.bounds.low.min() >= 0, "only values that are never negative have shares.")
        within_limit("a sum to normalise by", source.bounds.high.sum())
        super().__init__(np.zeros(source.size), np.full(source.size, self.ONE))

    def compute(self, *operands: Ints) -> Ints:
        total = operands[0].sum(axis=0, dtype=np.int32)
        excess = bit_length(total) - 15
        left, right = np.maximum(-excess, 0), np.maximum(excess, 0)
        reciprocal = 2**29 // np.maximum(total << left >> right, 1)
        result: Ints = ((operands[0] << left >> right) * reciprocal + 2**13) >> 14
        return result
