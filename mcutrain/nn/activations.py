"""Nodes that apply one function to each element."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mcutrain.nn.graph import Backward, Gradients, Matrix, Node, TrainingRun, Unary
from mcutrain.program.operations import Floats

_ZERO = np.zeros((), np.float32)  # numpy would make an array of a scalar at each call


@dataclass(frozen=True, eq=False)
class Activation(Unary):
    """A function of each element."""


@dataclass(frozen=True, eq=False)
class Identity(Activation):
    """No function. It marks a place where results need no more than `bits`."""

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        return operands[0], lambda gradient: (gradient,)


@dataclass(frozen=True, eq=False)
class Relu(Activation):
    """Rectified units that stop at `cap`, as ReLU6 does, or at each element's own `ceiling`."""

    cap: float = math.inf
    ceiling: Matrix | None = None

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        inputs = operands[0]
        results: Matrix = np.maximum(inputs, _ZERO)
        if self.ceiling is not None:
            np.minimum(results, self.ceiling, out=results)
        elif self.cap < math.inf:
            np.minimum(results, np.float32(self.cap), out=results)
        slopes = results == inputs
        return results, lambda gradient: (np.multiply(gradient, slopes, out=gradient),)


@dataclass(frozen=True, eq=False)
class Sigmoid(Activation):
    """`middle + height * tanh(gain * x)`. The defaults make it the logistic function."""

    middle: float = 0.5
    height: float = 0.5
    gain: float = 0.5

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        tanh = np.tanh(operands[0] * np.float32(self.gain))

        def backward(gradient: Matrix) -> Gradients:
            gradient *= np.float32(self.height * self.gain) * (1 - np.square(tanh))
            return (gradient,)

        return tanh * np.float32(self.height) + np.float32(self.middle), backward


@dataclass(frozen=True, eq=False)
class PiecewiseLinear(Activation):
    """Any other function, such as GELU or hard swish, given by its `values` at rising `knots`."""

    knots: Floats
    values: Floats

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        inputs = operands[0]

        def backward(gradient: Matrix) -> Gradients:
            gradient *= np.interp(inputs, self.knots, np.gradient(self.values, self.knots))
            return (gradient,)

        return np.interp(inputs, self.knots, self.values).astype(np.float32), backward


ACTIVATIONS: dict[str, Callable[[Node], Activation]] = {
    "relu": Relu,
    "logistic": Sigmoid,
    "tanh": partial(Sigmoid, middle=0.0, height=1.0, gain=1.0),
    "linear": Identity,
}
