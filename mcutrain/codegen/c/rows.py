"""Steps that can compute a few rows of an image at a time, and the order in which they then do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcutrain.codegen.c.functions import Function
from mcutrain.codegen.schedule import Array, Place
from mcutrain.program.operations import Ints, Reduce

# What a further call costs, on a Cortex-M. A kernel fetches each filter's constants again, and may
# prepare again the lines that it shares with the call before.
_CALL_CYCLES = 120
_CYCLES_A_FILTER, _CYCLES_A_DEPTHWISE_FILTER = 10, 30
_CYCLES_A_SHARED_ELEMENT = 2


@dataclass(frozen=True)
class Read:
    """Row y needs `depth` lines of an operand, from line `y * down - top` on."""

    place: Place
    height: int
    line: int
    """In elements."""
    depth: int = 1
    down: int = 1
    top: int = 0

    def first_lines(self, rows: Ints) -> Ints:
        """The first line that each of these rows needs."""
        return np.maximum(rows * self.down - self.top, 0)

    def rows_within(self, lines: int) -> int:
        """How many rows need no more than the first `lines` lines, while others are to come."""
        return max((lines + self.top - self.depth) // self.down + 1, 0)


@dataclass(frozen=True, eq=False)
class RowStep:
    """A step, as `height` rows of `line` elements."""

    function: Function
    height: int
    line: int
    """0 for a reduction, which adds each row to one result."""
    reads: tuple[Read, ...]
    call_cycles: int = _CALL_CYCLES

    @property
    def array(self) -> Array:
        """What it writes."""
        return self.function.step.place.array


def runs_of(functions: Sequence[Function]) -> list[list[RowStep]]:
    """The stretches of consecutive steps in which each can follow the others row by row."""
    runs: list[list[RowStep]] = [[]]
    heights: dict[Array, int] = {}
    for function in functions:
        step = _by_rows(function, heights)
        if not step or not all(_follows(read, runs[-1]) for read in step.reads):
            runs.append([])
        if step:
            runs[-1].append(step)
            if step.line and step.array.size == step.height * step.line:
                heights[step.array] = step.height
    return [run for run in runs if len(run) > 1]


def _follows(read: Read, run: list[RowStep]) -> bool:
    writers = (step for step in run if step.array is read.place.array)
    return all(
        (step.height, step.line, step.array.size)
        == (read.height, read.line, read.height * read.line)
        for step in writers
    )


def _by_rows(function: Function, heights: dict[Array, int]) -> RowStep | None:
    step, value = function.step, function.step.value
    if any(place.array.size == 1 for place in (*step.operands, step.place)):
        return None
    if image := function.geometry:
        read = Read(
            step.operands[0], image.height, image.line, image.patch_height, image.down, image.top
        )
        line = value.size // image.output_height
        each = _CYCLES_A_DEPTHWISE_FILTER if image.is_depthwise else _CYCLES_A_FILTER
        cycles = _CALL_CYCLES + each * line // image.output_width
        cycles += _CYCLES_A_SHARED_ELEMENT * image.line * max(image.patch_height - image.down, 0)
        return RowStep(function, image.output_height, line, (read,), cycles)

    images = [
        (it, place)
        for it, place in zip(value.sources, step.operands, strict=True)
        if place.array.home != "constant"
    ]
    height = next((heights[place.array] for _, place in images if place.array in heights), 0)
    if not height or any(it.size != place.array.size for it, place in images):
        return None
    line = images[0][0].size // height
    reads = tuple(Read(place, height, line) for _, place in images)
    if isinstance(value, Reduce) and _can_accumulate(value, line, function):
        return RowStep(function, height, 0, reads, _CALL_CYCLES + _CYCLES_A_FILTER * value.size)
    if isinstance(value, Reduce) and line % (value.length * value.channels) == 0:
        return RowStep(function, height, line // value.length, reads)  # a pool along each line
    is_whole = all(source.size == value.size for source, _ in images)
    if function.is_loop and is_whole and function.repeats_within(line):
        return RowStep(function, height, line, reads)
    return None


def _can_accumulate(value: Reduce, line: int, function: Function) -> bool:
    """The result so far is kept in the output, whose type must hold it."""
    if value.kind not in ("sum", "min", "max") or value.groups > 1 or line % value.channels:
        return False
    pixel = value.source.bounds
    ends = np.array([pixel.low.min(), pixel.high.max()]) * (
        value.length if value.kind == "sum" else 1
    )
    limits = np.iinfo(str(function.type).removesuffix("_t"))
    return bool(limits.min <= ends[0] and ends[1] <= limits.max)


def progress(run: Sequence[RowStep], rows: int) -> Ints:
    """The rows that each step has done after each turn, from a first line of zeros.

    In a turn the first step does `rows` rows. Each other does its share, if its lines are there.
    """
    writers = {step.array: index for index, step in enumerate(run)}
    heights = [step.height for step in run]
    done = [0] * len(run)
    turns = [list(done)]
    while done != heights:
        for index, step in enumerate(run):
            share = -(-rows * step.height // heights[0])
            due = -(-rows * len(turns) * step.height // heights[0])
            end = min(done[index] + share, due, step.height)
            for read in step.reads:
                writer = writers.get(read.place.array)
                if writer is not None and done[writer] < heights[writer]:
                    end = min(end, read.rows_within(done[writer]))
            done[index] = end
        turns.append(list(done))
    return np.array(turns)
