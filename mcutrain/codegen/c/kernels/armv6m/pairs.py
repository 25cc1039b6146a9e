"""Two products per multiplication, in straight-line code: the fastest for dense 8-bit inputs.

The top half of `(x0 + (x1 << 16)) * (w1 + (w0 << 16))`, rounded, is `x0 w0 + x1 w1`. So it is for
a sum of such products, while that and the sum of the `x0 w1` below it each stay within 16 bits.
Three pairs of inputs sit in registers, and each row adds up as many of its three products as its
weights allow before taking the top half. About 2.2 cycles and 5 bytes a weight.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core
from mcutrain.codegen.c.kernels.armv6m.finish import Finish, finish_of
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

LARGEST_HALF = 2**15 - 1
_MOST_INPUTS = 492  # an offset from sp reaches 1,020 bytes
_LARGEST_IDLE_CENTRE = 4  # taking it off narrows the products too little to be worth an instruction
_PAIRS = "abc"

# Each way to sum some of a group's pairs, cheapest first: "ab_c" takes the top half of a + b,
# and then that of c. A pair of zero weights is left out.
_PATTERNS = (
    *("", "a", "b", "c", "ab", "ac", "bc", "a_b", "a_c", "b_c"),
    *("abc", "ab_c", "ac_b", "bc_a", "a_b_c"),
)
_PRODUCTS = np.array([len(pattern.replace("_", "")) for pattern in _PATTERNS])
_SPLITS = np.array([pattern.count("_") for pattern in _PATTERNS])
_INSTRUCTIONS = np.where(_PRODUCTS, 3 + 2 * _PRODUCTS + _SPLITS, 0)
_USES = np.array([[pair in pattern for pair in _PAIRS] for pattern in _PATTERNS])


@dataclass(frozen=True, eq=False)
class Packing:
    """A layer's inputs, less `centre`, as words of two on the stack, and how its rows end."""

    layer: Layer
    finish: Finish
    centre: int

    @classmethod
    def of(cls, layer: Layer) -> "Packing | None":
        """None if the inputs are too wide or too many."""
        if layer.stays_packed or layer.input_type.size > 2 or layer.columns > _MOST_INPUTS:
            return None
        centre = int(layer.inputs.low.min() + layer.inputs.high.max() + 1) // 2
        if abs(centre) <= _LARGEST_IDLE_CENTRE:
            centre = 0
        return cls(layer, finish_of(layer), centre)

    @property
    def pairs(self) -> int:
        """The number of words."""
        return -(-self.layer.columns // 2)

    @property
    def constants(self) -> list[int]:
        """What the packing reads."""
        return [-self.centre * 0x10001] if self.centre else []

    @property
    def instructions(self) -> int:
        """For all inputs."""
        return self.pairs * (6 if self.centre else 5) + -(-self.pairs // 3)

    @property
    def cycles(self) -> int:
        """For all inputs."""
        return self.instructions + 3 * self.pairs + 8

    def products(self, count: int) -> tuple[Ints, Ints, Ints]:
        """By row and `count` pairs: each word of weights, and the most in its product's halves."""
        inputs, padding = self.layer.inputs, (0, 2 * count - self.layer.columns)
        reach = np.pad(np.maximum(self.centre - inputs.low, inputs.high - self.centre), padding)
        weights = np.pad(self.layer.weights, ((0, 0), padding))
        first, second = weights[:, 0::2], weights[:, 1::2]
        top = np.abs(first) * reach[0::2] + np.abs(second) * reach[1::2]
        return second + (first << 16), top, np.abs(second) * reach[0::2]

    def table(self, blocks: Iterable[tuple[Ints, Ints]]) -> Table:
        """Every constant in the order of its use, given each block's rows and words of weights."""
        stream = self.constants
        for rows, words in blocks:
            corrections = (self.centre * self.layer.weights[rows].sum(axis=1)).tolist()
            stream += words.tolist() + self.finish.constants(rows.tolist(), corrections)
        return Table.of_words(f"{self.layer.name}_constants", stream)


@dataclass(frozen=True, eq=False)
class Pairs:
    """Words as (row, group, pair), and the index of the pattern of each row and group."""

    packing: Packing
    words: Ints
    choices: Ints

    @property
    def blocks(self) -> list[Ints]:
        """The rows that are accumulated together."""
        rows = self.packing.layer.rows
        return np.array_split(np.arange(rows), -(-rows // core.ACCUMULATORS))

    @property
    def patterns(self) -> list[list[str]]:
        """By row and group."""
        return [[_PATTERNS[choice] for choice in row] for row in self.choices.tolist()]

    @cached_property
    def table(self) -> Table:
        """Every constant, in the order of its use."""
        return self.packing.table((rows, self._words_of(rows)) for rows in self.blocks)

    def _words_of(self, rows: Ints) -> Ints:
        used = _USES[self.choices[rows].T[::-1]]
        words: Ints = self.words[rows].swapaxes(0, 1)[::-1][used]
        return words


def plans(layer: Layer) -> Iterator[Plan]:
    """One plan, if every single pair's sum fits 16 bits."""
    if not (packing := Packing.of(layer)):
        return
    groups, finish = -(-packing.pairs // 3), packing.finish
    words, top, bottom = (each.reshape(-1, groups, 3) for each in packing.products(3 * groups))
    choices = _choose_patterns(top, bottom)
    if choices is None:
        return
    layout = Pairs(packing, words, choices)
    blocks = len(layout.blocks)
    products, instructions = int(_PRODUCTS[choices].sum()), int(_INSTRUCTIONS[choices].sum())
    yield Plan(
        "c/kernels/armv6m_pairs.c.j2",
        {"layout": layout, "groups": groups},
        cycles=core.call_cycles(len(layout.blocks[0]))
        + packing.cycles
        + (instructions + products + blocks * (2 * groups + packing.pairs + 5))
        + layer.rows * finish.cycles,
        code_bytes=60
        + 2 * (packing.instructions + instructions + blocks * (2 * groups + 2))
        + layer.rows * finish.code_bytes,
        weight_bytes=4 * (len(packing.constants) + products + finish.table_words(blocks)),
        stack_bytes=core.STACK_BYTES + 4 * packing.pairs,
        condition=core.CONDITION,
    )


def _choose_patterns(top: Ints, bottom: Ints) -> Ints | None:
    """The cheapest pattern in which neither half can overflow."""
    fits = {
        "".join(_PAIRS[pair] for pair in part): (top[..., part].sum(axis=-1) <= LARGEST_HALF)
        & (bottom[..., part].sum(axis=-1) <= LARGEST_HALF)
        for count in range(4)
        for part in map(list, combinations(range(3), count))
    }
    needed = top > 0
    needed[:, 0, 0] |= ~needed.any(axis=(1, 2))  # a row of zeros still has to clear its register
    exact = np.array(
        [
            np.all([fits[part] for part in pattern.split("_")], axis=0)
            & (needed == uses).all(axis=-1)
            for pattern, uses in zip(_PATTERNS, _USES, strict=True)
        ]
    )
    choices: Ints = exact.argmax(axis=0)
    return choices if exact.any(axis=0).all() else None
