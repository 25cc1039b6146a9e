"""`search`: the best network that fits a board and a budget."""

from concurrent.futures import BrokenExecutor, Executor
from dataclasses import replace
from typing import Any

from mcutrain.data.choices import Codes, Names
from mcutrain.errors import McutrainError, UsageError
from mcutrain.families.source import Source, split_source
from mcutrain.files import PathLike
from mcutrain.metrics.scores import score
from mcutrain.model.model import Model, Task
from mcutrain.model.modelfile import check_destination
from mcutrain.progress import Progress, silent
from mcutrain.targets.boards import BoardLike, find_board
from mcutrain.workflows.search.budget import Budget, Meter
from mcutrain.workflows.search.executors import pool_for
from mcutrain.workflows.search.exploration import Exploration
from mcutrain.workflows.search.trials import Learner
from mcutrain.workflows.train import configure

CANDIDATES, _MOST_CANDIDATES = 48, 2000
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
    format: str = "c",
    optimize: str = "speed",
    candidates: int = CANDIDATES,
    workers: int | None = None,
    cluster: str | None = None,
    executor: Executor | None = None,
    target: Names = None,
    task: Task | None = None,
    test: Any = None,
    features: Names = None,
    ignore: Names = None,
    missing: Codes = None,
    group: str | int | None = None,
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
    pool, learner = pool_for(workers, cluster, executor), _learner(trainer, seed, options)
    found = find_board(board)
    budget = Budget(max_weights, max_flash, max_ram, max_cycles)
    if output is not None:
        check_destination(output, data, test, board)
    source = Source(data, y, target, task, test, None, features, ignore, missing, group)
    rows = split_source(source, seed)
    meter = Meter(found, {"format": format, "optimize": optimize}, rows.train.readings)
    run = Exploration(rows.train, learner, budget.on(found), meter, progress)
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
    model = replace(
        chosen.model,
        training=replace(chosen.model.training, search=run.record(chosen, budget, interrupted)),
        scores=score(chosen.model, rows.test, rows.how),
    )
    if output is not None:
        model.save(output)
    return model


def _learner(trainer: str, seed: int, options: dict[str, Any]) -> Learner:
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {*_SEARCHED, "model", "window"}:
        raise UsageError(f"search chooses a multilayer perceptron itself, and takes no {name}.")
    if seed < 0:
        raise UsageError("--seed cannot be negative.")
    configure("mlp", trainer, given)
    return Learner(trainer, seed, given)
