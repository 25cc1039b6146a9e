"""The options of a series model, and the family that learns from its windows."""

from dataclasses import dataclass, field

from mcutrain.data.dataset import Dataset
from mcutrain.data.series import USUAL_WINDOW
from mcutrain.progress import Progress
from mcutrain.training.families import Family, Fit
from mcutrain.training.options import option, parse

MAX_WINDOW = 2048
TRANSFORMS = ("none", "difference", "log", "cbrt", "logistic")


@dataclass(frozen=True)
class Learner:
    """Any family that learns from a table, with the options that the user gave it."""

    family: Family
    given: dict[str, object]

    @property
    def was_asked_for(self) -> bool:
        """Whether the user chose the family or its shape, so that validation must not drop it."""
        usual = (self.family.model, self.family.trainer) == ("mlp", "backprop")
        return not usual or "hidden" in self.given

    def fit(self, table: Dataset, seed: int, progress: Progress, **usual: object) -> Fit:
        """Train on `table`. `usual` are defaults for the perceptron that suit the table."""
        if (self.family.model, self.family.trainer) != ("mlp", "backprop"):
            usual = {}
        options = parse(self.family.module.Options, usual | self.given, self.family.title)
        fitted: Fit = self.family.module.fit(table, options, seed, progress)
        return fitted


@dataclass(frozen=True, kw_only=True)
class Options:
    """What is None is chosen from the data."""

    window: int = option(
        USUAL_WINDOW,
        "Treat DATA as a series, and look at this many readings.",
        low=1,
        high=MAX_WINDOW,
    )
    horizon: int | None = option(None, "Forecast this many steps [1].", kind=int, low=1, high=256)
    transform: str | None = option(
        None, "What a forecast works on [by validation].", kind=str, choices=TRANSFORMS
    )
    anomaly: bool = option(False, "Also score each reading against its forecast.")
    summarise: str | None = option(
        None, "Classify from window features [by validation].", kind=str, choices=("yes", "no")
    )
    shift: int | None = option(
        None,
        "Also learn from windows up to this many readings off a recording [window / 8].",
        kind=int,
        low=0,
        high=MAX_WINDOW,
    )
    learner: Learner = field(repr=False)
