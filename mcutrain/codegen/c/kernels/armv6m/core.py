"""What the ARMv6-M kernels share. Cycles are those of a Cortex-M0+ with a one-cycle multiplier."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.program.operations import Ints

CONDITION = "defined(__GNUC__) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'"
ACCUMULATORS = 6  # r12, lr and r8 to r11
STACK_BYTES = 56

INSTRUCTIONS = {
    "remainder": "adds",
    "pre_shift": "lsrs",
    "multiplier": "muls",
    "addend": "adds",
    "shift": "asrs",
    "zero_point": "adds",
}
"""What applies each constant of a `Rescaling`, after the clamp."""


def call_cycles(accumulators: int) -> int:
    """To call a kernel and return, with a layer's share of saving the high registers."""
    return 18 + 2 * max(accumulators - 2, 0)


@dataclass(frozen=True, eq=False)
class Finish:
    """A layer's bias and `Rescaling` as a few instructions on the sum of a row."""

    start: Ints
    span: Ints | None
    operations: list[tuple[str, Ints | int]]
    """Each instruction with its operand: one for each row, or an immediate."""
    addend: int | None
    """The operand of "add_held", which stays in a register."""
    span_shift: int | None = None
    """If given, a row's span without this many low bits shares a word with its multiplier."""

    @classmethod
    def of(cls, layer: Layer, compact: bool = False) -> "Finish":
        """Shifts that all rows share become immediates, and such an addend is held.

        `compact` spends two cycles a row to save four bytes, where the constants allow.
        """
        constants = layer.rescaling.constants if layer.rescaling else {}
        shared = layer.rescaling.literals if layer.rescaling else {}
        by_row = {name: np.resize(each, layer.rows) for name, each in constants.items()}
        operations: list[tuple[str, Ints | int]] = []
        for name, instruction in INSTRUCTIONS.items():
            if name in shared and name in ("pre_shift", "addend", "shift"):
                operations.append(("add_held" if name == "addend" else instruction, shared[name]))
            elif name in by_row:
                operations.append((instruction, by_row[name]))
        start = layer.bias - by_row.get("low", 0)
        finish = cls(start, by_row.get("span"), operations, shared.get("addend"))
        if compact and layer.rescaling and finish.span is not None:
            shift = layer.rescaling.span_shift
            halves = finish.span >> shift | by_row.get("multiplier", -1)
            if finish.streamed[:1] == ["muls"] and not (halves >> 16).any():
                return replace(finish, span_shift=shift)
        return finish

    @property
    def streamed(self) -> list[str]:
        """The instructions whose operands follow `start` and `span` among the weights."""
        return [name for name, operand in self.operations if not isinstance(operand, int)]

    @property
    def words(self) -> int:
        """Constants for each row."""
        return 1 + (self.span is not None) + len(self.streamed) - (self.span_shift is not None)

    def table_words(self, blocks: int) -> int:
        """Constants for all rows, in that many blocks."""
        return blocks * len(self.held) + len(self.start) * self.words

    def constants(self, rows: Iterable[int], corrections: Iterable[int]) -> list[int]:
        """A block's constants, for sums that fall short by `corrections`."""
        return [*self.held, *chain.from_iterable(map(self._row_constants, rows, corrections))]

    def _row_constants(self, row: int, correction: int) -> list[int]:
        operands = [self.span, *(operand for _, operand in self.operations)]
        varying = [int(each[row]) for each in operands if isinstance(each, np.ndarray)]
        if self.span_shift is not None:
            varying[:2] = [varying[0] >> self.span_shift << 16 | varying[1]]
        return [int(self.start[row]) + correction, *varying]

    @property
    def held(self) -> list[int]:
        """The constants that come once before each block's rows."""
        return [] if self.addend is None else [self.addend]

    @property
    def cycles(self) -> int:
        """For each row."""
        clamping = 4 * (self.span is not None) + 3 * (self.span_shift is not None)
        return 4 + self.words + (self.words > 3) + clamping + len(self.operations)

    @property
    def code_bytes(self) -> int:
        """For each row."""
        return 2 * (2 + self.words // 2 + 5 * (self.span is not None) + len(self.operations))
