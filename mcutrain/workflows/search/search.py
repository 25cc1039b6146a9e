"""`search`: the best network that fits a board and a budget."""

import math
from concurrent.futures import BrokenExecutor, Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.tables.roles import Target
from mcutrain.errors import McutrainError, UsageError
from mcutrain.files import PathLike
from mcutrain.program.model import Model, Task
from mcutrain.program.modelfile import check_destination
from mcutrain.progress import Progress, silent
from mcutrain.toolchain.boards import BoardLike, find_board
from mcutrain.training import mlp
from mcutrain.training.families import Source
from mcutrain.training.genetic.structure import Breeder, Parent, Structure, pareto_ranks
from mcutrain.training.options import rule_of
from mcutrain.training.scores import score
from mcutrain.training.train import configure, split_source
from mcutrain.workflows.search import trials as search_trials
from mcutrain.workflows.search.budget import Budget, Cost, Meter
from mcutrain.workflows.search.trials import Learner, Trial, Validation, run_trial

CANDIDATES, _MOST_CANDIDATES = 48, 2000
_GENERATIONS, _SMALLEST_GENERATION = 8, 8
_PARENTS = 6
_SEARCHED = ("hidden", "activation", "bits")


def search(
    data: Any,
    y: Any = None,
    *,
    board: BoardLike,
    max_flash: int | None = None,
    max_ram: int | None = None,
    max_cycles: int | None = None,
    max_weights: int | None = None,
    optimize: str = "speed",
    candidates: int = CANDIDATES,
    workers: int | None = None,
    cluster: str | None = None,
    executor: Executor | None = None,
    target: Target = None,
    task: Task | None = None,
    test: Any = None,
    trainer: str = "backprop",
    seed: int = 0,
    output: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Model:
    """Evolve a network's structure, and give the best model whose measured cost is in budget.

    Trials run in `workers` local processes, on the Dask scheduler at `cluster`, or on your own
    `executor`; a seed gives the same model on each. After Ctrl-C, the best so far is returned.
    `model.training["search"]` holds the front. Further options are the trainer's, as for `train`.
    """
    if not 1 <= candidates <= _MOST_CANDIDATES:
        raise UsageError(f"--candidates must be from 1 to {_MOST_CANDIDATES:,}.")
    pool, learner = _pool(workers, cluster, executor), _learner(trainer, seed, options)
    found = find_board(board)
    budget = Budget(max_weights, max_flash, max_ram, max_cycles)
    if output is not None:
        check_destination(output, data, test, board)
    rows = split_source(Source(data, y, target, task, test), seed)
    meter = Meter(found, optimize, rows.train.readings)
    run = _Search(rows.train, learner, budget.on(found), meter, progress)
    interrupted = False
    try:
        with pool as running:
            run.explore(running, candidates)
        chosen = run.choose(retrain=True)
    except BrokenExecutor as error:
        raise McutrainError(
            "a worker was killed. If memory ran out, use fewer --workers."
        ) from error
    except KeyboardInterrupt:
        if not run.candidates:
            raise
        interrupted, chosen = True, run.choose(retrain=False)
    setting = {"board": found.name, "optimize": optimize, "budget": asdict(budget)}
    record = {**setting, "interrupted": interrupted, **run.record(chosen)}
    model = replace(
        chosen.model,
        training={**chosen.model.training, "search": record},
        scores=score(chosen.model, rows.test, rows.how),
    )
    if output is not None:
        model.save(output)
    return model


def _pool(
    workers: int | None, cluster: str | None, executor: Executor | None
) -> AbstractContextManager[Executor]:
    if sum(each is not None for each in (workers, cluster, executor)) > 1:
        raise UsageError("choose one of --workers, --cluster and an executor.")
    if workers is not None and workers < 1:
        raise UsageError("--workers must be at least 1.")
    if executor is not None:
        return nullcontext(executor)
    if cluster is not None:
        return search_trials.dask_cluster(cluster)
    return search_trials.local_processes(workers)


def _learner(trainer: str, seed: int, options: dict[str, Any]) -> Learner:
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {*_SEARCHED, "model", "window"}:
        raise UsageError(f"search chooses a multilayer perceptron itself, and takes no {name}.")
    if seed < 0:
        raise UsageError("--seed cannot be negative.")
    configure("mlp", trainer, given)
    return Learner(trainer, seed, given)


@dataclass(eq=False)
class _Candidate:
    """Once it is `measured`, `model` is the one that was built."""

    trial: Trial
    model: Model
    rough: Cost
    measured: Cost | None = None


class _Search:
    def __init__(
        self, dataset: Dataset, learner: Learner, budget: Budget, meter: Meter, progress: Progress
    ) -> None:
        self._dataset, self._learner, self._progress = dataset, learner, progress
        self._budget, self._meter = budget, meter
        self._validation = Validation.of(dataset, learner.seed)
        self._breeder = _breeder(self._validation.dataset, learner)
        self._least = self._least_cost()
        self.candidates: list[_Candidate] = []

    def _least_cost(self) -> Cost:
        """Refuse a budget that a network with no hidden layer breaks, with one input or all."""
        default = self._breeder.default
        costs = []
        for inputs in (default.inputs[:1], default.inputs):
            least = replace(default, hidden=(), bits=default.bits[:1], inputs=inputs)
            model = self._learner.fit(self._validation.dataset, least, briefly=True)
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
                    self.candidates.append(_Candidate(trial, trial.model, rough))
                self._progress("Searching", len(tried), total)
            if not self.candidates:
                raise McutrainError("no network could be trained. `mcutrain train` will say why.")
            count = min(size, total - len(tried))
            if count and len(tried) == len(generation):  # breeding needs truer estimates
                self._meter.measure(min(self.candidates, key=self._merit).model)
            generation = self._breeder.children(self._parents(), tried, count) if count else []

    def choose(self, retrain: bool) -> _Candidate:
        """Measure the leader until one stays in the lead. Retraining uses every training row."""
        while not (leader := min(self.candidates, key=self._merit)).measured:
            self._progress("Measuring", 0, 1)
            if retrain:
                leader.model = self._learner.fit(self._dataset, leader.trial.structure)
            leader.measured = self._meter.measure(leader.model)
        if self._excess(leader):
            raise self._budget.refusal(leader.measured)
        return leader

    def record(self, chosen: _Candidate) -> dict[str, Any]:
        """The search as JSON. The front holds the default and the chosen structure too."""
        costs = [(each.trial.error, self._cost(each)) for each in self.candidates]
        ranks = pareto_ranks([(error, cost.flash_bytes, cost.cycles) for error, cost in costs])
        front = [
            self._point(each) | {"chosen": each is chosen}
            for each, rank in zip(self.candidates, ranks, strict=True)
            if not rank or each is chosen or each.trial.structure == self._breeder.default
        ]
        kept = set(chosen.trial.structure.inputs)
        return {
            "metric": "accuracy" if self._dataset.task == "classify" else "rmse",
            "validation_rows": self._validation.rows,
            "timed": self._meter.timed,
            "tried": len(self.candidates),
            "ignored": [it.name for at, it in enumerate(self._dataset.features) if at not in kept],
            "front": sorted(front, key=lambda point: point["flash_bytes"]),
        }

    def _point(self, candidate: _Candidate) -> dict[str, Any]:
        structure, error = candidate.trial.structure, candidate.trial.error
        return {
            **asdict(structure),
            "inputs": len(structure.inputs),
            "score": 1 - error if self._dataset.task == "classify" else error,
            **asdict(self._cost(candidate)),
            "measured": candidate.measured is not None,
            "fits": not self._excess(candidate),
            "default": structure == self._breeder.default,
        }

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

    def _room(self, candidate: _Candidate) -> float:
        return self._budget.room(self._cost(candidate), self._least)

    def _merit(self, candidate: _Candidate) -> tuple[float, float, int]:
        return self._excess(candidate), candidate.trial.error, candidate.rough.flash_bytes

    def _excess(self, candidate: _Candidate) -> float:
        return self._budget.excess(self._cost(candidate))

    def _cost(self, candidate: _Candidate) -> Cost:
        return candidate.measured or self._meter.corrected(candidate.rough)


def _breeder(dataset: Dataset, learner: Learner) -> Breeder:
    """It offers the activations and bits that the trainer's options do."""
    family, _ = configure("mlp", learner.trainer, {})
    rules = {each.name: rule_of(each) for each in fields(family.module.Options)}
    activations, bits = ([*rule.choices] for rule in (rules["activation"], rules["bits"]) if rule)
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
