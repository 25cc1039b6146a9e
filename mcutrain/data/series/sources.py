"""From whatever a user calls data to a `Series`, for training or for a model that exists."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.matching import match_columns, readings_of
from mcutrain.data.series.builtin import built_in_series, is_built_in_series
from mcutrain.data.series.series import UNLABELLED, USUAL_WINDOW, Series, clock_of, on_ticks, runs
from mcutrain.data.tables.arrays import table_of, with_answers
from mcutrain.data.tables.reading import read_table
from mcutrain.data.tables.roles import (
    FEW_WHOLE_NUMBERS,
    Target,
    feature_of,
    target_columns,
    to_dataset,
    why_unused,
)
from mcutrain.data.tables.table import Column, Table, folded
from mcutrain.errors import McutrainError, listed, quoted
from mcutrain.model.columns import Feature
from mcutrain.model.model import Model, Task

FILLED = "filled"
"""The column in which `fill` marks its estimates. It is no reading."""

_LABEL_CHANGES = 0.1  # of the rows, at most, in a column of numbers that are labels
_GESTURE_ROWS = range(8, 513)


def series_table(
    source: Any, answers: Any = None, keep_text: bool = False
) -> tuple[Table, list[Column]]:
    """The table, and the columns of `answers` in it. An array of shape (recordings, readings,
    columns) has one answer for each recording."""
    if isinstance(source, str | os.PathLike):
        built_in = is_built_in_series(source)
        table = (
            built_in_series(str(source)) if built_in else read_table(source, keep_text=keep_text)
        )
    elif getattr(source, "ndim", 0) == 3:
        count, length, width = source.shape
        blocks = np.arange(count).repeat(length)
        table = replace(table_of(source.reshape(-1, width)), blocks=blocks)
        answers = None if answers is None else np.repeat(answers, length, axis=0)
    else:
        table = table_of(source)
    return (table, []) if answers is None else with_answers(table, answers)


def load_series(
    source: Any, target: Target = None, task: Task | None = None, answers: Any = None
) -> Series:
    """A series with labels, if the target holds classes, or else one whose targets are forecast."""
    table, targets = series_table(source, answers)
    usable = [each for each in table.columns if not why_unused(table, each, not table.named)]
    usable = [each for each in usable if _is_reading(table, each)]
    if target is not None and not targets:
        targets = target_columns(table, target)
    targets = targets or _default_target(table, usable, task)
    others = [column for column in usable if column not in targets]
    if task == "classify" or (task is None and others and _holds_labels(targets)):
        return on_ticks(_labelled(table, others, targets), table, clock_of(table))
    for column in targets:
        if column.kind != "number":
            raise McutrainError(
                f"{table.source}: only numbers can be forecast, and {quoted(column.name)} holds "
                "none. Name another column with --target."
            )
    inputs = [column for column in table.columns if column in others or column in targets]
    names = tuple(column.name for column in targets)
    return on_ticks(
        _unlabelled(table, inputs, "regress", names, "To forecast"), table, clock_of(table)
    )


def _is_reading(table: Table, column: Column) -> bool:
    """Of a date in several columns, only the month and the hour say anything that recurs."""
    dated = table.find("year") and table.find("month")
    if dated and folded(column.name) in ("year", "day", "minute", "second"):
        return False
    return column.name != FILLED or column.kind != "text"


def every_column(table: Table) -> Series:
    """All of a table's numbers and categories, with no target."""
    inputs = [
        column
        for column in table.columns
        if column.kind == "number"
        or len(column.labels) == 1
        or (column.labels and not why_unused(table, column))
    ]
    dataset = _unlabelled(table, inputs, "regress", (), "")
    return on_ticks(replace(dataset, notes=table.sentences), table, clock_of(table), resample=False)


def _default_target(table: Table, usable: list[Column], task: Task | None) -> list[Column]:
    """The last column, unless it is a label that is of no use."""
    if task != "regress" and usable and len(usable[-1].labels) > 1:
        return usable[-1:]
    numbers = [column for column in usable or table.columns if column.kind == "number"]
    if not numbers:
        raise McutrainError(f"{table.source} has no column of numbers.")
    return numbers[-1:]


