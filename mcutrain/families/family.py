"""What every family of models offers. `catalogue` lists the families."""

from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, fields
from typing import Any, ClassVar, Protocol, Self

from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset, Rows
from mcutrain.data.splits import Split
from mcutrain.families.source import Source, split_source
from mcutrain.metrics.scores import score
from mcutrain.model.columns import Readings
from mcutrain.model.model import Model
from mcutrain.model.records import Scores, Training
from mcutrain.nn.graph import Matrix
from mcutrain.options import Rule, parse, record, rule_of
from mcutrain.progress import Progress


@dataclass(frozen=True)
class Fit:
    """A family's result. What the family puts in `model.training` is kept.

    `notes` are sentences for the user. `unquantised` gives the floating-point model's class
    indices or answers for rows of readings, so that the cost of quantising can be reported.
    `retrial(taught, held)` trains again with the same choices on some rows, and gives the log odds
    (calibrated as the model's are) or standardised answers for others.
    `--model auto` and `search` compare families by it.
    """

    model: Model
    notes: tuple[str, ...] = ()
    unquantised: Callable[[Readings], NDArray[Any]] | None = None
    retrial: Callable[[Rows, Rows], Matrix] | None = None


@dataclass(frozen=True)
class Room:
    """What a model's parameters may take: so many bytes of trees, or so many weights. The model
    records `flash_bytes`, a limit of the user's own that its code is to keep to on any board."""

    tree_bytes: int
    weights: int
    flash_bytes: int | None = None
    trees: int | None = None
    """The most that there are cycles for."""


class Family(Protocol):
    """A way to train, with its settings, much like an unfitted scikit-learn estimator.

    A family is a frozen dataclass that inherits from this. Its `options.option` fields become the
    flags of `train`. It must have a `name` and `fit`, and overrides the rest where that is wrong.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    name: ClassVar[str]
    """What `--model` takes."""
    trainer: ClassVar[str] = "backprop"
    learns_windows: ClassVar[bool] = True
    """Whether it learns answers from a plain table, which is what `--window` hands it."""

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """Learn from every row of `dataset`."""

    def prepare(self, source: Source, seed: int) -> Split:
        """Read the data: the rows to learn from, and those to score on."""
        return split_source(source, seed)

    def score(self, model: Model, rows: Split) -> Scores:
        """The scores on the test side."""
        return score(model, rows.test, rows.how)

    def within(self, room: Room | None) -> Self:
        """The family, kept within `room`. One whose size is fixed stays as it is."""
        return self

    def smaller(self, model: Model, share: float) -> Self:
        """The family, kept to about `share` of its `model`, or as it is if it cannot shrink."""
        return self

    def settings(self) -> Training:
        """What a model's record says about the family and its options."""
        return Training(model=self.name, trainer=self.trainer, options=record(self))

    @classmethod
    def title(cls) -> str:
        """How a user asks for the family."""
        return f"--model {cls.name}" if cls.trainer == "backprop" else f"--trainer {cls.trainer}"

    @classmethod
    def flags(cls) -> list[tuple[Field[Any], Rule]]:
        """Each option that the command line offers, with what it accepts."""
        return [(each, rule) for each in fields(cls) if (rule := rule_of(each))]

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Self:
        """The family with these options, checked."""
        return parse(cls, given, cls.title())
