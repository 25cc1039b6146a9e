"""The model's answer over the plane of its two most telling inputs, or along its only one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mcutrain.data.dataset import spread
from mcutrain.model.columns import Feature, Readings
from mcutrain.model.model import REJECTED, Model
from mcutrain.program.operations import Floats
from mcutrain.reporting.chart import (
    BLUE,
    MUTED,
    PALE,
    PALETTE,
    PAPER,
    Chart,
    colour,
    column_label,
    label,
    legend,
)
from mcutrain.reporting.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIDE = 160
_MOST_INPUTS = 128
_MOST_DOTS = 300
_MARGIN = 0.06


def surface(subject: Subject) -> Chart | None:
    """A decision surface, or a regression's response."""
    model = subject.model
    varied = [i for i, each in enumerate(model.features) if each.high > each.low]
    numbers = [index for index in varied if not model.features[index].categories]
    table = not (model.image or model.program.push) and len(model.features) <= _MOST_INPUTS
    if not table or not numbers or model.task not in ("classify", "regress"):
        return None
    rows = _typical_rows(subject)
    answers = _answers(model, rows)
    shown = sorted(sorted(numbers, key=lambda index: -_influence(model, rows, answers, index))[:2])
    features = [model.features[index] for index in shown]
    lines = [_line(feature) for feature in features]
    grid = np.tile(np.sort(rows, axis=0)[len(rows) // 2], (_SIDE ** len(shown), 1))
    grid[:, shown] = np.column_stack([each.ravel() for each in np.meshgrid(*lines)])
    answers = _answers(model, grid)

    def draw(axes: Axes) -> None:
        axes.set_xlabel(column_label(features[0].name))
        axes.locator_params(nbins=5)
        if len(shown) == 1:
            _draw_response(axes, subject, shown[0], lines[0], answers)
        else:
            axes.set_ylabel(column_label(features[1].name))
            _draw_plane(axes, subject, shown, lines, answers.reshape(_SIDE, _SIDE))

    caption = "The integer model's answer at each point."
    if len(model.features) > len(shown):
        rest = "their medians" if len(subject.samples) else "the middle of their ranges"
        caption = f"A slice along the inputs that matter most, with the others at {rest}."
        if len(subject.samples):
            caption += " Each dot is a row, whatever its other inputs."
    return Chart("Decision surface" if model.classes else "Response", caption, draw, 3.4)


def _typical_rows(subject: Subject) -> Readings:
    """Some of the rows given, or else rows from all over the usual ranges. None has a gap."""
    low, high = np.array([(each.low, each.high) for each in subject.model.features]).T
    rows = subject.examples(_MOST_DOTS)
    if not len(rows):
        ladder = np.linspace(low, high, _MOST_DOTS + 1)
        rows = np.random.default_rng(0).permuted(ladder, axis=0)
    rows = np.where(np.isnan(rows), (low + high) / 2, rows)
    if subject.model.tensor and subject.model.tensor.takes_floats:
        return rows
    whole = [each.exponent == 0 for each in subject.model.features]
    return np.where(whole, np.rint(rows), rows)


def _answers(model: Model, rows: Readings) -> Floats:
    if model.tensor and model.tensor.takes_integers:
        rows = np.rint(rows)
    outputs = model.run(rows)
    found = model.class_indices(outputs) if model.classes else model.decode(outputs)
    return found.reshape(len(rows), -1)[:, 0].astype(np.float64)


def _influence(model: Model, rows: Readings, answers: Floats, column: int) -> float:
    """How much the `answers` to `rows` change when one column is shuffled."""
    shuffled = rows.copy()
    shuffled[:, column] = np.random.default_rng(0).permutation(rows[:, column])
    change = np.abs(_answers(model, shuffled) - answers)
    return float(np.mean(change > 0 if model.classes else change))


def _line(feature: Feature) -> Floats:
    margin = _MARGIN * (feature.high - feature.low)
    return np.linspace(feature.low - margin, feature.high + margin, _SIDE)


def _dots(subject: Subject) -> tuple[Readings, Floats]:
    """Rows with their true class index or first target."""
    if subject.rows is None or subject.rows.answers is None:
        return subject.samples[:0], np.empty(0)
    some = spread(len(subject.samples), _MOST_DOTS)
    truth = subject.rows.answers[subject.sampled[some]].reshape(len(some), -1)[:, 0]
    return subject.samples[some], truth


def _draw_response(axes: Axes, subject: Subject, column: int, line: Floats, found: Floats) -> None:
    model, (rows, truth) = subject.model, _dots(subject)
    axes.scatter(rows[:, column], truth, 12, MUTED, alpha=0.5, linewidths=0)
    axes.plot(line, found, color=BLUE)
    axes.set_ylabel(column_label(model.targets[0].name))
    if model.classes:
        axes.set_yticks(range(len(model.classes)), [label(name, 14) for name in model.classes])


def _draw_plane(
    axes: Axes, subject: Subject, shown: list[int], lines: list[Floats], found: Floats
) -> None:
    from matplotlib.colors import to_rgba_array

    model, (rows, truth) = subject.model, _dots(subject)
    extent = (lines[0][0], lines[0][-1], lines[1][0], lines[1][-1])
    across, up = rows[:, shown].T
    if model.classes:
        tints = to_rgba_array([*map(colour, range(len(model.classes))), PALE], alpha=0.25)
        axes.imshow(tints[found.astype(int)], extent=extent, origin="lower", aspect="auto")
        for index, name in enumerate(model.classes):
            dots = across[truth == index], up[truth == index]
            # A legend passes over names that start with an underscore, hence the space.
            axes.scatter(*dots, 20, colour(index), ec=PAPER, lw=0.5, label=f" {label(name, 14)}")
        if (found == REJECTED).any():
            axes.scatter([], [], 20, PALE, label="rejected")
        if len(model.classes) <= len(PALETTE):
            legend(axes, min(40 // (max(len(label(name, 14)) for name in model.classes) + 5), 6))
    else:
        image = axes.imshow(found, extent=extent, origin="lower", aspect="auto")
        axes.scatter(across, up, 20, image.to_rgba(truth), edgecolors=PAPER, linewidths=0.5)
        axes.figure.colorbar(image, label=column_label(model.targets[0].name))
    axes.set(xlim=extent[:2], ylim=extent[2:])
