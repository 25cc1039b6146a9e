"""TFLite's requantising on a core that multiplies only 32 bits by 32 into 32.

Its own rule takes four multiplications and 25 instructions. One multiplication nearly always does:
with `a = sum + offset` from 0 up to the first sum that saturates, `a * slope` has the output in
its top byte. The line is drawn never to fall below the true staircase, and to rise above it by
less than `2**margin`. So the guess can be wrong only if the 24 bits below that byte are less than
`2**margin`, about once in a hundred, and then the rule itself is called.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mcutrain.codegen.c.kernels.requantisers import MOST_STEPS, Staircase
from mcutrain.program.operations import LIMIT, Ints, Requantise

FRACTION_BITS = 24


@dataclass(frozen=True, eq=False)
class Guess:
    """By row, the line that stands for the rule. A slope of 0 leaves every sum to the rule."""

    offset: Ints
    limit: Ints
    slope: Ints
    margin: int

    @property
    def doubt(self) -> float:
        """The share of guesses that are left to the rule."""
        return float(np.where(self.slope, 2.0 ** (self.margin - FRACTION_BITS), 1).mean())


@lru_cache(maxsize=4)  # each of a layer's kernels asks for it in turn
def guess_of(step: Requantise, rows: int) -> Guess | None:
    """None if the output does not fit a byte."""
    if step.high - step.low > MOST_STEPS:
        return None
    sums = step.source.bounds.per_channel(rows)
    stairs = Staircase.of(step, sums)
    assert stairs
    stairs = stairs.widened(step.low, step.high)
    slope = next(stairs.slopes(FRACTION_BITS)).clip(1, 1 << FRACTION_BITS)
    addends = stairs.addends(slope, FRACTION_BITS)
    offset = np.maximum(-(-addends.low // slope), -sums.high - 1)
    excess = offset * slope - addends.high
    is_usable = np.abs(offset) < LIMIT

    def with_margin(margin: int) -> Guess:
        fits = is_usable & (excess <= 1 << margin)
        moved = np.where(fits, offset, -sums.low)
        limit = stairs.steps.max(axis=1, initial=-LIMIT) + moved
        return Guess(moved, limit.clip(0), np.where(fits, slope, 0), margin)

    return min(map(with_margin, range(FRACTION_BITS)), key=lambda guess: guess.doubt)
