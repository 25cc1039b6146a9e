"""Several files' tables, one below the other."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.cells import label_key, to_column
from mcutrain.data.tables.grid import TEXT
from mcutrain.data.tables.table import Column, Note, Table, check_size, folded
from mcutrain.errors import McutrainError, listed

_MOST_NOTES = 5


def join_tables(source: str, tables: Sequence[Table]) -> Table:
    """Columns go by name, in any order. Each file starts a new block."""
    first = next((table for table in tables if table.named), tables[0])
    lengths = [len(table) for table in tables]
    check_size(source, sum(lengths), len(first.columns))
    marks = {table.decimal for table in tables}
    mark = "," if "," in marks else "."
    by_file = [_lined_up(table, first) for table in tables]
    columns = tuple(
        replace(_joined(parts, mark, len(marks) > 1), name=column.name, alias=column.alias)
        for column, parts in zip(first.columns, zip(*by_file, strict=True), strict=True)
    )
    blocks = [np.zeros(len(it), np.intp) if it.blocks is None else it.blocks for it in tables]
    offsets = np.cumsum([0, *(each[-1] - each[0] + 1 for each in blocks[:-1])])
    lines = [table.lines for table in tables if table.lines is not None]
    return Table(
        source,
        columns,
        named=first.named,
        lines=np.concatenate(lines) if len(lines) == len(tables) else None,
        blocks=np.concatenate([it - it[0] + at for it, at in zip(blocks, offsets, strict=True)]),
        files=np.repeat(np.array([table.source for table in tables], object), lengths),
        delimiter=first.delimiter,
        decimal=mark,
        notes=(Note(f"Joined {len(tables):,} files."), *_notes(tables)),
    )


def _lined_up(table: Table, first: Table) -> Sequence[Column]:
    """The table's columns in the order of the first's. Without a header they go by place."""
    own, wanted = ([folded(it.name) for it in each.columns] for each in (table, first))
    if own == wanted or (not table.named and len(own) == len(wanted)):
        return table.columns
    if sorted(own) != sorted(wanted):
        ours, theirs = (listed([it.name for it in each.columns]) for each in (table, first))
        raise McutrainError(
            f"{table.source} has the columns {ours}, but {first.source} has {theirs}."
        )
    return [table.columns[own.index(name)] for name in wanted]


def _joined(parts: Sequence[Column], mark: str, marks_differ: bool) -> Column:
    """One file may be too short to show what its cells are, so in doubt all are read together."""
    kinds = {part.kind for part in parts}
    is_plain = kinds == {"number"} and not marks_differ and not any(it.fault for it in parts)
    written = [part.cells for part in parts if part.cells is not None]
    cells = np.concatenate(written) if len(written) == len(parts) else None
    if not is_plain and (cells is not None or len(kinds - {"empty"}) > 1):
        together = np.concatenate(list(map(cells_of, parts))) if cells is None else cells
        column = to_column(parts[0].name, together, mark)
        # Files that each read well, in their own decimal marks or formats, are left as they are.
        each_reads = len(kinds) == 1 and not any(part.fault for part in parts)
        if not each_reads or (column.kind in kinds - {"number"} and not column.fault):
            return column
    starts = np.cumsum([0, *(len(part.values) for part in parts)]).tolist()
    faults = (
        (at + it.fault[0], it.fault[1]) for it, at in zip(parts, starts, strict=False) if it.fault
    )
    spellings: dict[str, str] = {}
    for part in parts:
        for label in part.labels:
            spellings.setdefault(label_key(label), label)
    labels = sorted(spellings.values())
    code_of = {label_key(label): code for code, label in enumerate(labels)}
    values = np.concatenate([_recoded(part, code_of) for part in parts])
    kind = next((part for part in parts if part.kind != "empty"), parts[0]).kind
    return Column(parts[0].name, kind, values, tuple(labels), next(faults, None), cells)


def _recoded(part: Column, code_of: dict[str, int]) -> NDArray[np.float64]:
    if not part.labels:
        return part.values
    codes = np.array([*(code_of[label_key(label)] for label in part.labels), np.nan])
    return codes[np.nan_to_num(part.values, nan=-1).astype(np.intp)]


def cells_of(column: Column) -> NDArray[np.generic]:
    """The column's cells as they were written, or else as they might have been."""
    if column.cells is not None:
        return column.cells
    if column.kind != "text":
        return column.values.astype(TEXT)
    codes = np.nan_to_num(column.values, nan=-1).astype(np.intp)
    return np.array([*column.labels, ""], TEXT).take(codes)


def _notes(tables: Sequence[Table]) -> list[Note]:
    notes = [
        replace(note, text=f"{PurePath(table.source).name}: {note.text}")
        for table in tables
        for note in table.notes
        if note.left_out
    ]
    if len(notes) <= _MOST_NOTES + 1:
        return notes
    rest = replace(notes[-1], text=f"Further notes of this kind: {len(notes) - _MOST_NOTES:,}.")
    return [*notes[:_MOST_NOTES], rest]
