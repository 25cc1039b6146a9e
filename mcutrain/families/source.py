"""The data that a user named for training, and the usual way to set test rows aside."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from mcutrain.data.choices import Choices, Codes, Names
from mcutrain.data.dataset import Dataset
from mcutrain.data.images.datasets import Size
from mcutrain.data.sources import load_all, load_split
from mcutrain.data.splits import Split
from mcutrain.errors import UsageError, quoted
from mcutrain.model.model import Task

TASKS = ("classify", "regress")


@dataclass(frozen=True)
class Source:
    """The data as a user named it. `test` is the rows to score on; `size` is for images."""

    data: Any
    answers: Any = None
    target: Names = None
    task: Task | None = None
    test: Any = None
    size: Size | None = None
    features: Names = None
    ignore: Names = None
    missing: Codes = None
    group: str | int | None = None
    classes: Names = None

    @classmethod
    def of(cls, data: Any, answers: Any, options: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The source that some of these options describe, and the other options."""
        names = {each.name for each in fields(cls)} - {"data", "answers"}
        check_task(options.get("task"))
        source = cls(data, answers, **{name: options[name] for name in names & options.keys()})
        return source, {name: value for name, value in options.items() if name not in names}

    @property
    def choices(self) -> Choices:
        """What the user decided about the columns."""
        return Choices(**{each.name: getattr(self, each.name) for each in fields(Choices)})

    def rows(self, task: Task) -> Dataset:
        """All the rows, read for a task that the family decides."""
        return load_all(self.data, self.answers, replace(self.choices, task=task), self.size)


def check_task(task: str | None) -> None:
    """Refuse a `--task` that a user cannot ask for."""
    if task not in (None, *TASKS):
        raise UsageError(f"--task must be classify or regress, not {quoted(task)}.")


def split_source(source: Source, seed: int) -> Split:
    """Read the data and set test rows aside. Rows without answers are all trained on."""
    return load_split(source.data, source.answers, source.choices, source.size, source.test, seed)
