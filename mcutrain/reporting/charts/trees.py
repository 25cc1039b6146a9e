"""What a model's trees ask about, and the first of them in the columns' own units."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mcutrain.errors import counted
from mcutrain.model.model import Model
from mcutrain.program import simulator
from mcutrain.program.operations import LIMIT, Constant, Input, Join, Take, Trees, Value
from mcutrain.reporting.chart import BLUE, INK, MUTED, PALE, Chart, column_label, label
from mcutrain.reporting.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 15
_SHOWN_LEVELS = 3
_INDENT = 0.06  # as a share of the chart's width


def splits(subject: Subject) -> Chart | None:
    """Each column's share of the comparisons in a run, if every split halves the rows."""
    model = subject.model
    shares: dict[str, float] = {}
    for trees in model.program.trees:
        names = {at: _name(model, trees.source, at) for at in set(trees.columns.tolist())}
        for column, depth in zip(trees.columns.tolist(), trees.depths.tolist(), strict=True):
            shares[names[column]] = shares.get(names[column], 0) + 2.0**-depth
    if not shares:
        return None
    bars, total = sorted(shares.items(), key=lambda bar: bar[1])[-_MOST_BARS:], sum(shares.values())

    def draw(axes: Axes) -> None:
        axes.barh(range(len(bars)), [share / total for _, share in bars], color=BLUE)
        axes.set_yticks(range(len(bars)), [column_label(name) for name, _ in bars])
        axes.xaxis.set_major_formatter("{x:.0%}")
        axes.set_xlabel("share of the comparisons")
        axes.grid(axis="x")

    caption = f"The trees compare {counted(len(shares), 'input')}. A split counts more near a root."
    return Chart("What the trees ask", caption, draw, height=1.2 + 0.2 * len(bars))


def tree(subject: Subject) -> Chart | None:
    """The top of the first tree, as questions and answers."""
    model = subject.model
    if not model.program.trees or model.window > 1 or subject.weights_are_private:
        return None
    trees = model.program.trees[0]
    if any(_column(model, trees.source, at) is None for at in set(trees.columns.tolist())):
        return None
    lines = list(_outline(model, trees, int(trees.roots[0]), 0, ""))

    def draw(axes: Axes) -> None:
        asked_in = {}
        for row, (depth, text, ink) in enumerate(lines):
            axes.text(depth * _INDENT, row, text, color=ink, va="center")
            asked_in[depth] = row
            if depth:
                across = _INDENT * (depth + np.array([-0.8, -0.8, -0.2]))
                axes.plot(across, [asked_in[depth - 1] + 0.5, row, row], color=PALE, linewidth=1)
        axes.set(xlim=(0, 1), ylim=(len(lines) - 0.5, -0.5))
        axes.set_axis_off()

    count = sum(len(each.roots) for each in model.program.trees)
    caption = f"Each tree ({count:,} in all) adds the leaf that a row reaches to a raw output."
    return Chart("The first tree", caption, draw, 0.3 + 0.22 * len(lines))


def _outline(
    model: Model, trees: Trees, node: int, depth: int, reply: str
) -> Iterator[tuple[int, str, str]]:
    """The depth, text and colour of a line for `node`, and for each node below it."""
    if node < 0:
        leaf = trees.leaves[~node]
        if len(leaf) == len(model.classes):
            yield depth, f"{reply}favours {label(model.classes[leaf.argmax()])}", BLUE
        else:
            yield depth, reply + label("adds " + ", ".join(f"{it:+,}" for it in leaf), 32), BLUE
    elif depth == _SHOWN_LEVELS:
        yield depth, f"{reply}further questions", MUTED
    else:
        question, yes = _question(model, trees, node)
        yield depth, reply + question, INK
        for side, word in ((yes, "yes: "), (1 - yes, "no: ")):
            yield from _outline(model, trees, int(trees.children[node, side]), depth + 1, word)


def _question(model: Model, trees: Trees, node: int) -> tuple[str, int]:
    """A split in words, and which of its children is the answer yes. The model's own scaling is
    asked where the readings cross the threshold."""
    place = int(trees.columns[node])
    column = _column(model, trees.source, place)
    assert column is not None
    feature, raw = model.features[column], np.zeros((1, len(model.features)), np.int32)

    def side(reading: int) -> int:
        raw[0, column] = reading
        return int(simulator.trace([trees.source], raw)[0][0, place] > trees.thresholds[node])

    name = column_label(feature.name, 22)
    if feature.categories:
        sides = [side(code) for code in range(len(feature.categories))]
        fewer = min((0, 1), key=sides.count)
        chosen = [it for it, at in zip(feature.categories, sides, strict=True) if at == fewer]
        return f"{name} is {label(' or '.join(chosen) or 'missing')}?", fewer
    readings, below = range(-LIMIT, LIMIT + 1), side(-LIMIT)
    crossing = bisect_left(readings, True, key=lambda reading: side(reading) != below)
    if crossing == len(readings):
        return f"{name} is missing?", 1 - below
    return (
        f"{name} \N{LESS-THAN OR EQUAL TO} {readings[crossing - 1] / 2**feature.exponent:.6g}?",
        below,
    )


def _name(model: Model, value: Value, index: int) -> str:
    """The column behind an element, or else the feature of a window that it is."""
    if (column := _column(model, value, index)) is not None:
        return model.features[column].name
    value, index = _origin(value, index)
    return f"{value.label or value.operation} {index + 1}"


def _column(model: Model, value: Value, index: int) -> int | None:
    value, index = _origin(value, index)
    return index % len(model.features) if isinstance(value, Input) else None


def _origin(value: Value, index: int) -> tuple[Value, int]:
    """The earliest value, and the element of it, that an element only copies or scales."""
    while True:
        if isinstance(value, Take):
            index = int(value.indices[index])
            value = value.source
        elif isinstance(value, Join):
            parts = iter(value.parts)
            while index >= (value := next(parts)).size:
                index -= value.size
        elif value.elementwise and (varying := _varying(value)):
            value, index = varying, index % varying.size
        else:
            return value, index


def _varying(value: Value) -> Value | None:
    return next((each for each in value.sources if not isinstance(each, Constant)), None)
