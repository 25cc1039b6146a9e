"""`search`: the best model that fits a board and a budget."""

from concurrent.futures import BrokenExecutor, Executor
from dataclasses import replace
from typing import Any, Unpack

from mcutrain.data.pinning import pinned
from mcutrain.errors import McutrainError, UsageError
from mcutrain.families.source import Source, split_source
from mcutrain.files import PathLike
from mcutrain.metrics.scores import score
from mcutrain.metrics.shortfall import shortfall
from mcutrain.model.model import Model
from mcutrain.model.modelfile import check_destination
from mcutrain.progress import Progress, silent
from mcutrain.targets.boards import BoardLike, find_board
from mcutrain.workflows.config import with_config, with_origin
from mcutrain.workflows.keywords import SearchOptions, spelled_out
from mcutrain.workflows.memory import in_bytes
from mcutrain.workflows.search.budget import Budget, Meter
from mcutrain.workflows.search.executors import pool_for
from mcutrain.workflows.search.exploration import Exploration
from mcutrain.workflows.search.final import Final, Winner
from mcutrain.workflows.search.trials import Learner
from mcutrain.workflows.train import checked_seed, configure

CANDIDATES, _MOST_CANDIDATES = 48, 2000
_SEARCHED = ("hidden", "activation", "bits")


@spelled_out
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
    output: PathLike | None = None,
    progress: Progress = silent,
    **options: Unpack[SearchOptions],
) -> Model:
    """Evolve a network's structure, and give the best model whose measured cost is in budget.

    The best structure then meets what `train` makes within the budget: a network and, unless
    `model` is "mlp" or an option is for networks, trees and radial basis functions.

    Trials run in `workers` local processes, on the Dask scheduler at `cluster`, or on your own
    `executor`; a seed gives the same model on each. After Ctrl-C, the best so far is returned.
    `model.training["search"]` holds the front.
    """
    if not 1 <= candidates <= _MOST_CANDIDATES:
        raise UsageError(f"--candidates must be from 1 to {_MOST_CANDIDATES:,}.")
    given, pins = with_config(data, options)
    source, theirs = Source.of(data, y, given)
    networks_only = _is_for_networks(theirs.pop("model", "auto"))
    theirs.pop("board", None)  # as a --config file of `train` may have it
    if stored := theirs.pop("max_flash", None):
        max_flash = max_flash or in_bytes("--max-flash", stored)
    pool, learner = pool_for(workers, cluster, executor), _learner(theirs)
    found = find_board(board)
    budget = Budget(max_weights, max_flash, max_ram, max_cycles)
    if output is not None:
        check_destination(output, data, source.test, board, options.get("config"))
    rows = pinned(split_source(source, learner.seed), pins)
    meter = Meter(found, {"format": format, "optimize": optimize}, rows.train.readings)
    run = Exploration(rows.train, learner, budget.on(found), meter, progress)
    interrupted = False
    try:
        with pool as running:
            run.explore(running, candidates)
        leader = run.choose(retrain=True)
        assert leader.fit and leader.measured
        final = Final(rows.train, learner, budget.on(found), meter, networks_only, progress)
        winner = final.winner(leader.fit, leader.measured, run.least)
    except BrokenExecutor as error:
        raise McutrainError(
            "a worker was killed. If memory ran out, use fewer --workers."
        ) from error
    except KeyboardInterrupt:
        if not run.candidates:
            raise
        interrupted, leader = True, run.choose(retrain=False)
        assert leader.measured
        winner = Winner(leader.model, leader.measured, None)
    record = run.record(leader, winner, budget, interrupted)
    model = replace(
        winner.model,
        training=replace(winner.model.training, search=record, comparison=winner.comparison),
        scores=score(winner.model, rows.test, rows.how),
    )
    model = replace(model, scores=replace(model.scores, shortfall=shortfall(model, rows)))
    model = with_origin(model, data, source, rows, given)
    if output is not None:
        model.save(output)
    return model


def _is_for_networks(model: object) -> bool:
    if model not in ("auto", "mlp"):
        raise UsageError("search takes --model auto, or mlp for networks only.")
    return model == "mlp"


def _learner(given: dict[str, Any]) -> Learner:
    trainer, seed = given.pop("trainer", "backprop"), checked_seed(given.pop("seed", 0))
    for name in given.keys() & {*_SEARCHED, "window"}:
        raise UsageError(f"search chooses the model itself, and takes no {name}.")
    configure("mlp", trainer, given)
    return Learner(trainer, seed, given)
