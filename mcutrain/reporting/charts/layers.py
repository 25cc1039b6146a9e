"""What the integers cost in precision, and the firmware in memory and time."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mcutrain.errors import counted
from mcutrain.program import simulator
from mcutrain.program.graph import Program, in_order
from mcutrain.program.operations import MISSING, Ints, Rescale, Value
from mcutrain.reporting.chart import BLUE, FAINT, ORANGE, Chart, legend, size_in_words
from mcutrain.reporting.subject import Subject
from mcutrain.toolchain.image import Image

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NO_LOSS = 5e-6  # the chart would spell less as 0%


@dataclass(frozen=True)
class Loss:
    """What one narrowing loses: RMS rounding over the values' spread, and the share clipped."""

    rounding: float
    saturated: float


def losses(program: Program, inputs: Ints) -> dict[str, Loss]:
    """The worst narrowing of the inputs and of each layer's sums, for rows of raw inputs."""
    # A clamp to two neighbouring sums is a threshold, whose whole purpose is to saturate.
    steps = [
        step
        for step in program.steps
        if isinstance(step, Rescale) and (step.high - step.low).max() > 1
    ]
    if not steps:
        return {}
    traced = simulator.trace([part for step in steps for part in (step.source, step)], inputs)
    worst: dict[str, Loss] = {}
    for step, source, result in zip(steps, traced[::2], traced[1::2], strict=True):
        place, found = _place(program, step), _loss(step, source, result, program)
        known = worst.get(place, found)
        worst[place] = Loss(
            max(found.rounding, known.rounding), max(found.saturated, known.saturated)
        )
    return worst


def _loss(step: Rescale, source: Ints, result: Ints, program: Program) -> Loss:
    source, result = source.reshape(-1, step.channels), result.reshape(-1, step.channels)
    # An input that the model ignores is clamped to one value.
    present = (source != MISSING) & (step.high > step.low) & (step.multiplier != 0)
    exact = (source.clip(step.low, step.high) - step.offset) * step.scale + step.zero_point
    error, exact = (np.where(present, each, 0) for each in (result - exact, exact))
    variance = exact.reshape(-1, step.size).var(axis=0).mean()
    # A ReLU's zero is meant, so it is no saturation.
    rectifies = (np.abs((step.low - step.offset) * step.scale) < 1) & (step in program.infer.steps)
    clipped = present & ((source > step.high) | ((source < step.low) & ~rectifies))
    rounding = np.sqrt(np.square(error).mean() / variance) if variance else 0
    return Loss(float(rounding), float(clipped.sum() / max(present.sum(), 1)))


def latest_layer(program: Program, value: Value) -> int:
    """The number of the latest layer that a value depends on, or 0 for the inputs."""
    sources = set(in_order([value]))
    numbers = [number for number, layer in enumerate(program.layers, 1) if layer in sources]
    return max(numbers, default=0)


def _place(program: Program, value: Value) -> str:
    number = latest_layer(program, value)
    return f"layer {number}" if number else "inputs"


def quantisation(subject: Subject) -> Chart | None:
    """Rounding and saturation, layer by layer."""
    model, samples = subject.model, subject.samples
    if model.tensor and model.tensor.scale:  # it came quantised, and nothing here rounded it
        return None
    found = losses(model.program, model.encode(samples)) if len(samples) else {}
    if model.schema.sound_rate:  # its front end cuts off quiet levels on purpose
        found.pop("inputs", None)
    if not any(max(each.rounding, each.saturated) > _NO_LOSS for each in found.values()):
        return None
    kinds = (
        ("rounding error", BLUE, [100 * each.rounding for each in found.values()]),
        ("values saturated", ORANGE, [100 * each.saturated for each in found.values()]),
    )

    def draw(axes: Axes) -> None:
        for shift, (name, ink, shares) in zip((-0.19, 0.19), kinds, strict=True):
            bars = axes.barh(np.arange(len(found)) + shift, shares, 0.34, color=ink, label=name)
            axes.bar_label(bars, [_percent(share) for share in shares], padding=4)
        _as_bar_list(axes, list(found), max(1, *kinds[0][2], *kinds[1][2]) * 1.2)
        legend(axes)

    caption = (
        f"On {counted(len(samples), 'input')}. Rounding is RMS, as a share of the values' standard "
        "deviation. A ReLU's zeros are not saturation."
    )
    return Chart("Quantisation", caption, draw, 0.6 + 0.5 * len(found))


def memory(subject: Subject) -> Chart | None:
    """The firmware's share of the board."""
    board, image = subject.board, subject.firmware
    if board is None or not isinstance(image, Image):
        return None
    memories = (
        ("flash", image.flash_bytes, board.flash_bytes, image.weight_bytes, "weights"),
        ("RAM", image.ram_bytes, board.ram_bytes, image.stack_bytes, "stack"),
    )

    def draw(axes: Axes) -> None:
        for row, (_, used, room, part, name) in enumerate(memories):
            whole = room or used
            for size, ink in ((whole, FAINT), (used, BLUE), (part, ORANGE)):
                axes.barh(row, size / whole, 0.3, color=ink)
            share = f" of {size_in_words(room)} ({_percent(100 * used / room)})" if room else ""
            axes.text(0, row - 0.22, size_in_words(used) + share)
            axes.text(1, row - 0.22, f"{name} {size_in_words(part)}", ha="right", color=ORANGE)
        _as_bar_list(axes, [each[0] for each in memories], 1)
        axes.set_ylim(1.4, -0.6)

    caption = "The whole firmware as built, with start-up code and the serial harness."
    return Chart("Memory", caption, draw, 1.5)


def cycles(subject: Subject) -> Chart | None:
    """Where the time of a run goes."""
    if subject.board is None or not isinstance(subject.firmware, Image):
        return None
    if subject.format.startswith("micropython"):
        return None
    from mcutrain.codegen.c import estimate
    from mcutrain.toolchain.formats.c import target_of

    program, costs = subject.model.program, Counter[str]()
    whole = estimate(subject.model, target_of(subject.board, subject.optimize))
    for step in whole.steps:
        costs[_place(program, step.value)] += step.cycles

    def draw(axes: Axes) -> None:
        bars = axes.barh(range(len(costs)), list(costs.values()), 0.6, color=BLUE)
        axes.bar_label(bars, fmt="{:,.0f}", padding=4)
        _as_bar_list(axes, list(costs), max(costs.values()) * 1.25)

    caption = f"About {whole.cycles:,} in all, from the kernels' cost model, not from a clock."
    if subject.board.core != "cortex-m0plus":
        caption += " Steps without a kernel tuned for this core are priced as on a Cortex-M0+."
    return Chart("Estimated cycles per layer", caption, draw, 0.45 + 0.25 * len(costs))


def _as_bar_list(axes: Axes, names: list[str], longest: float) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set(xticks=[], xlim=(0, longest), ylim=(len(names) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _percent(percent: float) -> str:
    return f"{percent:.0f}%" if percent >= 10 else f"{round(percent, 3):.2g}%"
