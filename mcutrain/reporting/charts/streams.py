"""What a model makes of a stream: its events and alarms, and the sound that it hears."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.dataset import Rows, spread
from mcutrain.data.series.series import UNLABELLED, Series, runs
from mcutrain.data.sound.clips import Clips
from mcutrain.errors import counted
from mcutrain.metrics.sound import hear
from mcutrain.model.model import Model
from mcutrain.program.operations import Floats, Ints
from mcutrain.reporting.chart import (
    BLUE,
    FAINT,
    MUTED,
    ORANGE,
    PALE,
    RED,
    Chart,
    column_label,
    label,
    legend,
)
from mcutrain.reporting.spectra import SHOWN_DB, Bands
from mcutrain.reporting.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ALARM_LIMIT = 1
HIGHEST_SCORE_SHOWN = 4  # a fault may score hundreds, beside which the limit would be lost

_BINS = 400  # about one for each point of the chart's width
_MOST_COLUMNS = 3
_MOST_CLASSES = 12
_SHOWN_WINDOWS, _LEAST_SHOWN = 60, 4000  # of a stream with events, whose dots must stay apart
_MOST_HEARD_S = 120
_MOST_CLIPS, _MOST_CLIP_S = 6, 5


@dataclass(frozen=True, eq=False)
class _Stretch:
    """Outputs along an axis. `truth` has the index of each place's true class, if it is known."""

    model: Model
    places: Floats
    outputs: Ints
    ready: NDArray[np.bool_]
    truth: Rows | None = None

    def extra(self, name: str) -> Floats | None:
        values = self.model.extra(name, self.outputs)
        return None if values is None else np.where(self.ready, values[:, 0], np.nan)


_Panel = tuple[Callable[["Axes"], None], float]
"""What draws a part of a chart, and its height in inches."""


def stream(subject: Subject) -> Chart | None:
    """The readings, above the events, steady classes and alarms that they bring."""
    model, rows = subject.model, subject.rows
    if isinstance(rows, Clips) and subject.has("anomaly"):
        return _alarms_in_clips(model, rows)
    if not isinstance(rows, Series) or not subject.has("event", "anomaly"):
        return None
    (outputs, ready), shown = subject.played, slice(0, len(rows))
    if not subject.has("anomaly"):
        shown = slice(0, min(max(_SHOWN_WINDOWS * model.window, _LEAST_SHOWN), len(rows)))
        if np.bincount(rows.recordings).max() < 2 * model.window:  # no event has time to come
            return None
    places = np.arange(1, shown.stop + 1, dtype=np.float64)
    truth = rows.answers[shown] if model.classes and rows.answers is not None else None
    stretch = _Stretch(model, places, outputs[shown], ready[shown], truth)
    panels: list[_Panel] = [
        (partial(_draw_column, places, values, feature.name), 0.6)
        for feature, values in zip(
            model.features[:_MOST_COLUMNS], rows.readings[shown].T, strict=False
        )
    ]
    caption = f"All {len(rows):,} readings"
    if shown.stop < len(rows):
        caption = f"The first {shown.stop:,} of {len(rows):,} readings"
    if len(model.features) > len(panels):
        caption += f", with {len(panels)} of their {counted(len(model.features), 'column')}"
    return _chart(stretch, panels, "reading", f"{caption}.")


