"""Holding a device's raw outputs against the simulator's, and saying where they part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcutrain.errors import counted
from mcutrain.program import simulator
from mcutrain.program.graph import Program
from mcutrain.program.operations import MISSING, Ints, Value

_SHOWN_VALUES = 12


@dataclass(frozen=True)
class Mismatch:
    """One sample on which the device and the simulator differ. All numbers are raw."""

    sample: int
    """Counted from 1 over all that were sent."""
    origin: str
    """Such as "data row 7"."""
    inputs: tuple[int, ...]
    device: tuple[int, ...] | None
    """None if a streaming model said that it was not ready."""
    simulator: tuple[int, ...] | None
    layer: str | None = None
    """The first place inside the model that differs, if the firmware could trace it."""

    def __str__(self) -> str:
        pairs = enumerate(zip(self.device or (), self.simulator or (), strict=False))
        first = next((index for index, (got, due) in pairs if got != due), 0)
        lines = [
            f"First mismatch: sample {self.sample:,} ({self.origin}), output {first}",
            f"  inputs     {_shown(self.inputs, 0)}",
            f"  device     {_shown(self.device, first)}",
            f"  simulator  {_shown(self.simulator, first)}",
        ]
        if self.layer:
            lines.append(f"  first differs in {self.layer}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Verification:
    """The verdict on one device. It is true if the device passed."""

    samples: int
    mismatches: int
    ran_on: str
    cycles: float | None
    """The mean for a whole run, or None if the device has no counter."""
    cycles_per_push: float | None
    first_mismatch: Mismatch | None
    retries: int
    """Requests that the line lost and that were sent again."""
    worst_push_cycles: int | None = None
    """The most for one of the pushes on which every step runs."""
    clock_hz: int | None = None
    flash_wait_cycles: float | None = None
    """The part of `cycles` spent waiting for flash. Only the emulated RP2040 can tell."""
    flash_wait_cycles_per_push: float | None = None
    """The same for `cycles_per_push`."""
    blocks: int = 0
    block_samples: int = 0
    """Those of `samples` that are sound and went in `blocks`, each of which has one output."""
    processor_share: float | None = None
    """What pushes take of the processor at the model's sample rate."""

    @property
    def highest_rate_hz(self) -> float | None:
        """The pushes a second that take all of the processor, if readings wait in a buffer."""
        return (
            self.clock_hz / self.cycles_per_push if self.clock_hz and self.cycles_per_push else None
        )

    def __bool__(self) -> bool:
        return self.samples > 0 and self.mismatches == 0

    def __str__(self) -> str:
        outputs = self.samples - self.block_samples + self.blocks
        if self.first_mismatch is None:
            return f"{outputs:,} of {counted(outputs, 'output')} identical, on {self.ran_on}"
        return (
            f"{self.mismatches:,} of {outputs:,} outputs differ from the simulator's, "
            f"on {self.ran_on}\n{self.first_mismatch}"
        )


def first_difference(
    program: Program, points: Sequence[Value], row: Ints, traced: Sequence[int]
) -> str | None:
    """Name the first of `points` at which a device's trace of `row` is not the simulator's."""
    if not points or len(traced) != sum(point.size for point in points):
        return None
    start = 0
    for point, (due,) in zip(points, simulator.trace(points, row[None]), strict=True):
        got = traced[start : start + point.size]
        for element in np.flatnonzero(due != got).tolist():
            return (
                f"{_place(program, point)}, element {element}: "
                f"device {got[element]}, simulator {due[element]}"
            )
        start += point.size
    return None


def _place(program: Program, point: Value) -> str:
    if point not in program.steps:  # but the channels of a step that the compiler kept
        point = point.sources[0]
    if point in program.scale.steps:
        return "input scaling"
    before = program.steps[: program.steps.index(point) + 1]
    layers = [step for step in before if step in program.layers]
    if not layers:
        return f"the {point.operation} before the first layer"
    operations = dict.fromkeys([layers[-1].operation, point.operation])
    return f"layer {len(layers)} of {len(program.layers)} ({', '.join(operations)})"


def _shown(values: Sequence[int] | None, including: int) -> str:
    if values is None:
        return "not ready"
    start = including - including % _SHOWN_VALUES
    end = start + _SHOWN_VALUES
    words = ["missing" if value == MISSING else str(value) for value in values[start:end]]
    if start > 0:
        words.insert(0, "...")
    if end < len(values):
        words.append("...")
    return " ".join(words)
