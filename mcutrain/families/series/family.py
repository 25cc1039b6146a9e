"""What `--window` trains: any family that `--model` and `--trainer` name, on windows."""

from dataclasses import fields, replace
from typing import Any, cast

from mcutrain.data.series.series import USUAL_WINDOW, Series
from mcutrain.data.splits import Split
from mcutrain.errors import UsageError
from mcutrain.families.catalogue import Family, Fit
from mcutrain.families.series.options import Learner, Options
from mcutrain.families.source import Source
from mcutrain.model.model import Model
from mcutrain.options import flag, parse
from mcutrain.progress import Progress

_FOR_FORECASTS = ("horizon", "transform", "anomaly")
_FOR_CLASSES = ("summarise", "shift")
_OWN = {each.name for each in fields(Options)}


def with_implied_window(data: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The options, with a window if the data or another option can only mean a series."""
    from mcutrain.data.series.sources import implied_window

    if given.get("window") is not None:
        return given
    forecast = any(_is_set(given.get(name)) for name in _FOR_FORECASTS)
    return given | {"window": USUAL_WINDOW if forecast else implied_window(data)}


def configure(learner: Family, given: dict[str, Any]) -> tuple[Family, Options]:
    """The family for a series, and its options, among which are the learner's."""
    if not learner.learns_windows:
        raise UsageError(f"--window does not apply to {learner.title}.")
    theirs = {name: value for name, value in given.items() if name not in _OWN}
    learner.parse(theirs)
    ours = {name: value for name, value in given.items() if name in _OWN}
    options = parse(Options, ours | {"learner": Learner(learner, theirs)}, "--window")
    return replace(learner, module_name="series.family", window=True), options


def prepare(source: Source, options: Options, seed: int) -> Split:
    """The series, split in time or by recording."""
    from mcutrain.data.series.sources import load_series, series_for
    from mcutrain.data.series.splits import split_in_time, split_recordings

    task = source.task or ("regress" if _given(options, _FOR_FORECASTS) else None)
    series = load_series(source.data, source.target, task, source.answers)
    classify = series.task == "classify"
    if wrong := _given(options, _FOR_FORECASTS if classify else _FOR_CLASSES):
        raise UsageError(f"{flag(wrong[0])} is for {'forecasts' if classify else 'classes'} only.")
    if not classify and options.learner.given.get("unknown"):
        raise UsageError("--unknown does not apply to a forecast. Try --anomaly.")
    if source.test is not None:
        test = series_for(series, source.test)
        return Split(series, test, test.name)
    return (split_recordings if classify else split_in_time)(series, options.window)


def _given(options: Options, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _is_set(getattr(options, name))]


def _is_set(value: object) -> bool:
    return value is not None and value is not False


def fit(series: Series, options: Options, seed: int, progress: Progress) -> Fit:
    """A classifier or a forecast."""
    from mcutrain.families.series import forecast, gestures

    module = gestures if series.task == "classify" else forecast
    fitted: Fit = module.fit(series, options, seed, progress)
    return fitted


def score(model: Model, split: Split) -> dict[str, Any]:
    """The scores on the test side, with the linear baseline fitted to the training side."""
    from mcutrain.families.series import scores

    return scores.score(model, cast(Series, split.test), split.how, cast(Series, split.train))
