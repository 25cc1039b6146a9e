"""The user's data, lined up with the inputs and the classes of a foreign model."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcutrain.data import archives
from mcutrain.data.builtin import is_built_in
from mcutrain.data.dataset import Dataset
from mcutrain.data.images.sources import holds_images
from mcutrain.data.matching import readings_of
from mcutrain.data.sources import load_dataset
from mcutrain.data.tables.arrays import table_of, with_answers
from mcutrain.data.tables.cells import respelled
from mcutrain.data.tables.reading import read_table
from mcutrain.data.tables.roles import (
    BOOKKEEPING,
    Target,
    Unused,
    target_columns,
    to_dataset,
    why_unused,
)
from mcutrain.data.tables.table import LABEL_NAMES, Column, Table, folded
from mcutrain.errors import McutrainError, UsageError, listed, quoted
from mcutrain.importers.foreign import Foreign
from mcutrain.importers.signals import Indices, log_odds
from mcutrain.model.columns import Feature
from mcutrain.model.model import Label, Task

_COLOURS = (1, 3)
_NO_INPUT = (*BOOKKEEPING, Unused.EMPTY)


@dataclass(frozen=True, eq=False)
class Rows:
    """`dataset` has the model's task and classes, and `inputs` says which each feature feeds."""

    dataset: Dataset
    inputs: Indices


def load_rows(
    foreign: Foreign,
    data: Any,
    answers: Any = None,
    target: Target = None,
    task: Task | None = None,
    classes: Sequence[Label] = (),
) -> Rows:
    """Any source of data. Its answers, if it has any, tell what the model leaves unsaid."""
    if foreign.task and task not in (None, foreign.task):
        raise UsageError(f"{foreign.name} is a model to {foreign.task}. Leave out --task.")
    task = task or foreign.task or ("classify" if classes else None)
    name = os.fspath(data) if isinstance(data, str | os.PathLike) else ""
    image, picture_order = _image(foreign)
    inputs = foreign.used
    if name and holds_images(name):
        shape = image or ((*foreign.shape, 1) if len(foreign.shape) == 2 else ())
        size = (shape[1], shape[0], shape[2]) if shape else None  # a size gives the width first
        dataset, inputs = load_dataset(name, target, "cluster", size=size), picture_order
    elif isinstance(data, Dataset) or is_built_in(name):
        dataset = load_dataset(data, target)
    else:
        dataset = _from_table(foreign, *_table(foreign, data, name, answers), target, task)
    if len(dataset.features) != len(inputs):
        raise McutrainError(
            f"{dataset.name} has {len(dataset.features):,} inputs, and {foreign.name} takes "
            f"{len(inputs):,}."
        )
    if image and np.array_equal(inputs, picture_order):
        dataset = replace(dataset, image=image)
    task = task or _task(foreign, dataset)
    label = _with_classes if task == "classify" else _with_quantities
    test = dataset.test and label(foreign, replace(dataset.test, image=dataset.image), classes)
    return Rows(replace(label(foreign, dataset, classes), test=test), inputs)


def _image(foreign: Foreign) -> tuple[tuple[int, ...], Indices]:
    """The (height, width, channels) of a model for pictures, and the input for each pixel."""
    shape, order = foreign.shape, np.arange(foreign.entry.size)
    if len(shape) == 3 and shape[2] in _COLOURS:
        return shape, order
    if len(shape) == 3 and shape[0] in _COLOURS:
        return (*shape[1:], shape[0]), order.reshape(shape).transpose(1, 2, 0).ravel()
    return (), order


def _table(foreign: Foreign, data: Any, name: str, answers: Any) -> tuple[Table, list[Column]]:
    if name and archives.is_archive(name):
        data, answers, _ = archives.read_archive(name)
    elif name:
        data = read_table(name)
    shape = getattr(data, "shape", ())[1:]
    sides, wanted = ([side for side in each if side != 1] for each in (shape, foreign.shape))
    if min(len(sides), len(wanted)) > 1 and sides != wanted:
        raise McutrainError(f"the samples have shape {shape}, and the model takes {foreign.shape}.")
    table = data if isinstance(data, Table) else table_of(data, name or "the data")
    return (table, []) if answers is None else with_answers(table, answers)


def _from_table(
    foreign: Foreign, table: Table, targets: list[Column], target: Target, task: Task | None
) -> Dataset:
    targets = targets or (target_columns(table, target) if target is not None else [])
    others = replace(table, columns=tuple(each for each in table.columns if each not in targets))
    inputs, rest = _inputs(foreign, others, with_targets=not targets)
    targets = targets or rest
    features = _features(foreign, inputs)
    readings = readings_of(table, inputs, features)
    # The features are settled, so one stand-in column carries the rows that have an answer.
    places = Column("", "number", np.arange(len(table), dtype=np.float64))
    clocks = [each for each in others.columns if why_unused(table, each) is Unused.TIME]
    marked = replace(table, columns=(places, *(c for c in clocks if c not in inputs), *targets))
    if len(targets) == 1 and not task and foreign.outputs.index.size > 1:
        task = "classify"
    if not targets or (task == "classify" and len(targets) > 1):
        targets, task = [], "cluster"
        marked = replace(marked, columns=marked.columns[:1])
    dataset = to_dataset(marked, targets, task, keep_all=True)
    readings = readings[dataset.readings[:, 0].astype(np.intp)]
    features = tuple(
        each if each.categories else Feature.of_numbers(each.name, column)
        for each, column in zip(features, readings.T, strict=True)
    )
    notes = (
        *table.sentences,
        f"Inputs, in the model's order: {listed([feature.name for feature in features])}.",
        f"Target: {listed(dataset.targets)}." if targets else "No target, so no accuracy or RMSE.",
        *(note for note in dataset.notes if note.startswith("Rows left out")),
    )
    return replace(dataset, features=features, readings=readings, notes=notes)


