"""Nodes that pick elements from a source, and those in which branches meet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mcutrain.nn.graph import Backward, Gradients, Matrix, Merge, Node, Shape, TrainingRun, Unary
from mcutrain.program.operations import Floats

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class View(Unary):
    """`source[index] * gain + shift`, where the three arrays have the shape of the results.

    It is every slice, reshape, transpose, pad and constant scaling, and any run of them is one
    view. An element with a gain of 0 is a constant.
    """

    index: Indices
    gain: Floats
    shift: Floats

    @classmethod
    def of(cls, source: Node, shape: Sequence[int] | None = None) -> Self:
        """The source's results as they are, in its own shape or another."""
        shape = source.shape if shape is None else shape
        return cls(source, np.arange(source.size).reshape(shape), np.ones(shape), np.zeros(shape))

    def moved(self, move: Callable[[NDArray[Any]], NDArray[Any]]) -> Self:
        """The view after a function that picks and arranges elements, or pads them with zeros."""
        return replace(self, index=move(self.index), gain=move(self.gain), shift=move(self.shift))

    def flat(self) -> Self:
        """The elements in one row."""
        return self.moved(np.ravel)

    @cached_property
    def shape(self) -> Shape:
        return self.index.shape

    @cached_property
    def is_in_order(self) -> bool:
        """Whether it takes each of the source's elements in turn."""
        return np.array_equal(self.index.ravel(), np.arange(self.source.size))

    @cached_property
    def is_unscaled(self) -> bool:
        """Whether it only picks elements."""
        return bool((self.gain == 1).all() and not self.shift.any())

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        results = operands[0] if self.is_in_order else operands[0][:, self.index.ravel()]
        if not self.is_unscaled:
            results = results * self.gain.ravel().astype(np.float32)
            results += self.shift.ravel().astype(np.float32)
        return results, self._backward

    def _backward(self, gradient: Matrix) -> Gradients:
        if not self.is_unscaled:
            gradient *= self.gain.ravel().astype(np.float32)
        if self.is_in_order:
            return (gradient,)
        total = np.zeros((self.source.size, len(gradient)), np.float32)
        np.add.at(total, self.index.ravel(), gradient.T)
        return (total.T,)


@dataclass(frozen=True, eq=False)
class Concatenate(Merge):
    """The parts' results one after another. A `View` of it joins them along any other axis."""

    @cached_property
    def shape(self) -> Shape:
        return (sum(part.size for part in self.parts),)

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        ends = np.cumsum([each.shape[1] for each in operands[:-1]], dtype=np.intp)
        return np.hstack(operands), lambda gradient: np.hsplit(gradient, ends)


@dataclass(frozen=True, eq=False)
class Add(Merge):
    """The sum of two parts. A shorter second part is repeated, as one number per channel is."""

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        left, right = operands
        size = right.shape[1]
        return left + _repeated(right, left), lambda gradient: (gradient, _summed(gradient, size))


@dataclass(frozen=True, eq=False)
class Multiply(Merge):
    """The product of two parts, of which a shorter second one is repeated."""

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        left, size = operands[0], operands[1].shape[1]
        right = _repeated(operands[1], left)
        return left * right, lambda gradient: (gradient * right, _summed(gradient * left, size))


def _repeated(rows: Matrix, like: Matrix) -> Matrix:
    return rows if rows.shape == like.shape else np.tile(rows, like.shape[1] // rows.shape[1])


def _summed(gradient: Matrix, size: int) -> Matrix:
    """The gradient of what was repeated, in an array of its own."""
    if gradient.shape[1] == size:
        return gradient.copy(order="K")
    total: Matrix = gradient.reshape(len(gradient), -1, size).sum(axis=1)
    return total
