"""The float graph's gradients."""

import numpy as np
import pytest

from mcutrain.nn.activations import ACTIVATIONS
from mcutrain.nn.graph import Graph, Input, TrainingRun
from mcutrain.nn.normalising import BatchNorm, without_normalisation
from mcutrain.nn.objectives import CrossEntropy, SquaredError
from tests.nn.graphs import NODES, SHAPE, conv, images, perceptron


def assert_gradients_equal_finite_differences(graph, loss, rng):
    """The median of five directions, since one may cross a kink or a tie."""
    for parameter in graph.parameters:
        start, errors = parameter.values.copy(), []
        for _ in range(5):
            nudge, losses = rng.uniform(-0.0003, 0.0003, start.shape), []
            for sign in (1, -1):
                parameter.values[:] = start + sign * nudge
                losses.append(loss())
            parameter.values[:] = start
            expected, terms = (losses[0] - losses[1]) / 2, parameter.gradient * nudge
            errors.append(abs(terms.sum() - expected) / (np.linalg.norm(terms) + 1e-3))
        assert np.median(errors) < 0.02


@pytest.mark.parametrize("name", [*NODES, "normalised"])
def test_each_node_passes_the_right_gradient_back_to_a_layer_before_it(name):
    rng, before = np.random.default_rng(6), conv(Input(SHAPE), kernel=(1, 1), seed=7)
    graph = Graph(NODES.get(name, BatchNorm.of)(before))
    inputs = rng.normal(size=(3, before.size)).astype(np.float32)
    outputs, tape = graph.forward(inputs, TrainingRun(rng))
    assert outputs.shape == (3, graph.output.size)
    slopes = rng.normal(size=outputs.shape).astype(np.float32)
    graph.backward(tape, slopes.copy())

    def loss():
        return np.sum(graph.forward(inputs, TrainingRun(rng))[0] * slopes, dtype=np.float64)

    assert_gradients_equal_finite_differences(graph, loss, rng)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_each_loss_has_the_right_gradient(activation, classes):
    rng = np.random.default_rng(1)
    inputs = rng.normal(size=(9, 5)).astype(np.float32)
    if classes:
        objective, targets = CrossEntropy(classes), rng.integers(0, classes, 9)
    else:
        targets = rng.normal(size=(9, 2)).astype(np.float32)
        objective = SquaredError.of(targets)
    graph = Graph(perceptron(activation, objective.outputs))
    outputs, tape = graph.forward(inputs, TrainingRun(rng))
    graph.backward(tape, 100 * objective.gradient(outputs, targets))
    assert_gradients_equal_finite_differences(
        graph, lambda: 100 * objective.loss(graph.predict(inputs), targets), rng
    )


def test_a_prediction_between_the_two_passes_disturbs_nothing():
    graph, inputs = Graph(NODES["skip connection"](Input(SHAPE))), images().reals
    found = []
    for other in (None, inputs[:5] * 3):
        outputs, tape = graph.forward(inputs, TrainingRun(np.random.default_rng(0)))
        if other is not None:
            graph.predict(other)
        graph.backward(tape, np.ones_like(outputs))
        found.append(graph.parameters[0].gradient.copy())
    assert found[0].any() and np.array_equal(*found)


def test_folding_the_normalisation_away_changes_no_result():
    graph, inputs = Graph(BatchNorm.of(conv(Input(SHAPE)))), images().reals
    graph.forward(inputs, TrainingRun(np.random.default_rng(0)))
    graph.output.shift.values[:] = [1, -2, 0, 3]
    folded = without_normalisation(graph)
    assert len(folded.nodes) == 1
    assert folded.predict(inputs) == pytest.approx(graph.predict(inputs), abs=1e-4)
