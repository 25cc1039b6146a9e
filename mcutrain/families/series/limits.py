"""The limits of anomaly scores, and what held-out readings say about false alarms."""

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.data.series.periods import spoken
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import Combine, Constant, Floats, Value

ROOT_ONE = 256  # a sign's share of its limit is scaled to this before it is squared
ONE = ROOT_ONE**2  # the score at the limit
TOP = 256 * ONE  # of a score, which is 16 times the limit before squaring
FALSE_ALARMS = 1e-4  # a second of readings at 200 Hz then alarms in under 2% of cases
# So many of the highest scores, and at most this share, may be anomalies that training held.
_DOUBTED_SCORES, _USUAL_SHARE = 10, 0.01
_TAIL, _TAIL_RATIO = 0.1, 10  # the slope of a tail is measured between two shares so far apart
_LASTING_MARGIN = 1.25  # over the most that lasted in training, which should not alarm again
_CONFIDENCE = 1.96  # deviations, for the upper end of a 95% interval
_HOUR_S = 3600


def limit_of(scores: Floats, independent: float, share: float) -> float:
    """The score that `share` of healthy ones exceed. Past the rarest share that so many
    `independent` ones can show, the tail is taken to fall exponentially, which errs high."""
    rarest = min(_DOUBTED_SCORES / independent, max(_USUAL_SHARE, 1 / independent), _TAIL)
    if share >= rarest:
        return float(np.quantile(scores, 1 - share))
    commoner = min(_TAIL_RATIO * rarest, 0.5)
    low, high = np.quantile(scores, [1 - commoner, 1 - rarest])
    return float(high + (high - low) * np.log(rarest / share) / np.log(commoner / rarest))


def lasting_limit_of(scores: Floats, stretches: Rows, share: float) -> float:
    """A limit for scores that stay high throughout one of these numbered `stretches`. It is
    extrapolated from the common scores, so the few brief upsets of a log do not raise it."""
    lowest = np.minimum.reduceat(scores, np.unique(stretches, return_index=True)[1])
    return max(limit_of(scores, 1 / _TAIL, share), _LASTING_MARGIN * float(lowest.max()))


def most_false_alarms(seen: float, independent: float) -> float:
    """The largest share of false alarms that squares with a share `seen` in so many `independent`
    trials: the upper end of Wilson's interval."""
    slack = _CONFIDENCE**2 / independent
    radius = np.sqrt(slack * seen * (1 - seen) + slack**2 / 4)
    return float((seen + slack / 2 + radius) / (1 + slack))


def promise(seen: float, independent: int, unit: str, is_timed: bool) -> str:
    """What so many separate `unit`s of healthy data vouch for, if the share `seen` alarmed."""
    most = most_false_alarms(seen, independent)
    rate = f"{_rounded_up(100 * most):g}% of the time"
    if is_timed:
        rate += f" ({spoken(_rounded_up(most * _HOUR_S))} in an hour)"
    return (
        f"Expect false alarms under {rate} while conditions stay as in training. That is all that "
        f"{independent:,} separate {unit} can show; {seen:.2%} of them exceeded the limits."
    )


def _rounded_up(number: float) -> float:
    """To two figures."""
    unit = 10 ** (np.floor(np.log10(number)) - 1)
    return float(f"{np.ceil(number / unit) * unit:.2g}")


def reached(value: Value, least: int) -> Value:
    """1 where `value` is at least `least`, and elsewhere 0."""
    return Combine("at_least", value, Constant(least))


def score_of(squared: Value, at_limit: float) -> Value:
    """A squared distance as a score, which is `ONE` where that is `at_limit`."""
    return rescale(squared, ONE / at_limit, 0, TOP)
