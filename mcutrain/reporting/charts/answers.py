"""The model's answers beside the true ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mcutrain.data.series.series import Series
from mcutrain.errors import counted
from mcutrain.reporting.chart import (
    BLUE,
    INK,
    MUTED,
    ON_COLOUR,
    ORANGE,
    PALE,
    RED,
    Chart,
    colour,
    column_label,
    label,
    legend,
    rgb,
)
from mcutrain.reporting.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_COUNTED_CLASSES = 14
_MOST_NAMED_CLASSES = 26
_MOST_TARGETS = 4
_SHOWN_TICKS = 240


def confusion(subject: Subject) -> Chart | None:
    """True against predicted classes."""
    scores = subject.scores
    if scores.confusion is None:
        return None
    counts = np.array(scores.confusion)
    names = [label(name, 14) for name in scores.classes or ()]
    # The root keeps a rare confusion visible beside a full diagonal.
    shades = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(1))
    hues = np.where(np.eye(len(names), dtype=bool)[..., None], rgb(BLUE), rgb(RED))

    def draw(axes: Axes) -> None:
        axes.imshow(np.dstack([hues, shades]), aspect="auto")
        axes.set(xlabel="predicted", ylabel="true")
        if len(names) <= _MOST_NAMED_CLASSES:
            crowded = max(map(len, names)) * len(names) > 36
            slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
            axes.set_xticks(range(len(names)), names, minor=False, **slant)
            axes.set_yticks(range(len(names)), names)
        if len(names) <= _MOST_COUNTED_CLASSES:
            size = min(9.5, 300 / len(names) / len(str(counts.max())))
            for row, column in np.argwhere(counts):
                ink = ON_COLOUR if shades[row, column] > 0.65 else INK
                count = str(counts[row, column])
                axes.text(column, row, count, color=ink, size=size, ha="center", va="center")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(True)

    caption = f"On {scores.scored_on}."
    if scores.rejected:
        caption += f" Rejected, so not shown: {scores.rejected:.1%}."
    return Chart("Confusion matrix", caption, draw, 3.4)


def fit(subject: Subject) -> Chart | None:
    """A regression's predictions against the truth."""
    model, rows = subject.model, subject.rows
    plain = model.task == "regress" and all(target.size == 1 for target in model.targets)
    if rows is None or rows.answers is None or not plain:
        return None
    truth = rows.answers[subject.sampled]
    predicted = model.predict(subject.samples).reshape(truth.shape)

    def draw(axes: Axes) -> None:
        for index, target in enumerate(model.targets[:_MOST_TARGETS]):
            dots = axes.scatter(truth[:, index], predicted[:, index], 12, colour(index), lw=0)
            dots.set(
                alpha=0.5, label=f" {column_label(target.name, 20)}", rasterized=len(truth) > 300
            )
        axes.axline((truth[0, 0], truth[0, 0]), slope=1, color=MUTED, linewidth=0.8)
        ends = (*axes.get_xlim(), *axes.get_ylim())
        both = min(ends), max(ends)
        axes.set(xlabel="true", ylabel="predicted", xlim=both, ylim=both)
        axes.locator_params(nbins=5)
        axes.grid()
        legend(axes, 2)

    caption = f"{counted(len(truth), 'row')}. An exact prediction lies on the line."
    return Chart("Predicted against true", caption, draw, 3.4)


def forecast(subject: Subject) -> Chart | None:
    """The end of the series, with what had been forecast for each reading."""
    model, series = subject.model, subject.rows
    if not model.horizon or not isinstance(series, Series):
        return None
    outputs, ready = subject.played
    forecasts = np.where(ready[:, None], model.decode(outputs).reshape(len(ready), -1), np.nan)
    ticks = np.arange(len(series))[-_SHOWN_TICKS:]
    truth = series.readings[:, series.target_columns[0]]
    flags = model.extra("anomaly", outputs)

    def draw(axes: Axes) -> None:
        axes.plot(ticks + 1, truth[ticks], color=PALE, linewidth=3.2, label="true")
        for steps, ink in {model.horizon: ORANGE, 1: BLUE}.items():
            made = (ticks - steps).clip(0)
            unbroken = (ticks >= steps) & (series.recordings[made] == series.recordings[ticks])
            values = np.where(unbroken, forecasts[made, steps - 1], np.nan)
            axes.plot(ticks + 1, values, color=ink, linewidth=1, label=f"{steps} ahead")
        if flags is not None and len(odd := ticks[ready[ticks] & (flags[ticks, 0] > 0)]):
            axes.scatter(odd + 1, truth[odd], 18, RED, zorder=3, label="anomaly")
        axes.set(xlabel="reading", ylabel=column_label(model.targets[0].name))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="y")
        legend(axes, 4)

    caption = (
        f"The last {counted(len(ticks), 'reading')}, each with the forecasts made before it came."
    )
    return Chart("Forecast against truth", caption, draw)


def horizon(subject: Subject) -> Chart | None:
    """How the error grows with the distance ahead."""
    scores, target = subject.scores, subject.model.targets[0].name
    steps = [each for each in (scores.steps or ()) if each.target == target]
    if len(steps) < 2:
        return None
    lines = (("rmse", "this model", BLUE), ("last_value_rmse", "last value", MUTED))

    def draw(axes: Axes) -> None:
        for key, name, ink in (*lines, ("linear_rmse", "linear", ORANGE)):
            if key in steps[0]:
                ahead, errors = ([each[part] for each in steps] for part in ("step", key))
                axes.plot(ahead, errors, ".-", color=ink, label=name, clip_on=False)
        axes.set(xlabel="steps ahead", ylabel=f"RMSE of {column_label(target, 24)}", ylim=(0, None))
        axes.locator_params(axis="x", integer=True)
        axes.grid(axis="y")
        legend(axes)

    return Chart("Error by distance ahead", f"On {scores.scored_on}.", draw)


def noise(subject: Subject) -> Chart | None:
    """How much damage a Hopfield memory repairs."""
    levels = subject.model.scores.recall_under_noise
    if not levels:
        return None
    kinds = (("exact", "recalled exactly", BLUE), ("nearest", "nearest pattern is right", MUTED))

    def draw(axes: Axes) -> None:
        places = np.arange(len(levels))
        for shift, (key, name, ink) in zip((-0.19, 0.19), kinds, strict=True):
            shares = [100 * each[key] for each in levels]
            bars = axes.bar(places + shift, shares, 0.36, color=ink, label=name)
            axes.bar_label(bars, fmt="{:.0f}%", padding=2)
        axes.set_xticks(places, [f"{each.flipped:.0%}" for each in levels])
        axes.set(xlabel="units flipped", ylim=(0, 112), yticks=[])
        axes.spines["left"].set_visible(False)
        legend(axes)

    return Chart("Recall under noise", "Noisy copies of the stored patterns.", draw)
