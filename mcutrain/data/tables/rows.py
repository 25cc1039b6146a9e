"""A table whose columns have their roles, as a `Dataset`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.opened import Tabular
from mcutrain.data.tables.clocks import restarts_takes, take_starts
from mcutrain.data.tables.roles import Roles
from mcutrain.data.tables.table import Column, Table, side_by_side
from mcutrain.data.tables.targets import with_answers
from mcutrain.errors import listed
from mcutrain.model.columns import Feature
from mcutrain.model.model import Task
from mcutrain.model.schema import Field, Labels, Role, Schema

_FEWEST_RECORDINGS = 6
_FINEST_SPREAD = 2**-98  # a few steps at the largest exponent of a `Feature`


def unanswered_rows(
    source: Tabular, roles: Roles, features: Sequence[Feature] | None = None
) -> Dataset:
    """Every row's inputs, with the schema. `features` are given where a model has fixed them."""
    table, schema = source.table, _schema(source, roles)
    if features:
        names = {old.name: new.name for old, new in zip(roles.inputs, features, strict=True)}
        fields = (replace(it, name=names.get(it.name, it.name)) for it in schema.fields)
        schema = replace(schema, fields=tuple(fields))
    return Dataset(
        name=table.source,
        features=tuple(features or (_feature_of(table, column) for column in roles.inputs)),
        readings=side_by_side([it.values if features else table.values(it) for it in roles.inputs]),
        task="regress",
        targets=tuple(column.name for column in roles.targets),
        image=source.image if len(roles.inputs) == len(table.columns) else (),
        notes=(*table.sentences, *roles.notes, *_remarks(roles.inputs)),
        groups=_groups(table, roles),
        schema=schema,
    )


def answered_rows(dataset: Dataset, table: Table, roles: Roles, task: Task | None) -> Dataset:
    """Those of `unanswered_rows` that have their targets, with what a split must know of them."""
    dataset = replace(
        dataset,
        task=task or dataset.task,
        times=None if roles.clock is None else table.values(roles.clock),
        recordings=table.blocks,
        in_order=roles.in_order,
    )
    if roles.targets:
        dataset = with_answers(dataset, table, roles.targets, task)
    if dataset.task == "classify":
        roles.refuse_telltale(table.source)
    schema = dataset.schema
    if not dataset.classes and schema.labels == "column":
        schema = replace(schema, labels="none")
    if _has_recordings(dataset):
        return replace(dataset, schema=schema)
    return replace(dataset, recordings=None, schema=replace(schema, recording="none"))


def _has_recordings(dataset: Dataset) -> bool:
    """Whether gaps part the rows into enough recordings to hold some out, of every class."""
    recordings = dataset.recordings
    if recordings is None or not _FEWEST_RECORDINGS <= _distinct(recordings) <= len(dataset) / 2:
        return False
    classes = range(len(dataset.classes))
    return all(_distinct(recordings[dataset.answers == each]) > 2 for each in classes)


def _distinct(numbers: Rows) -> int:
    return len(np.unique(numbers))


def _groups(table: Table, roles: Roles) -> Rows | None:
    """Take 3 of one class has nothing to do with take 3 of another, which may have far fewer."""
    if roles.group is None:
        return None
    if len(roles.targets) == 1 and restarts_takes(roles.group):
        starts = take_starts(table, roles.group, roles.targets[0])
        if starts is not None:
            return np.arange(len(starts)).repeat(np.diff(starts, append=len(table)))
    return group_numbers(table, roles.group)


def group_numbers(table: Table, column: Column) -> Rows:
    """Numbered in the order of their first rows. The rows with an empty cell are one group."""
    _, firsts, groups = np.unique(table.values(column), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[groups]


def _schema(source: Tabular, roles: Roles) -> Schema:
    table = source.table
    role_of: Mapping[Column | None, Role] = {
        **dict.fromkeys(roles.clocks, "clock"),
        **dict.fromkeys([roles.group], "group"),
        **dict.fromkeys(roles.inputs, "input"),
        **dict.fromkeys(roles.targets, "target"),
    }
    fields = tuple(
        Field(
            each.name, role_of.get(each, "unused"), each.kind, (), str(roles.reasons.get(each, ""))
        )
        for each in dict.fromkeys((*table.columns, *roles.targets))
    )
    labels: Labels = "column" if roles.targets else "none"
    if source.is_labelled_by_names and roles.targets == source.answers:
        labels = source.labels
    recording = source.recording
    if recording == "none" and table.blocks is not None and table.blocks[-1] > table.blocks[0]:
        recording = "block"
    return Schema(fields, table.named, labels, recording)


def _feature_of(table: Table, column: Column) -> Feature:
    """A column as a model's input."""
    table.find(column.name)  # two of one name could not be told apart later
    if column.kind == "text":
        return Feature.of_categories(column.name, column.labels)
    return Feature.of_numbers(column.name, table.values(column))


def _remarks(inputs: Sequence[Column]) -> list[str]:
    notes = []
    gaps = {column.name: int(np.isnan(column.values).sum()) for column in inputs}
    if gappy := [name for name, count in gaps.items() if count]:
        notes.append(f"Cells with no reading: {sum(gaps.values()):,}, in {listed(gappy)}.")
    if constant := [each.name for each in inputs if (each.values == each.values[0]).all()]:
        notes.append(f"Inputs that never change, and so teach nothing: {listed(constant)}.")
    if blurred := [each.name for each in inputs if _varies_too_finely(each)]:
        notes.append(
            "Inputs that vary only beyond the 7 digits that a device's float keeps: "
            f"{listed(blurred)}. Subtract a typical value from each, or little is learnt from them."
        )
    return notes


def _varies_too_finely(column: Column) -> bool:
    """Whether a float32 leaves a column of decimals only a few levels. Whole numbers are exact."""
    low, high = np.fmin.reduce(column.values), np.fmax.reduce(column.values)
    fine = 0 < high - low < max(abs(low), abs(high)) * 2**-21 + _FINEST_SPREAD
    return bool(fine and (column.values % 1 > 0).any())
