"""Pairs of products that are narrow enough to be summed as they are: for 4-bit weights.

The identity is that of `pairs`. Here a row's top half is taken only at the end of a pass,
which is as long as 16 bits allow, so a pair of weights costs a load, a multiplication and an
addition. About 1.75 cycles and 4.5 bytes a weight, and nothing for a pair of zeros.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core
from mcutrain.codegen.c.kernels.armv6m.pairs import LARGEST_HALF, Packing
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

_BLOCK_ROWS = core.MOST_ACCUMULATORS
_FETCHED = 4  # words of weights at a time
_SHORTEST_PASS = 6  # pairs, on average; with fewer, the other kernel is faster


@dataclass(frozen=True, eq=False)
class RowBlock:
    """Rows that are summed together. Each pass lists its products as (pair, row of the block)."""

    rows: Ints
    passes: list[Ints]


@dataclass(frozen=True, eq=False)
class Chains:
    """The blocks of a layer, and its words of weights by row and pair."""

    packing: Packing
    words: Ints
    blocks: list[RowBlock]

    @cached_property
    def table(self) -> Table:
        """Every constant, in the order of its use."""
        return self.packing.table((block.rows, self._words_of(block)) for block in self.blocks)

    def _words_of(self, block: RowBlock) -> Ints:
        pairs, rows = np.concatenate(block.passes).T
        words: Ints = self.words[block.rows[rows], pairs]
        return words


def plans(layer: Layer) -> Iterator[Plan]:
    """One plan, if passes can be long."""
    if not (packing := Packing.of(layer)):
        return
    words, top, bottom = packing.products(packing.pairs)
    blocks = []
    for rows in np.array_split(np.arange(layer.rows), -(-layer.rows // _BLOCK_ROWS)):
        if not (passes := _passes(top[rows], bottom[rows])):
            return
        blocks.append(RowBlock(rows, passes))
    yield _plan(Chains(packing, words, blocks))


def _passes(top: Ints, bottom: Ints) -> list[Ints]:
    """The fewest passes in which neither half can overflow, or none if that is too many."""
    halves, pairs = np.vstack([top, bottom]), top.shape[1]
    passes: list[Ints] = []
    start = 0
    while start < pairs:
        length = int((halves[:, start:].cumsum(axis=1).max(axis=0) <= LARGEST_HALF).sum())
        if not length or len(passes) * _SHORTEST_PASS > pairs:
            return []
        needed = top[:, start : start + length] > 0
        needed[:, 0] |= ~needed.any(axis=1)  # a row of zeros still has to clear its register
        passes.append(np.argwhere(needed.T) + np.array([start, 0]))
        start += length
    return passes


def _plan(layout: Chains) -> Plan:
    packing, blocks = layout.packing, layout.blocks
    layer, finish = packing.layer, packing.finish
    passes = [each for block in blocks for each in block.passes]
    products = sum(map(len, passes))
    fetches = sum(-(-len(each) // _FETCHED) for each in passes)
    loads = sum(len(np.unique(each[:, 0])) for each in passes)
    spills = sum(len(block.rows) * (len(block.passes) - 1) for block in blocks)
    instructions = 2 * products + fetches + loads + 5 * spills + 2 * layer.rows
    frame = 4 * (packing.pairs + (_BLOCK_ROWS if spills else 0))
    return Plan(
        "c/kernels/armv6m_chains.c.j2",
        {"layout": layout, "frame": frame, "fetched": _FETCHED},
        cycles=core.call_cycles(len(blocks[0].rows) - 2)
        + packing.cycles
        + (instructions + products + loads + 2 * spills + 2 * len(blocks))
        + layer.rows * finish.cycles,
        code_bytes=60 + 2 * (packing.instructions + instructions) + layer.rows * finish.code_bytes,
        weight_bytes=4 * (len(packing.constants) + products + finish.table_words(len(blocks))),
        stack_bytes=core.STACK_BYTES + frame,
        condition=core.CONDITION,
    )
