"""Window features, beside their definitions in plain Python."""

import numpy as np
import pytest

from mcutrain.program import simulator
from mcutrain.program.operations import FilterBank, Input, Rescale, Summary


def computed(build, windows, top):
    value = build(Rescale(Input(windows[0].size), -top, top))
    found = simulator.trace([value], windows.reshape(len(windows), -1))[0]
    assert (found >= value.bounds.low).all()
    assert (found <= value.bounds.high).all()
    return found


def random_windows(length, top):
    windows = np.random.default_rng(0).integers(-top, top + 1, (12, length, 2))
    windows[:6] = np.where(windows[:6] > 0, top, -top)
    windows[0] = top
    return windows


@pytest.mark.parametrize(("length", "octaves", "top"), [(16, 2, 2047), (37, 3, 32767), (2, 1, 9)])
def test_a_summary_holds_the_statistics_that_it_names(length, octaves, top):
    windows = random_windows(length, top)
    found = computed(lambda source: Summary(source, 2, octaves), windows, top)
    total, spread, rise, fall, *rest = found.reshape(12, -1, 2).swapaxes(0, 1)
    mean = windows.max(axis=1) - rise
    assert np.array_equal([total, fall], [windows.sum(axis=1), mean - windows.min(axis=1)])
    assert mean == pytest.approx(windows.mean(axis=1), abs=1 + top / 500)
    assert np.array_equal(spread, np.abs(windows - mean[:, None]).sum(axis=1))
    paired = windows[:, length % 2**octaves :]
    for octave in range(octaves):
        halves = paired.reshape(12, -1, 2, 2**octave, 2).sum(axis=3)
        assert np.array_equal(rest[octave], np.abs(np.diff(halves, axis=2)).sum(axis=(1, 2)))
    course = paired.reshape(12, -1, 2**octaves, 2).sum(axis=2)
    assert np.array_equal(rest[octaves:], course.swapaxes(0, 1))


@pytest.mark.parametrize("top", [2047, 40_000])
def test_a_filter_bank_counts_responses_and_slides_along(top):
    filters = ([0, 1, 1, 1], [1, 3, 3, 2], [[0, 1, 2], [2, 4, 8], [0, 5, 6], [6, 7, 8]])
    thresholds = np.array([[-1, 0], [0, 5], [-4, 9], [-12, 11]]) * top
    kinds = ([0, 0, 1, 0], [0, 1, 0, 4], [0, 0, 1, 5])  # smooths, and the responses skipped
    windows = random_windows(34, top)

    def counts(windows, slide=0):
        return computed(
            lambda it: FilterBank(it, 2, *filters, thresholds, slide, *kinds), windows, top
        )

    expected = []
    for column, dilation, peaks, levels, smooths, oldest, newest in zip(
        *filters, thresholds, *kinds, strict=True
    ):
        kernel = np.zeros(8 * dilation + 1, int)
        kernel[::dilation] = -1 if smooths else np.where(np.isin(range(9), peaks), 2, -1)
        responses = np.array([np.correlate(window[:, column], kernel) for window in windows])
        responses = responses[:, oldest : responses.shape[1] - newest]
        expected += [(responses > level).sum(axis=1) for level in levels]
    assert np.array_equal(counts(windows).T, expected)
    assert np.array_equal(counts(windows, 7), counts(windows[:, 7:]) - counts(windows[:, :-7]))
