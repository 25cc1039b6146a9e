"""The linear path of a forecast: ridge regression, and its integer form."""

from dataclasses import dataclass

import numpy as np

from mcutrain.model.columns import Readings
from mcutrain.program.operations import LIMIT, Dense, Floats, Ints, Rescale, Value
from mcutrain.program.operations.linear import MAX_WEIGHT

MAX_CHANGE = LIMIT // 4
_ROUNDING_VARIANCE = 1 / 12
_USUAL_VARIANCE = 1000**2  # of a term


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
        mean = inputs.mean(axis=0)
        centred = inputs - mean
        gram = centred.T @ centred / len(inputs)
        gram += np.diag(gram.diagonal() * (ridge + 1e-13) + noise + 1e-300)
        weights = np.linalg.solve(gram, centred.T @ answers / len(inputs))
        return cls(weights, answers.mean(axis=0) - mean @ weights)

    @classmethod
    def fit_integers(cls, terms: Ints, answers: Floats, ridge: float) -> "Linear":
        """Weights that magnify neither the rounding of `terms` nor a term that seldom varies."""
        return cls.fit(terms, answers, noise=_ROUNDING_VARIANCE + ridge * _USUAL_VARIANCE)

    def __call__(self, inputs: Ints | Readings) -> Floats:
        return inputs @ self.weights + self.bias

    def lower(self, terms: Value) -> Value:
        """The widest weights whose sums cannot overflow, and a shift back to the answers' units."""
        sizes = np.maximum(-terms.bounds.low, terms.bounds.high)
        peak = sizes @ np.abs(self.weights) + np.abs(self.bias)
        # Rounding adds up to half a unit to each weight, and the shift adds its own half.
        room = (LIMIT - sizes.sum() / 2) * 0.95
        factor = np.minimum(room / (peak + 1), MAX_WEIGHT / (np.abs(self.weights).max(axis=0) + 1))
        bits = np.floor(np.log2(factor)).clip(None, 24).astype(np.int64)
        weights, bias = (np.rint(np.ldexp(each, bits)) for each in (self.weights, self.bias))
        sums = Dense(terms, weights.T, bias)
        gain, shift = 1 << (-bits).clip(0), bits.clip(0)
        reach = np.minimum((MAX_CHANGE << shift) // gain, LIMIT)
        return Rescale(sums, -reach, reach, multiplier=gain, shift=shift)
