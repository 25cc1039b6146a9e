"""Each operation against its definition in Python's own integers, and the proofs."""

import numpy as np
import pytest

from mcutrain import McutrainError
from mcutrain.program import fixedpoint
from mcutrain.program.graph import Program
from mcutrain.program.operations import (
    LIMIT,
    MISSING,
    BoundsError,
    Combine,
    Compand,
    Constant,
    Conv,
    Dense,
    Input,
    Lookup,
    Normalise,
    Reduce,
    Rescale,
    Sweep,
)
from mcutrain.program.simulator import trace
from tests.programs import random_inputs, random_model, random_network


def clamped(size, low=-LIMIT, high=LIMIT):
    return Rescale(Input(size), low, high)


def results(value, *rows):
    return trace([value], np.array(rows))[0].tolist()


@pytest.mark.parametrize("make", [random_model, random_network])
def test_no_input_takes_a_value_outside_its_proved_bounds(make):
    for seed in range(40):
        program = make(seed).program
        traced = trace(program.steps, random_inputs(program.input.size, 64, seed))
        for step, values in zip(program.steps, traced, strict=True):
            assert (step.bounds.low <= values).all() and (values <= step.bounds.high).all()
            assert step.bounds.magnitude <= LIMIT


def test_halves_round_up_on_both_sides_of_zero():
    halved = Rescale(Input(6), -9, 9, shift=1)
    assert results(halved, [-3, -2, -1, 1, 2, 3]) == [[-1, -1, 0, 1, 1, 2]]


def test_far_inputs_saturate_and_a_missing_one_gets_its_stand_in():
    value = Rescale(Input(3), -5, 5, missing=2)
    assert results(value, [MISSING, MISSING + 1, 2**31 - 1]) == [[2, -5, 5]]


def test_a_dense_sum_too_long_for_float32_is_exact():
    rng = np.random.default_rng(0)
    weights, inputs = rng.integers(-2047, 2048, (5, 15)), rng.integers(-32767, 32768, (50, 15))
    layer = Dense(clamped(15, -32767, 32767), weights, 7)
    assert results(layer, *inputs) == (inputs @ weights.T + 7).tolist()


def test_a_convolution_is_a_dense_layer_over_each_padded_patch():
    rng = np.random.default_rng(1)
    image, weights = rng.integers(-99, 99, (5, 6, 2)), rng.integers(-99, 99, (3, 2, 3, 2))
    layer = Conv(clamped(60, -99, 99), weights, [1, 2, 3], (5, 6), (2, 1), (1, 0, 0, 2))
    padded = np.pad(image, ((1, 0), (0, 2), (0, 0)))
    expected = [
        int((padded[y : y + 2, x : x + 3] * weights[f]).sum()) + f + 1
        for y in (0, 2, 4)
        for x in range(6)
        for f in range(3)
    ]
    assert results(layer, image.ravel(), image.ravel()) == [expected, expected]


def test_a_lookup_interpolates_and_holds_its_ends():
    curve = Lookup(clamped(6), [0, 10, -10], start=4, shift=2)
    assert results(curve, [-99, 5, 8, 9, 12, 99]) == [[0, 3, 10, 5, -10, -10]]


def test_companding_adds_the_same_for_each_doubling():
    assert results(Compand(clamped(6), 2), [0, 7, 8, 16, 1024, -1024]) == [[0, 7, 8, 12, 36, -36]]
    assert results(Compand(clamped(1), 30), [LIMIT]) == [[LIMIT]]


def test_shares_are_close_at_any_magnitude_and_zero_for_nothing():
    shares = Normalise(clamped(3, 0, 2**28))
    for bits in range(1, 29):
        row = np.random.default_rng(bits).integers(1, 2**bits, 3)
        assert results(shares, row)[0] == pytest.approx(row / row.sum() * Normalise.ONE, abs=5)
    assert results(shares, [0, 0, 0], [0, 1, 0]) == [[0, 0, 0], [0, Normalise.ONE, 0]]


def test_a_tie_goes_to_the_lowest_index():
    assert results(Reduce("argmax", clamped(4)), [1, 7, 7, 0]) == [[1]]
    assert results(Reduce("argmin", clamped(4), channels=2), [3, 5, 3, 4]) == [[0, 1]]


def test_a_sweep_updates_in_place_and_in_order():
    rivals = Sweep(clamped(2, -1, 1), [[0, -1], [-1, 0]], 0, sweeps=3)
    assert results(rivals, [1, 1], [0, 0]) == [[-1, 1], [1, -1]]


def test_a_step_gives_the_upper_value_at_zero():
    assert results(fixedpoint.step(Input(3), -1, 1), [-1, 0, 9]) == [[-1, 1, 1]]


@pytest.mark.parametrize("top", [1, 127, 255, 2047, 32767])
def test_fitted_constants_follow_the_real_scale_and_stay_in_range(top):
    rng = np.random.default_rng(top)
    for _ in range(100):
        span, offset = 2 ** rng.uniform(0, 27, 3), rng.integers(-(2**20), 2**20, 3)
        low = -top * rng.integers(2)
        fitted = fixedpoint.rescale(Input(3), top / span, low, top, offset=offset)
        inputs = (offset + rng.uniform(-1, 1, (50, 3)) * span).astype(np.int32)
        exact = ((inputs - offset) * top / span).clip(low, top)
        assert low <= fitted.bounds.low.min() and fitted.bounds.high.max() <= top
        # Where one input step is worth many output steps, the last that fits is the end.
        assert (abs(results(fitted, *inputs) - exact) <= 2 + top / 4096 + top / span).all()


def test_a_tabulated_curve_is_within_a_step_of_the_real_one():
    curve = fixedpoint.tabulate(clamped(1, -1000, 1000), lambda x: 127 * np.tanh(x / 250))
    inputs = np.arange(-1000, 1001)[:, None]
    assert abs(results(curve, *inputs) - 127 * np.tanh(inputs / 250)).max() <= 1.2


@pytest.mark.parametrize(
    "build",
    [
        lambda: Dense(Input(1), [[1]]),
        lambda: Dense(clamped(2, 2**29, 2**29), [[2, -2]]),  # only a partial sum overflows
        lambda: Rescale(Input(1), 0, 2**20, multiplier=2**10, shift=10),
        lambda: Combine("add", clamped(1), Constant(1)),
        lambda: Reduce("sum", clamped(2)),
        lambda: Lookup(clamped(1), [0, 2**20], shift=12),
    ],
)
def test_what_could_overflow_is_refused(build):
    with pytest.raises(BoundsError):
        build()


def test_infer_cannot_reach_past_the_scaled_inputs():
    raw = Input(1)
    scaled = Rescale(raw, 0, 9)
    with pytest.raises(McutrainError, match="input cannot be a step"):
        Program(scaled, Combine("add", scaled, fixedpoint.is_missing(raw)))
