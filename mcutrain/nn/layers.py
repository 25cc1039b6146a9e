"""Dense layers and dropout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.nn.graph import (
    NARROW,
    Backward,
    Gradients,
    Matrix,
    Node,
    Parameter,
    Shape,
    TrainingRun,
    Unary,
)

_MASK_STARTS = 2**16  # so many different dropout masks outnumber the steps of a usual run


@dataclass(frozen=True, eq=False)
class Weighted(Unary):
    """A node with a row of `weights` and a `bias` for each of its output channels.

    With `fake_quantise`, the forward pass uses what that makes of the weights, and their gradient
    passes straight through it.
    """

    weights: Parameter
    bias: Parameter
    fake_quantise: Callable[[Matrix], Matrix] | None = field(default=None, kw_only=True)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.weights, self.bias

    def effective_weights(self) -> Matrix:
        """The weights that the forward pass uses."""
        if self.fake_quantise is None:
            return self.weights.values
        return self.fake_quantise(self.weights.values)


def glorot(inputs: int, outputs: int, rng: np.random.Generator) -> tuple[Matrix, Matrix]:
    """Initial weights and biases, as Glorot and Bengio (2010) draw them."""
    bound = np.sqrt(6 / (inputs + outputs))
    drawn = rng.uniform(-bound, bound, (outputs, inputs + 1)).astype(np.float32)
    return drawn[:, 1:], drawn[:, 0]


@dataclass(frozen=True, eq=False)
class Dense(Weighted):
    """`weights @ source + bias`."""

    @classmethod
    def of(
        cls,
        source: Node,
        weights: ArrayLike,
        bias: ArrayLike,
        bits: int = NARROW,
        per_tensor: bool = False,
    ) -> "Dense":
        """A layer that starts from copies of these numbers."""
        parameters = Parameter(weights), Parameter(bias, decays=False)
        return cls(source, *parameters, bits=bits, per_tensor=per_tensor)

    @cached_property
    def shape(self) -> Shape:
        return (len(self.bias.values),)

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        inputs, weights = operands[0], self.effective_weights()
        sums: Matrix = inputs.dot(weights.T)
        sums += self.bias.values

        def backward(gradient: Matrix) -> Gradients:
            gradient.T.dot(inputs, self.weights.gradient)
            np.add.reduce(gradient, axis=0, out=self.bias.gradient)
            return (gradient.dot(weights),) if self.source.needs_gradient else ()

        return sums, backward


@dataclass(frozen=True, eq=False)
class Dropout(Unary):
    """Silences a `share` of its source's results in training, and does nothing otherwise."""

    share: float

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        inputs = operands[0]
        if run is None:
            return inputs, lambda gradient: (gradient,)
        # A random stretch of one long mask is far cheaper than fresh random numbers.
        if len(run.masks.get(self, ())) < inputs.size + _MASK_STARTS:
            kept = run.rng.random(inputs.size + _MASK_STARTS) >= self.share
            run.masks[self] = (kept / (1 - self.share)).astype(np.float32)
        start = int(run.rng.random() * _MASK_STARTS)
        mask = run.masks[self][start : start + inputs.size].reshape(inputs.shape)
        return inputs * mask, lambda gradient: (np.multiply(gradient, mask, out=gradient),)
