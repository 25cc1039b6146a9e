"""Small float graphs that use every node, and quantised inputs for them."""

from dataclasses import replace

import numpy as np

from mcutrain.nn.activations import ACTIVATIONS, Identity, PiecewiseLinear, Relu, Sigmoid
from mcutrain.nn.branches import Add, Concatenate, Multiply, View
from mcutrain.nn.convolution import Conv, Pool, Window
from mcutrain.nn.graph import Input
from mcutrain.nn.layers import Dense, glorot
from mcutrain.program import operations
from mcutrain.program.fixedpoint import rescale
from mcutrain.quantise.tensor import QuantisedTensor

SHAPE = (6, 8, 4)
SAME = {"kernel": (3, 3), "padding": (1, 1, 1, 1)}


def conv(image, filters=4, kernel=(3, 2), groups=1, seed=1, **options):
    rng, depth = np.random.default_rng(seed), image.shape[2] // groups
    weights = rng.normal(size=(filters, *kernel, depth)) / np.sqrt(np.prod(kernel) * depth)
    return Conv.of(image, weights, rng.normal(size=filters) / 4, **options)


def dense(source, units, seed=1, bits=8):
    return Dense.of(source, *glorot(source.size, units, np.random.default_rng(seed)), bits)


def perceptron(activation, outputs, bits=8):
    return dense(ACTIVATIONS[activation](dense(Input((5,)), 7, 1, bits)), outputs, 2, bits)


def images(offset=0.0):
    samples = np.random.default_rng(2).integers(0, 256, (20, np.prod(SHAPE)), np.int32)
    value = rescale(operations.Input(samples.shape[1]), 1, 0, 255)
    return QuantisedTensor(value, np.array([1, 2, 3, 2]) / 255, np.full(4, offset), samples)


def moved(node, move):
    return View.of(node).moved(move)


def excited(image):
    squeezed = Pool(image, "mean", Window(image.shape[:2]))
    return Multiply((image, Sigmoid(dense(squeezed, image.shape[2]))))


def side_by_side(image):
    parts = Relu(conv(image, **SAME)), image
    joined = View.of(Concatenate(parts), (2, *SHAPE))
    return conv(joined.moved(lambda array: np.concatenate(array, axis=2)))


def negated(image):
    view = View.of(image)
    return replace(view, gain=view.gain * [1, -2, 0, 0.5], shift=view.shift + np.arange(4))


KNOTS = np.linspace(-20, 20, 4001)
NODES = {
    "plain": conv,
    "strided": lambda x: conv(x, stride=(2, 3)),
    "padded": lambda x: conv(x, kernel=(3, 3), stride=(1, 2), padding=(1, 0, 2, 1)),
    "grouped": lambda x: conv(x, 6, groups=2, **SAME),
    "depthwise": lambda x: conv(x, groups=4, stride=(2, 1), **SAME),
    "depthwise with a multiplier": lambda x: conv(x, 8, groups=4),
    "max": lambda x: Pool(x, "max", Window((2, 4), (2, 4))),
    "overlapping max": lambda x: Pool(x, "max", Window((3, 3), (2, 2))),
    "padded max": lambda x: Pool(x, "max", Window((3, 3), (2, 2), (1, 1, 1, 2))),
    "global mean": lambda x: Pool(x, "mean", Window((6, 8))),
    "ragged mean": lambda x: Pool(x, "mean", Window((4, 3), (4, 3))),
    "padded mean": lambda x: Pool(x, "mean", Window((3, 3), (1, 2), (1, 1, 1, 1))),
    "mean over padding": lambda x: Pool(x, "mean", Window((3, 3), (1, 2), (1, 1, 1, 1)), True),
    "skip connection": lambda x: Relu(Add((conv(Relu(conv(x, **SAME)), seed=2, **SAME), x))),
    "two wide sums": lambda x: Add((conv(x), conv(x, seed=2))),
    "sum with itself": lambda x: Add((x, x)),
    "sum with each channel's": lambda x: Add((x, dense(x, 4))),
    "product": lambda x: Multiply((x, Identity(conv(x, **SAME)))),
    "squeeze and excitation": excited,
    "concatenation": side_by_side,
    "slice": lambda x: moved(x, lambda array: array[1:5, ::2, ::-1]),
    "pad": lambda x: moved(x, lambda array: np.pad(array, ((1, 0), (0, 2), (1, 1)))),
    "constant gains": negated,
    "capped": lambda x: Relu(x, cap=0.8),
    "swish": lambda x: PiecewiseLinear(x, KNOTS, KNOTS / (1 + np.exp(-KNOTS))),
}
"""Each takes a node of `SHAPE`."""
