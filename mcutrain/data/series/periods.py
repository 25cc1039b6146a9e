"""The sample period of a log, and bringing a log whose period changes to a single one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.program.operations import Floats

_SAME_PERIOD = 1.2  # as a ratio: it lets 104 Hz pass for 100 Hz, but not 62.5 Hz for 50 Hz
_OTHER_PERIOD = 1.5  # the same within a log, where a single step may also have jitter
_SUSTAINED_STEPS = 20  # fewer odd steps in a row are gaps or a burst, and no change of rate
_RARE_SHARE = 0.1  # of a log's steps, too few to make a period its own


@dataclass(frozen=True, eq=False)
class Resampling:
    """The rows that are `kept`, and how many were left out as too frequent and too far apart."""

    kept: NDArray[np.bool_]
    thinned: int
    dropped: int


class Periods:
    """The time from row to row along a log, in its clock's units."""

    def __init__(self, times: Floats) -> None:
        # Where a clock is coarser than the sampling, the rows between two changes share the step.
        known = np.flatnonzero(~np.isnan(times))
        self._changes = known[np.diff(times[known], prepend=np.nan) != 0]
        self._lengths = np.diff(self._changes)
        self._steps = np.diff(times[self._changes]) / self._lengths
        self._rows = len(times)

    def has(self, period: float) -> bool:
        """Whether a fair part of the log is at about this period, or it is too short to tell."""
        rising = self._steps[self._steps > 0]
        if not len(rising):
            return True
        low, high = np.quantile(rising, [_RARE_SHARE, 1 - _RARE_SHARE], method="nearest")
        # Two rates on either side of the period do not amount to it.
        near = np.abs(np.log(rising / period)) <= np.log(_OTHER_PERIOD)
        return bool(low / _SAME_PERIOD <= period <= high * _SAME_PERIOD and near.any())

    def best(self) -> float | None:
        """The commonest period, or a longer one of the log's if that leaves more rows."""
        rising = self._steps > 0
        if not rising.any():
            return None
        steps = np.repeat(self._steps[rising], self._lengths[rising])
        periods = [float(np.quantile(steps, 0.5, method="lower"))]
        if (slower := _sustained(self._steps > periods[0] * _OTHER_PERIOD)).any():
            periods.append(float(np.median(self._steps[slower])))
        return max(periods, key=lambda period: np.count_nonzero(self.resampled(period).kept))

    def resampled(self, period: float) -> Resampling:
        """Faster stretches are thinned. Slower ones are left out, since nothing can restore
        the readings that they lack."""
        faster = self._by_row(
            _sustained((self._steps > 0) & (self._steps < period / _OTHER_PERIOD))
        )
        slower = self._by_row(_sustained(self._steps > period * _OTHER_PERIOD))
        thinned = np.zeros(self._rows, np.bool_)
        if faster.any():
            shares = np.where(faster, self._by_row(self._steps) / period, 0)
            # The row that is nearest to each tick stays.
            ticks = np.floor(np.cumsum(shares) + shares / 2)
            thinned = faster & (np.diff(np.maximum.accumulate(ticks), prepend=0) == 0)
        return Resampling(~(thinned | slower), int(thinned.sum()), int(slower.sum()))

    def _by_row(self, by_step: NDArray[Any]) -> NDArray[Any]:
        """Each step's value for the rows that it leads to, and 0 for any others."""
        values = np.zeros(self._rows, by_step.dtype)
        if len(by_step):
            values[self._changes[0] + 1 : self._changes[-1] + 1] = np.repeat(by_step, self._lengths)
        return values


def _sustained(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    run = np.cumsum(np.diff(flags, prepend=False))
    long: NDArray[np.bool_] = np.bincount(run)[run] >= _SUSTAINED_STEPS
    return flags & long


def spoken(seconds: float) -> str:
    """A period in the unit that people would use, such as "10 ms" or "5 min"."""
    units = {"days": 86_400.0, "h": 3_600.0, "min": 60.0, "s": 1.0, "ms": 1e-3}
    unit, size = next((each for each in units.items() if seconds >= each[1]), ("us", 1e-6))
    return f"{seconds / size:.4g} {'day' if seconds == units['days'] else unit}"
