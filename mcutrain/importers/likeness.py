"""The loss by which an imported model is kept close to its original."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.nn.graph import Matrix
from mcutrain.nn.objectives import SquaredError, class_scores

_MEDIAN_LEAD = 3.0  # in nats: the runner-up keeps a twentieth, so its score still counts
# Lowering widens a network until its loss is within 3% of the float one's, which here is the floor.
_CLASS_FLOOR = 1.5e-3
_QUANTITY_FLOOR = 3e-3  # allows errors of 1% of a quantity's spread


@dataclass(frozen=True)
class LikeClasses:
    """Targets are class probabilities, and the loss is the divergence from them.

    Scores are divided by `temperature` first, so that neither a timid original nor an
    overconfident one hides the rows near a boundary.
    """

    temperature: float

    @classmethod
    def of(cls, outputs: Matrix) -> "LikeClasses":
        """The objective under which the best of these scores usually leads by `_MEDIAN_LEAD`."""
        lead = np.median(np.diff(np.sort(class_scores(outputs))[:, -2:]))
        return cls((float(lead) or 1.0) / _MEDIAN_LEAD)

    def targets(self, outputs: Matrix) -> NDArray[Any]:
        """The probabilities that outputs stand for."""
        scores = class_scores(outputs).astype(np.float64) / self.temperature
        shares = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(-50))
        probabilities: NDArray[Any] = shares / shares.sum(axis=1, keepdims=True)
        return probabilities

    def gradient(self, outputs: Matrix, targets: NDArray[Any]) -> Matrix:
        excess = (self.targets(outputs) - targets)[:, -outputs.shape[1] :]
        gradient: Matrix = (excess / (self.temperature * len(targets))).astype(np.float32)
        return gradient

    def loss(self, outputs: Matrix, targets: NDArray[Any]) -> float:
        divergences = (targets * np.log(targets / self.targets(outputs))).sum(axis=1)
        return float(divergences.mean()) + _CLASS_FLOOR

    def error(self, outputs: Matrix, targets: NDArray[Any]) -> float:
        return float(np.mean(class_scores(outputs).argmax(axis=1) != targets.argmax(axis=1)))


@dataclass(frozen=True, eq=False)
class LikeQuantities(SquaredError):
    """An original whose `own_loss` on the true answers is small is followed more closely."""

    own_loss: float = np.inf

    def targets(self, outputs: Matrix) -> NDArray[Any]:
        """A network's outputs are standardised already."""
        return outputs

    def loss(self, outputs: Matrix, targets: NDArray[Any]) -> float:
        return super().loss(outputs, targets) + min(_QUANTITY_FLOOR, self.own_loss)
