"""The input scaler's usual policies: for a table's columns, trees, pixels, distances, channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mcutrain.errors import McutrainError, listed, quoted
from mcutrain.model.columns import Feature, Readings, encode
from mcutrain.program import simulator
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.operations import MISSING, Compand, Floats, Input, Ints, Rescale, Value
from mcutrain.program.operations.scaling import bit_length
from mcutrain.quantise.ranges import NO_LOGARITHM, fit_range, holding_all
from mcutrain.quantise.scaling import Scaled

_NOTHING_VARIES = "no input column varies, so there is nothing to learn from."
_WHITE = 255
_FEWEST_GAPS = 10  # from fewer missing readings, a tree would learn only noise
_IDLE_SHARE = 1 / 8  # so many constant columns cost less as idle weights than a copy of the rest


class Standardised:
    """Each column for itself, standardised.

    A number saturates at a robust range, passes through a logarithm if its tail is heavy, and
    fills the width asked for. Whole numbers that fit stay exact. A missing reading counts as the
    median, and a category becomes one input per label. `headroom` widens each range by that share
    on either side, and with `outliers` a range holds every training reading.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        readings: Readings,
        logarithms: bool = True,
        headroom: float = 0.0,
        outliers: bool = False,
    ) -> None:
        self._columns = tuple(features) * (readings.shape[1] // len(features))
        self.ranges = []
        for index, feature in enumerate(self._columns):
            raw = encode([feature], readings[:, [index]])[:, 0]
            fitted = fit_range(feature, raw, logarithms, headroom)
            self.ranges.append(holding_all(fitted, raw) if outliers else fitted)
        if all(each.low == each.high for each in self.ranges):
            raise McutrainError(_NOTHING_VARIES)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know about the scaling."""
        pairs = zip(self._columns, self.ranges, strict=True)
        names = list({it.name: None for it, each in pairs if each.precision != NO_LOGARITHM})
        return (f"Scaled by a logarithm, for their long tails: {listed(names)}.",) if names else ()

    def scaled(self, raw: Input, bits: int) -> Scaled:
        """Exact columns are multiplied up to the widest one's span, so that one row of narrow
        weights resolves them all. If every column is 0 or 1, they stay so."""
        source, low, high, median = self._with_logarithms(raw)
        counts = np.array([len(feature.categories) for feature in self._columns])
        top, is_code = 2 ** (bits - 1) - 1, counts > 2  # a pair of labels is one 0 or 1
        span = np.maximum(high - low, 1)
        full = min(int(span[~is_code].max(initial=1)), 2 * top)
        scale = np.where(span <= full, full // span, full / span)
        scale[is_code] = 1
        width = np.rint((high - low) * scale).astype(np.int64)
        start = np.where(is_code, -1, 0 if full <= top else -(width // 2))
        missing = start + np.rint((median - low) * scale) if source is raw else None
        value = rescale(
            source, scale, start, start + width, offset=low, zero_point=start, missing=missing
        )
        labels = [(int(at), code) for at in np.flatnonzero(is_code) for code in range(counts[at])]
        varying = np.flatnonzero(~is_code & (value.bounds.low < value.bounds.high))
        keeps_all = not labels and value.size - len(varying) < _IDLE_SHARE * value.size
        return Scaled(value, kept=None if keeps_all else varying, labels=labels, hot=min(full, top))

    def _with_logarithms(self, raw: Input) -> tuple[Value, Ints, Ints, Ints]:
        """The readings after any logarithms, with each column's two ends and median there."""
        low, high, median, origin, gain_bits, precision = np.array(
            [(it.low, it.high, it.median, it.origin, it.gain, it.precision) for it in self.ranges],
            np.int64,
        ).T
        if (precision == NO_LOGARITHM).all():
            return raw, low, high, median
        origin, gain = np.where(precision == NO_LOGARITHM, median, origin), 1 << gain_bits
        centred = Rescale(raw, low, high, origin, 0, gain, missing=(median - origin) * gain)
        logs = Compand(centred, precision)
        low, high, median = simulator.trace([logs], np.stack([low, high, median]))[0]
        return logs, low.astype(np.int64), high, median


class Ordered:
    """Each column for trees, which only compare: saturated at a robust range, counted from 1, and
    shifted down if it is too long.

    In a column with enough gaps to learn from, a missing reading is 0. Elsewhere it counts as the
    median. A category becomes one input per label. The real inputs are the integers themselves.
    """

    def __init__(self, features: Sequence[Feature], readings: Readings) -> None:
        self._columns = tuple(features) * (readings.shape[1] // len(features))
        found = []
        for index, feature in enumerate(self._columns):
            raw = encode([feature], readings[:, [index]])[:, 0]
            fitted = fit_range(feature, raw, logarithms=False)
            found.append((fitted.low, fitted.high, fitted.median, np.sum(raw == MISSING)))
        self._low, self._high, self._median, missing = np.array(found, np.int64).T
        self._is_code = np.array([len(each.categories) > 2 for each in self._columns])
        self._has_gaps = ~self._is_code & (missing >= _FEWEST_GAPS) & (missing < len(readings))
        varies = (self._low < self._high) | self._has_gaps
        if not varies.any():
            raise McutrainError(_NOTHING_VARIES)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know about the scaling."""
        names = {quoted(self._columns[at].name): None for at in np.flatnonzero(self._has_gaps)}
        return (
            (f"The trees learn what a missing reading means in {', '.join(names)}.",)
            if names
            else ()
        )

    def gaps(self, size: int) -> NDArray[np.bool_]:
        """In which of a family's `size` inputs 0 is a missing reading."""
        kept = self._has_gaps[~self._is_code]
        return np.pad(kept, (0, size - len(kept)))

    def scaled(self, raw: Input, bits: int) -> Scaled:
        """Whole numbers that fit stay exact."""
        # One integer is kept free at either end, for a missing reading.
        shift = bit_length((self._high - self._low) // (2**bits - 2))
        missing = np.where(self._has_gaps, 0, (self._median - self._low >> shift) + 1)
        value = Rescale(raw, self._low, self._high, self._low, shift, 1, 0, 1, missing)
        labels = [
            (int(at), code + 1 - int(self._low[at]))
            for at in np.flatnonzero(self._is_code)
            for code in range(len(self._columns[at].categories))
        ]
        kept = np.flatnonzero(~self._is_code) if labels else None
        return Scaled(value, np.ones(1), kept=kept, labels=labels)


@dataclass(frozen=True)
class Pixels:
    """All pixels as unsigned bytes on one scale, whose real values run from 0 to 1.

    Light images are inverted, since kernels skip zeros and convolutions pad with them. A missing
    pixel counts as background. `low` and `high` are raw readings.
    """

    low: int
    high: int
    is_light: bool

    @classmethod
    def of(cls, features: Sequence[Feature], readings: Readings) -> "Pixels":
        """All features must have one exponent and one range (see `with_even_pixels`)."""
        ends = np.array([[features[0].low], [features[0].high]])
        low, high = encode(features[:1], ends)[:, 0].tolist()
        if low == high:
            raise McutrainError("no pixel varies, so there is nothing to learn from.")
        return cls(low, high, bool(2 * np.median(encode(features, readings)) > low + high))

    def scaled(self, raw: Input, bits: int) -> Scaled:
        """A byte holds a pixel, so `bits` plays no part."""
        span = self.high - self.low
        top = min(span, _WHITE)
        if self.is_light:
            value = Rescale(raw, self.low, self.high, offset=self.high, multiplier=-1, missing=0)
            if top < span:
                value = rescale(value, top / span, 0, top)
        else:
            value = rescale(raw, top / span, 0, top, offset=self.low, missing=0)
        return Scaled(value, np.array([1 / top]))


@dataclass(frozen=True, eq=False)
class SharedUnit:
    """All columns with one step, in the unit that they share. A missing reading counts as the mean.

    `headroom` is the share of the whole range to spare on either side.
    """

    low: float
    high: float
    means: Floats
    raw_per_unit: Floats
    headroom: float

    @classmethod
    def of(cls, features: Sequence[Feature], readings: Readings, headroom: float) -> "SharedUnit":
        """The policy for the range that holds every feature's."""
        low, high = min(each.low for each in features), max(each.high for each in features)
        if low == high:
            raise McutrainError(_NOTHING_VARIES)
        known = ~np.isnan(readings)
        means = readings.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        return cls(low, high, means, np.ldexp(1.0, [each.exponent for each in features]), headroom)

    def scaled(self, raw: Input, bits: int) -> Scaled:
        """Whole numbers stay exact."""
        top, span = 2 ** (bits - 1) - 1, self.high - self.low
        is_whole, spare = bool((self.raw_per_unit == 1).all()), span * self.headroom
        if is_whole and self.headroom:
            spare = max(spare, 1)
        per_unit = 2 * top / (span + 2 * spare)
        if is_whole and per_unit > 1:
            per_unit = np.floor(per_unit)
        start = -round(span * per_unit / 2)
        value = rescale(
            raw,
            per_unit / self.raw_per_unit,
            -top,
            top,
            offset=np.rint(self.low * self.raw_per_unit),
            zero_point=start,
            missing=np.rint((self.means - self.low) * per_unit + start).clip(start, -start),
        )
        return Scaled(value, np.full(value.size, 1 / per_unit))


class Centred:
    """Each channel of a series about its median, which a missing reading counts as.

    It is the same at every place in a window, and 0 is what a reset leaves there.
    """

    def __init__(self, features: Sequence[Feature], raw: Ints) -> None:
        ranges = [fit_range(it, raw[:, at], logarithms=False) for at, it in enumerate(features)]
        self._medians = [each.median for each in ranges]
        self._reach = np.array([max(it.high - it.median, it.median - it.low, 1) for it in ranges])

    def scaled(self, raw: Input, bits: int) -> Scaled:
        """`raw` is one reading or a window of them. Real values run from -1 to 1."""
        top = 2 ** (bits - 1) - 1
        value = rescale(raw, top / self._reach, -top, top, offset=self._medians, missing=0)
        return Scaled(value, np.array([1 / top]))
