"""How the plain C kernels for 32-bit cores turn sums into outputs, and how they count cycles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.codegen.c.kernels.guessing import Guess, guess_of
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

CYCLES_AN_INSTRUCTION = 1.85
"""The units of `portable`, where a product costs 8. On RV32 it takes 4.3 instructions."""

_MOST_DOUBT = 0.25  # with more, the guess costs more than it saves
_GUESS_CYCLES, _GUESS_BYTES, _RULE_BYTES = 14, 50, 120


@dataclass(frozen=True, eq=False)
class Finish:
    """What is added to each row's sum of products, and the `guess` that requantises it, if any."""

    layer: Layer
    guess: Guess | None

    @classmethod
    def of(cls, layer: Layer) -> "Finish":
        """A guess takes 12 more bytes a row, so it is only for speed."""
        guess = None
        if layer.requantise and not layer.is_compact:
            guess = guess_of(layer.requantise, layer.rows)
        return cls(layer, guess if guess and guess.doubt < _MOST_DOUBT else None)

    def table(self, shortfall: Ints | int = 0) -> Table:
        """Each row's addend, for sums that fall short by so much, and then its guess."""
        addend, guess = self.layer.bias + shortfall, self.guess
        if guess:
            addend = np.column_stack(
                [addend + guess.offset, guess.limit, guess.slope, guess.offset]
            )
        return Table.of_words(f"{self.layer.name}_rows", addend)

    @cached_property
    def floor(self) -> int | None:
        """The one output of all sums up to 0, if a ReLU's rescale makes it so. A test for that
        saves half of all sums their scaling."""
        step = self.layer.rescale
        if self.layer.is_compact or not step or step.low.min() < 0:
            return None
        outputs = step.compute(np.zeros((step.size, 1), np.int32))
        return None if np.ptp(outputs) else int(outputs[0, 0])

    @property
    def cycles(self) -> float:
        """For each output, with its store."""
        scaling: float = self.layer.scaling_cycles
        if self.guess:
            scaling = _GUESS_CYCLES + self.guess.doubt * scaling
        return scaling + 3 * CYCLES_AN_INSTRUCTION

    @property
    def code_bytes(self) -> int:
        """For each place in the code that finishes a sum."""
        if self.layer.requantise and not self.guess:
            return _RULE_BYTES
        return _GUESS_BYTES if self.layer.scaling_cycles else 12

    @property
    def weight_bytes(self) -> int:
        """All its constants."""
        return self.layer.rows * (16 if self.guess else 4) + self.layer.scaling_bytes
