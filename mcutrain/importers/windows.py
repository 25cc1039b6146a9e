"""A network whose input is a window of readings: its windows in recordings, and its `push`."""

from dataclasses import replace

import numpy as np

from mcutrain.data.choices import Choices
from mcutrain.data.dataset import Dataset, spread
from mcutrain.data.opened import Opened, Tabular
from mcutrain.data.series.series import UNLABELLED, Series, held
from mcutrain.data.series.sources import load_series
from mcutrain.data.series.splits import labelled_runs, split_in_time, split_recordings
from mcutrain.data.splits import Split
from mcutrain.data.tables.reasons import BOOKKEEPING, why_unused
from mcutrain.errors import McutrainError, counted, listed
from mcutrain.families.series.push import holding
from mcutrain.importers.traced import TracedModel
from mcutrain.model.model import Model
from mcutrain.nn.branches import Indices
from mcutrain.program.graph import Program, Stream
from mcutrain.program.operations import Every, Infer, Input, Rescale, Value, Window

_MOST_WINDOWS, _MOST_CELLS = 5000, 5_000_000  # neighbouring windows tell little that is new


def holds_readings(traced: TracedModel, source: Opened) -> bool:
    """Whether each row of a source can only be one reading, and not a whole input."""
    if not isinstance(source, Tabular) or source.arrays or traced.names:
        return False
    table = source.table
    count = sum(why_unused(table, column) not in BOOKKEEPING for column in table.columns)
    if count >= traced.entry.size:
        return False
    sides = [side for side in traced.shape if side > 1]
    return source.window is not None or (len(sides) == 2 and count - min(sides) in (0, 1))


def load_windows(
    traced: TracedModel, source: Opened, choices: Choices, window: int | None
) -> tuple[Split, Indices, int]:
    """Windows from separate recordings, the input that each of their cells feeds, and their length.

    A window is laid out as a device has it: oldest first, with a reading's columns together.
    """
    series = load_series(source, None, choices)
    columns = len(series.features)
    layout = _layout(traced, columns, window)
    if layout is None and series.answers is None and len(series.targets) < columns:
        # The target is not one of the inputs.
        inputs = [each.name for each in series.features if each.name not in series.targets]
        estimated = load_series(
            source, None, replace(choices, features=inputs, target=series.targets)
        )
        if (layout := _layout(traced, len(estimated.features), window)) is not None:
            series = estimated
    if layout is None:
        of_window = f" as a window of {window:,}" if window else ""
        raise McutrainError(
            f"{traced.name} takes {' x '.join(map(str, traced.shape))} inputs, which the columns "
            f"{listed([each.name for each in series.features])} of {series.name} do not fill"
            f"{of_window}. Name its columns with --features."
        )
    length = len(layout)
    parts = (split_recordings if series.classes else split_in_time)(series, length)
    train, test = (_windows(each, length) for each in (parts.train, parts.test))
    if not len(train):
        raise McutrainError(
            f"{traced.name} takes {counted(length, 'reading')}, and no recording "
            f"of {series.name} has so "
            "many in a row."
        )
    if not len(test) or not parts.held_out:
        how = (
            f"the {counted(len(train), 'calibration window')} (too few recordings to hold any out)"
        )
        return Split(train, train, how), layout.ravel(), length
    return (
        Split(train, test, f"{counted(len(test), 'window')} of {parts.how}"),
        layout.ravel(),
        length,
    )


def _layout(traced: TracedModel, columns: int, window: int | None) -> Indices | None:
    """The model's input for each (reading, column). PyTorch has the columns first."""
    sides, inputs = [side for side in traced.shape if side > 1], np.arange(traced.entry.size)
    if len(inputs) % columns or window not in (None, len(inputs) // columns):
        return None
    if len(sides) == 1 or sides[-1] == columns or (len(sides) > 2 and sides[0] != columns):
        return inputs.reshape(-1, columns) if len(inputs) > columns else None
    return inputs.reshape(columns, -1).T if sides[0] == columns else None


def _windows(series: Dataset, length: int) -> Dataset:
    """Evenly spread windows that lie within one recording, each with the answer at its end."""
    assert isinstance(series, Series)
    runs = labelled_runs(series) if series.classes else series.recordings
    ends = np.arange(length - 1, len(series))
    ends = ends[runs[ends] == runs[ends - length + 1]]
    if series.answers is not None:
        answers = series.answers[ends]
        ends = ends[answers != UNLABELLED if series.classes else ~np.isnan(answers).any(axis=1)]
    width = length * len(series.features)
    ends = ends[spread(len(ends), min(_MOST_WINDOWS, _MOST_CELLS // width + 1))]
    return Dataset(
        name=series.name,
        features=series.features * length,
        readings=held(series)[ends[:, None] + np.arange(1 - length, 1)].reshape(-1, width),
        task="cluster" if series.answers is None else series.task,
        targets=() if series.answers is None else series.targets,
        classes=series.classes,
        answers=None if series.answers is None else series.answers[ends],
        recordings=runs[ends],
        schema=series.schema,
        notes=(*series.notes, f"Each input is a window of {length:,} readings."),
    )


def with_push(model: Model, window: int, hop: int) -> Model:
    """A model of whole windows, as one that is also given a reading at a time."""
    scaled, columns = model.program.scaled, len(model.features) // window
    assert isinstance(scaled, Rescale)
    constants = {name: np.resize(each, columns) for name, each in scaled.attributes.items()}
    reading = Rescale(Input(columns), **constants)
    filled, ready, updates = holding(reading, window)
    recent: Value = Window(filled, window).labelled("readings")
    pushed = Infer(recent if hop == 1 else Every(recent, hop), scaled, model.program.output)
    # The first decision comes as soon as the window is full.
    stream = Stream(pushed, ready, updates, phase=window % hop)
    program = Program(scaled, model.program.output, stream)
    return replace(
        model, program=program, features=model.features[:columns], window=window, image=()
    )
