"""Several rows in each 32-bit sum, in plain C. `slot_blocks` has the identity.

A word takes a load, a multiplication and an addition, and with 8-bit weights serves 1.5 to 1.75
rows. So a product takes 1.7 to 2 instructions, or none if its input is 0. Where sums are too wide
to share words, the inputs are taken in several passes, and the words are parted after each.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mcutrain.codegen.c.kernels import adapters
from mcutrain.codegen.c.kernels.layer import Layer, Lines, Plan
from mcutrain.codegen.c.kernels.portable_finish import CYCLES_AN_INSTRUCTION, Finish
from mcutrain.codegen.c.kernels.slot_blocks import SlotBlock, slot_widths
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

_MOST_UNROLLED, _MOST_WORDS_A_TURN = 16, 112  # more code saves under 1%
_MOST_ROWS = 40  # in a block, each of which has code of its own
_SHORTEST_PASS = 16  # inputs; with fewer, parting the words costs more than they save
_PASS_WIDTHS = (21, 19, 16)  # the widest slots with 3 rows in 2 words, 5 in 3, and 2 in 1
_WORD_BYTES = 10  # of code for a load, a multiplication and an addition


@dataclass(frozen=True, eq=False)
class Passes:
    """A layer's columns in passes of `length`. The last ends at the last column, and has weights
    of 0 for those that it shares with the one before."""

    layer: Layer
    length: int

    @property
    def count(self) -> int:
        """The number of passes."""
        return -(-self.layer.columns // self.length)

    def split(self, by_column: Ints) -> Ints:
        """From (row, column) to (row, pass, column)."""
        last, shared = (self.count - 1) * self.length, -self.layer.columns % self.length
        padded = np.insert(by_column, [last] * shared, 0, axis=1)
        return padded.reshape(len(padded), self.count, self.length)

    @cached_property
    def width(self) -> int:
        """The bits of a slot that holds any row's sum in any pass."""
        ranges = self.split(self.layer.products.high - self.layer.products.low).sum(axis=2)
        return max(slot_widths(ranges.max(axis=1)))


@dataclass(frozen=True, eq=False)
class Slots:
    """Blocks of `rows` rows, whose loops take `unrolled` inputs a turn."""

    passes: Passes
    finish: Finish
    lines: Lines | None
    """If given, the inputs are read where they lie: all lines in one pass, or one in each."""
    skips: bool
    """Inputs of 0 are passed over."""
    rows: int = 1
    unrolled: int = 1

    @property
    def run(self) -> int:
        """The inputs of the innermost loop."""
        return self.lines.length if self.lines else self.passes.length

    @property
    def multiplies(self) -> bool:
        """False if an input that is not passed over can only be 1."""
        inputs = self.passes.layer.inputs
        return not (self.skips and inputs.low.min() >= 0 and inputs.high.max() == 1)

    @cached_property
    def blocks(self) -> list[tuple[SlotBlock, int]]:
        """The whole blocks and the one of the rows left over, each with how often it comes."""
        count, rest = divmod(self.passes.layer.rows, self.rows)
        whole = SlotBlock(0, self.rows, self.passes.width)
        last = replace(whole, start=count * self.rows, rows=rest)
        return [(whole, count), (last, 1)] if rest else [(whole, count)]

    @cached_property
    def tables(self) -> tuple[Table, Table]:
        """The words by block, pass and input, and the table of `finish`. Each pass starts from
        words in which no slot can end below 0."""
        layer = self.passes.layer
        lowest = self.passes.split(layer.products.low).sum(axis=2, keepdims=True)
        columns = np.concatenate([-lowest, self.passes.split(layer.weights)], axis=2)
        columns = columns.reshape(layer.rows, -1)
        words = [
            (block.factors() @ part).T.ravel()
            for block, count in self.blocks
            for part in np.split(columns[block.start :][: count * block.rows], count)
        ]
        weights = Table.of_words(f"{layer.name}_weights", np.concatenate(words))
        return weights, self.finish.table(lowest.sum(axis=(1, 2)))

    @property
    def cycles(self) -> float:
        """For the whole layer."""
        layer, passes = self.passes.layer, self.passes
        each_word = (3 if self.multiplies else 2) * (layer.density if self.skips else 1)
        each_input = (2 if self.skips else 1) + 3 / self.run
        if self.unrolled < self.run:
            each_input += 3 / self.unrolled
        instructions = 10.0
        for block, count in self.blocks:
            parting = 3 * (block.rows - len(block.groups))
            if passes.count > 1:
                parting += 3 * block.rows
            products = passes.length * (each_input + block.words * each_word)
            instructions += count * passes.count * (block.words + products + parting + 4)
        saving = 2 * max(block.words for block, _ in self.blocks)  # and restoring registers
        return (instructions + saving) * CYCLES_AN_INSTRUCTION + layer.rows * self.finish.cycles

    def plan(self) -> Plan:
        """Its code and costs."""
        passes, code_bytes = self.passes, 80
        for block, _ in self.blocks:
            code_bytes += 40 + self.unrolled * (8 + _WORD_BYTES * block.words) + 14 * block.rows
            code_bytes += self.finish.code_bytes * (block.rows if passes.count == 1 else 1)
        words = sum(count * block.words for block, count in self.blocks)
        return Plan(
            "c/kernels/portable_slots.c.j2",
            {"layout": self},
            cycles=round(self.cycles),
            code_bytes=code_bytes,
            weight_bytes=4 * words * passes.count * (passes.length + 1) + self.finish.weight_bytes,
            stack_bytes=80 + (4 * self.rows if passes.count > 1 else 0),
            in_place=self.lines is not None,
        )


