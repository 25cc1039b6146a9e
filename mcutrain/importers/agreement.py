"""How an imported model compares with its original, which is run by its own library."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from mcutrain.data.dataset import Dataset
from mcutrain.data.splits import Split
from mcutrain.errors import McutrainError
from mcutrain.importers.tensors import log_odds
from mcutrain.importers.traced import TracedModel, as_labels
from mcutrain.metrics.quantities import rms
from mcutrain.metrics.scores import score, with_float_score
from mcutrain.model.model import PROBABILITY, Model
from mcutrain.model.records import Scores
from mcutrain.nn.branches import Indices
from mcutrain.nn.graph import Graph
from mcutrain.nn.objectives import class_scores, probabilities
from mcutrain.program.operations import Floats, Ints


@dataclass(frozen=True, eq=False)
class Original:
    """A traced model that takes rows as the imported one does. Arrays have one item a feature."""

    traced: TracedModel
    inputs: Indices
    mean: Floats
    spread: Floats
    fills: Floats

    def predict(self, dataset: Dataset) -> NDArray[Any]:
        """The class index, or the row of quantities, for each row."""
        answers = self.traced.run(self._table(dataset))
        if answers.dtype.kind == "f" and not (answers < np.inf).all():
            raise McutrainError(f"{self.traced.name} gives NaN or infinity on this data.")
        if dataset.task == "regress":
            return answers.reshape(len(dataset), -1).astype(np.float64)
        if answers.ndim == 1:
            labels = self.traced.classes or range(len(dataset.classes))
            places = {label: place for place, label in enumerate(labels)}
            return np.array([places[label] for label in as_labels(answers.tolist())])
        if answers.shape[1] == 1:
            middle = 0.0 if log_odds(self.traced.outputs) is None else 0.5
            return (answers[:, 0] > middle).astype(np.intp)
        best: NDArray[np.intp] = answers.argmax(axis=1)
        return best

    def probabilities(self, dataset: Dataset) -> Floats:
        """Each class's probability in each row, by the trace, since `run` may give only labels."""
        scores = Graph(self.traced.scores).predict(self._table(dataset)).reshape(len(dataset), -1)
        if self.traced.has_several_logistics:
            return np.asarray(expit(scores), np.float64)
        return np.asarray(probabilities(class_scores(scores)), np.float64)

    def _table(self, dataset: Dataset) -> NDArray[Any]:
        entry, readings = self.traced.entry, dataset.readings
        gaps = np.isnan(readings) & ~np.isin(self.inputs, list(entry.fills))
        table = np.zeros((len(dataset), entry.size), object if entry.labels else np.float64)
        table[:, self.inputs] = (np.where(gaps, self.fills, readings) - self.mean) / self.spread
        for index, feature, codes in zip(self.inputs, dataset.features, readings.T, strict=True):
            if feature.categories:
                labels = np.array([*feature.categories, ""], object)
                table[:, index] = labels[np.nan_to_num(codes, nan=-1).astype(np.intp)]
        return table


def compare(model: Model, original: Original, parts: Split) -> Scores:
    """The model's scores on the test rows, the original's, and how far the two agree.

    `agreement` is the share of equal classes, and `difference` the RMS difference of quantities.
    """
    rows = parts.test
    theirs, outputs = original.predict(rows), model.run(rows.readings)
    how = parts.how.replace("training", "calibration")
    scores = Scores(rows=len(rows), scored_on=how)
    if rows.answers is not None:
        scores = with_float_score(score(model, rows, how), model, rows, theirs)
    if model.task == "classify":
        agreement = float(np.mean(outputs[:, : len(model.classes)].argmax(axis=1) == theirs))
        lines = [f"The same class as the original on {agreement:.2%} of {how}."]
        lines += _on_probabilities(model, original, rows, outputs)
        return replace(scores, agreement=agreement, summary=lines)
    difference = rms(model.decode(outputs).reshape(theirs.shape) - theirs)
    line = (
        f"Differs from the original by {difference:.3g} (RMS) on {how}; "
        f"its answers spread by {rms(theirs - theirs.mean(axis=0)):.4g}."
    )
    return replace(scores, difference=difference, summary=[line])


def _on_probabilities(model: Model, original: Original, rows: Dataset, outputs: Ints) -> list[str]:
    """Where the probabilities are among the outputs, and how near they come to the original's."""
    lines, own = [], model.extra(PROBABILITY, outputs)
    if own is not None:
        lines.append(f'The probabilities are the output "{PROBABILITY}", which follows the scores.')
    elif original.traced.replaces_outputs and original.traced.has_probabilities:
        own = outputs[:, : len(model.classes)].astype(np.float64) * model.targets[0].scale
    entry = original.traced.entry
    # The trace alone neither encodes categories nor fills gaps.
    if own is not None and not entry.labels and not (entry.fills and np.isnan(rows.readings).any()):
        gap = np.abs(own - original.probabilities(rows)).max()
        lines.append(f"Its probabilities differ from the original's by up to {gap:.2g} there.")
    return lines
