"""Pushing a series through a device as its firmware would: readings singly, and sound in blocks."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mcutrain.device.protocol.link import Answers, Link
from mcutrain.metrics.events import NO_EVENT
from mcutrain.model.model import Model
from mcutrain.program import simulator
from mcutrain.program.operations import Ints
from mcutrain.progress import Progress

_TIMED_PUSHES = 4  # the costliest of these stands for the worst, and each takes a request


@dataclass(frozen=True)
class Pushed:
    """There is one of `answers` for each call of the model. `ends` has each call's last reading."""

    answers: Answers
    ends: Ints
    block_sizes: list[int]
    worst_cycles: int

    def due(self, model: Model, readings: Ints) -> tuple[Ints, NDArray[np.bool_]]:
        """The simulator's outputs and readiness for each call. A block keeps its last event."""
        outputs, ready = simulator.Streamer(model.program).push(readings)
        due = outputs[self.ends]
        for place in (model.offsets[extra] for extra in model.extras if extra.name == "event"):
            for at in np.flatnonzero(ready & (outputs[:, place] != NO_EVENT)):
                due[np.searchsorted(self.ends, at), place] = outputs[at, place]
        return due, ready[self.ends]


def push_series(link: Link, model: Model, readings: Ints, progress: Progress) -> Pushed:
    """After a reset. A device counts the cycles of a whole request, so the last few pushes on which
    every step runs each get a request of their own."""
    program = model.program
    period, phase = program.blocks[-1].period, program.stream.phase if program.stream else 0
    heavy = np.arange((phase - 1) % period, len(readings), period)[-_TIMED_PUSHES:]
    borders = np.unique([0, *heavy, *heavy + 1, len(readings)])
    # Under a hop, so that every decision shows, and each at another place in its block.
    block_size = max(program.hop - 1, 1)

    def report(start: int, size: int, stage: str, done: int, _: int) -> None:
        progress(stage, min(start + done * size, len(readings)), len(readings))

    parts, sizes, block_sizes = {}, list[int](), list[int]()
    for start, stop in pairwise(borders.tolist()):
        if model.schema.sound_rate and stop - start > 1:
            blocks = np.split(readings[start:stop], range(block_size, stop - start, block_size))
            parts[start] = link.push_blocks(blocks, partial(report, start, block_size))
            block_sizes += map(len, blocks)
            sizes += map(len, blocks)
        else:
            parts[start] = link.push(readings[start:stop], partial(report, start, 1))
            sizes += [1] * (stop - start)
    whole = Answers(
        np.concatenate([part.outputs for part in parts.values()]),
        np.concatenate([part.ready for part in parts.values()]),
        sum(part.cycles for part in parts.values()),
        sum(part.flash_wait_cycles for part in parts.values()),
    )
    worst_cycles = max((parts[start].cycles for start in heavy), default=0)
    return Pushed(whole, np.cumsum(sizes) - 1, block_sizes, worst_cycles)
