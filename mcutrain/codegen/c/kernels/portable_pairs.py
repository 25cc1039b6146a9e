"""Two products per multiplication, in straight-line C: for small dense layers, above all if pruned.

The identity is that of `armv6m.pairs`: the top half of `(x0 + (x1 << 16)) * (w1 + (w0 << 16))` is
`x0 w0 + x1 w1`. Here no factor is negative, so that half needs no rounding. Inputs count up from
their least value. Where `w0` and `w1` differ in sign, `x0` counts down from `mask` instead, and
the pairs with a negative `w1` are subtracted. Products are added while their halves fit 16 bits.
That takes 1.6 to 1.9 instructions and about 8 bytes a weight, and nothing for a pair of zeros.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.c.kernels.portable_finish import CYCLES_AN_INSTRUCTION, Finish
from mcutrain.codegen.spelling import Table

_LARGEST_HALF = 2**16 - 1
_MOST_WEIGHTS = 4096  # that are not 0; the code of more would outgrow any flash cache
_MOST_SUMS = 256  # they wait on the stack
_INSTRUCTION_BYTES = 3.2


@dataclass(frozen=True)
class Product:
    """A pair of inputs, and the sizes of its two weights."""

    pair: int
    is_flipped: bool
    first: int
    second: int


@dataclass(frozen=True)
class Group:
    """Products that are added before the top half is taken."""

    is_subtracted: bool
    products: list[Product]


@dataclass(frozen=True, eq=False)
class Pairs:
    """A pass holds up to `held` pairs of inputs, each both ways, while it goes over all rows."""

    layer: Layer
    finish: Finish
    held: int

    @property
    def least(self) -> int:
        """What is taken off each input."""
        return int(self.layer.inputs.low.min())

    @cached_property
    def mask(self) -> int:
        """All the bits that an input can then have."""
        return (1 << max(int(self.layer.inputs.high.max()) - self.least, 1).bit_length()) - 1

    @cached_property
    def passes(self) -> list[list[list[Group]]]:
        """The groups by pass and row."""
        weights = np.pad(self.layer.weights, ((0, 0), (0, self.layer.columns % 2)))
        used = np.flatnonzero(weights.reshape(len(weights), -1, 2).any(axis=(0, 2)))
        parts = np.array_split(used, -(-len(used) // self.held))
        return [[self._groups(row, part.tolist()) for row in weights.tolist()] for part in parts]

    def _groups(self, weights: list[int], pairs: list[int]) -> list[Group]:
        """Each product goes into the first group that has room, the largest first."""
        groups: list[Group] = []
        for pair in sorted(pairs, key=lambda n: -abs(weights[2 * n]) - abs(weights[2 * n + 1])):
            first, second = weights[2 * pair : 2 * pair + 2]
            if not (first or second):
                continue
            is_subtracted = (second or first) < 0
            product = Product(pair, first * second < 0, abs(first), abs(second))
            for group in groups:
                total = sum(each.first + each.second for each in (*group.products, product))
                if group.is_subtracted == is_subtracted and total * self.mask <= _LARGEST_HALF:
                    group.products.append(product)
                    break
            else:
                groups.append(Group(is_subtracted, [product]))
        return groups

    @cached_property
    def tables(self) -> tuple[Table, Table]:
        """The words of weights in the order of their use, and the table of `finish`."""
        words, shortfall = [], self.least * self.layer.weights.sum(axis=1)
        for rows in self.passes:
            for row, groups in enumerate(rows):
                for group in groups:
                    words += [each.second + (each.first << 16) for each in group.products]
                    flipped = self.mask * sum(it.first for it in group.products if it.is_flipped)
                    shortfall[row] += flipped if group.is_subtracted else -flipped
        return Table.of_words(f"{self.layer.name}_weights", words), self.finish.table(shortfall)

    @property
    def instructions(self) -> int:
        """For the whole layer, up to the finishing of its rows."""
        visits = [groups for rows in self.passes for groups in rows if groups]
        summing = sum(3 * len(group.products) + 1 for groups in visits for group in groups)
        return (
            3 * self.layer.columns + summing + 2 * (len(visits) - self.layer.rows) + 2 * self.held
        )


def plans(layer: Layer, most_words: int) -> Iterator[Plan]:
    """One plan, for a core with registers for so many words of inputs, if it fits the cache."""
    if layer.geometry or layer.is_compact or layer.input_type.size > 1 or not layer.coding:
        return
    if not 0 < np.count_nonzero(layer.weights) <= _MOST_WEIGHTS or layer.rows > _MOST_SUMS:
        return
    finish = Finish.of(layer)
    layout = Pairs(layer, finish, most_words // 2)
    plan = Plan(
        "c/kernels/portable_pairs.c.j2",
        {"layout": layout},
        cycles=round(layout.instructions * CYCLES_AN_INSTRUCTION + layer.rows * finish.cycles),
        code_bytes=round(layout.instructions * _INSTRUCTION_BYTES) + layer.rows * finish.code_bytes,
        weight_bytes=layout.tables[0].bytes + finish.weight_bytes,
        stack_bytes=64 + (4 * layer.rows if len(layout.passes) > 1 else 0),
    )
    if layer.fits_cache(plan.flash_bytes):
        yield plan
