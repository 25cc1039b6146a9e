"""The input scaler's policy for a forecast: readings as wide integers, called levels.

A level keeps all of a reading's resolution and 32 times its peak, and only differences between
levels are narrowed. That is why a trend can leave the training range.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcutrain.model.columns import Feature
from mcutrain.program.operations import LIMIT, MISSING, Floats, Input, Ints, Rescale
from mcutrain.quantise.scaling import Policy, Scaled

LEVEL_BITS = 30
MAX_LEVEL = LIMIT // 2
HEADROOM = 32  # how far a trend may grow past the training readings
_PEAK_BITS = 24  # a float32's resolution, which leaves `HEADROOM` below `MAX_LEVEL`


@dataclass(frozen=True, eq=False)
class Levels(Policy):
    """A level is `(raw - offset) * gain`. A target's offset is 0, so its level is an output. The
    other columns are 0 at their median, which is what a reset leaves in their place."""

    offset: Ints
    gain: Ints
    median: Ints

    @classmethod
    def of(cls, features: Sequence[Feature], raw: Ints, targets: Sequence[int]) -> "Levels":
        """The levels for columns of raw training readings."""
        offset, gain, median = np.full((3, len(features)), -1)
        for index, feature in enumerate(features):
            values = raw[:, index][raw[:, index] != MISSING].astype(np.int64)
            gain[index] = 1
            if not feature.categories and len(values):
                median[index] = np.median(values).clip(-MAX_LEVEL, MAX_LEVEL)
                offset[index] = 0 if index in targets else median[index]
                peak = int(robust_peak(values - offset[index]))
                gain[index] <<= max(_PEAK_BITS - peak.bit_length(), 0)
        return cls(offset, gain, median)

    def scaled(self, raw: Input, bits: int = LEVEL_BITS) -> Scaled:
        """A level is always wide, so `bits` plays no part. A missing reading is the median."""
        reach, missing = MAX_LEVEL // self.gain, (self.median - self.offset) * self.gain
        low, high = self.offset - reach, self.offset + reach
        value = Rescale(raw, low, high, self.offset, multiplier=self.gain, missing=missing)
        return Scaled(value, 1 / self.gain, self.offset.astype(np.float64))


def robust_peak(values: Ints | Floats) -> float:
    """The largest magnitude, unless that is an outlier, and at least 1."""
    sizes = np.abs(values[values != 0])
    if not len(sizes):
        return 1.0
    return float(max(min(sizes.max(), 4 * np.quantile(sizes, 0.98, method="lower")), 1))
