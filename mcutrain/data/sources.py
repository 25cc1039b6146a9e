"""The front door: whatever a user calls data becomes a `Dataset`, with its schema."""

from dataclasses import replace
from typing import Any

import numpy as np

from mcutrain.data.builtin import is_built_in
from mcutrain.data.choices import Choices, Codes, Names
from mcutrain.data.codes import (
    blanked,
    codes_among_classes,
    infer_codes,
    with_codes,
    with_declared_codes,
)
from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import Size, load_images, with_size
from mcutrain.data.matching import match
from mcutrain.data.opened import Opened, Pictures, Request, Tabular
from mcutrain.data.readers import open_source, refuse_sounds
from mcutrain.data.splits import Split, split
from mcutrain.data.tables.roles import assign_roles
from mcutrain.data.tables.rows import answered_rows, unanswered_rows
from mcutrain.data.tables.table import LABEL_NAMES
from mcutrain.errors import McutrainError, UsageError, counted, quoted
from mcutrain.files import file_name
from mcutrain.model.model import Task


def load_dataset(
    source: Any,
    target: Names = None,
    task: Task | None = None,
    answers: Any = None,
    size: Size | None = None,
    *,
    features: Names = None,
    ignore: Names = None,
    missing: Codes = None,
    group: str | int | None = None,
    classes: Names = None,
) -> Dataset:
    """Rows from a file, a folder or zip of files, a built-in set, an array or a data frame.

    The target is `answers` (the `y` of an `X`), or the columns named by `target`, or the last
    column that varies. The tasks "cluster" and "recall" have none unless it is given, or a file
    ends in labels. Images are resized to `size`, and a table's columns are the pixels of that size.
    The other options are those of `train`, and the result's `schema` shows what was decided.
    """
    choices = Choices(target, task, features, ignore, missing, group, classes)
    return load_all(source, answers, choices, size)


def load_all(data: Any, answers: Any, choices: Choices, size: Size | None = None) -> Dataset:
    """`load_dataset`: all of a source's rows, as rows to learn from."""
    opened = open_for(data, answers, choices)
    dataset = _dataset(opened, choices, size)
    if isinstance(opened, Tabular) and choices.infers_codes:
        dataset = with_codes(dataset, infer_codes(dataset))
    return _with_test(dataset, opened, size)


def load_split(
    data: Any, answers: Any, choices: Choices, size: Size | None, test: Any, seed: int
) -> Split:
    """Read the data and set test rows aside. Only the other rows can show an error code."""
    opened = open_for(data, answers, choices)
    dataset = _dataset(opened, choices, size)
    infers = isinstance(opened, Tabular) and choices.infers_codes
    is_supervised = dataset.task in ("classify", "regress")
    has_test = test is not None or (isinstance(opened, Tabular) and opened.test is not None)
    if is_supervised and not has_test:
        rows = split(dataset, seed=seed)
        if not infers or not (codes := infer_codes(rows.train)):
            return rows
        train = with_codes(rows.train, codes)
        if not rows.held_out:
            return split(train, seed=seed)
        held = replace(with_codes(rows.test, codes), features=train.features)
        return Split(train, held, rows.how.replace(f"{len(rows.test):,}", f"{len(held):,}", 1))
    dataset = with_codes(dataset, infer_codes(dataset)) if infers else dataset
    if test is not None:
        held = match(dataset, *test if isinstance(test, tuple) else [test])
        if is_supervised and held.answers is None:
            raise McutrainError(f"{held.name} has no column {quoted(dataset.targets[0])} to score.")
        return Split(
            dataset.take(slice(None)),
            held,
            f"{counted(len(held), 'row')} of {file_name(held.name)}",
        )
    if not is_supervised:
        return Split(dataset, dataset, f"the {counted(len(dataset), 'training row')}")
    return split(_with_test(dataset, opened, size), seed=seed)


