"""Forecasts, as users train, replay and deploy them."""

import json
from functools import cache

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import mcutrain
from benchmarks.rigs.wire import Noisy
from benchmarks.series import FAILURES, henon
from mcutrain.data.tables.reading import read_table
from mcutrain.device.device import Device
from mcutrain.device.emulators.catalogue import boot
from mcutrain.families.series.levels import Transform, computed
from mcutrain.model import columns
from mcutrain.program import simulator

LINEAR = {"hidden": ()}


def wave(length=600, noise=0.02, seed=0):
    rng = np.random.default_rng(seed)
    return 20 + np.sin(np.arange(length) * 2 * np.pi / 25) + rng.normal(0, noise, length)


@cache
def detector():
    return mcutrain.train(wave(2000), window=8, anomaly=True, **LINEAR)


def pushed(model, readings, column="prediction", **options):
    return mcutrain.simulate(model, readings, **options).columns[column].astype(float)


def test_the_network_learns_what_a_linear_model_cannot():
    scores = mcutrain.train(henon(1500), window=4, steps=1500).scores
    assert scores["rmse"] < scores["linear_rmse"] / 5


def test_a_linear_series_gets_no_network():
    assert mcutrain.train("sines").program.weight_count <= 16


@pytest.mark.parametrize("name", ["airline-passengers", "monthly-sunspots"])
def test_a_real_series_is_forecast_as_well_as_by_a_linear_model(shared, name):
    scores = mcutrain.train(shared / "data" / f"{name}.csv", window=16).scores
    assert scores["rmse"] <= 1.02 * scores["linear_rmse"] < scores["baseline"]


def test_nothing_is_fitted_on_the_future():
    changed = wave()
    changed[480:] *= 3
    first, second = (
        mcutrain.train(each, window=8, anomaly=True, steps=200) for each in (wave(), changed)
    )
    assert np.array_equal(pushed(first, wave()), pushed(second, wave()), equal_nan=True)


def test_a_meter_that_keeps_counting_is_forecast_at_twenty_times_its_range():
    meter = np.cumsum(wave(10_000))
    model = mcutrain.train(meter[:500], window=8, **LINEAR)
    assert mcutrain.evaluate(model, meter[-500:])["rmse"] < 0.1


@pytest.mark.parametrize("shape", ["log", "cbrt"])
def test_a_curve_keeps_its_resolution_where_readings_cross_a_power_of_two(shape):
    levels = np.geomspace(2**22, 2**25, 2000).astype(np.int32)[:, None]
    for size in np.random.default_rng(0).integers(2**23, 2**24, 20):
        curve = Transform(shape, np.array([size]))
        restored = computed(curve.backward, computed(curve.forward, levels))
        assert np.abs(restored / levels - 1).max() < 0.002


def test_a_log_transform_still_follows_a_series_below_zero():
    model = mcutrain.train(wave(), window=8, transform="log", **LINEAR)
    assert np.nanmax(pushed(model, -wave())) < 0


@pytest.mark.parametrize("transform", [None, "difference", "logistic"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1, -20), (100, 1e5), (1e9, 0)])
def test_units_do_not_matter(transform, scale, offset):
    model = mcutrain.train(wave() * scale + offset, window=8, transform=transform, **LINEAR)
    assert model.scores["rmse"] < 0.06 * scale


def test_a_sensors_glitch_does_not_spoil_training():
    readings = wave()
    readings[[100, 300]] = -999
    assert mcutrain.train(readings, window=8, **LINEAR).scores["rmse"] < 0.04


def test_a_constant_series_is_forecast_exactly():
    assert mcutrain.train(np.full(300, 7), window=4, anomaly=True).scores["rmse"] == 0


def test_a_step_that_another_column_never_took_does_not_throw_the_forecast():
    readings = wave()
    log = {
        "drive": np.roll(readings, -1) + wave(noise=0.001, seed=1) - wave(noise=0),
        "x": readings,
    }
    model = mcutrain.train(log, window=4, **LINEAR)
    log["drive"][550] = 1e4
    assert np.nanmax(np.abs(pushed(model, log) - 20)) < 15


def test_several_targets_and_steps_have_a_column_and_a_score_each():
    log = {"a": wave(), "mode": np.tile(["on", "off", "idle"], 200), "b": 5 - 2 * wave(seed=1)}
    model = mcutrain.train(log, target="b,a", window=8, horizon=2, transform="cbrt", **LINEAR)
    steps = [(each["target"], each["step"]) for each in model.scores["steps"]]
    assert steps == [("b", 1), ("b", 2), ("a", 1), ("a", 2)]
    log["a"][300:303] = log["b"][302:304] = np.nan
    assert pushed(model, log, "prediction a +2")[302] == pytest.approx(log["a"][304], abs=0.3)
    assert pushed(model, log, "prediction b")[303] == pytest.approx(log["b"][304], abs=0.6)


def test_a_reading_that_is_missing_before_the_window_is_full_does_not_count():
    readings = wave(30)
    readings[[0, 1, 5]] = np.nan
    forecasts = pushed(detector(), readings)
    assert np.isnan(forecasts).tolist() == [True] * 10 + [False] * 20
    assert np.abs(forecasts[10:-1] - readings[11:]).max() < 0.3


