"""Running a model on the host, in the device's own integer arithmetic."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.matching import rows_for
from mcutrain.data.series.series import NO_ROW
from mcutrain.data.series.sources import series_for
from mcutrain.data.tables.writing import columns_text
from mcutrain.errors import McutrainError, UsageError
from mcutrain.families.series import scores as series_scores
from mcutrain.families.series.playback import play
from mcutrain.metrics.scores import score
from mcutrain.model.model import Model
from mcutrain.model.modelfile import ModelLike, load
from mcutrain.program.operations import Ints

MAX_BEYOND = 10_000


@dataclass(frozen=True, eq=False)
class Predictions:
    """Columns with a value for each row, "prediction" among them, and the raw `outputs`."""

    columns: Mapping[str, NDArray[Any]]
    outputs: Ints
    notes: tuple[str, ...] = ()

    def to_csv(self) -> str:
        """The columns under their names. A rejected row's prediction is empty."""
        return columns_text(self.columns)


def simulate(model: ModelLike, data: Any, beyond: int = 0) -> Predictions:
    """What a device would answer for each row of a file, built-in set, array or data frame.

    A streaming model is pushed one row at a time, and answers None until its window is full. A
    forecast is of the rows after the one just pushed, and goes on for `beyond` rows past the end.
    """
    model = load(model)
    if beyond and not model.horizon:
        raise UsageError("--beyond is for forecasts only.")
    if not 0 <= beyond <= MAX_BEYOND:
        raise UsageError(f"--beyond must be from 0 to {MAX_BEYOND:,}.")
    if model.input_kind == "series":
        return _along(model, data, beyond)
    rows = rows_for(model, data, labelled=False)
    found = predictions(model, model.run(rows.readings), rows.notes)
    files = {"file": np.array(rows.files)} if rows.files else {}
    return replace(found, columns={**files, **found.columns})


def evaluate(model: ModelLike, data: Any, y: Any = None) -> dict[str, Any]:
    """The scores of the integer model (see `score`) on rows that hold their answers, or on `y`."""
    model = load(model)
    if model.input_kind == "series":
        series = series_for(model, data, y)
        return {**series_scores.score(model, series, series.name), "notes": list(series.notes)}
    rows = rows_for(model, data, y)
    return {**score(model, rows), "notes": list(rows.notes)}


def _along(model: Model, data: Any, beyond: int) -> Predictions:
    """A row for each of the source's, in its order, and then those beyond its end."""
    series = series_for(model, data, labelled=False)
    outputs, ready = play(model, series, beyond)
    if not ready.any() or (beyond and not ready[-1]):
        raise McutrainError(
            f"{series.name} {'does not end with' if ready.any() else 'never has'} the "
            f"{model.window:,} readings in a row that fill the model's window."
        )
    ticks = np.argsort(series.rows)[np.count_nonzero(series.rows == NO_ROW) :]
    ticks = np.concatenate([ticks, len(series) + np.arange(beyond)])
    found = predictions(model, outputs[ticks])
    columns = {"row": np.arange(len(ticks)) + 1}
    for name, column in found.columns.items():
        columns[name] = np.where(ready[ticks], column.astype(object), np.array(None))
    return Predictions(columns, found.outputs, series.notes)


def predictions(model: Model, outputs: Ints, notes: tuple[str, ...] = ()) -> Predictions:
    """Raw outputs as columns in the user's units: the prediction, then each extra result."""
    values = model.decode(outputs)
    if values.ndim == 1:
        columns = {"prediction": values}
    else:
        columns = dict(zip(_prediction_names(model), values.T, strict=True))
    for extra in model.extras:
        results = model.extra(extra.name, outputs)
        if results is not None and extra.name != "class":
            whole = results.astype(np.int64) if extra.scale == 1 else results
            columns.update(zip(_numbered(extra.name, extra.size), whole.T, strict=True))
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
