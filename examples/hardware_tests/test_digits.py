"""A hardware-in-the-loop suite to copy. Run it on an emulated Pico:

    pytest examples/hardware_tests --mcutrain-board pico --mcutrain-emulate

Leave out --mcutrain-emulate to flash and test a real one.
"""

import numpy as np
import pytest

import mcutrain

SEVEN = """
#####
....#
...#.
..#..
.#...
.#...
.#...
"""
PIXELS = np.array([character == "#" for character in "".join(SEVEN.split())], float)


@pytest.fixture(scope="session")
def model():
    return mcutrain.train("digits5x7")  # or the path of a model file


@pytest.fixture
def device(mcutrain_device, model):
    return mcutrain_device(model)


def test_the_device_reads_a_seven(device):
    assert str(device.predict(PIXELS)[0]) == "7"


def test_every_one_pixel_fault_gives_the_simulators_outputs(device):
    device.assert_matches(np.abs(PIXELS - np.eye(35)))


def test_dead_and_saturated_sensors_give_the_simulators_outputs(device):
    device.assert_matches([np.full(35, np.nan), np.full(35, 1e9), np.full(35, -1e9)])


def test_one_input_leaves_no_trace_in_the_next(device):
    first, _, again = device.run([PIXELS, 1 - PIXELS, PIXELS])
    assert list(first) == list(again)
