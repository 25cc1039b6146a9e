"""A small float32 network: layers that run forward, run backward, and lower to the program.

Every layer takes and gives a matrix with one row per sample. Images are flattened as the program
flattens them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.nn.fixed import Fixed, Matrix

NARROW = 8
MAX_WEIGHTS = 1_000_000
MAX_VALUES = 2**18
"""In one layer's results."""
_BATCH_ROWS = 4096


class Parameter:
    """Numbers to learn. The optimiser replaces both arrays, so write the gradient in place."""

    def __init__(self, values: ArrayLike, decays: bool = True) -> None:
        self.values: Matrix = np.array(values, np.float32, order="C")
        self.gradient: Matrix = np.zeros_like(self.values)
        self.decays = decays
        self.sparse = False

    def prune_pairs(self, share: float) -> None:
        """Zero the weakest `share` of each row's neighbouring pairs of weights, for good.

        A Cortex-M0+ kernel multiplies two weights at once, and skips a pair of zeros.
        """
        squares = np.square(self.values[:, : self.values.shape[1] // 2 * 2])
        strengths = squares[:, 0::2] + squares[:, 1::2]
        weakest = 2 * strengths.argsort(axis=1)[:, : round(share * strengths.shape[1])]
        np.put_along_axis(self.values, np.hstack([weakest, weakest + 1]), 0, axis=1)
        self.sparse = True


class Layer:
    """One step of a network. `width` is the bits of its results, or of its weights."""

    width = NARROW

    @property
    def parameters(self) -> Sequence[Parameter]:
        """What the layer learns."""
        return ()

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        """The layer's results, leaving `inputs` unchanged. `rng` is given only in training."""
        raise NotImplementedError

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        """Set the parameters' gradients for the last `forward`, and give its inputs' gradient.

        `gradient` may be overwritten. Without `pass_on` the result is not used.
        """
        raise NotImplementedError

    def lower(self, source: Fixed) -> Fixed:
        """The layer as program values, at its `width`."""
        raise NotImplementedError

    def fix(self, source: Fixed) -> None:
        """From now on, round and saturate in `forward` as the layer lowered on `source` does."""


@dataclass(eq=False)
class Network(Layer):
    """Layers in a row. It is a layer itself, so that it can be a branch of a larger network."""

    layers: list[Layer]

    @property
    def parameters(self) -> Sequence[Parameter]:
        return [parameter for layer in self.layers for parameter in layer.parameters]

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        for layer in self.layers:
            inputs = layer.forward(inputs, rng)
        return inputs

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        for layer in self.layers[:0:-1]:
            gradient = layer.backward(gradient, True)
        return self.layers[0].backward(gradient, pass_on)

    def lower(self, source: Fixed) -> Fixed:
        for layer in self.layers:
            source = layer.lower(source)
        return source

    def fix(self, source: Fixed) -> None:
        for layer in self.layers:
            layer.fix(source)
            source = layer.lower(source)

    def predict(self, inputs: Matrix) -> Matrix:
        """The outputs for any number of rows."""
        starts = range(0, len(inputs), _BATCH_ROWS)
        return np.concatenate([self.forward(inputs[at : at + _BATCH_ROWS], None) for at in starts])
