"""What `--window` trains: any family that `--model` and `--trainer` name, on windows."""

from dataclasses import dataclass, fields, replace
from typing import Any

from mcutrain.data.dataset import Dataset
from mcutrain.data.series.series import USUAL_WINDOW, Series
from mcutrain.data.series.sources import implied_window, load_series, series_for
from mcutrain.data.series.splits import split_in_time, split_recordings
from mcutrain.data.splits import Split
from mcutrain.errors import UsageError
from mcutrain.families.family import Family, Fit
from mcutrain.families.series import forecast, gestures, scores
from mcutrain.families.series.options import Learner, Options
from mcutrain.families.source import Source
from mcutrain.model.model import Model
from mcutrain.model.records import (
    Scores,
    Training,
)
from mcutrain.options import flag, record
from mcutrain.progress import Progress

_FOR_FORECASTS = ("horizon", "transform", "anomaly")
_FOR_CLASSES = ("summarise", "shift")
_OWN = {each.name for each in fields(Options)}


@dataclass(frozen=True, kw_only=True)
class Windowed(Options, Family):
    """`--window` and its options, among which is the family that learns from the windows."""

    name = "mlp"

    @classmethod
    def title(cls) -> str:
        return "--window"

    @classmethod
    def around(cls, family: type[Family], given: dict[str, Any]) -> "Windowed":
        """`family` on windows. The options that are not the series' own go to it."""
        if not family.learns_windows:
            raise UsageError(f"--window does not apply to {family.title()}.")
        theirs = {name: value for name, value in given.items() if name not in _OWN}
        family.parse(theirs)
        ours = {name: value for name, value in given.items() if name in _OWN}
        return cls.parse(ours | {"learner": Learner(family, theirs)})

    def settings(self) -> Training:
        return replace(self.learner.configured.settings(), options=record(self))

    def prepare(self, source: Source, seed: int) -> Split:
        """The series, split in time or by recording."""
        task = source.task or ("regress" if _given(self, _FOR_FORECASTS) else None)
        series = load_series(source.data, source.target, task, source.answers)
        classify = series.task == "classify"
        if wrong := _given(self, _FOR_FORECASTS if classify else _FOR_CLASSES):
            raise UsageError(
                f"{flag(wrong[0])} is for {'forecasts' if classify else 'classes'} only."
            )
        if not classify and self.learner.given.get("unknown"):
            raise UsageError("--unknown does not apply to a forecast. Try --anomaly.")
        if source.test is not None:
            test = series_for(series, source.test)
            return Split(series, test, test.name)
        return (split_recordings if classify else split_in_time)(series, self.window)

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """A classifier or a forecast."""
        if dataset.task == "classify":
            return gestures.fit(_as_series(dataset), self, seed, progress)
        return forecast.fit(_as_series(dataset), self, seed, progress)

    def score(self, model: Model, rows: Split) -> Scores:
        """The scores on the test side, with the linear baseline fitted to the training side."""
        return scores.score(model, _as_series(rows.test), rows.how, _as_series(rows.train))


def _as_series(dataset: Dataset) -> Series:
    if not isinstance(dataset, Series):
        raise UsageError(f"--window needs readings in time order, and {dataset.name} is a table.")
    return dataset


def with_implied_window(data: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The options, with a window if the data or another option can only mean a series."""
    if given.get("window") is not None:
        return given
    forecast = any(_is_set(given.get(name)) for name in _FOR_FORECASTS)
    return given | {"window": USUAL_WINDOW if forecast else implied_window(data)}


def _given(options: Options, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _is_set(getattr(options, name))]


def _is_set(value: object) -> bool:
    return value is not None and value is not False
