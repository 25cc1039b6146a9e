"""Adam along the axes on which a layer's gradients vary apart: SOAP (Vyas and others, 2024).

Correlated inputs and units make narrow valleys, which plain Adam follows slowly. A step costs about
twice as much, and a small network needs a third as many for a closer fit.
"""

import numpy as np
from numpy.typing import NDArray

from mcutrain.nn.graph import Matrix

MOST_WIDTH = 128
"""Of a layer's inputs and units. Finding the axes takes the cube of it."""

_MEMORY = 0.95  # of the covariances, which then cover about one interval
_INTERVAL = 20  # steps between new axes, which turn slowly


class Axes:
    """Those of one layer. `places` says where its weights and biases are among all parameters."""

    def __init__(self, places: NDArray[np.intp]) -> None:
        self._places = places
        self._covariances = [np.zeros((size, size), np.float32) for size in places.shape]
        self._units, self._inputs = (np.eye(size, dtype=np.float32) for size in places.shape)

    def follow(self, gradient: Matrix, step: int) -> None:
        """Take in the gradient of a step, counted from 1."""
        if step % 2 == 0:  # every other one tells as much
            return
        own = gradient[self._places]
        for covariance, side in zip(self._covariances, (own, own.T), strict=True):
            covariance *= _MEMORY
            covariance += side.dot(side.T)
        if step % _INTERVAL == 1 and all(np.isfinite(it).all() for it in self._covariances):
            self._units, self._inputs = (np.linalg.eigh(it)[1] for it in self._covariances)

    def turn(self, values: Matrix) -> None:
        """Express the layer's part of `values` along the axes."""
        values[self._places] = self._units.T.dot(values[self._places]).dot(self._inputs)

    def turn_back(self, values: Matrix) -> None:
        """Undo `turn`."""
        values[self._places] = self._units.dot(values[self._places]).dot(self._inputs.T)
