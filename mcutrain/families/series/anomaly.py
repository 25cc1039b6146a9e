"""An anomaly score from a forecast's errors: two control charts, one for jumps and one for drift.

The score is the larger of the latest error and the sum of the last `DRIFT_READINGS` errors, each as
a share of its limit. So 1 is the threshold.
"""

from dataclasses import dataclass

import numpy as np

from mcutrain.model.model import Result
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import (
    Combine,
    Constant,
    Floats,
    Join,
    Reduce,
    Rescale,
    State,
    Value,
    Where,
    Window,
)

ONE = 1024
EXTRAS = (Result("anomaly_score", scale=1 / ONE), Result("anomaly"))
DRIFT_READINGS = 32
_TOP = 2**15 - 1
_USUAL_QUANTILE = 0.99
_MARGIN = 1.75  # for Gaussian errors, this puts each limit at 4.5 standard deviations


@dataclass(frozen=True, eq=False)
class Limits:
    """For each target, the largest normal error and the largest normal sum of errors."""

    jump: Floats
    drift: Floats

    @classmethod
    def of(cls, errors: Floats, least: Floats) -> "Limits":
        """From (readings, targets) errors in time order, of which up to 1% may be anomalies.
        An error of `least`, the sensor's own resolution, is never one."""
        jump = np.maximum(np.quantile(np.abs(errors), _USUAL_QUANTILE, axis=0), least) * _MARGIN
        totals = np.cumsum(errors.clip(-jump, jump), axis=0)
        sums = np.concatenate([totals[:1], totals[DRIFT_READINGS:] - totals[:-DRIFT_READINGS]])
        drift = np.quantile(np.abs(sums), _USUAL_QUANTILE, axis=0) * _MARGIN
        return cls(jump, np.maximum(drift, 2 * jump))


def lower(
    limits: Limits, error: Value, absent: Value, ready: Value, window: int
) -> tuple[list[Value], dict[State, Value]]:
    """The values of `EXTRAS`, and the state behind them.

    A forecast from stand-ins proves nothing, so a gap silences as many readings as it lasted, up to
    `window`. So does the time before the first forecast.
    """
    silenced, forecasting = State(0, window), State(0, 1)
    doubt = Combine("add", silenced, Rescale(absent, 0, 1, multiplier=2, zero_point=-1))
    zero = Constant(0)
    shares = rescale(error, ONE / limits.jump, -_TOP, _TOP)
    counted = Where(Combine("max", silenced, absent), zero, Where(forecasting, shares, zero))
    # One jump is reported once, and does not pass for a drift as well.
    recent = Window(Rescale(counted, -ONE, ONE), DRIFT_READINGS)
    total = Reduce("sum", recent, channels=error.size)
    both = Join([counted, rescale(total, limits.jump / limits.drift, -_TOP, _TOP)])
    lowest = Combine("subtract", zero, Reduce("min", both))
    score = Combine("max", Reduce("max", both), lowest)
    flagged = Combine("at_least", score, Constant(ONE))
    return [score, flagged], {silenced: doubt, forecasting: ready}
