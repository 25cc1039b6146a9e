"""Batch normalisation (Ioffe and Szegedy, 2015), which is folded away after training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutrain.nn.convolution import to_planes, to_rows
from mcutrain.nn.graph import (
    Backward,
    Gradients,
    Graph,
    Matrix,
    Node,
    Parameter,
    TrainingRun,
    Unary,
)
from mcutrain.nn.layers import Weighted

_EPSILON = 1e-4  # keeps a constant channel from being magnified more than a hundredfold
_REMEMBERED_BATCHES = 30  # evens out the batches' noise, yet keeps up with the weights


class RunningMoments:
    """Each channel's mean and variance over the latest batches. Like a parameter, it is learnt."""

    def __init__(self, channels: int) -> None:
        self.mean, self.variance = np.zeros((2, channels), np.float32)
        self._batches = 0

    def update(self, mean: Matrix, variance: Matrix) -> None:
        """Take one more batch into account."""
        self._batches = min(self._batches + 1, _REMEMBERED_BATCHES)
        self.mean += (mean - self.mean) / self._batches
        self.variance += (variance - self.variance) / self._batches


@dataclass(frozen=True, eq=False)
class BatchNorm(Unary):
    """Each channel of the source, standardised and then shifted.

    There is no learnt gain: a ReLU passes a gain on to the next weights anyway.
    """

    shift: Parameter
    moments: RunningMoments

    @classmethod
    def of(cls, source: Weighted) -> "BatchNorm":
        """An untrained normalisation of a layer that nothing else reads."""
        channels = source.shape[-1]
        return cls(source, Parameter(np.zeros(channels), decays=False), RunningMoments(channels))

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (self.shift,)

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        sums, samples = self._by_position(operands[0]), len(operands[0])
        mean, variance = self.moments.mean, self.moments.variance
        if run is not None:
            mean = self._channel_means(sums.sum(axis=0), len(sums))
        scores = sums - mean.repeat(samples)
        if run is not None:
            variance = self._channel_means(np.einsum("ij,ij->j", scores, scores), len(scores))
            self.moments.update(mean, variance)
        gain = _gain(variance).repeat(samples)
        scores *= gain

        def backward(gradient: Matrix) -> Gradients:
            slopes = self._by_position(gradient)
            mean = self._channel_means(slopes.sum(axis=0), len(slopes))
            along = self._channel_means(np.einsum("ij,ij->j", slopes, scores), len(slopes))
            self.shift.gradient[:] = mean * (len(slopes) * samples)
            slopes -= np.multiply(scores, along.repeat(samples), out=scores)
            slopes -= mean.repeat(samples)
            slopes *= gain
            return (to_rows(slopes.reshape(-1, samples)),)

        return to_rows((scores + self.shift.values.repeat(samples)).reshape(-1, samples)), backward

    def _by_position(self, rows: Matrix) -> Matrix:
        """(position, channel and sample), along which numpy's loops are long."""
        return to_planes(rows, (-1,)).reshape(-1, self.shape[-1] * len(rows))

    def _channel_means(self, totals: Matrix, positions: int) -> Matrix:
        means: Matrix = totals.reshape(self.shape[-1], -1).mean(axis=1) / np.float32(positions)
        return means


def _gain(variance: Matrix) -> Matrix:
    gain: Matrix = 1 / np.sqrt(variance + np.float32(_EPSILON))
    return gain


def without_normalisation(graph: Graph) -> Graph:
    """The graph with each normalisation folded into the layer before it."""

    def folded(node: Node, _: Node) -> Node:
        if not (isinstance(node, BatchNorm) and isinstance(layer := node.source, Weighted)):
            return node
        gain = _gain(node.moments.variance)
        weights = layer.weights.values * gain[:, None]
        bias = (layer.bias.values - node.moments.mean) * gain + node.shift.values
        return replace(layer, weights=Parameter(weights), bias=Parameter(bias, decays=False))

    return graph.rewritten(folded)