def _inputs(
    foreign: Foreign, table: Table, with_targets: bool
) -> tuple[list[Column], list[Column]]:
    """The columns that the model takes, and those after them that must be its targets."""
    size, outputs = foreign.entry.size, foreign.outputs.index.size
    spare = (0, 1, outputs) if with_targets else (0,)
    if foreign.names and table.named:
        # skl2onnx turns a column's name into an identifier.
        respelled = {re.sub(r"\W", "_", column.name): column.name for column in table.columns}
        names = [name if table.find(name) else respelled.get(name, name) for name in foreign.names]
        known = {table.find(name) for name in names}
        rest = [c for c in table.columns if c not in known and not why_unused(table, c)]
        return [table.column(names[i]) for i in foreign.used], rest if len(rest) in spare else []
    useful = [each for each in table.columns if why_unused(table, each) not in _NO_INPUT]
    # A file's row numbers are no input, but each column of an array is one.
    choices = [useful, list(table.columns)][:: 1 if table.named else -1]
    for columns in choices:
        if len(columns) - size in spare:
            if len(columns) == size + 1:
                columns.sort(key=lambda column: folded(column.name) in LABEL_NAMES)
            names = list(foreign.names) or [column.name for column in columns]
            return [replace(columns[i], name=names[i]) for i in foreign.used], columns[size:]
    raise McutrainError(
        f"{table.source} has {len(useful):,} columns of data, and {foreign.name} takes {size:,}. "
        "Keep only the model's inputs, in its order, and then the target if there is one."
    )


def _features(foreign: Foreign, columns: Sequence[Column]) -> tuple[Feature, ...]:
    labels: dict[int, dict[str, None]] = {}
    for index, label in foreign.entry.labels:
        labels.setdefault(index, {})[label] = None
    return tuple(
        Feature.of_categories(column.name, list(labels[index]))
        if index in labels
        else Feature(column.name)
        for index, column in zip(foreign.used.tolist(), columns, strict=True)
    )


def _task(foreign: Foreign, dataset: Dataset) -> Task:
    """The task of a model that ends in plain numbers."""
    outputs = foreign.outputs.index.size
    if dataset.answers is not None:
        fits = outputs > 1 or len(dataset.classes) == 2
        return "classify" if dataset.classes and fits else "regress"
    if outputs > 1:
        raise UsageError(
            f"{foreign.name} does not say what its {outputs:,} outputs are, and {dataset.name} has "
            "no target. Add --task classify or --task regress."
        )
    return "regress" if log_odds(foreign.outputs) is None else "classify"


def _with_quantities(foreign: Foreign, dataset: Dataset, classes: Sequence[Label]) -> Dataset:
    outputs = foreign.outputs.index.size
    if classes:
        raise UsageError("--classes is for a classifier.")
    if dataset.answers is None:
        names = ["target"] if outputs == 1 else [f"target{number + 1}" for number in range(outputs)]
        return replace(dataset, task="regress", targets=tuple(names))
    if len(dataset.targets) != outputs:
        raise McutrainError(
            f"{foreign.name} gives {outputs:,} quantities, and the target of {dataset.name} is "
            f"{listed(dataset.targets)}. Name a column for each with --target."
        )
    return load_dataset(replace(dataset, test=None), task="regress")


def _with_classes(foreign: Foreign, dataset: Dataset, given: Sequence[Label]) -> Dataset:
    count = max(foreign.outputs.index.size, 2)
    classes = tuple(given) or foreign.classes or _usual_classes(foreign, dataset, count)
    if len(set(classes)) != count or len(classes) != count:
        raise UsageError(f"--classes must give {count:,} different labels, one for each score.")
    answers = dataset.answers
    if answers is not None:
        met = respelled(dataset.classes, classes)
        if strangers := [label for label in met if label not in classes]:
            raise McutrainError(
                f"{dataset.name}, column {quoted(dataset.targets[0])}: {listed(strangers)} are not "
                f"among the model's classes, {listed(classes)}. Check --target and --classes."
            )
        answers = np.array([classes.index(label) for label in met], np.intp)[answers]
    targets = dataset.targets or ("label",)
    return replace(dataset, task="classify", targets=targets, classes=classes, answers=answers)


def _usual_classes(foreign: Foreign, dataset: Dataset, count: int) -> tuple[Label, ...]:
    """Frameworks number the classes from 0, in sorted order."""
    if set(dataset.classes) <= set(range(count)):
        return tuple(range(count))
    if len(dataset.classes) != count:
        raise McutrainError(
            f"{foreign.name} tells {count:,} classes apart, and {dataset.name} has "
            f"{len(dataset.classes):,}: {listed(dataset.classes)}. Name the model's with --classes."
        )
    return dataset.classes
