"""The scores of a regression."""

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.data.dataset import Dataset
from mcutrain.model.model import Model
from mcutrain.model.records import Scores


def rms(errors: ArrayLike) -> float:
    """The root of the mean square."""
    return float(np.sqrt(np.square(errors).mean()))


def quantity_scores(model: Model, rows: Dataset, how: str) -> Scores:
    """The baseline is the RMSE of the rows' own mean."""
    truth = np.asarray(rows.answers)
    errors = model.decode(model.run(rows.readings)).reshape(truth.shape) - truth
    squared = np.square(errors).reshape(len(truth), len(rows.targets), -1).mean(axis=(0, 2))
    return Scores(
        rmse=float(np.sqrt(squared.mean())),
        baseline=float(np.sqrt(truth.var(axis=0).mean())),
        mae=float(np.abs(errors).mean()),
        target_rmse=dict(zip(rows.targets, np.sqrt(squared).tolist(), strict=True)),
        rows=len(rows),
        scored_on=how,
    )
