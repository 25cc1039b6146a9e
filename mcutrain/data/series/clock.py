"""Reading a log's timestamps as ticks: which rows follow each other, and where some are missing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mcutrain.program.operations import Floats

LONGEST_GAP = 500
"""In ticks. After a longer silence, the readings are another recording."""

BREAK = 0
_COARSE_SHARE = 0.1  # of the rows, repeating the time of the row before
_JITTER_REACH = 6  # in median deviations from the usual step
_STEADY_SHARE = 0.95  # of the steps: if so many are equal, that is the period exactly
_PERIOD_DIGITS = 5  # more would be the noise of subtracting timestamps


@dataclass(frozen=True)
class Ticks:
    """For each row after the first, how many ticks later it is than the row before, or `BREAK`.
    `step` is the length of a tick in the clock's units, or 0 if the clock does not tell."""

    advances: NDArray[np.intp]
    step: float


def runs_backward(times: Floats) -> bool:
    """Whether a log has its newest row first."""
    steps = np.diff(times[~np.isnan(times)])
    return bool(np.count_nonzero(steps < 0) > 9 * np.count_nonzero(steps > 0))


def count_ticks(times: Floats) -> Ticks:
    """Jitter, months of unequal length and a clock coarser than the sampling are not gaps."""
    known = np.flatnonzero(~np.isnan(times))
    advances = np.ones(len(times) - 1, np.intp)
    if len(known) < 2:
        return Ticks(advances, 0.0)
    steps = np.diff(times[known])
    rows_between = np.diff(known)
    rising = (steps / rows_between)[steps > 0]
    if not len(rising):
        return Ticks(advances, 0.0)
    usual = float(np.quantile(rising, 0.5, method="lower"))
    slack = max(usual / 2, _JITTER_REACH * float(np.median(np.abs(rising - usual))))
    lateness = steps - usual * rows_between
    # A reading that is only late is followed by an early one.
    late = (lateness > slack) & (lateness + np.append(lateness[1:], 0).clip(None, 0) > slack)
    if np.mean(steps == 0) > _COARSE_SHARE:
        late = lateness > slack
        usual = float(steps[(steps >= 0) & ~late].mean())
    missed = np.where(late, np.rint(lateness / usual).clip(None, 2 * LONGEST_GAP), 0)
    broken = (steps < 0) | (missed > _longest_bridged(missed, len(times)))
    advances[known[1:] - 1] = np.where(broken, BREAK, 1 + missed.clip(0))
    # A clock of whole milliseconds shows 104 Hz as steps of 9 and 10, so only the mean is true.
    plain = (steps >= 0) & ~late
    if np.mean(rising == usual) < _STEADY_SHARE and steps[plain].any():
        usual = float(steps[plain].sum() / rows_between[plain].sum())
    return Ticks(advances, float(f"{usual:.{_PERIOD_DIGITS}g}"))


def _longest_bridged(missed: Floats, rows: int) -> float:
    """Long gaps become breaks, so that the missing ticks never far outnumber the rows."""
    lengths = np.sort(missed[missed <= LONGEST_GAP])
    too_many = np.cumsum(lengths) > 2 * rows + LONGEST_GAP
    return float(lengths[too_many.argmax()] - 1) if too_many.any() else LONGEST_GAP
