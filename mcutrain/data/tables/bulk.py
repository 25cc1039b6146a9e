"""The fast way through a large and regular text file: NumPy parses its numbers in one pass."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.cells import is_missing, to_column
from mcutrain.data.tables.layout import TEXT, why_not_data
from mcutrain.data.tables.table import Column, Table, check_size


def extend(head: Table, lines: TextIO, line_count: int, finished: bool) -> Table | None:
    """The whole table that starts as `head` does, or None if any line needs a closer look."""
    if head.lines is None or head.decimal != ".":
        return None
    first = int(head.lines[0])
    check_size(head.source, line_count - first + 1, len(head.columns))
    records = _records(head, lines, skipped=first - 1)
    if records is None:
        return None
    arrays = [np.ascontiguousarray(records[name]) for name in records.dtype.names or ()]
    if len(records) != line_count - first + 1 or why_not_data(arrays[0], arrays[-1], finished):
        return None
    del records
    columns = []
    for column, array in zip(head.columns, arrays, strict=True):
        if array.dtype == object:
            columns.append(to_column(column.name, array.astype(TEXT), "."))
        elif np.isinf(array).any():
            return None
        else:
            columns.append(Column(column.name, "number", array))
    rows = np.arange(first, line_count + 1)
    return replace(head, columns=tuple(columns), lines=rows, blocks=np.zeros_like(rows))


def _records(head: Table, lines: TextIO, skipped: int) -> NDArray[np.void] | None:
    """Numbers and strings. Only if NumPy's own parser fails is each cell checked for a gap."""
    numeric = [column.kind == "number" and not column.fault for column in head.columns]
    fields = np.dtype([("", float if is_number else object) for is_number in numeric])
    gap_aware: dict[int | str, Callable[[str], float]] = {
        index: _reading for index, is_number in enumerate(numeric) if is_number
    }
    for converters in (None, gap_aware):
        lines.seek(0)
        with suppress(ValueError):
            return np.loadtxt(
                lines,
                fields,
                comments=None,
                delimiter=None if head.delimiter == " " else head.delimiter,
                converters=converters,
                skiprows=skipped,
                quotechar='"',
                ndmin=1,
            )
    return None


def _reading(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        if is_missing(cell):
            return np.nan
        raise
