"""The splits of trees as an array of structs, which a walk follows with a single pointer."""

from dataclasses import dataclass

from mcutrain.codegen.spelling import CType, narrowest
from mcutrain.program.operations import Trees

_SPLITS_A_LINE = 4


@dataclass(frozen=True)
class SplitTable:
    """The struct's members, widest first, the lines of the initialiser, and the size in memory."""

    members: dict[str, CType]
    lines: list[str]
    bytes: int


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
    return SplitTable(members, lines, len(rows) * _size(members))


def _size(members: dict[str, CType]) -> int:
    sizes = [each.size for each in (*members.values(), members["children"])]
    return sum(sizes) + -sum(sizes) % max(sizes)
