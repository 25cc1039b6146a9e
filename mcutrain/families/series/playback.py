"""Pushing a recorded series through a model, as a device would be fed it."""

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.series.series import Series, held, runs, windows
from mcutrain.model.columns import encode
from mcutrain.model.model import Model
from mcutrain.program import simulator
from mcutrain.program.operations import MISSING, Ints


def play(model: Model, series: Series, beyond: int = 0) -> tuple[Ints, NDArray[np.bool_]]:
    """The outputs after each tick, and whether they were ready. Each recording starts with a
    reset, and the last is followed by `beyond` missing readings."""
    if model.task == "classify":
        return _classify(model, series)
    raw = encode(model.features, series.readings)
    raw = np.pad(raw, ((0, beyond), (0, 0)), constant_values=MISSING)
    outputs = np.zeros((len(raw), model.program.output.size), np.int32)
    ready = np.zeros(len(raw), np.bool_)
    for run in runs(np.pad(series.recordings, (0, beyond), "edge")):
        if run.stop - run.start >= model.window:
            outputs[run], ready[run] = simulator.Streamer(model.program).push(raw[run])
    return outputs, ready


def _classify(model: Model, series: Series) -> tuple[Ints, NDArray[np.bool_]]:
    """A classifier feeds nothing back, so whole windows give what pushes would, and sooner."""
    seen = np.concatenate([[0], np.cumsum(~np.isnan(series.readings).all(axis=1))])
    ready = seen[1:] - seen[np.searchsorted(series.recordings, series.recordings)] >= model.window
    outputs = np.zeros((len(series), model.program.output.size), np.int32)
    ends, raw = np.flatnonzero(ready), encode(model.features, held(series))
    for batch in simulator.batches(len(ends), [model.program.input]):
        outputs[ends[batch]] = simulator.run(model.program, windows(raw, ends[batch], model.window))
    return outputs, ready
