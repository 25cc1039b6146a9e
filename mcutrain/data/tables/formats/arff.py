"""Weka's ARFF: a line that declares each attribute, and then rows, which may be sparse.

SciPy's reader takes no strings and no sparse rows, and liac-arff no dates.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mcutrain.data.tables.delimited import lines_of
from mcutrain.data.tables.gathering import Gatherer, Outline, Row
from mcutrain.data.tables.grid import Grid
from mcutrain.data.tables.table import check_size
from mcutrain.errors import McutrainError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_START = re.compile(r"^[ \t]*+@(relation|attribute)\s", re.IGNORECASE | re.MULTILINE)
_KEEL_LINES = ("@input", "@output", "#")
_LONGEST_PREAMBLE = 100_000  # characters of description, which is not always marked as a comment
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|[,\t]) *+({_QUOTED}|[^,\t]*+)")
_SPARSE_CELL = re.compile(rf"[{{,]\s*+(\d{{1,9}})\s++({_QUOTED}|[^,}}]*+)")


class _Attribute(NamedTuple):
    name: str
    nominal: bool
    zero: str  # what a sparse row leaves out: 0, or the first of the nominal values


def is_arff(text: str) -> bool:
    """Whether text declares a relation or an attribute, after any description."""
    head = text[:_LONGEST_PREAMBLE]
    return "@" in head and _START.search(head) is not None


def read(source: str, text: str) -> Grid:
    """The rows below `@data`, under the attributes' names."""
    stripped = enumerate(map(str.strip, lines_of(text)), 1)
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    attributes = _attributes(source, lines)
    check_size(source, 0, len(attributes))
    outline = Outline([], len(attributes), len(attributes), valued=[False])
    gatherer = Gatherer(source, outline, finished=text.endswith(("\n", "\r")))
    cells = gatherer.cells(_rows(lines, attributes))
    return Grid(
        tuple(attribute.name for attribute in attributes),
        cells,
        lines=np.array(gatherer.lines),
        notes=tuple(gatherer.notes()),
        decimal=".",
        nominal=frozenset(each.name for each in attributes if each.nominal),
    )


def _attributes(source: str, lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if declared := _ATTRIBUTE.match(line):
            name, kind = declared.groups()
            if kind.lower().startswith("relational"):
                raise McutrainError(
                    f"{source}, line {number}: a relational attribute holds a table in each cell. "
                    "Save a CSV file for each recording instead."
                )
            nominal = kind.startswith("{")
            zero = _cells(kind.strip("{} "))[0] if nominal else "0"
            attributes.append(_Attribute(_unquoted(name), nominal, zero))
        elif attributes and not line.lower().startswith(_KEEL_LINES):
            raise McutrainError(f"{source}, line {number}: ARFF has @attribute NAME TYPE here.")
    raise McutrainError(f"{source} has no @data line, which ARFF has above its rows.")


def _rows(lines: Iterator[tuple[int, str]], attributes: list[_Attribute]) -> Iterator[Row]:
    for number, line in lines:
        if not line.startswith("{"):
            cells = _cells(line)
            weighted = len(cells) == len(attributes) + 1 and cells[-1].startswith("{")
            yield number, cells[:-1] if weighted else cells
            continue
        given = {int(index): _unquoted(cell) for index, cell in _SPARSE_CELL.findall(line)}
        cells = [given.pop(index, each.zero) for index, each in enumerate(attributes)]
        yield number, [*cells, *given.values()]


def _cells(line: str) -> list[str]:
    return [_unquoted(cell) for cell in _CELL.findall(line)]


def _unquoted(cell: str) -> str:
    if cell.startswith(("'", '"')):
        return re.sub(r"\\(.)", r"\1", cell[1:-1])
    text = cell.partition(" %")[0].strip()
    return "" if text == "?" else text
