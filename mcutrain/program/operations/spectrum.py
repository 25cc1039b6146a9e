"""The log power in mel or linear bands, by an exact integer FFT of real data.

A frame is a polynomial, and a bin is its value at a root of unity. Each stage splits every block,
the remainder modulo `z^n - c`, into four of a quarter the length. A block is a row of complex
numbers, except the first, which pairs the real remainders modulo `z^n - 1` and `z^n + 1`. The
conjugate of a block is never computed, and bins stay in the order in which they come out.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from mcutrain.program.operations.value import (
    Floats,
    Ints,
    Value,
    checked_size,
    constants,
    require,
    saturated,
    whole,
    within_limit,
)

LOUDEST = 2**15 - 1
SMALLEST_FRAME, LARGEST_FRAME = 16, 1024
_ROUNDING_ROOM = 0.98  # of the norm. Twiddles and cuts add under 0.1% to it in each stage
_BATCH_POINTS = 2**16  # keeps the simulator's arrays in the cache
_MEL_KNEE_HZ = 700


class Spectrum(Value):
    """For each frame of `length` samples, `stride` apart, the log power in triangular bands.

    A frame gets a Hann window, and zeros up to `points`. `corners` are in 1/256 of a bin: band i
    rises from corner i to corner i + 1, and falls to the next. A result counts `STEPS` for each
    doubling of the power, and `decibels` gives its meaning.

    With `differences`, each sample first loses the one before it in the frame, and saturates at
    `LOUDEST`. That removes any DC offset exactly, and tilts the spectrum up by 6 dB an octave.

    The proof. A frame whose sum of squares is below `4 ** level` is shifted left by
    `FULL_LEVEL - level` after the opening, which brings the norm of all blocks just below 2^30.
    Later stages keep the norm, as each halves its operands. By Parseval's theorem the powers of
    all bins, each cut to 15 bits, then sum to less than 2^30, and so does any band. Every number on
    the way weighs evenly spaced samples by no more than the window does, so the Cauchy-Schwarz
    inequality bounds it. The constructor checks that for each spacing.
    """

    STEPS = 64
    TWIDDLE_BITS = 12  # fewer let strong bins leak into weak ones; more cut the data too short
    ROOT_HALF = 181  # in 256ths
    AMPLITUDE_SHIFT = 15
    LEAST_LEVEL, FULL_LEVEL = 5, 16
    LOGARITHMS = np.rint(STEPS * np.log2(1 + (np.arange(STEPS) + 0.5) / STEPS)).astype(np.int32)

    def __init__(
        self,
        source: Value,
        length: int,
        points: int,
        corners: ArrayLike,
        stride: int = 1,
        differences: bool = False,
    ) -> None:
        self.source, self.differences = source, bool(differences)
        self.points = whole("points", points, SMALLEST_FRAME, LARGEST_FRAME)
        require(self.points.bit_count() == 1, "a spectrum's points must be a power of two.")
        self.length = whole("length", length, self.points // 2, min(self.points, source.size))
        self.stride = whole("stride", stride, 1, max(source.size, self.points))
        self.corners = constants("corners", corners, 0, 128 * self.points)
        self.bands = len(self.corners) - 2
        require(self.bands > 0 and np.diff(self.corners).min() > 0, "corners must rise.")
        require(len(self._bins), "a spectrum's bands hold no bin.")
        self.frames = (source.size - self.length) // self.stride + 1
        peak = saturated(source).magnitude
        if self.differences:
            within_limit("a difference", 2 * peak)
            peak = min(2 * peak, LOUDEST)
        require(peak <= LOUDEST, "a spectrum takes samples of 16 bits.")

        self.radix = 4 if self.points.bit_length() % 2 else 8
        """Of the opening, so that stages of four finish the job."""
        self._window_peak = _ROUNDING_ROOM * 2 ** (30 - self.FULL_LEVEL) / np.sqrt(self.radix / 2)
        hann = np.square(np.sin(np.pi * (np.arange(self.length) + 0.5) / self.length))
        self.window = np.zeros(self.points, np.int32)
        self.window[: self.length] = np.rint(self._window_peak * hann)
        self._prove(peak)
        size = checked_size(self.frames * self.bands)
        octaves = 30 + 2 * int(self._levels(np.int64(self.length * peak**2)) - self.LEAST_LEVEL)
        self.scratch_words = self.points
        super().__init__(np.zeros(size), np.full(size, self.STEPS * octaves))

    def _prove(self, peak: int) -> None:
        window = self.window.astype(np.int64)
        within_limit("a windowed frame", peak * window.reshape(self.radix, -1).sum(axis=0))
        for stage, spacing in enumerate([self.points // self.radix, *self.spacings]):
            norms = np.linalg.norm(window.reshape(-1, spacing), axis=0)
            within_limit("a spectrum", norms * 2.0 ** (self.FULL_LEVEL - stage) / _ROUNDING_ROOM)

    @property
    def spacings(self) -> list[int]:
        """For each stage, the complex numbers from one operand of a butterfly to the next."""
        stages = (self.points // self.radix).bit_length() // 2
        return [4**stage for stage in reversed(range(stages))]

    @cached_property
    def _block_bins(self) -> Ints:
        """One of the bins that each block leads to. A block's first child keeps its bin, so the
        blocks before any stage are every fourth of those after it."""
        bins = np.array([0, 2, 1, 5] if self.radix == 8 else [0, 1])
        for _ in self.spacings:
            count = len(bins)
            children = bins[:, None] + 2 * count * np.array([0, 2, 1, 3])
            children[0] = count * np.array([0, 2, 1, 5])
            bins = children.ravel()
        return bins

    @cached_property
    def twiddles(self) -> Ints:
        """(block, power, cosine and sine) for the complex blocks of each stage in turn."""
        angles = [
            self._block_bins[:: 4 * spacing][1:] * spacing * 2 * np.pi / self.points
            for spacing in self.spacings
        ]
        powers = np.concatenate(angles)[:, None] * np.arange(1, 4)
        turned = np.stack([np.cos(powers), np.sin(powers)], axis=2)
        rounded: Ints = np.rint(turned * 2**self.TWIDDLE_BITS).astype(np.int32)
        return rounded

    @cached_property
    def _bins(self) -> Ints:
        return np.arange(self.corners[0] // 256 + 1, -(-self.corners[-1] // 256))

    @cached_property
    def places(self) -> Ints:
        """Where the last stage leaves each bin that lies between the outer corners."""
        folded = np.minimum(self._block_bins, self.points - self._block_bins)
        places: Ints = np.argsort(folded)[self._bins]
        return places

    @cached_property
    def counts(self) -> Ints:
        """The bins from each corner to the next."""
        return np.diff(np.searchsorted(256 * self._bins, self.corners))

    @cached_property
    def weights(self) -> Ints:
        """The 256ths of each bin that go to the rising band. The falling one has the rest."""
        starts = self.corners[:-1].repeat(self.counts)
        widths = np.diff(self.corners).repeat(self.counts)
        weights: Ints = np.minimum((256 * (256 * self._bins - starts) + widths // 2) // widths, 255)
        return weights

    def decibels(self, results: ArrayLike) -> Floats:
        """Results as `10 log10(sum(triangle * abs(rfft(hann * frame)) ** 2))`."""
        shift = self.FULL_LEVEL - self.LEAST_LEVEL - len(self.spacings) - self.AMPLITUDE_SHIFT
        octaves = np.asarray(results) / self.STEPS - 2 * (shift + np.log2(self._window_peak))
        decibels: Floats = octaves * 10 * np.log10(2)
        return decibels

    def compute(self, *operands: Ints) -> Ints:
        rows = operands[0].shape[1]
        frames = sliding_window_view(operands[0], self.length, axis=0)[:: self.stride]
        results = np.empty((self.frames, self.bands, rows), np.int32)
        for some_frames, some_rows in _batches(self.frames, rows, _BATCH_POINTS // self.points):
            batch = frames[some_frames, some_rows]
            samples = np.zeros((self.points, *batch.shape[:2]), np.int32)
            samples[: self.length] = batch.transpose(2, 0, 1)
            if self.differences:
                samples[1 : self.length] = np.diff(samples[: self.length], axis=0)
                samples[0] = 0
                samples.clip(-LOUDEST, LOUDEST, out=samples)
            found = self._log_powers(samples.reshape(self.points, -1))
            results[some_frames, :, some_rows] = found.reshape(-1, *batch.shape[:2]).swapaxes(0, 1)
        return results.reshape(self.size, rows)

    def _levels(self, energies: ArrayLike) -> Ints:
        levels: Ints = np.maximum((np.frexp(energies)[1] + 1) >> 1, self.LEAST_LEVEL)
        return levels

    def _log_powers(self, samples: Ints) -> Ints:
        """(band, frame) from (point, frame)."""
        levels = self._levels(np.square(samples).sum(axis=0, dtype=np.int64))
        blocks = self._opening(samples * self.window[:, None])
        blocks <<= np.maximum(self.FULL_LEVEL - levels, 0)
        blocks >>= np.maximum(levels - self.FULL_LEVEL, 0)
        twiddles = self.twiddles
        for _ in self.spacings:
            count = len(blocks) - 1
            blocks, twiddles = self._stage(blocks, twiddles[:count]), twiddles[count:]
        bins = (blocks[self.places, :, 0] + (1 << self.AMPLITUDE_SHIFT - 1)) >> self.AMPLITUDE_SHIFT
        powers = (np.square(bins[:, 0]) + np.square(bins[:, 1])).astype(np.float64)
        totals, weighted = np.split((self._segments @ powers).astype(np.int64), 2)
        rising = weighted >> 8
        mantissas, exponents = np.frexp(rising[:-1] + (totals - rising)[1:] + 1)
        octaves = exponents - 1 + 2 * (levels - self.LEAST_LEVEL)
        steps = (mantissas * 2 * self.STEPS).astype(np.intp) - self.STEPS
        results: Ints = self.STEPS * octaves + self.LOGARITHMS[steps]
        return results

    @cached_property
    def _segments(self) -> Floats:
        """Rows that sum the bins between two corners, and then rows that weigh them. A float64
        holds those sums exactly."""
        members = np.eye(len(self.counts)).repeat(self.counts, axis=1)
        return np.vstack([members, members * self.weights])

    def _opening(self, windowed: Ints) -> Ints:
        """(block, real and imaginary, place, frame)."""
        early, late = windowed.reshape(2, self.radix // 2, -1, windowed.shape[1])
        sums, differences = early + late, early - late
        if self.radix == 8:
            return self._real_butterfly(sums, differences)
        return np.array([[sums[0] + sums[1], sums[0] - sums[1]], differences])

    def _real_butterfly(self, sums: Ints, differences: Ints) -> Ints:
        even, odd = sums[0] + sums[2], sums[1] + sums[3]
        a, b, c, d = differences
        real, imaginary = ((b - d) >> 8) * self.ROOT_HALF, ((b + d) >> 8) * self.ROOT_HALF
        return np.array(
            [
                [even + odd, even - odd],
                [sums[0] - sums[2], sums[1] - sums[3]],
                [a + real, c + imaginary],
                [a - real, c - imaginary],
            ]
        )

    def _stage(self, blocks: Ints, twiddles: Ints) -> Ints:
        count, _, length, frames = blocks.shape
        legs = blocks.reshape(count, 2, 4, -1)
        children = np.empty((count, 4, 2, legs.shape[3]), np.int32)
        children[0] = self._real_butterfly(*(legs[0] >> 1))

        real, imaginary = (legs[1:, :, 1:] >> self.TWIDDLE_BITS + 1).swapaxes(0, 1)
        cosine, sine = twiddles[..., :1], twiddles[..., 1:]
        b_real, c_real, d_real = (real * cosine - imaginary * sine).swapaxes(0, 1)
        b_imaginary, c_imaginary, d_imaginary = (real * sine + imaginary * cosine).swapaxes(0, 1)
        a_real, a_imaginary = (legs[1:, :, 0] >> 1).swapaxes(0, 1)
        for child, part, left, right in (
            (0, 0, a_real + c_real, b_real + d_real),
            (0, 1, a_imaginary + c_imaginary, b_imaginary + d_imaginary),
            (2, 0, a_real - c_real, d_imaginary - b_imaginary),
            (2, 1, a_imaginary - c_imaginary, b_real - d_real),
        ):
            np.add(left, right, out=children[1:, child, part])
            np.subtract(left, right, out=children[1:, child + 1, part])
        return children.reshape(4 * count, 2, length // 4, frames)


def _batches(frames: int, rows: int, most: int) -> Iterator[tuple[slice, slice]]:
    together = max(most // max(rows, 1), 1)
    for frame in range(0, frames, together):
        for row in range(0, rows, most):
            yield slice(frame, frame + together), slice(row, row + most)


def linear_corners(points: int, bands: int) -> Ints:
    """Bands of one width, from 0 to half the sample rate."""
    return np.linspace(0, 128 * points, bands + 2).round().astype(np.int64)


def mel_corners(points: int, bands: int, rate_hz: float, low_hz: float, high_hz: float) -> Ints:
    """Bands of one width on the mel scale, as HTK defines it."""
    corners_hz = np.geomspace(low_hz + _MEL_KNEE_HZ, high_hz + _MEL_KNEE_HZ, bands + 2)
    corners: Ints = np.rint((corners_hz - _MEL_KNEE_HZ) * 256 * points / rate_hz).astype(np.int64)
    return corners
