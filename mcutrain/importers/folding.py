"""From a traced chain to the layers of a float network, with all scaling folded into weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mcutrain.importers.layers import Affine, activation, per_channel
from mcutrain.importers.signals import (
    Activated,
    Convolved,
    Entry,
    Pooled,
    Signal,
    UnsupportedError,
    Weighted,
    checked,
)
from mcutrain.nn.convolution import Conv, Pool
from mcutrain.nn.layers import Dense, Linear, Relu
from mcutrain.nn.network import MAX_WEIGHTS, Layer
from mcutrain.program.operations import Floats

Enter = Callable[[Signal], Signal]
"""Restates a signal of the model's own inputs as one of the network's scaled inputs."""


def layers_for(outputs: Signal, enter: Enter, one_scale: bool) -> list[Layer]:
    """Layers that give `outputs`. With `one_scale`, they can be compared as integers."""
    outputs = outputs.flat()
    if isinstance(outputs.stage, Entry) or (one_scale and not isinstance(outputs.stage, Weighted)):
        checked(outputs.shape * 2, MAX_WEIGHTS)
        outputs = outputs.weighted(np.eye(outputs.index.size))
    layers = _Folder(enter).giving(outputs)
    if isinstance(layers[-1], Dense):
        layers[-1].shared = one_scale
    return layers


class _Folder:
    def __init__(self, enter: Enter) -> None:
        self._enter = enter

    def giving(self, signal: Signal, channels: int = 0) -> list[Layer]:
        """Layers whose results are the signal's elements, in order, as `channels` if given."""
        signal = self._entered(signal.flat())
        stage, index = signal.stage, signal.index
        if isinstance(stage, Weighted) and not channels:
            bias = stage.bias[index] * signal.gain + signal.shift
            return self._dense(stage.source, stage.weights[index] * signal.gain[:, None], bias)
        in_order = np.array_equal(index, np.arange(signal.size))
        channels = channels or (_channels(signal) if in_order else len(index))
        gain, shift = per_channel(signal.gain, channels), per_channel(signal.shift, channels)
        if gain is None or shift is None:
            raise UnsupportedError("it scales the pixels of one channel differently")
        if in_order and isinstance(stage, Convolved) and channels == len(stage.weights):
            weights = stage.weights * gain[:, None, None, None]
            folded = replace(stage, weights=weights, bias=stage.bias * gain + shift)
            return self._results(replace(signal, stage=folded))
        layers = self._results(signal)
        if in_order and (gain == 1).all() and not shift.any() and _channels_of(layers) == channels:
            return layers
        return [*_narrowed(layers), Affine(index, gain, shift)]

    def _entered(self, signal: Signal) -> Signal:
        return self._enter(signal) if isinstance(signal.stage, Entry) else signal

    def _dense(self, source: Signal, weights: Floats, bias: Floats) -> list[Layer]:
        source = self._entered(source)
        checked((source.size, len(weights)), 16 * MAX_WEIGHTS)
        columns = np.zeros((source.size, len(weights)))
        np.add.at(columns, source.index, (weights * source.gain).T)
        weights, bias, before = columns.T, bias + weights @ source.shift, source.stage
        if isinstance(before, Weighted):
            merged = len(weights) * before.weights.shape[1]
            if merged <= 2 * (weights.size + before.weights.size):  # it saves a rounding too
                return self._dense(
                    before.source, weights @ before.weights, weights @ before.bias + bias
                )
        return [*_narrowed(self._results(source)), Dense(weights, bias)]

    def _results(self, signal: Signal) -> list[Layer]:
        """The layers up to the signal's stage."""
        match signal.stage:
            case Entry():
                return []
            case Weighted(source, weights, bias):
                return self._dense(source, weights, bias)
            case Convolved(source, weights, bias, stride, padding):
                before = _narrowed(self.giving(source, source.shape[2]))
                return [*before, Conv(weights, bias, source.shape, stride, padding)]
            case Pooled(source, kind, window, stride):
                before = _narrowed(self.giving(source, source.shape[2]))
                return [*before, Pool(source.shape, window, stride, kind)]
            case Activated(source, function):
                return _activated(self.giving(source), activation(function))


def _channels(signal: Signal) -> int:
    """The fewest channels that a signal in its stage's order can be treated as."""
    for stage in reversed(signal.stages):
        if isinstance(stage, Convolved | Pooled):
            count = len(stage.weights) if isinstance(stage, Convolved) else stage.source.shape[2]
            even = signal.size % count == 0 and all(
                per_channel(each, count) is not None for each in (signal.gain, signal.shift)
            )
            return count if even else signal.size
        if isinstance(stage, Weighted):
            break
    return signal.size


def _channels_of(layers: list[Layer]) -> int:
    """The number of scales that the layers' results have, or 0 for the model's inputs."""
    for layer in reversed(layers):
        if isinstance(layer, Dense):
            return len(layer.bias.values)
        if isinstance(layer, Affine):
            return len(layer.gain)
    return 0


def _narrowed(layers: list[Layer]) -> list[Layer]:
    """The layers, ending in results narrow enough to be weighed again."""
    return [*layers, Linear()] if layers and isinstance(layers[-1], Dense) else layers


def _activated(layers: list[Layer], units: Layer) -> list[Layer]:
    """A ReLU moves ahead of a max pool: the results are the same, with one rounding less."""
    match layers:
        case [*before, narrowing, Pool(kind="max") as pool] if type(narrowing) is Linear:
            if isinstance(units, Relu):
                return [*before, units, pool]
    return [*layers, units]
