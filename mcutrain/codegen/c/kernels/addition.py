"""TFLite's residual add as one line through both operands.

Its own rule scales each operand and then their sum, with six roundings. Over all pairs of bytes
that is very nearly `(a * left + b * right + addend) >> bits`. The line here never falls below the
rule, and passes it by less than `2**margin`, so only a result whose fraction is below that is in
doubt: about one in ten thousand, which the rule then decides.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from mcutrain.program.operations import Add

_NUDGES = (0, -1, 1)  # of each slope; now and then one leaves nothing in doubt
_LEAST_SURE_BITS = 4  # with more than one result in 16 in doubt, the line gains too little


@dataclass(frozen=True)
class Line:
    """`a` and `b` are the operands as they are stored. The result is still to be clamped."""

    left: int
    right: int
    addend: int
    bits: int
    margin: int | None
    """None if the line is exact throughout."""


@lru_cache(maxsize=16)  # a step's template is rendered once for its cost and again for its text
def line_of(add: Add) -> Line | None:
    """The line for every pair within the operands' bounds, if one is near enough."""
    a, b = (np.arange(each.bounds.low.min(), each.bounds.high.max() + 1) for each in add.sources)
    a, b = (grid.ravel() for grid in np.meshgrid(a, b))
    results = add.results(a, b)
    scales = np.ldexp(np.array(add.multipliers, float), np.array(add.shifts) - 31)
    slopes = scales[:2] * scales[2] * 2**Add.HEADROOM * [1, -1 if add.subtract else 1]
    ends = zip(slopes, (a, b), add.offsets, strict=True)
    reach = sum(abs(slope) * (np.abs(x).max() + abs(offset)) for slope, x, offset in ends)
    bits = 31 - int(reach + abs(add.zero_point) + 2).bit_length()
    rises, stops = results > add.low, results < add.high
    if bits <= _LEAST_SURE_BITS or not (rises.any() and stops.any()):
        return None

    def attempt(left: int, right: int) -> tuple[int, int, int, int]:
        gaps = (results << bits) - a * left - b * right
        addend = int(gaps[rises].max())
        return addend - int(gaps[stops].min()) - (1 << bits) + 1, left, right, addend

    nearest = np.rint(np.ldexp(slopes, bits)).astype(int)
    tries = (attempt(*(nearest + each).tolist()) for each in product(_NUDGES, repeat=2))
    excess, left, right, addend = min(tries)
    if excess > 1 << bits - _LEAST_SURE_BITS:
        return None
    return Line(left, right, addend, bits, (excess - 1).bit_length() if excess > 0 else None)
