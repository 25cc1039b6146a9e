"""The two forms of trees in C: branches on a Cortex-M, or structs that a walk follows."""

from dataclasses import dataclass

from mcutrain.codegen.c.kernels.armv6m import branches
from mcutrain.codegen.passes.gaps import without_copies
from mcutrain.codegen.passes.graph import Graph
from mcutrain.codegen.spelling import CType, Table, narrowest
from mcutrain.codegen.target import Target
from mcutrain.program.operations import Trees, Value

_SPLITS_A_LINE = 4
_SPLIT_CYCLES, _TREE_CYCLES, _OUTPUT_CYCLES, _LEAF_NUMBER_CYCLES = 17, 20, 20, 12
_WALK_BYTES = 130


@dataclass(frozen=True)
class SplitTable:
    """The struct's members, widest first, the lines of the initialiser, the size in memory, and
    what the walk costs."""

    members: dict[str, CType]
    lines: list[str]
    bytes: int
    beside_bytes: int
    """Those of the walk's other tables."""
    cycles: int
    code_bytes: int = _WALK_BYTES


def as_branches(graph: Graph, target: Target, goal: str) -> Graph:
    """The graph with `GappedTrees`, which become branches, wherever those cost less than a walk."""
    if target.instructions not in ("armv6m", "armv7em"):
        return graph

    def quicker(value: Value) -> Value | None:
        if not isinstance(value, Trees):
            return None
        gapped, table = without_copies(value, graph.parameter), split_table(value)
        plan, walk_bytes = (
            branches.plan("", gapped, goal),
            table.bytes + table.code_bytes + table.beside_bytes,
        )
        return gapped if plan and branches.beats(plan, table.cycles, walk_bytes, goal) else None

    return graph.rewritten(quicker)


def split_table(trees: Trees) -> SplitTable:
    """The column is left out, for a table of its own, where it would only add padding."""
    numbers = {
        "children": trees.packed.children,
        "threshold": trees.thresholds,
        "column": trees.columns,
    }
    whole = {name: narrowest(each) for name, each in numbers.items()}
    types = {name: whole[name] for name in ("children", "threshold")}
    if _size(whole) <= _size(types) + whole["column"].size:
        types = whole
    members = dict(sorted(types.items(), key=lambda member: -member[1].size))
    rows = list(zip(*(numbers[name].tolist() for name in members), strict=True))
    cells = [f"{list(row)},".replace("[", "{").replace("]", "}") for row in rows]
    lines = [
        " ".join(cells[at : at + _SPLITS_A_LINE]) for at in range(0, len(cells), _SPLITS_A_LINE)
    ]
    adding = 0 if trees.packed.leaves is None else _LEAF_NUMBER_CYCLES * trees.width
    cycles = _SPLIT_CYCLES * trees.comparisons + len(trees.roots) * (_TREE_CYCLES + adding)
    cycles += _OUTPUT_CYCLES * trees.size
    beside = [trees.roots, trees.packed.steps, trees.packed.leaves]
    beside += [] if "column" in members else [trees.columns]
    beside_bytes = sum(Table.of("", each).bytes for each in beside if each is not None)
    return SplitTable(members, lines, len(rows) * _size(members), beside_bytes, cycles)


def _size(members: dict[str, CType]) -> int:
    sizes = [each.size for each in (*members.values(), members["children"])]
    return sum(sizes) + -sum(sizes) % max(sizes)
