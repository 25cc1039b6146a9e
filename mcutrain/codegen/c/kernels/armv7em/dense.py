"""The kernel for cores with the DSP instructions: Cortex-M4 and Cortex-M33.

A halfword holds one input's weights for several rows, `w0 + (w1 << bits) + ...`, and `smlad` takes
two inputs. Summing the halfword whole, and again after each top field is removed, gives
accumulators whose differences are the rows' sums, shifted left. That is exact while each shifted
sum fits 32 bits, which a single field of 16 bits always does. About 1.15 cycles a weight.

Flags: for `u = 127 - w` and an input `x` of 0 or 1, `|u - 255 x| = u + x + 2 w x`, and `usada8`
sums four of those. About 0.6 cycles a weight.

Cycles follow the estimate that docs/performance.md states.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from mcutrain.codegen.c.kernels import portable
from mcutrain.codegen.c.kernels.armv6m import core as armv6m
from mcutrain.codegen.c.kernels.armv6m import packed
from mcutrain.codegen.c.kernels.armv7em.blocks import Block, Finish
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

CONDITION = f"{armv6m.CONDITION} && defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED)"

_BLOCK_ROWS = (8, 6, 4, 2)
_ARMV6M_SLOWDOWN = 1.2  # mostly from taken branches, which cost a cycle more here
_LARGEST_OFFSET = 4095
_FEWEST_ZEROS = 0.2  # of all weights, for code that leaves them out to be worth costing
_MOST_PADDING = 1.25  # times the least that low-bit weights can take
_CALL_CYCLES, _CALL_BYTES = 18, 30


@dataclass(frozen=True, eq=False)
class Layout:
    """Weights in fields of `bits` bits, blocks of `rows` rows, and a loop that takes `unrolled`
    words of inputs."""

    layer: Layer
    finish: Finish
    bits: int
    flags: bool
    rows: int
    unrolled: int
    sparse: bool = False
    """Each block has its own code, which leaves out pairs of zero weights. Training prunes the
    weights of neighbouring inputs, so those are paired."""

    @property
    def fields(self) -> int:
        """The rows that a word of weights serves."""
        return 1 if self.flags else 16 // self.bits

    @property
    def totals(self) -> bool:
        """Whether the sum of the inputs is needed, to correct for unsigned codes."""
        return self.flags or self.bits < 8

    @cached_property
    def lanes(self) -> Ints:
        """The input in each lane of each word on the stack, or -1 for a 0. `sxtb16` pairs every
        other byte, and up to three last bytes are gathered so that two of them make one pair."""
        count = self.layer.columns
        columns = np.pad(np.arange(count), (0, -count % 4), constant_values=-1).reshape(-1, 4)
        if self.layer.input_type.size == 1 and not self.sparse:
            swapped = slice(count // 4, None) if self.flags else slice(count // 4)
            columns[swapped] = columns[swapped][:, [0, 2, 1, 3]]
        return columns if self.flags else columns.reshape(-1, 2)[: -(-count // 2)]

    @property
    def frame(self) -> int:
        """The bytes of stack for those words, and for their total."""
        return 4 * (len(self.lanes) + self.totals)

    @cached_property
    def blocks(self) -> list[Block]:
        """The full blocks, and the one for the rows that are left."""
        shape = self.fields, len(self.lanes), self.unrolled
        if self.sparse:
            weights = np.pad(self.layer.weights, ((0, 0), (0, 1)))
            used = np.count_nonzero(weights[:, self.lanes], axis=-1)
            parts = {at: used[at : at + self.rows] for at in range(0, len(used), self.rows)}
            return [Block(len(part), 1, *shape, at, part.T) for at, part in parts.items()]
        full, left = divmod(self.layer.rows, self.rows)
        return [
            Block(rows, count, *shape, end - rows)
            for rows, count, end in (
                (self.rows, full, full * self.rows),
                (left, 1, self.layer.rows),
            )
            if rows and count
        ]

    @cached_property
    def operations(self) -> dict[str, Ints | int]:
        """Those of `finish`. Low-bit sums have no room for the bias until they are separated."""
        operations = dict(self.finish.operations)
        if self.folds_shift:
            operations["fraction"] = operations["fraction"] >> 8 * (np.arange(self.layer.rows) % 2)
        return {"start": self.finish.start} | operations if self.bits < 8 else operations

    @property
    def streamed(self) -> list[str]:
        """The operations whose operands follow each block's weights."""
        return [key for key, each in self.operations.items() if isinstance(each, np.ndarray)]

    @property
    def folds_shift(self) -> bool:
        """Whether the multiplier also undoes the shift of the odd rows."""
        fraction = self.finish.operations.get("fraction", 1)
        return self.bits == 8 and not self.flags and not np.any(fraction % 256)

    @property
    def is_exact(self) -> bool:
        """Whether every halfword fits 16 bits, and every shifted sum 32."""
        layer, start = self.layer, self.finish.start * (self.bits >= 8)
        ends = self._codes * layer.inputs.low, self._codes * layer.inputs.high
        sums = np.abs(np.sort(ends, axis=0).sum(axis=-1) + start)
        if self.flags:
            return bool(sums.max() + layer.columns < 2**30)
        shifted = sums << self.bits * (np.arange(layer.rows) % self.fields)
        return bool(shifted.max() < 2**31 and self._packed(self._codes).min() >= -(2**15))

    @cached_property
    def _codes(self) -> Ints:
        """The weights as `smlad` sees them: a low-bit field is unsigned, unless it is the top."""
        if self.bits >= 8:
            return self.layer.weights
        is_top = np.arange(self.layer.rows) % self.fields == self.fields - 1
        codes: Ints = self.layer.codes - (is_top << self.bits - 1)[:, None]
        return codes

    def _packed(self, by_row: Ints) -> Ints:
        rows = np.arange(len(by_row))
        shifted = by_row << self.bits * (rows % self.fields)[:, None]
        return np.add.reduceat(shifted, rows[:: self.fields])

    @cached_property
    def table(self) -> Table:
        """For each block: what its accumulators start from, its weights, its operands and, if its
        code is repeated, the offset of its outputs from those of the last repetition."""
        start, codes = self.finish.start.copy(), self._codes
        if self.flags:
            codes = 127 - codes
            start = 2 * start - codes.sum(axis=1)
        elif self.bits == 8:
            start[1::2] = (start[1::2] << 8) + start[:-1:2]
        width = 32 // self.lanes.shape[1]
        lanes = np.pad(self._packed(codes), ((0, 0), (0, 1)))[:, self.lanes] % 2**width
        words = (lanes << np.arange(0, 32, width)).sum(axis=-1)[:, self.blocks[0].order]
        operands = [each for each in self.operations.values() if isinstance(each, np.ndarray)]
        stream, last = [], self.rows * (self.blocks[0].count - 1)
        for first in range(0, self.layer.rows, self.rows):
            rows = slice(first, first + self.rows)
            stream += [start[rows]] * (self.bits >= 8)
            own = words[first // self.fields :][: self.rows // self.fields].T.ravel()
            stream += [own[own != 0] if self.sparse else own]
            stream += [each[rows] for each in operands]
            if last and first <= last:
                stream += [np.array([(first - last) * self.layer.output_type.size])]
        return Table.of_words(f"{self.layer.name}_constants", np.concatenate(stream))

    @property
    def weight_words(self) -> int:
        """The words that the weights alone take."""
        if self.sparse:
            return sum(block.rest_words for block in self.blocks)
        return len(self.lanes) * -(-self.layer.rows // self.fields)

    @property
    def widens_in_loop(self) -> bool:
        """Whether the inputs are put on the stack by a loop, 16 a round."""
        return bool(self.blocks[0].rounds) and self.layer.columns >= 32

    def plan(self) -> Plan:
        """With its cost."""
        layer, steps, repeats = self.layer, len(self.lanes), self.blocks[0].count
        reads, groups = -(-layer.columns * layer.input_type.size // 4), -(-layer.columns // 16)
        converts = steps * ((layer.input_type.size == 1) * (1 + self.sparse) + self.totals)
        cycles = _CALL_CYCLES + reads + converts + steps + groups * (1 + 6 * self.widens_in_loop)
        widening = 3 * (reads + steps) + 4 * converts
        code = _CALL_BYTES + (2 * widening // groups if self.widens_in_loop else widening)
        for block in self.blocks:
            each, size = self._block_cost(block)
            cycles, code = cycles + block.count * each, code + size
        constants = layer.rows * (len(self.streamed) + (self.bits >= 8)) + repeats * (repeats > 1)
        return Plan(
            "c/kernels/armv7em.c.j2",
            {"layout": self},
            cycles=cycles,
            code_bytes=code,
            weight_bytes=4 * (self.weight_words + constants),
            stack_bytes=armv6m.STACK_BYTES + self.frame,
            condition=CONDITION,
        )

    def _block_cost(self, block: Block) -> tuple[int, int]:
        round_cycles, round_bytes = block.cost(in_loop=True)
        cycles, size = block.cost(in_loop=False)
        separating = (block.rows - len(block.words)) * (2 - self.folds_shift)
        separating += block.rows * (2 if self.flags else self.totals * (1 + (self.bits == 2)))
        each = 2 + len(self.operations) + len(self.streamed) + 2 * ("span" in self.operations)
        instructions = separating + block.rows * each - block.rows // 4 * 2 * self.finish.packs
        instructions += 2 + 4 * (block.count > 1) + 2 * bool(block.rounds)
        runs = max(len(self.streamed) * -(-block.rows // block.OPERANDS), 1)
        cycles += block.rounds * (round_cycles + 6) + instructions + runs + (block.count > 1)
        return cycles, size + round_bytes + 4 * instructions


def plans(layer: Layer) -> Iterator[Plan]:
    """Each field width that is exact, in blocks of each height, with and without a loop."""
    if layer.input_type.size > 2 or layer.rows * layer.output_type.size > _LARGEST_OFFSET:
        return
    if portable.is_folded(layer):  # that is quicker than a call
        return
    finish = Finish.of(layer)
    for bits, flags in _formats(layer):
        whole = Layout(layer, finish, bits, flags, _BLOCK_ROWS[0], layer.columns)
        least = layer.weights.size * bits / 32
        wastes = bits < 8 and whole.weight_words > least * _MOST_PADDING + 16
        if whole.frame + 4 > _LARGEST_OFFSET or wastes or not whole.is_exact:
            continue
        heights = {
            min(rows, -(-layer.rows // whole.fields) * whole.fields)
            for rows in _BLOCK_ROWS
            if rows % whole.fields == 0
        }
        layouts = [
            replace(whole, rows=rows, unrolled=unrolled)
            for rows, unrolled in product(sorted(heights), (layer.columns, 8, 2))
        ]
        if bits == 8 and not flags and np.mean(layer.weights == 0) > _FEWEST_ZEROS:
            layouts.append(replace(whole, sparse=True))
        for layout in layouts:
            block = layout.blocks[0]
            words = block.rest * len(block.words) + block.rows * (len(layout.streamed) + 1) + 1
            if 4 * words <= _LARGEST_OFFSET:
                yield layout.plan()


def armv6m_plans(layer: Layer) -> Iterator[Plan]:
    """The compact ARMv6-M kernels, which keep weights packed however large the sums are."""
    for plan in (*packed.byte_plans(layer), *packed.lane_plans(layer)):
        yield replace(plan, cycles=round(plan.cycles * _ARMV6M_SLOWDOWN))


def _formats(layer: Layer) -> list[tuple[int, bool]]:
    """The bits of a weight, and whether inputs are taken as flags."""
    if not layer.coding:
        return [(16, False)]
    packed = [(layer.coding.bits, False)] * layer.is_low_bit
    if layer.stays_packed:
        return packed
    are_flags = layer.inputs.low.min() >= 0 and layer.inputs.high.max() <= 1
    if are_flags and layer.input_type.size == 1:
        return [*packed, (8, True)]
    return [*packed, (8, False), (16, False)]
