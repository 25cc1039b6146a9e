"""The search for cheap requantisers that are exact.

Requantising is a staircase: it never falls, and rises at no more than 255 sums. Any other
arithmetic that rises at the very same sums gives the same outputs, so a kernel is free to use the
fewest instructions that do. On each side of 0, TFLite's two roundings are one straight line, and a
line of fewer bits often passes through the same steps.

The forms here need only 32-bit multiplications. All work modulo 2^32 on `a = sum - start`, and
give the output above `low`. That is 0 for `a < 0`, the top for `a >= limit`, and between them:

    single   (a high + addend) >> 24
    split    (a high + ((a low + addend) >> shift)) >> 24
    mended   y + (y low + addend - (a << shift) < 0), where y = (a high) >> 24
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.program.operations import LIMIT, Bounds, Constant, Floats, Ints, Requantise, Rescale

MOST_STEPS = 255
_UNBOUNDED = 2**62
_WORD = 2**32
_FRACTION_BITS = 24  # all that a word has left beside a byte of output
_NUDGES = (0, 1, -1, 2, -2)  # a slope further from the true one hardly ever fits

Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Staircase:
    """The outputs of each channel, for every sum within `sums`."""

    low: int
    steps: Ints
    """By channel, the least sum that gives `low + 1` or more, `low + 2` or more, and so on. Where
    no sum does, it is one more than the greatest."""
    sums: Bounds
    scale: Floats
    """The true slope of each channel."""

    @classmethod
    def of(cls, step: Rescale | Requantise, sums: Bounds) -> "Staircase | None":
        """Found by bisection on the operation's own arithmetic. `sums` has one entry for each
        output of a pixel. None if the output can fall, or has more than `MOST_STEPS` steps."""
        low, high = int(step.bounds.low.min()), int(step.bounds.high.max())
        scale = np.resize(_scale(step), len(sums.low))
        if high - low > MOST_STEPS or scale.min() < 0:
            return None
        proved = step.source.bounds.per_channel(len(scale))
        sums = Bounds(np.maximum(sums.low, proved.low), np.minimum(sums.high, proved.high))
        step = step.replace(source=Constant(sums.low.clip(-LIMIT, LIMIT)))  # for one pixel
        wanted = np.arange(low + 1, high + 1)
        least = np.repeat(sums.low[:, None], len(wanted), axis=1)
        most = np.repeat(sums.high[:, None] + 1, len(wanted), axis=1)
        while (is_open := least < most).any():
            middle = np.minimum(least + most >> 1, sums.high[:, None])
            reaches = step.compute(middle.astype(np.int32)) >= wanted
            most = np.where(is_open & reaches, middle, most)
            least = np.where(is_open & ~reaches, middle + 1, least)
        return cls(low, least, sums, scale)

    @property
    def high(self) -> int:
        """The top output."""
        return self.low + int(self.steps.shape[1])

    def widened(self, low: int, high: int) -> "Staircase":
        """The same outputs, for code that saturates only at these wider ends."""
        below = np.repeat(self.sums.low[:, None], self.low - low, axis=1)
        above = np.repeat(self.sums.high[:, None] + 1, high - self.high, axis=1)
        return replace(self, low=low, steps=np.hstack([below, self.steps, above]))

    def within(self, low: Ints | int, high: Ints | int) -> "Staircase":
        """The part for sums from `low` to `high`, which may be empty."""
        least = np.maximum(self.sums.low, low)
        most = np.maximum(np.minimum(self.sums.high, high), least - 1)
        steps = self.steps.clip(least[:, None], most[:, None] + 1)
        return replace(self, steps=steps, sums=Bounds(least, most))

    def sides(self) -> tuple["Staircase", "Staircase"]:
        """The parts for negative sums and for the others, each of which TFLite makes a line."""
        return self.within(-_WORD, -1), self.within(0, _WORD)

    def slopes(self, bits: Ints | int) -> Iterator[Ints]:
        """The whole numbers nearest to `scale << bits`, best first."""
        nearest = np.rint(np.ldexp(self.scale, bits)).astype(np.int64)
        return (np.maximum(nearest + nudge, 1) for nudge in _NUDGES)

    def addends(self, slope: Ints, bits: Ints | int) -> Bounds:
        """The range of `addend` for which `(sum * slope + addend) >> bits`, once saturated, is the
        output above `low`. It is empty for a channel that has none. Both `sum * slope` and
        `256 << bits` must stay below 2^61."""
        levels = np.arange(1, self.steps.shape[1] + 1) << np.reshape(bits, (-1, 1))
        gaps = levels - self.steps * slope[:, None]
        least = gaps.max(axis=1, where=self.is_reached, initial=-_UNBOUNDED)
        most = gaps.min(axis=1, where=self.is_climbed, initial=_UNBOUNDED)
        return Bounds(least, most + slope - 1)

    @property
    def is_reached(self) -> Flags:
        """The steps that some sum is on or above."""
        return self.steps <= self.sums.high[:, None]

    @property
    def is_climbed(self) -> Flags:
        """The steps that some sum is below."""
        return self.steps > self.sums.low[:, None]


def _scale(step: Rescale | Requantise) -> Floats:
    if isinstance(step, Rescale):
        return step.scale
    return np.ldexp(step.multiplier.astype(np.float64), step.shift - 31)


@dataclass(frozen=True, eq=False)
class Form:
    """The constants of one of this module's forms, by channel. They are exact where `fits`."""

    name: str
    shift: int
    fits: Flags
    start: Ints
    limit: Ints
    high: Ints
    low: Ints
    addend: Ints


