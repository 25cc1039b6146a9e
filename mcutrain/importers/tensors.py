"""Building the float graph of a model that was trained elsewhere.

An importer holds each of the model's tensors as a view of a node. Scaling, shifting, reshaping and
picking columns only change that view. So whatever form an exporter gave them, `folding` can move
them into the weights beside them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.errors import McutrainError
from mcutrain.nn.activations import ACTIVATIONS, Activation, PiecewiseLinear, Relu, Sigmoid
from mcutrain.nn.branches import Add, Concatenate, Indices, Multiply, View
from mcutrain.nn.convolution import Conv, Pool, Window
from mcutrain.nn.graph import MAX_VALUES, Graph, Input, Node, Parameter
from mcutrain.nn.layers import Dense
from mcutrain.program.operations import Floats

Function = Callable[[Floats], Floats]
Reduction = Literal["max", "mean", "sum"]

MAX_LAYERS = 180
"""With activations, pools and sums. Folding takes up to five stack frames for each."""

PROBES = np.sinh(np.linspace(-12, 12, 4801)) / 4
"""Points that show a function's whole shape: close together near 0, and reaching far out."""

KNOWN_FUNCTIONS: dict[str, Function] = {
    "relu": lambda sums: np.maximum(sums, 0),
    "logistic": lambda sums: 0.5 + 0.5 * np.tanh(sums / 2),
    "tanh": np.tanh,
}
"""By the names that both mcutrain and scikit-learn give them."""


class UnsupportedError(McutrainError):
    """A step that a device cannot take. The importer adds which step it is."""


