"""Deciding what each column of a table is: a feature, a target, the time, or none of these."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset
from mcutrain.data.tables.clocks import is_clock, time_column
from mcutrain.data.tables.table import LABEL_NAMES, Column, Table, folded, side_by_side
from mcutrain.errors import McutrainError, listed, quoted
from mcutrain.model.columns import Feature
from mcutrain.model.model import Label, Task

Target = str | int | Sequence[str | int] | None

MAX_CLASSES = 1_000
MAX_CATEGORIES = 256
FEW_WHOLE_NUMBERS = 20
"""A column with no more different ones than this may hold classes."""
_FEWEST_RECORDINGS = 6
_FIRST_INEXACT = 2**53
_FINEST_SPREAD = 2**-98  # a few steps at the largest exponent of a `Feature`
_IDENTIFIER_NAME = re.compile(
    r"#|no\.?|nr\.?|id|idx|index|row|unnamed(: 0| 1)|(row|sample|record) ?(id|no\.?|number)|sample"
)
# The case keeps "PassengerId" apart from "humid".
_NAMED_IDENTIFIER = re.compile(r"(?i:.*[ _.-]id|serial[ _.-]?(no\.?|nr\.?|number)?)|.*[a-z]I[dD]")


class Unused(StrEnum):
    """Why a column is no feature, in the words of a note."""

    EMPTY = "empty"
    TIME = "the time"
    IDENTIFIER = "an identifier"
    ROW_NUMBER = "a row number"
    FREE_TEXT = "text that seldom repeats"
    CONSTANT_TEXT = "text that never changes"
    SPARSE_TEXT = "mostly empty text"


BOOKKEEPING = (Unused.TIME, Unused.IDENTIFIER, Unused.ROW_NUMBER)
"""Columns that only say which row this is."""


def to_dataset(
    table: Table, targets: list[Column], task: Task | None = None, keep_all: bool = False
) -> Dataset:
    """The other columns become features. `keep_all` keeps numbers that look like row counts."""
    others = [column for column in table.columns if column not in targets]
    reasons = {each: why for each in others if (why := why_unused(table, each, keep_all))}
    inputs = [column for column in others if column not in reasons]
    if not inputs:
        # A lone counter is the x of a curve.
        numbers = [each for each in others if each.kind == "number"]
        inputs = [each for each in numbers if each.name == "t" or not is_clock(each)]
    if not inputs:
        raise McutrainError(
            f"{table.source} has no column to learn from. To forecast a series, add --window."
        )
    clock = time_column(table)
    dataset = Dataset(
        name=table.source,
        features=tuple(feature_of(table, column) for column in inputs),
        readings=side_by_side([table.values(column) for column in inputs]),
        task=task or "regress",
        times=None if clock is None or clock in inputs + targets else table.values(clock),
        recordings=table.blocks,
        notes=(
            *table.sentences,
            *_describe(inputs),
            *_left_out({each: why for each, why in reasons.items() if each not in inputs}),
        ),
    )
    if targets:
        dataset = _with_answers(dataset, table, targets, task)
    return dataset if _has_recordings(dataset) else replace(dataset, recordings=None)


def _has_recordings(dataset: Dataset) -> bool:
    """Whether gaps part the rows into enough recordings to hold some out, of every class."""
    if dataset.recordings is None or _distinct(dataset.recordings) < _FEWEST_RECORDINGS:
        return False
    if 2 * _distinct(dataset.recordings) > len(dataset):
        return False
    classes = range(len(dataset.classes))
    return all(_distinct(dataset.recordings[dataset.answers == each]) > 2 for each in classes)


def _distinct(values: NDArray[Any]) -> int:
    return len(np.unique(values))


def target_columns(table: Table, target: Target, task: Task | None = None) -> list[Column]:
    """The columns that a name, a number, or several parted by commas stand for; else the last."""
    if isinstance(target, str) and not table.find(target):
        target = target.split(",")
    names = [target] if isinstance(target, str | int) else target
    if names:
        return list(dict.fromkeys(table.column(name) for name in names))
    if task in ("cluster", "recall"):
        return [each for each in table.columns[1:][-1:] if _names_rows(table, each)]
    *others, last = [column for column in table.columns if not is_clock(column)] or table.columns
    # Further in, "class" is as often a feature, such as a passenger's.
    named = [each for each in others if folded(each.name) in ("label", "target")]
    named = named or [each for each in others[:1] if folded(each.name) == "class"]
    if len(named) == 1 and folded(last.name) not in LABEL_NAMES and _may_be_target(table, *named):
        return named
    remarks = last.kind == "text" and why_unused(table, last)
    return [others[-1] if remarks and others and _holds_labels(table, others[-1]) else last]


def _may_be_target(table: Table, column: Column) -> bool:
    """Not a caption for each row, and not a control loop's set point."""
    whole = _holds_whole_numbers(column)
    few = whole and 1 < _distinct(column.values) <= MAX_CLASSES and column is table.columns[0]
    return few or _holds_labels(table, column)


def _holds_whole_numbers(column: Column) -> bool:
    return column.kind == "number" and not (column.values % 1 > 0).any()


def _holds_labels(table: Table, column: Column) -> bool:
    return column.kind == "text" and not why_unused(table, column)


def _names_rows(table: Table, column: Column) -> bool:
    """Whether a last column is plainly one of labels, which a map must not take as an input."""
    whole = _holds_whole_numbers(column)
    return _holds_labels(table, column) or (whole and folded(column.name) in ("label", "class"))


