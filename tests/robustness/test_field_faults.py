"""Faults that users of other toolkits report, on trained models in an emulated device."""

import re

import numpy as np
import pytest

import mcutrain
from benchmarks.rigs.interpreters import UNIX_PORTS
from mcutrain.program import fixedpoint
from mcutrain.program.graph import Program
from mcutrain.program.operations import Dense, Input, Join, Reduce
from mcutrain.toolchain import elf
from tests.programs import as_model

BOARD = "cortex-m0plus"


def test_ten_thousand_vectors_with_negative_halves_and_tied_scores_are_identical():
    halved = fixedpoint.rescale(Input(2), 0.5, -127, 127)
    scores = Dense(halved, [[1, 0], [1, 0], [0, 1]], [0, 0, 0])
    model = as_model(Program(halved, Join([scores, Reduce("argmax", scores)])))
    verdict = mcutrain.verify(model, board=BOARD, emulate=True, samples=10_000)
    assert (verdict.samples, verdict.mismatches) == (10_000, 0)


@pytest.mark.parametrize("format", ["c", "micropython"])
def test_a_device_takes_sensor_units_saturates_and_keeps_no_state(format, tool):
    if format == "micropython":
        tool(UNIX_PORTS["new"])
    units = np.random.default_rng(0).uniform(1, 2, (200, 2))
    model = mcutrain.train(
        units * [0.001, 100_000],
        units.sum(axis=1),
        hidden=(),
        steps=300,
        skip="select,prune,distil",
    )
    a, b = [0.0012, 150_000], [0.0019, 190_000]
    with mcutrain.connect(model, board=BOARD, format=format, emulate=True) as device:
        first, second, again = device.predict([a, b, a])
        far = device.predict([[size, size] for size in (-1e30, -1e9, 1e9, 1e30)])
    assert first == again == pytest.approx(2.7, abs=0.05)
    assert second == pytest.approx(3.8, abs=0.05)
    assert far[0] == far[1] < first < second < far[2] == far[3]


def test_several_quantities_verify_and_link_no_soft_float(trained):
    model = mcutrain.train("quantity.csv", target="b,y", hidden=(4,), steps=30)
    for each in (model, trained("classes"), trained("forecast"), trained("rbf")):
        symbols = elf.symbols(mcutrain.build(each, board=BOARD).elf)
        assert not [name for name in symbols if re.match(r"__aeabi_.*[fd]|__\w+[sd]f", name)]
    assert mcutrain.verify(model, board="uno", emulate=True, samples=24)
