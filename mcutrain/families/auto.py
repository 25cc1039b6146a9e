"""The best of a network, boosted trees and radial basis functions, by validation."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from mcutrain.data.dataset import Dataset
from mcutrain.families.classic.rbf import Rbf
from mcutrain.families.comparison import Entry, compare
from mcutrain.families.family import Family, Fit, Room
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.growing import SHAPE_OPTIONS
from mcutrain.families.room import Limits, Price, Sized, fit_within, size_of
from mcutrain.families.trees import BoostedTrees
from mcutrain.model.model import Model
from mcutrain.progress import Progress
from mcutrain.quantise.heads import HeadOptions

Contender = Mlp | BoostedTrees | Rbf


@dataclass(frozen=True)
class _OnlyRoom:
    """The limits of a part of a larger model, such as one on windows, whose price is not known."""

    room: Room | None
    core: str | None = None

    def price(self, model: Model) -> Price:
        size = max(size_of(model), 1)
        return Price(size, size, (self.room.tree_bytes if self.room else size) / size)


@dataclass(frozen=True, kw_only=True)
class Auto(HeadOptions, Sized, Family):
    """`--model auto` and its options."""

    name = "auto"

    limits: Limits | None = field(default=None, repr=False)

    @property
    def is_fixed(self) -> bool:
        """With `limits`, it fits each family to them itself."""
        return self.limits is not None

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Train each family within the limits, and keep the model that validates best."""
        limits = self.limits or _OnlyRoom(self.room)
        entries = [
            entry_of(family, dataset, limits, seed, progress) for family in self.contenders()
        ]
        chosen, comparison = compare(dataset, entries, seed, limits.core, progress)
        model = chosen.fit.model
        return replace(
            chosen.fit,
            model=replace(model, training=replace(model.training, comparison=comparison)),
        )

    def contenders(self) -> Iterator[Contender]:
        """The families, as `train` has them by default."""
        for family in (Mlp(chooses=SHAPE_OPTIONS), BoostedTrees(), Rbf()):
            yield replace(family, confidence=self.confidence, reject=self.reject)


def entry_of(
    family: Contender, dataset: Dataset, limits: Limits, seed: int, progress: Progress
) -> Entry:
    """The family's model, as small as the limits need it, which says what family it is of."""
    fitted, price = fit_within(limits, family, partial(_fit, dataset, seed, progress))
    return Entry(fitted, price)


def _fit(dataset: Dataset, seed: int, progress: Progress, family: Contender) -> Fit:
    fitted = family.fit(dataset, seed, progress)
    training = replace(fitted.model.training, model=family.name)
    return replace(fitted, model=replace(fitted.model, training=training))
