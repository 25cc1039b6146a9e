"""`fill`: a recorded file with its gaps completed from both sides, and marked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.bundles import is_bundle
from mcutrain.data.choices import Names
from mcutrain.data.opened import Request
from mcutrain.data.readers import as_table, open_source
from mcutrain.data.series.clock import LONGEST_GAP
from mcutrain.data.series.series import NO_ROW, Series, held, runs
from mcutrain.data.series.sources import every_column
from mcutrain.data.series.stamps import CALENDAR, on_the_calendar, stamps
from mcutrain.data.tables.default_target import columns_named
from mcutrain.data.tables.reasons import FILLED
from mcutrain.data.tables.table import Column, Table, folded
from mcutrain.data.tables.writing import csv_text
from mcutrain.errors import McutrainError, UsageError, quoted
from mcutrain.families.series.smoothing import smoothed
from mcutrain.files import PathLike, refuse_overwriting, write_file
from mcutrain.program.operations import Floats

WINDOW = 32
MAX_WINDOW = 256
_MOST_DECIMALS = 9
_SAMPLED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Filled:
    """`values` has each column of numbers, with a row per tick from the oldest on, and `filled`
    says which of them are estimates. `text` is the file: every cell that was there is unchanged,
    and a last column names what was filled in each row."""

    values: dict[str, Floats]
    filled: dict[str, NDArray[np.bool_]]
    added_rows: int
    text: str
    notes: tuple[str, ...]


def fill(
    data: Any, *, output: PathLike | None = None, target: Names = None, window: int = WINDOW
) -> Filled:
    """Estimate the missing cells of a log, and add the rows that its clock shows to be missing.

    `target` names the columns to fill, by default all. An estimate weighs `window` readings on each
    side. Text takes the value before it.
    """
    if not 1 <= window <= MAX_WINDOW:
        raise UsageError(f"--window must be from 1 to {MAX_WINDOW}.")
    if isinstance(data, str | Path) and is_bundle(str(data)):
        raise McutrainError(f"{data} is a folder. Fill its files one at a time.")
    if output is not None:
        refuse_overwriting(output, data)
    table = as_table(open_source(Request(data, series=True, keep_text=True))).table
    if table.find(FILLED):
        raise McutrainError(f"{table.source} already has a column {quoted(FILLED)}. Rename it.")
    series, clock = every_column(table)
    cells = {column: _cells(table, column, series) for column in table.columns}
    stamped = [] if clock is None else _stamp_added_rows(table, clock, series, cells)
    wanted = columns_named(table, target) if target else table.columns
    values: dict[str, Floats] = {}
    filled, left = {}, 0
    for feature, readings, latest in zip(
        series.features, series.readings.T, held(series).T, strict=True
    ):
        column = table.column(feature.name)
        if column in wanted and column not in stamped:
            estimates = latest if column.labels else smoothed(readings, series.recordings, window)
            filled[column.name] = new = np.isnan(readings) & ~np.isnan(estimates)
            cells[column][new] = _spelled(table, column, estimates[new])
            left += int(np.isnan(estimates).sum())
            values |= {} if column.labels else {column.name: estimates}
    notes = series.notes
    if left:
        why = f"in gaps of over {LONGEST_GAP} rows or with no reading nearby"
        notes += (f"Cells left empty, {why}: {left:,}.",)
    text = _file(table, clock, series, cells, filled)
    if output is not None:
        write_file(output, text)
    return Filled(values, filled, int(np.count_nonzero(series.rows == NO_ROW)), text, notes)


def _cells(table: Table, column: Column, series: Series) -> NDArray[np.object_]:
    """The column's text at each tick."""
    source = column.cells
    if source is None:
        present = ~np.isnan(column.values)
        source = np.full(len(table), "", object)
        source[present] = _spelled(table, column, column.values[present])
    return np.where(series.rows == NO_ROW, "", source.astype(object)[series.rows])


def _spelled(table: Table, column: Column, values: Floats) -> list[str]:
    """Values as cells, with no more decimals than the column's own."""
    if column.kind == "time":
        return stamps(column, column.values, values)
    if column.labels:
        return [column.labels[int(code)] for code in values]
    known = column.values[~np.isnan(column.values)]
    known = known[:: len(known) // _SAMPLED_ROWS + 1]
    fitting = (n for n in range(_MOST_DECIMALS + 1) if np.array_equal(known.round(n), known))
    decimals = next(fitting, None)
    texts = (
        repr(each) if decimals is None else f"{each:z.{decimals}f}" for each in values.tolist()
    )
    return [text.replace(".", table.decimal) for text in texts]


def _stamp_added_rows(
    table: Table, clock: Column, series: Series, cells: dict[Column, NDArray[np.object_]]
) -> list[Column]:
    """Give each added row its time, and return the columns that tell the time."""
    added = np.flatnonzero(series.rows == NO_ROW)
    ticks = np.flatnonzero((series.rows != NO_ROW) & ~np.isnan(clock.values[series.rows]))
    known = clock.values[series.rows[ticks]]
    times = np.interp(added, ticks, known)
    if clock.kind != "time":
        cells[clock][added] = _spelled(table, clock, times)
        return [clock]
    stamped = [each for each in table.columns if each.kind == "time"][:2]
    stamped += [e for e in table.columns if e.kind == "number" and folded(e.name) in CALENDAR]
    for column in stamped:
        cells[column][added] = stamps(column, clock.values, on_the_calendar(times, known))
    return stamped


def _file(
    table: Table,
    clock: Column | None,
    series: Series,
    cells: dict[Column, NDArray[np.object_]],
    filled: dict[str, NDArray[np.bool_]],
) -> str:
    marks = np.full(len(series), "", object)
    for name, new in filled.items():
        marks[new] += name + " + "
    rows = np.column_stack([*cells.values(), [mark.removesuffix(" + ") for mark in marks]])
    order = slice(None, None, -1 if series.rows[0] > series.rows[-1] else 1)
    # A blank line still parts two recordings, unless the clock does.
    parts = runs(series.recordings[order]) if clock is None else [slice(None)]
    delimiter = "," if table.delimiter == " " else table.delimiter
    header = csv_text([[*(column.name for column in cells), FILLED]], delimiter)
    return header + "\n".join(csv_text(rows[order][part].tolist(), delimiter) for part in parts)
