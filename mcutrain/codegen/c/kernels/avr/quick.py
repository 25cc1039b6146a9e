"""Input scaling on an AVR by a guess that is nearly always certain. About 50 cycles a column.

The guess is 256 times the output, from at most five products of bytes, and takes no clamp. It never
falls as the input rises, and the compiler checks at every step of the true scaling that it is never
too low, and never too high by more than `margin`. So its top byte is the output unless its low byte
is below `margin`. Only then, or for an input outside the range, does the exact code run.
"""

from dataclasses import dataclass, replace

import numpy as np

from mcutrain.codegen.c.kernels.avr import rescale as exact
from mcutrain.codegen.c.kernels.layer import Plan
from mcutrain.codegen.c.kernels.requantisers import Staircase
from mcutrain.codegen.spelling import CType
from mcutrain.program.operations import Bounds, Ints, Rescale

_MOST_COUNTED = 255  # by one register
_USUAL_MARGIN = 6  # what five truncated products and the start can add; sharing it saves code
_MOVES = (*range(8), 16, 32, 64)  # by how much an earlier start may raise the guess
_LARGEST_SPAN = 2**29  # so that an input below the start, taken as unsigned, is out of range
_MOST_COPIES_A_ROUND = 5  # that a branch reaches over; two fewer if they also subtract
_CALL_CYCLES, _EXACT_CALL_CYCLES, _COPY_CYCLES = 50, 45, 15


@dataclass(frozen=True)
class Guesser:
    """A subroutine for the columns whose `t = input - start` ends at byte `top`."""

    top: int
    has_fine: bool
    """The multiplier has a third byte below the other two."""
    margin: int
    low: int
    steps: int
    """The outputs are `low` and this many more."""

    @property
    def first(self) -> int:
        """The lowest byte of `t` that counts."""
        return max(self.top - 2, 0)

    @property
    def has_addend(self) -> bool:
        """Whether `t` is too coarse for its start to do the rounding."""
        return self.top < 2

    def guess(self, t: Ints, multiplier: int) -> Ints:
        """What the subroutine computes, without the addend."""
        fine, low, high = multiplier.to_bytes(3, "little")
        window = t << 16 >> 8 * self.top
        top, middle, bottom = window >> 16, window >> 8 & 255, window & 255
        guess: Ints = top * (256 * high + low) + middle * high
        guess += (top * fine >> 8) + (middle * low >> 8) + (bottom * high >> 8)
        return guess

    @property
    def cycles(self) -> int:
        """With its call."""
        products = min(self.top, 2) * 3.5 + (4 if self.top else 0) + (7 if self.has_fine else 0)
        return round(40 + products + (4 if self.has_addend else 0) + 3 - self.top)


@dataclass(frozen=True)
class ChannelGuess:
    """The constants of one channel, which its call passes in registers."""

    guesser: Guesser
    start: int
    multiplier: int
    """Of three bytes."""
    addend: int


def _column(stairs: Staircase, channel: int) -> ChannelGuess | None:
    steps = stairs.steps[channel]
    low = stairs.low + int(np.count_nonzero(~stairs.is_climbed[channel]))
    steps = steps[stairs.is_climbed[channel] & stairs.is_reached[channel]]
    scale, floor = float(stairs.scale[channel]), int(stairs.sums.low[channel]) + 1
    if not len(steps):  # any line will do, since it only answers up to its first step
        return ChannelGuess(Guesser(0, False, 0, low, 0), floor, 2**16, 0)
    if not 256 / _LARGEST_SPAN < scale < 255:
        return None
    top = int(np.ceil(-np.log2(scale) / 8))
    multiplier = min(round(scale * 256 ** (top + 2)), 2**24 - 1)
    guesser = Guesser(top, bool(multiplier % 256), 0, low, len(steps))
    wanted, unit = 256 * np.arange(1, len(steps) + 1), 256**guesser.first
    if guesser.has_addend:
        starts = [floor, int(steps[0]) - 1 - int(1 / scale - 1), int(steps[0]) - 1]
    else:
        starts = [int(steps[0] - (256 + move) / 256 / scale) // unit * unit for move in _MOVES]
    for start in starts:
        addend = max(int((wanted - guesser.guess(steps - start, multiplier)).max()), 0)
        if start < steps[0] and addend < (256 if guesser.has_addend else 1):
            excess = guesser.guess(steps - 1 - start, multiplier) + addend - wanted
            margin = int(excess.max()) + 1
            if margin > 255:
                return None
            margin = max(margin, _USUAL_MARGIN) if margin > 0 else 0
            return ChannelGuess(replace(guesser, margin=margin), start, multiplier, addend)
    return None


def _is_a_copy(column: ChannelGuess) -> bool:
    """Whether the output is the input and a constant, as for flags and most pixels."""
    return column.guesser.top == 0 and column.multiplier == 2**16 and not column.guesser.margin


def plan(name: str, rescale: Rescale, types: tuple[CType, CType]) -> Plan | None:
    """The exact kernel's plan, with guesses before it wherever that is quicker."""
    slow = exact.plan(name, rescale, types)
    if not slow or types[1].size > 1 or rescale.channels > _MOST_COUNTED:
        return slow
    stairs = Staircase.of(rescale, Bounds(rescale.low - 1, rescale.high + 1))
    if stairs is None:
        return slow
    columns = [column for n in range(rescale.channels) if (column := _column(stairs, n))]
    if len(columns) < rescale.channels:
        return slow
    copies = len(set(columns)) == 1 and _is_a_copy(columns[0])
    if copies and (rescale.channels == rescale.size or not slow.weight_bytes):
        most = _MOST_COPIES_A_ROUND - (2 if columns[0].start or columns[0].guesser.low else 0)
        count = max(n for n in range(1, most + 1) if rescale.size % n == 0)
        columns, each, size = columns[:1] * count, _COPY_CYCLES + 3 / count, 26 * count
    else:
        copies, guessers = False, [column.guesser for column in columns]
        doubt = np.mean([guesser.margin for guesser in guessers]) / 256
        each = float(np.mean([guesser.cycles for guesser in guessers])) + 4 / len(columns)
        each += float(doubt) * (slow.cycles / rescale.size + _EXACT_CALL_CYCLES)
        size = 14 * len(columns) + 56 * len(set(guessers))
    rounds, cycles = rescale.size // len(columns), round(_CALL_CYCLES + each * rescale.size)
    if rounds > _MOST_COUNTED or cycles >= slow.cycles:
        return slow
    return replace(
        slow,
        template="c/kernels/avr_quick.c.j2",
        context={**slow.context, "columns": columns, "copies": copies, "rounds": rounds},
        cycles=cycles,
        code_bytes=slow.code_bytes + size + 50,
        stack_bytes=slow.stack_bytes + 9,
    )