def _alarms_in_clips(model: Model, clips: Clips) -> Chart:
    most = _MOST_HEARD_S * clips.rate
    usual = sum(map(len, clips.samples)) // len(clips)
    some = clips.take(spread(len(clips), most // usual + 1))
    heard = Clips.of(some.name, [each[:most] for each in some.samples], clips.rate)
    outputs = np.concatenate([hearing.outputs for hearing in hear(model, heard)])
    places = np.arange(1, len(outputs) + 1, dtype=np.float64)
    stretch = _Stretch(model, places, outputs, np.ones(len(outputs), np.bool_))
    caption = f"Clips, one after another: {len(some):,} of {len(clips):,}."
    if max(map(len, some.samples)) > most:
        caption += f" Each is cut after {_MOST_HEARD_S} seconds."
    return _chart(stretch, [], "decision", caption)


def _chart(stretch: _Stretch, readings: list[_Panel], unit: str, caption: str) -> Chart:
    panels, subjects = list[_Panel](), list[str]()
    if stretch.extra("event") is not None:
        rows = min(len(stretch.model.classes), _MOST_CLASSES)
        panels.append((partial(_draw_events, stretch), 0.25 + 0.22 * rows))
        subjects.append("events")
    if stretch.extra("anomaly") is not None:
        panels.append((partial(_draw_alarms, stretch), 1.5))
        subjects.append("alarms")
    panels += readings
    heights = [height for _, height in panels]

    def draw(axes: Axes) -> None:
        figure = axes.figure
        axes.remove()
        stack = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[
            :, 0
        ]
        for (draw_panel, _), panel in zip(panels, stack, strict=True):
            draw_panel(panel)
        stack[-1].set(xlabel=unit, xlim=(0, len(stretch.places) + 1))
        stack[-1].xaxis.set_major_formatter("{x:,.0f}")
        stack[-1].locator_params(axis="x", nbins=5, integer=True)

    return Chart(" and ".join(subjects).capitalize(), caption, draw, sum(heights) + 0.7)


def _extremes(places: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """The place, least and greatest value of each bin, so that no spike is lost."""
    starts = np.unique(np.arange(_BINS) * len(places) // _BINS)
    return places[starts], np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)


def _draw_column(places: Floats, values: Floats, name: str, axes: Axes) -> None:
    across, least, most = _extremes(places, values)
    axes.plot(across.repeat(2), np.column_stack([least, most]).ravel(), color=MUTED, lw=0.6)
    axes.set_title(column_label(name), loc="left", pad=2, size=8.5, color=MUTED)
    axes.locator_params(axis="y", nbins=2)


def _draw_alarms(stretch: _Stretch, axes: Axes) -> None:
    scores, flags = stretch.extra("anomaly_score"), stretch.extra("anomaly")
    assert scores is not None and flags is not None
    across, _, most = _extremes(stretch.places, scores.clip(None, HIGHEST_SCORE_SHOWN))
    axes.plot(across, most, color=BLUE, linewidth=1, label="anomaly score")
    axes.axhline(ALARM_LIMIT, color=MUTED, linestyle="--", linewidth=1, label="limit")
    alarmed = _extremes(stretch.places, flags)[2] > 0
    axes.scatter(across[alarmed], most[alarmed], 8, RED, lw=0, zorder=3, label="alarm")
    top = np.nanmax(most, initial=1.5 * ALARM_LIMIT)
    ticks = range(int(top) + 1)
    names = [f"{it}+" if it == HIGHEST_SCORE_SHOWN else str(it) for it in ticks]
    axes.set_yticks(ticks, names)
    axes.set_ylim(0, 1.06 * top)
    legend(axes)


def _draw_events(stretch: _Stretch, axes: Axes) -> None:
    classes, events = stretch.model.classes[:_MOST_CLASSES], stretch.extra("event")
    assert events is not None
    bands = (("true class", stretch.truth, PALE, 9), ("steady", stretch.extra("steady"), BLUE, 3))
    for name, indices, ink, width in bands:
        if indices is not None:
            codes = np.nan_to_num(indices, nan=UNLABELLED).astype(np.intp)
            spans = [(codes[it.start], it.start + 0.5, it.stop + 0.5) for it in runs(codes)]
            rows, starts, stops = np.array([it for it in spans if it[0] >= 0]).reshape(-1, 3).T
            axes.hlines(rows, starts, stops, ink, linewidth=width, label=name)
    fired = events >= 0
    axes.scatter(stretch.places[fired], events[fired], 22, ORANGE, lw=0, zorder=3, label="event")
    axes.set_yticks(range(len(classes)), [label(name, 12) for name in classes])
    axes.set_ylim(len(classes) - 0.5, -0.5)
    axes.grid(axis="y", color=FAINT)
    legend(axes)


def spectrogram(subject: Subject) -> Chart | None:
    """A clip of each class, in the model's own bands."""
    clips, bands = subject.rows, Bands.of(subject.model)
    if not isinstance(clips, Clips) or bands is None:
        return None
    if clips.answers is None:
        shown = spread(len(clips), 3)
        names = [f"clip {at + 1:,}" for at in shown]
    else:
        shown = np.unique(clips.answers, return_index=True)[1][:_MOST_CLIPS]
        names = [label(clips.classes[code], 16) for code in clips.answers[shown]]
    pictures = [bands.along(clips.samples[at][: _MOST_CLIP_S * clips.rate]).T for at in shown]
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    lines, marked = -(-len(shown) // columns), spread(len(bands.centres_hz), 3)

    def draw(axes: Axes) -> None:
        figure = axes.figure
        axes.remove()
        for index, (name, levels) in enumerate(zip(names, pictures, strict=True)):
            panel = figure.add_subplot(lines, columns, index + 1)
            extent = (0, levels.shape[1] * bands.stride / clips.rate, -0.5, len(levels) - 0.5)
            floor = levels.max() - SHOWN_DB
            panel.imshow(levels, "magma", vmin=floor, origin="lower", aspect="auto", extent=extent)
            panel.set_title(name, size=9.5, pad=3)
            panel.locator_params(axis="x", nbins=3)
            panel.xaxis.set_major_formatter("{x:g} s")
            labelled = marked[:0] if index % columns else marked
            panel.set_yticks(labelled, [f"{bands.centres_hz[at]:,.0f} Hz" for at in labelled])

    caption = f"Clips in the model's {len(bands.centres_hz)} bands. Colours span {SHOWN_DB} dB."
    return Chart("What the model hears", caption, draw, 0.3 + 1.5 * lines)
