"""The data that a user named for training, and the usual way to set test rows aside."""

from dataclasses import dataclass
from typing import Any

from mcutrain.data.images.datasets import Size
from mcutrain.data.matching import rows_for
from mcutrain.data.sources import load_dataset
from mcutrain.data.splits import Split, split
from mcutrain.data.tables.roles import Target
from mcutrain.errors import McutrainError, UsageError, quoted
from mcutrain.model.model import Task

TASKS = ("classify", "regress")


@dataclass(frozen=True)
class Source:
    """The data as a user named it. `test` is the rows to score on; `size` is for images."""

    data: Any
    answers: Any = None
    target: Target = None
    task: Task | None = None
    test: Any = None
    size: Size | None = None


def check_task(task: str | None) -> None:
    """Refuse a `--task` that a user cannot ask for."""
    if task not in (None, *TASKS):
        raise UsageError(f"--task must be classify or regress, not {quoted(task)}.")


def split_source(source: Source, seed: int) -> Split:
    """Read the data and set test rows aside. Rows without answers are all trained on."""
    dataset = load_dataset(source.data, source.target, source.task, source.answers, source.size)
    if source.test is not None:
        test = rows_for(dataset, *source.test if isinstance(source.test, tuple) else [source.test])
        if dataset.task in TASKS and test.answers is None:
            raise McutrainError(f"{test.name} has no column {quoted(dataset.targets[0])} to score.")
        return Split(dataset.take(slice(None)), test, f"{len(test):,} rows of {test.name}")
    if dataset.task not in TASKS:
        return Split(dataset, dataset, f"the {len(dataset):,} training rows")
    return split(dataset, seed=seed)
