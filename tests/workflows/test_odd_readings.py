"""Error codes, readings beyond the range and another sample rate, on the host and on devices."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import mcutrain
from mcutrain.codegen.micropython.module import PLAIN, emit_module, python_engine
from mcutrain.model.raw_inputs import with_codes_masked
from mcutrain.program.operations import Mask
from tests.codegen.test_interface import run_main


def with_codes(model, *codes):
    features = (replace(model.features[0], missing=codes), *model.features[1:])
    return with_codes_masked(replace(model, features=features))


@cache
def heater(slope=2.0, low=15, high=30):
    rng = np.random.default_rng(0)
    log = {"temp": rng.uniform(low, high, 300), "hum": rng.uniform(30, 60, 300)}
    log["power"] = slope * log["temp"] + 0.1 * log["hum"] + rng.normal(0, 0.01 * abs(slope), 300)
    return mcutrain.train(log, steps=1500, skip="select,prune,distil")


def wave(count, step_ms, name="millis"):
    ticks = np.arange(count)
    return {name: ticks * step_ms, "level": np.sin(ticks / 5) * 3 + 20}


@cache
def forecast():
    return mcutrain.train(wave(300, 250), window=4, hidden=())


def test_a_model_without_codes_pays_nothing_for_them():
    assert not any(isinstance(step, Mask) for step in with_codes_masked(heater()).program.steps)


def test_c_takes_a_code_as_missing_and_tells_what_saturates(tool, tmp_path):
    models = {"net": with_codes(heater(), -127.0, 20.5), "log": with_codes(forecast(), 85.0)}
    body = """float rows[][2] = {{0, 50}, {-127, 50}, {20.5f, 50}, {-126, 50}, {33, 50}, {22, 99}};
        const volatile float zero = 0; rows[0][0] = zero / zero;
        for (int i = 0; i < 6; i++) {
            float power; net_run_float(rows[i], &power);
            printf("%.2f %d ", (double)power, net_saturates_float(rows[i]));
        }
        for (int coded = 0; coded < 2; coded++) {
            log_state_t state; int32_t next; log_reset(&state);
            for (int i = 0; i < 7; i++) {
                const int32_t odd = coded ? 85 << LOG_SHIFT_LEVEL : LOG_MISSING;
                const int32_t level = i == 5 ? odd : (18 + i) << LOG_SHIFT_LEVEL;
                log_push(&state, &level, &next);
            }
            printf("%d ", (int)next);
        }
        printf("%g %lu", (double)LOG_SAMPLE_PERIOD, LOG_SAMPLE_PERIOD_US);"""
    words = run_main(tmp_path, tool("gcc"), models, body).decode().split()
    assert words[0] == words[2] == words[4] != words[6]
    assert words[1:12:2] == ["0", "0", "0", "1", "0", "1"]
    assert words[12] == words[13]
    assert words[14:] == ["0.25", "250000"]


def test_micropython_takes_a_code_as_missing_and_tells_what_saturates():
    modules = {"net": {}, "log": {}}
    for name, model in {"net": with_codes(heater(), -127.0), "log": forecast()}.items():
        exec(emit_module(model, name, python_engine(model, PLAIN)).text, modules[name])
    net = modules["net"]
    assert net["predict"]([-127, 50]) == net["predict"]([None, 50]) != net["predict"]([-126, 50])
    rows = [[-127, 50], [None, 50], [33, 50], [-126, 50]]
    assert [net["saturates"](net["encode"](row)) for row in rows] == [False, False, False, True]
    assert modules["log"]["SAMPLE_PERIOD"] == 0.25


@pytest.mark.parametrize(
    ("name", "own", "other", "message"),
    [
        ("millis", 250, 60_000, "every 1 min, and the model takes one every 250 ms"),
        ("micros", 1000, 500, "every 500 us, and the model takes one every 1 ms"),
        ("time", 10, 20, "every 20 units of the clock, and the model takes one every 10 units"),
    ],
)
def test_data_at_another_period_is_refused_with_both_named(name, own, other, message):
    model = mcutrain.train(wave(300, own, name), window=4, hidden=())
    assert mcutrain.evaluate(model, wave(100, own * 1.04, name))["rmse"] < 0.01
    for command in (mcutrain.simulate, mcutrain.evaluate):
        with pytest.raises(mcutrain.McutrainError, match=message):
            command(model, wave(100, other, name))
