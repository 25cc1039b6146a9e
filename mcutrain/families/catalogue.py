"""The table of model families.

A family is one module with

    Options                                    a frozen dataclass of `options.option` fields
    fit(dataset, options, seed, progress)      which gives a `Fit`

and, only where the usual is wrong for it,

    prepare(source, options, seed)             which reads a `Source` and gives a `Split`
    score(model, split)                        which gives the scores as JSON
"""

from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, fields
from importlib import import_module
from types import ModuleType
from typing import Any, cast

from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset
from mcutrain.data.splits import Split
from mcutrain.errors import UsageError, quoted
from mcutrain.families.source import Source, split_source
from mcutrain.metrics import scores
from mcutrain.model.columns import Readings
from mcutrain.model.model import Model
from mcutrain.options import Rule, parse, rule_of
from mcutrain.progress import Progress

TRAINERS = ("backprop", "ga")


@dataclass(frozen=True)
class Fit:
    """A family's result. What it puts in `model.training`, such as a "curve", is kept.

    A family whose weights may give away a training row must set "holds_rows" there, which keeps
    them out of plots and reports. "shape" describes layers that do not simply follow each other.

    `notes` are sentences for the user. `unquantised` gives the floating-point model's class
    indices or answers for rows of readings, so that the cost of quantising can be reported.
    """

    model: Model
    notes: tuple[str, ...] = ()
    unquantised: Callable[[Readings], NDArray[Any]] | None = None


@dataclass(frozen=True)
class Family:
    """A row of the table. The row with `window` wraps any of the others (see `series.family`)."""

    model: str
    module_name: str
    trainer: str = "backprop"
    window: bool = False
    learns_windows: bool = True
    """Whether it learns answers from a plain table, which is what `--window` hands it."""
    thins: bool = False
    """Whether its size is in proportion to its "units", so that fewer `--units` make it fit."""

    @property
    def title(self) -> str:
        """How a user asks for the family."""
        if self.trainer != "backprop":
            return f"--trainer {self.trainer}"
        return "--window" if self.window and self.model == "mlp" else f"--model {self.model}"

    @property
    def rules(self) -> list[tuple[Field[Any], Rule]]:
        """Each option that the command line offers, with what it accepts."""
        return [(each, rule) for each in fields(self._module.Options) if (rule := rule_of(each))]

    def parse(self, given: Mapping[str, object]) -> Any:
        """The family's `Options`, checked."""
        return parse(self._module.Options, given, self.title)

    def prepare(self, source: Source, options: Any, seed: int) -> Split:
        """The rows to learn from, and those to score on."""
        if hasattr(self._module, "prepare"):
            return cast(Split, self._module.prepare(source, options, seed))
        return split_source(source, seed)

    def fit(self, dataset: Dataset, options: Any, seed: int, progress: Progress) -> Fit:
        """Learn from every row of `dataset`."""
        return cast(Fit, self._module.fit(dataset, options, seed, progress))

    def score(self, model: Model, rows: Split) -> dict[str, Any]:
        """The scores on the test side, as JSON."""
        if hasattr(self._module, "score"):
            return dict(self._module.score(model, rows))
        return scores.score(model, rows.test, rows.how)

    @property
    def _module(self) -> ModuleType:
        return import_module(f"mcutrain.families.{self.module_name}")


FAMILIES = (
    Family("mlp", "mlp.family"),
    Family("mlp", "genetic.family", trainer="ga"),
    Family("mlp", "series.family", window=True),
    Family("perceptron", "classic.perceptron"),
    Family("handset", "classic.handset", learns_windows=False),
    Family("constructive", "classic.constructive"),
    Family("rbf", "classic.rbf", thins=True),
    Family("pnn", "classic.pnn", thins=True),
    Family("som", "classic.som", learns_windows=False),
    Family("hopfield", "classic.hopfield", learns_windows=False),
    Family("neurofuzzy", "classic.neurofuzzy"),
    Family("cnn", "images.cnn", learns_windows=False),
    Family("tiled", "images.tiled", learns_windows=False),
    Family("denoiser", "images.denoiser", learns_windows=False),
)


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
