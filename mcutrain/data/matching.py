"""Rows for a model that exists, read by its schema.

Columns are found by name, in any order and letter case, or else by their places.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.codes import blanked
from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import images_for, resized_like
from mcutrain.data.images.framing import noting_reversed_ink
from mcutrain.data.opened import Opened, Pictures, Request, Tabular
from mcutrain.data.readers import as_table, open_sounds, open_source, refuse_sounds
from mcutrain.data.series.groups import grouped_on_ticks
from mcutrain.data.series.series import UNLABELLED, Series
from mcutrain.data.tables.arrays import answer_columns, labels_in
from mcutrain.data.tables.cells import LABELS_TOO, as_measurements, is_missing, respelled
from mcutrain.data.tables.reasons import BOOKKEEPING, Unused, find_clock, why_unused
from mcutrain.data.tables.rows import group_numbers
from mcutrain.data.tables.table import Column, Table, side_by_side
from mcutrain.data.tables.targets import MAX_CLASSES, answered, label_of
from mcutrain.errors import McutrainError, listed, quoted
from mcutrain.model.columns import Feature, Readings
from mcutrain.model.model import Label, Model
from mcutrain.model.schema import Field

Match = tuple[list[Column], list[Column]]
"""The columns of the features, and those of the targets or none."""


def match(model: Model | Dataset, data: Any, answers: Any = None, labelled: bool = True) -> Dataset:
    """Any source that `load_dataset` takes, in the features and classes of a model or data set.

    If the source has the target and `labelled` is set, the result has answers, and rows that lack
    one are left out. A source with test rows gives those. A streaming model gets a `Series`,
    and one of sound gets `Clips`.
    """
    if rate := model.schema.sound_rate:
        request = Request(data, answers, classes=model.classes, rate=rate, labelled=labelled)
        clips = open_sounds(replace(request, classes_from=model.schema.labels))
        return clips if clips is data or clips.test is None else clips.test
    if isinstance(model, Series) or (isinstance(model, Model) and model.program.push):
        return match_series(model, data, answers, labelled)
    like = _empty_like(model)
    source = _open(like, data, answers, series=False)
    refuse_sounds(source)
    if isinstance(source, Pictures):
        images = images_for(like, source.path, labelled)
        return noting_reversed_ink(images, model) if isinstance(model, Model) else images
    if isinstance(source, Dataset):
        source = _dataset_as_table(resized_like(source, like))
    rows, targets, clock = _rows(source, like, counters=False)
    _check_tensor_range(model, rows, source.table)
    if gaps := np.count_nonzero(np.isnan(rows.readings)):
        note = f"Cells with no reading, which the model takes as missing: {gaps:,}."
        rows = replace(rows, notes=(*rows.notes, note))
    times = None if clock is None else clock.values
    rows = replace(rows, times=times, recordings=source.table.blocks)
    if not labelled or all(
        _as_labels(source.table, each, like.classes).kind == "empty" for each in targets
    ):
        return rows
    return _with_answers(rows, source.table, targets)


def match_series(
    model: Model | Series, data: Any, answers: Any = None, labelled: bool = True
) -> Series:
    """`match` for a streaming model. With `labelled`, a classifier's labels are needed too."""
    if isinstance(data, Series):
        return data
    like = _empty_like(model)
    # A streaming TFLite model takes a whole tensor at each push, so a 3-D array holds its rows.
    takes_tensors = isinstance(model, Model) and model.tensor is not None and model.window == 1
    source = as_table(_open(like, data, answers, series=not takes_tensors))
    table = source.table
    rows, targets, clock = _rows(source, like, counters=True)
    _check_tensor_range(model, rows, table)
    is_forecast = set(like.targets) <= {feature.name for feature in like.features}
    if labelled and not is_forecast:
        if not targets:
            wanted = "of classes" if like.classes else "to score against"
            raise McutrainError(f"{table.source} has no column {quoted(like.targets[0])} {wanted}.")
        rows = _with_ticks_answered(rows, table, targets)
    group = next(filter(None, map(table.find, like.schema.names("group"))), None)
    if group is not None:
        rows = replace(rows, groups=group_numbers(table, group))
    return grouped_on_ticks(rows, table, clock)


def _check_tensor_range(model: Model | Dataset, rows: Dataset, table: Table) -> None:
    """No tensor holds an integer beyond its type, so such data is in other units, as bytes are."""
    if not (isinstance(model, Model) and model.tensor and model.tensor.takes_integers):
        return
    low, high = model.features[0].low, model.features[0].high
    beyond = rows.readings[(rows.readings < low) | (rows.readings > high)]
    if len(beyond):
        raise McutrainError(
            f"{table.source} holds {beyond[0]:g}, and the model takes its input tensor's integers, "
            f"from {low:g} to {high:g}. For real values, import it again with --float-inputs."
        )


