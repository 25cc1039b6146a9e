"""Several rows in each 32-bit sum: for any weights, and fast where many inputs are 0.

`slot_blocks` has the identity. About 3.5 cycles a word for each input that is not 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from mcutrain.codegen.c.kernels.armv6m import core
from mcutrain.codegen.c.kernels.armv6m.finish import Finish, finish_of
from mcutrain.codegen.c.kernels.layer import Layer, Lines, Plan
from mcutrain.codegen.c.kernels.slot_blocks import SlotBlock, cheapest_blocks, slot_widths
from mcutrain.codegen.spelling import Table

_UNROLLED = 8
_MOST_WRITTEN_OUT = 48  # inputs; a branch reaches back over no more
_LONGEST_LINE_OF_8_WORDS = 44  # likewise


@dataclass(frozen=True, eq=False)
class Slots:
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
    def blocks(self) -> list[SlotBlock]:
        """The cheapest division of the rows into blocks."""
        products = self.layer.products
        widths = slot_widths((products.high - products.low).sum(axis=1))
        most_words = core.MOST_ACCUMULATORS
        if self.skips or self.lines.length > _LONGEST_LINE_OF_8_WORDS:  # skipping takes r7
            most_words = core.ACCUMULATORS
        return cheapest_blocks(widths, self.finish.most_rows, most_words, self.cycles)

    def cycles(self, block: SlotBlock) -> float:
        """The expected cycles of a block, with the finishing of its rows."""
        layer, words = self.layer, block.words
        loads = 1 if words <= 5 else -(-words // 3)
        if self.skips:
            products = words * (3 if self.multiplies else 2)
            addressing = words if words < 4 else 2 + loads
            each = 5 + layer.density * (products + addressing - 1)
            each += 2 / min(self.lines.length, _UNROLLED)
        else:
            each = (3 if layer.input_type.signed else 2) + 3 * words + loads
            each += 1 / min(self.lines.length, _UNROLLED)
        if self.is_looped:
            each += 6 / self.lines.length
        ending = block.unpacking_cycles + block.rows * self.finish.cycles
        return layer.columns * each + 2 * words + 10 + ending

    def code_bytes(self, block: SlotBlock) -> int:
        """The code of a block."""
        columns, length = self.layer.columns, self.lines.length
        written = length + columns % length if self.is_looped else columns
        each = (6 if self.skips else 3) + block.words * (2 if self.multiplies else 1)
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
    finish = finish_of(layer)
    for skips in (False, True) if layer.density < 1 else (False,):
        yield _plan(Slots(layer, finish, skips, Lines(_UNROLLED, _UNROLLED)), in_place=False)
        if layer.lines and layer.lines.length <= _MOST_WRITTEN_OUT:
            yield _plan(Slots(layer, finish, skips, layer.lines), in_place=True)


def _plan(layout: Slots, in_place: bool) -> Plan:
    layer, finish, blocks = layout.layer, layout.finish, layout.blocks
    words = sum(block.words for block in blocks) * (layer.columns + 1)
    return Plan(
        "c/kernels/armv6m_slots.c.j2",
        {"layout": layout, "unrolled": _UNROLLED},
        cycles=core.call_cycles(min(max(block.words for block in blocks), core.ACCUMULATORS))
        + round(sum(map(layout.cycles, blocks))),
        code_bytes=40 + sum(map(layout.code_bytes, blocks)),
        weight_bytes=4 * (words + finish.table_words(len(blocks))),
        stack_bytes=core.STACK_BYTES,
        condition=core.CONDITION,
        in_place=in_place,
    )
