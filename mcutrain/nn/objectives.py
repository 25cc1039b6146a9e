"""The losses that backprop minimises: for classes, and for quantities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from mcutrain.metrics.quantities import rms
from mcutrain.nn.graph import Matrix
from mcutrain.program.operations import Floats

_Float = TypeVar("_Float", bound=np.floating[Any])
_LEAST_LOG_ODDS = np.array(-30, np.float32)  # lower ones would give slow, denormal numbers
_TEMPERATURES = np.geomspace(5, 0.2, 33, dtype=np.float32)  # a tenth apart, which hardly shows


class Objective(Protocol):
    """What training minimises."""

    def gradient(self, outputs: Matrix, targets: NDArray[Any]) -> Matrix:
        """The gradient of the batch's mean loss."""

    def loss(self, outputs: Matrix, targets: NDArray[Any]) -> float:
        """The mean loss, by which runs are compared."""

    def error(self, outputs: Matrix, targets: NDArray[Any]) -> float:
        """The error as a user states it: the share of wrong classes, or the RMSE."""


@dataclass(frozen=True)
class CrossEntropy:
    """Targets are class indices. Two classes need one output: the log odds of the second.

    `gradient` also takes a row of probabilities as a target, and does not smooth it.
    """

    classes: int
    smoothing: float = 0.0

    @property
    def outputs(self) -> int:
        """The fewest outputs that a network can have."""
        return 1 if self.classes == 2 else self.classes

    @cached_property
    def _wanted(self) -> Matrix:
        wanted = np.eye(self.classes) * (1 - self.smoothing) + self.smoothing / self.classes
        return wanted.astype(np.float32)

    def gradient(self, outputs: Matrix, targets: NDArray[Any]) -> Matrix:
        wanted = self._wanted.take(targets, axis=0) if targets.ndim == 1 else targets.copy()
        if outputs.shape[1] == 1:
            shares: Matrix = np.tanh(outputs * np.float32(0.5))  # twice the logistic, less 1
            shares += 1 - 2 * wanted[:, 1:]
            shares *= np.float32(0.5 / len(targets))
            return shares
        # numpy reduces far faster across rows than along short ones.
        by_class = np.array(outputs.T, order="C")
        by_class -= np.maximum.reduce(by_class)
        np.maximum(by_class, _LEAST_LOG_ODDS, out=by_class)
        np.exp(by_class, out=by_class)
        by_class /= np.add.reduce(by_class)
        np.subtract(by_class.T, wanted, out=wanted)
        wanted *= np.float32(1 / len(targets))
        return wanted

    def row_losses(self, outputs: Matrix, targets: NDArray[Any]) -> Matrix:
        """The loss on each row."""
        scores = class_scores(outputs)
        scores = scores - scores.max(axis=1, keepdims=True)
        right = scores[np.arange(len(scores)), targets]
        losses: Matrix = np.log(np.exp(scores).sum(axis=1)) - right
        return losses

    def loss(self, outputs: Matrix, targets: NDArray[Any]) -> float:
        return float(self.row_losses(outputs, targets).mean())

    def error(self, outputs: Matrix, targets: NDArray[Any]) -> float:
        return float(np.mean(self.answers(outputs) != targets))

    def expected(self, outputs: Matrix) -> Matrix:
        """Each class's probability."""
        return probabilities(class_scores(outputs))

    def answers(self, outputs: Matrix) -> NDArray[Any]:
        """Each row's class index."""
        return np.asarray(class_scores(outputs).argmax(axis=1))

    def ideal(self, targets: NDArray[Any]) -> Matrix:
        """What `expected` would be for a network that is never wrong."""
        return np.eye(self.classes, dtype=np.float32).take(targets, axis=0)

    def temperature(self, outputs: Matrix, targets: NDArray[Any]) -> float:
        """What to divide the outputs by, so that their softmax is truest on these rows."""
        return float(min(_TEMPERATURES, key=lambda each: self.loss(outputs / each, targets)))

    def cautious_temperature(self, outputs: Matrix, targets: NDArray[Any]) -> float:
        """`temperature` with Platt's smoothing, since a few right rows prove no certainty."""
        others = np.where(self.ideal(targets) > 0, -np.inf, class_scores(outputs))
        rivals, doubt = others.argmax(axis=1), 1 / (len(targets) + 2)

        def loss(each: np.float32) -> float:
            scaled = outputs / each
            return (1 - doubt) * self.loss(scaled, targets) + doubt * self.loss(scaled, rivals)

        return float(min(_TEMPERATURES, key=loss))


def probabilities(scores: NDArray[_Float]) -> NDArray[_Float]:
    """The softmax of each row of log odds."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def class_scores(outputs: Matrix) -> Matrix:
    """A score for each class. With one output, the first class scores 0."""
    return np.pad(outputs, ((0, 0), (1, 0))) if outputs.shape[1] == 1 else outputs


@dataclass(frozen=True, eq=False)
class SquaredError:
    """Targets are standardised: an answer is `target * spread + mean`."""

    mean: Floats
    spread: Floats

    @classmethod
    def of(cls, answers: NDArray[Any]) -> "SquaredError":
        """The objective that standardises these answers, of shape (rows, targets)."""
        mean, spread = answers.mean(axis=0, dtype=np.float64), answers.std(axis=0, dtype=np.float64)
        # A constant target has no spread to divide by, so it gets a small one.
        return cls(mean, np.where(spread > 0, spread, 1e-3 * np.abs(mean) + 1e-6))

    @property
    def outputs(self) -> int:
        """The number of outputs that a network needs."""
        return len(self.mean)

    def standardised(self, answers: NDArray[Any]) -> Matrix:
        """The targets for answers in the user's units."""
        targets: Matrix = ((answers - self.mean) / self.spread).astype(np.float32)
        return targets

    def expected(self, outputs: Matrix) -> Matrix:
        """The standardised answers."""
        return outputs

    def answers(self, outputs: Matrix) -> NDArray[Any]:
        """Each row's answers, in the user's units."""
        return outputs * self.spread + self.mean

    def ideal(self, targets: NDArray[Any]) -> Matrix:
        """What `expected` would be for a network that is never wrong."""
        return targets

    def gradient(self, outputs: Matrix, targets: NDArray[Any]) -> Matrix:
        gradient: Matrix = outputs - targets
        gradient *= np.float32(1 / len(targets))
        return gradient

    def row_losses(self, outputs: Matrix, targets: NDArray[Any]) -> Matrix:
        """The loss on each row."""
        losses: Matrix = np.square(outputs - targets).mean(axis=1)
        return losses

    def loss(self, outputs: Matrix, targets: NDArray[Any]) -> float:
        return float(self.row_losses(outputs, targets).mean())

    def error(self, outputs: Matrix, targets: NDArray[Any]) -> float:
        return rms((outputs - targets) * self.spread)
