"""The kernel for AVRs with a multiplier. `mul` is unsigned, so a signed input is offset by half its
range, and the bias takes that out. Up to 24 registers hold the sums of a block of rows, modulo
as few bytes as the results need.

Straight-line rows have the magnitude of each weight in an `ldi`, and add or subtract the product:
6 cycles and 10 bytes a weight. Looped rows read unsigned codes by `lpm`, and the sum of the inputs
corrects for those: 8 cycles, and no more than the weight's bits. A layer may have rows of each.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.codegen.c.kernels.avr.rescale import CONDITION, RescaleConstants
from mcutrain.codegen.c.kernels.layer import Coding, Layer, Plan
from mcutrain.codegen.spelling import UINT8, CType, Table, narrowest
from mcutrain.program.operations import Bounds, Ints

_SUM_REGISTERS = 24  # r2 to r25
_MOST_ROWS = 12  # for which a branch can pass over an input
_MOST_STRAIGHT_WEIGHTS = 12_000
_MOST_ROWS_IN_PART = 64  # since its sums wait on the stack
_WIDE = Coding(16, 1, -(2**15))
_SHARE_BELOW = 0.5  # of a ReLU's sums, which then skip their scaling


@dataclass(frozen=True, eq=False)
class Part:
    """Some rows of a layer, as one routine."""

    layer: Layer
    rows: Ints

    @property
    def name(self) -> str:
        """The routine's symbol."""
        return f"{self.layer.name}_rows{self.rows[0]}"

    @property
    def coding(self) -> Coding:
        """Of the weights."""
        return self.layer.coding or _WIDE

    @property
    def lowest(self) -> int:
        """The weight for which the routine multiplies by 0."""
        return 0

    @property
    def offset(self) -> int:
        """What makes an input unsigned."""
        return 1 << 8 * self.layer.input_type.size - 1 if self.layer.inputs.low.min() < 0 else 0

    @property
    def takes_flags(self) -> bool:
        """Inputs are 0 or 1, and need no multiplication."""
        inputs = self.layer.inputs
        return self.layer.input_type.size == 1 and not self.offset and inputs.high.max() <= 1

    @property
    def skips(self) -> bool:
        """Inputs of 0 are passed over."""
        return self.takes_flags or (
            self.layer.density < 1 and not self.offset and self.coding.bits <= 8
        )

    def steps_of(self, rows: Ints) -> RescaleConstants:
        """What turns the sums of these rows into outputs."""
        layer = self.layer
        shortfall = layer.bias[rows] - self.offset * (layer.weights[rows] - self.lowest).sum(axis=1)
        sums = Bounds(layer.sums.low[rows], layer.sums.high[rows])
        if layer.rescale:
            return RescaleConstants.of(layer.rescale, sums, rows, layer.output_type, shortfall)
        return RescaleConstants.of_sums(sums, shortfall, layer.output_type)

    @cached_property
    def steps(self) -> RescaleConstants:
        """For all rows together."""
        return self.steps_of(self.rows)

    @property
    def width(self) -> int:
        """The bytes of a sum."""
        return self.steps.width

    @property
    def most_rows(self) -> int:
        """In a block. The second byte of an input takes a register from the sums."""
        return min((_SUM_REGISTERS + 1 - self.layer.input_type.size) // self.width, _MOST_ROWS)

    def product_cost(self) -> tuple[int, int]:
        """The cycles and instructions for one weight that is already in registers."""
        places = [
            byte + other
            for byte in range(self.layer.input_type.size)
            for other in range(-(-self.coding.bits // 8))
            if byte + other < self.width
        ]
        additions = sum(self.width - at for at in places)
        multiplies = 0 if self.takes_flags else len(places)
        return additions + 2 * multiplies, additions + multiplies

    def frame_cost(self, blocks: int, rows: int) -> tuple[int, int]:
        """The cycles of a call, without inputs, products or finishing; the bytes of one block's."""
        sums = rows * self.width
        saved = min(max(sums, self.steps.dropped + self.steps.output_size), 16) + 2
        return 34 + 4 * saved + blocks * (12 + 5 * sums // 2), 16 + 3 * sums


class Straight(Part):
    """Weights and all other constants are immediates."""

    looped = False

    @property
    def blocks(self) -> list[Ints]:
        """The rows that are summed together."""
        return np.array_split(self.rows, -(-len(self.rows) // self.most_rows))

    @cached_property
    def row_steps(self) -> list[RescaleConstants]:
        """For each row alone."""
        return [self.steps_of(row) for row in self.rows[:, None]]

    @cached_property
    def cost(self) -> tuple[float, int, int]:
        """Cycles, bytes of code and bytes of constants."""
        layer, blocks, loads = self.layer, len(self.blocks), -(-self.coding.bits // 8)
        weights = int(np.count_nonzero(layer.weights[self.rows]))
        each, instructions = self.product_cost()
        ones = 0 if self.takes_flags else int(np.sum(np.abs(layer.weights[self.rows]) == 1))
        weights -= ones
        taking = 1 if self.offset else 0
        if self.skips:
            taking += layer.input_type.size + 1
        columns, size = blocks * layer.columns, layer.input_type.size
        cycles, block_bytes = self.frame_cost(blocks, len(self.blocks[0]))
        share = layer.density if self.skips else 1
        finishing = np.sum([each.cost(_SHARE_BELOW) for each in self.row_steps], axis=0)
        return (
            cycles
            + columns * (2 * size + taking + 1 - share)
            + share * (weights * (each + loads) + ones * self.width)
            + finishing[0],
            int(90 + blocks * block_bytes + 2 * columns * (size + taking) + finishing[1]),
            2 * (weights * (instructions + loads) + ones * self.width),
        )


@dataclass(frozen=True, eq=False)
class Looped(Part):
    """Codes are in a table. A round of the loop takes `unrolled` inputs."""

    unrolled: int
    looped = True

    @property
    def lowest(self) -> int:
        return self.coding.lowest

    @property
    def total_type(self) -> CType:
        """For the sum of the inputs."""
        inputs = self.layer.inputs.with_zero()
        return narrowest([inputs.low.sum(), inputs.high.sum()])

    @property
    def block_rows(self) -> int:
        """The last block is padded. A code may take up to two more registers from the sums."""
        bits, size = self.coding.bits, self.layer.input_type.size
        held = 3 if bits < 8 else 2 * (size - 1)
        in_byte = max(8 // bits, 1)
        most = min((_SUM_REGISTERS - held) // self.width, _MOST_ROWS) // in_byte
        groups = -(-len(self.rows) // in_byte)
        return in_byte * -(-groups // -(-groups // most))

    @property
    def blocks(self) -> int:
        """Their number."""
        return -(-len(self.rows) // self.block_rows)

    @property
    def rounds(self) -> int:
        """Of the loop over inputs, or 0 if one would be enough."""
        rounds = self.layer.columns // self.unrolled
        return rounds if rounds > 1 else 0

    @property
    def rest(self) -> int:
        """The inputs that follow the loop."""
        return self.layer.columns - self.rounds * self.unrolled

    @property
    def column_bytes(self) -> int:
        """The codes of one input in one block."""
        return self.block_rows * self.coding.bits // 8

    @cached_property
    def table(self) -> Table:
        """Codes by block, input and row, and then the constants of the rows. No register is left
        to count in, so each round and each block ends in a byte that is 1 if another follows."""
        codes = (self.layer.weights[self.rows] - self.lowest) // self.coding.step
        codes = np.pad(codes, ((0, -len(codes) % self.block_rows), (0, 0)))
        codes = codes.reshape(self.blocks, self.block_rows, -1).swapaxes(1, 2)
        bits = codes[..., None] >> np.arange(self.coding.bits) & 1
        packed = np.packbits(bits.reshape(self.blocks, -1), axis=1, bitorder="little")
        ends = np.arange(1, self.rounds + 1)
        packed = np.insert(packed, ends * self.unrolled * self.column_bytes, ends < self.rounds, 1)
        packed = np.column_stack([packed, np.arange(1, self.blocks + 1) < self.blocks])
        return Table(f"{self.name}_constants", np.append(packed, self.steps.stream), UINT8)

    @cached_property
    def cost(self) -> tuple[float, int, int]:
        """Cycles, bytes of code and bytes of constants."""
        layer, rows, size = self.layer, self.block_rows, self.layer.input_type.size
        each, instructions = self.product_cost()
        unpacking = rows * {2: 2.25 + self.coding.step, 4: 2}.get(self.coding.bits, 0)
        products = rows * each + 3 * self.column_bytes + unpacking
        taking = 2 * size + (1 if self.offset else 0)
        if self.skips:
            products = size + layer.density * (products + 2) + (1 - layer.density) * 5
        cycles, block_bytes = self.frame_cost(self.blocks, rows)
        finishing, finishing_bytes = self.steps.cost(_SHARE_BELOW)
        column_words = (
            rows * instructions + self.column_bytes + unpacking + (6 if self.skips else 2)
        )
        written = self.rest + (self.unrolled if self.rounds else 0)
        return (
            cycles
            + layer.columns * (self.blocks * (taking + products) + 5 + self.total_type.size)
            + self.blocks * 6 * (self.rounds + 1)
            + len(self.rows) * (finishing + self.width + 5)
            + 50,
            round(2 * column_words * written) + (200 + block_bytes + finishing_bytes),
            self.blocks * (layer.columns * self.column_bytes + self.rounds + 1)
            + self.steps.stream.size,
        )


def plans(layer: Layer) -> Iterator[Plan]:
    """From none to all of the rows in straight-line code, by quarters."""
    if layer.input_type.size > 2:
        return
    for unrolled in (2, 4, 8):
        yield _plan(layer, 0, unrolled)
    if not layer.stays_packed and layer.weights.size <= _MOST_STRAIGHT_WEIGHTS:
        block = Straight(layer, np.arange(layer.rows)).most_rows
        splits = {layer.rows // block * quarters // 4 * block for quarters in (1, 2, 3)}
        for straight in sorted(splits - {0} | {layer.rows}):
            yield _plan(layer, straight, unrolled=4)


def _pieces(start: int, end: int) -> list[Ints]:
    firsts = range(start, end, _MOST_ROWS_IN_PART)
    return [np.arange(first, min(first + _MOST_ROWS_IN_PART, end)) for first in firsts]


def _plan(layer: Layer, straight: int, unrolled: int) -> Plan:
    parts: list[Straight | Looped] = [Straight(layer, rows) for rows in _pieces(0, straight)]
    parts += [Looped(layer, rows, unrolled) for rows in _pieces(straight, layer.rows)]
    cycles, code_bytes, weight_bytes = np.sum([part.cost for part in parts], axis=0)
    sums = max(
        part.width * (part.blocks * part.block_rows if isinstance(part, Looped) else len(part.rows))
        for part in parts
    )
    return Plan(
        "c/kernels/avr.c.j2",
        {"parts": parts, "sum_bytes": sums},
        cycles=round(cycles),
        code_bytes=int(code_bytes),
        weight_bytes=int(weight_bytes),
        stack_bytes=sums + 36,
        condition=CONDITION,
    )
