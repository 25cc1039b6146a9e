"""Running a model on the host, in the device's own integer arithmetic."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset
from mcutrain.data.matching import match, match_series
from mcutrain.data.series.series import NO_ROW, Series
from mcutrain.data.sound.clips import Clips
from mcutrain.data.tables.writing import columns_text
from mcutrain.errors import McutrainError, UsageError, listed
from mcutrain.metrics.events import NO_EVENT
from mcutrain.metrics.playback import play
from mcutrain.metrics.scores import score
from mcutrain.metrics.shortfall import loses_to_baseline, verdict
from mcutrain.metrics.sound import hear
from mcutrain.model.model import CLASS_EXTRAS, PROBABILITY, Model
from mcutrain.model.modelfile import ModelLike, load
from mcutrain.model.raw_inputs import saturated
from mcutrain.model.records import Scores
from mcutrain.program.operations import Ints

MAX_BEYOND = 10_000
_MOST_ROWS_NAMED = 10
_STREAM_WINDOWS = 2  # a shorter sound is a clip, in which an event has no time to come


@dataclass(frozen=True, eq=False)
class Predictions:
    """Columns with a value for each row, "prediction" among them, and the raw `outputs`.

    `saturated` numbers the rows, from 1, that have a reading beyond the model's range.
    """

    columns: Mapping[str, NDArray[Any]]
    outputs: Ints
    notes: tuple[str, ...] = ()
    saturated: tuple[int, ...] = ()

    def to_csv(self) -> str:
        """The columns under their names. A rejected row's prediction is empty."""
        return columns_text(self.columns)


def simulate(model: ModelLike, data: Any, beyond: int = 0) -> Predictions:
    """What a device would answer for each row of a file, built-in set, array or data frame.

    A streaming model is pushed one row at a time, and answers None until its window is full. A
    forecast is of the rows after the one just pushed, and goes on for `beyond` rows past the end.
    A long sound has a row for each sample. A short one, or each in a folder, has one row.
    """
    model = load(model)
    if beyond and not model.horizon:
        raise UsageError("--beyond is for forecasts only.")
    if beyond and model.program.hop > 1:
        raise UsageError(
            "--beyond needs a forecast at every reading, and this model makes one every "
            f"{model.program.hop:,}. Train it without --hop."
        )
    if not 0 <= beyond <= MAX_BEYOND:
        raise UsageError(f"--beyond must be from 0 to {MAX_BEYOND:,}.")
    if model.input_kind == "series" and not model.schema.sound_rate:
        return _along(model, match_series(model, data, labelled=False), beyond)
    rows = match(model, data, labelled=False)
    if isinstance(rows, Clips):
        is_stream = len(rows) == 1 and len(rows.samples[0]) >= _STREAM_WINDOWS * model.window
        return _along(model, rows.as_series(), 0) if is_stream else _by_clip(model, rows)
    beyond_range, notes = _saturation(model, rows)
    readings = rows.readings
    if rows.numbers is not None and rows.source_rows > len(rows):
        # A row with no readings still gets its answer, so that the two files line up.
        readings = np.full((rows.source_rows, readings.shape[1]), np.nan)
        readings[rows.numbers - 1] = rows.readings
    found = predictions(model, model.run(readings), notes)
    files = {"file": np.array(rows.files)} if rows.files else {}
    return replace(found, columns={**files, **found.columns}, saturated=beyond_range)


class BelowMarkError(McutrainError):
    """A model missed the mark that `evaluate` was given. `scores` is what it would have given."""

    def __init__(self, message: str, scores: dict[str, Any]) -> None:
        super().__init__(message)
        self.scores = scores


def evaluate(
    model: ModelLike,
    data: Any,
    y: Any = None,
    *,
    min_accuracy: float | None = None,
    max_rmse: float | None = None,
) -> dict[str, Any]:
    """The scores of the integer model (see `score`) on rows that hold their answers, or on `y`.

    `saturated` numbers the rows, from 1, that have a reading beyond the model's range.
    An accuracy below `min_accuracy` (0 to 1) or an RMSE above `max_rmse` raises `BelowMarkError`.
    """
    if min_accuracy is not None and not 0 <= min_accuracy <= 1:
        raise UsageError(
            f"--min-accuracy is a share from 0 to 1, such as 0.95, not {min_accuracy:g}."
        )
    if max_rmse is not None and not max_rmse >= 0:
        raise UsageError(f"--max-rmse must be a number of at least 0, not {max_rmse:g}.")
    model = load(model)
    rows = match(model, data, y)
    scores = score(model, rows)
    beyond_range, notes = _saturation(model, rows)
    if loses_to_baseline(scores):
        scores = replace(scores, shortfall=verdict(scores))
    found = {**scores, "saturated": list(beyond_range), "notes": list(notes)}
    if missed := _missed_mark(scores, min_accuracy, max_rmse):
        raise BelowMarkError(missed, found)
    return found


