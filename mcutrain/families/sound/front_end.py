"""From samples to levels: each band's log power in each frame, as a byte."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mcutrain.data.sound.clips import FULL_SCALE, Samples
from mcutrain.program import simulator
from mcutrain.program.operations import LIMIT, Every, Input, Rescale, Spectrum, Value, Window
from mcutrain.program.operations.spectrum import (
    LARGEST_FRAME,
    SMALLEST_FRAME,
    linear_corners,
    mel_corners,
)

Levels = NDArray[np.uint8]
FRAMES_PER_S = 50  # half the usual rate for speech, which halves the cycles and still shows a word
_LEVEL_SHIFT = 4  # steps of 0.75 dB, so that all that 16 bits can hold fits a byte
DECIBELS_PER_LEVEL = 10 * np.log10(2) * 2**_LEVEL_SHIFT / Spectrum.STEPS

_FRAME_S = 0.032  # several periods of a voice, yet shorter than a phoneme
_LOWEST_SHARE, _HIGHEST_SHARE = 0.008, 0.475  # of the rate; above that, resamplers differ


@dataclass(frozen=True)
class FrontEnd:
    """Frames of `bands` levels, 20 ms apart, of which a window holds `frames`."""

    rate: int
    frames: int
    bands: int
    spacing: str = "mel"

    @property
    def points(self) -> int:
        """Of the FFT."""
        points = 2 ** round(np.log2(_FRAME_S * self.rate))
        return int(np.clip(points, SMALLEST_FRAME, LARGEST_FRAME))

    @property
    def length(self) -> int:
        """The samples of a frame. The kernels take them eight at a time."""
        return self.points * 15 // 128 * 8

    @property
    def stride(self) -> int:
        """The samples from one frame to the next."""
        return round(self.rate / FRAMES_PER_S)

    @property
    def window(self) -> int:
        """The samples of a window."""
        return self.samples_of(self.frames)

    def samples_of(self, frames: int) -> int:
        """The samples that so many frames cover."""
        return self.length + (frames - 1) * self.stride

    @staticmethod
    def scaled(count: int) -> Rescale:
        """`count` raw samples, held to 16 bits."""
        return Rescale(Input(count), -FULL_SCALE, FULL_SCALE - 1).labelled("samples")

    def levels(self, samples: Value) -> Value:
        """Of each whole frame of the samples, oldest first. Differences remove the DC offset."""
        corners = linear_corners(self.points, self.bands)
        if self.spacing == "mel":
            ends_hz = _LOWEST_SHARE * self.rate, _HIGHEST_SHARE * self.rate
            corners = mel_corners(self.points, self.bands, self.rate, *ends_hz)
        spectrum = Spectrum(samples, self.length, self.points, corners, self.stride, True)
        return Rescale(spectrum, 0, LIMIT, shift=_LEVEL_SHIFT).labelled("levels")

    def pushed(self, hop: int) -> Value:
        """A push's window of levels. Each frame is computed once, as its last sample comes."""
        frame = Every(Window(self.scaled(1), self.length).labelled("frame"), self.stride)
        recent = Window(self.levels(frame), self.frames).labelled("recent levels")
        return Every(recent, hop) if hop > self.stride else recent

    def computed(self, rows: NDArray[np.generic]) -> Levels:
        """(row, frame, band) for rows of samples, as a device finds them."""
        count = rows.shape[1]
        if count not in self._steps:
            self._steps[count] = self.levels(self.scaled(count))
        levels = simulator.trace([self._steps[count]], rows)[0]
        return levels.astype(np.uint8).reshape(len(rows), -1, self.bands)

    def along(self, samples: Samples) -> Levels:
        """(frame, band) for a clip of any length."""
        count, rows = (len(samples) - self.length) // self.stride + 1, self.frames
        padded = np.pad(samples, (0, rows * self.stride))
        windows = sliding_window_view(padded, self.window)[:: rows * self.stride]
        return self.computed(windows).reshape(-1, self.bands)[:count]

    @cached_property
    def _steps(self) -> dict[int, Value]:
        return {}