def _with_ticks_answered(rows: Dataset, table: Table, targets: list[Column]) -> Dataset:
    """Every row stays, with or without an answer. A stream may well have a name for its pauses
    that the model never met, so such a label counts as none."""
    if not rows.classes:
        return replace(rows, answers=np.column_stack([_numbers(table, it) for it in targets]))
    classes, codes = _codes(table, targets[0], rows.classes)
    is_known = codes < len(rows.classes)
    if new := classes[len(rows.classes) :]:
        if not is_known.any():
            raise McutrainError(
                f"{table.source}, column {quoted(targets[0].name)}: {listed(new)} are not "
                f"the model's classes, {listed(rows.classes)}."
            )
        note = f"Labels that the model never met, where no event is expected: {listed(new)}."
        rows = replace(rows, notes=(*rows.notes, note))
    return replace(rows, answers=np.where(is_known, codes, UNLABELLED).astype(np.intp))


def _empty_like(model: Model | Dataset) -> Dataset:
    if isinstance(model, Dataset):
        targets = model.targets
    else:
        supervised = model.task in ("classify", "regress")
        targets = tuple(target.name for target in model.targets if supervised)
    readings = np.empty((0, len(model.features)))
    like = Dataset("", model.features, readings, model.task, targets, model.classes)
    return replace(like, image=model.image, schema=model.schema)


def _open(like: Dataset, data: Any, answers: Any, series: bool) -> Opened:
    has_words = any(isinstance(code, str) for it in like.schema.fields for code in it.missing)
    request = Request(data, answers, series, has_words, like.image, like.classes)
    source = open_source(replace(request, classes_from=like.schema.labels))
    if isinstance(source, Pictures) or source is data or source.test is None:
        return source
    return source.test


def _dataset_as_table(dataset: Dataset) -> Tabular:
    columns = tuple(
        Column(feature.name, "text" if feature.categories else "number", values, feature.categories)
        for feature, values in zip(dataset.features, dataset.readings.T.astype(float), strict=True)
    )
    source = Tabular(Table(dataset.name, columns), arrays=True)
    if dataset.answers is None:
        return source
    answers = np.array(dataset.classes)[dataset.answers] if dataset.classes else dataset.answers
    return replace(source, answers=answer_columns(answers, len(dataset)))


def _rows(
    source: Tabular, like: Dataset, counters: bool
) -> tuple[Dataset, list[Column], Column | None]:
    """Every row's readings, the columns of the targets if the source has them, and its clock."""
    table, fields = source.table, {field.name: field for field in like.schema.fields}
    names = [feature.name for feature in like.features]
    given = list(source.answers) if source.arrays else []
    wanted = [] if given or set(like.targets) <= set(names) else list(like.targets)
    inputs, targets = _by_name(table, like, wanted) or _by_place(table, like, wanted)
    if not targets and like.classes and source.is_labelled_by_names:
        # Unless the model learnt from names, these may be the names of anything.
        labels = source.answers[0]
        met = respelled(labels.labels, like.classes)
        if like.schema.labels not in ("none", "column") or set(met) & set(like.classes):
            targets = [labels]
    if not targets and source.answers and like.targets == ("label",):
        targets = list(source.answers)

    # What the user called no clock, or the model reads, is none in a later file either.
    no_clocks = {table.find(it.name) for it in fields.values() if it.reason == Unused.IGNORED}
    placed = {*inputs, *targets, *no_clocks}
    others = [it for it in table.columns if it not in placed]
    inputs = [_as_trained(table, it, fields.get(n)) for it, n in zip(inputs, names, strict=True)]
    named = zip(given or targets, like.targets, strict=False)
    cleaned = [_as_trained(table, column, fields.get(name)) for column, name in named]
    notes = [note.text for note in table.notes if note.left_out]
    if table.lines is not None and not table.named and not names[0].isdecimal():
        notes.append(f"There is no header, so the columns were taken as {listed(names)}.")
    readings = readings_of(table, inputs, like.features)
    rows = replace(
        like, name=table.source, readings=readings, notes=tuple(notes), numbers=table.numbers
    )
    if table.files is None:
        rows = replace(rows, source_rows=len(table) + len(table.void_lines))
    return rows, cleaned + given[len(cleaned) :], find_clock(table, others, counters)


