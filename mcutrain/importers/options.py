"""The options of an import. Each is a flag of the command, and a keyword of its functions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mcutrain.data.choices import Choices, Codes, Names
from mcutrain.families.source import check_task
from mcutrain.importers.traced import as_labels
from mcutrain.model.model import Label, Task
from mcutrain.options import option
from mcutrain.quantise.heads import HeadOptions


@dataclass(frozen=True, kw_only=True)
class ImportOptions(HeadOptions):
    """What the model's file does not say about its data, and how to quantise it."""

    target: Names = None
    task: Task | None = None
    features: Names = None
    ignore: Names = None
    missing: Codes = None
    group: str | int | None = None
    classes: str | Iterable[Any] = ()
    window: int | None = option(None, "The readings in one input.", kind=int, low=2, high=2**18)
    hop: int = option(1, "Readings between decisions.", low=1, high=2**15)
    mean: tuple[float, ...] = option((0.0,), "What was taken from each column or channel.")
    std: tuple[float, ...] = option((1.0,), "What each was then divided by.", low=1e-30)
    bits: tuple[int, ...] = option(
        (8,),
        "Bits per weight, or one per layer. Fewer save time, or flash under --optimize size.",
        choices=(8, 4, 2),
    )
    seed: int = option(0, "The same seed gives the same model.", low=0, high=2**32 - 1)

    def __post_init__(self) -> None:
        check_task(self.task)

    @property
    def choices(self) -> Choices:
        """What the user decided about the columns."""
        return Choices(self.target, self.task, self.features, self.ignore, self.missing, self.group)

    @property
    def labels(self) -> tuple[Label, ...]:
        """`classes`, as a model holds them."""
        if not isinstance(self.classes, str):
            return as_labels(self.classes)
        words = [word.strip() for word in self.classes.split(",")]
        whole = all(word.removeprefix("-").isdecimal() for word in words)
        return tuple(map(int, words)) if whole else tuple(words)
