"""The front door: data and options go in, and a scored integer model comes out."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import Size
from mcutrain.data.images.framing import Framing
from mcutrain.data.splits import Split
from mcutrain.data.tables.roles import Target
from mcutrain.errors import McutrainError
from mcutrain.families import catalogue as families
from mcutrain.families.catalogue import Family, Fit
from mcutrain.families.series import family as series
from mcutrain.families.source import Source, check_task
from mcutrain.files import PathLike, file_name
from mcutrain.model.model import Model, Task
from mcutrain.model.modelfile import check_destination
from mcutrain.options import Rule, record
from mcutrain.progress import Progress, silent
from mcutrain.threads import one_thread

_SEED = Rule("", int, many=False, choices=(), low=0, high=2**32 - 1)


@dataclass(frozen=True)
class Trained:
    """A model, the rows on each side of its split, and sentences on what was decided."""

    model: Model
    split: Split
    notes: tuple[str, ...]


def train(data: Any, y: Any = None, *, output: PathLike | None = None, **options: Any) -> Model:
    """Train a model on a file, a folder, a built-in set, a data frame, or `X` and `y`.

    The options are the command's flags: `target`, `task`, `test`, `model`, `trainer`, `seed`,
    `hidden=(32, 16)` and so on; `test` may be a pair `(X, y)`.
    `model.scores` comes from test rows that chose nothing.
    """
    return run_training(data, y, output=output, **options).model


@one_thread()
def run_training(
    data: Any,
    y: Any = None,
    *,
    target: Target = None,
    task: Task | None = None,
    test: Any = None,
    size: Size | None = None,
    model: str = "mlp",
    trainer: str = "backprop",
    seed: int = 0,
    output: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Trained:
    """`train`, giving the test rows and the notes too. An option that is None is left out."""
    family, settings = configure(model, trainer, series.with_implied_window(data, options))
    _SEED.parse("seed", seed)
    check_task(task)
    if output is not None:
        check_destination(output, data, test)
    rows = family.prepare(Source(data, y, target, task, test, size), settings, seed)
    fitted = _fit(family, rows.train, settings, seed, progress)
    scored = replace(fitted.model, scores=_scores(family, fitted, rows))
    if output is not None:
        scored.save(output)
    return Trained(scored, rows, rows.train.notes + fitted.notes)


@one_thread()
def fit_model(
    dataset: Dataset,
    model: str = "mlp",
    trainer: str = "backprop",
    seed: int = 0,
    progress: Progress = silent,
    **options: Any,
) -> Model:
    """An unscored model that has learnt from every row of `dataset`."""
    family, settings = configure(model, trainer, options)
    return _fit(family, dataset, settings, seed, progress).model


def configure(model: str, trainer: str, options: dict[str, Any]) -> tuple[Family, Any]:
    """The family asked for, and its checked options."""
    given = {name: value for name, value in options.items() if value is not None}
    family = families.choose(model, trainer)
    if "window" in given:
        return series.configure(family, given)
    return family, family.parse(given)


def _fit(family: Family, dataset: Dataset, settings: Any, seed: int, progress: Progress) -> Fit:
    if dataset.task == "classify" and len(dataset.classes) < 2:
        raise McutrainError(f"{dataset.name} has only one class. Name the labels with --target.")
    fitted = family.fit(dataset, settings, seed, progress)
    training = {
        "model": family.model,
        "trainer": family.trainer,
        "data": file_name(dataset.name),
        "rows": len(dataset),
        "seed": int(seed),
        "options": record(settings),
        **({"framing": asdict(Framing.of(dataset))} if dataset.image else {}),
        **fitted.model.training,
    }
    return replace(fitted, model=replace(fitted.model, training=training))


def _scores(family: Family, fitted: Fit, rows: Split) -> dict[str, Any]:
    figures = family.score(fitted.model, rows)
    if fitted.unquantised and rows.test.answers is not None and not figures.get("rejected"):
        predicted = fitted.unquantised(rows.test.readings)
        if fitted.model.task == "classify":
            labels = np.array(fitted.model.classes, object)[predicted]
            truth = np.array(rows.test.classes, object)[rows.test.answers]
            figures["float_accuracy"] = float(np.mean(labels == truth))
        else:
            figures["float_rmse"] = float(np.sqrt(np.square(predicted - rows.test.answers).mean()))
    return figures