def single(stairs: Staircase) -> Form:
    """One multiplication. It fits every `Rescale` without a pre-shift, but only about a fifth of
    TFLite's channels."""
    return _first_to_fit(stairs, _FRACTION_BITS, lambda slope: _line(stairs, slope, 0))


def split(stairs: Staircase, shift: int) -> Form:
    """Two multiplications, which give the slope `shift` more bits."""
    return _first_to_fit(stairs, _FRACTION_BITS + shift, lambda slope: _line(stairs, slope, shift))


def mended(stairs: Staircase, shift: int) -> Form:
    """A guess that is right or 1 too low, and a test of whether `a` has passed the next step."""
    high = np.maximum(np.ldexp(stairs.scale, _FRACTION_BITS).astype(np.int64), 1)
    # The guess starts as early as it can without ever passing a step too soon.
    start = -(stairs.addends(high, _FRACTION_BITS).high // high)
    start = np.maximum(start, -_WORD)  # for a channel that is always at the top
    steps, limit = stairs.steps - start[:, None], _limit(stairs, start)
    numbers, is_climbed, is_reached = (
        np.arange(steps.shape[1]),
        stairs.is_climbed,
        stairs.is_reached,
    )
    is_late = is_reached & (steps * high[:, None] >> _FRACTION_BITS < numbers)
    is_near = ~is_late.any(axis=1) & (start <= _first_step(stairs)) & (limit < _WORD // 2)
    nearest = np.rint(np.ldexp(1 / stairs.scale.clip(2.0**-30), shift)).astype(np.int64)

    def attempt(width: Ints) -> Form:
        """With steps that are `width >> shift` sums apart."""
        gaps = (steps << shift) - numbers * width[:, None]
        least = gaps.max(axis=1, where=is_climbed, initial=-_UNBOUNDED) - (1 << shift)
        most = gaps.min(axis=1, where=is_reached, initial=_UNBOUNDED) - 1
        addend = width.clip(least, most)
        # The tested number is within two steps of 0, so its sign survives in 32 bits.
        fits = is_near & (least <= most) & (np.abs(addend - width) + 2 * width < _WORD // 2)
        return Form("mended", shift, fits, start, limit, high, width, addend)

    return _merged(attempt(nearest.clip(0, _WORD) + nudge) for nudge in _NUDGES)


def forms(stairs: Staircase) -> Iterator[Form]:
    """Each form with the shifts that suit this staircase, the cheapest first."""
    yield single(stairs)
    spans = (stairs.steps.shape[1] + 1) / stairs.scale.clip(2.0**-30)
    spans = np.minimum(spans, stairs.sums.high - stairs.sums.low + 1)
    spare = 32 - int(spans.max()).bit_length()  # the bits of a word that `a` leaves for `low`
    for shift in (spare, spare + 1, spare - 1, spare - 2):
        if 0 < shift < _FRACTION_BITS:
            yield split(stairs, shift)
    for shift in range(min(spare + 5, 24), 7, -1):
        yield mended(stairs, shift)


def cheapest(stairs: Staircase) -> Form | None:
    """The first form that fits every channel."""
    return next((form for form in forms(stairs) if form.fits.all()), None)


def _line(stairs: Staircase, slope: Ints, shift: int) -> Form:
    addends = stairs.addends(slope, _FRACTION_BITS + shift)
    # A channel that never rises gets a line that is below 0 throughout.
    addend = np.maximum(addends.low, np.minimum(-(stairs.sums.high + 1) * slope, addends.high))
    start = -(addend // slope)
    addend, limit = addend + start * slope, _limit(stairs, start)
    high, low = np.divmod(slope, 1 << shift)
    fits = (addends.low <= addends.high) & (limit < _WORD // 2) & (high < _WORD)
    if shift:
        fits &= (limit - 1) * low + addend < _WORD
    return Form("split" if shift else "single", shift, fits, start, limit, high, low, addend)


def _first_step(stairs: Staircase) -> Ints:
    first: Ints = stairs.steps.min(axis=1, initial=_UNBOUNDED)
    return first


def _limit(stairs: Staircase, start: Ints) -> Ints:
    limit: Ints = np.maximum(stairs.steps.max(axis=1, initial=-_WORD) - start, 0)
    return limit


def _first_to_fit(stairs: Staircase, bits: int, attempt: Callable[[Ints], Form]) -> Form:
    largest = _UNBOUNDED // 4 // (stairs.sums.magnitude + 1)  # keeps the search within 64 bits
    return _merged(attempt(np.minimum(slope, largest)) for slope in stairs.slopes(bits))


def _merged(attempts: Iterator[Form]) -> Form:
    """For each channel, the constants of the first attempt that fits it."""
    best = next(attempts)
    while not best.fits.all() and (other := next(attempts, None)):
        names = ("fits", "start", "limit", "high", "low", "addend")
        kept = {n: np.where(best.fits, getattr(best, n), getattr(other, n)) for n in names}
        best = replace(best, **kept)
    return best
