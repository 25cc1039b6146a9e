"""The backgrounds that training makes for itself: hiss, rumble, hum and babble."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Signal = NDArray[np.float32]

_SECONDS = 20  # of each loop: too long for the network to learn by heart
_SLOPES = (0, 0, 0.5, 1, 1.5, 2)  # of the power against frequency: white, twice, to brown
_KNEE_HZ = 60  # below it no noise grows further, or rumble would be all of its power
_MAINS_HZ, _HARMONICS = (50, 60), 30  # a buzz fades out below 2 kHz
_VOICES = (4, 6, 10)  # of a babble; among fewer, single words stand out


class Noises:
    """Long loops, each with an RMS of 1. A babble is made of `words` played backwards, so that it
    holds none of them. `recorded` are the user's own backgrounds."""

    def __init__(
        self,
        rate: int,
        words: Sequence[Signal],
        recorded: Sequence[Signal],
        rng: np.random.Generator,
    ) -> None:
        self._rng, length = rng, _SECONDS * rate
        frequencies = np.fft.rfftfreq(length, 1 / rate).clip(_KNEE_HZ)
        white = np.fft.rfft(rng.standard_normal((len(_SLOPES), length)))
        loops = list(np.fft.irfft(white / frequencies ** (np.array(_SLOPES)[:, None] / 2), length))
        loops += [self._hum(hertz, rate) + normalised(loops[2]) / 10 for hertz in _MAINS_HZ]
        for voices in _VOICES if words else ():
            loops.append(np.sum([self._joined(words, length) for _ in range(voices)], 0)[::-1])
        loops += [self._joined(recorded, length) for _ in _VOICES if recorded]
        self._loops = [normalised(loop) for loop in loops]

    def draw(self, length: int) -> Signal:
        """A stretch of one of them."""
        loop = self._loops[self._rng.integers(len(self._loops))]
        return looped(loop, int(self._rng.integers(len(loop))), length)

    def hiss(self, length: int) -> Signal:
        """A stretch of white noise, such as every microphone has."""
        return looped(self._loops[0], int(self._rng.integers(len(self._loops[0]))), length)

    def _hum(self, hertz: int, rate: int) -> Signal:
        spectrum = np.zeros(rate // 2 + 1, np.complex128)
        harmonics = spectrum[hertz::hertz][:_HARMONICS]
        phases = np.exp(2j * np.pi * self._rng.random(len(harmonics)))
        harmonics[:] = phases * self._rng.random(len(harmonics)) / np.arange(1, len(harmonics) + 1)
        return normalised(np.tile(np.fft.irfft(spectrum, rate), _SECONDS))

    def _joined(self, sounds: Sequence[Signal], length: int) -> Signal:
        parts: list[Signal] = []
        while sum(map(len, parts)) < length:
            sound = sounds[int(self._rng.integers(len(sounds)))]
            start = self._rng.integers(max(len(sound) - length // 4, 1))
            parts.append(normalised(sound[start : start + length // 4]))
        return np.concatenate(parts)[:length]


def looped(sound: Signal, start: int, length: int) -> Signal:
    """So many samples from `start` on, going round as often as it takes."""
    if start + length <= len(sound):
        return sound[start : start + length]
    return np.resize(np.roll(sound, -start), length)


def rms(sound: NDArray[Any]) -> float:
    """Without the DC offset, and never 0."""
    return max(float(np.std(sound, dtype=np.float32)), 1e-3)


def normalised(sound: NDArray[Any]) -> Signal:
    """With a mean of 0 and an RMS of 1."""
    floats = sound.astype(np.float32)
    floats -= floats.mean()
    floats /= rms(floats)
    return floats
