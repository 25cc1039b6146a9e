"""The constants with which the ARMv6-M kernels requantise: by `guessing`, or by TFLite's rule."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mcutrain.codegen.c.kernels.guessing import FRACTION_BITS, Guess, guess_of
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.c.kernels.requantisers import MOST_STEPS
from mcutrain.program.operations import Ints, Requantise

_RULE_CYCLES = 50  # with its call
_RISING_SHARE = 0.55  # of the outputs of a ReLU; it steers the choice, never the result


def can_requantise(layer: Layer) -> bool:
    """Whether the layer requantises to a byte that holds its zero point."""
    step = layer.requantise
    return bool(
        step
        and step.low <= step.zero_point <= step.low + MOST_STEPS
        and step.high - step.low <= MOST_STEPS
        and abs(step.low) <= MOST_STEPS
    )


@dataclass(frozen=True, eq=False)
class Requantiser:
    """A layer's bias and `Requantise`, with the methods of `finish.Rescaler`.

    Without a `guess`, every sum that is not plainly too low goes through the rule.
    """

    step: Requantise
    bias: Ints
    guess: Guess | None

    most_rows: ClassVar[int] = 22  # the rule's constants are within an 8-bit offset of a guess's

    @classmethod
    def of(cls, layer: Layer, compact: bool = False) -> "Requantiser":
        """`compact` spends about 15 cycles a row to halve its constants."""
        assert layer.requantise
        assert can_requantise(layer)
        guess = None if compact else guess_of(layer.requantise, layer.rows)
        return cls(layer.requantise, layer.bias, guess)

    @property
    def is_rectified(self) -> bool:
        """Whether every negative sum gives the lowest output."""
        return self.step.zero_point == self.step.low

    @property
    def shifts_left(self) -> bool:
        """Whether any row has a scale of a half or more, for which the rule has two more steps."""
        return bool((self.step.shift >= 0).any())

    @property
    def is_per_tensor(self) -> bool:
        """Whether all rows share the rule's constants."""
        return not (np.ptp(self.step.multiplier) or np.ptp(self.step.shift))

    @property
    def held(self) -> list[int]:
        """The constants that come once before each block's rows."""
        if self.guess:
            return [(1 << FRACTION_BITS) - (1 << self.guess.margin)]
        return self._rule(0) if self.is_per_tensor else []

    @property
    def words(self) -> int:
        """Constants for each row."""
        if self.guess:
            return 6
        return 1 if self.is_per_tensor else 3

    def table_words(self, blocks: int) -> int:
        """Constants for all rows, in that many blocks."""
        return blocks * len(self.held) + len(self.bias) * self.words

    def constants(self, rows: Iterable[int], corrections: Iterable[int]) -> list[int]:
        """A block's constants, for sums that fall short by `corrections`."""
        usual, rare = self.held, []
        for row, correction in zip(rows, corrections, strict=True):
            start = int(self.bias[row]) + correction
            if guess := self.guess:
                offset = int(guess.offset[row])
                usual += [start + offset, int(guess.limit[row]), int(guess.slope[row])]
                rare += [offset, *self._rule(row)]
            else:
                usual += [start] if self.is_per_tensor else [start, *self._rule(row)]
        return usual + rare

    def _rule(self, row: int) -> list[int]:
        """Twice the multiplier, and three shifts as bytes: to the right at the end, to the left at
        the start, and to the left just before the end.

        A shift of 0 to the right is not rounded, so it is spelt as 1 to the left and 1 back.
        """
        channel = row % self.step.channels
        shift = int(self.step.shift[channel])
        shifts = -shift if shift < 0 else 1 | shift << 8 | 1 << 16
        return [2 * int(self.step.multiplier[channel]), shifts]

    @property
    def cycles(self) -> int:
        """For each row."""
        rising = _RISING_SHARE if self.is_rectified else 1
        if self.guess:
            return round(12 + rising * (2 + self.guess.doubt * _RULE_CYCLES))
        return round(12 + rising * 24)

    @property
    def code_bytes(self) -> int:
        """For each row."""
        return 34 if self.guess else 70