def plans(layer: Layer, most_words: int) -> Iterator[Plan]:
    """For a core with registers for so many sums. The words take up to 4 bytes a weight, so they
    are not for size, nor where each would be fetched from a slow flash to be used once."""
    if not layer.is_compact and layer.rows > 1:
        for plan in adapters.by_patch(partial(_plans, most_words=most_words))(layer):
            if layer.pixels > 1 or layer.fits_cache(plan.flash_bytes):
                yield plan


def _plans(layer: Layer, most_words: int) -> Iterator[Plan]:
    finish = Finish.of(layer)
    for passes, lines in _ways_to_read(layer):
        sizes = range(1, min(layer.rows, _MOST_ROWS) + 1)
        # The loop over passes keeps values of its own in registers, where there are many.
        free = most_words - most_words // 10 if passes.count > 1 else most_words
        fitting = [n for n in sizes if SlotBlock(0, n, passes.width).words <= free]
        for skips in (False, True) if layer.density < 1 else (False,):
            blocked = (Slots(passes, finish, lines, skips, rows) for rows in fitting)
            best = min(blocked, key=lambda layout: layout.cycles)
            words = best.blocks[0][0].words
            for unrolled in range(1, min(_MOST_UNROLLED, _MOST_WORDS_A_TURN // words) + 1):
                if best.run % unrolled == 0:
                    yield replace(best, unrolled=unrolled).plan()


def _ways_to_read(layer: Layer) -> Iterator[tuple[Passes, Lines | None]]:
    """One pass, the fewest that make slots narrower, and those over the lines of an image."""
    whole = passes = Passes(layer, layer.columns)
    yield whole, None
    if layer.lines and layer.lines.length < layer.columns:
        yield whole, layer.lines
        yield Passes(layer, layer.lines.length), layer.lines
    for width in _PASS_WIDTHS:
        if passes.width > width:
            while passes.width > width:
                count = max(passes.count + 1, passes.count << passes.width - width - 1)
                length = min(-(-layer.columns // count), passes.length - 1)
                if length < _SHORTEST_PASS:
                    return
                passes = Passes(layer, length)
            yield passes, None
