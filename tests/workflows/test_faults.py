"""Files that once gave a wrong answer with exit 0, from training on to the device."""

from dataclasses import replace

import numpy as np
import pytest

import mcutrain
from mcutrain import McutrainError
from tests.data.made_up import FAULTS, SLOW, noise, write

QUICK = {"steps": 60, "skip": SLOW}


def twins(folder, change):
    """Two files of the same numbers, which mean different things."""
    if change == "scale":
        return FAULTS / "stale-millivolts.csv", FAULTS / "stale-volts.csv"
    flow, head = noise(70), noise(70, 1)
    first = {"flow": flow, "head": head, "pump": np.where(flow > head, "off", "on")}
    second = first | {"pump": np.where(flow > head, "dry", "wet")}
    if change == "columns":
        second = dict(zip(["head", "flow", "pump"], first.values(), strict=True))
    return write(folder / "a.csv", first), write(folder / "b.csv", second)


@pytest.mark.parametrize("change", ["scale", "labels", "columns"])
def test_firmware_whose_answers_mean_something_else_is_stale(cli, tmp_path, change):
    built, other, image = tmp_path / "a.json", tmp_path / "b.json", tmp_path / "a.uf2"
    for data, output in zip(twins(tmp_path, change), (built, other), strict=True):
        mcutrain.train(data, output=output, **QUICK)
    mcutrain.build(built, image, board="pico")
    options = ["--board", "pico", "--image", image, "--samples", 3]
    assert cli("verify", built, *options).exit_code == 0
    stale = cli("verify", other, *options)
    assert stale.exit_code == 1 and "stale firmware" in stale.output


def test_the_hash_covers_the_error_codes_and_the_sample_period():
    model = mcutrain.train(FAULTS / "rate-change.csv", window=4, hidden="none")
    slower = replace(model, schema=replace(model.schema, sample_period=2.0))
    coded = replace(model, features=(replace(model.features[0], missing=(-7.0,)),))
    assert len({model.hash, slower.hash, coded.hash}) == 3


def rate_logs(folder, steps_ms):
    if steps_ms is None:
        return FAULTS / "rate-change.csv", FAULTS / "rate-every-minute.csv"
    times = np.repeat(steps_ms[:2], [300, 200]).cumsum(), steps_ms[2] * np.arange(90)
    logs = ({"time_ms": it, "level": np.sin(it / steps_ms[0] / 9).round(3)} for it in times)
    return [write(folder / f"{name}.csv", log) for name, log in zip("ab", logs, strict=True)]


@pytest.mark.parametrize(
    ("steps_ms", "period_s", "said"),
    [
        (None, 1, "every 1 min.* every 1 s"),
        ((40, 10, 500), 0.04, "every 500 ms.* every 40 ms"),
        ((5_000, 60_000, 1_000), 5, "every 1 s.* every 5 s"),
    ],
)
def test_a_log_of_two_rates_gives_a_model_of_one(tmp_path, steps_ms, period_s, said):
    mixed, other = rate_logs(tmp_path, steps_ms)
    model = mcutrain.train(mixed, window=8, hidden="none")
    assert model.sample_period == pytest.approx(period_s)
    for command in (mcutrain.simulate, mcutrain.evaluate):
        with pytest.raises(McutrainError, match=said):
            command(model, other)


def test_power_follows_its_trend_and_each_row_has_an_answer():
    model = mcutrain.train(FAULTS / "power.csv", steps=400, skip=SLOW)
    hotter = mcutrain.simulate(model, FAULTS / "power-hotter.csv")
    assert hotter.columns["prediction"][:2] == pytest.approx([55, 65], abs=1.5)
    assert hotter.saturated == (3, 4, 5)
    assert len(mcutrain.simulate(model, FAULTS / "power-empty-row.csv").outputs) == 4


@pytest.mark.parametrize(
    ("rows", "low", "span", "slope"), [(80, -40, 30, -0.2), (400, 900, 500, 7)]
)
def test_other_trends_go_on_for_half_a_span(tmp_path, rows, low, span, slope):
    load = np.random.default_rng(rows).uniform(low, low + span, rows).round(2)
    columns = {"load": load, "other": noise(rows), "sag": (slope * load).round(3)}
    model = mcutrain.train(write(tmp_path / "a.csv", columns), steps=400, skip=SLOW)
    later = low + span * np.array([-0.5, -0.3, 1.3, 1.5, 9])
    gappy = {"load": [None, *later, None], "other": [None, 0, 0, 0, 0, 0, None]}
    found = mcutrain.simulate(model, write(tmp_path / "b.csv", gappy))
    answers = found.columns["prediction"]
    assert len(answers) == 7 and 6 in found.saturated and {3, 4}.isdisjoint(found.saturated)
    # A network bends a little, but at least a third of the slope is left at each end.
    assert (np.diff(answers[1:5])[[0, 2]] / (slope * span * 0.2) > 1 / 3).all()


@pytest.mark.parametrize("name", ["probe-few.csv", "probe-ds18b20.csv", "probe-85.csv"])
def test_a_model_of_a_failing_probe_flags_a_jump_and_a_run_of_codes(name):
    model = mcutrain.train(FAULTS / name, window=16, anomaly=True, hidden="none")
    alarms = mcutrain.simulate(model, FAULTS / "probe-jump.csv").columns["anomaly"]
    assert np.flatnonzero(alarms)[0] == 100
    readings = mcutrain.load_dataset(FAULTS / "probe-clean.csv", task="cluster").readings[:60, 0]
    readings[[30, *range(50, 60)]] = model.features[0].missing[0]
    alarms = mcutrain.simulate(model, {"temp": readings}).columns["anomaly"]
    assert 50 < np.flatnonzero(alarms)[0] < 60


@pytest.mark.parametrize(
    ("line", "event", "said"),
    [
        (None, None, '"Damp", "Heat"'),
        ("Lux: {0}Wind: {1}Rain: {0}", "Rain:{1}Shutter closed", '"Lux", "Wind", "Rain"'),
        ("T={0} RH={1}Fan={1}", "Fan={0}Relay on", '"T", "RH", "Fan"'),
    ],
)
def test_a_log_of_run_together_lines_says_how_it_was_read(tmp_path, line, event, said):
    path = FAULTS / "run-together-log.txt"
    if line:
        path = tmp_path / "log.txt"
        lines = ((line if n % 4 else event).format(n * 7 % 31, n * 5 % 17) for n in range(1, 50))
        path.write_text("\n".join(lines) + "\n")
    with pytest.raises(McutrainError, match=said) as refusal:
        mcutrain.train(path)
    assert "--window" not in str(refusal.value)
