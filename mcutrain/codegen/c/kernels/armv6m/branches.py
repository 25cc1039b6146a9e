"""Trees as Thumb code, for every Cortex-M.

An instruction holds a threshold of 8 bits, so each column first becomes its rank among the
thresholds that split it, less one. A reading is above the k-th threshold exactly if that is at
least k. A gap is -1, which is the lowest rank with a sign and the highest without.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core
from mcutrain.codegen.c.kernels.armv6m.branch_layout import (
    Layout,
    Leaves,
    Node,
    Records,
    Slot,
    Split,
    constant_bytes,
    seldom_reached,
    size_of,
    splits_below,
)
from mcutrain.codegen.c.kernels.layer import Plan
from mcutrain.codegen.passes.gaps import GappedTrees
from mcutrain.codegen.spelling import Table, narrowest
from mcutrain.program.operations import Trees

# A byte of flash is spent where it saves this many cycles. At twice the figure for speed, a deep
# forest is a seventh smaller and a quarter slower.
_CYCLES_WORTH_A_BYTE = {"speed": 0.15, "size": 8.0}
_RANKS = 255  # of a probe: a column with more thresholds has several
_MOST_SLOTS = 250  # a load from the stack reaches 256 words
_MOST_WIDTH = 32  # a load from a pointer reaches so many numbers
_FIRST_REGISTER = {"votes": 2, "sums": 3, "rows": 4}  # lower ones are needed to add up the leaves
_SEARCH_CYCLES = 12  # for each halving
_FRAME_CYCLES, _FRAME_BYTES, _SEARCH_BYTES, _WALK_BYTES = 45, 90, 34, 56


@dataclass(frozen=True)
class Probe:
    """A column's rank among `cuts`. With none, it is a byte already once `offset` is added."""

    column: int
    cuts: tuple[int, ...] = ()
    offset: int = 0

    @property
    def cycles(self) -> int:
        """To compute and store it."""
        return 5 + (10 + _SEARCH_CYCLES * len(self.cuts).bit_length() if self.cuts else 0)


def plan(name: str, value: GappedTrees, goal: str) -> Plan | None:
    """None for trees that share subtrees, or have too many columns or outputs."""
    trees = value.trees
    inner = trees.children[trees.children >= 0]
    if trees.width > _MOST_WIDTH or len(np.unique(inner)) < len(inner):
        return None
    probes, roots = _ranked(value)
    kind = "sums" if trees.width == 1 else "rows" if trees.packed.vote is None else "votes"
    uses = Counter(split.probe for root in roots for split, _ in splits_below(root))
    free = [f"r{number}" for number in range(_FIRST_REGISTER[kind], 8)]
    registers = {probe: each for (probe, _), each in zip(uses.most_common(), free, strict=False)}

    leaves = Leaves(kind == "votes", -int(trees.packed.children.min()))
    layouts = [Layout(roots, registers, leaves, None, set())]
    if records := Records.for_codes(leaves.highest):
        worth = _CYCLES_WORTH_A_BYTE[goal]
        tables = set().union(*(seldom_reached(root, records, leaves, worth) for root in roots))
        layouts.append(Layout(roots, registers, leaves, records, tables))
    offers = (_plan(name, value, kind, probes, each) for each in layouts)
    return cheapest(filter(None, offers), goal)


def cheapest(plans: Iterable[Plan], goal: str) -> Plan | None:
    """The plan whose bytes best pay for themselves in cycles."""
    return min(plans, key=lambda it: _cost(it.cycles, it.flash_bytes, goal), default=None)


def beats(plan: Plan, cycles: int, flash_bytes: int, goal: str) -> bool:
    """Whether a plan is the better choice beside code of that cost."""
    return _cost(plan.cycles, plan.flash_bytes, goal) < _cost(cycles, flash_bytes, goal)


def _cost(cycles: int, flash_bytes: int, goal: str) -> float:
    return cycles + _CYCLES_WORTH_A_BYTE[goal] * flash_bytes


