"""Layers that foreign networks need, beyond those that mcutrain trains with."""

from dataclasses import replace

import numpy as np

from mcutrain.importers.signals import (
    PROBES,
    USUAL_FUNCTIONS,
    Function,
    Indices,
    same_function,
)
from mcutrain.nn.fixed import Fixed, Matrix
from mcutrain.nn.layers import ACTIVATIONS, Relu
from mcutrain.nn.network import NARROW, Layer
from mcutrain.program.operations import Floats, Lookup, Rescale, Take, Value
from mcutrain.quantise.lowering import WIDE

_LEAST_GAIN = 1e-4  # of the shift, so that the shift stays a small number of steps
_HEADROOM = 1.25
_REACH = 2**13  # of a table's source, on either side of 0


def activation(function: Function) -> Layer:
    """The cheapest layer that computes a function."""
    for name, known in USUAL_FUNCTIONS.items():
        if same_function(function, known):
            return ACTIVATIONS[name]()
    values = function(PROBES)
    if values[-1] > 0 and same_function(function, lambda sums: sums.clip(0, values[-1])):
        return CappedRelu(values[-1])
    return Curve(values)


def per_channel(numbers: Floats, channels: int) -> Floats | None:
    """The `channels` numbers that repeat along `numbers`, if they do."""
    rows = numbers.reshape(-1, channels)
    first: Floats = rows[0]
    return first if np.allclose(rows, first, rtol=1e-6, atol=0) else None


class Affine(Layer):
    """`inputs[index] * gain + shift`, with a gain and a shift for each channel.

    On a device only a changed order or a negative gain costs anything.
    """

    width = WIDE

    def __init__(self, index: Indices, gain: Floats, shift: Floats) -> None:
        least = _LEAST_GAIN * np.abs(shift) + 1e-12
        self.index, self.shift = index, shift
        self.gain = np.where(np.abs(gain) < least, least, gain)
        self._gains, self._shifts = (
            np.resize(each, len(index)).astype(np.float32) for each in (self.gain, shift)
        )

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        self._size = inputs.shape[1]
        return inputs[:, self.index] * self._gains + self._shifts

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        total = np.zeros((self._size, len(gradient)), np.float32)
        if pass_on:
            np.add.at(total, self.index, (gradient * self._gains).T)
        return total.T

    def lower(self, source: Fixed) -> Fixed:
        value: Value = source.value
        if not np.array_equal(self.index, np.arange(value.size)):
            value = Take(value, self.index)
        if (self.gain < 0).any():
            reach = value.bounds.magnitude
            value = Rescale(value, -reach, reach, multiplier=np.sign(self.gain))
        gain, shift = (np.resize(each, value.size) for each in (self.gain, self.shift))
        scale = source.element_scale[self.index] * np.abs(gain)
        offset = source.element_offset[self.index] * gain + shift
        even_scale, even_offset = (per_channel(each, len(self.gain)) for each in (scale, offset))
        if even_scale is None or even_offset is None:
            return self._evened(source.then(value, scale, offset))
        return source.then(value, even_scale, even_offset)

    def _evened(self, source: Fixed) -> Fixed:
        """A channel's elements came from different units, and a convolution needs one scale."""
        top = 2 ** (WIDE - 1) - 1
        peaks = np.abs(source.reals).reshape(-1, len(self.gain)).max(axis=0).astype(np.float64)
        step = np.maximum(peaks * _HEADROOM / top, source.scale.min())
        return replace(
            source.on_grid(np.resize(step, source.value.size), -top, top),
            scale=step,
            offset=0 * step,
        )


class CappedRelu(Relu):
    """Rectified units that stop at `cap`, such as ReLU6."""

    def __init__(self, cap: float) -> None:
        super().__init__()
        self.cap = np.float32(cap)

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        results = super().forward(inputs, rng)
        if rng is not None:
            self._slopes &= results <= self.cap
        return np.minimum(results, self.cap)

    def _peaks(self, source: Fixed) -> Matrix:
        return np.minimum(super()._peaks(source), self.cap)


class Curve(Layer):
    """Any other function, given by its `values` at `PROBES`, and lowered to a table."""

    def __init__(self, values: Floats) -> None:
        self.values, self.slopes = values, np.gradient(values, PROBES)

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        self._inputs = inputs
        return np.interp(inputs, PROBES, self.values).astype(np.float32)

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        gradient *= np.interp(self._inputs, PROBES, self.slopes)
        return gradient

    def lower(self, source: Fixed) -> Fixed:
        peak = float(np.abs(source.reals).max()) * _HEADROOM or 1.0
        sums = source.on_grid(peak / _REACH, -_REACH, _REACH)
        segments = 64 if self.width <= NARROW else 512
        table = np.interp(np.linspace(-peak, peak, segments + 1), PROBES, self.values)
        top = 2 ** (self.width - int(table.min() < 0)) - 1
        step = np.abs(table).max() / top or 1.0
        shift = (2 * _REACH // segments).bit_length() - 1
        lookup = Lookup(sums.value, np.rint(table / step), -_REACH, shift)
        return sums.then(lookup, np.full(len(source.scale), step))
