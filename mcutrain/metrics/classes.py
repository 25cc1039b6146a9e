"""The scores of a classifier."""

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.model.model import REJECTED, Model
from mcutrain.model.records import Scores
from mcutrain.program.operations import Ints


def class_scores(model: Model, rows: Dataset, how: str) -> Scores:
    """A rejected row, or one of a class that the model never met, counts as an error."""
    return scores_of_classes(model, rows, model.class_indices(model.run(rows.readings)), how)


def scores_of_classes(model: Model, rows: Dataset, predicted: Ints, how: str) -> Scores:
    """The same, for the class index that was `predicted` for each row."""
    classes = tuple(dict.fromkeys(model.classes + rows.classes))
    truth = np.array([classes.index(label) for label in rows.classes])[rows.answers]
    count = len(classes)
    answered = predicted != REJECTED
    pairs = truth[answered] * count + predicted[answered]
    confusion = np.bincount(pairs, minlength=count * count).reshape(count, count)
    totals = np.bincount(truth, minlength=count)
    recall = confusion.diagonal() / np.maximum(totals, 1)
    return Scores(
        accuracy=float(confusion.trace() / len(truth)),
        baseline=float(totals.max() / len(truth)),
        balanced_accuracy=float(recall[totals > 0].mean()),
        rejected=float(np.mean(~answered)),
        classes=list(classes),
        recall=[float(recall[index]) if totals[index] else None for index in range(count)],
        confusion=confusion.tolist(),
        rows=len(rows),
        scored_on=how,
    )
