"""The last round of a search: its best structure against what `train` makes within the budget.

The best of many short runs is partly luck, so it has to win again, on other folds.
"""

from dataclasses import dataclass, replace

from threadpoolctl import threadpool_limits

from mcutrain.data.dataset import Dataset
from mcutrain.families.auto import Auto, Contender
from mcutrain.families.comparison import Entry, Validation, compare
from mcutrain.families.family import Fit, Room
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.growing import SHAPE_OPTIONS
from mcutrain.families.room import SPLIT_BYTES, Price, fit_within
from mcutrain.families.supervised import trial_folds
from mcutrain.model.model import Model
from mcutrain.model.records import Comparison
from mcutrain.progress import Progress
from mcutrain.workflows.search.budget import Budget, Cost, Meter
from mcutrain.workflows.search.trials import Learner
from mcutrain.workflows.train import fit_family

_PLAINLY_OVER = 0.25  # an estimate so far over the budget is not worth a build
_WEIGHTS_PER_SPLIT = 2.3  # its threshold and a leaf, and a share of its tree's last leaf
_LEAST_TREE_CYCLES = 16  # to call a tree, take two branches and add its leaf
_SHARED_OPTIONS = {"confidence", "reject"}


@dataclass(frozen=True, eq=False)
class Winner:
    """The model of the last round, with its measured cost."""

    model: Model
    cost: Cost
    comparison: Comparison | None


class _Measured:
    """A search's budget as a family's limits. `least` is the cost of the smallest model."""

    def __init__(self, budget: Budget, meter: Meter, least: Cost) -> None:
        self._budget, self._meter, self._least = budget, meter, least
        self.core: str | None = meter.board.name
        self.costs: dict[int, Cost] = {}

    @property
    def room(self) -> Room | None:
        rooms = []
        if self._budget.flash_bytes:
            rooms.append((left := self._budget.flash_bytes - self._least.flash_bytes, left))
        if weights := self._budget.weights:
            rooms.append((int(weights * SPLIT_BYTES / _WEIGHTS_PER_SPLIT), weights))
        if not rooms:
            return None
        tree_bytes, weights = (max(min(each), 1) for each in zip(*rooms, strict=True))
        if not self._budget.cycles:
            return Room(tree_bytes, weights)
        trees = (self._budget.cycles - self._least.cycles) // _LEAST_TREE_CYCLES
        return Room(tree_bytes, weights, trees=max(trees, 1))

    def price(self, model: Model) -> Price:
        if model.hash not in self.costs:
            cost = self._meter.corrected(self._meter.rough(model))
            is_hopeless = self._budget.excess(cost) > _PLAINLY_OVER
            self.costs[model.hash] = cost if is_hopeless else self._meter.measure(model)
        cost = self.costs[model.hash]
        growth = self._budget.room(cost, self._least) if self._budget.excess(cost) else 1.0
        return Price(cost.flash_bytes, cost.cycles, growth)


@dataclass(frozen=True, eq=False)
class Final:
    """With `networks_only`, trees and radial basis functions stay out of it."""

    dataset: Dataset
    learner: Learner
    budget: Budget
    meter: Meter
    networks_only: bool
    progress: Progress

    def winner(self, leader: Fit, cost: Cost, least: Cost) -> Winner:
        """The leader, unless another model validates better. `cost` is the leader's."""
        dataset, seed = self.dataset, self.learner.seed
        if leader.retrial is None or not trial_folds(dataset, seed):
            return Winner(leader.model, cost, None)
        limits = _Measured(self.budget, self.meter, least)
        limits.costs[leader.model.hash] = cost
        entries = {leader.model.hash: Entry(leader, limits.price(leader.model), is_searched=True)}
        with threadpool_limits(1):
            for family in self._rivals(leader):
                fit, price = fit_within(limits, family, self._fit)
                entries[fit.model.hash] = Entry(fit, price, is_plain=type(family) is Mlp)
            chosen, comparison = compare(
                [*entries.values()], Validation(dataset, seed), limits.core, self.progress
            )
        return Winner(chosen.fit.model, limits.costs[chosen.fit.model.hash], comparison)

    def _rivals(self, leader: Fit) -> list[Contender]:
        """Plain networks of the budget's size and of the leader's, and then the other families."""
        options, theirs = self.learner.options, leader.model.training.options or {}
        plain = Mlp.parse(options)
        rivals: list[Contender] = [replace(plain, chooses=SHAPE_OPTIONS)]
        rivals.append(replace(plain, hidden=tuple(theirs["hidden"])))
        if not self.networks_only and set(options) <= _SHARED_OPTIONS:
            rivals += [it for it in Auto.parse(options).contenders() if type(it) is not Mlp]
        return rivals

    def _fit(self, family: Contender) -> Fit:
        return fit_family(family, self.dataset, self.learner.seed, self.progress)
