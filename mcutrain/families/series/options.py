"""The options of a series model, and the family that learns from its windows."""

from dataclasses import dataclass, field

from mcutrain.data.dataset import Dataset
from mcutrain.data.series.series import USUAL_WINDOW
from mcutrain.families.family import Family, Fit
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.series.bank import MOST_FILTERS
from mcutrain.options import option
from mcutrain.progress import Progress

MAX_WINDOW = 2048
TRANSFORMS = ("none", "difference", "log", "cbrt", "logistic")


@dataclass(frozen=True)
class Learner:
    """Any family that learns from a table, with the options that the user gave it."""

    family: type[Family]
    given: dict[str, object]

    @property
    def configured(self) -> Family:
        """The family with its options, checked."""
        return self.family.parse(self.given)

    @property
    def steps(self) -> int | None:
        """The steps that the user asked of backprop, which a second network follows too."""
        family = self.configured
        return family.steps if isinstance(family, Mlp) else None

    def with_defaults(self, **defaults: object) -> "Learner":
        """The same, with values for options that the user left out."""
        return Learner(self.family, defaults | self.given)

    def fit(self, table: Dataset, seed: int, progress: Progress) -> Fit:
        """Train on `table`."""
        return self.configured.fit(table, seed, progress)


@dataclass(frozen=True, kw_only=True)
class StreamOptions:
    """Options for a family that gives events and alarms."""

    false_alarms: float | None = option(
        None,
        "The share of healthy windows that may alarm [0.0001].",
        kind=float,
        low=1e-9,
        high=0.5,
    )
    idle: tuple[str, ...] = option(
        (), "Classes that give no event [idle, rest and the like].", kind=str
    )


@dataclass(frozen=True, kw_only=True)
class SeriesOptions(StreamOptions):
    """What is None is chosen from the data."""

    window: int = option(
        USUAL_WINDOW,
        "Treat DATA as a series, and look at this many readings.",
        low=1,
        high=MAX_WINDOW,
    )
    horizon: int | None = option(None, "Forecast this many steps [1].", kind=int, low=1, high=256)
    transform: str | None = option(
        None,
        "How readings are transformed for a forecast [by validation].",
        kind=str,
        choices=TRANSFORMS,
    )
    hop: int | None = option(
        None,
        "Readings between decisions [window / 12 for classes].",
        kind=int,
        low=1,
        high=MAX_WINDOW,
    )
    anomaly: bool = option(False, "Also raise an alarm at readings unlike those trained on.")
    summarise: str | None = option(
        None,
        "Use a summary of the window, not all its readings [by validation].",
        kind=str,
        choices=("yes", "no"),
    )
    bank: int | None = option(
        None,
        "MiniRocket filters to add to the summary [by validation].",
        kind=int,
        low=0,
        high=MOST_FILTERS,
    )
    shift: int | None = option(
        None,
        "Also learn from windows up to this many readings off a recording [window / 8].",
        kind=int,
        low=0,
        high=MAX_WINDOW,
    )
    learner: Learner = field(repr=False)
    largest_bank: int = MOST_FILTERS
    """That validation may choose, which a board's memory lowers."""
