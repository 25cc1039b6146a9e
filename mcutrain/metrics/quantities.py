"""The scores of a regression."""

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.data.dataset import Dataset
from mcutrain.errors import McutrainError, counted
from mcutrain.metrics.least_squares import Linear
from mcutrain.model.model import Model
from mcutrain.model.records import Scores
from mcutrain.program.operations import Floats

# A baseline is not worth more than about a second, or 200 MB.
_MOST_LINEAR_TERMS, _MOST_LINEAR_CELLS = 500, 10_000_000


def rms(errors: ArrayLike) -> float:
    """The root of the mean square."""
    return float(np.sqrt(np.square(errors).mean()))


def quantity_scores(model: Model, rows: Dataset, how: str) -> Scores:
    """The baseline is the RMSE of the rows' own mean."""
    truth = np.asarray(rows.answers)
    predicted = model.decode(model.run(rows.readings))
    if predicted.size != truth.size:
        raise McutrainError(
            f"the model gives {counted(predicted.size // len(truth), 'number')} for each row, and "
            f"{rows.name} has {truth.size // len(truth):,} to compare. Use `mcutrain simulate`."
        )
    errors = predicted.reshape(truth.shape) - truth
    squared = np.square(errors).reshape(len(truth), len(rows.targets), -1).mean(axis=(0, 2))
    return Scores(
        rmse=float(np.sqrt(squared.mean())),
        baseline=float(np.sqrt(truth.var(axis=0).mean())),
        mae=float(np.abs(errors).mean()),
        target_rmse=dict(zip(rows.targets, np.sqrt(squared).tolist(), strict=True)),
        rows=len(rows),
        scored_on=how,
    )


def linear_rmse(train: Dataset, test: Dataset) -> float | None:
    """The test RMSE of least squares on the training rows, or None if the table is too large.

    As in a network, a category is a 0/1 input and a missing reading is the training median.
    """
    width = sum(len(feature.categories) or 1 for feature in train.features)
    if width > _MOST_LINEAR_TERMS or width * max(len(train), len(test)) > _MOST_LINEAR_CELLS:
        return None
    taught, asked = _terms(train), _terms(test)
    varies = np.fmin.reduce(taught) < np.fmax.reduce(taught)
    if not varies.any():
        return None
    taught, asked = taught[:, varies], asked[:, varies]
    medians = np.nanmedian(taught, axis=0)
    taught, asked = (np.where(np.isnan(terms), medians, terms) for terms in (taught, asked))
    line = Linear.fit(taught, np.asarray(train.answers, np.float64))
    return rms(line(asked) - np.asarray(test.answers))


def _terms(rows: Dataset) -> Floats:
    columns = [
        np.equal.outer(column, range(len(feature.categories))) if feature.categories else column
        for feature, column in zip(rows.features, rows.readings.T, strict=True)
    ]
    return np.column_stack(columns).astype(np.float64)
