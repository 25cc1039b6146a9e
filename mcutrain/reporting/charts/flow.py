"""A model's main steps from top to bottom, with a track for each branch and skip connection."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING

from mcutrain.program.graph import Program
from mcutrain.program.operations import (
    Add,
    Combine,
    Conv,
    Dense,
    FilterBank,
    Input,
    Pool,
    Softmax,
    Spectrum,
    Summary,
    Sweep,
    Trees,
    Value,
)
from mcutrain.reporting.chart import BLUE, INK, MUTED, ORANGE, PALE, PAPER, Chart, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Sources = dict[Value, tuple[Value, ...]]
Link = tuple[Value, Value]

_MOST_ROWS = 80
_ROW_INCHES = 0.23
_TRACK_WIDTH, _ALL_TRACKS_WIDTH = 0.04, 0.2  # as shares of the chart's
_TIMES = "\N{MULTIPLICATION SIGN}"
_LAYERS = Dense | Conv | Sweep
_FEATURES = Spectrum | Summary | FilterBank | Trees


def main_steps(program: Program) -> Sources:
    """The steps worth a name, each with those that it reads. Scaling and reshaping are passed
    through, unless branches meet in them."""
    steps: Sources = {program.input: ()}
    behind: Sources = {program.input: (program.input,)}
    for step in program.steps:
        sources = tuple(dict.fromkeys(it for source in step.sources for it in behind[source]))
        if len(sources) > 1 or isinstance(step, _LAYERS | _FEATURES | Pool | Softmax):
            steps[step], sources = sources, (step,)
        behind[step] = sources
    return steps


def is_plain_chain(program: Program) -> bool:
    """Whether each layer reads the one before, and the first reads the inputs themselves."""
    steps = main_steps(program)
    in_line = list(steps.values())[1:] == [(step,) for step in steps][:-1]
    return in_line and not any(isinstance(step, _FEATURES) for step in steps)


def flow(program: Program) -> Chart:
    """A row for each main step, with the shape of its result and its weights."""
    steps = main_steps(program)
    places, tracks = _tracks(steps)
    rows = {step: row for row, step in enumerate(steps)}
    shown = list(steps)[:_MOST_ROWS]
    widest = max(tracks.values())
    pitch = min(_TRACK_WIDTH, _ALL_TRACKS_WIDTH / (widest + 1))

    def draw(axes: Axes) -> None:
        for (source, reader), track in tracks.items():
            across = [pitch * each for each in (places[source], track, track, places[reader])]
            down = [rows[source], rows[source] + 0.5, rows[reader] - 0.5, rows[reader]]
            axes.plot(across, down, color=ORANGE if track else PALE, zorder=2 if track else 1)
        faces = [BLUE if isinstance(step, _LAYERS | Trees) else PAPER for step in shown]
        dots = [pitch * places[step] for step in shown], range(len(shown))
        axes.scatter(*dots, 36, faces, edgecolors=BLUE, zorder=3)
        table = [("step", "result", "weights"), *(_row(program, steps, step) for step in shown)]
        for row, (name, shape, weights) in enumerate(table, -1):
            ink = INK if row >= 0 else MUTED
            axes.text(pitch * widest + _TRACK_WIDTH, row, name, color=ink, va="center")
            for right, text in ((0.82, shape), (1, weights)):
                axes.text(right, row, text, color=MUTED, ha="right", va="center")
        axes.set(xlim=(-0.02, 1), ylim=(len(shown) - 0.5, -1.5))
        axes.set_axis_off()

    caption = "The main steps of a run, from the top. Layers with weights are numbered."
    if widest:
        caption += " An orange line is a branch or a skip connection."
    if len(steps) > len(shown):
        caption += f" These are the first {len(shown)} of {len(steps):,} steps."
    return Chart("Network", caption, draw, _ROW_INCHES * (len(shown) + 2))


def _tracks(steps: Sources) -> tuple[dict[Value, int], dict[Link, int]]:
    """The track of each step and of each link. At a fork, the longest way keeps to its track."""
    readers: dict[Value, list[Value]] = {step: [] for step in steps}
    to_go: dict[Value, int] = {}
    for step in reversed(steps):
        to_go[step] = 1 + max((to_go[reader] for reader in readers[step]), default=0)
        for source in steps[step]:
            readers[source].append(step)
    places: dict[Value, int] = {}
    tracks: dict[Link, int] = {}
    busy: set[int] = set()
    for step, sources in steps.items():
        arriving = {tracks[source, step] for source in sources}
        busy -= arriving
        places[step] = min(arriving, default=_first_free(busy, 0))
        for reader in sorted(readers[step], key=to_go.__getitem__, reverse=True):
            tracks[step, reader] = _first_free(busy, places[step])
            busy.add(tracks[step, reader])
    return places, tracks


def _first_free(busy: set[int], start: int) -> int:
    return next(track for track in count(start) if track not in busy)


def _row(program: Program, steps: Sources, step: Value) -> tuple[str, str, str]:
    if not isinstance(step, _LAYERS):
        shaped = step
        while shaped.elementwise and steps[shaped][0].size == step.size:
            shaped = steps[shaped][0]
        return _name(step), _shape(shaped), ""
    number = program.layers.index(step) + 1
    return f"{number}. {_name(step)}", _shape(step), f"{step.weights.size:,}"


def _name(step: Value) -> str:
    if isinstance(step, Conv):
        kind = "depthwise" if 1 < step.groups == step.channels else "convolution"
        return f"{kind} {_TIMES.join(map(str, step.weights.shape[1:3]))}"
    if isinstance(step, Pool):
        return f"{step.kind} pool {_TIMES.join(map(str, step.window))}"
    if isinstance(step, Combine):
        return step.kind.replace("_", " ")
    if isinstance(step, Input):
        return "inputs"
    if isinstance(step, Dense) and step.label:
        return label(step.label, 20)
    if isinstance(step, Add):
        return "subtract" if step.subtract else "add"
    return {"where": "choose"}.get(step.operation, step.operation.replace("_", " "))


def _shape(step: Value) -> str:
    if isinstance(step, Conv | Pool):
        height, width = step.output_shape
        return _TIMES.join(map(str, (height, width, step.size // (height * width))))
    if isinstance(step, Spectrum):
        return f"{step.frames}{_TIMES}{step.bands}"
    return f"{step.size:,}"
