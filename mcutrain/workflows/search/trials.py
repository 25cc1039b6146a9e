"""Training and scoring the structures of a search, on any `concurrent.futures` executor."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.splits import folds
from mcutrain.errors import McutrainError
from mcutrain.families.family import Fit
from mcutrain.families.genetic.structure import Structure
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.recipes import TRIED_STAGES
from mcutrain.metrics.scores import score
from mcutrain.model.columns import Feature, Readings
from mcutrain.model.model import Model
from mcutrain.program.operations import Floats
from mcutrain.progress import silent
from mcutrain.workflows.train import configure, fit_family

_ENOUGH_VALIDATION_ROWS = 1500
_MOST_TRAINING_ROWS, _MOST_VALIDATION_ROWS = 20_000, 5_000
_PROBE_ROWS, _MOST_PROBES = 128, 256
_SHORT_RUN = {
    "backprop": {"steps": 1200},
    "ga": {"generations": 300},
}


@dataclass(frozen=True)
class Learner:
    """The trainer, and the options that all structures share."""

    trainer: str
    seed: int
    options: Mapping[str, Any]

    def fit(self, dataset: Dataset, structure: Structure, briefly: bool = False) -> Fit:
        """A model that takes every column, so that calling code stays the same, and that ignores
        those outside the structure: scaling leaves out a column that was constant in training."""
        kept = np.isin(np.arange(len(dataset.features)), structure.inputs)
        blanked = replace(
            dataset,
            features=tuple(
                feature if keep else Feature(feature.name, high=0)
                for feature, keep in zip(dataset.features, kept, strict=True)
            ),
            readings=dataset.readings if kept.all() else np.where(kept, dataset.readings, 0),
        )
        options = {**(_SHORT_RUN[self.trainer] if briefly else {}), **self.options}
        if briefly and self.trainer == "backprop":  # the search does its own validation
            options["skip"] = (*TRIED_STAGES, *Mlp.parse(self.options).skip)
        options.update(
            hidden=structure.hidden, activation=structure.activation, bits=structure.bits
        )
        # One thread adds floats in one order, wherever the trial runs.
        with threadpool_limits(1):
            fit = fit_family(configure("mlp", self.trainer, options), blanked, self.seed, silent)
        return replace(fit, model=replace(fit.model, features=dataset.features))


@dataclass(frozen=True, eq=False)
class Validation:
    """Training rows and held-out rows of `dataset`, in as many folds as a steady score needs."""

    dataset: Dataset
    folds: tuple[tuple[Rows, Rows], ...]

    @classmethod
    def of(cls, dataset: Dataset, seed: int) -> "Validation":
        """Large data is thinned, since each trial may be sent to another machine."""
        everything = np.arange(len(dataset))
        chosen: list[tuple[Rows, Rows]] = []
        rng = np.random.default_rng(seed)
        for learnt, held in reversed(folds(dataset, seed=seed) or [(everything, everything)]):
            if sum(len(rows) for _, rows in chosen) < _ENOUGH_VALIDATION_ROWS:
                learnt = np.sort(rng.permutation(learnt)[:_MOST_TRAINING_ROWS])
                chosen.append((learnt, np.sort(rng.permutation(held)[:_MOST_VALIDATION_ROWS])))
        used = np.unique(np.concatenate([rows for fold in chosen for rows in fold]))
        renumbered = (
            (used.searchsorted(learnt), used.searchsorted(held)) for learnt, held in chosen
        )
        return cls(dataset.take(used), tuple(renumbered))

    @property
    def rows(self) -> int:
        """The number of rows that each structure is scored on."""
        return sum(len(held) for _, held in self.folds)


@dataclass(frozen=True, eq=False)
class Trial:
    """`error` is the share of wrong classes, or the RMSE. `model` has learnt from one fold."""

    structure: Structure
    model: Model
    error: float
    importance: Floats


def run_trial(learner: Learner, validation: Validation, structure: Structure) -> Trial | None:
    """Train and score a structure. None means that it cannot be trained on these rows."""
    dataset, total = validation.dataset, 0.0
    for learnt, held in validation.folds:
        try:
            model = learner.fit(dataset.take(learnt), structure, briefly=True).model
        except McutrainError:
            return None
        scores = score(model, dataset.take(held))
        if scores.accuracy is not None:
            total += round(len(held) * (1 - scores.accuracy))
        elif scores.rmse is not None:
            total += len(held) * scores.rmse**2
    error = total / validation.rows
    if dataset.task == "regress":
        error **= 0.5
    probes = np.random.default_rng(learner.seed).permutation(learnt)[:_PROBE_ROWS]
    return Trial(structure, model, error, _importance(model, dataset.readings[probes]))


def _importance(model: Model, readings: Readings) -> Floats:
    """How far the outputs move when a column takes another row's readings."""
    outputs = model.run(readings).astype(np.float64)
    width = readings.shape[1]
    importance = np.zeros(width)
    for columns in np.array_split(np.arange(width), min(width, _MOST_PROBES)):
        shuffled = readings.copy()
        shuffled[:, columns] = np.roll(readings[:, columns], 1, axis=0)
        importance[columns] = np.abs(model.run(shuffled) - outputs).mean()
    return importance
