"""What the kernels for the Cortex-M4 and M33 share. Cycles follow docs/results.md."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core as armv6m
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.program.operations import Ints

CONDITION = f"{armv6m.CONDITION} && defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED)"

LARGEST_OFFSET = 4095
"""Of a load, a store or `addw`."""
CALL_CYCLES, CALL_BYTES, STACK_BYTES = 20, 30, 64
_LOW_REGISTERS = tuple(f"r{number}" for number in range(8))


def takes_bytes(layer: Layer) -> bool:
    """Whether inputs, padding and weights all have 8 bits, and need not be packed in fewer."""
    least = -128 if layer.input_type.signed else 0
    padding = layer.geometry.padding_value if layer.geometry else 0
    return (
        layer.input_type.size == 1
        and least <= padding <= least + 255
        and layer.coding is not None
        and not (layer.is_compact and layer.is_low_bit and not layer.is_imported)
    )


def halfwords(low: Ints, high: Ints) -> Ints:
    """Words of two signed halves."""
    words: Ints = (low & 0xFFFF) | (high & 0xFFFF) << 16
    return words


def whole_words(size: int) -> int:
    """A number of bytes, rounded up to a multiple of 4."""
    return -(-size // 4) * 4


def overlapping_starts(count: int, size: int) -> Ints:
    """Where each block of `size` starts among `count` things. The last overlaps the one before."""
    return np.minimum(np.arange(0, count, size), count - size)


class Word(NamedTuple):
    """A place in memory."""

    pointer: str
    offset: int


@dataclass(frozen=True)
class Run:
    """Loads that follow each other, and then the work that has all of its operands."""

    loads: list[tuple[str, Word]]
    ready: list[tuple[int, list[str]]]
    """The number of each piece of work, and the registers of its operands."""

    @property
    def cycles(self) -> int:
        """Of the loads."""
        return len(self.loads) + 1

    @property
    def code_bytes(self) -> int:
        """Of the loads, of which some have a short encoding."""
        reach = {"sp": 1024}
        return sum(
            2 if register in _LOW_REGISTERS and word.offset < reach.get(word.pointer, 128) else 4
            for register, word in self.loads
        )


def runs(operands: Sequence[Sequence[Word]], registers: Sequence[str]) -> list[Run]:
    """Loads for pieces of work that come in order, each word once. Only the first load of a run
    takes 2 cycles, so each run fills every free register."""
    uses = Counter(word for each in operands for word in each)
    waiting, free = list(uses)[::-1], list(registers)
    held: dict[Word, str] = {}
    found: list[Run] = []
    for number, words in enumerate(operands):
        if not all(word in held for word in words):
            found.append(Run([], []))
            while free and waiting:
                held[waiting[-1]] = free.pop(0)
                found[-1].loads.append((held[waiting[-1]], waiting.pop()))
        found[-1].ready.append((number, [held[word] for word in words]))
        uses.subtract(words)
        free += [held.pop(word) for word in words if not uses[word]]
    return found
