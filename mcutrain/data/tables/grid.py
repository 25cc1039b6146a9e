"""The text of a table's cells, which every format's reader gives, and the `Table` that it means."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.tables.cells import decimal_mark, to_column
from mcutrain.data.tables.table import Column, Note, Table, check_size
from mcutrain.data.tables.thousands import grouping_mark, with_doubt
from mcutrain.errors import McutrainError

TEXT = np.dtypes.StringDType()
_SAMPLED_CELLS = 2_000


@dataclass(frozen=True, eq=False)
class Grid:
    """`cells` has the shape (rows, columns). `decimal` is the mark, where a format lays it down.

    `nominal` names the columns that it declares to hold classes. The rest is as in `Table`.
    """

    names: tuple[str, ...]
    cells: NDArray[np.generic]
    named: bool = True
    lines: NDArray[np.intp] | None = None
    blocks: NDArray[np.intp] | None = None
    notes: tuple[Note, ...] = ()
    delimiter: str = ","
    decimal: str | None = None
    nominal: frozenset[str] = frozenset()
    void_lines: tuple[int, ...] = ()


def no_rows(source: str) -> McutrainError:
    """The error for a file that is empty, or has only a header."""
    return McutrainError(
        f"{source} has no rows of data. Check that it is the right file, and that it was saved "
        "with a line for each reading."
    )


def packed(source: str, rows: Sequence[Sequence[str]]) -> NDArray[np.generic]:
    """Rows of one length as a grid's cells."""
    if not rows or not rows[0]:
        raise no_rows(source)
    check_size(source, len(rows), len(rows[0]))
    return np.array(rows, TEXT)


def to_table(source: str, grid: Grid) -> Table:
    """Each column as numbers, times or labels."""
    sample = grid.cells[:: grid.cells.size // _SAMPLED_CELLS + 1]
    mark = grid.decimal or decimal_mark(sample.ravel().tolist()) or grouping_mark(grid.cells)
    columns = [
        to_column(name, cells, mark) for name, cells in zip(grid.names, grid.cells.T, strict=True)
    ]
    columns = [_as_declared(each) if each.name in grid.nominal else each for each in columns]
    if mark is None:
        columns = [with_doubt(column, grid.delimiter) for column in columns]
    return Table(
        source,
        tuple(columns),
        named=grid.named,
        lines=grid.lines,
        blocks=grid.blocks,
        delimiter=grid.delimiter,
        decimal=mark or ".",
        notes=grid.notes,
        void_lines=grid.void_lines,
    )


def _as_declared(column: Column) -> Column:
    """Whole numbers stay class numbers. Other values are labels, even `6f` and `0.5`."""
    cells = column.cells
    if cells is None or not (
        column.fault or column.kind == "time" or (column.values % 1 > 0).any()
    ):
        return column
    labels = sorted(set(cells.tolist()) - {""})
    code_of = {label: code for code, label in enumerate(labels)}
    codes = np.array(list(map(code_of.get, cells.tolist())), np.float64)
    return Column(column.name, "text", codes, tuple(labels), cells=cells)
