"""A foreign network as an importer traces it: a chain of stages, joined by signals.

Scaling, shifting, reshaping and picking columns only change a signal. So whatever form an exporter
gave them, they end up folded into the weights beside them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mcutrain.errors import McutrainError
from mcutrain.nn.network import MAX_VALUES
from mcutrain.program.operations import Floats

Indices = NDArray[np.intp]
Function = Callable[[Floats], Floats]


class UnsupportedError(McutrainError):
    """A step that a device cannot take. The importer adds which step it is."""


@dataclass(eq=False)
class Entry:
    """The model's `size` inputs, and after them a 0 or 1 for each (input, label) in `labels`.

    `fills` has what the model itself puts in the place of a missing input.
    """

    size: int
    labels: list[tuple[int, str]] = field(default_factory=list)
    fills: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Weighted:
    """`weights @ source + bias`."""

    source: "Signal"
    weights: Floats
    bias: Floats


@dataclass(frozen=True, eq=False)
class Convolved:
    """The source is (height, width, channel), and `weights` (filter, height, width, channel)."""

    source: "Signal"
    weights: Floats
    bias: Floats
    stride: Sequence[int]
    padding: Sequence[int]


@dataclass(frozen=True, eq=False)
class Pooled:
    """The source is (height, width, channel)."""

    source: "Signal"
    kind: Literal["max", "mean"]
    window: Sequence[int]
    stride: Sequence[int]


@dataclass(frozen=True, eq=False)
class Activated:
    """One function of each element."""

    source: "Signal"
    function: Function


Stage = Entry | Weighted | Convolved | Pooled | Activated


@dataclass(frozen=True, eq=False)
class Signal:
    """One sample's tensor. Each element is `gain * results[index] + shift`, of `stage`'s results.

    `size` is the number of those results.
    """

    stage: Stage
    size: int
    index: Indices
    gain: Floats
    shift: Floats

    @classmethod
    def of(cls, stage: Stage, shape: Sequence[int]) -> "Signal":
        """A stage's results as they are."""
        size = checked(shape)
        return cls(stage, size, np.arange(size).reshape(shape), np.ones(shape), np.zeros(shape))

    @classmethod
    def joined(cls, parts: Sequence["Signal"]) -> "Signal":
        """The elements of all the parts in one row."""
        if any(part.stage is not parts[0].stage for part in parts):
            raise UnsupportedError("it joins two branches, and only a chain of layers is taken")
        checked([sum(part.index.size for part in parts)])
        arrays = (
            np.concatenate([getattr(part, name).ravel() for part in parts])
            for name in ("index", "gain", "shift")
        )
        return cls(parts[0].stage, parts[0].size, *arrays)

    @property
    def shape(self) -> tuple[int, ...]:
        """The tensor's shape."""
        return self.index.shape

    @property
    def stages(self) -> list[Stage]:
        """The chain that leads here, from the entry on."""
        chain = [self.stage]
        while not isinstance(chain[-1], Entry):
            chain.append(chain[-1].source.stage)
        return chain[::-1]

    def moved(self, move: Callable[[NDArray[Any]], NDArray[Any]]) -> "Signal":
        """The signal after a function that only picks and arranges elements, or adds zeros."""
        return replace(self, index=move(self.index), gain=move(self.gain), shift=move(self.shift))

    def flat(self) -> "Signal":
        """The elements in one row."""
        return self.moved(np.ravel)

    def scaled(self, gain: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> "Signal":
        """`signal * gain + shift`."""
        shape = np.broadcast_shapes(self.shape, np.shape(gain), np.shape(shift))
        checked(shape)
        wide = self.moved(lambda array: np.broadcast_to(array, shape))
        gain, shift = np.asarray(gain, np.float64), np.asarray(shift, np.float64)
        return replace(wide, gain=wide.gain * gain, shift=wide.shift * gain + shift)

    def weighted(self, weights: ArrayLike, bias: ArrayLike = 0.0) -> "Signal":
        """A dense layer on the last axis, with a row of `weights` for each output."""
        matrix = np.atleast_2d(np.asarray(weights, np.float64))
        if matrix.shape[1] != self.shape[-1]:
            raise ValueError(f"weights for {matrix.shape[1]} inputs are given {self.shape[-1]}")
        if self.index.size != self.shape[-1]:
            image = self.moved(lambda array: array.reshape(-1, *self.shape[-2:]))
            results = image.convolved(matrix[:, None, None, :], (1, 1), (0, 0, 0, 0))
            return results.moved(lambda a: a.reshape(*self.shape[:-1], -1)).scaled(shift=bias)
        stage = Weighted(self.flat(), matrix, np.zeros(len(matrix)))
        return Signal.of(stage, (*self.shape[:-1], len(matrix))).scaled(shift=bias)

    def convolved(self, weights: Floats, stride: Sequence[int], padding: Sequence[int]) -> "Signal":
        """A convolution of an image. Zeros around the image's edge become part of the padding."""
        rows, columns, _ = np.nonzero((self.gain != 0) | (self.shift != 0))
        top, left, bottom, right = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
        edges = top, left, self.shape[0] - bottom, self.shape[1] - right
        image = self.moved(lambda array: array[top:bottom, left:right])
        sides = np.add(self.shape[:2], padding[:2]) + padding[2:]
        checked([*sides, self.shape[2]], 4 * MAX_VALUES)
        padding = np.add(padding, edges).tolist()
        stage = Convolved(image, weights, np.zeros(len(weights)), stride, padding)
        return Signal.of(stage, (*_positions(sides, weights.shape[1:3], stride), len(weights)))

    def pooled(
        self, kind: Literal["max", "mean"], window: Sequence[int], stride: Sequence[int]
    ) -> "Signal":
        """Each channel's maximum or mean in windows of an image."""
        shape = (*_positions(self.shape[:2], window, stride), self.shape[2])
        checked([*shape, *window], 4 * MAX_VALUES)
        return Signal.of(Pooled(self, kind, window, stride), shape)

    def activated(self, function: Function) -> "Signal":
        """A function of each element. The stage keeps the order of the results before it."""
        order = np.argsort(self.index, axis=None, kind="stable")
        stage = Activated(self.moved(lambda array: array.ravel()[order]), function)
        return replace(Signal.of(stage, self.shape), index=order.argsort().reshape(self.shape))

    def filled(self, values: ArrayLike) -> "Signal":
        """The same inputs, which count as `values` where they are missing."""
        entry = self._entry("fills in missing values")
        with np.errstate(all="ignore"):
            readings = (np.asarray(values, np.float64) - self.shift) / self.gain
        for column, reading in zip(self.index.flat, readings.flat, strict=True):
            if entry.fills.setdefault(int(column), float(reading)) != reading:
                raise UnsupportedError("it fills one column with two different values")
        return self

    def one_hot(self, labels: Sequence[object]) -> "Signal":
        """For an input of text, a 0 or 1 for each label."""
        entry, column = self._entry("encodes categories"), self.index.item()
        if not all(isinstance(label, str) for label in labels):
            raise UnsupportedError("its categories are not all text. Convert the column to str")
        first = entry.size + len(entry.labels)
        entry.labels += [(column, str(label)) for label in labels]
        ones = Signal.of(entry, [len(labels)])
        return replace(ones, index=ones.index + first)

    def _entry(self, deed: str) -> Entry:
        if not isinstance(self.stage, Entry):
            raise UnsupportedError(f"it {deed} after the first layer")
        return self.stage


def _positions(sides: ArrayLike, window: Sequence[int], stride: Sequence[int]) -> list[int]:
    room = np.subtract(sides, window)
    if min(*window, *stride) < 1 or room.min() < 0:
        raise ValueError("its window does not fit its input")
    return [int(count) for count in room // stride + 1]


def checked(shape: Sequence[int], limit: int = MAX_VALUES) -> int:
    """The size of a shape that is within the limit."""
    size = math.prod(int(side) for side in shape)
    if size > limit:
        raise UnsupportedError(f"it needs {size:,} numbers, and the limit is {limit:,}")
    return size


def rectified(sums: Floats) -> Floats:
    """The ReLU."""
    return np.maximum(sums, 0)


def logistic(sums: Floats) -> Floats:
    """The logistic function."""
    return 0.5 + 0.5 * np.tanh(sums / 2)


USUAL_FUNCTIONS: dict[str, Function] = {"relu": rectified, "logistic": logistic, "tanh": np.tanh}
"""By the names that both mcutrain and scikit-learn give them."""


def log_odds(signal: Signal) -> Signal | None:
    """What a final logistic was applied to, if the signal is its results p, or (1 - p, p)."""
    stage, flat = signal.stage, signal.flat()
    if not isinstance(stage, Activated) or not same_function(stage.function, logistic):
        return None
    terms = np.column_stack([flat.gain, flat.shift])
    if signal.size == 1 and np.array_equal(terms, [[-1, 1], [1, 0]]):
        return stage.source
    return stage.source.moved(lambda array: array[flat.index]) if (terms == [1, 0]).all() else None


PROBES = np.sinh(np.linspace(-12, 12, 4801)) / 4
"""Points that show a function's whole shape: close together near 0, and reaching far out."""


def same_function(first: Function, second: Function) -> bool:
    """Whether two functions agree, however they are spelled."""
    return np.allclose(first(PROBES), second(PROBES), rtol=1e-5, atol=1e-5)
