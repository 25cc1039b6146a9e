"""Registers and loads for a block of a dense layer's rows on a Cortex-M4 or Cortex-M33."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.codegen.c.kernels.armv7em import core
from mcutrain.codegen.c.kernels.armv7em.core import Run, Word
from mcutrain.program.operations import Ints

_REGISTERS = (*(f"r{number}" for number in range(1, 13)), "lr")  # r0 points to the constants


@dataclass(frozen=True)
class Product:
    """A word of weights that is multiplied by a step's inputs."""

    step: int
    sums: tuple[str, ...]
    """The accumulators that it adds to."""
    is_first: bool
    """Of its step."""


@dataclass(frozen=True, eq=False)
class RowBlock:
    """The code for `rows` rows, which runs `count` times. A step takes one word of inputs, and a
    word of weights serves `fields` rows."""

    rows: int
    count: int
    first: int
    """The first row of the last repetition."""
    fields: int
    overlaps: bool
    """Three accumulators serve each four rows."""
    steps: int
    unrolled: int
    sources: list[int] | None
    """Where each step's word is in the input itself, if the inputs are not put on the stack."""
    extends: bool
    """Those words hold bytes, so that a step starts by extending two of them into r2."""
    used: Ints | None = None
    """For code that passes over zeros: the weights that are not 0, by step and row."""

    @property
    def rounds(self) -> int:
        """Of the loop over `unrolled` steps. With 0 there is no loop, and its pointer is free."""
        rounds = (self.steps - self.odd_steps) // self.unrolled
        return rounds if rounds > 1 else 0

    @property
    def odd_steps(self) -> int:
        """The last steps, which read a word that is not the next of the input."""
        return sum(1 for offset in self.sources or [] if offset % 4)

    @property
    def round_bytes(self) -> int:
        """The inputs of a round."""
        return self.unrolled * (2 if self.extends else 4)

    @property
    def rest(self) -> int:
        """The steps that follow the loop."""
        return self.steps - self.rounds * self.unrolled

    @property
    def order(self) -> Ints:
        """Of the steps. A loop over the stack walks down, so that `sp` marks its end."""
        if self.sources:
            return np.arange(self.steps)
        looped = np.arange(self.steps - self.rest).reshape(-1, self.unrolled)[::-1]
        return np.concatenate([looped.ravel(), np.arange(looped.size, self.steps)])

    @property
    def quads(self) -> int:
        """The groups of four rows that overlap."""
        return self.rows // 4 if self.overlaps else 0

    @property
    def accumulators(self) -> tuple[str, ...]:
        """The registers that products are added to."""
        return _REGISTERS[self.quads - self.rows :]

    @cached_property
    def sums(self) -> tuple[str, ...]:
        """The register that each row's sum ends in."""
        sums = list(self.accumulators)
        for quad in range(self.quads):
            sums.insert(4 * quad, _REGISTERS[quad - self.rows])
        return tuple(sums)

    @property
    def spare(self) -> tuple[str, ...]:
        """The registers that hold no sum."""
        return _REGISTERS[: -self.rows]

    @cached_property
    def words(self) -> list[tuple[str, ...]]:
        """The accumulators that each word of a step's weights serves."""
        held = self.accumulators
        return [held[at : at + self.fields] for at in range(0, len(held), self.fields)]

    @cached_property
    def loop(self) -> list[Product]:
        """The work of one round."""
        return self._products(self.unrolled if self.rounds else 0)

    @cached_property
    def tail(self) -> list[Product]:
        """The work that follows the loop."""
        return self._products(self.rest)

    def runs(self, in_loop: bool) -> list[Run]:
        """The loads for `loop` or `tail`. The operands of a product are its inputs and weights."""
        free = _REGISTERS[: -len(self.accumulators)]
        if self.sources:
            passed = 0 if in_loop else self.rounds
            offsets = self.sources[passed * self.unrolled :]
            inputs = [Word("r1", offset - passed * self.round_bytes) for offset in offsets]
            free = free[2:] if self.extends else free[1:]
        elif in_loop:
            inputs, free = [Word("r1", 4 * step) for step in range(self.unrolled)], free[1:]
        else:
            inputs = [Word("sp", 4 * step) for step in range(self.steps - self.rest, self.steps)]
        products = self.loop if in_loop else self.tail
        operands = [(inputs[each.step], Word("r0", 4 * at)) for at, each in enumerate(products)]
        return core.runs(operands, free)

    def cost(self, in_loop: bool) -> tuple[int, int]:
        """The cycles and bytes of the products of one round, or of the rest."""
        runs, products = self.runs(in_loop), self.loop if in_loop else self.tail
        work = sum(2 * len(each.sums) - 1 for each in products)
        if self.extends and products:
            work += self.unrolled if in_loop else self.rest
        return work + sum(run.cycles for run in runs), 4 * work + sum(r.code_bytes for r in runs)

    def _products(self, steps: int) -> list[Product]:
        return [
            Product(step, sums, number == 0)
            for step in range(steps)
            for number, sums in enumerate(self._words_of(step))
        ]

    def _words_of(self, step: int) -> list[tuple[str, ...]]:
        """Those that a step adds to. A low field of zeros needs no accumulator of its own."""
        if self.used is None:
            return self.words
        needs = dict(zip(self.sums, self.used[step].tolist(), strict=True))
        words = [sums for sums in self.words if any(needs[each] for each in sums)]
        return [sums if needs[sums[0]] else sums[1:] for sums in words]
