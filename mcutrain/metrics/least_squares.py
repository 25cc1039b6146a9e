"""A linear model by least squares: a forecast's baseline, and a part of several families."""

from dataclasses import dataclass

import numpy as np

from mcutrain.model.columns import Readings
from mcutrain.program.operations import Floats, Ints

# Too small to move a fit, these keep it solvable with inputs that repeat others or never vary.
_LEAST_RIDGE, _LEAST_NOISE = 1e-13, 1e-300


@dataclass(frozen=True, eq=False)
class Linear:
    """`inputs @ weights + bias`."""

    weights: Floats
    bias: Floats

    @classmethod
    def fit(
        cls, inputs: Ints | Readings, answers: Readings, ridge: float = 0.0, noise: float = 0.0
    ) -> "Linear":
        """Least squares. `ridge` is a share of each input's variance; `noise` is a variance."""
        return Moments.of(inputs, answers).solve(ridge, noise)

    def __call__(self, inputs: Ints | Readings) -> Floats:
        return inputs @ self.weights + self.bias


@dataclass(frozen=True, eq=False)
class Moments:
    """All that least squares needs of some rows, so that several penalties share the work."""

    input_mean: Floats
    answer_mean: Floats
    covariance: Floats
    cross: Floats

    @classmethod
    def of(cls, inputs: Ints | Readings, answers: Readings) -> "Moments":
        """The means, the inputs' covariance, and their covariance with the answers."""
        mean = inputs.mean(axis=0)
        centred = inputs - mean
        covariance, cross = centred.T @ centred / len(inputs), centred.T @ answers / len(inputs)
        return cls(mean, answers.mean(axis=0), covariance, cross)

    def solve(self, ridge: float = 0.0, noise: float = 0.0) -> Linear:
        """As `Linear.fit`."""
        damped = self.covariance.copy()
        penalty = damped.diagonal() * (ridge + _LEAST_RIDGE) + noise + _LEAST_NOISE
        damped[np.diag_indices_from(damped)] += penalty
        weights = np.asarray(np.linalg.solve(damped, self.cross), np.float64)
        return Linear(weights, self.answer_mean - self.input_mean @ weights)
