"""The steps of a requantiser, and the Cortex-M4's line through them, in plain arithmetic."""

import numpy as np
import pytest

from mcutrain.codegen.c.kernels.armv7em.scaler import Requantiser
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.c.kernels.requantisers import Staircase
from mcutrain.codegen.spelling import UINT8
from mcutrain.program import fixedpoint
from mcutrain.program.operations import Dense, Input, Requantise, Rescale

CHANNELS = 24


def random_layer(seed):
    """Ordinary scales beside huge and tiny ones, and sums that reach all, some or no steps."""
    rng = np.random.default_rng(seed)
    ends = np.sort(rng.normal(0, 1, (2, CHANNELS)) * 10 ** rng.uniform(1, 6.3, CHANNELS), axis=0)
    sums = Dense(Rescale(Input(CHANNELS), *ends.round()), np.eye(CHANNELS), 77)
    if seed % 5 == 4:
        step = fixedpoint.rescale(sums, 10 ** rng.uniform(-3, 0, CHANNELS), 0, 255)
    else:
        shifts = rng.integers(*[(-12, -5), (-20, 3)][seed % 2], CHANNELS)
        ends = [(0, 0, 255), (131, 0, 255), (-7, -128, 127), (9, 9, 200)][seed % 5]
        step = Requantise(sums, rng.integers(2**30, 2**31, CHANNELS), shifts, *ends)
    return Layer.of("layer", sums, step, (UINT8, UINT8), 1.0), step


def scaled(scaler, layer, sums):
    """What the instructions compute."""
    constants = {name: each[:, None] for name, each in scaler.constants.items()}
    a = 256 * (sums + (scaler.start - layer.bias)[:, None])
    h = (a * constants["multiplier"] >> 32) + constants["addend"]
    h -= np.where(a < 0, constants.get("dip", 0), 0)
    assert max(np.abs(a).max(), np.abs(h).max()) < 2**31
    ends = scaler.saturation
    least = -(2 ** (ends.bits - 1)) if ends.is_signed else 0
    y = (h >> constants.get("shift", scaler.shift)).clip(least, least + 2**ends.bits - 1)
    return y.clip(ends.floor, ends.ceiling)


@pytest.mark.parametrize("seed", range(30))
def test_a_scaler_is_exact_at_the_ends_and_on_both_sides_of_every_step(seed):
    layer, step = random_layer(seed)
    steps = Staircase.of(step, layer.sums).steps
    low, high = layer.sums.low[:, None], layer.sums.high[:, None]
    near_zero = np.tile(np.arange(-40, 40), (CHANNELS, 1))
    sums = np.hstack([low, high, steps, steps - 1, near_zero]).clip(low, high)
    wanted = step.compute(sums.astype(np.int32))
    assert np.array_equal(scaled(Requantiser.of(layer), layer, sums), wanted)
    low_bytes = np.arange(CHANNELS) * 11 - 128
    if tied := Requantiser.of(layer, low_bytes):
        assert not np.any((tied.start - low_bytes) % 256)
        assert np.array_equal(scaled(tied, layer, sums), wanted)


def test_a_step_is_the_least_sum_that_gives_its_output():
    sums = Rescale(Input(1), -50, 50)
    stairs = Staircase.of(Requantise(sums, 2**30, -2, 2, 0, 255), sums.bounds)
    assert stairs.steps.tolist() == [[-11, -3, 3, 11, 19, 27, 35, 43]]


def test_outputs_that_fall_or_are_wider_than_a_byte_are_no_staircase():
    sums = Rescale(Input(1), -900, 900)
    assert Staircase.of(Rescale(sums, -99, 99, multiplier=-1), sums.bounds) is None
    assert Staircase.of(Rescale(sums, 0, 256), sums.bounds) is None