def _as_trained(table: Table, column: Column, field: Field | None) -> Column:
    """The column without its codes. A time that was an input or a target is its seconds."""
    if field is None:
        return column
    if field.kind == column.kind == "time":
        return replace(column, kind="number")
    return blanked(table, column, field.missing)


def _by_name(table: Table, like: Dataset, wanted: list[str]) -> Match | None:
    """None if the table has no names to go by."""
    names = [feature.name for feature in like.features]
    inputs = [column for name in names if (column := table.find(name))]
    targets = [column for name in wanted if (column := table.find(name))]
    if len(targets) < len(wanted):
        targets = []
    # Numbers say nothing about a table of another width than the model was trained on.
    widest = max(int(name) if name.isdecimal() else 0 for name in (*names, *like.targets))
    width = len(_columns_in_file(like)) or widest
    if len(inputs) == len(names) and (table.named or len(table.columns) == width):
        return inputs, targets
    if table.named and (inputs or not (all(map(str.isdecimal, names)) or like.image)):
        absent = [name for name in names if not table.find(name)]
        noun = "columns" if len(absent) > 1 else "column"
        raise McutrainError(
            f"{table.source} lacks the model's {noun} {listed(absent)}. "
            f"It has {listed([column.name for column in table.columns])}."
        )
    return None


def _columns_in_file(like: Dataset) -> list[Field]:
    """The training data's columns, without labels that came from the names of its files."""
    by_names = like.schema.labels in ("file names", "folder names")
    return [field for field in like.schema.fields if not (by_names and field.role == "target")]


def _by_place(table: Table, like: Dataset, wanted: list[str]) -> Match:
    """The features and then perhaps the targets, or else the training file's own layout.

    Where several layouts have the table's width, the one whose values suit the features is taken.
    """
    names, columns = [feature.name for feature in like.features], list(table.columns)
    count, in_file = len(names), [field.name for field in _columns_in_file(like)]
    useful = [column for column in columns if why_unused(table, column) not in BOOKKEEPING]
    layouts: list[Match] = [
        (found[:count], found[count:])
        for found in (columns, useful)
        if len(found) in (count, count + len(wanted))
    ]
    for layout in (in_file, [name for name in in_file if name not in wanted]):
        if len(layout) == len(columns) and set(names) <= set(layout):
            column_of = dict(zip(layout, columns, strict=True))
            targets = [column_of[name] for name in wanted if name in column_of]
            layouts.append(([column_of[name] for name in names], targets))
    if not layouts:
        raise McutrainError(
            f"{table.source} has {len(columns):,} columns, and the model takes {count:,}"
            + (f", or {count + len(wanted):,} with the target." if wanted else ".")
        )
    if all(layout == layouts[0] for layout in layouts):
        return layouts[0]
    return max(layouts, key=lambda layout: sum(map(_suits, layout[0], like.features)))


def _suits(column: Column, feature: Feature) -> float:
    """The share of a column's cells that are of a feature's kind and in its usual range."""
    if feature.categories or column.kind != "number":
        return float(bool(feature.categories) and column.kind == "text")
    return float(np.mean((feature.low <= column.values) & (column.values <= feature.high)))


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
    column = as_measurements(column, table.decimal)
    if column.kind in ("number", "empty"):
        return table.values(column)
    texts = column.cells if column.cells is not None else _spelled(column)
    row = next((row for row, text in enumerate(texts) if not _could_be_number(str(text))), 0)
    raise table.error(column, row, f"{quoted(texts[row])} is not a number.")


def _could_be_number(text: str) -> bool:
    return is_missing(text) or text.strip(" +-").replace(".", "", 1).isdecimal()


def _spelled(column: Column) -> list[Label]:
    return ["" if math.isnan(each) else label_of(column, each) for each in column.values.tolist()]


def _as_labels(table: Table, column: Column, known: Sequence[Label]) -> Column:
    """A few rows of labels such as 2, 4 and "more", or "null", look like bad or missing cells."""
    words = LABELS_TOO.intersection(map(str, known))
    if (column.fault or words - set(column.labels)) and column.cells is not None:
        cells = [cell.strip() for cell in column.cells.tolist()]
        texts = [None if is_missing(cell) and cell not in words else cell for cell in cells]
        if any(texts) and (not column.fault or set(texts) <= {None, *known}):
            return labels_in(column.name, np.array(texts, object))
    return blanked(table, column, [it for it in column.labels if it in LABELS_TOO and not words])


def _codes(
    table: Table, column: Column, known: Sequence[Label]
) -> tuple[tuple[Label, ...], NDArray[np.float64]]:
    """`known` and then the column's other labels, with each row's index among them."""
    column = _as_labels(table, column, known)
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
