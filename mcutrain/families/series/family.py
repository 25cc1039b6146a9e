"""What `--window` trains: any family that `--model` and `--trainer` name, on windows."""

import os
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from mcutrain.data import archives
from mcutrain.data.dataset import Dataset
from mcutrain.data.opened import Tabular
from mcutrain.data.readers import may_be_series
from mcutrain.data.series.series import USUAL_WINDOW, Series
from mcutrain.data.series.sources import Aim, load_series_split, window_of
from mcutrain.data.sources import open_for
from mcutrain.data.splits import Split
from mcutrain.errors import UsageError
from mcutrain.families.family import Family, Fit, Room
from mcutrain.families.room import Sized
from mcutrain.families.series import forecast, recognition
from mcutrain.families.series.options import Learner, SeriesOptions
from mcutrain.families.source import Source
from mcutrain.metrics.series import series_scores
from mcutrain.model.model import Model
from mcutrain.model.records import (
    Scores,
    Training,
)
from mcutrain.options import flag, record
from mcutrain.program.operations import FilterBank
from mcutrain.progress import Progress

_FOR_FORECASTS = ("horizon", "transform", "anomaly", "false_alarms")
_FOR_CLASSES = ("shift", "idle")
_NOT_FOR_FORECASTS = ("summarise", "bank")
_OWN = {each.name for each in fields(SeriesOptions)}


@dataclass(frozen=True, kw_only=True)
class Windowed(SeriesOptions, Family):
    """`--window` and its options, among which is the family that learns from the windows."""

    name = "mlp"

    def __post_init__(self) -> None:
        if self.false_alarms is not None and not self.anomaly:
            raise UsageError("--false-alarms needs --anomaly.")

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

    def within(self, room: Room | None) -> Self:
        return self._with_learner(self.learner.configured.within(room))

    def smaller(self, model: Model, share: float) -> Self:
        """With a smaller learner, and below the bank that validation gave `model`."""
        family = self._with_learner(self.learner.configured.smaller(model, share))
        banks = [step for step in model.program.steps if isinstance(step, FilterBank)]
        if self.bank or not banks:
            return family
        return replace(family, largest_bank=len(banks[0].columns) - 1)

    def _with_learner(self, sized: Family) -> Self:
        if not isinstance(sized, Sized) or sized.room is None:
            return self
        given = self.learner.given | {"room": sized.room}
        return replace(self, learner=replace(self.learner, given=given))

    def settings(self) -> Training:
        learner = self.learner.configured.settings()
        return replace(learner, options={**(learner.options or {}), **record(self)})

    def prepare(self, source: Source, seed: int) -> Split:
        """The series, split in time or by recording."""
        aim: Aim = None
        if _given(self, _FOR_FORECASTS):
            aim = "anomalies" if self.anomaly else "forecast"
        choices = replace(source.choices, task=source.task or ("regress" if aim else None))
        rows = load_series_split(
            source.data, source.answers, choices, source.test, self.window, aim
        )
        classify, is_forecast = rows.train.task == "classify", rows.train.answers is None
        if wrong := _given(self, _FOR_FORECASTS if classify else _FOR_CLASSES):
            raise UsageError(
                f"{flag(wrong[0])} is for {'forecasts' if classify else 'classes'} only."
            )
        if is_forecast and (wrong := _given(self, _NOT_FOR_FORECASTS)):
            raise UsageError(f"{flag(wrong[0])} is for classes and virtual sensors only.")
        if is_forecast and self.learner.given.get("unknown"):
            raise UsageError("--unknown does not apply to a forecast. Try --anomaly.")
        return rows

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """A classifier, a virtual sensor or a forecast."""
        series = _as_series(dataset)
        if series.task == "classify":
            return recognition.fit_classifier(series, self, seed, progress)
        if series.answers is not None:
            return recognition.fit_sensor(series, self, seed, progress)
        return forecast.fit(series, self, seed, progress)

    def score(self, model: Model, rows: Split) -> Scores:
        """The scores on the test side, with the linear baseline fitted to the training side."""
        return series_scores(model, _as_series(rows.test), rows.how, _as_series(rows.train))


def _as_series(dataset: Dataset) -> Series:
    if not isinstance(dataset, Series):
        raise UsageError(f"--window needs readings in time order, and {dataset.name} is a table.")
    return dataset


def with_implied_window(
    source: Source, family: type[Family], given: dict[str, Any]
) -> tuple[Source, dict[str, Any]]:
    """The options, with a window if the data or another option can only mean a series.

    A source that had to be opened to tell is handed on opened, so that it is read once.
    """
    window = given.get("window")
    if any(_is_set(given.get(name)) for name in _FOR_FORECASTS):
        return source, given | {"window": USUAL_WINDOW if window is None else window}
    is_archive = isinstance(source.data, str | os.PathLike) and archives.is_archive(
        str(source.data)
    )
    if is_archive and family.learns_windows and source.size is None and window in (None, 1, "1"):
        length = archives.recording_length(os.fspath(source.data))
        if length is not None:  # with --window 1, each recording is a row of a table
            return source, given | {"window": None if window else length}
    if window not in (None, 1, "1") or not family.learns_windows or not may_be_series(source.data):
        return source, given
    opened = open_for(source.data, source.answers, source.choices)
    if window is None:
        window = window_of(opened, source.choices)
    elif isinstance(opened, Tabular) and opened.folder:
        window = None  # the files hold independent rows
    return replace(source, data=opened), given | {"window": window}


def _given(options: SeriesOptions, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _is_set(getattr(options, name))]


def _is_set(value: object) -> bool:
    return value is not None and value is not False and value != ()
