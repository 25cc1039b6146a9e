"""Estimating missing readings from both sides: the values that an autoregression finds likeliest.

This is least-squares autoregressive interpolation. It follows a cycle through a gap, and becomes a
straight line where the readings only wander.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.series.clock import LONGEST_GAP
from mcutrain.data.series.series import runs, window_ends, windows
from mcutrain.metrics.least_squares import Linear
from mcutrain.program.operations import Floats, Ints
from mcutrain.threads import one_thread

_READINGS_PER_WEIGHT = 8  # with fewer, the autoregression fits the noise
_MOST_WINDOWS = 100_000  # bounds the time that a long series takes
_SOLVED_TOGETHER = 200  # the work grows with the cube of this
_RIDGE = 1e-7  # only keeps the equations solvable
_PASSES = 2


@one_thread()
def smoothed(readings: Floats, recordings: NDArray[np.intp], window: int) -> Floats:
    """One column with its gaps filled. Gaps over `LONGEST_GAP` stay, and nothing crosses them."""
    missing = np.isnan(readings)
    gaps = np.cumsum(np.diff(missing, prepend=False) | (np.diff(recordings, prepend=0) != 0))
    endless = missing & (np.bincount(gaps)[gaps] > LONGEST_GAP)
    units = np.cumsum(np.diff(endless, prepend=False) | (np.diff(recordings, prepend=0) != 0))
    stretches = [run for run in runs(units) if 0 < missing[run].mean() < 1]
    filled = readings.copy()
    for run in stretches:
        ticks = np.arange(run.stop - run.start)
        filled[run] = np.interp(ticks, ticks[~missing[run]], readings[run][~missing[run]])
    order = min(window, int(np.count_nonzero(~missing)) // _READINGS_PER_WEIGHT)
    for _ in range(_PASSES):
        if found := order and _error_filter(readings, filled, units, order):
            for run in stretches:
                _refine(filled[run], np.flatnonzero(missing[run]), *found)
    return filled.clip(np.nanmin(readings), np.nanmax(readings)) if stretches else filled


def _error_filter(
    readings: Floats, filled: Floats, units: NDArray[np.intp], order: int
) -> tuple[Floats, float] | None:
    """The taps, newest first, and the constant that turn readings into forecast errors. They are
    fitted to real readings only, unless gaps are so frequent that estimates have to help."""
    ends = window_ends(units, order + 1)
    ends = ends[:: len(ends) // _MOST_WINDOWS + 1]
    for source in (readings, filled):
        rows = windows(source[:, None], ends, order + 1)
        rows = rows[~np.isnan(rows).any(axis=1)].astype(np.float64)
        if len(rows) >= 4 * order:
            linear = Linear.fit(rows[:, :-1], rows[:, -1:], _RIDGE)
            return np.append(1, -linear.weights[::-1, 0]), float(linear.bias[0])
    return None


def _refine(values: Floats, unknown: Ints, taps: Floats, constant: float) -> None:
    """Minimise the squared errors of forecasts in both directions, in place."""
    order = len(taps) - 1
    if len(values) <= order:
        return
    # Backward in time a drift turns round, so that direction needs a constant of its own.
    directions = ((taps, constant), (taps[::-1], np.convolve(values, taps[::-1], "valid").mean()))
    for group in _groups(unknown, order):
        start, stop = max(group[0] - order, 0), min(group[-1] + order + 1, len(values))
        if stop - start <= order + len(group) // 2:
            continue
        lags = np.arange(start + order, stop)[:, None] - group
        inside = (lags >= 0) & (lags <= order)
        effects, errors = [], []
        for weights, offset in directions:
            effects.append(np.where(inside, weights[lags.clip(0, order)], 0))
            errors.append(np.convolve(values[start:stop], weights, "valid") - offset)
        effect = np.vstack(effects)
        normal = effect.T @ effect + 1e-9 * np.eye(len(group))
        values[group] -= np.linalg.solve(normal, effect.T @ np.concatenate(errors))


def _groups(unknown: Ints, order: int) -> Iterator[Ints]:
    """Unknowns that share a window belong together. A long chain is cut, but only between gaps."""
    for chain in np.split(unknown, np.flatnonzero(np.diff(unknown) > order) + 1):
        gap_starts = np.flatnonzero(np.diff(chain) > 1) + 1
        cuts = gap_starts[np.diff(gap_starts // _SOLVED_TOGETHER, prepend=0) > 0]
        yield from np.split(chain, cuts)
