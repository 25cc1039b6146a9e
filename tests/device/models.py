"""A small model, and firmware that claims to be it with one weight wrong."""

import numpy as np

from mcutrain.program import fixedpoint
from mcutrain.program.graph import Program
from mcutrain.program.operations import Dense, Input
from tests.programs import as_model


def two_layers(spoilt_layer=None):
    rng = np.random.default_rng(0)
    weights = [rng.integers(-100, 100, shape) for shape in ((5, 6), (3, 5))]
    if spoilt_layer:
        weights[spoilt_layer - 1][2, 1] += 16
    scaled = fixedpoint.rescale(Input(6), 0.4, -127, 127)
    hidden = fixedpoint.rescale(Dense(scaled, weights[0], np.zeros(5, int)), 0.01, 0, 127)
    return as_model(Program(scaled, Dense(hidden, weights[1], np.zeros(3, int))))


def claiming_to_be(model, impostor):
    impostor.__dict__["hash"] = model.hash
    return impostor
