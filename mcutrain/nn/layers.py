"""The layers of a multilayer perceptron."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.nn.fixed import Fixed, Matrix
from mcutrain.nn.network import NARROW, Layer, Parameter
from mcutrain.program import operations
from mcutrain.program.fixedpoint import tabulate
from mcutrain.program.operations import LIMIT, BoundsError, Floats, Ints, Value

# The step that rounds Gaussian weights with the least error, in standard deviations (Max, 1960).
# The 2-bit codes -3, -1, 1 and 3 lie two steps apart.
_BEST_STEP = {2: 0.498, 4: 0.335}
_TINY = 1e-9
_HEADROOM = 1.25


def weight_codes(weights: Matrix, bits: int, shared: bool = False) -> tuple[Matrix, Matrix]:
    """Whole numbers and a column of steps, one per row or `shared`, whose product is `weights`."""
    axis = None if shared else 1
    top = 3 if bits == 2 else 2 ** (bits - 1) - 1
    steps = np.abs(weights).max(axis=axis, keepdims=True) / np.float32(top)
    if bits in _BEST_STEP:
        unpruned = np.count_nonzero(weights, axis=axis, keepdims=True).clip(1).astype(np.float32)
        spread = np.sqrt(np.square(weights).sum(axis=axis, keepdims=True) / unpruned)
        steps = np.minimum(steps, np.float32(_BEST_STEP[bits]) * spread)
    steps = np.maximum(steps, np.float32(_TINY))
    codes = weights / steps
    codes = 2 * np.floor(codes / 2) + 1 if bits == 2 else np.rint(codes)
    return codes.clip(-8 if bits == 4 else -top, top), steps


class Dense(Layer):
    """`weights @ x + bias`, with a row of weights per output, lowered to `width` bits.

    With `shared`, all outputs have one scale, so that class scores compare as they are.
    """

    def __init__(
        self, weights: ArrayLike, bias: ArrayLike, width: int = NARROW, shared: bool = False
    ) -> None:
        self.weights, self.bias = Parameter(weights), Parameter(bias, decays=False)
        self.width, self.shared = width, shared
        self._input_scale: Matrix | None = None

    @classmethod
    def random(
        cls,
        inputs: int,
        outputs: int,
        rng: np.random.Generator,
        width: int = NARROW,
        shared: bool = False,
    ) -> "Dense":
        """A layer with Glorot's initial weights."""
        bound = np.sqrt(6 / (inputs + outputs))
        weights = rng.uniform(-bound, bound, (outputs, inputs + 1))
        return cls(weights[:, 1:], weights[:, 0], width, shared)

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self.weights, self.bias

    def effective_weights(self) -> Matrix:
        """The weights that `forward` uses: after `fix`, rounded as they are on a device."""
        if self._input_scale is None:
            return self.weights.values
        folded = self.weights.values * self._input_scale
        codes, steps = weight_codes(folded, self.width, self.shared)
        return codes * steps / self._input_scale

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        self._inputs, self._weights = inputs, self.effective_weights()
        sums: Matrix = np.dot(inputs, self._weights.T)
        sums += self.bias.values
        return sums

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        np.dot(gradient.T, self._inputs, out=self.weights.gradient)
        np.add.reduce(gradient, axis=0, out=self.bias.gradient)
        return np.dot(gradient, self._weights) if pass_on else gradient

    def fix(self, source: Fixed) -> None:
        self._input_scale = source.element_scale.astype(np.float32)

    def lower(self, source: Fixed) -> Fixed:
        if source.linear_in and self.width >= NARROW:
            origin, matrix, shift = source.linear_in
            weights = self.weights.values
            if len(weights) * matrix.shape[1] <= matrix.size + weights.size:
                bias = self.bias.values + weights @ shift
                return Dense(weights @ matrix, bias, self.width, self.shared).lower(origin)
        return self.lower_as(
            source,
            lambda codes, bias: operations.Dense(source.value, codes, bias),
            source.samples.mean(axis=0),
        )

    def lower_as(
        self, source: Fixed, operation: Callable[[Ints, Ints], Value], mean_input: Floats
    ) -> Fixed:
        """Lower to `operation(weights, bias)`, with fewer bits if a sum could overflow.

        The bias makes up for what rounding the weights does to the `mean_input`.
        """
        scale, offset = (np.resize(each, len(mean_input)) for each in (source.scale, source.offset))
        fixed_scale = scale.astype(np.float32) if self._input_scale is None else self._input_scale
        folded = self.weights.values * fixed_scale
        mean_sums = self.effective_weights() @ (mean_input * scale + offset) + self.bias.values
        for bits in range(self.width, 1, -1):
            codes, steps = weight_codes(folded, bits, self.shared)
            # A row of vanishing weights takes a coarser step, so that its bias fits.
            least = np.abs(mean_sums) / (LIMIT // 4)
            step = np.maximum(steps[:, 0], least.max() if self.shared else least)
            weights = np.rint(codes * (steps / step[:, None])).astype(np.int64)
            bias = np.rint(mean_sums / step - weights @ mean_input).astype(np.int64)
            try:
                return source.then(operation(weights, bias), np.resize(step, len(weights)))
            except BoundsError:
                continue
        raise BoundsError("a layer has too many inputs: its sums could exceed 2^30.")


class Linear(Layer):
    """No activation. Lowering narrows the sums to `width` bits, over the range that they take."""

    _signed = True

    def __init__(self) -> None:
        self._ceiling: Matrix | None = None

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        return inputs

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        return gradient

    def lower(self, source: Fixed) -> Fixed:
        top = 2 ** (min(self.width - self._signed, 15)) - 1
        ceiling = self._peaks(source) if self._ceiling is None else self._ceiling
        step = np.maximum(ceiling[: len(source.scale)] / top, source.scale)
        return source.on_grid(step, -top if self._signed else 0, top)

    def _peaks(self, source: Fixed) -> Matrix:
        """Each channel's greatest result on the samples, with room for unseen rows."""
        reals = source.reals.reshape(-1, len(source.scale))
        peaks: Matrix = (np.abs(reals) if self._signed else reals).max(axis=0) * _HEADROOM
        # A unit that the samples barely wake may still matter on other rows.
        np.maximum(peaks, reals.std(axis=0) + np.float32(_TINY), out=peaks)
        return peaks


class Relu(Linear):
    """Rectified units, which saturate above the range seen in training."""

    _signed = False

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        results: Matrix = np.maximum(inputs, np.float32(0))
        if self._ceiling is not None:
            np.minimum(results, self._ceiling, out=results)
        if rng is not None:
            self._slopes = results == inputs
        return results

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        gradient *= self._slopes
        return gradient

    def fix(self, source: Fixed) -> None:
        self._ceiling = np.resize(self._peaks(source), source.value.size)


@dataclass(eq=False)
class Sigmoid(Layer):
    """`middle + height * tanh(gain * x)`, lowered to a table."""

    middle: float
    height: float
    gain: float

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        self._tanh: Matrix = np.tanh(inputs * np.float32(self.gain))
        results: Matrix = self._tanh * np.float32(self.height) + np.float32(self.middle)
        return results

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        gradient *= np.float32(self.height * self.gain) * (1 - np.square(self._tanh))
        return gradient

    def lower(self, source: Fixed) -> Fixed:
        top, reach = 2 ** (self.width - 1) - 1, 4 if self.width <= NARROW else 8
        per_unit = 2**self.width
        sums = source.on_grid(1 / (per_unit * self.gain), -reach * per_unit, reach * per_unit)
        segments = 64 if self.width <= NARROW else 512
        table = tabulate(sums.value, lambda x: top * np.tanh(x / per_unit), segments)
        return sums.then(table, np.full(len(source.scale), self.height / top), self.middle)


class Dropout(Layer):
    """Silences a share of its inputs in training, and is nothing on a device."""

    _POOL = 2**16

    def __init__(self, share: float) -> None:
        self.share = share
        self._pool: Matrix = np.empty(0, np.float32)

    def forward(self, inputs: Matrix, rng: np.random.Generator | None) -> Matrix:
        if rng is None:
            return inputs
        # A random stretch of one long mask is far cheaper than fresh random numbers.
        if len(self._pool) < inputs.size + self._POOL:
            kept = rng.random(inputs.size + self._POOL) >= self.share
            self._pool = (kept / (1 - self.share)).astype(np.float32)
        start = int(rng.random() * self._POOL)
        self._mask = self._pool[start : start + inputs.size].reshape(inputs.shape)
        return inputs * self._mask

    def backward(self, gradient: Matrix, pass_on: bool) -> Matrix:
        if pass_on:
            gradient *= self._mask
        return gradient

    def lower(self, source: Fixed) -> Fixed:
        return source


ACTIVATIONS: dict[str, Callable[[], Layer]] = {
    "relu": Relu,
    "logistic": lambda: Sigmoid(middle=0.5, height=0.5, gain=0.5),
    "tanh": lambda: Sigmoid(middle=0.0, height=1.0, gain=1.0),
    "linear": Linear,
}
