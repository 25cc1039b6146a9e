"""The table of model families.

A family is one module with

    Options                                    a frozen dataclass of `options.option` fields
    fit(dataset, options, seed, progress)      which gives a `Fit`

and, only where the usual is wrong for it,

    TASK                                       its task, such as "cluster"
    prepare(source, options, seed)             which reads a `Source` and gives a `Split`
    score(model, split)                        which gives the scores as JSON
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from mcutrain.data.images.datasets import Size
from mcutrain.data.tables.roles import Target
from mcutrain.errors import UsageError, quoted
from mcutrain.program.columns import Readings
from mcutrain.program.model import Model, Task

TRAINERS = ("backprop", "ga")


@dataclass(frozen=True)
class Family:
    """A row of the table. The row with `window` wraps any of the others (see `series.family`)."""

    model: str
    module_name: str
    trainer: str = "backprop"
    window: bool = False

    @property
    def module(self) -> ModuleType:
        """The family's code, imported when first asked for."""
        return import_module(f"mcutrain.training.{self.module_name}")

    @property
    def learns_windows(self) -> bool:
        """Whether it learns answers from a plain table, which is what `--window` hands it."""
        return not (self.module_name.startswith("images.") or hasattr(self.module, "prepare"))

    @property
    def title(self) -> str:
        """How a user asks for the family."""
        if self.trainer != "backprop":
            return f"--trainer {self.trainer}"
        return "--window" if self.window and self.model == "mlp" else f"--model {self.model}"


FAMILIES = (
    Family("mlp", "mlp"),
    Family("mlp", "genetic.family", trainer="ga"),
    Family("mlp", "series.family", window=True),
    Family("perceptron", "classic.perceptron"),
    Family("handset", "classic.handset"),
    Family("constructive", "classic.constructive"),
    Family("rbf", "classic.rbf"),
    Family("pnn", "classic.pnn"),
    Family("som", "classic.som"),
    Family("hopfield", "classic.hopfield"),
    Family("neurofuzzy", "classic.neurofuzzy"),
    Family("cnn", "images.cnn"),
    Family("tiled", "images.tiled"),
    Family("denoiser", "images.denoiser"),
    # One row per family.
)


@dataclass(frozen=True)
class Source:
    """The data as a user named it. `test` is the rows to score on; `size` is for images."""

    data: Any
    answers: Any = None
    target: Target = None
    task: Task | None = None
    test: Any = None
    size: Size | None = None


@dataclass(frozen=True)
class Fit:
    """A family's result. What it puts in `model.training`, such as a "curve", is kept.

    `notes` are sentences for the user. `unquantised` gives the floating-point model's class
    indices or answers for rows of readings, so that the cost of quantising can be reported.
    """

    model: Model
    notes: tuple[str, ...] = ()
    unquantised: Callable[[Readings], NDArray[Any]] | None = None


def model_names() -> list[str]:
    """What `--model` takes."""
    return list(dict.fromkeys(family.model for family in FAMILIES))


def choose(model: str = "mlp", trainer: str = "backprop") -> Family:
    """The family for `--model` and `--trainer`."""
    if model not in model_names():
        raise UsageError(f"--model must be one of {', '.join(model_names())}, not {quoted(model)}.")
    rows = [family for family in FAMILIES if (family.model, family.trainer) == (model, trainer)]
    if not rows:
        raise UsageError(f"--model {model} cannot be trained with --trainer {trainer}.")
    return rows[0]