def _holds_labels(targets: list[Column]) -> bool:
    values = targets[0].values[~np.isnan(targets[0].values)]
    if targets[0].kind == "text" or len(targets) > 1 or len(values) < 2:
        return targets[0].kind == "text"
    steady = np.mean(np.diff(values) != 0) <= _LABEL_CHANGES
    return bool(steady and not (values % 1).any() and len(np.unique(values)) <= FEW_WHOLE_NUMBERS)


def _unlabelled(
    table: Table, inputs: list[Column], task: Task, targets: tuple[str, ...], role: str
) -> Dataset:
    if not inputs:
        raise McutrainError(f"{table.source} has no column to learn from.")
    names = [column.name for column in inputs]
    readings = np.column_stack([table.values(column) for column in inputs])
    notes = [f"Columns of a reading ({len(names):,}): {listed(names)}. {role}: {listed(targets)}."]
    if missing := np.count_nonzero(np.isnan(readings)):
        notes.append(f"Missing cells: {missing:,}.")
    features = tuple(feature_of(table, column) for column in inputs)
    return Dataset(
        table.source, features, readings, task, targets, notes=(*table.sentences, *notes)
    )


def _labelled(table: Table, inputs: list[Column], targets: list[Column]) -> Dataset:
    dataset = _unlabelled(table, inputs, "classify", (targets[0].name,), "The classes are in")
    labelled = to_dataset(table, targets, "classify", keep_all=True)
    answers = np.full(len(table), UNLABELLED)
    answers[~np.isnan(targets[0].values)] = labelled.answers
    return replace(dataset, classes=labelled.classes, answers=answers)


def series_for(
    model: Model | Series, source: Any, answers: Any = None, labelled: bool = True
) -> Series:
    """A series in a model's columns. With `labelled`, a classifier's labels are needed too."""
    if isinstance(source, Series):
        return source
    table, given = series_table(source, answers)
    inputs = replace(table, columns=tuple(each for each in table.columns if each not in given))
    columns = match_columns(inputs, model)
    targets = tuple(each if isinstance(each, str) else each.name for each in model.targets)
    readings = readings_of(table, columns, model.features)
    dataset = Dataset(table.source, model.features, readings, model.task, targets, model.classes)
    dataset = replace(dataset, schema=model.schema)
    if labelled and model.task == "classify":
        column = given[0] if given else table.find(targets[0])
        if column is None or column in columns:
            raise McutrainError(f"{table.source} has no column {quoted(targets[0])} of classes.")
        classes = Feature.of_categories(column.name, [str(label) for label in model.classes])
        codes = readings_of(table, [column], [classes])[:, 0]
        dataset = replace(dataset, answers=np.nan_to_num(codes, nan=UNLABELLED).astype(np.intp))
    return on_ticks(dataset, table, clock_of(table))


def implied_window(source: Any) -> int | None:
    """The window for data that can only be a series: a built-in one, or a folder whose files hold
    recordings of about one length, as gestures are."""
    if is_built_in_series(source):
        return USUAL_WINDOW
    if not isinstance(source, str | os.PathLike) or not Path(source).is_dir():
        return None
    files = [path for path in Path(source).iterdir() if path.is_file()]
    if not any(path.suffix.lower() in (".csv", ".tsv", ".txt") for path in files):
        return None
    try:
        table = read_table(os.fspath(source))
    except McutrainError:  # it is no series, and its own reader will say what is wrong with it
        return None
    if table.blocks is None:
        return None
    lengths = np.sort([each.stop - each.start for each in runs(table.blocks)])
    short, long = lengths[[len(lengths) // 10, -1 - len(lengths) // 10]]
    several = len(lengths) >= 3 * len(table.columns[-1].labels)
    return int(short) if several and short in _GESTURE_ROWS and long <= 1.25 * short else None
