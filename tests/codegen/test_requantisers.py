"""Every form that the search says fits gives the operation's own outputs."""

import numpy as np
import pytest

from mcutrain.codegen.c.kernels import requantisers
from mcutrain.codegen.c.kernels.requantisers import Staircase
from mcutrain.program import fixedpoint
from mcutrain.program.operations import Input, Requantise, Rescale

CHANNELS = 24
WORD = 2**32 - 1


def random_step(seed):
    """Ordinary scales beside huge and tiny ones, and sums that reach all, some or no steps."""
    rng = np.random.default_rng(seed)
    ends = np.sort(rng.normal(0, 1, (2, CHANNELS)) * 10 ** rng.uniform(1, 6.5, CHANNELS), axis=0)
    sums = Rescale(Input(CHANNELS), *ends.round())
    if seed % 5 == 4:
        return fixedpoint.rescale(sums, 10 ** rng.uniform(-4, 0, CHANNELS), 0, 255)
    shifts = rng.integers(*[(-12, -5), (-30, 3)][seed % 2], CHANNELS)
    zero_point, low, high = [(0, 0, 255), (131, 0, 255), (-7, -128, 127), (9, 9, 200)][seed % 5]
    return Requantise(sums, rng.integers(2**30, 2**31, CHANNELS), shifts, zero_point, low, high)


def outputs(form, stairs, sums):
    """What the instructions of a form compute."""
    a = sums - form.start[:, None]
    high, low, addend = (each[:, None] for each in (form.high, form.low, form.addend))
    if form.name == "mended":
        y = (a * high & WORD) >> 24
        y += (y * low + addend - (a << form.shift) & WORD) >> 31
    else:
        y = (a * high + ((a * low + addend & WORD) >> form.shift) & WORD) >> 24
    return np.where(
        a < 0, stairs.low, np.where(a >= form.limit[:, None], stairs.high, stairs.low + y)
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_form_is_exact_on_each_channel_that_it_fits(seed):
    step, rng = random_step(seed), np.random.default_rng(seed)
    whole = Staircase.of(step, step.source.bounds)
    for stairs in (whole, *whole.sides()):
        low, high = stairs.sums.low[:, None], stairs.sums.high[:, None]
        anywhere = low + (rng.random((CHANNELS, 300)) * (high - low)).astype(int)
        sums = np.hstack([low, high, stairs.steps, stairs.steps - 1, anywhere]).clip(low, high)
        wanted = step.compute(sums.astype(np.int32))
        for form in requantisers.forms(stairs):
            held = form.fits & (low <= high).ravel()
            assert np.array_equal(outputs(form, stairs, sums)[held], wanted[held]), form.name


def test_each_side_of_an_ordinary_layer_has_a_form():
    rng = np.random.default_rng(0)
    sums = Rescale(Input(64), -(2**20), 2**20)
    for zero_point in (0, 131):
        multipliers, shifts = rng.integers(2**30, 2**31, 64), rng.integers(-10, -6, 64)
        step = Requantise(sums, multipliers, shifts, zero_point, 0, 255)
        assert all(map(requantisers.cheapest, Staircase.of(step, sums.bounds).sides()))


def test_outputs_that_fall_or_are_wider_than_a_byte_are_no_staircase():
    sums = Rescale(Input(1), -900, 900)
    assert Staircase.of(Rescale(sums, -99, 99, multiplier=-1), sums.bounds) is None
    assert Staircase.of(Rescale(sums, 0, 256), sums.bounds) is None
