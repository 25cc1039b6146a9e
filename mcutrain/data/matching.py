"""Rows for a model that exists: its columns are found by name, in any order and letter case."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data import archives
from mcutrain.data.builtin import BUILT_IN, is_built_in
from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import images_for, resized_array, resized_like
from mcutrain.data.images.drawings import read_drawings
from mcutrain.data.images.framing import noting_reversed_ink
from mcutrain.data.images.sources import holds_images
from mcutrain.data.tables.arrays import labels_in, table_of, with_answers
from mcutrain.data.tables.cells import is_missing, respelled
from mcutrain.data.tables.clocks import time_column
from mcutrain.data.tables.reading import is_workbook, read_table, read_text, table_in
from mcutrain.data.tables.roles import BOOKKEEPING, MAX_CLASSES, answered, label_of, why_unused
from mcutrain.data.tables.table import Column, Table, side_by_side
from mcutrain.errors import McutrainError, listed, quoted
from mcutrain.model.columns import Feature, Readings
from mcutrain.model.model import Label, Model


def rows_for(
    model: Model | Dataset, source: Any, answers: Any = None, labelled: bool = True
) -> Dataset:
    """Any source that `load_dataset` takes, in the features and classes of a model or data set.

    If the source has the target and `labelled` is set, the result has answers, and rows that lack
    one are left out. A built-in set gives its test rows. A windowed model gets single readings.
    """
    empty = _empty_like(model)
    if isinstance(source, str) and is_built_in(source):
        source = BUILT_IN[source]()
        source = source.test or source
    if isinstance(source, str | os.PathLike) and holds_images(os.fspath(source)):
        images = images_for(empty, os.fspath(source), labelled)
        return noting_reversed_ink(images, model) if isinstance(model, Model) else images
    if isinstance(source, Dataset):
        source = resized_like(source, empty)
        table, targets = _dataset_as_table(source)
    else:
        table, targets = _to_table(source, answers, empty.image)
    inputs, found = _match(table, empty, targets)
    readings = readings_of(table, inputs, empty.features)
    windowed = isinstance(model, Model) and (model.window > 1 or model.horizon > 0)
    notes = [note.text for note in table.notes if note.left_out]
    if table.lines is not None and not table.named and not empty.features[0].name.isdecimal():
        notes.append(f"No header, so taken as {listed([each.name for each in empty.features])}.")
    if not windowed and (gaps := np.count_nonzero(np.isnan(readings))):
        notes.append(f"Missing cells, taken as their column's usual reading: {gaps:,}.")
    clock = time_column(table)
    dataset = replace(
        empty,
        name=table.source,
        readings=readings,
        times=None if clock is None else clock.values,
        recordings=table.blocks,
        notes=tuple(notes),
    )
    if not labelled or windowed or not found or all(each.kind == "empty" for each in found):
        return dataset
    return _with_answers(dataset, table, found)


def match_columns(table: Table, model: Model | Dataset) -> list[Column]:
    """The column that holds each of the model's features."""
    return _match(table, _empty_like(model), [])[0]


def _empty_like(model: Model | Dataset) -> Dataset:
    if isinstance(model, Dataset):
        targets = model.targets
    else:
        supervised = model.task in ("classify", "regress")
        targets = tuple(target.name for target in model.targets if supervised)
    readings = np.empty((0, len(model.features)))
    return Dataset(
        "", model.features, readings, model.task, targets, model.classes, image=model.image
    )


def _to_table(source: Any, answers: Any, image: tuple[int, ...]) -> tuple[Table, list[Column]]:
    """The table, and its targets where the source keeps them apart from its inputs."""
    name = "the data"
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if archives.is_archive(name):
            source, answers, test = archives.read_archive(name)
            source, answers = test or (source, answers)
        elif not image or Path(name).is_dir() or is_workbook(name):
            return read_table(name), []
        elif (source := read_drawings(name, text := read_text(name), image)) is None:
            return table_in(name, text), []
    if image and isinstance(source, np.ndarray) and source.ndim in (3, 4):
        source = resized_array(source, image)
    table = table_of(source, name)
    return (table, []) if answers is None else with_answers(table, answers)


def _dataset_as_table(dataset: Dataset) -> tuple[Table, list[Column]]:
    columns = tuple(
        Column(feature.name, "text" if feature.categories else "number", values, feature.categories)
        for feature, values in zip(dataset.features, dataset.readings.T.astype(float), strict=True)
    )
    table = Table(dataset.name, columns)
    if dataset.answers is None:
        return table, []
    classes = np.array(dataset.classes)
    return with_answers(table, classes[dataset.answers] if dataset.classes else dataset.answers)


