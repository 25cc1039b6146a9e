"""The agreement of a float graph with its lowered form."""

from dataclasses import replace

import numpy as np
import pytest

from mcutrain.families.mlp.pruning import without_idle_units
from mcutrain.nn.activations import ACTIVATIONS, Relu
from mcutrain.nn.branches import Add
from mcutrain.nn.graph import Graph, Input
from mcutrain.program import simulator
from mcutrain.quantise.lowering import fake_quantised, lower
from tests.nn.graphs import NODES, SAME, SHAPE, conv, dense, images, perceptron
from tests.quantise.test_scaling import scaling_of


def random_inputs(columns=5, bits=8):
    scaler, _ = scaling_of(*np.random.default_rng(2).normal(size=(columns, 300)))
    return scaler.inputs(bits).tensor


@pytest.mark.parametrize("offset", [0.0, -0.7])
@pytest.mark.parametrize("name", NODES)
def test_a_lowered_node_gives_the_float_results(name, offset):
    graph, source = Graph(NODES[name](Input(SHAPE))), images(offset)
    expected, lowered = graph.predict(source.reals), lower(graph, source)
    integers = simulator.trace([lowered.value], source.samples)[0]
    assert np.array_equal(integers, lowered.samples)
    assert np.abs(lowered.reals - expected).max() < 0.03 * np.abs(expected).max()


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("bits", "error"), [(8, 0.015), (12, 0.001)])
def test_a_lowered_perceptron_follows_the_float_one(activation, bits, error):
    graph = Graph(perceptron(activation, 3)).rewritten(lambda node, _: replace(node, bits=bits))
    inputs = random_inputs()
    assert np.std(lower(graph, inputs).reals - graph.predict(inputs.reals)) < error


@pytest.mark.parametrize("bits", [2, 4])
def test_a_fake_quantised_graph_has_the_weights_of_the_device(bits):
    plain, inputs = Graph(perceptron("relu", 3, bits)), random_inputs()
    graph = fake_quantised(plain, inputs)
    lowered = lower(graph, inputs).reals
    assert np.std(lowered - graph.predict(inputs.reals)) < 0.01
    assert np.std(lowered - plain.predict(inputs.reals)) > 0.01


@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize(("bits", "codes"), [(4, range(-8, 8)), (2, (-3, -1, 1, 3))])
def test_low_bit_filters_are_trained_with_the_weights_that_a_device_uses(bits, codes, groups):
    source = images()
    graph = fake_quantised(Graph(conv(Input(SHAPE), groups=groups, bits=bits, **SAME)), source)
    lowered = lower(graph, source)
    assert np.isin(lowered.value.weights, codes).all()
    assert np.abs(lowered.reals - graph.predict(source.reals)).max() <= lowered.scale.max()


def test_a_skip_connection_is_added_as_it_is():
    skip = Relu(conv(Input(SHAPE), **SAME), per_tensor=True)
    total = lower(Graph(Add((conv(skip, seed=2, **SAME), skip), per_tensor=True)), images()).value
    assert total.right is total.left.source.source


def test_a_layer_that_could_overflow_is_narrowed():
    inputs, graph = random_inputs(200, bits=14), Graph(dense(Input((200,)), 3, bits=16))
    lowered = lower(graph, inputs)
    assert 127 < np.abs(lowered.value.weights).max() < 2**13
    assert np.std(lowered.reals - graph.predict(inputs.reals)) < 0.005


def test_idle_units_are_removed_and_the_outputs_stay():
    graph, inputs = Graph(perceptron("relu", 3)), random_inputs().reals
    first, _, last = graph.nodes
    first.bias.values[0] = -100
    first.weights.values[1], first.bias.values[1] = 0, 2
    last.weights.values[:, 2] = 0
    trimmed = without_idle_units(graph, inputs)
    assert trimmed.nodes[0].size == 4
    assert trimmed.predict(inputs) == pytest.approx(graph.predict(inputs), abs=1e-5)


def test_a_unit_whose_weights_vanish_in_tuning_still_lowers():
    graph, inputs = Graph(perceptron("relu", 3, bits=4)), random_inputs()
    first = graph.nodes[0]
    first.weights.values[0] *= 1e4
    graph = fake_quantised(graph, inputs)
    first.weights.values[0] = first.bias.values[0] = 0
    assert np.isfinite(lower(graph, inputs).reals).all()
