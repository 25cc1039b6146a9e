"""Several rows in each 32-bit sum.

A word holds the weights of several rows, each shifted to a slot as wide as that row's sum can be,
so one multiplication and one addition serve them all. Two sums of more than 16 bits overlap:
the lower spills into the upper. The spill is smaller than `2**overlap`, so it is known exactly
from the low `overlap` bits of the upper sum, which a helper word gathers beside a row of its own.
That fits 3 sums of 21 bits into 2 words, or 5 of 19 bits into 3.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from mcutrain.program.operations import Ints


@dataclass(frozen=True)
class SlotBlock:
    """Rows that are accumulated together, in slots of `width` bits."""

    start: int
    rows: int
    width: int

    @property
    def overlap(self) -> int:
        """The bits that two slots of a word share, if positive."""
        return 2 * self.width - 32

    @property
    def groups(self) -> tuple[int, ...]:
        """The rows in each word, or with an overlap in each helper word and the words it helps."""
        return _groups(self.rows, self.width)

    @property
    def words(self) -> int:
        """The number of accumulators."""
        return (self.rows + len(self.groups)) // 2 if self.overlap > 0 else len(self.groups)

    @property
    def unpacking_cycles(self) -> int:
        """To part the words into the sums of the rows."""
        return 9 * (self.words - len(self.groups)) if self.overlap > 0 else 2 * self.rows

    def factors(self) -> Ints:
        """What each row is multiplied by in each word."""
        factors = np.zeros((self.words, self.rows), np.int64)
        word = row = 0
        for size in self.groups:
            if self.overlap <= 0:
                factors[word, row : row + size] = 1 << self.width * np.arange(size)
            else:
                helper = word
                for pair in range(size // 2):
                    word, lower = word + 1, row + 2 * pair
                    factors[word, lower : lower + 2] = 1, 1 << 32 - self.width
                    factors[helper, lower + 1] = -1 << pair * self.overlap
                factors[helper, row + size - 1] = 1 << size // 2 * self.overlap
            word, row = word + 1, row + size
        return factors


@cache
def _groups(rows: int, width: int) -> tuple[int, ...]:
    if width <= 16:
        whole, rest = divmod(rows, 32 // width)
        return (32 // width,) * whole + ((rest,) if rest else ())
    size = 2 * min((32 - width) // (2 * width - 32), (rows - 1) // 2) + 1
    return (size, *(_groups(rows - size, width) if rows > size else ()))


def slot_widths(ranges: Ints) -> list[int]:
    """The bits for sums that run from 0 to `ranges`, and for the spill of the slot below."""
    needed = (each + (each * each >> 30) + 1 for each in ranges.tolist())
    return [min(max(each.bit_length(), 4), 32) for each in needed]


def cheapest_blocks(
    widths: Sequence[int], most_rows: int, most_words: int, cycles: Callable[[SlotBlock], float]
) -> list[SlotBlock]:
    """The division of rows into blocks that takes the fewest `cycles`, by dynamic programming."""

    @cache
    def cost(rows: int, width: int) -> float | None:
        block = SlotBlock(0, rows, width)
        return cycles(block) if block.words <= most_words else None

    best: list[tuple[float, int, int]] = [(0, 0, 0)]
    for end in range(1, len(widths) + 1):
        options, width = [], 0
        for start in reversed(range(max(end - most_rows, 0), end)):
            width = max(width, widths[start])
            if (own := cost(end - start, width)) is None:
                break
            options.append((best[start][0] + own, start, width))
        best.append(min(options, key=lambda option: option[0]))
    blocks, end = [], len(widths)
    while end:
        _, start, width = best[end]
        blocks.append(SlotBlock(start, end - start, width))
        end = start
    return blocks[::-1]
