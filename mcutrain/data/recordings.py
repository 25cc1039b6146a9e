"""Telling recordings, whose rows follow each other in time, from files of independent rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Rows
from mcutrain.data.series.series import USUAL_WINDOW
from mcutrain.data.tables.clocks import is_clock, take_starts
from mcutrain.data.tables.table import Column, Table
from mcutrain.program.operations import Floats

_SHORTEST_RECORDING = 4
_GESTURE_ROWS = range(8, 513)
_ACTIVITY_WINDOW = 128  # for recordings longer than a gesture: a second or two of movement
_LENGTH_SPREAD = 1.25  # between the short and the long takes of a sketch that counts its samples
_LAGS = (1, 2, 3)  # a fast wave may be uncorrelated at any one of them
_SIGNIFICANT = 4  # standard errors, since many columns, classes and lags are tried
_EXAMINED_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Takes:
    """A table whose blocks are the recordings that one of its columns numbers, and their window."""

    table: Table
    window: int


def in_takes(table: Table, labels: Column, candidates: Sequence[Column]) -> Takes | None:
    """None unless one of the `candidates` parts the table's blocks further, into recordings."""
    begins = np.zeros(len(table), np.bool_)
    begins[0] = True
    if table.blocks is not None:
        begins[1:] = np.diff(table.blocks) != 0
    blocks = np.count_nonzero(begins)
    for column in candidates:
        if (starts := take_starts(table, column, labels)) is not None:
            begins[starts] = True
    if np.count_nonzero(begins) == blocks:
        return None
    parted = replace(table, blocks=np.cumsum(begins) - 1)
    window = window_for(parted, labels)
    return None if window is None else Takes(parted, window)


def window_for(table: Table, labels: Column | None) -> int | None:
    """The window for a folder whose blocks are recordings, or None if its rows are independent."""
    if table.blocks is None:
        return None
    if labels is not None and ((np.diff(labels.values) != 0) & (np.diff(table.blocks) == 0)).any():
        return None  # these are logs, each with several classes
    starts = np.flatnonzero(np.diff(table.blocks, prepend=-1))
    lengths = np.diff(starts, append=len(table))
    classes = np.zeros(len(starts)) if labels is None else np.nan_to_num(labels.values[starts])
    takes = [lengths[classes == each] for each in np.unique(classes)]
    short, long = (int(np.quantile(lengths, share, method="nearest")) for share in (0.1, 0.9))
    if short < _SHORTEST_RECORDING or 2 * len(starts) < 3 * len(takes) or len(starts) < 2:
        return None
    one_length = short in _GESTURE_ROWS and long <= _LENGTH_SPREAD * short
    in_one_file = table.files is not None and len(set(table.files[starts])) < len(starts)
    parted_takes = one_length and in_one_file and len(starts) >= 3 * len(takes)
    if not (parted_takes or any(is_clock(table, column) for column in table.columns)):
        rows = np.flatnonzero(np.arange(len(table)) - starts.repeat(lengths) < _share(starts))
        columns = [each for each in table.columns if each.kind == "number" and each is not labels]
        if not columns:
            return None
        values = np.column_stack([column.values[rows] for column in columns])
        blocks, kinds = table.blocks[rows], classes.repeat(lengths)[rows]
        rows_say_little = one_length and labels is not None and not _levels_differ(values, kinds)
        if not (rows_say_little or _follow_each_other(values, blocks, kinds)):
            return None
    if labels is None:
        return min(USUAL_WINDOW, short // 2)
    # Each class needs recordings that fill the window.
    window = min(short, *(int(np.quantile(each, 0.5, method="lower")) for each in takes))
    return max(window, _SHORTEST_RECORDING) if window < _GESTURE_ROWS.stop else _ACTIVITY_WINDOW


def _share(starts: Rows) -> int:
    """How many rows of each recording are examined."""
    return max(_EXAMINED_ROWS // len(starts), _GESTURE_ROWS.start)


def _follow_each_other(values: Floats, blocks: Rows, classes: Floats) -> bool:
    """Whether, in some class and column, a reading tells of the next ones in its recording."""
    centred = _centred(values, blocks)
    for label in np.unique(classes):
        own, own_blocks = centred[classes == label], blocks[classes == label]
        power = np.square(own).mean(axis=0)
        # Taking out a recording's mean correlates even independent rows by this much.
        bias = -1 / max(len(own) / len(np.unique(own_blocks)) - 1, 1)
        for lag in _LAGS:
            products = (own[lag:] * own[:-lag])[own_blocks[lag:] == own_blocks[:-lag]]
            excess = np.abs(products.sum(axis=0) - bias * power * len(products))
            if (excess > _SIGNIFICANT * power * np.sqrt(len(products))).any():
                return True
    return False


def separation(tables: Sequence[Table], labels: Sequence[str]) -> float:
    """The share of the differences between recordings' levels and spreads that labels explain."""
    names = [column.name for column in tables[0].columns if column.kind == "number"]
    names = [name for name in names if not is_clock(tables[0], tables[0].column(name))]
    if not names or len(set(labels)) == len(labels):
        return 0.0
    summaries = np.array([[_level_and_spread(each, name) for name in names] for each in tables])
    # Ranks give each column the same weight, whatever its unit and its outliers.
    flat = summaries.reshape(len(tables), -1)
    ranks = np.column_stack([np.searchsorted(np.sort(each), each) for each in flat.T]).astype(float)
    within = np.square(_centred(ranks, np.unique(labels, return_inverse=True)[1])).sum()
    total = np.square(ranks - ranks.mean(axis=0)).sum()
    freedom = (len(labels) - 1) / (len(labels) - len(set(labels)))
    return float(1 - freedom * within / total) if total else 0.0


def _level_and_spread(table: Table, name: str) -> tuple[float, float]:
    column = table.find(name)
    values = np.zeros(0) if column is None else column.values[~np.isnan(column.values)]
    if not len(values):
        return 0.0, 0.0
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9], method="lower").tolist()
    return middle, high - low


def _levels_differ(values: Floats, classes: Floats) -> bool:
    """Whether single rows tell the classes apart: some column's class means differ by much of its
    noise. If they do not, only a window's spread can."""
    within = np.square(_centred(values, classes)).mean(axis=0)
    between = np.square(_centred(values, np.zeros(len(values)))).mean(axis=0) - within
    return bool((4 * between > within).any())


def _centred(values: Floats, units: NDArray[np.number]) -> Floats:
    """The values less their unit's mean, and 0 where they are missing."""
    _, index = np.unique(units, return_inverse=True)
    present = ~np.isnan(values)
    sums, counts = np.zeros((2, index.max() + 1, values.shape[1]))
    np.add.at(sums, index, np.where(present, values, 0))
    np.add.at(counts, index, present)
    return np.where(present, values - (sums / np.maximum(counts, 1))[index], 0)
