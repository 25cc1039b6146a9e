"""What the searches for cheap requantisers share: the steps that each must rise at.

Requantising is a staircase: it never falls, and rises at no more than 255 sums. Any other
arithmetic that rises at the very same sums gives the same outputs, so a kernel is free to use the
fewest instructions that do. On each side of 0, TFLite's two roundings are one straight line, and a
line of fewer bits often passes through the same steps.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.program.operations import LIMIT, Bounds, Constant, Floats, Ints, Requantise, Rescale

MOST_STEPS = 255
_UNBOUNDED = 2**62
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
