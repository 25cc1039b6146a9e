"""The generations of a search: which structures breed, and which one is chosen."""

import math
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain, islice, zip_longest

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.errors import McutrainError
from mcutrain.families.catalogue import choose
from mcutrain.families.family import Fit
from mcutrain.families.genetic.structure import Breeder, Parent, Structure, pareto_ranks
from mcutrain.families.mlp import family as mlp
from mcutrain.model.description import shape_line
from mcutrain.model.model import Model
from mcutrain.model.records import (
    Search,
    SearchPoint,
)
from mcutrain.progress import Progress
from mcutrain.workflows.search.budget import Budget, Cost, Meter
from mcutrain.workflows.search.final import Winner
from mcutrain.workflows.search.trials import Learner, Trial, Validation, run_trial

_GENERATIONS, _SMALLEST_GENERATION = 8, 8
_PARENTS = 6


@dataclass(eq=False)
class Candidate:
    """Once it is `measured`, `model` is the one that was built. `fit` is its whole training."""

    trial: Trial
    model: Model
    rough: Cost
    measured: Cost | None = None
    fit: Fit | None = None


class Exploration:
    """The `candidates` tried so far. Making one refuses a budget that nothing could meet."""

    def __init__(
        self, dataset: Dataset, learner: Learner, budget: Budget, meter: Meter, progress: Progress
    ) -> None:
        self._dataset, self._learner, self._progress = dataset, learner, progress
        self._budget, self._meter = budget, meter
        self._validation = Validation.of(dataset, learner.seed)
        self._breeder = _breeder(self._validation.dataset, learner)
        self.least = self._least_cost()
        self.candidates: list[Candidate] = []

    def _least_cost(self) -> Cost:
        """Refuse a budget that a network with no hidden layer breaks, with one input or all."""
        default = self._breeder.default
        costs = []
        for inputs in (default.inputs[:1], default.inputs):
            least = replace(default, hidden=(), bits=default.bits[:1], inputs=inputs)
            model = self._learner.fit(self._validation.dataset, least, briefly=True).model
            costs.append(self._meter.measure(model))
            if self._budget.cycles and not self._meter.timed:
                raise McutrainError("no emulator counts this board's cycles. Drop --max-cycles.")
            if not self._budget.excess(costs[-1]):
                return costs[-1]
        raise self._budget.refusal(min(costs, key=self._budget.excess))

    def explore(self, executor: Executor, total: int) -> None:
        """Try `total` structures. A generation's size does not depend on the number of workers."""
        size = max(total // _GENERATIONS, _SMALLEST_GENERATION)
        attempt = partial(run_trial, self._learner, self._validation)
        tried: list[Structure] = []
        generation = self._breeder.founders()[:total]
        while generation:
            self._progress("Searching", len(tried), total)
            # `map` cancels the trials that have not begun if it is left early.
            for structure, trial in zip(generation, executor.map(attempt, generation), strict=True):
                tried.append(structure)
                if trial:
                    rough = self._meter.rough(trial.model)
                    self.candidates.append(Candidate(trial, trial.model, rough))
                self._progress("Searching", len(tried), total)
            if not self.candidates:
                raise McutrainError("no network could be trained. `mcutrain train` will say why.")
            count = min(size, total - len(tried))
            if count and len(tried) == len(generation):  # breeding needs truer estimates
                self._meter.measure(min(self.candidates, key=self._merit).model)
            generation = self._breeder.children(self._parents(), tried, count) if count else []

    def choose(self, retrain: bool) -> Candidate:
        """Measure the leader until one stays in the lead. Retraining uses every training row."""
        while not (leader := min(self.candidates, key=self._merit)).measured:
            self._progress("Measuring", 0, 1)
            if retrain:
                leader.fit = self._learner.fit(self._dataset, leader.trial.structure)
                leader.model = leader.fit.model
            leader.measured = self._meter.measure(leader.model)
        if self._excess(leader):
            raise self._budget.refusal(leader.measured)
        return leader

    def record(self, leader: Candidate, winner: Winner, asked: Budget, interrupted: bool) -> Search:
        """The search's record. The front holds the default, the leader and the winner too."""
        has_won = winner.model.hash == leader.model.hash
        costs = [(each.trial.error, self._cost(each)) for each in self.candidates]
        ranks = pareto_ranks([(error, cost.flash_bytes, cost.cycles) for error, cost in costs])
        front = [
            self._point(each, has_won and each is leader)
            for each, rank in zip(self.candidates, ranks, strict=True)
            if not rank or each is leader or each.trial.structure == self._breeder.default
        ]
        kept = set(leader.trial.structure.inputs if has_won else range(len(self._dataset.features)))
        if not has_won:
            front.append(_outside_point(winner))
        return Search(
            board=self._meter.board.name,
            format=self._meter.options["format"],
            optimize=self._meter.options["optimize"],
            budget=asdict(asked),
            interrupted=interrupted,
            metric="accuracy" if self._dataset.task == "classify" else "rmse",
            validation_rows=self._validation.rows,
            timed=self._meter.timed,
            tried=len(self.candidates),
            ignored=[it.name for at, it in enumerate(self._dataset.features) if at not in kept],
            front=sorted(front, key=lambda point: point.flash_bytes),
        )

    def _point(self, candidate: Candidate, is_chosen: bool) -> SearchPoint:
        structure, error = candidate.trial.structure, candidate.trial.error
        return SearchPoint(
            hidden=list(structure.hidden),
            activation=structure.activation,
            bits=list(structure.bits),
            inputs=len(structure.inputs),
            score=1 - error if self._dataset.task == "classify" else error,
            **asdict(self._cost(candidate)),
            measured=candidate.measured is not None,
            fits=not self._excess(candidate),
            default=structure == self._breeder.default,
            chosen=is_chosen,
        )

    def _parents(self) -> list[Parent]:
        """The best that fit, in turn with the better ones that miss the budget by least."""
        ranked = sorted(self.candidates, key=self._merit)
        fitting = [each for each in ranked if not self._excess(each)]
        to_beat = fitting[0].trial.error if fitting else math.inf
        better = [each for each in ranked if each.trial.error < to_beat]
        # One that trades score for size well moves up, so that the whole front improves.
        ranks = dict(zip(ranked, pareto_ranks([self._merit(each) for each in ranked]), strict=True))
        fitting.sort(key=lambda each: ranked.index(each) + len(ranked) / 8 * ranks[each])
        mixed = filter(None, chain.from_iterable(zip_longest(fitting, better)))
        return [
            Parent(it.trial.structure, it.trial.importance, self._room(it))
            for it in islice(mixed, _PARENTS)
        ]

    def _room(self, candidate: Candidate) -> float:
        return self._budget.room(self._cost(candidate), self.least)

    def _merit(self, candidate: Candidate) -> tuple[float, float, int]:
        return self._excess(candidate), candidate.trial.error, candidate.rough.flash_bytes

    def _excess(self, candidate: Candidate) -> float:
        return self._budget.excess(self._cost(candidate))

    def _cost(self, candidate: Candidate) -> Cost:
        return candidate.measured or self._meter.corrected(candidate.rough)


def _outside_point(winner: Winner) -> SearchPoint:
    """A winner that the search did not breed. Its score is that of the last round."""
    assert winner.comparison
    options = winner.model.training.options or {}
    return SearchPoint(
        model=shape_line(winner.model),
        hidden=list(options.get("hidden", ())),
        activation=options.get("activation", ""),
        bits=list(options.get("bits", ())),
        inputs=len(winner.model.features),
        score=next(rival.score for rival in winner.comparison.rivals if rival.chosen),
        **asdict(winner.cost),
        measured=True,
        fits=True,
        default=False,
        chosen=True,
    )


def _breeder(dataset: Dataset, learner: Learner) -> Breeder:
    """It offers the activations and bits that the trainer's options do."""
    choices = {each.name: rule.choices for each, rule in choose("mlp", learner.trainer).flags()}
    activations, bits = choices["activation"], choices["bits"]
    varying = np.flatnonzero(np.fmin.reduce(dataset.readings) < np.fmax.reduce(dataset.readings))
    hidden = mlp.DEFAULT_HIDDEN
    default = Structure(hidden, "relu", (8,) * (len(hidden) + 1), tuple(varying.tolist()))
    outputs = len(dataset.classes) if len(dataset.classes) > 2 else len(dataset.targets)
    return Breeder(
        default,
        outputs,
        [str(each) for each in activations if each != "linear"],
        [each for each in bits if isinstance(each, int) and each <= 8],
        np.random.default_rng(learner.seed),
    )
