"""How well the integer model does on some rows, by the scorer for its task."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset
from mcutrain.data.series.series import Series
from mcutrain.data.sound.clips import Clips
from mcutrain.errors import McutrainError, counted, quoted
from mcutrain.metrics.classes import class_scores
from mcutrain.metrics.denoising import denoising_scores
from mcutrain.metrics.maps import map_scores
from mcutrain.metrics.memories import memory_scores
from mcutrain.metrics.quantities import quantity_scores, rms
from mcutrain.metrics.series import series_scores
from mcutrain.metrics.sound import sound_scores
from mcutrain.model.model import Model
from mcutrain.model.records import Scores


def score(model: Model, rows: Dataset, how: str = "") -> Scores:
    """The scores on rows of whole inputs, or on a series. `how` completes the words "scored on"."""
    if isinstance(rows, Clips):
        return sound_scores(model, rows, how or counted(len(rows), "clip"))
    if isinstance(rows, Series):
        return series_scores(model, rows, how or rows.name)
    if model.gives_image:
        return denoising_scores(model, rows, how or counted(len(rows), "image"))
    how = how or counted(len(rows), "row")
    if model.task == "recall":
        return memory_scores(model, rows, how)
    if model.task == "cluster":
        return map_scores(model, rows, how)
    if rows.answers is None:
        names = " and ".join(map(quoted, rows.targets))
        lacking = f"values of {names}" if names else "answers"
        raise McutrainError(f"{rows.name} has no {lacking} to score against. Try simulate.")
    if model.task == "classify":
        return class_scores(model, rows, how)
    return quantity_scores(model, rows, how)


def with_float_score(
    scores: Scores, model: Model, rows: Dataset, predicted: NDArray[Any]
) -> Scores:
    """The scores, with that of the class indices or answers `predicted` in floating point."""
    if model.task != "classify":
        return replace(scores, float_rmse=rms(predicted - rows.answers))
    labels = np.array(model.classes, object)[predicted]
    truth = np.array(rows.classes, object)[rows.answers]
    return replace(scores, float_accuracy=float(np.mean(labels == truth)))


def score_line(scores: Scores) -> str:
    """The score beside its baseline, and the rows that it comes from."""
    if scores.accuracy is not None:
        figure = f"Accuracy {scores.accuracy:.1%}"
        baseline = f"the commonest class alone gives {scores.baseline:.1%}"
    else:
        figure = f"RMSE {scores.rmse:.4g}"
        baseline = f"the mean alone gives {scores.baseline:.4g}"
    if scores.steps is not None:
        baseline = f"the last value gives {scores.baseline:.4g}"
    if scores.noisy_rmse is not None:
        baseline = f"the noisy images have {scores.noisy_rmse:.4g}"
    if scores.linear_rmse is not None:
        baseline += f", and a linear model {scores.linear_rmse:.4g}"
    return f"{figure} on {scores.scored_on}; {baseline}."
