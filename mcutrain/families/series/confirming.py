"""Confirming a score by the ones before it, so that a slight excess alarms only if it lasts.

A confirmed score is half of the newest, and half of the mean of the latest ones, each of which
counts for at most the limit. So twice the limit alarms at once, and an alarm ends with its cause.
"""

from mcutrain.families.series.limits import ONE, TOP
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import Combine, Reduce, Rescale, Value, Where, Window

_MOST_CHECKS, _MOST_SPANS = 16, 4  # a longer memory confirms a slight fault later, and no better
LASTING_SPANS = 3  # a knock or a turn is over within so many windows
_NARROWING = 2  # bits, so that a remembered score fits 16


def confirmed(score: Value, span: int, hop: int) -> Value:
    """The `score` of a window of `span` readings that is checked every `hop`. The newest stands in
    for those that a reset has cleared."""
    bits = min(_MOST_SPANS * span // hop, _MOST_CHECKS).bit_length() - 1
    if bits <= 0:
        return score
    capped = Rescale(score, 0, ONE, shift=_NARROWING)
    past = Window(capped, 1 << bits).labelled("past scores")
    total = Reduce("sum", Where(past, past, capped))
    mean = Rescale(total, 0, total.bounds.high, multiplier=1 << _NARROWING, shift=bits)
    return Rescale(Combine("add", score, mean), 0, TOP, shift=1).labelled("confirmed score")


def lasting(score: Value, gain: float, span: int, hop: int) -> Value:
    """The lowest `score` in `LASTING_SPANS` windows, against a limit that is `gain` times lower.
    Under half of that limit it is 0, so that it does not drown the newest score."""
    top, half = (2 * ONE >> _NARROWING) - 1, round(ONE / gain / 2)
    narrow = rescale(score, 2 * gain / (1 << _NARROWING), 0, top, offset=half)
    past = Window(narrow, max(LASTING_SPANS * span // hop, 2)).labelled("past novelty")
    lowest = Reduce("min", past)
    return Rescale(lowest, 0, lowest.bounds.high, multiplier=1 << _NARROWING).labelled("lasting")
