"""Figures that are made of small pictures: misread glyphs, maps, and what a model restores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mcutrain.data.dataset import spread
from mcutrain.model.columns import Readings
from mcutrain.model.model import REJECTED
from mcutrain.program.operations import Floats
from mcutrain.reporting.chart import BLUE, GLYPHS, INK, MUTED, Chart, label, rgb
from mcutrain.reporting.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MISREAD = 18
_MOST_LABELLED_SIDE = 16
_MOST_MOSAIC_PIXELS = 250_000
_PAPER, _INK = rgb("#f0f3f7"), rgb(INK)


def misread(subject: Subject) -> Chart | None:
    """Images that the model gives the wrong class."""
    model, rows = subject.model, subject.rows
    if not (model.image and model.classes) or rows is None or rows.answers is None:
        return None
    found = model.class_indices(model.run(rows.readings))
    known = np.array([*model.classes, None], object)
    truth = np.array(rows.classes, object)[rows.answers]
    wrong = np.flatnonzero(known[found] != truth)
    if not len(wrong):
        return None
    wordy = max(len(str(name)) for name in model.classes) > 2
    columns = 4 if wordy else min(max(-(-len(wrong) // 2), 3), 6)
    shown = wrong[spread(len(wrong), 8 if wordy else _MOST_MISREAD)]
    answers = ["?" if each == REJECTED else label(known[each], 9) for each in found[shown]]
    joint = "\n→ " if wordy else " → "
    words = [label(truth[row], 11) + joint + to for row, to in zip(shown, answers, strict=True)]
    pictures = _coloured(subject, rows.readings[shown])
    caption = f"True class → answer. Errors shown: {len(shown):,} of {len(wrong):,}."
    return Chart(
        "Misread", caption, lambda axes: _mosaic(axes, subject, pictures, columns, words), 3.4
    )


def recall(subject: Subject) -> Chart | None:
    """Rows above what a Hopfield network makes of them."""
    if subject.model.task != "recall" or not len(subject.samples):
        return None
    given, recalled = _before_and_after(subject)
    passed = all((subject.samples == state).all(axis=1).any() for state in recalled)
    if subject.weights_are_private and not passed:
        return None
    caption = "Rows of the data, above the state that each ends in."
    return _pairs(subject, "Recall", caption, given, recalled)


def denoised(subject: Subject) -> Chart | None:
    """Images above their cleaned versions."""
    if not subject.model.gives_image or not len(subject.samples):
        return None
    caption = "Images of the data, above the model's output."
    return _pairs(subject, "Denoised", caption, *_before_and_after(subject))


def _before_and_after(subject: Subject) -> tuple[Readings, Readings]:
    given = subject.examples(6)
    return given, subject.model.predict(given).reshape(given.shape)


def _pairs(subject: Subject, title: str, caption: str, above: Readings, below: Readings) -> Chart:
    pictures = _coloured(subject, np.vstack([above, below]))
    return Chart(title, caption, lambda axes: _mosaic(axes, subject, pictures, len(above)), 2.4)


def map(subject: Subject) -> Chart | None:
    """A Kohonen map's U-matrix, with each unit's class or its share of the rows."""
    model = subject.model
    if (facts := model.training.map) is None:
        return None
    height, width = facts.shape
    gaps, hits = (np.reshape(each, (height, width)) for each in (facts.gaps, facts.hits))
    named = facts.labels is not None and max(height, width) <= _MOST_LABELLED_SIDE

    def draw(axes: Axes) -> None:
        from matplotlib.colors import LinearSegmentedColormap

        # Text can be read on each of these tints, over light paper and over dark.
        tints = LinearSegmentedColormap.from_list("tints", [(BLUE, 0.04), (BLUE, 0.7)])
        image = axes.imshow(gaps, cmap=tints, aspect="auto")
        bar = axes.figure.colorbar(image, label="distance to neighbours", aspect=30)
        bar.ax.spines[:].set_visible(False)
        down, across = np.indices(gaps.shape).reshape(2, -1)
        if named:
            for row, column, index in zip(down, across, facts.labels or (), strict=True):
                name = label(model.classes[index], max(36 // width, 2))
                axes.text(column, row, name, ha="center", va="center", size=8.5)
        else:
            areas = hits.ravel() / hits.max() * (120 / max(height, width, 6)) ** 2
            axes.scatter(across, down, areas, INK, alpha=0.7, linewidths=0)
        axes.set_axis_off()

    marks = "Each unit shows its class." if named else "A dot's area is the rows that a unit wins."
    return Chart("Map", f"{marks} Blue ridges part the clusters.", draw, 3.4 if height > 1 else 1.8)


def prototypes(subject: Subject) -> Chart | None:
    """The image that each unit of a map answers best."""
    model = subject.model
    if model.training.map is None or not model.image or subject.weights_are_private:
        return None
    units = model.program.layers[-1]
    if len(model.program.layers) > 1 or units.weights.size > _MOST_MOSAIC_PIXELS:
        return None
    # The centres are in each pixel's own scale, which keeps the order of its readings.
    low, high = units.weights.min(axis=0), units.weights.max(axis=0)
    shares = (units.weights - low) / np.maximum(high - low, 1)
    least, most = np.array([(each.low, each.high) for each in model.features]).T
    pictures = _coloured(subject, least + shares * (most - least))
    columns = model.training.map.shape[1]
    caption = "Each unit's centre, in its place on the map, with each pixel at full contrast."
    return Chart("Prototypes", caption, lambda axes: _mosaic(axes, subject, pictures, columns), 3.4)


def _coloured(subject: Subject, readings: Readings) -> Floats:
    """RGB pictures. Rows that are not images are folded into squares."""
    paper, ink = subject.paper_and_ink
    shares = np.nan_to_num((readings - paper) / (ink - paper)).clip(0, 1)
    side = math.isqrt(readings.shape[1] - 1) + 1
    shape = subject.model.image or (-(-readings.shape[1] // side), side, 1)
    shares = np.pad(shares, ((0, 0), (0, math.prod(shape) - shares.shape[1])))
    shares = shares.reshape(len(shares), shape[0], shape[1], -1)
    if shares.shape[3] == 3:
        return np.asarray(1 - shares if paper > ink else shares, np.float64)
    return np.asarray(_PAPER + shares.mean(axis=3, keepdims=True) * (_INK - _PAPER))


def _mosaic(
    axes: Axes, subject: Subject, pictures: Floats, columns: int, words: Sequence[str] = ()
) -> None:
    """Pictures in lines of `columns`, as one image, with `words` below them."""
    _, height, width, _ = pictures.shape
    gap = math.ceil(width * 0.3) if words else math.ceil(width * 0.1) + 1
    below = math.ceil(height * (0.55 if "\n" in words[0] else 0.4)) if words else gap
    lines = -(-len(pictures) // columns)
    sheet = np.zeros((lines * (height + below), columns * (width + gap) - gap, 4))
    for index, picture in enumerate(pictures):
        top, left = index // columns * (height + below), index % columns * (width + gap)
        sheet[top : top + height, left : left + width] = np.dstack(
            [picture, np.ones((height, width))]
        )
        if words:
            place = left + (width - 1) / 2, top + height + (below - 1) / 2 - below / 10
            axes.text(*place, words[index], ha="center", va="center", color=MUTED, size=9)
    axes.imshow(sheet, gid=None if subject.shows_photographs else GLYPHS)
    axes.set_axis_off()
