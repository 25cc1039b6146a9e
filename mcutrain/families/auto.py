"""The best of two networks, radial basis functions, boosted trees and a blend, by validation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from mcutrain.data.dataset import Dataset
from mcutrain.families.blending import best_blend
from mcutrain.families.classic.rbf import Rbf
from mcutrain.families.comparison import Entry, Validation, compare
from mcutrain.families.family import Family, Fit, Room
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.focused import Focused
from mcutrain.families.mlp.growing import SHAPE_OPTIONS
from mcutrain.families.room import Limits, Price, Sized, fit_within, size_of
from mcutrain.families.trees import BoostedTrees
from mcutrain.model.model import Model
from mcutrain.progress import Progress, silent
from mcutrain.quantise.heads import HeadOptions

Contender = Mlp | BoostedTrees | Rbf

_OTHER_BYTES = 1200  # that a model takes beside its weights: scaling, kernels, biases and tables
_LEAST_SHARE = 0.5  # of the room, for the trees: with less they lose much where they are best alone


@dataclass(frozen=True)
class _Given:
    """Limits that are made here."""

    room: Room | None
    pricing: Callable[[Model], Price]
    core: str | None = None

    def price(self, model: Model) -> Price:
        return self.pricing(model)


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
        """Train each family within the limits, and keep the model or blend that validates best."""
        limits = self.limits or _Given(self.room, partial(_by_size, self.room))
        entries: list[Entry] = []
        families = list(self.contenders())
        for number, family in enumerate(families, 1):
            shown = partial(_numbered, progress, f"Model {number} of {len(families)}")
            own = _leaving_room(limits, entries) if isinstance(family, BoostedTrees) else limits
            entries.append(Entry(*fit_within(own, family, partial(_fit, dataset, seed, shown))))
        validation = Validation(dataset, seed)
        if validation.folds:
            validation.retry_all(entries, progress)
            progress("Blending", 0, 1)
            entries += filter(None, [best_blend(entries, validation, limits, self)])
        chosen, comparison = compare(entries, validation, limits.core, silent)
        model = chosen.fit.model
        return replace(
            chosen.fit,
            model=replace(model, training=replace(model.training, comparison=comparison)),
        )

    def contenders(self) -> Iterator[Contender]:
        """The families, as `train` has them by default, and a second network."""
        for family in (Mlp(chooses=SHAPE_OPTIONS), Focused(), Rbf(), BoostedTrees()):
            yield replace(family, confidence=self.confidence, reject=self.reject)


def _by_size(room: Room | None, model: Model) -> Price:
    """For a part of a larger model, such as one on windows, whose real price is not known."""
    size = max(size_of(model), 1)
    return Price(size, size, (room.tree_bytes if room else size) / size)


def _leaving_room(limits: Limits, others: Sequence[Entry]) -> Limits:
    """Trees fill any room for very little gain, and would then fit in no blend."""
    if not (room := limits.room):
        return limits
    taken = sum(size_of(each.fit.model) + _OTHER_BYTES for each in others)
    left = max(room.tree_bytes - taken, round(room.tree_bytes * _LEAST_SHARE))
    return _Given(replace(room, tree_bytes=left), limits.price, limits.core)


def _numbered(progress: Progress, title: str, stage: str, done: int, total: int) -> None:
    progress(f"{title}: {stage.lower()}", done, total)


def _fit(dataset: Dataset, seed: int, progress: Progress, family: Contender) -> Fit:
    fitted = family.fit(dataset, seed, progress)
    training = replace(fitted.model.training, model=family.name)
    return replace(fitted, model=replace(fitted.model, training=training))
