"""The AVR's quick input scaling, on both sides of every step and outside its range."""

import numpy as np
import pytest

from benchmarks.rigs.avr import measure_avr
from benchmarks.rigs.metering import UNO, measure_model
from benchmarks.rigs.networks import as_model, relu_network
from mcutrain.codegen.c import Target, estimate
from mcutrain.codegen.c.kernels.requantisers import Staircase
from mcutrain.program import fixedpoint
from mcutrain.program.graph import Program
from mcutrain.program.operations import LIMIT, MISSING, Bounds, Input, Rescale

FAR = [MISSING, MISSING + 1, -LIMIT, -(2**24), -(2**16), -1, 256, 2**16, 2**24, LIMIT, 2**31 - 1]


def columns_of_every_size(rng, channels, size):
    spans = 2.0 ** rng.permutation(np.linspace(2, 28, channels) + rng.uniform(0, 1, channels))
    offset, missing = (spans * rng.uniform(-1, 1, channels)).round(), rng.integers(0, 9, channels)
    low = rng.choice([-127, 0], channels)
    return fixedpoint.rescale(Input(size), 250 / spans, low, 127, offset=offset, missing=missing)


SCALINGS = {
    "columns": lambda rng: columns_of_every_size(rng, 14, 14),
    "window": lambda rng: columns_of_every_size(rng, 3, 12),
    "flags": lambda rng: Rescale(Input(10), 0, 1, missing=rng.integers(0, 2, 10)),
    "pixels": lambda rng: Rescale(Input(9), 0, 255, zero_point=-128),
    "moved": lambda rng: Rescale(Input(6), -300, -200, offset=-250, missing=7),
}


def hard_inputs(scaled, rng):
    stairs = Staircase.of(scaled, Bounds(scaled.low - 1, scaled.high + 1))
    steps = np.tile(stairs.steps, (scaled.size // scaled.channels, 1))
    picked = rng.choice(steps, 24, axis=1)
    ends = np.resize(np.stack([scaled.low, scaled.high], axis=1), (scaled.size, 2))
    near = (picked - 1 / np.resize(stairs.scale, (scaled.size, 1)) * rng.random(24)).astype(int)
    far = np.tile(FAR, (scaled.size, 1))
    return np.hstack([picked, picked - 1, near, ends - 1, ends, ends + 1, far]).T


@pytest.mark.parametrize("name", SCALINGS)
def test_quick_scaling_is_exact(name, tool):
    tool("simavr")
    rng = np.random.default_rng(0)
    scaled = SCALINGS[name](rng)
    model = as_model(Program(scaled, scaled))
    assert estimate(model, UNO).steps[0].kernel == "avr_quick"
    measure_model(model, UNO, hard_inputs(scaled, rng), "run", measure_avr)


@pytest.mark.parametrize("memory", [{"flash_bytes": 5000}, {"ram_bytes": 700}])
def test_quick_scaling_gives_way_where_memory_is_short(memory):
    scaled = columns_of_every_size(np.random.default_rng(0), 40, 40)
    model, small = as_model(Program(scaled, scaled)), Target("avr", optimize="size")
    roomy, tight = (estimate(model, target) for target in (UNO, Target("avr", **memory)))
    assert roomy.flash_bytes > tight.flash_bytes == estimate(model, small).flash_bytes


def test_quick_scaling_never_crowds_out_the_layers_kernels():
    model = relu_network((35, 32, 10))
    for flash_bytes in range(6950, 7350, 50):
        speed, size = (Target("avr", flash_bytes, optimize=goal) for goal in ("speed", "size"))
        assert estimate(model, speed).cycles <= estimate(model, size).cycles


def test_quick_scaling_takes_half_the_cycles_of_the_compact_kind(tool):
    tool("simavr")
    rng = np.random.default_rng(0)
    spans = 2.0 ** rng.uniform(22, 26, 24)
    scaled = fixedpoint.rescale(Input(24), 254 / spans, -127, 127, offset=spans // 3, missing=0)
    model, raw = as_model(Program(scaled, scaled)), rng.integers(scaled.low, scaled.high, (8, 24))
    quick, compact = (
        measure_model(model, target, raw, "run", measure_avr).cycles
        - measure_model(model, target, raw, "infer", measure_avr).cycles
        for target in (UNO, Target("avr", optimize="size"))
    )
    assert quick < compact / 2