def test_a_missing_reading_is_replaced_by_its_forecast():
    readings = wave(40)
    readings[20] = np.nan
    forecasts = pushed(detector(), readings)
    readings[20] = forecasts[19]
    assert pushed(detector(), readings)[20:] == pytest.approx(forecasts[20:], abs=1e-4)


def test_a_forecast_goes_on_beyond_the_end():
    forecasts = pushed(detector(), wave(100, noise=0), beyond=12)
    assert forecasts[99:] == pytest.approx(wave(113, noise=0)[100:], abs=0.1)


def test_forecasts_that_hold_between_hops_are_not_fed_back():
    model = mcutrain.train(wave(200), window=8, hop=4, **LINEAR)
    with pytest.raises(mcutrain.UsageError, match="Train it without --hop"):
        mcutrain.simulate(model, wave(50), beyond=3)


def test_a_spike_a_slow_drift_and_a_long_gap_are_anomalies_and_a_short_gap_is_not():
    readings = wave(900, seed=1)
    readings[100:103] = readings[200:260] = np.nan
    readings[400] += 0.5
    readings[600:] += np.arange(300) * 0.004
    flagged = np.flatnonzero(pushed(detector(), readings, "anomaly") == 1)
    assert flagged[flagged <= 400].tolist() == [*range(203, 288), 400]
    assert not set(flagged) & set(range(445, 600))
    assert set(range(850, 900)) <= set(flagged)


def test_the_machines_failures_are_flagged(shared):
    path = shared / "data" / "machine_temperature_system_failure.csv"
    times, readings = (column.values for column in read_table(path).columns)
    model = mcutrain.train(readings[: len(readings) * 9 // 100], window=16, anomaly=True)
    flagged = pushed(model, path, "anomaly") == 1
    spans = np.array(FAILURES, "datetime64[s]").astype(float)
    inside = (times >= spans[:, :1]) & (times <= spans[:, 1:])
    assert (flagged & inside).any(axis=1).sum() >= 3
    assert flagged[~inside.any(axis=0)].mean() <= 0.01


def test_the_pico_streams_gaps_over_a_noisy_line_and_equals_whole_windows():
    model = mcutrain.train(wave(), window=8, transform="log", anomaly=True, hidden=4, steps=200)
    readings = wave(1500, seed=1)[:, None]
    readings[np.random.default_rng(0).random(1500) < 0.03] = np.nan
    raw = columns.encode(model.features, readings)
    image = mcutrain.build(model, board="pico")
    device = Device(model, Noisy(boot(image.board, image.data), byte_errors=0.001))
    verdict = device.compare({}, {"reading": raw})
    assert (verdict.samples, verdict.mismatches) == (1500, 0)
    assert verdict.retries > 0

    windows = sliding_window_view(readings[:, 0], 8)
    whole = ~np.isnan(windows).any(axis=1)
    outputs, _ = simulator.Streamer(model.program).push(raw)
    assert np.array_equal(outputs[7:][whole, 0], model.run(windows[whole])[:, 0])


def test_another_trainer_learns_from_the_windows():
    model = mcutrain.train(henon(400), window=2, trainer="ga", generations=100)
    assert model.training["trainer"] == "ga"
    assert model.scores["rmse"] < 0.7 * model.scores["linear_rmse"]


def test_the_commands_train_replay_and_score_a_series(cli, tmp_path):
    model = tmp_path / "model.json"
    trained = cli("train", "sines:30,70", "--window", 8, "--horizon", 2, "-o", model)
    assert "the last value gives" in trained.stdout
    lines = cli("simulate", model, "sines:30,70", "--beyond", 5).stdout.splitlines()
    assert (lines[:2], len(lines)) == (["row,prediction,prediction +2", "1,,"], 1006)
    assert json.loads(cli("evaluate", model, "sines:30,70", "--json").stdout)["rmse"] < 0.001


@pytest.mark.parametrize(
    ("readings", "options", "message"),
    [
        (wave(20), {"window": 16}, "shorter --window"),
        (np.full(50, np.nan), {"window": 4}, "no column of numbers|shorter --window"),
        ({"x": wave(), "y": ["a", "b"] * 300}, {"horizon": 1, "target": "y"}, "only numbers"),
        (wave(), {"window": 0}, "--window must be"),
        (wave(), {"window": 4, "shift": 0}, "--shift is for classes"),
    ],
)
def test_what_cannot_be_forecast_is_refused(readings, options, message):
    with pytest.raises(mcutrain.McutrainError, match=message):
        mcutrain.train(readings, **options)


def test_a_forecast_with_a_hop_holds_and_is_scored_where_it_is_fresh():
    model = mcutrain.train(wave(), window=8, hop=5, **LINEAR)
    forecasts = pushed(model, wave(40))
    assert np.flatnonzero(np.diff(forecasts[7:])).tolist() == [4, 9, 14, 19, 24, 29]
    assert model.scores["rmse"] < 0.04
