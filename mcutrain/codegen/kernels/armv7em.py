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
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.codegen.kernels import armv6m
from mcutrain.codegen.kernels.armv7em_blocks import Block, Finish
from mcutrain.codegen.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

CONDITION = f"{armv6m.CONDITION} && defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED)"

_BLOCK_ROWS = 8
_LARGEST_OFFSET = 4095
_MOST_PADDING = 1.25  # times the least that low-bit weights can take
_CALL_CYCLES, _CALL_BYTES = 26, 36


@dataclass(frozen=True, eq=False)
class Layout:
    """Weights in fields of `bits` bits, and a loop that takes `unrolled` words of inputs."""

    layer: Layer
    finish: Finish
    bits: int
    flags: bool
    unrolled: int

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
        if self.layer.input_type.size == 1:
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
        full, left = divmod(self.layer.rows, _BLOCK_ROWS)
        return [
            Block(rows, count, self.fields, len(self.lanes), self.unrolled)
            for rows, count in ((_BLOCK_ROWS, full), (left, 1))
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
        """For each block: what its accumulators start from, its weights, and its operands."""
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
        stream = []
        for first in range(0, self.layer.rows, _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            stream += [start[rows]] * (self.bits >= 8)
            stream += [words[first // self.fields :][: _BLOCK_ROWS // self.fields].T.ravel()]
            stream += [each[rows] for each in operands]
        return Table.of_words(f"{self.layer.name}_constants", np.concatenate(stream))

    @property
    def weight_words(self) -> int:
        """The words that the weights alone take."""
        return len(self.lanes) * -(-self.layer.rows // self.fields)

    @property
    def widens_in_loop(self) -> bool:
        """Whether the inputs are put on the stack by a loop, 16 a round."""
        return bool(self.blocks[0].rounds) and self.layer.columns >= 32

    def plan(self) -> Plan:
        """With its cost."""
        layer, steps = self.layer, len(self.lanes)
        streamed = sum(isinstance(each, np.ndarray) for each in self.operations.values())
        reads, groups = -(-layer.columns * layer.input_type.size // 4), -(-layer.columns // 16)
        converts = steps * ((layer.input_type.size == 1) + self.totals)
        cycles = _CALL_CYCLES + reads + converts + steps + groups * (3 + 4 * self.widens_in_loop)
        widening = 3 * reads + 4 * converts + 6 * groups
        code = _CALL_BYTES + (2 * widening // groups if self.widens_in_loop else widening)
        for block in self.blocks:
            each, size = self._block_cost(block, streamed)
            cycles, code = cycles + block.count * each, code + size
        return Plan(
            "c/kernels/armv7em.c.j2",
            {"layout": self},
            cycles=cycles,
            code_bytes=code,
            weight_bytes=4 * (self.weight_words + layer.rows * (streamed + (self.bits >= 8))),
            stack_bytes=armv6m.STACK_BYTES + self.frame,
            condition=CONDITION,
        )

    def _block_cost(self, block: Block, streamed: int) -> tuple[int, int]:
        round_cycles, round_bytes = block.cost(in_loop=True)
        cycles, size = block.cost(in_loop=False)
        separating = (block.rows - len(block.words)) * (2 - self.folds_shift)
        separating += block.rows * (2 if self.flags else self.totals * (1 + (self.bits == 2)))
        each = 1 + len(self.operations) + 2 * ("span" in self.operations)
        loads = (1 + streamed) * block.rows + 1 + streamed * -(-block.rows // len(block.spare))
        finishing = separating + block.rows * each + 3 + 5 * (block.count > 1)
        cycles += block.rounds * (round_cycles + 5) + loads + finishing
        return cycles, size + round_bytes + 12 * bool(block.rounds) + 4 * finishing + 8 * streamed


def plans(layer: Layer) -> Iterator[Plan]:
    """Each field width that is exact, with and without a loop over the inputs."""
    if layer.input_type.size > 2 or layer.rows * layer.output_type.size > _LARGEST_OFFSET:
        return
    finish = Finish.of(layer)
    for bits, flags in _formats(layer):
        whole = Layout(layer, finish, bits, flags, layer.columns)
        least = layer.weights.size * bits / 32
        wastes = bits < 8 and whole.weight_words > least * _MOST_PADDING + 16
        if whole.frame + 4 > _LARGEST_OFFSET or wastes or not whole.is_exact:
            continue
        for unrolled in (layer.columns, 8, 2):
            layout = Layout(layer, finish, bits, flags, unrolled)
            if 4 * layout.blocks[0].rest * len(layout.blocks[0].words) <= _LARGEST_OFFSET:
                yield layout.plan()


def _formats(layer: Layer) -> list[tuple[int, bool]]:
    """The bits of a weight, and whether inputs are taken as flags."""
    if not layer.coding:
        return [(16, False)]
    if layer.is_low_bit:
        return [(layer.coding.bits, False)]
    are_flags = layer.inputs.low.min() >= 0 and layer.inputs.high.max() <= 1
    return [(8, True)] if are_flags and layer.input_type.size == 1 else [(8, False), (16, False)]
