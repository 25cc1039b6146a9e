"""The fast way through a large and regular text file: NumPy parses its numbers in one pass."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mcutrain.data.cells import to_column
from mcutrain.data.layout import TEXT, why_not_data
from mcutrain.data.table import Column, Table, check_size


def extend(head: Table, lines: Iterator[str], line_count: int, finished: bool) -> Table | None:
    """The whole table that starts as `head` does, or None if any line needs a closer look."""
    if head.lines is None or head.decimal != ".":
        return None
    first = int(head.lines[0])
    check_size(head.source, line_count - first + 1, len(head.columns))
    fields = np.dtype([("", float if _is_plain(column) else object) for column in head.columns])
    try:
        records = np.loadtxt(
            lines,
            fields,
            comments=None,
            delimiter=None if head.delimiter == " " else head.delimiter,
            skiprows=first - 1,
            quotechar='"',
            ndmin=1,
        )
    except ValueError:
        return None
    arrays = [np.ascontiguousarray(records[name]) for name in fields.names or ()]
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


def _is_plain(column: Column) -> bool:
    return column.kind == "number" and not column.fault and not np.isnan(column.values).any()
