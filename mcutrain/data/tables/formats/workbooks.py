"""Spreadsheets in their own formats: Excel's and OpenDocument's."""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mcutrain.data.tables import delimited
from mcutrain.data.tables.grid import Grid
from mcutrain.data.tables.layout import find_grid
from mcutrain.data.tables.serial_log import undressed
from mcutrain.data.tables.table import Note
from mcutrain.errors import McutrainError, quoted

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read(source: str, content: bytes) -> Grid:
    """The table on the longest sheet."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        read_sheet = partial(workbook.get_sheet_by_name, load_merged_cells=False)
        sheets = map(read_sheet, workbook.sheet_names)
        sheet = max(sheets, key=lambda each: each.height, default=None)
        if sheet is None:
            raise McutrainError(f"{source} has no sheets.")
        values = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise McutrainError(f"{source} is not a workbook that can be read: {error}.") from error
    margin = sheet.start[1] if sheet.start else 0
    grid = _grid(source, [row[margin:] for row in values])
    if len(workbook.sheet_names) == 1:
        return grid
    return replace(
        grid, notes=(Note(f"Read the longest sheet, {quoted(sheet.name)}."), *grid.notes)
    )


def _grid(source: str, rows: Sequence[Sequence[object]]) -> Grid:
    lines = [row[0] for row in rows if len(row) == 1 and isinstance(row[0], str)]
    if len(lines) == len(rows):  # a log that was pasted into one column
        return delimited.parse(source, undressed("".join(f"{line}\n" for line in lines)))
    grid = find_grid(source, enumerate((list(map(_spelled, row)) for row in rows), 1))
    fractions = any(isinstance(value, float) and value % 1 for row in rows for value in row)
    return replace(grid, decimal=".") if fractions else grid


def _spelled(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
