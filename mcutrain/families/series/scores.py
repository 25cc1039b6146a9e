"""How well a series model does, beside what a user could do without one."""

import numpy as np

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
from mcutrain.errors import McutrainError
from mcutrain.families.series.linear import Linear
from mcutrain.families.series.playback import play
from mcutrain.metrics import scores
from mcutrain.model.model import Model
from mcutrain.model.records import Scores, StepScores
from mcutrain.program.operations import Floats, Ints

_MOST_CELLS = 8_000_000


def score(model: Model, series: Series, how: str, past: Series | None = None) -> Scores:
    """A classifier's scores are those of `metrics.classes`, over windows.

    A forecast has `rmse`, `mae` and `target_rmse` over all its steps, the last value's RMSE as
    `baseline`, and `steps`: those figures for each target and step ahead. Given the `past` that it
    was trained on, `linear_rmse` is that of an autoregression on each target's own window.
    """
    if model.task == "classify":
        return _class_scores(model, series, how)
    if not model.horizon:
        raise McutrainError("this model neither classifies nor forecasts, so it has no score.")
    ends = _some(model, series, forecast_ends(series, model.window, model.horizon))
    outputs, ready = play(model, series)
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
        scored_on=f"{len(ends):,} forecasts over {how}",
    )


def _some(model: Model, series: Series, ends: Ints) -> Ints:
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


def _class_scores(model: Model, series: Series, how: str) -> Scores:
    labels = np.full(len(series), UNLABELLED) if series.answers is None else series.answers
    ends = window_ends(labelled_runs(series), model.window)
    ends = _some(model, series, ends[labels[ends] != UNLABELLED])
    # Neighbouring windows are nearly the same, so a long log needs only some of them.
    ends = ends[:: len(ends) * model.program.input.size // _MOST_CELLS + 1]
    rows = Dataset(
        name=series.name,
        features=series.features,
        readings=windows(held(series), ends, model.window),
        task="classify",
        targets=series.targets,
        classes=series.classes,
        answers=labels[ends],
    )
    return scores.score(model, rows, f"{len(ends):,} windows of {how}")
