"""What the ARMv6-M kernels share. Cycles are those of a Cortex-M0+ with a one-cycle multiplier."""

from dataclasses import dataclass

import numpy as np

from mcutrain.codegen.kernels.layer import Layer
from mcutrain.program.operations import Ints, Rescale

CONDITION = "defined(__GNUC__) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'"
ACCUMULATORS = 6  # r12, lr and r8 to r11
STACK_BYTES = 56


def call_cycles(accumulators: int) -> int:
    """To call a kernel and return. The first two accumulators need no saving."""
    return 26 + 4 * max(accumulators - 2, 0)


@dataclass(frozen=True, eq=False)
class Finish:
    """A layer's bias and rescale as a few instructions on the sum of a row.

    With t = clamp(sum + bias - low, 0, high - low), one unsigned comparison finds both ends, and
    low, offset, rounding and zero point all fold into one addend after the multiplication.
    """

    start: Ints
    span: Ints | None
    operations: list[tuple[str, Ints | int]]
    """Each instruction with its operand: one for each row, or an immediate."""
    addend: int | None
    """The operand of "add_held", which stays in a register."""

    @classmethod
    def of(cls, layer: Layer) -> "Finish | None":
        """None if the folded addend could overflow."""
        rescale = layer.rescale
        if rescale is None:
            return cls(layer.bias, None, [], None)
        if (np.abs(rescale.bounds.magnitude + 1 << rescale.shift) >= 2**31).any():
            return None
        operations, held = _operations(rescale, layer.rows)
        span = np.resize(rescale.high - rescale.low, layer.rows)
        return cls(layer.bias - rescale.low, span, operations, held)

    @property
    def streamed(self) -> list[str]:
        """The instructions whose operands follow `start` and `span` among the weights."""
        return [name for name, operand in self.operations if not isinstance(operand, int)]

    @property
    def words(self) -> int:
        """Constants for each row."""
        return 1 + (self.span is not None) + len(self.streamed)

    def constants(self, row: int, correction: int) -> list[int]:
        """A row's constants, for a sum that falls short by `correction`."""
        operands = [self.span, *(operand for _, operand in self.operations)]
        varying = (int(each[row]) for each in operands if isinstance(each, np.ndarray))
        return [int(self.start[row]) + correction, *varying]

    @property
    def held(self) -> list[int]:
        """The constants that come once before each block's rows."""
        return [] if self.addend is None else [self.addend]

    @property
    def cycles(self) -> int:
        """For each row."""
        return 3 + self.words * 3 // 2 + 4 * (self.span is not None) + len(self.operations)

    @property
    def code_bytes(self) -> int:
        """For each row."""
        return 2 * (2 + self.words // 2 + 5 * (self.span is not None) + len(self.operations))


def _operations(rescale: Rescale, rows: int) -> tuple[list[tuple[str, Ints | int]], int | None]:
    whole, remainder = np.divmod(rescale.low - rescale.offset, 1 << rescale.pre_shift)
    addend = whole * rescale.multiplier + (1 << rescale.shift >> 1)
    addend += rescale.zero_point << rescale.shift
    is_held = bool(addend.any() and not np.ptp(addend))
    operations: list[tuple[str, Ints | int]] = []
    for name, operand, neutral in (
        ("adds", remainder, 0),
        ("lsrs", rescale.pre_shift, 0),
        ("muls", rescale.multiplier, 1),
        ("add_held" if is_held else "adds", addend, 0),
        ("asrs", rescale.shift, 0),
    ):
        if (operand != neutral).any():
            is_fixed = name in ("lsrs", "asrs", "add_held") and not np.ptp(operand)
            operations.append((name, int(operand[0]) if is_fixed else np.resize(operand, rows)))
    return operations, int(addend[0]) if is_held else None
