"""What a model's trees ask about."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mcutrain.model.model import Model
from mcutrain.program.operations import Constant, Input, Join, Take, Value
from mcutrain.reporting.chart import BLUE, Chart, column_label
from mcutrain.reporting.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 15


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

    caption = f"The trees compare {len(shares):,} inputs. A split counts more near a root."
    return Chart("What the trees ask", caption, draw, height=1.2 + 0.2 * len(bars))


def _name(model: Model, value: Value, index: int) -> str:
    """The column behind an element, or else the feature of a window that it is."""
    while not isinstance(value, Input):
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
            return f"{value.label or value.operation} {index + 1}"
    return model.features[index % len(model.features)].name


def _varying(value: Value) -> Value | None:
    return next((each for each in value.sources if not isinstance(each, Constant)), None)
