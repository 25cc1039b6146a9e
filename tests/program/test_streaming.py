import numpy as np

from mcutrain.program.operations import MISSING
from mcutrain.program.simulator import Streamer, run
from tests.programs import random_inputs, random_stream


def test_many_readings_at_once_equal_one_at_a_time():
    for seed in range(8):
        model = random_stream(seed)
        readings = random_inputs(len(model.features), 80, seed)
        readings[30:50] = MISSING
        single = Streamer(model.program)
        outputs, ready = zip(*(single.push(reading[None]) for reading in readings), strict=True)
        together = Streamer(model.program).push(readings)
        assert np.array_equal(together[0], np.concatenate(outputs))
        assert np.array_equal(together[1], np.concatenate(ready))


def test_a_full_window_gives_what_run_gives():
    for seed in range(8):
        model = random_stream(seed)
        readings = np.random.default_rng(seed).integers(-300, 300, (2500, len(model.features)))
        outputs, ready = Streamer(model.program).push(readings)
        windows = [readings[i : i + model.window].ravel() for i in range(2501 - model.window)]
        assert not ready[: model.window - 1].any()
        assert np.array_equal(outputs[ready], run(model.program, windows))
