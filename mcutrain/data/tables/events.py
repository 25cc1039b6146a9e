"""The rows in which a logger notes an event between two readings, such as "Coupler Detached"."""

from dataclasses import replace

import numpy as np

from mcutrain.data.tables.gathering import MOST_GARBLED, left_out_note
from mcutrain.data.tables.sensors import taken
from mcutrain.data.tables.table import Table

_RARE_ROWS = 4  # a short log has its start and its end too


def without_events(table: Table) -> Table:
    """The table without rows that have a rare remark and no reading. They are off its beat."""
    texts = [~np.isnan(column.values) for column in table.columns if column.kind == "text"]
    remarks = [rows for rows in texts if rows.sum() <= MOST_GARBLED * len(table) + _RARE_ROWS]
    if not remarks or table.lines is None or all(each.kind != "time" for each in table.columns):
        return table
    # A column with no gap at all is the row number.
    gaps = [np.isnan(column.values) for column in table.columns if column.kind == "number"]
    readings = [rows for rows in gaps if rows.any()]
    if len(readings) < max(len(gaps) - 1, 1):
        return table
    events = np.logical_or.reduce(remarks) & np.logical_and.reduce(readings)
    if not events.any() or events.all():
        return table
    rows = np.flatnonzero(~events)
    return replace(
        table,
        columns=tuple(taken(column, rows) for column in table.columns),
        lines=table.lines[rows],
        blocks=None if table.blocks is None else table.blocks[rows],
        notes=(*table.notes, *left_out_note(table.lines[events].tolist())),
    )
