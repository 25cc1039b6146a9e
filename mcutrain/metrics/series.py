"""How well a series model does, beside what a user could do without one."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Dataset
from mcutrain.data.series.series import (
    UNLABELLED,
    Series,
    forecast_ends,
    future,
    held,
    window_ends,
    windows,
)
from mcutrain.data.series.splits import labelled_runs
from mcutrain.errors import McutrainError, counted
from mcutrain.metrics.classes import class_scores
from mcutrain.metrics.events import NO_EVENT, event_scores
from mcutrain.metrics.least_squares import Linear
from mcutrain.metrics.playback import play
from mcutrain.metrics.quantities import quantity_scores
from mcutrain.model.model import Model
from mcutrain.model.records import EventScores, Scores, StepScores
from mcutrain.program.operations import Floats, Ints

_MOST_CELLS = 8_000_000  # of windows that are held at once: 64 MB
_STREAM_WINDOWS = 2  # in a shorter recording an event has no time to come


def series_scores(model: Model, series: Series, how: str, past: Series | None = None) -> Scores:
    """A classifier or a virtual sensor is scored over windows, and a stream also by its events.

    A forecast has `rmse`, `mae` and `target_rmse` over all its steps, the last value's RMSE as
    `baseline`, and `steps`: those figures for each target and step ahead. Given the `past` that it
    was trained on, `linear_rmse` is that of an autoregression on each target's own window.
    """
    if not model.horizon:
        return _window_scores(model, series, how)
    ends = forecast_ends(series, model.window, model.horizon)
    outputs, ready = play(model, series)
    ends = _at_least_one(model, series, ends[_is_fresh(model, series, ends) & ready[ends]])
    columns = series.target_columns
    truth = future(series.readings[:, columns], ends, model.horizon)
    forecasts = {
        "rmse": model.decode(outputs[ends]).reshape(truth.shape),
        "last_value_rmse": series.readings[ends][:, columns].repeat(model.horizon, axis=1),
    }
    if past is not None:
        forecasts["linear_rmse"] = np.hstack(
            [_autoregression(model, past, series, ends, column) for column in columns]
        )
    squared = {name: np.square(each - truth).mean(axis=0) for name, each in forecasts.items()}
    overall = {name: float(np.sqrt(each.mean())) for name, each in squared.items()}
    by_target = np.sqrt(squared["rmse"].reshape(len(columns), -1).mean(axis=1))
    places = [(target, step + 1) for target in series.targets for step in range(model.horizon)]
    by_step = {name: np.sqrt(each).tolist() for name, each in squared.items()}
    ready[: series.lead] = False
    flags = model.extra("anomaly", outputs[ready])
    return Scores(
        rmse=overall["rmse"],
        last_value_rmse=overall["last_value_rmse"],
        linear_rmse=overall.get("linear_rmse"),
        baseline=overall["last_value_rmse"],
        mae=float(np.abs(forecasts["rmse"] - truth).mean()),
        target_rmse=dict(zip(series.targets, by_target.tolist(), strict=True)),
        steps=[
            StepScores(target=target, step=step, **{name: by_step[name][at] for name in by_step})
            for at, (target, step) in enumerate(places)
        ],
        flagged=None if flags is None else float(flags.mean()),
        rows=len(ends),
        scored_on=f"{counted(len(ends), 'forecast')} over {how}",
    )


def _is_fresh(model: Model, series: Series, ticks: Ints) -> NDArray[np.bool_]:
    """Whether the outputs at these ticks are new, and not held from the last hop."""
    pushes = ticks + 1 - np.searchsorted(series.recordings, series.recordings[ticks])
    fresh: NDArray[np.bool_] = (pushes - model.window) % model.program.hop == 0
    return fresh


def _at_least_one(model: Model, series: Series, ends: Ints) -> Ints:
    if not len(ends):
        raise McutrainError(
            f"{series.name} has no {model.window + model.horizon:,} readings in a row to score on. "
            "Use a shorter --window or more readings."
        )
    return ends


def _autoregression(model: Model, past: Series, series: Series, ends: Ints, column: int) -> Floats:
    known = forecast_ends(past, model.window, model.horizon)
    known = known[:: len(known) * model.window // _MOST_CELLS + 1]
    inputs = windows(held(past)[:, [column]], known, model.window)
    linear = Linear.fit(inputs, future(past.readings[:, [column]], known, model.horizon))
    readings = held(series)[:, [column]]
    batches = np.array_split(ends, len(ends) * model.window // _MOST_CELLS + 1)
    return np.vstack([linear(windows(readings, batch, model.window)) for batch in batches])


def _window_scores(model: Model, series: Series, how: str) -> Scores:
    """Over the windows that end on an answer. For classes, they lie within one labelled run."""
    if series.answers is None:
        raise McutrainError(f"{series.name} has no answers to score against. Try simulate.")
    if model.task == "classify":
        ends = window_ends(labelled_runs(series), model.window)
        ends = ends[series.answers[ends] != UNLABELLED]
    else:
        ends = window_ends(series.recordings, model.window)
        ends = ends[~np.isnan(series.answers[ends]).any(axis=1) & (ends >= series.lead)]
    events = _events(model, series)
    if events and not len(ends):  # the gestures are shorter than the window
        return Scores(events=events, scored_on=how)
    # Neighbouring windows are nearly the same, so a long log needs only some of them.
    stride = len(ends) * model.program.input.size // _MOST_CELLS + 1
    ends = _at_least_one(model, series, ends)[::stride]
    rows = Dataset(
        name=series.name,
        features=series.features,
        readings=windows(held(series), ends, model.window),
        task=model.task,
        targets=series.targets,
        classes=series.classes,
        answers=series.answers[ends],
    )
    scorer = class_scores if model.task == "classify" else quantity_scores
    return replace(scorer(model, rows, f"{counted(len(ends), 'window')} of {how}"), events=events)


def _events(model: Model, series: Series) -> EventScores | None:
    """None for recordings that are each too short to be a stream."""
    names = [extra.name for extra in model.extras]
    if (
        "event" not in names
        or np.bincount(series.recordings).max() < _STREAM_WINDOWS * model.window
    ):
        return None
    outputs, ready = play(model, series)
    events = np.asarray(model.extra("event", outputs))[:, 0].astype(np.intp)
    idle = model.training.idle or ()
    expected = [NO_EVENT if it in idle else model.classes.index(it) for it in series.classes]
    labels = np.array([*expected, NO_EVENT])[series.answers]
    events[~ready] = NO_EVENT
    return event_scores(events, labels, labelled_runs(series), model.window, "steady" in names)
