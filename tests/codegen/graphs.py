"""Seeded random graphs in which values die, so that memory is used again."""

import numpy as np

from mcutrain.program import fixedpoint, simulator
from mcutrain.program.graph import Program
from mcutrain.program.operations import (
    Add,
    Combine,
    Conv,
    Dense,
    Input,
    Join,
    Pool,
    Reduce,
    Requantise,
    Rescale,
    Take,
)
from tests.programs import BUILDERS, as_model, provable, random_inputs, requantise


def random_graph(seed, steps=14):
    """Each step reads one of the last few values, and only a few values reach the output."""
    rng = np.random.default_rng(seed)
    scaled = Rescale(Input(int(rng.choice([1, 4, 6, 12]))), -127, 127, missing=5)
    values = [scaled]
    for _ in range(steps):
        one, other = (values[-int(rng.integers(1, min(len(values), 4) + 1))] for _ in range(2))
        if rng.random() < 0.3:
            other = other if one.size % other.size == 0 else Take(other, np.zeros(one.size))
            kind = rng.choice(["add", "subtract", "max"])
            value = provable(lambda rng, v, o=other, k=kind: Combine(k, v, o), rng, one)
        else:
            value = provable(BUILDERS[rng.choice(list(BUILDERS))], rng, one)
        if value.size > 40:
            value = Take(value, np.arange(24))
        is_wide = value.bounds.magnitude > 2**20
        values.append(requantise(rng, value) if is_wide or rng.random() < 0.3 else value)
    return as_model(Program(scaled, Join(values[-3:])))


def random_image_network(seed, side=9):
    """Plain, depthwise, residual and pooling layers, some of whose channels are dead."""
    rng = np.random.default_rng(seed)
    shape, channels = (side + int(rng.integers(4)), side), int(rng.integers(1, 4))
    low = int(rng.choice([-128, 0]))
    value = scaled = Rescale(Input(shape[0] * shape[1] * channels), low, low + 255)
    rows = random_inputs(scaled.size, 8)[3::4]

    def layer(source, filters, patch, stride, groups=1):
        depth = source.size // (shape[0] * shape[1] * groups)
        weights = rng.integers(-127, 128, (filters, patch, patch, depth))
        weights[rng.random(filters) < 0.2] = 0
        padding = ((patch - stride + 1) // 2,) * 2 + (patch // 2,) * 2
        bias = rng.integers(-999, 999, filters)
        sums = Conv(source, weights, bias, shape, (stride, stride), padding, groups)
        peak = np.abs(simulator.trace([sums], rows)[0]).max() + 999
        if rng.random() < 0.5:
            return fixedpoint.rescale(sums, rng.uniform(200, 400, filters) / peak, 0, 255)
        shift = 9 - int(peak).bit_length()
        return Requantise(sums, rng.integers(2**30, 2**31, filters), shift, 0, 0, 255)

    for kind in ["plain", *rng.permutation(["plain", "depthwise", "residual", "pool"])]:
        stride = int(rng.integers(1, 3))
        if kind == "plain":
            channels = int(rng.choice([4, 5, 8]))
            value = layer(value, channels, int(rng.choice([1, 3])), stride)
        elif kind == "depthwise":
            value = layer(value, channels, 3, stride, channels)
        elif kind == "residual":
            branch = layer(layer(value, channels, 3, 1), channels, 3, 1)
            value = Add(value, branch, (0, 0), (2**30, 2**30, 2**30), (0, -1, -18), 0, 0, 255)
        else:
            value = Pool(rng.choice(["max", "mean"]), value, shape, (2, 2), (1, 1), (0, 0, 1, 1))
        if kind in ("plain", "depthwise"):
            shape = value.source.output_shape
    if rng.random() < 0.5:
        value = Pool("mean", value, shape, shape)
    elif rng.random() < 0.5:
        value = Reduce("max", value, channels=channels)
    return as_model(Program(scaled, Dense(value, rng.integers(-9, 9, (3, value.size)))))