def _missed_mark(scores: Scores, min_accuracy: float | None, max_rmse: float | None) -> str | None:
    """A mark that cannot be applied is refused, since a gate must never pass unchecked."""
    if min_accuracy is not None:
        if scores.accuracy is None:
            raise UsageError("--min-accuracy is for a classifier. For quantities use --max-rmse.")
        if scores.accuracy < min_accuracy:
            return (
                f"the accuracy of {scores.accuracy:.6g} is below --min-accuracy {min_accuracy:g}."
            )
    if max_rmse is not None:
        if scores.rmse is None:
            raise UsageError("--max-rmse is for quantities. For classes use --min-accuracy.")
        if scores.rmse > max_rmse:
            return f"the RMSE of {scores.rmse:.6g} is above --max-rmse {max_rmse:g}."
    return None


def _saturation(model: Model, rows: Dataset) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """The numbers of the rows that saturate, and the data's notes with one on those rows."""
    if isinstance(rows, Clips):
        return (), rows.notes
    cells = saturated(model, rows.readings)
    places = np.flatnonzero(cells.any(axis=1))
    if not len(places):
        return (), rows.notes
    numbers = places + 1 if rows.numbers is None else np.sort(rows.numbers[places])
    named = ", ".join(map(str, numbers[:_MOST_ROWS_NAMED]))
    if len(numbers) > _MOST_ROWS_NAMED:
        named += f" and {len(numbers) - _MOST_ROWS_NAMED:,} more"
    columns = [model.features[column].name for column in np.flatnonzero(cells.any(axis=0))]
    note = (
        f"Rows that saturate, with {listed(columns)} beyond the range that the model follows: "
        f"{named}."
    )
    return tuple(numbers.tolist()), (*rows.notes, note)


def _by_clip(model: Model, clips: Clips) -> Predictions:
    """For each clip, the decision that is surest of its class, with the clip's first event, its
    last steady class and its highest anomaly score."""
    rows = []
    for hearing in hear(model, clips):
        outputs = hearing.outputs
        row = outputs[hearing.chances[:, hearing.best].argmax() if model.classes else 0].copy()
        for extra in model.extras:
            if extra.name == "event":
                row[model.offsets[extra]] = next(iter(hearing.events), NO_EVENT)
            elif extra.name == "steady":
                row[model.offsets[extra]] = outputs[-1, model.offsets[extra]]
            elif extra.name.startswith("anomaly"):
                row[model.offsets[extra]] = outputs[:, model.offsets[extra]].max()
        rows.append(row)
    found = predictions(model, np.array(rows), clips.notes)
    files = {"file": np.array(clips.files)} if clips.files else {}
    return replace(found, columns={**files, **found.columns})


def _along(model: Model, series: Series, beyond: int) -> Predictions:
    """A row for each of the source's, in its order, and then those beyond its end."""
    outputs, ready = play(model, series, beyond)
    if not ready.any() or (beyond and not ready[-1]):
        raise McutrainError(
            f"{series.name} {'does not end with' if ready.any() else 'never has'} the "
            f"{model.window:,} readings in a row that fill the model's window."
        )
    ticks = np.full(series.source_rows, NO_ROW)
    recorded = np.flatnonzero(series.rows != NO_ROW)
    ticks[np.asarray(series.numbers)[recorded] - 1] = recorded
    ticks = np.concatenate([ticks, len(series) + np.arange(beyond)])
    answered = ready[ticks] & (ticks != NO_ROW)
    found = predictions(model, np.where(ticks[:, None] == NO_ROW, 0, outputs[ticks]))
    columns = {"row": np.arange(len(ticks)) + 1}
    for name, column in found.columns.items():
        columns[name] = np.where(answered, column.astype(object), np.array(None))
    beyond_range, notes = _saturation(model, series)
    return Predictions(columns, found.outputs, notes, beyond_range)


def predictions(model: Model, outputs: Ints, notes: tuple[str, ...] = ()) -> Predictions:
    """Raw outputs as columns in the user's units: the prediction, then each extra result."""
    values = model.decode(outputs)
    if values.ndim == 1:
        columns = {"prediction": values}
    else:
        columns = dict(zip(_prediction_names(model), values.T, strict=True))
    for extra in model.extras:
        results = model.extra(extra.name, outputs)
        if results is not None and extra.name in CLASS_EXTRAS:
            columns[extra.name] = np.array([*model.classes, None], object)[
                results[:, 0].astype(int)
            ]
        elif results is not None and extra.name != "class":
            whole = results.astype(np.int64) if extra.scale == 1 else results
            names = _numbered(extra.name, extra.size)
            if extra.name == PROBABILITY:
                names = (f"{PROBABILITY} {label}" for label in model.classes)
            columns.update(zip(names, whole.T, strict=True))
    return Predictions(columns, outputs, notes)


def _prediction_names(model: Model) -> Iterator[str]:
    for target in model.targets:
        if not model.horizon:
            yield from (f"prediction {name}" for name in _numbered(target.name, target.size))
            continue
        name = f"prediction {target.name}" if len(model.targets) > 1 else "prediction"
        yield from (name, *(f"{name} +{step}" for step in range(2, model.horizon + 1)))


def _numbered(name: str, size: int) -> Iterator[str]:
    return (f"{name} {number}" if size > 1 else name for number in range(1, size + 1))
