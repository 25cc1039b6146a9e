"""Dense networks with random weights, and their inputs."""

import numpy as np

from mcutrain.model.columns import Feature, numbered
from mcutrain.model.model import Model, Result
from mcutrain.program import fixedpoint, simulator
from mcutrain.program.graph import Program
from mcutrain.program.operations import Dense, Input


def as_model(program):
    """A model around a bare program."""
    channels = program.push.parameter.size if program.push else program.input.size
    return Model(
        program,
        "regress",
        tuple(Feature(name, low=-300, high=300) for name in numbered(channels)),
        (Result("y", program.output.size),),
        window=program.input.size // channels,
    )


def dense_inputs(size, rows=8, peak=127):
    return np.random.default_rng(1).integers(-peak, peak + 1, (rows, size))


def relu_network(sizes, bits=8, activation_bits=8, seed=0):
    """Uniform random weights, and ReLU layers that are requantised row by row."""
    rng = np.random.default_rng(seed)
    peak = 2 ** (activation_bits - 1) - 1
    value = scaled = fixedpoint.rescale(Input(sizes[0]), 1, -peak, peak)
    largest = 2 ** (bits - 1) - 1
    codes = [-3, -1, 1, 3] if bits == 2 else np.arange(-largest, largest + 1)
    for depth, rows in enumerate(sizes[1:], 2):
        weights = rng.choice(codes, (rows, value.size))
        value = Dense(value, weights, rng.integers(-largest, largest + 1, rows) * 8)
        if depth < len(sizes):
            sums = simulator.trace([value], dense_inputs(sizes[0], 200, peak))[0]
            top = 2 * peak + 1
            value = fixedpoint.rescale(value, top / np.abs(sums).max(axis=0).clip(1), 0, top)
    return as_model(Program(scaled, value))
