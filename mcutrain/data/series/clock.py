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


@dataclass(frozen=True)
class Ticks:
    """For each row after the first, how many ticks later it is than the row before, or `BREAK`."""

    advances: NDArray[np.intp]
    step: float
    backward: int = 0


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
    return Ticks(advances, usual, int(np.count_nonzero(steps < 0)))


def _longest_bridged(missed: Floats, rows: int) -> float:
    """Long gaps become breaks, so that the missing ticks never far outnumber the rows."""
    lengths = np.sort(missed[missed <= LONGEST_GAP])
    too_many = np.cumsum(lengths) > 2 * rows + LONGEST_GAP
    return float(lengths[too_many.argmax()] - 1) if too_many.any() else LONGEST_GAP
