"""CSV output in which users' text stays text when a spreadsheet opens it."""

import csv
import re
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from numpy.typing import NDArray

from mcutrain.files import printable

_BATCH_CELLS = 2**16
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"\s*[-+][\d.,]*\d[.,]?(e[-+]?\d+)?\s*", re.IGNORECASE)


def as_text(cell: object) -> object:
    """The cell, behind an apostrophe if a spreadsheet would run it as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def csv_text(rows: Iterable[Iterable[object]], delimiter: str = ",") -> str:
    """Rows as CSV. None is an empty cell."""
    return _lines((map(as_text, row) for row in rows), delimiter)


def _lines(rows: Iterable[Iterable[object]], delimiter: str = ",") -> str:
    # Before Python 3.13, a carriage return in a cell is quoted only if lines end in one.
    lines: list[str] = []
    sink = SimpleNamespace(write=lines.append)
    csv.writer(sink, delimiter=delimiter, lineterminator="\r\n").writerows(rows)
    return "\n".join([line[:-2] for line in lines] + [""])


def columns_text(columns: Mapping[str, NDArray[Any]]) -> str:
    """`csv_text` for long columns under their names. Each distinct text is looked at once."""
    texts = [csv_text([columns])]
    length = _BATCH_CELLS // len(columns) + 1
    for start in range(0, max(map(len, columns.values())), length):
        batch = (_cells(column[start : start + length]) for column in columns.values())
        texts.append(_lines(zip(*batch, strict=True)))
    return printable("".join(texts))


def _cells(column: NDArray[Any]) -> Iterable[object]:
    cells: list[object] = column.tolist()
    if column.dtype.kind in "fi":
        return cells
    texts: dict[object, object] = {it: as_text(it) for it in set(cells) if isinstance(it, str)}
    return map(texts.get, cells, cells)
