"""How the ARMv6-M kernels finish a row: they add its bias, scale it and store it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar

import numpy as np

from mcutrain.codegen.c.kernels.armv6m.core import INSTRUCTIONS
from mcutrain.codegen.c.kernels.armv6m.requantise import Requantiser, can_requantise
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.spelling import UINT8
from mcutrain.program.operations import Ints


@dataclass(frozen=True, eq=False)
class Rescaler:
    """A layer's bias and `Rescaling` as a few instructions on the sum of a row."""

    start: Ints
    span: Ints | None
    operations: list[tuple[str, Ints | int]]
    """Each instruction with its operand: one for each row, or an immediate."""
    addend: int | None
    """The operand of "add_held", which stays in a register."""
    span_shift: int | None = None
    """If given, a row's span without this many low bits shares a word with its multiplier."""
    saturates_bytes: bool = False
    """A sum past either end of the span gives 0 or 255, so it needs no scaling."""

    most_rows: ClassVar[int] = 24  # in a block

    @classmethod
    def of(cls, layer: Layer, compact: bool = False) -> "Rescaler":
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
        if finish.span is not None and finish.words <= 3:  # or some are loaded while scaling
            finish = replace(finish, saturates_bytes=_saturates_bytes(layer, finish.span))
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
        has_own_span = self.span is not None and self.span_shift is None
        return (2 if has_own_span else 1) + len(self.streamed)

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
        cycles = 4 + self.words + len(self.operations)
        if self.words > 3:
            cycles += 1
        if self.span is not None:
            cycles += 3 if self.saturates_bytes else 4
        if self.span_shift is not None:
            cycles += 3
        return cycles

    @property
    def code_bytes(self) -> int:
        """For each row."""
        clamping = 0 if self.span is None else 5
        return 2 * (2 + self.words // 2 + clamping + len(self.operations))


def _saturates_bytes(layer: Layer, span: Ints) -> bool:
    rescale = layer.rescale
    if not rescale or layer.output_type != UINT8:
        return False
    sums, outputs = (each.bounds.per_channel(layer.rows) for each in (rescale.source, rescale))
    is_zero = (outputs.low == 0) | (sums.low >= rescale.low)
    is_full = (outputs.high == 255) | (sums.high - rescale.low <= span)
    return bool((is_zero & is_full & (rescale.multiplier >= 0)).all())


Finish = Rescaler | Requantiser


def can_finish(layer: Layer) -> bool:
    """Whether `finish_of` takes the layer."""
    return not layer.requantise or can_requantise(layer)


def finish_of(layer: Layer, compact: bool = False) -> Finish:
    """`compact` spends a few cycles a row on smaller constants."""
    return Requantiser.of(layer, compact) if layer.requantise else Rescaler.of(layer, compact)
