"""A log of several groups, such as machines or people, as one series for each."""

from dataclasses import replace

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.series.series import NO_ROW, Series, numbered_runs, on_ticks
from mcutrain.data.tables.table import Column, Table


def grouped_on_ticks(dataset: Dataset, table: Table, clock: Column | None) -> Series:
    """`on_ticks`, group after group, even where their rows take turns. No window spans two."""
    if dataset.groups is None:
        return on_ticks(dataset, table, clock)
    order = np.argsort(dataset.groups, kind="stable")
    parted = np.diff(dataset.groups[order]) != 0
    if table.blocks is not None:
        parted |= np.diff(table.blocks[order]) != 0
    if clock is not None:
        clock = replace(clock, values=table.values(clock)[order])
    # Of the table, only its blocks and its size are read from here on.
    table = replace(table, blocks=numbered_runs(parted), lines=None)
    series = on_ticks(dataset.take(order), table, clock)
    assert series.groups is not None
    parted = (np.diff(series.recordings) != 0) | (np.diff(series.groups) != 0)
    rows = np.where(series.rows == NO_ROW, NO_ROW, order[series.rows])
    return replace(series, recordings=numbered_runs(parted), rows=rows)
