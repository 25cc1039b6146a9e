"""What a target column holds: classes or a quantity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset
from mcutrain.data.tables.table import LABEL_NAMES, Column, Table, folded
from mcutrain.errors import McutrainError, listed, quoted
from mcutrain.model.model import Label, Task

MAX_CLASSES = 1_000
FEW_WHOLE_NUMBERS = 20
"""A column with no more different ones than this may hold classes."""
_LABEL_CHANGES = 0.1  # of the rows
_FEWEST_MEASURED_LEVELS = 5
_RARE_END = 0.25  # of the commonest level's rows
_HEAD_ROWS = 100  # in which most quantities show a fraction
_FIRST_INEXACT = 2**53


def answered(dataset: Dataset, answers: NDArray[np.float64]) -> Dataset:
    """The rows whose `answers`, shape (rows, targets), are all there, with those answers."""
    known = np.count_nonzero(np.isnan(answers), axis=1) == 0
    if known.all():
        return replace(dataset, answers=answers)
    if not known.any():
        raise McutrainError(f"{dataset.name} has no value for {listed(dataset.targets)}.")
    note = f"Rows left out because their target is missing: {np.count_nonzero(~known):,}."
    return replace(dataset, answers=answers, notes=(*dataset.notes, note)).take(known)


def with_answers(
    dataset: Dataset, table: Table, targets: Sequence[Column], task: Task | None
) -> Dataset:
    """The rows that have a value for each target, with those as classes or as quantities."""
    names = tuple(column.name for column in targets)
    values = np.column_stack([table.values(column) for column in targets])
    dataset = answered(replace(dataset, targets=names), values)
    answers = np.asarray(dataset.answers)
    task = task or ("classify" if look_like_classes(targets) else "regress")
    if task == "regress":
        for column in targets:
            if column.kind == "text":
                raise McutrainError(f"cannot regress on {quoted(column.name)}, which holds text.")
        return replace(dataset, task=task)
    classes, indices = _classes(targets, answers, task)
    notes = dataset.notes
    counts = zip(classes, np.bincount(indices), strict=True)
    # The ends of a scale of marks are rare anyway, so only a word is suspected.
    rare = [label for label, count in counts if count == 1 and isinstance(label, str)]
    if rare and len(answers) > 20:
        notes = (*notes, f"Classes with a single row, perhaps mistyped: {listed(rare)}.")
    return replace(dataset, task=task, classes=classes, answers=indices, notes=notes)


def look_like_classes(targets: Sequence[Column]) -> bool:
    """Whether the target is text, or a few whole numbers that recur and are no measurements."""
    if any(column.kind == "text" for column in targets):
        return True
    values = targets[0].values
    if len(targets) > 1 or (values[:_HEAD_ROWS] % 1 > 0).any():
        return False
    # A class that lasts is counted once, which spares sorting a long log.
    levels = np.unique(values[np.diff(values, prepend=np.nan) != 0])
    levels = levels[~np.isnan(levels)]
    most = min(FEW_WHOLE_NUMBERS, max(int(np.count_nonzero(~np.isnan(values))) // 2, 2))
    if len(levels) > most or (levels % 1).any():
        return False
    return not _are_measurements(targets[0], levels)


def _are_measurements(column: Column, levels: NDArray[np.float64]) -> bool:
    """Whether levels lie close together and far from 0, and thin out, as 663 to 673 from an ADC do.

    Classes and marks are numbered from near 0, and those from 101 are about equally common.
    """
    if len(levels) < _FEWEST_MEASURED_LEVELS or folded(column.name) in LABEL_NAMES:
        return False
    if np.abs(levels).min() <= 2 * len(levels) or np.ptp(levels) >= 2 * len(levels):
        return False
    counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)[1]
    return bool(min(counts[0], counts[-1]) < _RARE_END * counts.max())


def comes_in_spells(column: Column) -> bool:
    """Whether a column holds classes that seldom change from one row to the next."""
    changes = int(np.count_nonzero(np.diff(column.values[~np.isnan(column.values)])))
    return changes <= _LABEL_CHANGES * len(column.values) and look_like_classes([column])


def _classes(
    targets: Sequence[Column], answers: NDArray[np.float64], task: Task
) -> tuple[tuple[Label, ...], NDArray[np.intp]]:
    if len(targets) > 1:
        raise McutrainError("a classifier has one target. Several targets must all be numbers.")
    column = targets[0]
    values, indices = np.unique(answers[:, 0], return_inverse=True)
    if np.abs(values).max() >= _FIRST_INEXACT:
        raise McutrainError(
            f"the target {quoted(column.name)} has numbers of over 15 digits, which cannot be told "
            "apart as classes. Put a letter before each, or use --task regress."
        )
    seldom_repeats = len(values) > max(0.9 * len(answers), 100)
    if len(values) > MAX_CLASSES or seldom_repeats:
        raise McutrainError(
            f"the target {quoted(column.name)} has {len(values):,} different values, too many for "
            "classes. Name another with --target, or use --task regress."
        )
    if len(values) < 2 and task == "classify":
        raise McutrainError(
            f"the target {quoted(column.name)} has one value only. Name another with --target."
        )
    return tuple(label_of(column, value) for value in values.tolist()), indices


def label_of(column: Column, value: float) -> Label:
    """The class that one of a column's values stands for. Whole numbers keep their values."""
    if column.kind == "text":
        return column.labels[int(value)]
    return int(value) if value.is_integer() else repr(value)
