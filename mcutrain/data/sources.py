"""The front door: whatever a user calls data becomes a `Dataset`."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from mcutrain.data import archives
from mcutrain.data.builtin import BUILT_IN, is_built_in
from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import Size, load_images, with_size
from mcutrain.data.images.sources import holds_images
from mcutrain.data.matching import rows_for
from mcutrain.data.tables.arrays import from_arrays, table_of
from mcutrain.data.tables.reading import read_table
from mcutrain.data.tables.roles import Target, target_columns, to_dataset
from mcutrain.data.tables.table import LABEL_NAMES
from mcutrain.errors import McutrainError, UsageError, quoted
from mcutrain.model.columns import Feature
from mcutrain.model.model import Task


def load_dataset(
    source: Any,
    target: Target = None,
    task: Task | None = None,
    answers: Any = None,
    size: Size | None = None,
) -> Dataset:
    """Rows from a file, a folder with a file per class, a built-in set, an array or a data frame.

    The target is `answers` (the `y` of an `X`), or the columns named by `target`, or the last
    column. The tasks "cluster" and "recall" have none unless it is given, or a file ends in
    labels. Images are resized to `size`, and a table's columns are the pixels of that size.
    """
    if isinstance(source, str | os.PathLike) and holds_images(name := os.fspath(source)):
        if target is not None or answers is not None:
            raise UsageError(f"{name} holds images, whose classes are its folders or labels.")
        images = load_images(name, size)
        if images.answers is None and task not in ("cluster", "recall"):
            raise McutrainError(
                f"{name} has no classes. Give each class a folder, or IDX images their labels."
            )
        return _for_task(images, task)
    dataset = _load(source, target, task, answers)
    return dataset if size is None else with_size(dataset, size)


def _load(source: Any, target: Target, task: Task | None, answers: Any) -> Dataset:
    if isinstance(source, Dataset):
        return _for_task(source, task)
    if isinstance(source, str | os.PathLike):
        if answers is not None:
            raise UsageError("a file holds its own answers. Name their column with `target`.")
        return _load_named(os.fspath(source), target, task)
    if answers is not None or (target is None and task in ("cluster", "recall")):
        return from_arrays(source, answers, task)
    table = table_of(source)
    return to_dataset(table, target_columns(table, target, task), task, keep_all=not table.named)


def _load_named(name: str, target: Target, task: Task | None) -> Dataset:
    if is_built_in(name):
        if target is not None:
            raise UsageError(f"{name} is built in, and has its own target.")
        return _for_task(BUILT_IN[name](), task)
    if archives.is_archive(name):
        inputs, answers, test = archives.read_archive(name)
        dataset = replace(load_dataset(inputs, target, task, answers), name=name)
        return replace(dataset, test=rows_for(dataset, *test)) if test else dataset
    table = read_table(name)
    dataset = to_dataset(table, target_columns(table, target, task), task)
    labels = [feature.name for feature in dataset.features if _may_be_label(feature)]
    if labels and target is None and task is None and dataset.task == "regress":
        note = f"The target is the last column. To predict {quoted(labels[0])}, use --target."
        return replace(dataset, notes=(*dataset.notes, note))
    return dataset


def _may_be_label(feature: Feature) -> bool:
    return bool(feature.categories) or feature.name.lower() in LABEL_NAMES


def _for_task(dataset: Dataset, task: Task | None) -> Dataset:
    """A finished data set, put to another use than its own."""
    if task in (None, dataset.task):
        return dataset
    if task in ("cluster", "recall") or (task == "classify" and dataset.classes):
        return replace(dataset, task=task, test=dataset.test and replace(dataset.test, task=task))
    labels = np.array(dataset.classes)
    if task == "classify" or dataset.answers is None or labels.dtype.kind != "i":
        raise UsageError(f"{dataset.name} has no answers for the task {task}.")
    answers = labels[dataset.answers, None].astype(np.float64)
    test = dataset.test and _for_task(dataset.test, task)
    return replace(dataset, task="regress", classes=(), answers=answers, test=test)
