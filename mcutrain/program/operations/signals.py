"""Features of a window of readings, which has `channels` values for each and the oldest first."""

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.program.operations.value import (
    Ints,
    Value,
    checked_size,
    constants,
    require,
    saturated,
    whole,
    within_limit,
)

TAPS = 9
_PRODUCT_BITS = 29
_INT16_MAX = 2**15 - 1


def _length(source: Value, channels: int) -> int:
    require(source.size % channels == 0, "the channels do not divide the window.")
    return source.size // channels


class Summary(Value):
    """Statistics of each channel, as rows of `channels` numbers. With

        mean = clamp((sum * reciprocal + (1 << shift >> 1)) >> shift, min, max)

    the rows are: the sum; the sum of |x - mean|; max - mean; mean - min; a row for each of the
    `octaves` of the Haar wavelet, finest first; and the course that the last octave leaves.

    An octave replaces each pair of values by their sum, and its row adds up their distances. The
    wavelet skips the oldest readings that do not make a whole segment of `2 ** octaves`.
    """

    MOMENTS = 4

    def __init__(self, source: Value, channels: int, octaves: int) -> None:
        self.source = source
        self.channels = whole("channels", channels, 1, source.size)
        self.length = _length(source, self.channels)
        self.octaves = whole("octaves", octaves, 1, self.length.bit_length() - 1)
        self.segments, self.skipped = divmod(self.length, 1 << self.octaves)
        bounds = saturated(source).per_channel(self.channels)
        span, peak = bounds.high - bounds.low, self.length * bounds.magnitude
        self.shift = max(_PRODUCT_BITS - bounds.magnitude.bit_length(), 0)
        self.reciprocal = round(2**self.shift / self.length)
        while self.shift and self.reciprocal % 2 == 0:
            self.reciprocal, self.shift = self.reciprocal // 2, self.shift - 1
        within_limit("a summary", 2 * peak, peak * self.reciprocal + (1 << self.shift >> 1))
        zero, pairs = np.zeros_like(span), self.segments << self.octaves >> 1
        low = [bounds.low * self.length, *[zero] * (3 + self.octaves)]
        high = [bounds.high * self.length, span * self.length, span, span]
        high += [span * pairs] * self.octaves
        low += [bounds.low << self.octaves] * self.segments
        high += [bounds.high << self.octaves] * self.segments
        super().__init__(np.concatenate(low), np.concatenate(high))

    def compute(self, *operands: Ints) -> Ints:
        window = operands[0].reshape(self.length, self.channels, -1)
        total, least, most = window.sum(axis=0, dtype=np.int32), window.min(0), window.max(0)
        mean = ((total * self.reciprocal + (1 << self.shift >> 1)) >> self.shift).clip(least, most)
        rows = [total, np.abs(window - mean).sum(axis=0, dtype=np.int32), most - mean, mean - least]
        course = window[self.skipped :]
        for _ in range(self.octaves):
            rows.append(np.abs(course[::2] - course[1::2]).sum(axis=0, dtype=np.int32))
            course = course[::2] + course[1::2]
        return np.concatenate([*rows, *course])


