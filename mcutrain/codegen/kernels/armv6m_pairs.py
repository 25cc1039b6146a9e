"""Two products per multiplication, in straight-line code: the fastest for dense 8-bit inputs.

The top half of `(x0 + (x1 << 16)) * (w1 + (w0 << 16))`, rounded, is `x0 w0 + x1 w1`. So it is for
a sum of such products, while that and the sum of the `x0 w1` below it each stay within 16 bits.
Three pairs of inputs sit in registers, and each row adds up as many of its three products as its
weights allow before taking the top half. About 2.2 cycles and 5 bytes a weight.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from mcutrain.codegen.kernels import armv6m
from mcutrain.codegen.kernels.armv6m import Finish
from mcutrain.codegen.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

_MOST_GROUPS = 84  # `add rN, sp, #offset` reaches 1,020 bytes
_LARGEST_HALF = 2**15 - 1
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
class Layout:
    """Weights as (row, group, pair, 2), and the index of the pattern of each row and group."""

    layer: Layer
    finish: Finish
    centre: int
    weights: Ints
    choices: Ints

    @property
    def blocks(self) -> list[Ints]:
        """The rows that are accumulated together."""
        rows = self.layer.rows
        return np.array_split(np.arange(rows), -(-rows // armv6m.ACCUMULATORS))

    @property
    def patterns(self) -> list[list[str]]:
        """By row and group."""
        return [[_PATTERNS[choice] for choice in row] for row in self.choices.tolist()]

    @cached_property
    def table(self) -> Table:
        """Every constant, in the order of its use."""
        words = self.weights[..., 1] + (self.weights[..., 0] << 16)
        corrections = self.centre * self.layer.weights.sum(axis=1)
        stream = [-self.centre * 0x10001] if self.centre else []
        for rows in self.blocks:
            stream += words[rows].swapaxes(0, 1)[::-1][_USES[self.choices[rows].T[::-1]]].tolist()
            stream += self.finish.held
            for row in rows:
                stream += self.finish.constants(row, int(corrections[row]))
        return Table.of_words(f"{self.layer.name}_constants", stream)


def plans(layer: Layer) -> Iterator[Plan]:
    """One plan, if every single pair's sum fits 16 bits."""
    groups, finish = -(-layer.columns // 6), Finish.of(layer)
    if layer.is_low_bit or layer.input_type.size > 2 or groups > _MOST_GROUPS:
        return
    centre = int(layer.inputs.low.min() + layer.inputs.high.max() + 1) // 2
    centre *= abs(centre) > 4  # not worth an instruction
    reach = np.maximum(centre - layer.inputs.low, layer.inputs.high - centre)
    padding = 6 * groups - layer.columns
    weights = np.pad(layer.weights, ((0, 0), (0, padding))).reshape(-1, groups, 3, 2)
    choices = _choose_patterns(weights, np.pad(reach, (0, padding)).reshape(groups, 3, 2))
    if choices is None:
        return
    layout = Layout(layer, finish, centre, weights, choices)
    blocks, pairs = len(layout.blocks), -(-layer.columns // 2)
    products, instructions = int(_PRODUCTS[choices].sum()), int(_INSTRUCTIONS[choices].sum())
    packing = pairs * (5 + bool(centre)) + groups
    yield Plan(
        "c/kernels/armv6m_pairs.c.j2",
        {"layout": layout, "groups": groups},
        cycles=armv6m.call_cycles(len(layout.blocks[0]))
        + (packing + 3 * pairs + 10)
        + (instructions + products + blocks * (2 * groups + pairs + 5))
        + layer.rows * finish.cycles,
        code_bytes=60
        + 2 * (packing + instructions + blocks * (2 * groups + 2))
        + layer.rows * finish.code_bytes,
        weight_bytes=4
        * (bool(centre) + products + blocks * len(finish.held) + layer.rows * finish.words),
        stack_bytes=armv6m.STACK_BYTES + 4 * pairs,
        condition=armv6m.CONDITION,
    )


def _choose_patterns(weights: Ints, reach: Ints) -> Ints | None:
    """The cheapest pattern in which no half can overflow, for inputs of up to `reach`."""
    top = (np.abs(weights) * reach).sum(axis=-1)
    bottom = np.abs(weights[..., 1]) * reach[..., 0]
    fits = {
        "".join(_PAIRS[pair] for pair in part): (top[..., part].sum(axis=-1) <= _LARGEST_HALF)
        & (bottom[..., part].sum(axis=-1) <= _LARGEST_HALF)
        for count in range(4)
        for part in map(list, combinations(range(3), count))
    }
    needed = np.asarray(weights.any(axis=-1))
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
