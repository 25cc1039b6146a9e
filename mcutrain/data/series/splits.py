"""Setting part of a series aside. Nothing that is scored was an input or an answer in training."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.series.series import UNLABELLED, Series, numbered_runs, runs
from mcutrain.data.splits import Split, places_of_units, whole_groups
from mcutrain.model.columns import Feature, Readings

TEST_SHARE = 0.2
_TEST_WINDOWS = 4  # that the end of a recording must hold, as its first only fills the window


def split_in_time(series: Series, window: int) -> Split:
    """The last fifth is forecast. Its first windows look back over the border, as on a device."""
    if (held := _held_groups(series)) is not None:
        return _parted(series, held, whole_groups(series))
    border = int(len(series) * (1 - TEST_SHARE))
    features = tuple(map(_refitted, series.features, series.readings[:border].T))
    series = replace(series, features=features)
    lead = min(2 * window, border)
    test = replace(series.take(slice(border - lead, None)), lead=lead)
    return Split(series.take(slice(border)), test, "the last fifth")


def split_normal(series: Series, window: int) -> Split:
    """As `split_in_time`, but with a share of all the recordings. They often come sorted by the
    machine's state, and one that training lacks would alarm for ever."""
    lengths, every = np.bincount(series.recordings), round(1 / TEST_SHARE)
    if len(lengths) == 1 or _held_groups(series) is not None:
        return split_in_time(series, window)
    if np.median(lengths) * TEST_SHARE >= _TEST_WINDOWS * window:
        left = np.cumsum(lengths)[series.recordings] - np.arange(len(series))
        held = left <= TEST_SHARE * lengths[series.recordings]
        return _parted(series, held, "the last fifth of each recording")
    held = series.recordings % every == every - 1
    if TEST_SHARE / 2 <= held.mean() <= 2 * TEST_SHARE:
        return _parted(series, held, "every fifth recording")
    return split_in_time(series, window)


def _parted(series: Series, held: NDArray[np.bool_], how: str) -> Split:
    features = tuple(map(_refitted, series.features, series.readings[~held].T))
    series = replace(series, features=features)
    return Split(series.take(~held), series.take(held), how)


def _held_groups(series: Series) -> NDArray[np.bool_] | None:
    """The ticks of the last fifth of the groups, or None if there are no groups to hold out."""
    if series.groups is None or not np.ptp(series.groups):
        return None
    strata = np.zeros(len(series), np.intp)
    if series.classes and series.answers is not None:
        strata = series.answers.clip(0)
    held = places_of_units(series.groups, strata) > 1 - TEST_SHARE
    return held if held.any() else None


def _refitted(feature: Feature, readings: Readings) -> Feature:
    """The column as the training readings alone show it. One of decimals stays one."""
    if feature.categories:
        return feature
    fitted = Feature.of_numbers(feature.name, readings)
    fitted = replace(fitted, exponent=fitted.exponent or feature.exponent)
    return fitted.with_missing(feature.missing)


def labelled_runs(series: Series) -> NDArray[np.intp]:
    """A number for each tick, which stays the same within a recording of one class."""
    labels = np.zeros(len(series)) if series.answers is None else series.answers
    return numbered_runs((np.diff(series.recordings) != 0) | (np.diff(labels) != 0))


def recordings_by_class(series: Series, shortest: int) -> list[list[slice]]:
    """For each class, its recordings of at least `shortest` ticks."""
    found: list[list[slice]] = [[] for _ in series.classes]
    for run in runs(labelled_runs(series)):
        label = UNLABELLED if series.answers is None else series.answers[run.start]
        if label != UNLABELLED and run.stop - run.start >= shortest:
            found[label].append(run)
    return found


def split_recordings(series: Series, window: int) -> Split:
    """The last fifth of each class's recordings, whole. A class with only one is cut in time."""
    if (held := _held_groups(series)) is not None:
        return Split(series.take(~held), series.take(held), whole_groups(series))
    held = np.zeros(len(series), np.bool_)
    for recordings in recordings_by_class(series, window):
        if len(recordings) > 1:
            for run in recordings[-max(round(len(recordings) * TEST_SHARE), 1) :]:
                held[run] = True
        elif recordings and (length := recordings[0].stop - recordings[0].start) >= 2 * window:
            stop = recordings[0].stop
            held[stop - max(round(length * TEST_SHARE), window) : stop] = True
    if not held.any():
        return Split(series, series, "the training recordings (too few to hold any out)")
    return Split(series.take(~held), series.take(held), "the last recordings of each class")
