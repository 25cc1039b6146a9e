"""From whatever a user calls data to a `Series` to train on, and its split."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from mcutrain.data.choices import Choices
from mcutrain.data.codes import infer_codes, with_codes, with_declared_codes
from mcutrain.data.dataset import Dataset
from mcutrain.data.matching import match_series
from mcutrain.data.opened import Opened, Tabular
from mcutrain.data.readers import as_table
from mcutrain.data.series.groups import grouped_on_ticks
from mcutrain.data.series.series import NO_ROW, UNLABELLED, Series, on_ticks
from mcutrain.data.series.splits import split_in_time, split_normal, split_recordings
from mcutrain.data.sources import open_for
from mcutrain.data.splits import Split, require_two_groups
from mcutrain.data.tables.default_target import columns_named, names_answers
from mcutrain.data.tables.reasons import Unused, find_clock, why_unused
from mcutrain.data.tables.roles import Roles, assign_roles
from mcutrain.data.tables.rows import unanswered_rows
from mcutrain.data.tables.table import LABEL_NAMES, Column, Table, folded
from mcutrain.data.tables.targets import comes_in_spells, look_like_classes, with_answers
from mcutrain.errors import McutrainError, quoted
from mcutrain.files import file_name
from mcutrain.program.operations import Floats

Aim = Literal["forecast", "anomalies"] | None
"""What the options ask of a series, if they leave no doubt."""

_NO_CATEGORIES = (Unused.FREE_TEXT, Unused.SPARSE_TEXT)


def window_of(opened: Opened, choices: Choices) -> int | None:
    """The window of a source that is a series, unless `choices` ask for a table's answers."""
    if not isinstance(opened, Tabular):
        return None
    if not opened.folder:
        return opened.window
    other_target = choices.target is not None and not names_answers(opened, choices.target)
    return None if other_target or choices.task == "regress" else opened.window


def load_series(data: Any, answers: Any = None, choices: Choices | None = None) -> Series:
    """A series with labels, if the target holds classes, or else one whose targets are forecast.

    Its only error codes are the declared ones.
    """
    choices = choices or Choices()
    source = as_table(open_for(data, answers, choices, series=True))
    rows, ticked = _read(source, choices, None)
    return ticked(rows)


def load_series_split(
    data: Any, answers: Any, choices: Choices, test: Any, window: int, aim: Aim = None
) -> Split:
    """The series, split in time or by recording. Only its training rows can show an error code."""
    source = as_table(open_for(data, answers, choices, series=True))
    rows, ticked = _read(source, choices, aim)
    test = source.test if test is None else test
    split = split_normal if aim == "anomalies" else split_in_time
    split = split_recordings if rows.task == "classify" else split
    if test is not None:
        series = ticked(
            with_codes(rows, infer_codes(rows), every_row=True) if choices.infers_codes else rows
        )
        held = match_series(series, *test if isinstance(test, tuple) else [test])
        return Split(series, held, file_name(held.name))
    require_two_groups(rows)
    parts = split(ticked(rows), window)
    assert isinstance(parts.train, Series)
    training = rows.take(parts.train.rows[parts.train.rows != NO_ROW])
    if choices.infers_codes and (codes := infer_codes(training)):
        return split(ticked(with_codes(rows, codes, every_row=True)), window)
    return parts


def _read(
    source: Tabular, choices: Choices, aim: Aim
) -> tuple[Dataset, Callable[[Dataset], Series]]:
    """Every row of the source, and what puts those rows on its clock."""
    source, codes = with_declared_codes(source, choices)
    # To an anomaly model, a reading that never changed is one that must not.
    table, roles = source.table, assign_roles(source, choices, True, aim == "anomalies")
    if choices.task == "classify" or (choices.task is None and _holds_labels(source, roles)):
        rows = _labelled(source, roles)
    elif aim is None and _is_virtual_sensor(source, choices, roles):
        rows = _to_estimate(source, roles)
    else:
        watches_all = aim == "anomalies" and choices.target is None
        rows = _to_forecast(source, roles, watches_all)
    return with_codes(rows, codes, every_row=True), partial(
        grouped_on_ticks, table=table, clock=roles.clock
    )


