"""Saving RAM on large images: layers take turns on a band of rows, and hold only a few lines.

No row is computed twice. The price is a call for each turn, and moving up the lines that the next
turn needs again.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.codegen.c.functions import Function
from mcutrain.codegen.c.rows import RowStep, progress, runs_of
from mcutrain.codegen.schedule import Array, Routine, Step
from mcutrain.codegen.spelling import CType, narrowest
from mcutrain.program.operations import Ints

_ROWS_A_TURN = (1, 2, 3, 4, 6, 8, 12, 16)
_CYCLES_A_MOVED_BYTE = 1.3
_NEXT_LIMIT = 0.96  # of the last one tried: finer steps find nothing more, and take longer


@dataclass(frozen=True, eq=False)
class Band:
    """Consecutive steps that take turns."""

    steps: Sequence[RowStep]
    done: Ints
    """The rows that each has finished, by turn, from a first turn of zeros."""
    oldest: Mapping[Array, Ints]
    """The first line that is still needed after each turn, of arrays that only these steps read."""

    @cached_property
    def sizes(self) -> dict[Array, int]:
        """The bytes that each of those arrays needs."""
        return {it: int((done[1:] - old[:-1]).max()) * line for it, line, done, old in self._held}

    @cached_property
    def kept(self) -> dict[Array, int]:
        """The bytes at the start of each that last from one turn to the next."""
        return {it: int((done - old).max()) * line for it, line, done, old in self._held}

    @cached_property
    def moved(self) -> dict[Array, int]:
        """The bytes of each that are moved up, over all turns."""
        return {
            it: int((done - old)[1:][np.diff(old) > 0].sum()) * line
            for it, line, done, old in self._held
        }

    @cached_property
    def _held(self) -> list[tuple[Array, int, Ints, Ints]]:
        return [
            (step.array, step.line * step.array.type.size, done, self.oldest[step.array])
            for step, done in zip(self.steps, self.done.T, strict=True)
            if step.array in self.oldest
        ]

    def moved_after(self, step: RowStep) -> list[RowStep]:
        """The steps whose lines are moved up once this one, their last reader, has had its turn."""
        last = {read.place.array: each for each in self.steps for read in each.reads}
        return [it for it in self.steps if self.moved.get(it.array) and last[it.array] is step]

    @property
    def cycles(self) -> float:
        """What it costs beyond one call of each step."""
        calls = (np.diff(self.done, axis=0) > 0).sum(axis=0) - 1
        calling = sum(n * step.call_cycles for n, step in zip(calls, self.steps, strict=True))
        return float(calling + _CYCLES_A_MOVED_BYTE * sum(self.moved.values()))

    @property
    def table(self) -> list[list[tuple[int, int]]]:
        """The rows done and the oldest line held, by turn and by step."""
        zeros = np.zeros(len(self.done), np.int64)
        oldest = np.stack([self.oldest.get(step.array, zeros) for step in self.steps], axis=1)
        return [
            list(zip(*turn, strict=True))
            for turn in zip(self.done.tolist(), oldest.tolist(), strict=True)
        ]

    @property
    def type(self) -> CType:
        """Of the table's numbers."""
        return narrowest(self.done)

    @property
    def table_bytes(self) -> int:
        """The table's size."""
        return 2 * self.done.size * self.type.size

    @property
    def scheduled(self) -> list[Step]:
        """Its steps, as the routine has them."""
        return [step.function.step for step in self.steps]

    @property
    def name(self) -> str:
        """From the first step's and the last's."""
        return f"{self.steps[0].function.step.name}_to_{self.steps[-1].function.step.name}"

    def number_of(self, array: Array) -> int | None:
        """The step that writes an array of which only some lines are held."""
        held = (
            n for n, step in enumerate(self.steps) if step.array is array and array in self.oldest
        )
        return next(held, None)


def plain_bytes(routine: Routine) -> int:
    """What a runtime needs that holds each layer's input and output whole."""
    lives = _lives(routine)
    times = range(len(routine.steps))
    return max(
        sum(a.bytes for a, (first, last) in lives.items() if first <= t <= last) for t in times
    )


def _lives(routine: Routine) -> dict[Array, tuple[int, int]]:
    """The first and the last step that needs each work array, and the parameter."""
    lives = {routine.parameter: (0, 0)}
    for time, step in enumerate(routine.steps):
        for array in (place.array for place in (*step.operands, step.place)):
            if array.home == "work" or array is routine.parameter:
                lives[array] = lives.get(array, (time,))[0], time
    return lives


