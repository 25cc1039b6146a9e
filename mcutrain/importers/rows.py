"""The user's data, lined up with the inputs and the classes of a traced model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcutrain.data.choices import Choices
from mcutrain.data.codes import with_codes, with_declared_codes
from mcutrain.data.dataset import Dataset
from mcutrain.data.matching import readings_of
from mcutrain.data.opened import Pictures, Tabular
from mcutrain.data.sources import for_task, load_all, open_for
from mcutrain.data.splits import Split
from mcutrain.data.tables.cells import respelled
from mcutrain.data.tables.default_target import columns_named
from mcutrain.data.tables.reasons import BOOKKEEPING, Unused, why_unused
from mcutrain.data.tables.roles import settled_roles
from mcutrain.data.tables.rows import answered_rows, unanswered_rows
from mcutrain.data.tables.table import LABEL_NAMES, Column, Table, folded
from mcutrain.errors import McutrainError, UsageError, counted, listed, quoted
from mcutrain.importers.options import ImportOptions
from mcutrain.importers.tensors import log_odds
from mcutrain.importers.traced import TracedModel
from mcutrain.importers.windows import holds_readings, load_windows
from mcutrain.model.columns import Feature
from mcutrain.model.model import Label, Task
from mcutrain.nn.branches import Indices

_COLOURS = (1, 3)
_NO_INPUT = (*BOOKKEEPING, Unused.EMPTY)


@dataclass(frozen=True, eq=False)
class Rows:
    """`dataset` has the model's task and classes, and `inputs` says which each feature feeds.

    Where each row is a `window` of readings, `parts` are rows from separate recordings.
    """

    dataset: Dataset
    inputs: Indices
    window: int = 1
    parts: Split | None = None

    @property
    def columns(self) -> Indices:
        """The column of the data that each feature comes from."""
        return np.arange(len(self.inputs)) % (len(self.inputs) // self.window)


def load_rows(traced: TracedModel, data: Any, answers: Any, options: ImportOptions) -> Rows:
    """Any source of data. Its answers, if it has any, tell what the model leaves unsaid."""
    task, classes, choices = options.task, options.labels, replace(options.choices, task=None)
    if traced.task and task not in (None, traced.task):
        raise UsageError(f"{traced.name} is a model to {traced.task}. Leave out --task.")
    task = task or traced.task or ("classify" if classes else None)
    source = open_for(data, answers, choices, series=options.window is not None)
    if options.window or holds_readings(traced, source):
        parts, inputs, window = load_windows(traced, source, choices, options.window)
        task = task or _task(traced, parts.train)
        label = _with_classes if task == "classify" else _with_quantities
        train, held = (label(traced, each, classes) for each in (parts.train, parts.test))
        return Rows(train, inputs, window, Split(train, held, parts.how))
    image, picture_order = _image(traced)
    inputs = traced.used
    if isinstance(source, Pictures):
        shape = image or ((*traced.shape, 1) if len(traced.shape) == 2 else ())
        size = (shape[1], shape[0], shape[2]) if shape else None  # a size gives the width first
        dataset = load_all(source, None, replace(choices, task="cluster"), size)
        inputs = picture_order
    elif isinstance(source, Dataset):
        dataset = load_all(source, None, replace(choices, task=None))
    else:
        dataset = _from_table(traced, source, replace(choices, task=task))
    if len(dataset.features) != len(inputs):
        raise McutrainError(
            f"{dataset.name} has {counted(len(dataset.features), 'input')}, "
            f"and {traced.name} takes "
            f"{len(inputs):,}."
        )
    if image and np.array_equal(inputs, picture_order):
        dataset = replace(dataset, image=image)
    task = task or _task(traced, dataset)
    label = _with_classes if task == "classify" else _with_quantities
    test = dataset.test and label(traced, replace(dataset.test, image=dataset.image), classes)
    return Rows(replace(label(traced, dataset, classes), test=test), inputs)


def _image(traced: TracedModel) -> tuple[tuple[int, ...], Indices]:
    """The (height, width, channels) of a model for pictures, and the input for each pixel."""
    shape, order = traced.shape, np.arange(traced.entry.size)
    if len(shape) == 3 and shape[2] in _COLOURS:
        return shape, order
    if len(shape) == 3 and shape[0] in _COLOURS:
        return (*shape[1:], shape[0]), order.reshape(shape).transpose(1, 2, 0).ravel()
    return (), order


def _from_table(traced: TracedModel, source: Tabular, choices: Choices) -> Dataset:
    """Only declared codes are missing, since the original may have learnt from any other."""
    sides, wanted = ([side for side in it if side != 1] for it in (source.shape, traced.shape))
    if min(len(sides), len(wanted)) > 1 and sides != wanted:
        raise McutrainError(
            f"the samples have shape {source.shape}, and the model takes {traced.shape}."
        )
    source, codes = with_declared_codes(source, choices)
    table, task = source.table, choices.task
    given = source.answers if source.arrays or choices.target is None else ()
    targets = list(given) or columns_named(table, choices.target)
    aside = {*targets, *columns_named(table, choices.ignore), *columns_named(table, choices.group)}
    others = tuple(column for column in table.columns if column not in aside)
    if chosen := columns_named(table, choices.features):
        inputs, _ = _inputs(traced, replace(table, columns=tuple(chosen)), with_targets=False)
        rest = [it for it in others if it not in chosen and not why_unused(table, it)]
        rest = rest if len(rest) in (1, traced.outputs.size) else []
    else:
        inputs, rest = _inputs(traced, replace(table, columns=others), with_targets=not targets)
    targets = targets or rest
    if len(targets) == 1 and not task and traced.outputs.size > 1:
        task = "classify"
    if not targets or (task == "classify" and len(targets) > 1):
        targets, task = [], "cluster"
    features = _features(traced, inputs, table.named)
    readings = readings_of(table, inputs, features)
    roles = settled_roles(table, inputs, targets, choices)
    dataset = unanswered_rows(source, roles, features)
    dataset = answered_rows(replace(dataset, readings=readings, image=()), table, roles, task)
    features = tuple(
        each if each.categories else Feature.of_numbers(each.name, column)
        for each, column in zip(features, dataset.readings.T, strict=True)
    )
    notes = [f"Inputs, in the model's order: {listed([feature.name for feature in features])}."]
    if not targets:
        notes.append("The data has no target, so there is no accuracy or RMSE.")
        if table.named and not traced.names and len(features) > 1:
            notes.append(
                "The file does not name its inputs, so check that order: only data with its "
                "target can show a wrong one."
            )
    return with_codes(replace(dataset, features=features, notes=(*dataset.notes, *notes)), codes)


def _inputs(
    traced: TracedModel, table: Table, with_targets: bool
) -> tuple[list[Column], list[Column]]:
    """The columns that the model takes, and those after them that must be its targets."""
    size, outputs = traced.entry.size, traced.outputs.size
    spare = (0, 1, outputs) if with_targets else (0,)
    if traced.names and table.named:
        # skl2onnx turns a column's name into an identifier.
        respelled = {re.sub(r"\W", "_", column.name): column.name for column in table.columns}
        names = [name if table.find(name) else respelled.get(name, name) for name in traced.names]
        known = {table.find(name) for name in names}
        rest = [c for c in table.columns if c not in known and not why_unused(table, c)]
        return [table.column(names[i]) for i in traced.used], rest if len(rest) in spare else []
    useful = [each for each in table.columns if why_unused(table, each) not in _NO_INPUT]
    # A file's row numbers are no input, but each column of an array is one.
    # One that only has even steps may be a swept input, and the model's width can tell.
    kept = set(useful)
    swept = [it for it in table.columns if it in kept or why_unused(table, it) is Unused.EVEN_STEPS]
    everything = list(table.columns)
    choices = [swept, useful, everything] if table.named else [everything, swept, useful]
    for columns in choices:
        if len(columns) - size in spare:
            if len(columns) == size + 1:
                columns.sort(key=lambda column: folded(column.name) in LABEL_NAMES)
            return [columns[i] for i in traced.used], columns[size:]
    raise McutrainError(
        f"{table.source} has {counted(len(useful), 'column')} of data, and "
        f"{traced.name} takes {size:,}. "
        "Keep only the model's inputs, in its order, and then the target if there is one."
    )


def _features(traced: TracedModel, columns: Sequence[Column], named: bool) -> tuple[Feature, ...]:
    """Columns without a header take the names that the model has for its inputs."""
    labels: dict[int, dict[str, None]] = {}
    for index, label in traced.entry.labels:
        labels.setdefault(index, {})[label] = None
    features = []
    for index, column in zip(traced.used.tolist(), columns, strict=True):
        name = traced.names[index] if traced.names and not named else column.name
        is_text = index in labels
        features.append(
            Feature.of_categories(name, list(labels[index])) if is_text else Feature(name)
        )
    return tuple(features)


def _task(traced: TracedModel, dataset: Dataset) -> Task:
    """The task of a model that ends in plain numbers."""
    outputs = traced.outputs.size
    if dataset.answers is not None:
        fits = outputs > 1 or len(dataset.classes) == 2
        return "classify" if dataset.classes and fits else "regress"
    if outputs > 1:
        raise UsageError(
            f"{traced.name} does not say what its {outputs:,} outputs are, and {dataset.name} has "
            "no target. Add --task classify or --task regress."
        )
    return "regress" if log_odds(traced.outputs) is None else "classify"


def _with_quantities(traced: TracedModel, dataset: Dataset, classes: Sequence[Label]) -> Dataset:
    outputs = traced.outputs.size
    if classes:
        raise UsageError("--classes is for a classifier.")
    if dataset.answers is None:
        names = ["target"] if outputs == 1 else [f"target{number + 1}" for number in range(outputs)]
        return replace(dataset, task="regress", targets=tuple(names))
    if len(dataset.targets) != outputs:
        raise McutrainError(
            f"{traced.name} gives {counted(outputs, 'number')}, and the target "
            f"of {dataset.name} is "
            f"{listed(dataset.targets)}. Name a column for each with --target."
        )
    return for_task(replace(dataset, test=None), "regress")


def _with_classes(traced: TracedModel, dataset: Dataset, given: Sequence[Label]) -> Dataset:
    count = max(traced.outputs.size, 2)
    classes = tuple(given) or traced.classes or _usual_classes(traced, dataset, count)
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


def _usual_classes(traced: TracedModel, dataset: Dataset, count: int) -> tuple[Label, ...]:
    """Frameworks number the classes from 0, in sorted order."""
    if set(dataset.classes) <= set(range(count)):
        return tuple(range(count))
    if len(dataset.classes) != count:
        raise McutrainError(
            f"{traced.name} tells {count:,} classes apart, and {dataset.name} has "
            f"{len(dataset.classes):,}: {listed(dataset.classes)}. Name the model's with --classes."
        )
    return dataset.classes
