"""How one input column becomes a narrow integer: its range, and a logarithm for a heavy tail."""

from dataclasses import dataclass, replace

import numpy as np

from mcutrain.model.columns import Feature
from mcutrain.program.operations import LIMIT, MISSING, Floats, Ints

NO_LOGARITHM = 30
_OCTAVE_BITS = 7  # 128 steps an octave are finer than any narrow result
_LEAST_ROWS_TO_TRIM = 20  # among fewer, an outlier cannot be told from a rare reading
_LEAST_SPAN = 64  # for a logarithm: a shorter column fits a narrow integer exactly
_HEAVY_TAIL = 3.0  # the middle 98% over the middle 80%; a Gaussian's is 1.8
_WORTH_BITS = 0.75  # of entropy that a logarithm must add to pay for its cycles


@dataclass(frozen=True)
class Range:
    """Raw readings saturate at `low` and `high`, and a missing one counts as `median`.

    A logarithm is `Compand((reading - origin) << gain, precision)`.
    """

    low: int
    high: int
    median: int
    origin: int = 0
    gain: int = 0
    precision: int = NO_LOGARITHM


def fit_range(feature: Feature, raw: Ints, logarithms: bool = True, headroom: float = 0.0) -> Range:
    """The range for a column's raw training readings, with `headroom` spans to spare each side."""
    values = np.sort(raw[raw != MISSING]).astype(np.int64)
    if len(feature.categories) > 2:
        return Range(-1, len(feature.categories), median=-1)
    if not len(values):
        return Range(0, 0, 0)
    median = int(values[len(values) // 2])
    low, high = robust_ends(values.astype(np.float64))
    # Half of LIMIT on either side of the median keeps every difference within it.
    least, most = median - LIMIT // 2, median + LIMIT // 2
    spare = int(headroom * (high - low))
    plain = Range(max(round(low) - spare, least), min(round(high) + spare, most), median)
    if not logarithms:
        return plain
    return _logarithmic(values.clip(least, most), plain) or plain


def holding_all(fitted: Range, raw: Ints) -> Range:
    """The range, stretched to hold every one of the raw readings."""
    known = raw[raw != MISSING].astype(np.int64)
    known = known.clip(fitted.median - LIMIT // 2, fitted.median + LIMIT // 2)
    low, high = known.min(initial=fitted.low), known.max(initial=fitted.high)
    return replace(fitted, low=int(low), high=int(high))


def _trimmed(values: Floats) -> tuple[float, float]:
    """The ends of sorted values without the outer 1%, or at least two values, on each side."""
    cut = max(2, len(values) // 100) if len(values) >= _LEAST_ROWS_TO_TRIM else 0
    return values[cut], values[-1 - cut]


def robust_ends(values: Floats) -> tuple[float, float]:
    """Ends for sorted values that a wild one cannot stretch, yet that keep a rare class apart."""
    low, high = _trimmed(values)
    if low == high and values[0] < values[-1]:
        rare_low, rare_high = _trimmed(values[values != low])
        low, high = min(low, rare_low), max(high, rare_high)
    span = high - low
    return max(low - span, values[0]), min(high + span, values[-1])


def _entropy(values: Floats) -> float:
    """The bits that the values carry on a coarse scale across their range."""
    counts = np.histogram(values.clip(*_trimmed(values)), 32)[0]
    shares = counts[counts > 0] / len(values)
    return float(-shares @ np.log2(shares))


def _logarithmic(values: Ints, plain: Range) -> Range | None:
    """A range on a logarithmic scale, if the column has a heavy tail and that spreads it out."""
    low, high = _trimmed(values.astype(np.float64))
    tenth = len(values) // 10
    middle = values[-1 - tenth] - values[tenth]
    if plain.high - plain.low < _LEAST_SPAN or high - low <= _HEAVY_TAIL * middle:
        return None
    best, most_bits = None, _entropy(values.astype(np.float64)) + _WORTH_BITS
    for origin, penalty in ((0, 0.0), (plain.median, _WORTH_BITS)):
        distances = np.abs(values - origin)
        # The scale is linear up to the knee, so that it does not magnify the noise around zero.
        knee_bits = int(np.quantile(distances[distances > 0], 0.1)).bit_length()
        knee = 2.0**knee_bits
        logs = np.arcsinh((values - origin) / knee * 2)
        bits = _entropy(logs) - penalty
        ends = [round(np.sinh(end) * knee / 2) + origin for end in robust_ends(logs)]
        gain = max(_OCTAVE_BITS + 1 - knee_bits, 0)
        if bits > most_bits and max(abs(end - origin) for end in ends) << gain <= LIMIT // 2:
            best = Range(ends[0], ends[1], plain.median, origin, gain, knee_bits + gain - 1)
            most_bits = bits
    return best
