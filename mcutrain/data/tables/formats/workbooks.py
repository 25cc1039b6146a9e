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
    from python_calamine import CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        read_sheet = partial(workbook.get_sheet_by_name, load_merged_cells=False)
        sheets = map(read_sheet, workbook.sheet_names)
        if not workbook.sheet_names:
            raise ValueError("it has no sheets")
        sheet = max(sheets, key=lambda each: each.height)
        # One stray cell may stand a million empty rows below the table, so those keep no cells.
        blank = [""] * sheet.width
        rows = [() if row == blank else row for row in sheet.iter_rows()] if blank else []
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # where the library's Rust code panics, that is no Exception
        raise McutrainError(
            f"{source} is not a workbook that can be read: {error}. Save it again, or as CSV."
        ) from error
    grid = _grid(source, rows, len(blank))
    if len(workbook.sheet_names) == 1:
        return grid
    return replace(
        grid, notes=(Note(f"Read the longest sheet, {quoted(sheet.name)}."), *grid.notes)
    )


def _grid(source: str, rows: Sequence[Sequence[object]], width: int) -> Grid:
    lines = [row[0] if row else "" for row in rows]
    if width == 1 and all(isinstance(it, str) for it in lines):  # a log pasted into one column
        return delimited.parse(source, undressed("".join(f"{line}\n" for line in lines)))
    cells = ([_spelled(it) for it in row] if row else [""] * width for row in rows)
    grid = find_grid(source, enumerate(cells, 1))
    fractions = any(isinstance(value, float) and value % 1 for row in rows for value in row)
    return replace(grid, decimal=".") if fractions else grid


def _spelled(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