def choices(routine: Routine, functions: Mapping[Step, Function]) -> Iterator[list[Band]]:
    """Sets of bands, each of which should need less memory than the last, at the least cost."""
    loads = _Loads(routine, functions)
    options: dict[int, list[tuple[int, float, Band]]] = {}
    for run in runs_of([functions[step] for step in routine.steps]):
        for start in range(len(run) - 1):
            found = options[loads.times[run[start].function.step]] = []
            for band in _bands_from(run[start:], loads.last_read):
                found.append((loads.peak(band), band.cycles, band))
    limit, last = float(max(loads.alone)), None
    while limit >= 1:  # a single layer needs no memory, and so fits every limit
        limit *= _NEXT_LIMIT
        bands = _cheapest(options, loads.alone, limit)
        if bands is None:
            return
        if bands != last:
            yield bands
        last = bands


def _bands_from(
    run: Sequence[RowStep], last_read: Callable[[Array], Step | None]
) -> Iterator[Band]:
    """Each band that starts a run."""
    for rows in (rows for rows in _ROWS_A_TURN if 2 * rows <= run[0].height):
        done = progress(run, rows)
        oldest: dict[Array, Ints] = {}
        for count, last in enumerate(run, 1):
            for array in {read.place.array for read in last.reads}:
                if last_read(array) is last.function.step and any(it.array is array for it in run):
                    oldest[array] = _oldest(array, run[:count], done)
            if oldest:
                turns = int((done[:, :count] < done[-1, :count]).any(axis=1).sum()) + 1
                yield Band(
                    run[:count], done[:turns, :count], {a: it[:turns] for a, it in oldest.items()}
                )


def _oldest(array: Array, run: Sequence[RowStep], done: Ints) -> Ints:
    needed: Ints = done[:, next(index for index, step in enumerate(run) if step.array is array)]
    for step, rows in zip(run, done.T, strict=False):
        for read in step.reads:
            if read.place.array is array:
                first = np.where(rows < step.height, read.first_lines(rows), read.height)
                needed = np.minimum(needed, first)
    return needed


class _Loads:
    """The bytes that are live at each step: what the planner would need if it left no gaps."""

    def __init__(self, routine: Routine, functions: Mapping[Step, Function]) -> None:
        self._steps = routine.steps
        self.times = {step: time for time, step in enumerate(routine.steps)}
        self._lives = _lives(routine)
        del self._lives[routine.parameter]
        self._scratch = [functions[step].scratch_bytes for step in routine.steps]
        self.alone = [self._alone(functions[step], time) for step, time in self.times.items()]

    def last_read(self, array: Array) -> Step | None:
        return self._steps[self._lives[array][1]] if array in self._lives else None

    def _alone(self, function: Function, time: int) -> int:
        live = [array for array, (first, last) in self._lives.items() if first <= time <= last]
        result, shared = function.step.place.array, [0]
        for array, lead in function.leads.items():
            if array in live and result in live and self._lives[array][1] == time:
                shared.append(min(array.bytes, result.bytes - lead.least))
        return sum(array.bytes for array in live) - max(shared) + self._scratch[time]

    def peak(self, band: Band) -> int:
        start = self.times[band.steps[0].function.step]
        loads = self._scratch[start : start + len(band.steps)]
        lasting = tails = 0
        for array, (first, last) in self._lives.items():
            if array in band.sizes:
                tail = band.sizes[array] - band.kept[array]
                lasting += band.kept[array]
                tails += tail if band.kept[array] else 0  # each follows a head, so no two overlap
                for time in range(first, last + 1):
                    loads[time - start] += tail
            elif first < start + len(loads) and last >= start:
                lasting += array.bytes
        return lasting + max(tails, *loads)


def _cheapest(
    options: Mapping[int, list[tuple[int, float, Band]]], alone: list[int], limit: float
) -> list[Band] | None:
    """The bands that keep every step within `limit`, found from the last step backwards."""
    best: dict[int, tuple[float, list[Band]]] = {len(alone): (0, [])}
    for time in reversed(range(len(alone))):
        best[time] = best[time + 1] if alone[time] <= limit else (math.inf, [])
        for peak, cycles, band in options.get(time, ()):
            later, bands = best[time + len(band.steps)]
            if peak <= limit and cycles + later < best[time][0]:
                best[time] = cycles + later, [band, *bands]
    return best[0][1] if best[0][0] < math.inf else None
