"""Fitting a model into a budget. A family knows only its `room`; a workflow knows the real cost."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from mcutrain.families.family import Fit
from mcutrain.model.model import Model

SPLIT_BYTES, TREE_BYTES = 5, 4
"""What a split takes with its leaves, on inputs of two bytes, and what a tree adds."""

_ATTEMPTS = 5
_MARGIN = 0.93  # a cost is not quite in proportion to the size, and another attempt takes long


@dataclass(frozen=True)
class Room:
    """What a model's parameters may take: so many bytes of trees, or so many weights."""

    tree_bytes: int
    weights: int


@dataclass(frozen=True)
class Price:
    """What a model's own code costs. `growth` is the factor by which it could grow within the
    budget, or must shrink."""

    flash_bytes: int
    cycles: int
    growth: float

    @property
    def fits(self) -> bool:
        """Whether it is within the budget."""
        return self.growth >= 1


class Limits(Protocol):
    """A budget, and the means to check a model against it."""

    @property
    def room(self) -> Room | None:
        """The `Sized.room` to try first."""

    @property
    def core(self) -> str | None:
        """What prices are for, if the user named it."""

    def price(self, model: Model) -> Price:
        """What the model costs."""


@dataclass(frozen=True, kw_only=True)
class Sized:
    """A family that chooses its size by validation. It keeps its model within `room`."""

    room: Room | None = field(default=None, repr=False)


def size_of(model: Model) -> int:
    """A model's weights and the bytes of its trees, as a `Room` counts them."""
    program = model.program
    trees = (SPLIT_BYTES * len(it.columns) + TREE_BYTES * len(it.roots) for it in program.trees)
    return sum(layer.weights.size for layer in program.layers) + sum(trees)


def fit_within(limits: Limits, fit: Callable[[Room | None], Fit]) -> tuple[Fit, Price]:
    """`fit` in less and less room, until its model fits or stops shrinking."""
    fitted = fit(limits.room)
    price = limits.price(fitted.model)
    for _ in range(_ATTEMPTS):
        if price.fits:
            break
        size = size_of(fitted.model)
        allowed = max(int(size * price.growth * _MARGIN), 1)
        smaller = fit(Room(allowed, allowed))
        if size_of(smaller.model) >= size:
            break
        fitted, price = smaller, limits.price(smaller.model)
    return fitted, price
