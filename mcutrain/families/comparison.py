"""Comparing models of different families, each trained again without the rows it is judged on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.families.family import Fit
from mcutrain.families.room import Price
from mcutrain.families.supervised import objective_for, trial_folds
from mcutrain.model.description import shape_line
from mcutrain.model.records import Comparison, Rival
from mcutrain.nn.graph import Matrix
from mcutrain.nn.objectives import CrossEntropy
from mcutrain.progress import Progress

_TIE = 1.01  # a loss this much higher is less than another seed changes
_NEGLIGIBLE_LOSS = {"classify": 0.001, "regress": 1e-7}  # too small for a score to show


@dataclass(frozen=True, eq=False)
class Entry:
    """A model in a comparison. Its `fit` must have a `retrial`.

    No model is chosen that validates worse than the best that `is_plain`. One that `is_searched`
    was picked from many on these very rows, and has to beat that by a standard error.
    """

    fit: Fit
    price: Price
    is_plain: bool = False
    is_searched: bool = False


class Validation:
    """Folds of a table, and what entries answer on them. `targets` are those of the held rows."""

    def __init__(self, dataset: Dataset, seed: int) -> None:
        self.dataset = dataset
        # Folds of their own, since each family's choices favour the rows that it made them on.
        self.folds = trial_folds(dataset, seed + 1)
        self.objective, targets, _ = objective_for(dataset)
        self.targets = np.concatenate([targets[:0], *(targets[held] for _, held in self.folds)])
        self.rows = len(self.targets)
        self._retried: dict[tuple[Entry, bytes], Matrix] = {}

    def retry(self, entry: Entry, taught: Rows, held: Rows) -> Matrix:
        """The entry's `retrial`, which is run only once for a fold."""
        assert entry.fit.retrial
        key = entry, taught.tobytes() + held.tobytes()
        if key not in self._retried:
            self._retried[key] = entry.fit.retrial(taught, held)
        return self._retried[key]

    def retry_all(self, entries: Sequence[Entry], progress: Progress) -> None:
        """Do the slow part ahead, where it can be watched."""
        for done, (entry, fold) in enumerate(product(entries, self.folds)):
            progress("Comparing", done, len(entries) * len(self.folds))
            self.retry(entry, *fold)

    def retried(self, entry: Entry) -> Matrix:
        """The entry's log odds or standardised answers for every held row."""
        return np.vstack([self.retry(entry, *fold) for fold in self.folds])

    def temperature(self, outputs: Matrix) -> float:
        """What calibrates such outputs."""
        if isinstance(self.objective, CrossEntropy):
            return self.objective.temperature(outputs, self.targets)
        return 1.0

    def misses(self, entry: Entry) -> Matrix:
        """How far its calibrated probabilities, or its answers, are from the truth."""
        outputs = self.retried(entry)
        expected = self.objective.expected(outputs / np.float32(self.temperature(outputs)))
        return expected - self.objective.ideal(self.targets)


def compare(
    entries: Sequence[Entry], validation: Validation, core: str | None, progress: Progress
) -> tuple[Entry, Comparison | None]:
    """The entry that fits and validates best, or one with fewer cycles that ties with it.

    The loss is the squared error of the standardised answers or of the classes' probabilities. On
    few rows that is far steadier than a count of mistakes. With too few rows to validate on, or if
    nothing fits, there is no comparison.
    """
    fitting = [each for each in entries if each.price.fits]
    if not fitting or not validation.folds:
        return fitting[0] if fitting else max(entries, key=lambda it: it.price.growth), None
    dataset, objective, targets = validation.dataset, validation.objective, validation.targets
    validation.retry_all(entries, progress)
    errors = {entry: objective.error(validation.retried(entry), targets) for entry in entries}
    row_losses = {entry: np.square(validation.misses(entry)).sum(axis=1) for entry in entries}
    losses = {entry: float(each.mean()) for entry, each in row_losses.items()}

    if plain := min((it for it in fitting if it.is_plain), key=losses.__getitem__, default=None):
        fitting = [
            each
            for each in fitting
            if errors[each] <= errors[plain]
            and _is_gain(row_losses[plain] - row_losses[each], each.is_searched)
        ]
    good = min(losses[each] for each in fitting) * _TIE + _NEGLIGIBLE_LOSS[dataset.task]
    chosen = min((it for it in fitting if losses[it] <= good), key=lambda it: it.price.cycles)
    rivals = [
        Rival(
            model=shape_line(entry.fit.model),
            score=1 - errors[entry] if dataset.classes else errors[entry],
            loss=losses[entry],
            flash_bytes=entry.price.flash_bytes,
            cycles=entry.price.cycles,
            fits=entry.price.fits,
            chosen=entry is chosen,
        )
        for entry in entries
    ]
    metric = "accuracy" if dataset.classes else "rmse"
    return chosen, Comparison(
        metric=metric, validation_rows=len(targets), board=core, rivals=rivals
    )


def _is_gain(gains: Matrix, must_be_clear: bool) -> bool:
    return bool(gains.mean() >= (gains.std() / len(gains) ** 0.5 if must_be_clear else 0))
