"""How well the integer model does on rows with answers, beside a trivial baseline."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset
from mcutrain.errors import McutrainError
from mcutrain.model.model import REJECTED, Label, Model

Scores = Mapping[str, Any]


def score(model: Model, dataset: Dataset, how: str = "") -> dict[str, Any]:
    """Scores as JSON, for `Model.scores` and `--json`. `how` completes the words "scored on".

    Classes give `accuracy`, `balanced_accuracy`, `rejected`, and `recall` and `confusion` (a row
    per true class) in the order of `classes`. Quantities give `rmse`, `mae` and `target_rmse`.
    `baseline` is the accuracy or RMSE of the best constant answer for these rows.
    """
    if model.task not in ("classify", "regress"):
        raise McutrainError(f"a model whose task is to {model.task} has no accuracy or RMSE.")
    if dataset.answers is None:
        raise McutrainError(f"{dataset.name} has no answers to score against.")
    outputs = model.run(dataset.readings)
    if model.task == "classify":
        # The rows may hold classes that the model never met. Those count as errors.
        classes = tuple(dict.fromkeys(model.classes + dataset.classes))
        truth = np.array([classes.index(label) for label in dataset.classes])[dataset.answers]
        figures = _class_scores(classes, truth, model.class_indices(outputs))
    else:
        predicted = model.decode(outputs).reshape(dataset.answers.shape)
        figures = _quantity_scores(dataset.targets, dataset.answers, predicted)
    return {**figures, "rows": len(dataset), "scored_on": how or f"{len(dataset):,} rows"}


def score_line(scores: Scores) -> str:
    """The score beside its baseline, and the rows that it comes from."""
    if "accuracy" in scores:
        figure = f"Accuracy {scores['accuracy']:.1%}"
        baseline = f"the commonest class alone gives {scores['baseline']:.1%}"
    else:
        figure = f"RMSE {scores['rmse']:.4g}"
        baseline = f"the mean alone gives {scores['baseline']:.4g}"
    if "steps" in scores:
        baseline = f"the last value gives {scores['baseline']:.4g}"
    if "noisy_rmse" in scores:
        baseline = f"the noisy images have {scores['noisy_rmse']:.4g}"
    if "linear_rmse" in scores:
        baseline += f", and a linear model {scores['linear_rmse']:.4g}"
    return f"{figure} on {scores['scored_on']}; {baseline}."


def _class_scores(
    classes: tuple[Label, ...], truth: NDArray[Any], predicted: NDArray[Any]
) -> dict[str, Any]:
    count = len(classes)
    answered = predicted != REJECTED
    pairs = truth[answered] * count + predicted[answered]
    confusion = np.bincount(pairs, minlength=count * count).reshape(count, count)
    totals = np.bincount(truth, minlength=count)
    recall = confusion.diagonal() / np.maximum(totals, 1)
    return {
        "accuracy": float(confusion.trace() / len(truth)),
        "baseline": float(totals.max() / len(truth)),
        "balanced_accuracy": float(recall[totals > 0].mean()),
        "rejected": float(np.mean(~answered)),
        "classes": list(classes),
        "recall": [float(recall[index]) if totals[index] else None for index in range(count)],
        "confusion": confusion.tolist(),
    }


def _quantity_scores(
    targets: tuple[str, ...], truth: NDArray[Any], predicted: NDArray[Any]
) -> dict[str, Any]:
    errors = predicted - truth
    squared = np.square(errors).reshape(len(truth), len(targets), -1).mean(axis=(0, 2))
    return {
        "rmse": float(np.sqrt(squared.mean())),
        "baseline": float(np.sqrt(truth.var(axis=0).mean())),
        "mae": float(np.abs(errors).mean()),
        "target_rmse": dict(zip(targets, np.sqrt(squared).tolist(), strict=True)),
    }
