"""Readings that move so slowly that a row's neighbours give its answer away."""

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Rows
from mcutrain.model.columns import Readings

DRIFT_ROWS = 5_000
"""So many rows from the top show whether a log drifts."""
_CORRELATION = 0.9  # between one reading and the next
_LEAST_TURNS = 0.2  # of the steps go the rarer way, which those of a sorted column or a grid do not
_JUMP = 4  # usual steps, which a random walk all but never takes at once
_MOST_WITHIN = 0.7  # of the variance; with more inside the stretches, their levels hardly differ
_THIN_TAIL = 1.5  # a normal distribution has 2.2 and more there, and a clock 1
_SWEEP_PARTS = 20  # a sweep never falls back by one such part of its range, and a drifting log does


def wandering(readings: Readings, strata: Rows) -> NDArray[np.bool_]:
    """For each column that moves at all within a class, whether it wanders slowly there."""
    _, classes, counts = np.unique(strata[:DRIFT_ROWS], return_inverse=True, return_counts=True)
    values = _held(readings[:DRIFT_ROWS].astype(np.float64))
    sums = np.zeros((len(counts), values.shape[1]))
    np.add.at(sums, classes, values)
    spread = np.square(values - (sums / counts[:, None])[classes]).sum(axis=0)
    steps = np.diff(values, axis=0)[np.diff(classes) == 0]
    slow = np.square(steps).sum(axis=0) * len(values) < 2 * (1 - _CORRELATION) * spread * len(steps)
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    turns = np.minimum(rises, falls) > _LEAST_TURNS * (rises + falls)
    wanders: NDArray[np.bool_] = (slow & turns)[rises + falls > 0]
    return wanders


def drifts_across(values: NDArray[np.float64], starts: Rows) -> bool:
    """Whether a reading wanders to another level in each stretch, with no step where one `starts`.

    A reading that the class really changes mostly jumps there.
    """
    head = values[:DRIFT_ROWS, None]
    if np.isnan(values).any() or not wandering(head, np.zeros(len(head), np.intp)).any():
        return False
    steps = np.diff(values)
    if np.abs(steps[starts - 1]).max() > _JUMP * np.delete(steps, starts - 1).std():
        return False
    within = sum(len(stretch) * stretch.var() for stretch in np.split(values, starts))
    return bool(within < _MOST_WITHIN * len(values) * values.var())


def sweeps(quantity: NDArray[np.number]) -> bool:
    """Whether it runs one way, as in a calibration, but for the noise among repeats of a step."""
    values = quantity[~np.isnan(quantity)].astype(np.float64)
    if len(values) < 2 * _SWEEP_PARTS:
        return False
    rising = values * np.sign(values[-1] - values[0])
    setback = (np.maximum.accumulate(rising) - rising).max()
    return bool(setback < (rising[-1] - rising[0]) / _SWEEP_PARTS)


def thins_out(values: NDArray[np.number]) -> bool:
    """Whether values lie far apart towards either end, as sorted readings do. A clock keeps its
    pace, and a break in it widens only one of the two stretches that are compared at an end."""
    ends, middle = np.array([[0.02, 0.07, 0.12], [0.88, 0.93, 0.98]]), np.array([0.25, 0.75])
    usual = np.diff(np.nanquantile(values, middle)) / np.diff(middle)
    paces = np.diff(np.nanquantile(values, ends)) / np.diff(ends)
    return bool((paces > _THIN_TAIL * usual).all(axis=1).any())


def _held(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each gap takes the reading before it, unless its column is mostly gaps."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    rows = np.where(missing, missing.argmin(axis=0), np.arange(len(values))[:, None])
    held = np.take_along_axis(values, np.maximum.accumulate(rows), axis=0)
    return np.nan_to_num(np.where(missing.mean(axis=0) < 0.5, held, values))
