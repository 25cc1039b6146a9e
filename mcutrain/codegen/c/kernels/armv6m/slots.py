"""Several rows in each 32-bit sum: for any weights, and the fastest where many inputs are 0.

A word holds the weights of several rows, each shifted to a slot as wide as that row's sum can be,
so one multiplication and one addition serve them all. Two sums of more than 16 bits overlap:
the lower spills into the upper. The spill is smaller than `2**overlap`, so it is known exactly
from the low `overlap` bits of the upper sum, which a helper word gathers beside a row of its own.
That fits 5 sums of 19 bits into 3 words. About 3.6 cycles a word for each input that is not 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core
from mcutrain.codegen.c.kernels.armv6m.core import Finish
from mcutrain.codegen.c.kernels.layer import Layer, Lines, Plan
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

_MOST_BLOCK_ROWS = 24
_UNROLLED = 8
_MOST_WRITTEN_OUT = 48  # inputs; a branch reaches back over no more


@dataclass(frozen=True)
class Block:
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
        return (32 // width,) * whole + (rest,) * bool(rest)
    size = 2 * min((32 - width) // (2 * width - 32), (rows - 1) // 2) + 1
    return (size, *(_groups(rows - size, width) if rows > size else ()))


@dataclass(frozen=True, eq=False)
class Layout:
    """The blocks of a layer, and how their loops are written."""

    layer: Layer
    finish: Finish
    skips: bool
    """Inputs of 0 are passed over."""
    lines: Lines
    """The inputs of each turn of a loop. Those that are left over follow it."""

    @property
    def multiplies(self) -> bool:
        """False if an input that is not passed over can only be 1."""
        return not (self.skips and self.layer.inputs.high.max() == 1)

    @property
    def is_looped(self) -> bool:
        """Whether the lines are a loop, and not written out."""
        return self.layer.columns >= _MOST_WRITTEN_OUT and self.layer.columns > self.lines.length

    @cached_property
    def blocks(self) -> list[Block]:
        """The cheapest division of the rows into blocks."""
        products = self.layer.products
        ranges = (products.high - products.low).sum(axis=1)
        # The spill of a lower slot must not overflow the upper one.
        widths = [max(int(each + (each * each >> 30) + 1).bit_length(), 4) for each in ranges]
        best: list[tuple[float, list[Block]]] = [(0, [])]
        for end in range(1, self.layer.rows + 1):
            options, width = [], 0
            for start in reversed(range(max(end - _MOST_BLOCK_ROWS, 0), end)):
                width = min(max(width, widths[start]), 32)
                block = Block(start, end - start, width)
                if block.words > core.ACCUMULATORS:
                    break
                options.append((best[start][0] + self.cycles(block), block))
            cycles, block = min(options, key=lambda option: option[0])
            best.append((cycles, [*best[block.start][1], block]))
        return best[-1][1]

    def cycles(self, block: Block) -> float:
        """The expected cycles of a block, with the finishing of its rows."""
        layer, words = self.layer, block.words
        if self.skips:
            each = 5 + layer.density * (words * (2 + self.multiplies) + min(words, 3) - (words < 6))
        else:
            each = 3 + layer.input_type.signed + 3 * words + (words > 5)
        each += (1 + self.skips) / min(self.lines.length, _UNROLLED)
        each += 6 * self.is_looped / self.lines.length
        unpacking = 9 * (words - len(block.groups)) if block.overlap > 0 else 2 * block.rows
        return layer.columns * each + 2 * words + 10 + unpacking + block.rows * self.finish.cycles

    def code_bytes(self, block: Block) -> int:
        """The code of a block."""
        columns, length = self.layer.columns, self.lines.length
        written = length + columns % length if self.is_looped else columns
        each = 3 + 3 * self.skips + block.words * (1 + self.multiplies)
        return 2 * (written * each + 10 + 4 * block.rows) + block.rows * self.finish.code_bytes

    @cached_property
    def table(self) -> Table:
        """Every constant, in the order of its use. Slots start where no sum goes below 0."""
        lowest = self.layer.products.low.sum(axis=1)
        stream: list[int] = []
        for block in self.blocks:
            rows, factors = slice(block.start, block.start + block.rows), block.factors()
            stream += (factors @ -lowest[rows]).tolist()
            stream += (factors @ self.layer.weights[rows]).T.ravel().tolist()
            stream += self.finish.constants(range(rows.start, rows.stop), lowest[rows].tolist())
        return Table.of_words(f"{self.layer.name}_constants", stream)


def plans(layer: Layer) -> Iterator[Plan]:
    """Plans that take every input, and that pass over zeros if many are expected."""
    if layer.stays_packed:
        return
    finish = Finish.of(layer)
    for skips in (False, True)[: 1 + (layer.density < 1)]:
        yield _plan(Layout(layer, finish, skips, Lines(_UNROLLED, _UNROLLED)), in_place=False)
        if layer.lines and layer.lines.length <= _MOST_WRITTEN_OUT:
            yield _plan(Layout(layer, finish, skips, layer.lines), in_place=True)


def _plan(layout: Layout, in_place: bool) -> Plan:
    layer, finish, blocks = layout.layer, layout.finish, layout.blocks
    words = sum(block.words for block in blocks) * (layer.columns + 1)
    return Plan(
        "c/kernels/armv6m_slots.c.j2",
        {"layout": layout, "unrolled": _UNROLLED},
        cycles=core.call_cycles(max(block.words for block in blocks))
        + round(sum(map(layout.cycles, blocks))),
        code_bytes=40 + sum(map(layout.code_bytes, blocks)),
        weight_bytes=4 * (words + finish.table_words(len(blocks))),
        stack_bytes=core.STACK_BYTES,
        condition=core.CONDITION,
        in_place=in_place,
    )
