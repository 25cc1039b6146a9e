"""Pushing a recorded series through a model, as a device would be fed it."""

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.series.series import Series, runs
from mcutrain.model.model import Model
from mcutrain.program import simulator
from mcutrain.program.operations import MISSING, Ints


def play(model: Model, series: Series, beyond: int = 0) -> tuple[Ints, NDArray[np.bool_]]:
    """The outputs after each tick, and whether they were ready. Each recording starts with a
    reset, and the last is followed by `beyond` missing readings."""
    raw = model.encode_readings(series.readings)
    raw = np.pad(raw, ((0, beyond), (0, 0)), constant_values=MISSING)
    outputs = np.zeros((len(raw), model.program.output.size), np.int32)
    ready = np.zeros(len(raw), np.bool_)
    streamer = simulator.Streamer(model.program)
    for run in runs(np.pad(series.recordings, (0, beyond), "edge")):
        if run.stop - run.start >= model.window:
            streamer.reset()
            outputs[run], ready[run] = streamer.push(raw[run])
    return outputs, ready
