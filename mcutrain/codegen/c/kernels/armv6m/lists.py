"""Lists of the inputs that are not 0, made once and read by every block of rows.

A list holds the inputs of one column of pixels, as high as a patch. Each entry is an input and the
bytes of weights to pass over before its own, so an input of 0 costs the blocks nothing, and nor
does padding. The lists of a patch form a ring in the scratch, and the next patch of the row
replaces only the oldest. Rows share words as in `slot_blocks`: 32 cycles an entry for 8 words,
which hold 12 to 16 rows, and 8 cycles an input to make a list.

Sums too wide for 3 rows in 2 words are parted after each list, and a column with many channels
is then cut into several lists.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core
from mcutrain.codegen.c.kernels.armv6m.finish import Finish, can_finish, finish_of
from mcutrain.codegen.c.kernels.geometry import Geometry
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.c.kernels.slot_blocks import SlotBlock, cheapest_blocks, slot_widths
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

_WIDEST_SHARED_SLOT = 21
_ROUNDED_WIDTHS = (4, 5, 6, 8, 10, 16, 17, 18, 19, 21, 32)  # the widest for each way to share
_UNROLLED = 4  # entries; the branch out of the loop reaches no further
_LISTED_AT_ONCE = 16  # inputs; a load of 16 bits reaches no further
_MOST_LISTS_IN_A_COLUMN = 16
_ENTRY_BYTES = 8


@dataclass(frozen=True, eq=False)
class Lists:
    """A layer whose padding is 0, with each column of a patch cut into `pieces` lists."""

    layer: Layer
    image: Geometry
    finish: Finish
    pieces: int
    in_passes: bool
    """The sums are parted after each list."""
    is_uniform: bool
    """All slots are as wide as the widest, so that blocks can share their code."""

    @property
    def depth(self) -> int:
        """The channels in a list."""
        return self.image.channels // self.pieces

    @property
    def count(self) -> int:
        """The lists of a patch."""
        return self.image.patch_width * self.pieces

    @property
    def length(self) -> int:
        """The most entries in a list, without the one that ends it."""
        return self.image.patch_height * self.depth

    def _by_pass(self, numbers: Ints) -> Ints:
        """What a row has for each column, as (row, pass, input in the order of the lists)."""
        shape = self.image.patch_height, self.image.patch_width, self.pieces, self.depth
        by_list = numbers.reshape(-1, *shape).transpose(0, 2, 3, 1, 4)
        return by_list.reshape(len(numbers), self.count if self.in_passes else 1, -1)

    @cached_property
    def widths(self) -> list[int]:
        """The slot of each row."""
        products = self.layer.products
        ranges = self._by_pass(products.high - products.low).sum(axis=2).max(axis=1)
        needed = np.searchsorted(_ROUNDED_WIDTHS, slot_widths(ranges))
        if self.is_uniform:
            needed[:] = needed.max()
        return [_ROUNDED_WIDTHS[index] for index in needed]

    @cached_property
    def blocks(self) -> list[SlotBlock]:
        """The cheapest division of the rows into blocks."""
        most_rows = self.finish.most_rows
        blocks = cheapest_blocks(self.widths, most_rows, core.MOST_ACCUMULATORS, self.cycles)
        if not self.is_uniform:
            return blocks
        sizes = sorted((block.rows for block in blocks), reverse=True)
        starts = np.cumsum([0, *sizes[:-1]]).tolist()
        return [SlotBlock(*each, self.widths[0]) for each in zip(starts, sizes, strict=True)]

    @cached_property
    def loops(self) -> list[tuple[SlotBlock, int]]:
        """The first of each run of blocks that are alike, and the length of that run."""
        alike = groupby(self.blocks, lambda block: (block.rows, block.width))
        return [(blocks[0], len(blocks)) for blocks in (list(each) for _, each in alike)]

    @cached_property
    def words(self) -> int:
        """The words of weights for one input. A block that needs fewer is padded."""
        return max(block.words for block in self.blocks)

    @property
    def frame(self) -> int:
        """The bytes of stack for r7, the count of a loop, and the sums between passes."""
        return 8 + (4 * max(block.rows for block in self.blocks) if self.in_passes else 0)

    @cached_property
    def _entries(self) -> float:
        """Expected in a patch."""
        return self.layer.columns * self.layer.density * self.image.inside_share

    def cycles(self, block: SlotBlock) -> float:
        """The expected cycles of a block, with the finishing of its rows."""
        loads = 1 if block.words <= 5 else -(-block.words // 3)
        entry = 5.25 + 3 * block.words + loads + (1 if block.words < core.MOST_ACCUMULATORS else 0)
        passing = 2 * block.words + 5 + block.unpacking_cycles
        if self.in_passes:
            passing = self.count * (passing + 5 * block.rows) + 3 * block.rows
        return self._entries * entry + 18 * self.count + passing + block.rows * self.finish.cycles

    @cached_property
    def table(self) -> Table:
        """Every constant, in the order of its use. Slots start where no sum goes below 0."""
        weights = self._by_pass(self.layer.weights)
        lowest = self._by_pass(self.layer.products.low).sum(axis=2)
        stream: list[int] = []
        for block in self.blocks:
            rows, factors = slice(block.start, block.start + block.rows), block.factors()
            for index in range(weights.shape[1]):
                words = (factors @ weights[rows, index]).T
                stream += (factors @ -lowest[rows, index]).tolist()
                stream += np.pad(words, ((0, 0), (0, self.words - block.words))).ravel().tolist()
            corrections = lowest[rows].sum(axis=1).tolist()
            stream += self.finish.constants(range(rows.start, rows.stop), corrections)
        return Table.of_words(f"{self.layer.name}_constants", stream)


def plans(layer: Layer) -> Iterator[Plan]:
    """Plans for a layer without groups, in which zeros or padding are expected."""
    image = layer.geometry or Geometry.of_vector(layer.columns)
    if image.groups > 1 or layer.stays_packed or not can_finish(layer):
        return
    if not (centred := core.centred(layer)) or (layer.density == 1 and not image.is_padded):
        return
    first = Lists(centred, image, finish_of(centred), 1, in_passes=False, is_uniform=False)
    options = [first]
    if max(first.widths) > _WIDEST_SHARED_SLOT:
        cuts = (n for n in range(1, _MOST_LISTS_IN_A_COLUMN + 1) if image.channels % n == 0)
        for lists in (replace(first, pieces=pieces, in_passes=True) for pieces in cuts):
            if max(lists.widths) <= _WIDEST_SHARED_SLOT:
                options.append(lists)
                break
    for lists in options:
        yield _plan(layer, lists)
        yield _plan(layer, replace(lists, is_uniform=True))


def _plan(layer: Layer, lists: Lists) -> Plan:
    image, finish, blocks = lists.image, lists.finish, lists.blocks
    columns = image.patch_width + (image.output_width - 1) * min(image.across, image.patch_width)
    listing = 55 + lists.length * (6.5 + 3 * layer.density) * image.inside_share
    patch = core.call_cycles(min(lists.words, core.ACCUMULATORS)) + sum(map(lists.cycles, blocks))
    passes = lists.count if lists.in_passes else 1
    words = sum(passes * block.words + layer.columns * lists.words for block in blocks)
    code = sum(
        _UNROLLED * (12 + 4 * block.words) + 70 + block.rows * (8 + finish.code_bytes)
        for block, _ in lists.loops
    )
    code += 12 * min(lists.depth, 2 * _LISTED_AT_ONCE) + 300
    weight_bytes = 4 * (words + finish.table_words(len(blocks)))
    return Plan(
        "c/kernels/armv6m_lists.c.j2",
        {"lists": lists, "unrolled": _UNROLLED, "listed_at_once": _LISTED_AT_ONCE},
        cycles=round(image.output_height * columns * lists.pieces * listing + image.pixels * patch),
        code_bytes=code,
        weight_bytes=weight_bytes,
        stack_bytes=core.STACK_BYTES + 48 + lists.frame,
        condition=core.CONDITION,
        scratch_bytes=lists.count * (lists.length + 1) * _ENTRY_BYTES,
        lead=layer.pixel_lead,
        loop_bytes=code + weight_bytes if layer.geometry else 0,
    )