def _ranked(value: GappedTrees) -> tuple[list[Probe], list[Node]]:
    """The probes, and the trees on those without the splits that decide nothing."""
    trees, size, bounds = value.trees, value.source.size, value.source.bounds
    columns = np.append(np.arange(size), value.copied)[trees.columns]
    gap_goes_right = trees.columns >= size
    goes_right = trees.thresholds < bounds.low[columns]
    goes_left = trees.thresholds >= bounds.high[columns] + gap_goes_right.astype(int)
    tests = list(zip(columns.tolist(), trees.thresholds.tolist(), strict=True))
    cuts = defaultdict(set)
    for index in np.flatnonzero(~goes_right & ~goes_left):
        cuts[tests[index][0]].add(tests[index][1])

    probes: list[Probe] = []
    ranks: dict[tuple[int, int], tuple[int, int]] = {}
    for column, found in sorted(cuts.items()):
        low, high = int(bounds.low[column]), int(bounds.high[column])
        if high - low <= _RANKS and abs(low + 1) <= _RANKS:
            ranks |= {(column, cut): (len(probes), cut - low) for cut in found}
            probes.append(Probe(column, offset=-low - 1))
            continue
        gap = [low] if column in value.copied else []  # so that nothing else has rank -1
        ordered, length = sorted(found.difference(gap)), _RANKS - len(gap)
        for start in range(0, max(len(ordered), 1), length):
            own = (*gap, *ordered[start : start + length])
            ranks |= {(column, cut): (len(probes), rank) for rank, cut in enumerate(own)}
            probes.append(Probe(column, own))

    nodes: dict[int, Node] = {}
    for index, children in reversed(list(enumerate(trees.packed.children.tolist()))):
        left, right = (nodes[index + child] if child > 0 else -child for child in children)
        if goes_right[index] or goes_left[index] or left == right:
            nodes[index] = right if goes_right[index] else left
        else:
            (probe, rank), splits = ranks[tests[index]], size_of(left) + size_of(right) + 1
            nodes[index] = Split(probe, rank, bool(gap_goes_right[index]), left, right, splits)
    return probes, [nodes[root] for root in trees.roots.tolist()]


def _plan(
    name: str,
    value: GappedTrees,
    kind: str,
    probes: list[Probe],
    layout: Layout,
) -> Plan | None:
    trees, slots, registers = value.trees, dict(layout.slots), layout.registers
    for probe in registers:
        if probes[probe].cuts:  # the search needs the registers, so its result waits on the stack
            slots.setdefault(Slot(probe), len(slots))
    if len(slots) > _MOST_SLOTS:
        return None
    stored = [
        (probes[probe], slots.get(Slot(probe)), slots.get(Slot(probe, low_byte=True)))
        for probe in sorted({slot.probe for slot in slots})
    ]
    held = [(each, probes[probe], slots.get(Slot(probe))) for probe, each in registers.items()]
    cuts = [cut for probe, _, _ in stored for cut in probe.cuts]
    numbers = {"cuts": cuts or None, "leaves": trees.packed.leaves}
    if value.size > 1 and trees.packed.bias.any():
        numbers["bias"] = trees.packed.bias
    tables = {key: Table.of(f"{name}_{key}", it) for key, it in numbers.items() if it is not None}

    adding_cycles, adding_bytes = _adding(trees, kind)
    if layout.leaves.in_halves:
        adding_cycles += 2 * len(trees.roots)
        adding_bytes += 4 * len(trees.roots)
    cycles = sum(probe.cycles for probe, _, _ in stored) + 3 * len(held) + adding_cycles
    code_bytes = sum(10 if probe.cuts else 6 for probe, _, _ in stored) + 4 * len(held)
    code_bytes += 4 * sum(slot.low_byte for slot in slots) + adding_bytes
    code_bytes += (_SEARCH_BYTES if cuts else 0) + (_WALK_BYTES if layout.walks else 0)
    context = {"kind": kind, "layout": layout, "tables": tables}
    return Plan(
        "c/kernels/armv6m_branches.c.j2",
        context | {"stored": stored, "held": held, "frame": 4 * len(slots)},
        cycles=_FRAME_CYCLES + math.ceil(cycles + layout.cycles),
        code_bytes=_FRAME_BYTES + code_bytes + layout.bytes,
        weight_bytes=sum(table.bytes for table in tables.values()),
        stack_bytes=core.STACK_BYTES + 4 * len(slots),
        condition=core.CONDITION,
    )


def _adding(trees: Trees, kind: str) -> tuple[int, int]:
    """The cycles and bytes that call each tree and add up the leaves."""
    count, steps = len(trees.roots), trees.packed.steps
    if steps is not None:
        scaling = sum(constant_bytes(step) + 2 for step in steps.tolist() if step > 1)
        return 4 * count + scaling // 2 + 18 * trees.size, 6 * count + scaling + 14 * trees.size
    if kind == "votes":
        return 3 * count + 7 * trees.size, 4 * count
    each = 8 if narrowest(trees.leaves).signed else 7
    return count * (11 + each * trees.size) + 7 * trees.size, 8 * count + 10 * trees.size
