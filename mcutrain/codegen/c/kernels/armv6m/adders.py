"""Additions and shifts in place of products, in straight-line code: the fastest for small weights.

Two inputs a and b are in registers, and each of eight rows needs its own `w0 a + w1 b`. With small
weights most of those are one addition, subtraction or shift away from a, b, or what an earlier row
needed, the more so as inputs with like weights are paired. So a pair of weights costs about two
instructions, and no weight is ever loaded: 1.45 cycles and 2.7 bytes for a trained 4-bit weight.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core
from mcutrain.codegen.c.kernels.armv6m.addition_chains import (
    INPUTS,
    LARGEST_WEIGHT,
    SUMS,
    Instruction,
    additions,
)
from mcutrain.codegen.c.kernels.armv6m.finish import Finish, finish_of
from mcutrain.codegen.c.kernels.layer import Layer, Plan
from mcutrain.codegen.spelling import Table
from mcutrain.program.operations import Ints

# Beyond these mean weights, multiplying is faster. It passes over inputs of 0, which this cannot.
_LARGEST_MEAN, _LARGEST_MEAN_AMONG_ZEROS = 4, 2.2
_WINDOW = 32  # the inputs that a load reaches from one pointer
_SAMPLED_WINDOWS = 8  # stand for the others in the cost, so that only a chosen plan is worked out
# Trying each input with this many partners saves 5% of the additions, for 0.1 ms a weight.
_PARTNERS, _SHARE_WITH_PARTNERS, _MOST_WEIGHTS_TO_TRY_PARTNERS = 5, 0.95, 8192


@dataclass(frozen=True)
class Pair:
    """The one or two inputs that are loaded together, by their places in a window."""

    places: tuple[int, ...]
    code: list[Instruction]


@dataclass(frozen=True, eq=False)
class Adders:
    """A layer's code, by block of rows and window of inputs."""

    layer: Layer
    finish: Finish
    in_place: bool = False

    @cached_property
    def blocks(self) -> list[Ints]:
        """The rows that are summed together."""
        return np.array_split(np.arange(self.layer.rows), -(-self.layer.rows // len(SUMS)))

    @cached_property
    def _places(self) -> Ints:
        """Where each input lies."""
        columns = np.arange(self.layer.columns)
        if self.in_place and (lines := self.layer.lines):
            return columns // lines.length * lines.pitch + columns % lines.length
        return columns

    @cached_property
    def windows(self) -> list[int]:
        """Where each starts."""
        starts = [0]
        for place in self._places.tolist():
            if place >= starts[-1] + _WINDOW:
                starts.append(place)
        return starts

    @property
    def tries_partners(self) -> bool:
        """Whether there is time to search for the best pairs."""
        return self.layer.weights.size <= _MOST_WEIGHTS_TO_TRY_PARTNERS

    def pairs(self, rows: Ints, start: int, *, is_draft: bool = False) -> list[Pair]:
        """The inputs of a window that a block needs."""
        places, weights = self._places - start, self.layer.weights[rows]
        needed = (places >= 0) & (places < _WINDOW) & weights.any(axis=0)
        partners = _PARTNERS if self.tries_partners and not is_draft else 1
        return [
            Pair(tuple(places[needed][columns].tolist()), additions(weights[:, needed][:, columns]))
            for columns in _paired(weights[:, needed], partners)
        ]

    @cached_property
    def table(self) -> Table:
        """The constants that finish the rows."""
        blocks = (self.finish.constants(rows.tolist(), [0] * len(rows)) for rows in self.blocks)
        words = [word for block in blocks for word in block]
        return Table.of_words(f"{self.layer.name}_constants", words)


def _paired(weights: Ints, partners: int) -> list[list[int]]:
    """Greedily, by the instructions saved among each column's most parallel `partners`, and then
    by how parallel the rest are."""
    count = weights.shape[1]
    directions = weights / np.linalg.norm(weights, axis=0)
    likeness = np.abs(directions.T @ directions).round(6) - 2 * np.eye(count)
    merits = likeness.copy()
    if partners > 1:
        alone = [len(additions(weights[:, [column]])) for column in range(count)]
        nearest = np.argsort(-likeness, axis=1, kind="stable")[:, : min(partners, count - 1)]
        tried = {(min(i, j), max(i, j)) for i in range(count) for j in nearest[i].tolist()}
        for i, j in tried:
            merits[i, j] += alone[i] + alone[j] - len(additions(weights[:, [i, j]]))
    free, pairs = set(range(count)), []
    for index in np.argsort(-merits, axis=None, kind="stable").tolist():
        i, j = divmod(index, count)
        if i < j and i in free and j in free:
            free -= {i, j}
            pairs.append([i, j])
    return pairs + [[column] for column in free]


def plans(layer: Layer) -> Iterator[Plan]:
    """Plans for small weights."""
    sizes = np.abs(layer.weights)
    largest_mean = _LARGEST_MEAN if layer.density == 1 else _LARGEST_MEAN_AMONG_ZEROS
    if layer.stays_packed or sizes.mean() > largest_mean or sizes.max() > LARGEST_WEIGHT:
        return
    adders = Adders(layer, finish_of(layer))
    yield _plan(adders)
    if layer.lines and layer.lines.length < layer.columns:
        yield _plan(replace(adders, in_place=True))


def _plan(adders: Adders) -> Plan:
    layer, blocks, finish = adders.layer, adders.blocks, adders.finish
    windows = [(rows, start) for rows in blocks for start in adders.windows]
    chosen = np.random.default_rng(0).permutation(len(windows))[:_SAMPLED_WINDOWS]
    sample = [pair for index in chosen for pair in adders.pairs(*windows[index], is_draft=True)]
    loads = sum(int(layer.weights[rows].any(axis=0).sum()) for rows in blocks)
    sampled_loads = max(sum(len(pair.places) for pair in sample), 1)
    each = sum(len(pair.code) for pair in sample) / sampled_loads
    if adders.tries_partners:
        each *= _SHARE_WITH_PARTNERS
    each += 2 if layer.inputs.low.min() < 0 and layer.input_type.size < 4 else 1
    instructions = round(loads * each) + len(windows) + 5 * len(blocks)
    return Plan(
        "c/kernels/armv6m_adders.c.j2",
        {"adders": adders, "sums": SUMS, "inputs": INPUTS},
        cycles=core.call_cycles(max(len(blocks[0]) - 2, 0))
        + (instructions + loads + 4 * len(blocks))
        + layer.rows * finish.cycles,
        code_bytes=40 + 2 * instructions + layer.rows * finish.code_bytes,
        weight_bytes=4 * finish.table_words(len(blocks)),
        stack_bytes=core.STACK_BYTES + 4,
        condition=core.CONDITION,
        in_place=adders.in_place,
    )
