"""Compact loops over weights that take no more than their 8, 4 or 2 bits.

Weights are unsigned codes, and the sum of the inputs corrects for that. Each input is multiplied
by the codes of a block of rows.

Bytes: for a word `u` of four rows, sum `x u`, `x (u >> 16)` and `x rev16(u)`. The first two give
`S0 + 256 S1` and `S2 + 256 S3`, so S1 and S3 to within 2^15 while sums stay below 2^23, and the
third gives their low 16 bits. About 2.9 cycles a weight.

Lanes: masking leaves one code in each half of a word, so a multiplication serves two rows while
sums stay within 16 bits. About 2.5 cycles a weight.

A row that could pass the limit is summed in several passes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core
from mcutrain.codegen.c.kernels.armv6m.finish import Finish, finish_of
from mcutrain.codegen.c.kernels.layer import Layer, Lines, Plan
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

_LARGEST_BYTE_SUM = 2**31 // 257 - 1
_LARGEST_LANE_SUM = 2**15 - 1
_MOST_UNROLLED = 8
_MOST_PADDING = 1.06  # times the least that low-bit weights can take


@dataclass(frozen=True, eq=False)
class PackedLoop:
    """A block has `rows` rows, a round of its loop `unrolled` inputs, and a pass `chunk` inputs."""

    layer: Layer
    finish: Finish
    bits: int
    rows: int
    unrolled: int
    chunk: int
    lines: Lines | None = None
    """If given, one pass reads these where they lie."""

    @property
    def skips(self) -> bool:
        """Inputs of 0 are passed over."""
        return self.layer.density < 1

    @property
    def blocks(self) -> int:
        """The number of blocks; the last is padded."""
        return -(-self.layer.rows // self.rows)

    @property
    def accumulators(self) -> int:
        """For a block."""
        return self.rows * 3 // 4 if self.bits == 8 else self.rows // 2

    @property
    def round_words(self) -> int:
        """The words of weights in one round."""
        return -(-self.rows * self.unrolled * self.bits // 32)

    @property
    def words(self) -> int:
        """The words of weights in all."""
        return self.blocks * self.layer.columns // self.unrolled * self.round_words

    @cached_property
    def block_words(self) -> int:
        """The words of the table for a block that is not the last."""
        constants = self.finish.constants(range(self.rows), [0] * self.rows)
        return self.words // self.blocks + len(constants)

    @cached_property
    def table(self) -> Table:
        """Each block's weights, and then the constants of its rows."""
        stream: list[int] = []
        for block, words in enumerate(self._packed().reshape(self.blocks, -1).tolist()):
            rows = range(self.layer.rows)[block * self.rows :][: self.rows]
            stream += words + self.finish.constants(rows, [0] * len(rows))
        return Table.of_words(f"{self.layer.name}_constants", stream)

    def _packed(self) -> Ints:
        """Codes by block, input and row. Lanes fill a word from the top, two rows at a time."""
        layer = self.layer
        codes = np.full((self.blocks * self.rows, layer.columns), 1 << self.bits - 1)
        codes[: layer.rows] = layer.codes
        by_input = codes.reshape(self.blocks, self.rows, -1).swapaxes(1, 2)
        rounds = by_input.reshape(-1, self.rows * self.unrolled)
        rounds = np.pad(rounds, ((0, 0), (0, -rounds.shape[1] % (32 // self.bits))))
        shifts = [0, 8, 16, 24]
        if self.bits < 8:
            shifts = [
                low + half for low in range(16 - self.bits, -1, -self.bits) for half in (0, 16)
            ]
        words: Ints = (rounds.reshape(-1, len(shifts)) << shifts).sum(axis=1)
        return words

    def plans(
        self, template: str, instructions: float, loads: float, emptying: int
    ) -> Iterator[Plan]:
        """Given the instructions and extra load cycles for an input, and those to empty a block."""
        yield self._plan(template, instructions, loads, emptying)
        # Other layers may read their lines by `slots`, which is faster.
        lines = self.layer.lines if self.layer.is_imported else None
        is_one_pass = self.chunk == self.layer.columns
        if (
            lines
            and is_one_pass
            and lines.length < self.chunk
            and lines.length % self.unrolled == 0
        ):
            yield replace(self, lines=lines)._plan(template, instructions, loads, emptying)

    def _plan(self, template: str, instructions: float, loads: float, emptying: int) -> Plan:
        layer, passes = self.layer, -(-self.layer.columns // self.chunk)
        taking = 3 if layer.input_type.signed else 2
        each = layer.density * (instructions + loads + 1)
        if self.skips:
            taking = 4
            each += 0.5
        each += taking + (5.5 if self.skips or self.bits < 8 else 4.5) / self.unrolled
        if self.lines:
            each += 10 / self.lines.length
        block = layer.columns * each + passes * (emptying * 1.2 + self.accumulators + 10) + 18
        round_bytes = 2 * round(self.unrolled * (taking + instructions) + 4)
        pass_bytes = round_bytes + 2 * (emptying + self.accumulators + 20)
        return Plan(
            f"c/kernels/{template}.c.j2",
            {"layout": self, "round_bytes": round_bytes, "pass_bytes": pass_bytes},
            cycles=core.call_cycles(self.accumulators)
            + round(self.blocks * block + layer.rows * (self.finish.cycles + 6)),
            code_bytes=pass_bytes + self.finish.code_bytes + (74 if self.lines else 50),
            weight_bytes=4 * (self.words + self.finish.table_words(self.blocks)),
            stack_bytes=core.STACK_BYTES + 12 + 4 * self.rows,
            condition=core.CONDITION,
            in_place=self.lines is not None,
        )


def byte_plans(layer: Layer) -> Iterator[Plan]:
    """Blocks of 4 and of 8 rows of 8-bit weights."""
    if not layer.coding or layer.is_low_bit:
        return
    finish = finish_of(layer, compact=True)
    for unrolled, chunk in _chunks(layer, 8, _LARGEST_BYTE_SUM).items():
        for words in (1, 2):
            layout = PackedLoop(layer, finish, 8, 4 * words, unrolled, chunk)
            loads = words if layout.skips else 1
            emptying = 4 + words * (37 if chunk < layer.columns else 27)
            yield from layout.plans("armv6m_bytes", 8 * words + loads, words, emptying)


def lane_plans(layer: Layer) -> Iterator[Plan]:
    """Blocks of 2 to 12 rows of 2- or 4-bit weights, among those that waste little flash."""
    if not (layer.coding and layer.is_low_bit):
        return
    bits, chunks = layer.coding.bits, _chunks(layer, layer.coding.bits, _LARGEST_LANE_SUM)
    finish = finish_of(layer, compact=True)
    layouts = [
        PackedLoop(layer, finish, bits, 2 * lanes, unrolled, chunks[unrolled])
        for lanes in range(1, core.ACCUMULATORS + 1)
        for unrolled in chunks
    ]
    least = min((layout.words for layout in layouts), default=0)
    multiplies = layer.density == 1 or layer.inputs.high.max() > 1
    for layout in layouts:
        if layout.words <= least * _MOST_PADDING:
            lanes, words = layout.accumulators, layout.round_words / layout.unrolled
            loads = max(words, 1) if layout.skips else words
            emptying = 10 if layer.coding.step == 2 else 6
            if layout.chunk < layer.columns:
                emptying += 5
            instructions = lanes * (4 if multiplies else 3) - words + loads
            yield from layout.plans("armv6m_lanes", instructions, loads, lanes * emptying + 8)


def _chunks(layer: Layer, bits: int, largest: int) -> dict[int, int]:
    """For each unrolling, the most inputs in a pass for which no sum can pass `largest`."""
    centred = layer.codes - (1 << bits - 1)
    ends = centred * layer.inputs.low, centred * layer.inputs.high
    extremes = np.concatenate([np.maximum(*ends), -np.minimum(*ends)])
    totals = np.pad(extremes.cumsum(axis=1), ((0, 0), (1, 0)))

    @cache
    def is_exact(chunk: int) -> bool:
        edges = [*range(0, layer.columns, chunk), layer.columns]
        return bool(np.diff(totals[:, edges]).max() <= largest)

    longest = min(255 // layer.input_type.size, layer.columns)  # `adds` takes 8 bits
    chunks = {}
    for unrolled in (n for n in range(1, _MOST_UNROLLED + 1) if layer.columns % n == 0):
        lengths = (layer.columns, *range(longest - longest % unrolled, 0, -unrolled))
        if chunk := next(filter(is_exact, lengths), 0):
            chunks[unrolled] = chunk
    return chunks