class FilterBank(Value):
    """For each filter and each of its `thresholds`, how many of its responses exceed that.

    Filter i reads nine taps of channel `columns[i]`, `dilations[i]` readings apart. Its response is
    three times the sum of the three taps `peaks[i]`, less the sum of all nine, wherever the taps
    fit in the window. These are the filters of MiniRocket (Dempster, Schmidt and Webb, 2021).
    A filter with `smooths[i]` leaves out the first term, and so follows the channel's level. The
    first `skip_oldest[i]` and last `skip_newest[i]` responses are not counted.

    With `slide`, the source is so many readings longer than the window, and the result is what the
    counts gain as the window moves from its start to its end. Only the two ends are filtered.
    """

    def __init__(
        self,
        source: Value,
        channels: int,
        columns: ArrayLike,
        dilations: ArrayLike,
        peaks: ArrayLike,
        thresholds: ArrayLike,
        slide: int = 0,
        smooths: ArrayLike = 0,
        skip_oldest: ArrayLike = 0,
        skip_newest: ArrayLike = 0,
    ) -> None:
        self.source = source
        self.channels = whole("channels", channels, 1, source.size)
        self.slide = whole("slide", slide, 0, _length(source, self.channels) - TAPS)
        self.length = _length(source, self.channels) - self.slide
        self.columns = constants("columns", columns, 0, self.channels - 1)
        self.dilations = constants("dilations", dilations, 1, (self.length - 1) // (TAPS - 1))
        self.peaks = constants("peaks", peaks, 0, TAPS - 1, dimensions=2)
        self.thresholds = constants("thresholds", thresholds, dimensions=2)
        counts = {len(each) for each in (self.columns, self.dilations, self.peaks, self.thresholds)}
        require(len(counts) == 1 and self.peaks.shape[1] == 3, "a filter lacks a constant.")
        require(np.diff(self.peaks).min() > 0, "a filter's peaks must be in rising order.")
        within_limit("a filter's response", 2 * TAPS * saturated(source).magnitude)
        self.smooths = self._for_each_filter("smooths", smooths, 1)
        self.skip_oldest = self._for_each_filter("skip_oldest", skip_oldest, self.length)
        self.skip_newest = self._for_each_filter("skip_newest", skip_newest, self.length)
        skipped = self.skip_oldest + self.skip_newest
        self.positions = self.length - (TAPS - 1) * self.dilations - skipped
        require(self.positions.min() > 0, "a filter skips all of its responses.")
        size = checked_size(self.thresholds.size)
        if self.slide:
            super().__init__(np.full(size, -self.slide), np.full(size, self.slide))
        else:
            super().__init__(np.zeros(size), np.full(size, self.positions.max()))

    def _for_each_filter(self, name: str, given: ArrayLike, most: int) -> Ints:
        numbers = constants(name, given, 0, most)
        require(len(numbers) in (1, len(self.columns)), "a filter lacks a constant.")
        return np.resize(numbers, len(self.columns))

    def compute(self, *operands: Ints) -> Ints:
        # A response is twice three taps less six, and sums that wrap on the way do no harm.
        is_narrow = (
            max(12 * self.source.bounds.magnitude, np.abs(self.thresholds).max()) <= _INT16_MAX
        )
        window = operands[0].reshape(self.length + self.slide, self.channels, -1).swapaxes(0, 1)
        signals: Ints = window.astype(np.int16 if is_narrow else np.int32, order="C")
        counts = np.empty((*self.thresholds.shape, signals.shape[2]), np.int32)
        # Filters of one column and dilation share the sum of all their taps.
        for column, dilation in set(zip(self.columns, self.dilations, strict=True)):
            places = len(signals[column]) - (TAPS - 1) * dilation
            taps = [signals[column, tap * dilation :][:places] for tap in range(TAPS)]
            total = sum(taps[1:], taps[0])
            sharing = (self.columns == column) & (self.dilations == dilation)
            for index in np.flatnonzero(sharing).tolist():
                start = self.skip_oldest[index]
                stop = start + self.positions[index]
                if self.slide:
                    counts[index] = self._counts(index, taps, total, slice(stop, stop + self.slide))
                    counts[index] -= self._counts(
                        index, taps, total, slice(start, start + self.slide)
                    )
                else:
                    counts[index] = self._counts(index, taps, total, slice(start, stop))
        return counts.reshape(self.size, -1)

    def _counts(self, index: int, taps: list[Ints], total: Ints, places: slice) -> list[Ints]:
        """One filter's counts over the responses whose first taps are at `places`."""
        if self.smooths[index]:
            responses = -total[places]
        else:
            a, b, c = (taps[tap][places] for tap in self.peaks[index])
            responses = 3 * (a + b + c) - total[places]
        levels = self.thresholds[index].tolist()
        return [(responses > level).sum(axis=0, dtype=np.int32) for level in levels]
