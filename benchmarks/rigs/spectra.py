"""A spectrum on its own: its float64 reference, and the frames that strain it most."""

import numpy as np

from mcutrain.program.operations import Input, Rescale, Spectrum
from mcutrain.program.operations.spectrum import LOUDEST


def spectrum_of(length, points, corners, frames=1):
    """Of frames that start one sample apart."""
    samples = Rescale(Input(length + frames - 1), -LOUDEST, LOUDEST)
    return Spectrum(samples, length, points, corners)


def float_decibels(spectrum, frames):
    """What `Spectrum.decibels` stands for."""
    hann = 0.5 - 0.5 * np.cos(2 * np.pi * (np.arange(spectrum.length) + 0.5) / spectrum.length)
    powers = np.square(np.abs(np.fft.rfft(frames * hann, spectrum.points)))
    bins, corners = np.arange(powers.shape[1]), spectrum.corners / 256
    triangles = [np.interp(bins, corners[at : at + 3], [0, 1, 0]) for at in range(spectrum.bands)]
    return 10 * np.log10(powers @ np.transpose(triangles) + 1e-9)


def hard_frames(length, points):
    """Silence, both rails, square waves, noise at each level, and clicks and tone bursts whose
    energy is just below a step of the scaling."""
    rng, times = np.random.default_rng(0), np.arange(length)
    tones = [np.cos(2 * np.pi * times * part / 16) for part in (0, 1, 2, 2.7, 4, 8)]
    bursts = [tone * np.hanning(length) ** power for tone in tones for power in (1, 8)]
    bursts += [times == length // 2 + late for late in (0, 1)]
    frames = [np.full(length, rail) for rail in (0, 1, LOUDEST, -LOUDEST)]
    frames += [np.sign(tone) * LOUDEST for tone in tones]
    frames += [rng.integers(-(2**bits), 2**bits, length) for bits in range(16)]
    frames += [each / np.linalg.norm(each) * (2**15 - 1) for each in bursts]
    return np.array(frames).astype(np.int32).clip(-LOUDEST, LOUDEST)
