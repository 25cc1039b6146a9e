"""The integer spectrum, against numpy's FFT and against its own bounds."""

import numpy as np
import pytest

from benchmarks.rigs.spectra import float_decibels, hard_frames, spectrum_of
from mcutrain.errors import McutrainError
from mcutrain.program import simulator
from mcutrain.program.operations import LIMIT, Input, Rescale, Spectrum
from mcutrain.program.operations.spectrum import linear_corners, mel_corners

SHAPES = [(16, 16), (17, 32), (64, 64), (100, 128), (240, 256), (480, 512), (1024, 1024)]


@pytest.mark.parametrize(("length", "points"), SHAPES)
@pytest.mark.parametrize("level", [20, 1000, 32767])
def test_bands_of_noise_are_those_of_a_float_fft(length, points, level):
    spectrum = spectrum_of(length, points, mel_corners(points, points // 16, 8000, 100, 3900))
    frames = np.random.default_rng(0).integers(-level, level + 1, (20, length))
    found = spectrum.decibels(simulator.trace([spectrum], frames)[0])
    assert np.abs(found - float_decibels(spectrum, frames)).max() < 0.15


@pytest.mark.parametrize(("length", "points"), SHAPES)
def test_the_hardest_frames_stay_within_the_proof(length, points, monkeypatch):
    spectrum, stage, norms = (
        spectrum_of(length, points, linear_corners(points, 4)),
        Spectrum._stage,
        [],
    )

    def watched(self, blocks, twiddles):
        children = stage(self, blocks, twiddles)
        assert max(np.abs(blocks).max(), np.abs(children).max()) <= LIMIT
        norms.append(np.sqrt(np.square(children[1:].astype(float)).sum(axis=(0, 1, 2))).max())
        return children

    monkeypatch.setattr(Spectrum, "_stage", watched)
    frames = hard_frames(length, points)
    found = simulator.trace([spectrum], frames)[0]
    assert 0.9 * LIMIT < max(norms) < LIMIT
    assert found.min() >= 0 and found.max() <= spectrum.bounds.high[0]
    due = float_decibels(spectrum, frames)
    is_strong = due > np.maximum(due.max(axis=1, keepdims=True) - 20, 80)
    assert np.median(np.abs(spectrum.decibels(found) - due)[is_strong]) < 0.05


def test_each_frame_of_a_long_source_is_a_spectrum_of_its_own():
    samples = np.random.default_rng(0).integers(-999, 999, (3, 150))
    corners = linear_corners(64, 5)
    framed = Spectrum(Rescale(Input(150), -999, 999), 60, 64, corners, stride=40)
    alone = spectrum_of(60, 64, corners)
    due = [simulator.trace([alone], samples[:, at : at + 60])[0] for at in (0, 40, 80)]
    assert np.array_equal(simulator.trace([framed], samples)[0], np.hstack(due))


def test_differences_take_no_notice_of_an_offset():
    plain = spectrum_of(60, 64, linear_corners(64, 5))
    samples = np.random.default_rng(0).integers(-99, 99, (3, 60))
    due = simulator.trace([plain], np.diff(samples, prepend=samples[:, :1]))[0]
    found = simulator.trace([plain.replace(differences=True)], samples + 20_000)[0]
    assert np.array_equal(found, due)


@pytest.mark.parametrize(
    ("peak", "length", "points", "corners"),
    [
        (40000, 64, 64, [0, 999, 2000]),
        (99, 48, 48, [0, 999, 2000]),
        (99, 20, 64, [0, 999, 2000]),
        (99, 64, 64, [0, 999, 999]),
        (99, 64, 64, [0, 999, 9000]),
        (99, 64, 64, [1, 2, 3]),
    ],
)
def test_a_malformed_spectrum_is_refused(peak, length, points, corners):
    with pytest.raises(McutrainError):
        Spectrum(Rescale(Input(64), -peak, peak), length, points, corners)
