"""Setting rows aside, so that a score says how a model does on rows it has never met.

Each class is shared out on its own. Equal rows stay together, and so do the rows of a recording.
Rows in time order are cut into stretches, since a shuffled row's neighbours give its answer away.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.model.columns import Readings

FEWEST_TO_SPLIT = 20
_DRIFT_ROWS = 5_000
_DRIFT_CORRELATION = 0.9


@dataclass(frozen=True)
class Split:
    """`how` completes the words "scored on". Data too small to split is on both sides."""

    train: Dataset
    test: Dataset
    how: str

    @property
    def held_out(self) -> bool:
        """Whether the test rows are other rows than the training rows."""
        return self.test is not self.train


def split(dataset: Dataset, fraction: float = 0.2, seed: int = 0) -> Split:
    """The source's own test rows if it has any, or else about `fraction` of the rows."""
    if dataset.test is not None:
        return Split(dataset.take(slice(None)), dataset.test, f"{len(dataset.test):,} fresh rows")
    places, which = _places(dataset, seed)
    held = places > 1 - fraction
    if not held.any():
        how = f"the {len(dataset):,} training rows (too few different ones to hold any out)"
        return Split(dataset, dataset, how)
    return Split(dataset.take(~held), dataset.take(held), f"{held.sum():,} held-out rows ({which})")


def folds(dataset: Dataset, count: int = 5, seed: int = 0) -> list[tuple[Rows, Rows]]:
    """(training rows, held-out rows) for up to `count` folds; none if too small to split."""
    places, _ = _places(dataset, seed)
    fold_of = np.floor(places * count)
    held = (fold_of == fold for fold in range(count))
    return [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held if rows.any()]


def _places(dataset: Dataset, seed: int) -> tuple[NDArray[np.float64], str]:
    """Each row's place in its class, from 0 to 1, or -1 where it must be trained on."""
    twins = _first_equal_rows(dataset.readings)
    distinct = np.flatnonzero(twins == np.arange(len(dataset)))
    places = np.full(len(dataset), -1.0)
    if len(distinct) < FEWEST_TO_SPLIT:
        return places, ""
    labels = dataset.answers if dataset.classes else None
    strata = np.zeros(len(dataset), np.intp) if labels is None else labels
    order, which = _order(dataset, strata, np.random.default_rng(seed))
    by_class = distinct[np.argsort(strata[distinct], kind="stable")]
    for rows in np.split(by_class, np.flatnonzero(np.diff(strata[by_class])) + 1):
        units, ranks = np.unique(order[rows], return_inverse=True)
        if len(units) > 1:
            places[rows] = (ranks + 0.5) / len(units)
    return places[twins], which + ("" if labels is None else " of each class")


def _order(
    dataset: Dataset, strata: Rows, generator: np.random.Generator
) -> tuple[NDArray[np.intp], str]:
    """A sort key for each row, equal for rows that belong together, and its description."""
    if dataset.recordings is not None:
        shuffled = generator.permutation(dataset.recordings.max() + 1)
        return shuffled[dataset.recordings], "whole recordings"
    if dataset.times is not None:
        return np.argsort(np.argsort(dataset.times, kind="stable")), "the latest"
    if _drifts(dataset.readings[:_DRIFT_ROWS], strata[:_DRIFT_ROWS]):
        return np.arange(len(dataset)), "the readings drift like a log, so the last"
    return generator.permutation(len(dataset)), "a random share"


def _drifts(readings: Readings, strata: Rows) -> bool:
    """Whether most columns wander slowly within a class. Sorted and gridded ones do not wander."""
    _, classes, counts = np.unique(strata, return_inverse=True, return_counts=True)
    values = np.nan_to_num(readings.astype(np.float64))
    sums = np.zeros((len(counts), values.shape[1]))
    np.add.at(sums, classes, values)
    spread = np.square(values - (sums / counts[:, None])[classes]).sum(axis=0)
    steps = np.diff(values, axis=0)[np.diff(classes) == 0]
    slow = np.square(steps).sum(axis=0) * len(values) < (
        2 * (1 - _DRIFT_CORRELATION) * spread * len(steps)
    )
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    wanders = slow & (np.minimum(rises, falls) > 0.2 * (rises + falls))
    return bool(wanders.any() and 2 * wanders.sum() >= (rises + falls > 0).sum())


def _first_equal_rows(readings: Readings) -> Rows:
    """For each row, the first with the same 64-bit hash. A collision only ties two rows."""
    keys = np.random.default_rng(0).integers(0, 2**63, readings.shape[1], np.uint64) * 2 + 1
    hashes = np.empty(len(readings), np.uint64)
    length = max(2**16 // readings.shape[1], 1)
    for start in range(0, len(readings), length):
        # Adding zero makes -0.0 and 0.0 one value.
        bits = np.add(readings[start : start + length], 0.0, dtype=np.float64).view(np.uint64)
        hashes[start : start + length] = (bits ^ (bits >> 32)) @ keys
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts[groups]
