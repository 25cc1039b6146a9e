"""The fast way through a large and regular text file: NumPy parses its numbers, in batches."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import compress, islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.cells import is_no_reading, to_column
from mcutrain.data.tables.gathering import why_not_data
from mcutrain.data.tables.table import Column, Table

_BATCH_CELLS = 2**16
_FEWEST_BATCH_LINES = 256
_MARKS = bytes.maketrans(b",.", b".,")


def extend(head: Table, lines: Iterator[str], line_count: int, finished: bool) -> Table | None:
    """The table in `lines`, which starts as `head` does, or None if a line needs a closer look."""
    assert head.lines is not None
    first = int(head.lines[0])
    lines = islice(lines, first - 1, None)
    length = max(_BATCH_CELLS // len(head.columns), _FEWEST_BATCH_LINES)
    arrays: list[NDArray[Any]] = [np.empty(line_count, _type_of(each)) for each in head.columns]
    is_row, count = bytearray(), 0
    void = [line for line in head.void_lines if line < first]
    while batch := list(islice(lines, length)):
        filled = bytes(map(bool, map(str.lstrip, batch, repeat(f" \t\r\n{head.delimiter}"))))
        if not all(filled) and head.delimiter != " ":
            numbered = enumerate(zip(batch, filled, strict=True), first + len(is_row))
            void += [at for at, (line, full) in numbered if not full and head.delimiter in line]
        is_row += filled
        if rows := list(compress(batch, filled)):
            if count + len(rows) > line_count or (records := _records(head, rows)) is None:
                return None
            for array, name in zip(arrays, records.dtype.names or (), strict=True):
                array[count : count + len(rows)] = _unpacked(records[name], head.decimal)
            count += len(rows)
    arrays = [array[:count] for array in arrays]
    if why_not_data(arrays[0], arrays[-1], finished):
        return None
    if _marks_come_late(head, arrays):
        return None
    columns = []
    for column, array in zip(head.columns, arrays, strict=True):
        if array.dtype == object:
            columns.append(to_column(column.name, array, head.decimal))
        elif np.isinf(array).any():
            return None
        else:
            columns.append(Column(column.name, "number", array))
    numbers = first + np.flatnonzero(np.frombuffer(is_row, np.bool_))
    blocks = np.cumsum(np.diff(numbers, prepend=first) > 1).astype(np.intp)
    return replace(
        head, columns=tuple(columns), lines=numbers, blocks=blocks, void_lines=tuple(void)
    )


def _marks_come_late(head: Table, arrays: list[NDArray[Any]]) -> bool:
    """Whether the first points are below the head, which so cannot tell 1.716 from 1,716."""
    if head.delimiter == "," or any((each.values % 1 > 0).any() for each in head.columns):
        return False
    return any((array > np.floor(array)).any() for array in arrays if array.dtype != object)


def _type_of(column: Column) -> type:
    return float if column.kind == "number" and not column.fault else object


def _records(head: Table, rows: list[str]) -> NDArray[np.void] | None:
    """A record for each line. Only if NumPy's own parser fails is each cell checked for a gap."""
    texts = [head.delimiter, *rows]
    delimiter, *lines = _swapped(texts) if head.decimal == "," else texts
    types = [_type_of(column) for column in head.columns]
    fields = np.dtype([("", each) for each in types])
    gap_aware: dict[int | str, Callable[[str], float]] = {
        index: _reading for index, each in enumerate(types) if each is float
    }
    for converters in (None, gap_aware):
        with suppress(ValueError):
            records = np.loadtxt(
                lines,
                fields,
                comments=None,
                delimiter=None if delimiter == " " else delimiter,
                converters=converters,
                quotechar='"',
                ndmin=1,
            )
            return records if len(records) == len(rows) else None
    return None


def _unpacked(field: NDArray[Any], decimal: str) -> NDArray[Any]:
    """A column's cells as they were written. Equal texts become one string, to save memory."""
    if field.dtype != object:
        return field
    texts = _swapped(field.tolist()) if decimal == "," else field.tolist()
    seen: dict[str, str] = {}
    return np.fromiter(map(seen.setdefault, texts, texts), object, len(texts))


def _swapped(texts: list[str]) -> list[str]:
    """NumPy reads only decimal points, so commas and points change places while it does."""
    return "\0".join(texts).encode().translate(_MARKS).decode().split("\0")


def _reading(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        if is_no_reading(cell):
            return np.nan
        raise
