"""Running a model on the host, in the device's own integer arithmetic."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.matching import rows_for
from mcutrain.data.writing import csv_text
from mcutrain.errors import McutrainError, quoted
from mcutrain.files import PathLike
from mcutrain.program.model import Model
from mcutrain.program.modelfile import load
from mcutrain.program.operations import Ints
from mcutrain.training.scores import score


@dataclass(frozen=True, eq=False)
class Predictions:
    """Columns with a value for each row, "prediction" among them, and the raw `outputs`."""

    columns: Mapping[str, NDArray[Any]]
    outputs: Ints
    notes: tuple[str, ...] = ()

    def to_csv(self) -> str:
        """The columns under their names. A rejected row's prediction is empty."""
        rows = zip(*(column.tolist() for column in self.columns.values()), strict=True)
        return csv_text(chain([self.columns], rows))


def simulate(model: Model | PathLike, data: Any) -> Predictions:
    """What a device would answer for each row of a file, built-in set, array or data frame."""
    model = model if isinstance(model, Model) else load(model)
    rows = rows_for(model, data, labelled=False)
    return predictions(model, model.run(rows.readings), rows.notes)


def evaluate(model: Model | PathLike, data: Any, answers: Any = None) -> dict[str, Any]:
    """The scores of the integer model (see `score`) on rows that hold or come with `answers`."""
    model = model if isinstance(model, Model) else load(model)
    rows = rows_for(model, data, answers)
    if rows.answers is None and rows.targets:
        names = " and ".join(map(quoted, rows.targets))
        raise McutrainError(f"{rows.name} has no values of {names} to score against. Try simulate.")
    return {**score(model, rows), "notes": list(rows.notes)}


def predictions(model: Model, outputs: Ints, notes: tuple[str, ...] = ()) -> Predictions:
    """Raw outputs as columns in the user's units: the prediction, then each extra result."""
    values = model.decode(outputs)
    if values.ndim == 1:
        columns = {"prediction": values}
    else:
        names = [name for each in model.targets for name in _numbered(each.name, each.size)]
        columns = {f"prediction {name}": each for name, each in zip(names, values.T, strict=True)}
    for extra in model.extras:
        results = model.extra(extra.name, outputs)
        if results is not None and extra.name != "class":
            whole = results.astype(np.int64) if extra.scale == 1 else results
            columns.update(zip(_numbered(extra.name, extra.size), whole.T, strict=True))
    return Predictions(columns, outputs, notes)


def _numbered(name: str, size: int) -> Iterator[str]:
    return (f"{name} {number}" if size > 1 else name for number in range(1, size + 1))
