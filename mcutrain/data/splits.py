"""Setting rows aside, so that a score says how a model does on rows it has never met.

Each class is shared out on its own. The rows of a group stay together, as do those of a recording.
Rows in time order are cut into stretches, since a shuffled row's neighbours give its answer away.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.tables.drift import sweeps, wandering
from mcutrain.errors import McutrainError, counted, listed
from mcutrain.model.columns import Readings

FEWEST_TO_SPLIT = 20
_MOST_EQUAL_SHARE = 0.1  # one reading that fills more of the rows would swamp the test
_LAST_PLACE = 0.81  # just inside the last fifth
_HASH_DIGITS = 16
_RANDOM = "a random share"

Places = NDArray[np.float64]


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

    def data_hash(self) -> str:
        """It is of the rows as read, so the way in which a file was saved does not change it."""
        names = [feature.name for feature in self.train.features], self.train.classes
        digest = hashlib.sha256(ascii(names).encode())
        for side in (self.train, self.test):
            for array in (side.readings, side.answers):
                if array is not None:
                    digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:_HASH_DIGITS]


def split(dataset: Dataset, fraction: float = 0.2, seed: int = 0) -> Split:
    """The source's own test rows if it has any, or else about `fraction` of the rows."""
    if dataset.test is not None:
        return Split(
            dataset.take(slice(None)), dataset.test, f"{counted(len(dataset.test), 'fresh row')}"
        )
    require_two_groups(dataset)
    places, which = _places(dataset, seed, validating=False)
    held = places > 1 - fraction
    if not held.any():
        how = (
            f"the {counted(len(dataset), 'training row')} (too few different ones to hold any out)"
        )
        return Split(dataset, dataset, how)
    return Split(dataset.take(~held), dataset.take(held), f"{held.sum():,} held-out rows ({which})")


def require_two_groups(dataset: Dataset) -> None:
    """Refuse to split the rows of a single group."""
    if dataset.groups is not None and not np.ptp(dataset.groups):
        name = listed(dataset.schema.names("group"))
        raise McutrainError(
            f"{dataset.name} has one value only in {name}, so no group can be held out. "
            "Leave out --group, or add --test."
        )


def folds(dataset: Dataset, count: int = 5, seed: int = 0) -> list[tuple[Rows, Rows]]:
    """(training rows, held-out rows) for up to `count` folds; none if too small to split."""
    places, _ = _places(dataset, seed, validating=True)
    fold_of = np.floor(places * count)
    held = (fold_of == fold for fold in range(count))
    return [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held if rows.any()]


def _places(dataset: Dataset, seed: int, validating: bool) -> tuple[Places, str]:
    """Each row's place, from 0 to 1, or -1 where it must be trained on, and what that order is.

    Equal rows have one place, so that no choice by validation rewards memorising them. A test must
    keep its size, so there a log's reading may recur, and a very common one is trained on.
    """
    labels = dataset.answers if dataset.classes else None
    strata = np.zeros(len(dataset), np.intp) if labels is None else labels
    each_class = "" if labels is None else " of each class"
    generator = np.random.default_rng(seed)
    if dataset.groups is not None and np.ptp(dataset.groups):
        shuffled = generator.permutation(dataset.groups.max() + 1)[dataset.groups]
        return places_of_units(shuffled, strata), whole_groups(dataset)
    twins = _first_equal_rows(dataset.readings)
    distinct = np.flatnonzero(twins == np.arange(len(dataset)))
    if len(distinct) < FEWEST_TO_SPLIT and (dataset.times is None or len(twins) < FEWEST_TO_SPLIT):
        return np.full(len(dataset), -1.0), ""
    if dataset.recordings is not None:
        shuffled = generator.permutation(dataset.recordings.max() + 1)[dataset.recordings]
        return places_of_units(shuffled, strata), "whole recordings" + each_class
    order, which = _order(dataset, strata, generator)
    if which != _RANDOM and not validating:
        return _ranked(order, strata), which + each_class
    places = np.full(len(dataset), -1.0)
    places[distinct] = _ranked(order[distinct], strata[distinct])
    if not validating:
        places[np.bincount(twins, minlength=len(twins)) > _MOST_EQUAL_SHARE * len(twins)] = -1
    return places[twins], which + each_class


def _order(dataset: Dataset, strata: Rows, generator: np.random.Generator) -> tuple[Rows, str]:
    """A sort key for each row, and its description."""
    if dataset.times is not None:
        return np.argsort(np.argsort(dataset.times, kind="stable")), "the latest"
    wanders = wandering(dataset.readings, strata)
    if dataset.in_order or (wanders.any() and wanders.mean() >= 0.5 and not _is_sweep(dataset)):
        return np.arange(len(dataset)), "the readings drift like a log, so the last"
    return generator.permutation(len(dataset)), _RANDOM


def _is_sweep(dataset: Dataset) -> bool:
    """Holding out a sweep's end would leave a fifth of its range unlearnt."""
    answers = None if dataset.classes else dataset.answers
    return answers is not None and answers.ndim == 2 and sweeps(answers[:, 0])


def whole_groups(dataset: Dataset) -> str:
    """The words for a split that keeps each group on one side."""
    names = dataset.schema.names("group")
    return f"whole groups of {listed(names)}" if names else "whole groups"


def _ranked(order: Rows, strata: Rows) -> Places:
    """Each row's rank in its class, from 0 to 1. A class with one value of `order` has -1."""
    places = np.full(len(order), -1.0)
    by_class = np.argsort(strata, kind="stable")
    for rows in np.split(by_class, np.flatnonzero(np.diff(strata[by_class])) + 1):
        units, ranks = np.unique(order[rows], return_inverse=True)
        if len(units) > 1:
            places[rows] = (ranks + 0.5) / len(units)
    return places


def places_of_units(units: Rows, strata: Rows) -> Places:
    """One place for all the rows of a unit, such as a person or a recording, by its number.

    Units of one class each are shared out class by class. However few there are, the last is in
    the last fifth. One that has all the rows of a class is trained on.
    """
    pairs = np.unique(units * (strata.max() + 1) + strata)
    unit_of, class_of = np.divmod(pairs, strata.max() + 1)
    is_pure = len(np.unique(unit_of)) == len(pairs)
    kinds = strata if is_pure else np.zeros_like(strata)
    alone = np.isin(units, unit_of[np.bincount(class_of)[class_of] == 1])
    places = np.full(len(units), -1.0)
    if not alone.all():
        places[~alone] = _ranked(units[~alone], kinds[~alone])
    # Beside a unit that is trained on anyway, even a single other one can be held out.
    if alone.any() and not is_pure:
        places[~alone & (places < 0)] = _LAST_PLACE
    last = np.full(kinds.max() + 1, -1.0)
    np.maximum.at(last, kinds, places)
    return np.where((places == last[kinds]) & (places > 0), places.clip(_LAST_PLACE), places)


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
