"""Gradients, and the agreement of a float network with its lowered form."""

import numpy as np
import pytest

from mcutrain.model.columns import Feature
from mcutrain.nn.layers import ACTIVATIONS, Dense
from mcutrain.nn.network import Network
from mcutrain.nn.objectives import CrossEntropy, SquaredError
from mcutrain.quantise.lowering import remove_idle_units
from mcutrain.quantise.scaling import Scaling


def random_network(rng, activation, outputs, inputs=5, width=8):
    first, last = Dense.random(inputs, 7, rng, width), Dense.random(7, outputs, rng, width)
    return Network([first, ACTIVATIONS[activation](), last])


def random_inputs(rng, columns=5, bits=8):
    readings = rng.normal(size=(300, columns))
    features = [Feature.of_numbers(str(index), each) for index, each in enumerate(readings.T)]
    return Scaling(features, readings).inputs(bits).fixed


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_gradients_equal_finite_differences(activation, classes):
    rng = np.random.default_rng(1)
    inputs = rng.normal(size=(9, 5)).astype(np.float32)
    if classes:
        objective, targets = CrossEntropy(classes), rng.integers(0, classes, 9)
    else:
        targets = rng.normal(size=(9, 2)).astype(np.float32)
        objective = SquaredError.of(targets)
    network = random_network(rng, activation, objective.outputs)
    network.backward(objective.gradient(network.forward(inputs, rng), targets), False)
    for parameter in network.parameters:
        direction = rng.normal(size=parameter.values.shape).astype(np.float32) * 1e-3
        parameter.values += direction
        above = objective.loss(network.predict(inputs), targets)
        parameter.values -= 2 * direction
        below = objective.loss(network.predict(inputs), targets)
        parameter.values += direction
        expected = (above - below) / 2
        assert (parameter.gradient * direction).sum() == pytest.approx(expected, abs=1e-6, rel=0.02)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("width", "error"), [(8, 0.015), (12, 0.001)])
def test_the_lowered_network_follows_the_float_one(activation, width, error):
    rng = np.random.default_rng(2)
    network, inputs = random_network(rng, activation, 3, width=width), random_inputs(rng)
    network.layers[1].width = width
    assert np.std(network.lower(inputs).reals - network.predict(inputs.reals)) < error


@pytest.mark.parametrize("width", [2, 4])
def test_after_fixing_the_forward_pass_has_the_weights_of_the_device(width):
    rng = np.random.default_rng(3)
    network, inputs = random_network(rng, "relu", 3, width=width), random_inputs(rng)
    unaware = network.predict(inputs.reals)
    network.fix(inputs)
    lowered = network.lower(inputs).reals
    assert np.std(lowered - network.predict(inputs.reals)) < 0.01 < np.std(lowered - unaware)


def test_a_layer_that_could_overflow_is_narrowed():
    rng = np.random.default_rng(4)
    inputs = random_inputs(rng, columns=200, bits=14)
    layer = Dense.random(200, 3, rng, width=16)
    lowered = layer.lower(inputs)
    assert 127 < np.abs(lowered.value.weights).max() < 2**13
    assert np.std(lowered.reals - layer.forward(inputs.reals, None)) < 0.005


def test_idle_units_are_removed_and_the_outputs_stay():
    rng = np.random.default_rng(5)
    network, inputs = random_network(rng, "relu", 3), random_inputs(rng).reals
    first, _, last = network.layers
    first.bias.values[0] = -100
    first.weights.values[1], first.bias.values[1] = 0, 2
    last.weights.values[:, 2] = 0
    before = network.predict(inputs)
    assert remove_idle_units(network, inputs) == 3
    assert network.predict(inputs) == pytest.approx(before, abs=1e-5)


def test_a_unit_whose_weights_vanish_after_fixing_still_lowers():
    rng = np.random.default_rng(6)
    network, inputs = random_network(rng, "relu", 3, width=4), random_inputs(rng)
    network.layers[0].weights.values[0] *= 1e4
    network.fix(inputs)
    network.layers[0].weights.values[0] = network.layers[0].bias.values[0] = 0
    assert np.isfinite(network.lower(inputs).reals).all()