@dataclass(frozen=True, eq=False)
class Entry(Input):
    """The model's `size` inputs, and after them a 0 or 1 for each (input, label) in `labels`.

    `fills` has what the model itself puts in the place of a missing input.
    """

    labels: list[tuple[int, str]] = field(default_factory=list)
    fills: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Tensor(View):
    """One sample's tensor, in the exporter's axes. Each method gives the tensor after a step."""

    @classmethod
    def after(cls, node: Node, shape: Sequence[int] | None = None) -> "Tensor":
        """A node's results as they are, unless there are too many."""
        checked(node.shape)
        return cls.of(node, shape)

    @classmethod
    def joined(cls, parts: Sequence["Tensor"]) -> "Tensor":
        """The elements of all the parts in one row."""
        checked([sum(part.size for part in parts)])
        if all(part.source is parts[0].source for part in parts):
            index = np.concatenate([part.index.ravel() for part in parts])
            gain = np.concatenate([part.gain.ravel() for part in parts])
            shift = np.concatenate([part.shift.ravel() for part in parts])
            return cls(parts[0].source, index, gain, shift)
        starts = np.cumsum([0, *(part.size for part in parts[:-1])])
        places = [at + part._order.argsort() for at, part in zip(starts, parts, strict=True)]
        node = Concatenate(tuple(part._taken(part._order) for part in parts))
        return cls.after(node)._taken(np.concatenate(places))

    def scaled(self, gain: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> "Tensor":
        """`tensor * gain + shift`."""
        wide = self._broadcast(np.broadcast_shapes(self.shape, np.shape(gain), np.shape(shift)))
        gain, shift = np.asarray(gain, np.float64), np.asarray(shift, np.float64)
        return replace(wide, gain=wide.gain * gain, shift=wide.shift * gain + shift)

    def plus(self, other: "Tensor") -> "Tensor":
        """The sum of two tensors, broadcast as numpy does."""
        return self._combined(Add, other)

    def times(self, other: "Tensor") -> "Tensor":
        """The product of two tensors, element by element."""
        return self._combined(Multiply, other)

    def weighted(self, weights: ArrayLike, bias: ArrayLike = 0.0) -> "Tensor":
        """A dense layer on the last axis, with a row of `weights` for each output."""
        matrix = np.atleast_2d(np.asarray(weights, np.float64))
        if matrix.shape[1] != self.shape[-1]:
            raise ValueError(f"weights for {matrix.shape[1]} inputs are given {self.shape[-1]}")
        if self.size != self.shape[-1]:
            image = self.moved(lambda array: array.reshape(-1, *self.shape[-2:]))
            results = image.convolved(matrix[:, None, None, :], (1, 1), (0, 0, 0, 0))
            return results.moved(lambda a: a.reshape(*self.shape[:-1], -1)).scaled(shift=bias)
        layer = Dense(self.flat(), *_parameters(matrix))
        return Tensor.after(layer, (*self.shape[:-1], len(matrix))).scaled(shift=bias)

    def convolved(self, filters: Floats, stride: Sequence[int], padding: Sequence[int]) -> "Tensor":
        """A convolution of (height, width, channel) by (filter, height, width, channel).

        Filters that are shallower than the image make it grouped, or depthwise. Zeros around the
        image's edge become part of the padding, which is (top, left, bottom, right).
        """
        groups, left_over = divmod(self.shape[2], filters.shape[3])
        if left_over or len(filters) % groups:
            raise ValueError("its filters do not fit its input")
        rows, columns, _ = np.nonzero((self.gain != 0) | (self.shift != 0))
        top, left, bottom, right = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
        edges = top, left, self.shape[0] - bottom, self.shape[1] - right
        image = self.moved(lambda array: array[top:bottom, left:right])
        window = Window(filters.shape[1:3], stride, np.add(padding, edges).tolist())
        _check_fit(window, image)
        weights = filters.reshape(len(filters), -1)
        return Tensor.after(Conv(image, *_parameters(weights), window, groups))

    def pooled(
        self, kind: Literal["max", "mean"], window: Window, counts_padding: bool = False
    ) -> "Tensor":
        """Each channel's maximum or mean in windows of an image of (height, width, channel)."""
        _check_fit(window, self)
        if (np.reshape(window.padding, (2, 2)) >= window.size).any():
            raise UnsupportedError("one of its windows holds only padding")
        pool = Pool(self, kind, window, counts_padding)
        checked([*pool.shape, *window.size], 4 * MAX_VALUES)
        return Tensor.after(pool)

    def reduced(self, kind: Reduction, axes: ArrayLike) -> "Tensor":
        """The maximum, the mean or the sum along some axes, as one row."""
        order, length, channels = reduced_last(self.shape, axes)
        image = self._taken(order.reshape(-1, length, channels))
        pooled = image.pooled("max" if kind == "max" else "mean", Window((1, length))).flat()
        return pooled.scaled(length) if kind == "sum" else pooled

    def leaky(self, slopes: Floats) -> "Tensor":
        """A ReLU with a slope below 0. Several slopes are a mix of the tensor and its ReLU."""
        if not np.ptp(slopes):
            return self.activated(lambda sums: np.where(sums < 0, sums * slopes.flat[0], sums))
        return self.activated(KNOWN_FUNCTIONS["relu"]).scaled(1 - slopes).plus(self.scaled(slopes))

    def check_depth(self) -> None:
        """Refuse a tensor that too many layers lead to."""
        if sum(not isinstance(node, Tensor) for node in Graph(self).nodes) > MAX_LAYERS:
            raise UnsupportedError(f"the model has over {MAX_LAYERS} layers")

    def activated(self, function: Function) -> "Tensor":
        """A function of each element."""
        order = self._order
        return self._restored(_activation(self._taken(order), function), order)

    def filled(self, values: ArrayLike) -> "Tensor":
        """The same inputs, which count as `values` where they are missing."""
        entry = self._entry("fills in missing values")
        with np.errstate(all="ignore"):
            readings = (np.asarray(values, np.float64) - self.shift) / self.gain
        for column, reading in zip(self.index.flat, readings.flat, strict=True):
            if entry.fills.setdefault(int(column), float(reading)) != reading:
                raise UnsupportedError("it fills one column with two different values")
        return self

    def one_hot(self, labels: Sequence[object]) -> "Tensor":
        """For an input of text, a 0 or 1 for each label."""
        entry, column = self._entry("encodes categories"), self.index.item()
        if not all(isinstance(label, str) for label in labels):
            raise UnsupportedError("its categories are not all text. Convert the column to str")
        count, first = checked([len(labels)]), entry.size + len(entry.labels)
        entry.labels.extend((column, str(label)) for label in labels)
        return Tensor(entry, first + np.arange(count), np.ones(count), np.zeros(count))

    def _entry(self, deed: str) -> Entry:
        if not isinstance(self.source, Entry):
            raise UnsupportedError(f"it {deed} after the first layer")
        return self.source

    @property
    def _order(self) -> Indices:
        """Its elements as they lie in the source. A step in that order needs no reordering."""
        return np.argsort(self.index, axis=None, kind="stable")

    def _taken(self, places: Indices) -> "Tensor":
        return self.moved(partial(np.take, indices=places))

    def _restored(self, node: Node, order: Indices) -> "Tensor":
        """The results of a node that took the elements in `order`, in this tensor's arrangement."""
        return Tensor.after(node)._taken(order.argsort().reshape(self.shape))

    def _broadcast(self, shape: Sequence[int]) -> "Tensor":
        checked(shape)
        return self.moved(lambda array: np.broadcast_to(array, shape))

    def _combined(self, kind: type[Add | Multiply], other: "Tensor") -> "Tensor":
        shape = np.broadcast_shapes(self.shape, other.shape)

        def suits_as_first(tensor: Tensor) -> tuple[bool, bool]:
            is_whole = tensor.size == tensor.source.size == math.prod(shape)
            return is_whole, not isinstance(tensor.source, Entry)

        first, second = sorted((self, other), key=suits_as_first, reverse=True)
        first = first._broadcast(shape)
        order = first._order
        # A device repeats a shorter second part itself, as for one number per channel.
        places = np.broadcast_to(np.arange(second.size).reshape(second.shape), shape).ravel()[order]
        runs = places.reshape(-1, second.size)
        second = second._taken(runs[0] if (runs == runs[0]).all() else places)
        return first._restored(kind((first._taken(order), second)), order)


def reduced_last(shape: tuple[int, ...], axes: ArrayLike) -> tuple[Indices, int, int]:
    """An order of the elements, a length and channels, that make `axes` the middle of three."""
    reduced = sorted({range(len(shape))[axis] for axis in np.ravel(axes)[: 2 * len(shape)]})
    before = [axis for axis in range(reduced[-1]) if axis not in reduced]
    after = list(range(reduced[-1] + 1, len(shape)))
    order = np.arange(math.prod(shape)).reshape(shape).transpose(before + reduced + after)
    length, channels = (math.prod(shape[axis] for axis in part) for part in (reduced, after))
    return order.ravel(), length, channels


def _parameters(weights: Floats) -> tuple[Parameter, Parameter]:
    """They stay double until an input's large offset has been folded in."""
    return Parameter(weights, dtype=np.float64), Parameter(np.zeros(len(weights)))


def _check_fit(window: Window, image: Tensor) -> None:
    padded = window.padded_shape(image.shape)
    checked(padded, 4 * MAX_VALUES)
    if min(*window.size, *window.stride) < 1 or min(window.positions(padded)) < 1:
        raise ValueError("its window does not fit its input")


def checked(shape: Sequence[int], limit: int = MAX_VALUES) -> int:
    """The size of a shape that is within the limit."""
    size = math.prod(int(side) for side in shape)
    if size > limit:
        raise UnsupportedError(f"it needs {size:,} numbers, and the limit is {limit:,}")
    return size


def _activation(source: Node, function: Function) -> Activation:
    """The cheapest node that computes a function, however it is spelled."""
    values = function(PROBES)
    agrees_with = partial(np.allclose, values, rtol=1e-5, atol=1e-5)
    for name, known in KNOWN_FUNCTIONS.items():
        if agrees_with(known(PROBES)):
            return ACTIVATIONS[name](source)
    if values[-1] > 0 and agrees_with(PROBES.clip(0, values[-1])):
        return Relu(source, cap=float(values[-1]))
    return PiecewiseLinear(source, PROBES, values)


def operands(node: Node) -> list[Tensor]:
    """The tensors that a node of a traced graph takes."""
    return [source for source in node.sources if isinstance(source, Tensor)]


def log_odds(tensor: Tensor) -> Tensor | None:
    """What a final logistic was applied to, if the tensor is its results p, or (1 - p, p)."""
    node, flat = tensor.source, tensor.flat()
    if not isinstance(node, Sigmoid) or not node.middle:
        return None
    (sums,), terms = operands(node), np.column_stack([flat.gain, flat.shift])
    if node.size == 1 and np.array_equal(terms, [[-1, 1], [1, 0]]):
        return sums
    return sums.moved(lambda array: array[flat.index]) if (terms == [1, 0]).all() else None
