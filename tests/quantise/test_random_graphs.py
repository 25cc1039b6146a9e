"""Random graphs with branches keep their results when they are folded and lowered."""

from dataclasses import replace

import numpy as np
import pytest

from mcutrain.importers.folding import folded
from mcutrain.importers.tensors import KNOWN_FUNCTIONS, Entry, Tensor
from mcutrain.nn.convolution import Window
from mcutrain.nn.graph import Graph, Input
from mcutrain.quantise.lowering import lower
from mcutrain.quantise.tensor import WIDE
from tests.nn.graphs import SHAPE, images

CHANNELS = SHAPE[2]


def random_step(x, y, rng):
    """A tensor of `SHAPE` from two others."""

    def filters(depth):
        return rng.normal(size=(CHANNELS, 3, 3, depth)) / np.sqrt(9 * depth)

    def weights(outputs, inputs):
        return rng.normal(size=(outputs, inputs)) / np.sqrt(inputs)

    def joined():
        both = Tensor.joined([x, y]).moved(lambda a: np.concatenate(a.reshape(2, *SHAPE), axis=2))
        return both.convolved(filters(2 * CHANNELS), (1, 1), (1, 1, 1, 1))

    def gate():
        means = y.pooled("mean", Window(SHAPE[:2])).weighted(weights(CHANNELS, CHANNELS))
        return x.times(means.activated(KNOWN_FUNCTIONS["logistic"]))

    def through_dense():
        few = x.flat().weighted(weights(5, x.size), 0.3).weighted(weights(x.size, 5))
        return few.moved(lambda array: array.reshape(SHAPE))

    same = Window((3, 3), padding=(1, 1, 1, 1))
    steps = [
        lambda: x.convolved(filters(rng.choice([1, 2, 4])), (1, 1), (1, 1, 1, 1)),
        lambda: x.scaled(rng.normal(size=CHANNELS), rng.normal(size=CHANNELS)),
        lambda: x.activated(KNOWN_FUNCTIONS[rng.choice(["relu", "tanh"])]),
        lambda: x.pooled(rng.choice(["max", "mean"]), same, bool(rng.integers(2))),
        lambda: x.moved(lambda array: np.pad(array[1:, :, :0:-1], ((0, 1), (0, 0), (1, 0)))),
        lambda: x.plus(y),
        lambda: x.times(y),
        joined,
        gate,
        through_dense,
    ]
    return steps[rng.integers(len(steps))]()


@pytest.mark.parametrize("seed", range(25))
def test_folding_and_lowering_keep_the_results(seed):
    rng, source = np.random.default_rng(seed), images(-0.7)
    tensors = [Tensor.after(Entry((source.value.size,)), SHAPE)]
    for _ in range(6):
        tensors.append(random_step(tensors[-1], tensors[rng.integers(len(tensors))], rng))
    expected = Graph(tensors[-1]).predict(source.reals)
    inputs = Input((source.value.size,))
    graph = folded(tensors[-1], lambda tensor: replace(tensor, source=inputs), False)
    size = np.abs(expected).max()
    assert np.abs(graph.predict(source.reals) - expected).max() <= 1e-4 * size
    wide = graph.rewritten(lambda node, _: replace(node, bits=WIDE))
    assert np.std(lower(wide, source).reals - expected) <= 0.01 * size
    assert np.std(lower(graph, source).reals - expected) <= 0.05 * size
