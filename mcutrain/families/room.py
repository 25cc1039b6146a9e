"""Fitting a model into a budget. A family knows only its `room`; a workflow knows the real cost."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol, Self, TypeVar

from mcutrain.families.family import Family, Fit, Room
from mcutrain.model.model import Model

SPLIT_BYTES, TREE_BYTES = 5, 4
"""What a split takes with its leaves, on inputs of two bytes, and what a tree adds."""

_ATTEMPTS = 5
_MARGIN = 0.93  # a cost is not quite in proportion to the size, and another attempt takes long

AnyFamily = TypeVar("AnyFamily", bound=Family)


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

    @property
    def is_fixed(self) -> bool:
        """Whether the user's options leave it no choice of size."""
        return False

    def within(self, room: Room | None) -> Self:
        """The family, kept within `room`."""
        return self if self.is_fixed else replace(self, room=room)

    def smaller(self, model: Model, share: float) -> Self:
        """The family, kept to about `share` of its `model`."""
        allowed = max(int(size_of(model) * share), 1)
        return self.within(Room(allowed, allowed))


def size_of(model: Model) -> int:
    """A model's weights and the bytes of its trees, as a `Room` counts them."""
    program = model.program
    trees = (SPLIT_BYTES * len(it.columns) + TREE_BYTES * len(it.roots) for it in program.trees)
    return sum(layer.weights.size for layer in program.layers) + sum(trees)


def with_limit(fit: Fit, limits: Limits) -> Fit:
    """The fit, whose model tells the compiler how much flash it may take."""
    if not limits.room or not limits.room.flash_bytes:
        return fit
    training = replace(fit.model.training, flash_bytes=limits.room.flash_bytes)
    return replace(fit, model=replace(fit.model, training=training))


def fit_within(
    limits: Limits, family: AnyFamily, fit: Callable[[AnyFamily], Fit]
) -> tuple[Fit, Price]:
    """`fit` the family smaller and smaller, until its model fits or stops shrinking."""
    family = family.within(limits.room)
    fitted = with_limit(fit(family), limits)
    price = limits.price(fitted.model)
    for _ in range(_ATTEMPTS):
        if (
            price.fits
            or (smaller := family.smaller(fitted.model, price.growth * _MARGIN)) == family
        ):
            break
        refitted = with_limit(fit(smaller), limits)
        repriced = limits.price(refitted.model)
        if repriced.growth <= price.growth and size_of(refitted.model) >= size_of(fitted.model):
            break
        family, fitted, price = smaller, refitted, repriced
    return fitted, price
