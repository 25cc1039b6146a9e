"""The Cortex-M4's kernels for whole layers: on the worst sums, on ranges of rows, and in place."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.rigs.networks import as_model
from mcutrain.codegen.c import Target
from mcutrain.codegen.c.kernels import adapters
from mcutrain.codegen.c.kernels.armv7em import channels, dense, depthwise, quads
from mcutrain.codegen.c.kernels.armv7em.scaler import LARGEST_SUM
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.spelling import narrowest
from mcutrain.program.graph import Program
from mcutrain.program.operations import Conv, Dense, Input, Join, Pool, Reduce, Requantise, Rescale
from tests.codegen.backends import mismatches, on_cortex, on_host
from tests.codegen.cases import Case
from tests.codegen.layers import Trial, trials_of, wrong_plans

M4 = on_cortex("cortex-m4", flags=["-O1"])
KERNELS = {
    "quads": (quads.plans, ["conv"], 30),
    "depthwise": (depthwise.plans, ["depthwise"], 24),
    "channels": (channels.plans, ["depthwise"], 12),
    "dense": (adapters.by_patch(dense.plans), ["dense", "dense", "conv"], 24),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_is_exact(name):
    assert wrong_plans(trials_of(*KERNELS[name], seed=0), M4) == []


def test_the_kernels_compile_where_r9_is_the_pic_register(tool):
    cc, flags = "arm-none-eabi-gcc", ["-fpic", "-msingle-pic-base", "-mpic-register=r9"]
    trials = [
        (replace(trial, layer=layer), next(iter(kernel(layer))))
        for name, (kernel, kinds, _) in KERNELS.items()
        for trial, _ in trials_of(kernel, kinds, 1, seed=1)
        for layer in [replace(trial.layer, name=name)]
    ]
    assert wrong_plans(trials, on_cortex("cortex-m4", tool(cc), flags)) == []


def trial_of(name, value, result, inputs):
    types = narrowest(value.source.bounds), narrowest(result.bounds)
    return Trial(Layer.of(name, value, result, types, 1.0), value, result, inputs)


def widest_trial(name, columns):
    """Neighbouring pixels and filters take their sums to opposite ends of about 24 bits."""
    weights = np.array([127, -127, -127, 127]).reshape(4, 1, 1, 1) * np.ones(columns, int)
    conv = Conv(Rescale(Input(8 * columns), 0, 255), weights, 0, (1, 8))
    pixels = 255 * (np.arange(0, 256, 15)[:, None] >> np.arange(8) & 1)
    result = Requantise(conv, [2**30 + 12345, 2**31 - 999] * 2, -15, 128, 0, 255)
    return trial_of(name, conv, result, pixels.repeat(columns, axis=1))


@pytest.mark.parametrize("kernel", [quads.plans, adapters.by_patch(dense.plans)])
def test_sums_are_parted_up_to_the_last_that_fit_24_bits(kernel):
    most = LARGEST_SUM // (127 * 255)
    trials = [widest_trial(f"fits{number}", most) for number in range(3)]
    plans = [sorted(kernel(trial.layer), key=lambda plan: plan.cycles) for trial in trials]
    chosen = [each[at] for each, at in zip(plans, (0, len(plans[0]) // 2, -1), strict=True)]
    assert wrong_plans(zip(trials, chosen, strict=True), M4) == []
    assert not list(kernel(widest_trial("wraps", 2 * most + 2).layer))


@pytest.mark.parametrize("kernel", [depthwise.plans, channels.plans])
def test_depthwise_lines_may_be_longer_than_an_offset_reaches(kernel):
    rng, found = np.random.default_rng(0), []
    for stride, padding_value in ((1, 0), (2, 77)):
        weights, image = rng.integers(-128, 128, (250, 3, 3, 1)), Rescale(Input(22_500), 0, 255)
        conv = Conv(image, weights, 0, (5, 18), (stride, stride), (1,) * 4, 250, padding_value)
        result = Requantise(conv, rng.integers(2**30, 2**31, 250), -7, 0, 0, 255)
        trial = trial_of(f"wide{stride}", conv, result, rng.integers(0, 256, (3, image.size)))
        found.append((trial, next(iter(kernel(trial.layer)))))
    assert wrong_plans(found, M4) == []


def test_a_row_too_long_for_the_stack_is_read_where_it_is():
    rng = np.random.default_rng(0)
    value = Dense(Rescale(Input(2301), -128, 127), rng.integers(-30, 31, (5, 2301)), 0)
    trial = trial_of("far", value, value, rng.integers(-128, 128, (3, 2301)))
    plan = min(dense.plans(trial.layer), key=lambda each: each.cycles)
    assert plan.stack_bytes < 100
    assert wrong_plans([(trial, plan)], M4) == []


def test_pools_of_four_channels_at_a_time_are_exact(tmp_path):
    image = Rescale(Input(257 * 8), 0, 255)
    pools = [
        Pool("max", image, (257, 1), (3, 1), (90, 1)),
        Pool("max", image, (257, 2), (2, 3), (100, 1), (1, 1, 0, 1)),
        Reduce("sum", image, 257, 8),
        Reduce("max", image, 2, 4),
    ]
    inputs = np.random.default_rng(0).integers(0, 256, (3, image.size))
    inputs[0] = 255
    cases = [Case("pools", as_model(Program(image, Join(pools))), inputs)]
    for run in (M4, on_host("gcc", tmp_path)):
        assert mismatches(cases, Target("cortex-m4"), run) == []
