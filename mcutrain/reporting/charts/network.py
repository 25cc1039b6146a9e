"""A short chain of layers as columns of units, joined by their strongest weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mcutrain.data.dataset import spread
from mcutrain.model.description import layer_widths
from mcutrain.program.operations import Conv, Dense, Floats, Sweep, Value
from mcutrain.reporting.chart import BLUE, INK, MUTED, ORANGE, PAPER, Chart
from mcutrain.reporting.charts.flow import flow, is_plain_chain
from mcutrain.reporting.subject import Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_UNITS = 16
_MOST_LINES = 110  # of one layer
_MOST_LAYERS = 5  # whose labels fit side by side

Layer = Dense | Conv | Sweep


def network(subject: Subject) -> Chart | None:
    """A column for each layer, or the flow of a model that is deep or has branches."""
    program = subject.model.program
    layers = program.layers
    if not layers:
        return None
    # A distance to a prototype reads the inputs twice, which is no branch to a reader.
    has_prototypes = subject.model.training.units or subject.model.training.map
    if len(layers) > _MOST_LAYERS or not (has_prototypes or is_plain_chain(program)):
        return flow(program)
    widths, private = layer_widths(program), subject.weights_are_private

    def draw(axes: Axes) -> None:
        first = layers[0]
        counts = [first.weights.shape[-1], *(len(layer.weights) for layer in layers)]
        for column, layer in enumerate(() if private else layers, 1):
            _join(axes, layer, counts[column - 1], column)
        for column, count in enumerate(counts):
            heights = _heights(count)
            axes.scatter([column] * len(heights), heights, 42, PAPER, ec=INK, lw=0.9, zorder=3)
        names = [f"{_size(first.source, first)}\ninputs"] + [
            f"{_size(layer)}\n{layer.operation}\n{each.weight_bits}-bit"
            for layer, each in zip(layers, widths, strict=True)
        ]
        axes.set_xticks(range(len(counts)), names)
        axes.set(yticks=[], xlim=(-0.25, len(layers) + 0.25), ylim=(-1.08, 1.08))
        axes.tick_params(length=0, labelcolor=MUTED, labelsize=9.5 if len(layers) < 4 else 8)
        axes.spines[:].set_visible(False)

    caption = (
        f"Up to {_MOST_UNITS} units or filters of each layer, and the strongest weights between "
        "them: blue if positive, orange if negative."
    )
    if private:
        caption = f"Up to {_MOST_UNITS} units of each layer. Their weights hold training rows."
    return Chart("Network", caption, draw)


def _size(value: Value, reader: Layer | None = None) -> str:
    if isinstance(reader, Conv):
        return "\N{MULTIPLICATION SIGN}".join(map(str, (*reader.shape, reader.weights.shape[3])))
    if isinstance(value, Conv):
        return "\N{MULTIPLICATION SIGN}".join(map(str, (*value.output_shape, len(value.weights))))
    return f"{value.size:,}"


def _heights(count: int) -> Floats:
    shown = min(count, _MOST_UNITS)
    return np.linspace(1, -1, shown) * (shown - 1) / max(shown - 1, 8)


def _join(axes: Axes, layer: Layer, source_units: int, column: int) -> None:
    weights = layer.weights.reshape(len(layer.weights), -1)
    if weights.shape[1] % source_units == 0:  # the places of an image share a filter's dot
        weights = weights.reshape(len(weights), -1, source_units).sum(axis=1)
    weights = weights[spread(len(weights), _MOST_UNITS)][:, spread(weights.shape[1], _MOST_UNITS)]
    starts, ends = _heights(source_units), _heights(len(weights))
    starts = starts[np.linspace(0, len(starts) - 1, weights.shape[1]).round().astype(int)]
    strengths = np.abs(weights) / max(np.abs(weights).max(), 1)
    order = np.argsort(strengths, axis=None, kind="stable")[-_MOST_LINES:]
    units, inputs = np.unravel_index(order[strengths.flat[order] > 0], weights.shape)
    if len(units):
        from matplotlib.collections import LineCollection

        lines = LineCollection(
            [
                [(column - 1, starts[i]), (column, ends[u])]
                for u, i in zip(units, inputs, strict=True)
            ],
            colors=[BLUE if weight > 0 else ORANGE for weight in weights[units, inputs]],
            linewidths=0.3 + strengths[units, inputs],
            alpha=0.1 + 0.6 * strengths[units, inputs],
        )
        axes.add_collection(lines)
