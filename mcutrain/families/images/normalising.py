"""Batch normalisation (Ioffe and Szegedy, 2015), which is folded away before lowering."""

from collections.abc import Sequence

import numpy as np

from mcutrain.nn.convolution import to_planes, to_rows
from mcutrain.nn.fixed import Fixed, Matrix
from mcutrain.nn.layers import Dense, Relu
from mcutrain.nn.network import Layer, Parameter

_LEAST_VARIANCE = 1e-4
_REMEMBERED_BATCHES = 30


class Normalised(Layer):
    """`layer`, with each channel of its sums standardised and then shifted.

    There is no learnt gain: a ReLU passes a gain on to the next weights anyway.
    """

    def __init__(self, layer: Dense) -> None:
        self.layer = layer
        self.shift = Parameter(np.zeros_like(layer.bias.values), decays=False)
        self._mean, self._variance = np.zeros((2, len(layer.bias.values)), np.float32)
        self._batches = 0

    @property
    def parameters(self) -> Sequence[Parameter]:
        return *self.layer.parameters, self.shift

    def _by_position(self, rows: Matrix) -> Matrix:
        """(position, channel and sample), along which numpy's loops are long."""
        return to_planes(rows, (-1,)).reshape(-1, len(self._mean) * len(rows))

    def _channel_means(self, totals: Matrix, positions: int) -> Matrix:
        means: Matrix = totals.reshape(len(self._mean), -1).mean(axis=1) / np.float32(positions)
        return means

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        sums, samples = self._by_position(self.layer.forward(inputs, rng)), len(inputs)
        mean, variance = self._mean, self._variance
        if rng is not None:
            mean = self._channel_means(sums.sum(axis=0), len(sums))
        sums -= mean.repeat(samples)
        if rng is not None:
            variance = self._channel_means(np.einsum("ij,ij->j", sums, sums), len(sums))
            self._batches = min(self._batches + 1, _REMEMBERED_BATCHES)
            self._mean += (mean - self._mean) / self._batches
            self._variance += (variance - self._variance) / self._batches
        self._gain = _gain(variance).repeat(samples)
        sums *= self._gain
        self._standardised = sums
        return to_rows((sums + self.shift.values.repeat(samples)).reshape(-1, samples))

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        slopes, samples, scores = self._by_position(gradient), len(gradient), self._standardised
        mean = self._channel_means(slopes.sum(axis=0), len(slopes))
        along = self._channel_means(np.einsum("ij,ij->j", slopes, scores), len(slopes))
        self.shift.gradient[:] = mean * (len(slopes) * samples)
        scores *= along.repeat(samples)
        slopes -= scores
        slopes -= mean.repeat(samples)
        slopes *= self._gain
        return self.layer.backward(to_rows(slopes.reshape(-1, samples)), pass_on)

    def folded(self) -> Dense:
        """The inner layer, changed to give this one's results."""
        gain, weights, bias = _gain(self._variance), self.layer.weights, self.layer.bias
        weights.values = weights.values * gain[:, None]
        bias.values = (bias.values - self._mean) * gain + self.shift.values
        return self.layer


def _gain(variance: Matrix) -> Matrix:
    gain: Matrix = 1 / np.sqrt(variance + np.float32(_LEAST_VARIANCE))
    return gain


class EvenRelu(Relu):
    """Rectified units with one scale for all channels, which suits normalised sums.

    The next layer's weights then round in the same way before and after it is lowered.
    """

    def _peaks(self, source: Fixed) -> Matrix:
        return np.full(len(source.scale), super()._peaks(source).max())
