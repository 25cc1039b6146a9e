import numpy as np
import pytest

from mcutrain.program import listing
from mcutrain.program.operations import MISSING, Infer, State, Window
from mcutrain.program.simulator import Streamer, run, trace
from tests.programs import random_hopping_stream, random_inputs, random_stream


def push_by_push(program, readings):
    """What a device does, with no guessing: the outputs and `ready` of each push."""
    stream = program.stream
    kept = {step: np.zeros((step.size, 1), np.int32) for step in program.push.steps}
    held = np.zeros(stream.output.size + 1, np.int32)
    for number, reading in enumerate(readings, 1):
        known = {program.push.parameter: reading[:, None]}
        due = [each for each in program.blocks if (number - stream.phase) % each.period == 0]
        for step in (step for block in due for step in block.steps):
            if isinstance(step, Window):
                kept[step] = np.vstack([kept[step][step.source.size :], known[step.source]])
            if isinstance(step, State | Window):
                known[step] = kept[step]
            elif isinstance(step, Infer):
                known[step] = trace([step.output], known[step.source].T, step.scaled)[0].T
            else:
                known[step] = step.compute(*(known[source] for source in step.sources))
        for state, value in (pair for block in due for pair in block.updates.items()):
            kept[state] = known[value].clip(state.low[:, None], state.high[:, None]).astype("i4")
        held = held.copy()
        held[list(stream.between)] = list(stream.between.values())
        if any(block.delivers for block in due):
            held = np.append(known[stream.output], known[stream.ready] != 0)
        yield held


@pytest.mark.parametrize("build", [random_stream, random_hopping_stream])
def test_many_readings_at_once_equal_one_at_a_time(build):
    for seed in range(10):
        model = build(seed)
        readings = random_inputs(len(model.features), 90, seed)
        readings[30:50] = MISSING
        streamer = Streamer(listing.from_json(listing.to_json(model.program)))
        parts = [
            np.column_stack(streamer.push(part)) for part in np.split(readings, [1, 2, 13, 20])
        ]
        assert np.array_equal(np.concatenate(parts), list(push_by_push(model.program, readings)))


def test_a_full_window_gives_what_run_gives():
    for seed in range(8):
        model = random_stream(seed)
        readings = np.random.default_rng(seed).integers(-300, 300, (2500, len(model.features)))
        outputs, ready = Streamer(model.program).push(readings)
        windows = [readings[i : i + model.window].ravel() for i in range(2501 - model.window)]
        assert not ready[: model.window - 1].any()
        assert np.array_equal(outputs[ready], run(model.program, windows))