def why_unused(table: Table, column: Column, keep_all: bool = False) -> Unused | None:
    """Why a column is no feature, or None if it is one."""
    if column.kind == "empty":
        return Unused.EMPTY
    if column.kind == "time" or (is_clock(column) and not keep_all):
        return Unused.TIME
    present = int(np.count_nonzero(~np.isnan(column.values)))
    if column.kind == "text":
        if len(column.labels) > min(MAX_CATEGORIES, max(present // 2, 10)):
            return Unused.FREE_TEXT
        if keep_all:
            return None
        if len(column.labels) == 1:
            return Unused.CONSTANT_TEXT
        return Unused.SPARSE_TEXT if 2 * present < len(table) else None
    if keep_all or present < len(table):
        return None
    steps = np.diff(column.values)
    if _IDENTIFIER_NAME.fullmatch(folded(column.name)) and not (column.values % 1).any():
        distinct = 2 * _distinct(column.values) > len(table)
        return Unused.IDENTIFIER if distinct or np.mean(steps == 1) > 0.9 else None
    if _NAMED_IDENTIFIER.fullmatch(column.name) and not (column.values % 1).any():
        # One that repeats, such as a sensor's, may well tell something about the row.
        return Unused.IDENTIFIER if _distinct(column.values) > 0.9 * len(table) else None
    counts = column is table.columns[0] and len(table) >= 10 and (steps == 1).all()
    return (
        Unused.ROW_NUMBER if counts and column.values[0] in (0, 1) and column.name != "x" else None
    )


def feature_of(table: Table, column: Column) -> Feature:
    """A column as a model's input."""
    table.find(column.name)  # two of one name could not be told apart later
    if column.kind == "text":
        return Feature.of_categories(column.name, column.labels)
    return Feature.of_numbers(column.name, table.values(column))


def _describe(inputs: Sequence[Column]) -> list[str]:
    numbers = [column.name for column in inputs if column.kind == "number"]
    notes = [f"Features, as numbers ({len(numbers):,}): {listed(numbers)}."] if numbers else []
    for column in inputs:
        if column.kind == "text":
            notes.append(f"Feature {quoted(column.name)}, as categories: {listed(column.labels)}.")
    gaps = {column.name: int(np.isnan(column.values).sum()) for column in inputs}
    if gappy := [name for name, count in gaps.items() if count]:
        notes.append(f"Missing cells ({sum(gaps.values()):,}) in: {listed(gappy)}.")
    if constant := [each.name for each in inputs if (each.values == each.values[0]).all()]:
        notes.append(f"Constant, so nothing is learnt from: {listed(constant)}.")
    if blurred := [each.name for each in inputs if _varies_too_finely(each)]:
        notes.append(
            f"Varies only beyond the 7 digits of a device's float, so little is learnt from: "
            f"{listed(blurred)}. Subtract its offset, or use another unit."
        )
    return notes


def _varies_too_finely(column: Column) -> bool:
    """Whether a float32 leaves a column of decimals only a few levels. Whole numbers are exact."""
    low, high = np.nanmin(column.values), np.nanmax(column.values)
    fine = 0 < high - low < max(abs(low), abs(high)) * 2**-21 + _FINEST_SPREAD
    return bool(fine and (column.values % 1 > 0).any())


def _left_out(reasons: dict[Column, Unused]) -> list[str]:
    return [
        f"Not a feature ({why}): {listed([each.name for each in reasons if reasons[each] == why])}."
        for why in dict.fromkeys(reasons.values())
    ]


def answered(dataset: Dataset, answers: NDArray[np.float64]) -> Dataset:
    """The rows whose `answers`, shape (rows, targets), are all there, with those answers."""
    known = np.count_nonzero(np.isnan(answers), axis=1) == 0
    if known.all():
        return replace(dataset, answers=answers)
    if not known.any():
        raise McutrainError(f"{dataset.name} has no value for {listed(dataset.targets)}.")
    note = f"Rows left out for want of a target: {np.count_nonzero(~known):,}."
    return replace(dataset, answers=answers, notes=(*dataset.notes, note)).take(known)


def _with_answers(
    dataset: Dataset, table: Table, targets: Sequence[Column], task: Task | None
) -> Dataset:
    names = tuple(column.name for column in targets)
    values = np.column_stack([table.values(column) for column in targets])
    dataset = answered(replace(dataset, targets=names), values)
    answers, notes = np.asarray(dataset.answers), []
    task = task or ("classify" if _looks_like_classes(targets, answers) else "regress")
    classes: tuple[Label, ...] = ()
    if task == "regress":
        for column in targets:
            if column.kind == "text":
                raise McutrainError(f"cannot regress on {quoted(column.name)}, which holds text.")
        notes.append(f"Target, as a quantity: {listed(names)}.")
    else:
        classes, answers = _classes(targets, answers, task)
        hint = " For a quantity, use --task regress." * (
            targets[0].kind == "number" and len(classes) > 2
        )
        notes.append(f"Target {listed(names)}, as {len(classes)} classes: {listed(classes)}.{hint}")
        counts = zip(classes, np.bincount(answers), strict=True)
        if rare := [label for label, count in counts if count == 1 and len(answers) > 20]:
            notes.append(f"Classes with a single row, perhaps mistyped: {listed(rare)}.")
    return replace(
        dataset,
        task=task,
        classes=classes,
        answers=answers,
        notes=(*dataset.notes, *notes),
    )


def _looks_like_classes(targets: Sequence[Column], answers: NDArray[np.float64]) -> bool:
    if any(column.kind == "text" for column in targets):
        return True
    if len(targets) > 1 or (answers % 1).any():
        return False
    return _distinct(answers) <= min(FEW_WHOLE_NUMBERS, max(len(answers) // 2, 2))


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