def _match(table: Table, like: Dataset, given: list[Column]) -> tuple[list[Column], list[Column]]:
    """The columns of the features, and those of the targets or none."""
    table = replace(table, columns=tuple(each for each in table.columns if each not in given))
    names = [feature.name for feature in like.features]
    inputs = [column for name in names if (column := table.find(name))]
    targets = [column for name in like.targets if (column := table.find(name))]
    if len(targets) < len(like.targets):
        targets = []
    numbered = all(name.isdecimal() for name in names)
    # Numbers say nothing about a table of another width than the model was trained on.
    widest = max(int(name) if name.isdecimal() else 0 for name in (*names, *like.targets))
    if len(inputs) == len(names) and (table.named or len(table.columns) == widest):
        return inputs, given or targets
    if table.named and (inputs or not (numbered or like.image)):
        absent = [name for name in names if not table.find(name)]
        raise McutrainError(
            f"{table.source} lacks the model's column{'s' * (len(absent) > 1)} {listed(absent)}. "
            f"It has {listed([column.name for column in table.columns])}."
        )
    inputs, targets = _by_position(table, len(names), 0 if given else len(like.targets))
    return inputs, given or targets


def _by_position(table: Table, inputs: int, targets: int) -> tuple[list[Column], list[Column]]:
    useful = [each for each in table.columns if why_unused(table, each) not in BOOKKEEPING]
    for columns in (useful, list(table.columns)):
        if len(columns) in (inputs, inputs + targets):
            return columns[:inputs], columns[inputs:]
    raise McutrainError(
        f"{table.source} has {len(table.columns):,} columns, and the model takes {inputs:,}"
        + (f", or {inputs + targets:,} with the target." if targets else ".")
    )


def readings_of(table: Table, columns: Sequence[Column], features: Sequence[Feature]) -> Readings:
    """The columns as the features' readings, with categories in the features' own codes."""
    pairs = zip(columns, features, strict=True)
    return side_by_side([_reading(table, column, feature) for column, feature in pairs])


def _reading(table: Table, column: Column, feature: Feature) -> NDArray[np.float64]:
    if not feature.categories:
        return _numbers(table, column)
    labels, codes = _codes(table, column, feature.categories)
    if len(labels) > len(feature.categories):
        row = int(np.argmax(codes >= len(feature.categories)))
        unknown, known = labels[int(codes[row])], listed(feature.categories)
        raise table.error(column, row, f"{quoted(unknown)} is none of the model's {known}.")
    return codes


def _numbers(table: Table, column: Column) -> NDArray[np.float64]:
    if column.kind in ("number", "empty"):
        return table.values(column)
    texts = column.cells if column.cells is not None else _spelled(column)
    row = next((row for row, text in enumerate(texts) if not _could_be_number(str(text))), 0)
    raise table.error(column, row, f"{quoted(texts[row])} is not a number.")


def _could_be_number(text: str) -> bool:
    return is_missing(text) or text.strip(" +-").replace(".", "", 1).isdecimal()


def _spelled(column: Column) -> list[Label]:
    return ["" if math.isnan(each) else label_of(column, each) for each in column.values.tolist()]


def _codes(
    table: Table, column: Column, known: Sequence[Label]
) -> tuple[tuple[Label, ...], NDArray[np.float64]]:
    """`known` and then the column's other labels, with each row's index among them."""
    if column.fault and column.cells is not None:
        # A few rows of labels such as 2, 4 and "more" look like numbers with a bad cell.
        texts = [None if is_missing(cell) else cell.strip() for cell in column.cells.tolist()]
        if set(texts) <= {None, *known}:
            column = labels_in(column.name, np.array(texts, object))
    values = table.values(column)
    present = ~np.isnan(values)
    distinct, positions = np.unique(values[present], return_inverse=True)
    met = respelled((label_of(column, value) for value in distinct.tolist()), known)
    code_of = {label: code for code, label in enumerate(dict.fromkeys([*known, *met]))}
    codes = np.full(len(values), np.nan)
    codes[present] = np.array([code_of[label] for label in met])[positions]
    return tuple(code_of), codes


def _with_answers(dataset: Dataset, table: Table, targets: Sequence[Column]) -> Dataset:
    if dataset.classes:
        classes, codes = _codes(table, targets[0], dataset.classes)
        if new := classes[len(dataset.classes) :]:
            if len(new) > MAX_CLASSES or not (codes < len(dataset.classes)).any():
                raise McutrainError(
                    f"{table.source}, column {quoted(targets[0].name)}: {listed(new)} are not "
                    f"the model's classes, {listed(dataset.classes)}."
                )
            note = f"Classes that the model never met, counted as errors: {listed(new)}."
            dataset = replace(dataset, classes=classes, notes=(*dataset.notes, note))
        answers = codes[:, None]
    else:
        answers = np.column_stack([_numbers(table, column) for column in targets])
    dataset = answered(dataset, answers)
    if dataset.classes and dataset.answers is not None:
        return replace(dataset, answers=dataset.answers[:, 0].astype(np.intp))
    return dataset
