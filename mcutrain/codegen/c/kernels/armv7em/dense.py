"""Dense layers for cores with the DSP instructions: Cortex-M4 and Cortex-M33.

Fields: a halfword holds one input's weights for several rows, `w0 + (w1 << bits) + ...`, and
`smlad` takes two inputs. Summing the halfword whole, and again after each top field is removed,
gives accumulators whose differences are the rows' sums, shifted left. That is exact while each
shifted sum fits 32 bits, which a single field of 16 bits always does. About 1.15 cycles a weight.

Overlapping: halfwords of `w0 + 256 w1`, `w1 + 256 w2` and `w2 + 256 w3` give three accumulators,
from which four rows' sums are parted while each fits 24 bits. 0.88 cycles and 1.5 bytes a weight.

Flags: for `u = 127 - w` and an input `x` of 0 or 1, `|u - 255 x| = u + x + 2 w x`, and `usada8`
sums four of those. About 0.6 cycles a weight.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from mcutrain.codegen.c.kernels import portable
from mcutrain.codegen.c.kernels.armv6m import packed
from mcutrain.codegen.c.kernels.armv7em import core
from mcutrain.codegen.c.kernels.armv7em.blocks import RowBlock
from mcutrain.codegen.c.kernels.armv7em.finish import Finish, finishes
from mcutrain.codegen.c.kernels.armv7em.formats import BYTES, Format, formats
from mcutrain.codegen.c.kernels.armv7em.scaler import Requantiser
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

_BLOCK_ROWS = (8, 6, 4, 2)
_STEPS_A_ROUND = (32, 8, 2)
_IMPORTED_STEPS_FOR_SIZE = (4, 2)  # which keep a model's code below that of a runtime's kernels
_ARMV6M_SLOWDOWN = 1.2  # mostly from taken branches, which cost a cycle more here
_FEWEST_ZEROS = 0.2  # of all weights, for code that leaves them out to be worth costing
_MOST_PADDING = 1.25  # times the least that low-bit weights can take
_MOST_BLOCKS_FOR_DIRECT = 4  # each extends the inputs again, which soon costs more than the stack
_STACK_BYTES = 56


@dataclass(frozen=True, eq=False)
class DenseCode:
    """Blocks of `rows` rows, and a loop that takes `unrolled` words of inputs."""

    OPERANDS: ClassVar[int] = 5
    """Loaded in one run. The last run leaves r1 and r2 for the output pointer and its offset."""

    layer: Layer
    finish: Finish
    format: Format
    rows: int
    unrolled: int
    is_sparse: bool = False
    """Each block has its own code, which leaves out pairs of zero weights. Training prunes the
    weights of neighbouring inputs, so those are paired."""
    is_direct: bool = False
    """Each block reads the inputs where they are. Otherwise they are first put on the stack."""

    @cached_property
    def lanes(self) -> Ints:
        """The input in each lane of each step's word, or -1 for one that does not count. `sxtb16`
        pairs every other byte. Last bytes that do not fill a word are gathered on the stack so that
        two make one pair, and directly they are read with the bytes before them."""
        count, per_word = self.layer.columns, 4 // self.layer.input_type.size
        whole, left = divmod(count, per_word)
        before = per_word - left if self.is_direct and left else 0
        flat = np.insert(np.arange(count), whole * per_word, [-1] * before)
        columns: Ints = np.pad(flat, (0, -len(flat) % 4), constant_values=-1).reshape(-1, 4)
        if per_word == 4 and not self.is_sparse:
            swapped = slice(whole, None) if self.format.takes_flags else slice(whole)
            swapped = slice(None) if self.is_direct else swapped
            columns[swapped] = columns[swapped][:, [0, 2, 1, 3]]
        if self.format.takes_flags:
            return columns
        pairs = columns.reshape(-1, 2)
        return pairs.compress(pairs.max(axis=1) >= 0, axis=0)

    @cached_property
    def sources(self) -> list[int]:
        """Where a direct step's word starts in the input."""
        size = self.layer.input_type.size
        starts = np.minimum(self.lanes.max(axis=1) * size // 4 * 4, self.layer.columns * size - 4)
        return [int(each) for each in starts]

    @property
    def frame(self) -> int:
        """The bytes of stack for the inputs and their total, or for where they start and end."""
        if self.is_direct:
            if self.blocks[0].rounds:
                return 8
            return 4 if self.layer.rows > self.rows else 0
        return 4 * len(self.lanes) + (4 if self.format.needs_total else 0)

    @cached_property
    def blocks(self) -> list[RowBlock]:
        """The full blocks, and the one for the rows that are left."""
        full, left = divmod(self.layer.rows, self.rows)
        block = RowBlock(
            rows=self.rows,
            count=full,
            first=(full - 1) * self.rows,
            fields=self.format.fields,
            overlaps=self.format.overlaps,
            steps=len(self.lanes),
            unrolled=self.unrolled,
            sources=self.sources if self.is_direct else None,
            extends=self.is_direct and self.layer.input_type.size == 1,
        )
        if self.is_sparse:
            weights = np.pad(self.layer.weights, ((0, 0), (0, 1)))
            used = np.count_nonzero(weights[:, self.lanes], axis=-1)
            parts = {at: used[at : at + self.rows] for at in range(0, len(used), self.rows)}
            return [
                replace(block, rows=len(part), count=1, first=at, used=part.T)
                for at, part in parts.items()
            ]
        last = replace(block, rows=left, count=1, first=full * self.rows)
        return [each for each in (block, last) if each.rows and each.count]

    @cached_property
    def shifts(self) -> Ints:
        """How far each row's sum lies to the left once it is parted from the others."""
        return self.format.shifts(self.layer.rows)

    @cached_property
    def kept_shifts(self) -> Ints:
        """How far each should lie for the finish. A fraction may be smaller to make up for it."""
        if self.finish.scaler:
            return np.full(self.layer.rows, 8)
        fraction = self.finish.operations.get("fraction", 1)
        if self.format.bits < 8 or np.any(fraction % 256):
            return np.zeros_like(self.shifts)
        return self.shifts

    @cached_property
    def operations(self) -> dict[str, Ints | int]:
        """Those of `finish`. Low-bit sums have no room for the bias until they are separated."""
        operations = dict(self.finish.operations)
        if "fraction" in operations:
            operations["fraction"] = operations["fraction"] >> self.kept_shifts
        return {"start": self.finish.start} | operations if self.format.bits < 8 else operations

    @cached_property
    def streamed(self) -> dict[str, Ints]:
        """The constants that follow each block's weights. A scaler's may all be immediates."""
        if scaler := self.finish.scaler:
            # Immediates stay in their registers, and a dip needs one more.
            is_uniform = not np.ptp(scaler.table, axis=0).any() and len(scaler.constants) < 4
            return {} if is_uniform else scaler.constants
        return {key: each for key, each in self.operations.items() if isinstance(each, np.ndarray)}

    @cached_property
    def table(self) -> Table:
        """For each block: what its accumulators start from, its weights, its operands and, if its
        code is repeated, the offset of its outputs from those of the last repetition."""
        layer, width = self.layer, 32 // self.lanes.shape[1]
        codes = np.pad(self.format.codes(layer), ((0, 0), (0, 1)))
        stream, last = [], self.rows * (self.blocks[0].count - 1)
        for first in range(0, layer.rows, self.rows):
            rows = slice(first, first + self.rows)
            stream.append(self.format.starts(self.finish.start[rows], codes[rows]))
            lanes = self.format.packed(codes[rows])[:, self.lanes] % 2**width
            words = (lanes << np.arange(0, 32, width)).sum(axis=-1)
            words = words[:, self.blocks[0].order].T.ravel()
            stream.append(words[words != 0] if self.is_sparse else words)
            operands = np.array([each[rows] for each in self.streamed.values()], np.int64)
            stream.append(operands.T.ravel() if self.finish.scaler else operands.ravel())
            if last and first <= last:
                stream.append(np.array([(first - last) * layer.output_type.size]))
        return Table.of_words(f"{layer.name}_constants", np.concatenate(stream))

    @property
    def weight_words(self) -> int:
        """The words that the weights alone take."""
        if self.is_sparse:
            return sum(len(block.tail) for block in self.blocks)
        return len(self.lanes) * sum(block.count * len(block.words) for block in self.blocks)

    @property
    def widens_in_loop(self) -> bool:
        """Whether the inputs are put on the stack by a loop, 16 a round."""
        return bool(self.blocks[0].rounds) and self.layer.columns >= 32

    def plan(self) -> Plan | None:
        """None if its offsets or its loop are too large."""
        layer, repeats = self.layer, self.blocks[0].count
        if self.frame + 4 > core.LARGEST_OFFSET:
            return None
        constants = layer.rows * len(self.streamed) + (repeats if repeats > 1 else 0)
        cycles, code = self._input_cost()
        for block in self.blocks:
            words = max(block.rest, block.unrolled if block.rounds else 0) * len(block.words)
            if self.is_sparse:
                words = len(block.tail)
            words += block.rows * (len(self.streamed) + 1)
            if 4 * (words + 1) > core.LARGEST_OFFSET:
                return None
            each, size = self._block_cost(block)
            if block.count > 1 and not layer.fits_cache(size):
                return None
            cycles, code = cycles + block.count * each, code + size
            if self.format.bits >= 8:
                constants += block.count * len(block.accumulators)
        return Plan(
            "c/kernels/armv7em.c.j2",
            {"code": self},
            cycles=core.CALL_CYCLES + cycles,
            code_bytes=core.CALL_BYTES + code,
            weight_bytes=4 * (self.weight_words + constants),
            stack_bytes=_STACK_BYTES + self.frame,
            condition=core.CONDITION,
        )

    def _input_cost(self) -> tuple[int, int]:
        """The cycles and bytes to put the inputs on the stack."""
        layer, steps = self.layer, len(self.lanes)
        if self.is_direct:
            blocks = sum(block.count for block in self.blocks)
            is_ragged = layer.columns * layer.input_type.size % 4
            return blocks * ((2 if self.frame else 0) + (2 if is_ragged else 0)), self.frame
        reads, groups = -(-layer.columns * layer.input_type.size // 4), -(-layer.columns // 16)
        converts = steps if self.format.needs_total else 0
        if layer.input_type.size == 1:
            converts += 2 * steps if self.is_sparse else steps
        cycles, size = reads + converts + steps + groups, 3 * (reads + steps) + 4 * converts
        return (cycles + 6 * groups, 2 * size // groups) if self.widens_in_loop else (cycles, size)

    def _block_cost(self, block: RowBlock) -> tuple[int, int]:
        round_cycles, round_bytes = block.cost(in_loop=True)
        cycles, size = block.cost(in_loop=False)
        rows = slice(block.first, block.first + block.rows)
        instructions = self.format.separating(block.rows, self.layer) + len(block.accumulators) + 2
        instructions += int(np.count_nonzero(self.shifts[rows] != self.kept_shifts[rows]))
        instructions += block.rows * (1 + len(self.streamed))
        if scaler := self.finish.scaler:
            instructions += block.rows * scaler.instructions
            instructions += 1 if self.streamed else 2 * len(scaler.constants)
            runs = -(-block.rows * len(self.streamed) // 4) + 2
        else:
            instructions += block.rows * len(self.operations)
            runs = max(len(self.streamed) * -(-block.rows // self.OPERANDS), 1)
        if "span" in self.operations:
            instructions += 2 * block.rows
        if self.finish.packs:
            instructions -= block.rows // 4 * 2
        if block.count > 1:
            instructions, cycles = instructions + 3, cycles + 1
        if block.rounds:
            instructions += 2
        cycles += block.rounds * (round_cycles + (8 if self.is_direct else 6)) + instructions + runs
        return cycles, size + round_bytes + 4 * instructions


def plans(layer: Layer) -> Iterator[Plan]:
    """Each format that is exact, in blocks of each height, with and without a loop."""
    if layer.input_type.size > 2 or layer.rows * layer.output_type.size > core.LARGEST_OFFSET:
        return
    if portable.is_folded(layer) and not layer.requantise:  # that is quicker than a call
        return
    for finish in finishes(layer):
        for format in formats(layer):
            if finish.scaler and (format.bits < 8 or format.takes_flags):
                continue
            whole = DenseCode(layer, finish, format, _BLOCK_ROWS[0], layer.columns)
            least = layer.weights.size * format.bits / 32
            wastes = format.bits < 8 and whole.weight_words > least * _MOST_PADDING + 16
            if not wastes and format.is_exact(layer, finish.start):
                yield from filter(None, (code.plan() for code in _variants(whole)))


def can_requantise(layer: Layer) -> bool:
    """Whether `plans` can do a layer's `Requantise` too."""
    return Requantiser.of(layer) is not None


def armv6m_plans(layer: Layer) -> Iterator[Plan]:
    """The compact ARMv6-M kernels, which keep weights packed however large the sums are."""
    if layer.requantise:
        return
    for plan in (*packed.byte_plans(layer), *packed.lane_plans(layer)):
        yield replace(plan, cycles=round(plan.cycles * _ARMV6M_SLOWDOWN))


def _variants(whole: DenseCode) -> Iterator[DenseCode]:
    layer, format = whole.layer, whole.format
    together = 4 if format.overlaps else format.fields
    tallest = -(-layer.rows // together) * together
    reads_words = layer.columns * layer.input_type.size >= 4 and not format.needs_total
    steps, is_too_long = len(whole.lanes), whole.frame + 4 > core.LARGEST_OFFSET
    lengths: tuple[int, ...] = (whole.unrolled, *_STEPS_A_ROUND)
    if layer.is_imported and layer.is_compact:
        lengths = _IMPORTED_STEPS_FOR_SIZE
    for rows in sorted({min(each, tallest) for each in _BLOCK_ROWS if each % together == 0}):
        is_short = layer.rows <= rows * _MOST_BLOCKS_FOR_DIRECT and not layer.is_compact
        for unrolled in sorted({each if 2 * each <= steps else whole.unrolled for each in lengths}):
            yield replace(whole, rows=rows, unrolled=unrolled)
            if reads_words and (is_short or is_too_long):
                yield replace(whole, rows=rows, unrolled=unrolled, is_direct=True)
    if format == BYTES and np.mean(layer.weights == 0) > _FEWEST_ZEROS and not layer.stays_packed:
        yield replace(whole, is_sparse=True)