def _holds_labels(source: Tabular, roles: Roles) -> bool:
    target = roles.targets[0]
    if not roles.inputs or len(roles.targets) > 1:
        return False
    if target.kind == "text" or (source.is_labelled_by_names and target in source.answers):
        return True
    values = target.values[~np.isnan(target.values)]
    if len(values) < 2 or not look_like_classes([target]):
        return False
    if source.recording == "array":
        return True
    return comes_in_spells(target) and not _creeps(target.name, values)


def _creeps(name: str, values: Floats) -> bool:
    """Whether whole numbers go up and down by one, as a coarse thermometer's do. Classes are
    numbered from 0 or 1."""
    steps = np.diff(values)
    rises, falls = np.count_nonzero(steps == 1), np.count_nonzero(steps == -1)
    by_ones = min(rises, falls) > 1 and 2 * (rises + falls) > np.count_nonzero(steps)
    return bool(
        by_ones and np.median(values) > len(np.unique(values)) and folded(name) not in LABEL_NAMES
    )


def _labelled(source: Tabular, roles: Roles) -> Dataset:
    roles.refuse_telltale(source.table.source)
    rows = unanswered_rows(source, roles)
    labelled = with_answers(rows, source.table, roles.targets, "classify")
    answers = np.full(len(rows), UNLABELLED)
    answers[~np.isnan(roles.targets[0].values)] = labelled.answers
    return replace(rows, task="classify", classes=labelled.classes, answers=answers)


def _is_virtual_sensor(source: Tabular, choices: Choices, roles: Roles) -> bool:
    """Whether the target is no input: the user said so, or each recording has just one answer."""
    if source.recording == "array" and source.answers:
        return True
    if set(roles.targets) & set(columns_named(source.table, choices.ignore)):
        return True
    chosen = columns_named(source.table, choices.features)
    return bool(chosen) and set(roles.targets).isdisjoint(chosen)


def _to_estimate(source: Tabular, roles: Roles) -> Dataset:
    for column in roles.targets:
        if column.kind != "number":
            raise McutrainError(f"cannot regress on {quoted(column.name)}, which holds no numbers.")
    if not roles.inputs:
        raise McutrainError(
            f"{source.table.source} has no other column to estimate the target from."
        )
    rows = unanswered_rows(source, roles)
    answers = np.column_stack([source.table.values(column) for column in roles.targets])
    return replace(rows, answers=answers, schema=replace(rows.schema, labels="none"))


def _to_forecast(source: Tabular, roles: Roles, every_number: bool) -> Dataset:
    """A forecast's targets are among its inputs."""
    for column in roles.targets:
        if column.kind != "number":
            raise McutrainError(
                f"{source.table.source}: only numbers can be forecast, and {quoted(column.name)} "
                "holds none. Name another column with --target."
            )
    added = [column for column in roles.targets if column not in roles.inputs]
    inputs: list[Column] = [*roles.inputs, *added]
    place = {column: index for index, column in enumerate(source.table.columns)}
    if roles.inputs == tuple(sorted(roles.inputs, key=place.__getitem__)):
        inputs.sort(key=lambda column: place.get(column, len(place)))
    if every_number:
        # A column that is mostly empty would leave no window to learn from.
        counts = {
            it: np.count_nonzero(~np.isnan(it.values)) for it in inputs if it.kind == "number"
        }
        dense = (it for it, count in counts.items() if 2 * count > max(counts.values()))
        roles = replace(roles, targets=tuple(dense))
    rows = unanswered_rows(source, replace(roles, inputs=tuple(inputs)))
    return replace(rows, schema=replace(rows.schema, labels="none"))


def every_column(table: Table) -> tuple[Series, Column | None]:
    """All of a table's numbers and categories, with no target, and its clock."""
    inputs = tuple(
        column
        for column in table.columns
        if column.kind == "number"
        or (column.kind == "text" and why_unused(table, column) not in _NO_CATEGORIES)
    )
    if not inputs:
        raise McutrainError(f"{table.source} has no column of numbers.")
    # The last column of numbers is what was logged, even if it rises as evenly as a clock.
    last = [column for column in inputs if column.kind == "number"][-1:]
    candidates = [
        it for it in table.columns if it not in last or why_unused(table, it) is Unused.TIME
    ]
    clock = find_clock(table, candidates, counters=True)
    rows = replace(unanswered_rows(Tabular(table), Roles(inputs)), notes=table.sentences)
    return on_ticks(rows, table, clock, resample=False), clock