def open_for(data: Any, answers: Any, choices: Choices, series: bool = False) -> Opened:
    """The source, opened so that `choices` can be followed."""
    has_words = any(isinstance(code, str) for _, code in choices.declared_codes)
    named = choices.named_classes
    opened = open_source(Request(data, answers, series, has_words, named_classes=named))
    if named and not (isinstance(opened, Tabular) and opened.is_labelled_by_names):
        raise UsageError("--classes is for a folder of tables whose classes are in their names.")
    return opened


def _dataset(opened: Opened, choices: Choices, size: Size | None) -> Dataset:
    refuse_sounds(opened)
    if isinstance(opened, Tabular):
        dataset = _from_table(opened, choices, pixels=size is not None)
        return dataset if size is None else with_size(dataset, size)
    name = opened.path if isinstance(opened, Pictures) else opened.name
    if flags := choices.about_columns:
        raise UsageError(f"{flags[0]} is for the columns of a table, and {name} has none to name.")
    if isinstance(opened, Pictures):
        if choices.target is not None:
            raise UsageError(f"{name} holds images, whose classes are its folders or labels.")
        images = load_images(name, size)
        if images.answers is None and choices.task not in ("cluster", "recall"):
            raise McutrainError(
                f"{name} has no classes. Give each class a folder, or IDX images their labels."
            )
        return for_task(images, choices.task)
    if choices.target is not None and is_built_in(name):
        raise UsageError(f"{name} is built in, and has its own target.")
    dataset = for_task(opened, choices.task)
    return dataset if size is None else with_size(dataset, size)


def _from_table(source: Tabular, choices: Choices, pixels: bool) -> Dataset:
    source, codes = with_declared_codes(source, choices)
    roles = assign_roles(source, choices, keep_constant=pixels or choices.task == "recall")
    rows = unanswered_rows(source, roles)
    if choices.infers_codes and (found := codes_among_classes(roles.targets)):
        target = blanked(source.table, roles.targets[0], found)
        roles = replace(roles, targets=(target,))
        codes = {**codes, target.name: (*codes.get(target.name, ()), *found)}
    dataset = answered_rows(rows, source.table, roles, choices.task)
    dataset = with_codes(dataset, codes)
    labels = [it.name for it in dataset.features if it.name.lower() in LABEL_NAMES]
    texts = [it.name for it in dataset.features if it.categories]
    # A lone column of text may be the labels. One among several is just another input.
    labels += texts if len(texts) == 1 else []
    guessed = choices.target is None and choices.task is None and not source.arrays
    if labels and guessed and dataset.task == "regress":
        note = f"The last column is the target. To predict {quoted(labels[0])}, use --target."
        return replace(dataset, notes=(*dataset.notes, note))
    return dataset


def _with_test(dataset: Dataset, opened: Opened, size: Size | None) -> Dataset:
    """With the test rows that a table's source sets aside, read by the data set's schema."""
    if not isinstance(opened, Tabular) or opened.test is None:
        return dataset
    if size is None or not opened.image:
        return replace(dataset, test=match(dataset, opened.test))
    as_stored = _from_table(opened.test, Choices(task=dataset.task), pixels=True)
    return replace(dataset, test=match(dataset, with_size(as_stored, size)))


def for_task(dataset: Dataset, task: Task | None) -> Dataset:
    """A finished data set, put to another use than its own."""
    if task in (None, dataset.task):
        return dataset
    if task in ("cluster", "recall") or (task == "classify" and dataset.classes):
        return replace(dataset, task=task, test=dataset.test and replace(dataset.test, task=task))
    labels = np.array(dataset.classes)
    if task == "classify" or dataset.answers is None or labels.dtype.kind != "i":
        raise UsageError(f"{dataset.name} has no answers for the task {task}.")
    answers = labels[dataset.answers, None].astype(np.float64)
    test = dataset.test and for_task(dataset.test, task)
    return replace(dataset, task="regress", classes=(), answers=answers, test=test)
