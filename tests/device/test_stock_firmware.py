"""Stock MicroPython on an emulated RP2040. MCUTRAIN_MICROPYTHON_UF2 names the firmware."""

import ast

import numpy as np
import pytest

import mcutrain
from benchmarks.rigs import stock_firmware as stock
from tests.conftest import NO_FIRMWARE

MAIN = "print('main.py' + ' runs')"


def test_each_tier_is_flashed_verified_and_predicts_as_the_host_does():
    if stock.firmware_path() is None:
        pytest.skip(NO_FIRMWARE)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 4)) * [1, 30, 1e-3, 1e5]
    rows[:, 1] = rows[:, 1].round()
    labels = np.where(rows[:, 0] + rows[:, 1] / 30 > 0, "open", "shut")
    model = mcutrain.train(rows, labels, hidden=[8], steps=200)
    # Written with few digits, since MicroPython does not round a long literal correctly.
    asked = [
        [0.5, 12, 0.0, 9e4],
        [-1.25, -7, 0.0, 2**40],
        [None, 2**24 + 1, 0.5, -3],
        [1, -90, 0, 0],
    ]
    table = np.array(asked, float)
    expected = (model.predict(table).tolist(), model.run(table).tolist())
    script = f"""import model
rows = {asked}
print(([model.predict(row) for row in rows], [list(model.run(model.encode(row))) for row in rows]))
"""
    with stock.plugged_in(stock.Pico(stock.firmware_path())) as pico:
        stock.printed_by(f"with open('main.py', 'w') as file: file.write({MAIN!r})")
        for tier in ("plain", "viper", "machine"):
            options = {"board": "pico", "port": stock.PORT, "format": f"micropython-{tier}"}
            mcutrain.flash(model, **options)
            verdict = mcutrain.verify(model, samples=20, **options)
            assert verdict, str(verdict)
            assert f"({tier}" in verdict.ran_on
            pico.timeout = 0.5
            assert b"main.py runs" in pico.read(200)
            assert ast.literal_eval(stock.printed_by(script)) == expected
