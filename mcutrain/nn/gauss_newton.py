"""Levenberg-Marquardt steps for a small network of tanh layers, on squared errors.

They go on to an error several times lower than gradient descent's on answers that are nearly exact.
The weight decay follows the noise that is left, by MacKay's evidence rule (1992).
"""

import numpy as np

from mcutrain.nn.graph import Graph, Matrix
from mcutrain.nn.layers import Dense
from mcutrain.program.operations import Floats

STEPS = 40  # by then the error is that of rounding to 12 bits
_FIRST_DECAY, _LEAST_DECAY = 1e-2, 1e-7
_DECAY_EVERY = 5  # steps, since it takes the eigenvalues
_ROUNDING_VARIANCE = 1e-5  # counted as noise, or weights grow until they magnify the rounding
_TRIES, _EASING, _STIFFENING = 8, 3, 4  # of the damping, within a step


def polish(graph: Graph, inputs: Matrix, targets: Matrix) -> None:
    """Train `graph` on, in place."""
    layers = [node for node in graph.nodes if isinstance(node, Dense)]
    arrays = [each.values for layer in layers for each in (layer.weights, layer.bias)]
    weights = np.concatenate([each.ravel() for each in arrays]).astype(np.float64)
    ends, identity = np.cumsum([each.size for each in arrays]), np.eye(len(weights))

    def misses_with(flat: Floats) -> Matrix:
        for array, part in zip(arrays, np.split(flat, ends[:-1]), strict=True):
            array[...] = part.reshape(array.shape)
        return (graph.predict(inputs) - targets).ravel()

    damping, decay = 1.0, _FIRST_DECAY
    for step in range(1, STEPS + 1):
        misses, slopes = misses_with(weights), _jacobian(layers, inputs)
        curvature = (slopes.T @ slopes).astype(np.float64)
        if step % _DECAY_EVERY == 0:
            strengths = np.linalg.eigvalsh(curvature).clip(0)
            used = (strengths / (strengths + decay)).sum()
            noise = misses @ misses / max(len(misses) - used, 1) + _ROUNDING_VARIANCE
            decay = max(used * noise / (weights @ weights), _LEAST_DECAY)
        gradient = slopes.T @ misses + decay * weights
        loss = misses @ misses + decay * weights @ weights
        for _ in range(_TRIES):
            tried = weights - np.linalg.solve(curvature + (damping + decay) * identity, gradient)
            left = misses_with(tried)
            if left @ left + decay * tried @ tried < loss:
                weights, damping = tried, damping / _EASING
                break
            damping *= _STIFFENING
    misses_with(weights)


def _jacobian(layers: list[Dense], inputs: Matrix) -> Matrix:
    """The slope of each output of each row by each weight."""
    given = [inputs]
    for layer in layers[:-1]:
        given.append(np.tanh(given[-1] @ layer.weights.values.T + layer.bias.values))
    rows, outputs = len(inputs), layers[-1].size
    by_sums = np.tile(np.eye(outputs, dtype=np.float32), (rows, 1))
    columns: list[Matrix] = []
    for layer, each in zip(layers[::-1], given[::-1], strict=True):
        own = each.repeat(outputs, axis=0)
        columns[:0] = (by_sums[:, :, None] * own[:, None]).reshape(len(own), -1), by_sums
        by_sums = by_sums @ layer.weights.values * (1 - np.square(own))
    return np.hstack(columns)
