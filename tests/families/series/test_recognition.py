"""Classes of movement, from recordings and from labelled logs."""

from functools import cache

import numpy as np
import pytest

import mcutrain
from mcutrain.families.series.ridge import fit_ridge
from mcutrain.model import columns
from mcutrain.program import simulator

QUICK = {"steps": 300, "skip": "select,prune,distil", "hidden": 8}


def activity_log(seed=0, bouts=6):
    """Two axes that shake at one of three rates."""
    rng = np.random.default_rng(seed)
    labels = np.tile(np.repeat(["still", "walk", "run"], 80), bouts)
    rates = np.tile(np.repeat([0, 0.4, 1.5], 80), bouts)
    phase = np.cumsum(rates)
    x, y = np.stack([np.sin(phase), np.cos(phase)]) * (rates > 0) + rng.normal(
        0, 0.1, (2, len(rates))
    )
    return {"x": x, "y": y, "activity": labels}


@cache
def activities():
    return mcutrain.train(activity_log(), window=24, **QUICK)


def test_a_labelled_log_trains_a_classifier_of_windows():
    assert activities().classes == ("run", "still", "walk")
    assert activities().scores["accuracy"] > 0.97
    assert mcutrain.evaluate(activities(), activity_log(1))["accuracy"] > 0.97


def test_replaying_a_log_with_gaps_equals_pushing_it():
    log = activity_log(1, bouts=1)
    log["x"][[0, 1, 2, 50, 51]] = log["y"][[0, 30, 50]] = np.nan
    raw = columns.encode(activities().features, np.column_stack([log["x"], log["y"]]))
    outputs, ready = simulator.Streamer(activities().program).push(raw)
    replayed = mcutrain.simulate(activities(), log)
    assert [each is not None for each in replayed.columns["prediction"]] == ready.tolist()
    assert ready.argmax() == 25  # the first hop after 24 readings that are not wholly missing
    assert np.array_equal(replayed.outputs[ready], outputs[ready])


def pulses(offset, seed):
    """An up-down pulse and a down-up one, `offset` readings off the middle."""
    rng = np.random.default_rng(seed)
    labels = np.arange(40) % 2
    recordings = rng.normal(0, 0.05, (40, 32, 1))
    recordings[:, 14 + offset : 18 + offset, 0] += np.outer(2 * labels - 1, [1, 1, -1, -1])
    return recordings, labels


def test_shifted_windows_teach_a_gesture_that_comes_late():
    accuracies = [
        mcutrain.evaluate(
            mcutrain.train(*pulses(0, 0), window=32, summarise="no", shift=shift, **QUICK),
            *pulses(2, 1),
        )["accuracy"]
        for shift in (0, 4)
    ]
    assert accuracies[0] < 0.7
    assert accuracies[1] > 0.95


def test_validation_keeps_whole_windows_where_summaries_lose_the_difference():
    recordings, labels = pulses(0, 0)
    recordings = np.roll(recordings, 4, axis=1)  # the whole pulse lies in one segment
    recordings[:, 18:22] = recordings[:, [18, 20, 19, 21]]
    model = mcutrain.train(recordings, labels, window=32, shift=0, **QUICK)
    assert model.scores["accuracy"] == 1


def test_a_window_longer_than_a_classes_recordings_is_refused():
    with pytest.raises(mcutrain.McutrainError, match='no recording of "run" with 90 readings'):
        mcutrain.train(activity_log(), window=90)


def test_a_folder_of_gestures_becomes_verified_firmware_in_one_command(cli, shared):
    result = cli(
        "deploy", shared / "data" / "gestures", "--board", "pico", "--emulate", "--samples", 40
    )
    assert result.exit_code == 0
    assert "Windows of 119 readings" in result.stdout
    assert "Accuracy 100.0%" in result.stdout


def textures(count, seed):
    """Noise of one power, whose classes differ only in how it is filtered."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 3
    noise = rng.normal(0, 1, (count, 140))
    echoes = [
        each[12:] + each[12 - lag : -lag] for each, lag in zip(noise, 7 + 2 * labels, strict=True)
    ]
    return np.array(echoes)[:, :, None], labels


def test_an_archive_of_recordings_is_a_series_and_a_bank_finds_what_a_summary_misses(tmp_path):
    arrays = dict(zip(("x_train", "y_train"), textures(90, 0), strict=True))
    np.savez(tmp_path / "a.npz", **arrays, x_test=textures(60, 1)[0], y_test=textures(60, 1)[1])
    model = mcutrain.train(tmp_path / "a.npz")
    assert (model.window, model.scores["rows"]) == (128, 60)
    plain = mcutrain.train(
        *textures(90, 0), window=128, test=textures(60, 1), summarise=True, **QUICK
    )
    assert model.scores["accuracy"] > 0.9 > 0.7 > plain.scores["accuracy"]
    small = mcutrain.train(tmp_path / "a.npz", board="uno")
    assert mcutrain.build(small, board="uno").ram_bytes <= 2048


def test_rows_far_on_the_right_side_do_not_pull_a_banks_boundary_towards_them():
    counts = np.repeat([0, 10, 20, 60], [20, 20, 30, 10])[:, None]
    labels = np.repeat([0, 1], 40)
    linear = fit_ridge(counts, np.eye(2)[labels])
    # Least squares would part the classes at the mean count, 17.5.
    assert linear(np.array([[13], [17]])).argmax(axis=1).tolist() == [0, 1]


def pump(seed):
    """The load shows only in how hard the case shakes."""
    rng = np.random.default_rng(seed)
    load = 3 + np.sin(np.arange(3000) / 60) + 0.5 * np.sin(np.arange(3000) / 23)
    return {"shake": load * rng.choice([-1, 1], 3000), "hum": rng.normal(size=3000), "load": load}


@pytest.mark.parametrize("columns", [{"features": "shake,hum"}, {"ignore": "load"}])
def test_a_virtual_sensor_needs_no_reading_of_its_target(columns):
    log = pump(0)
    log["load"][::7] = np.nan
    model = mcutrain.train(log, window=8, target="load", **columns, **QUICK)
    assert ([feature.name for feature in model.features], model.horizon) == (["shake", "hum"], 0)
    later = pump(1)
    assert mcutrain.evaluate(model, later)["rmse"] < 0.1
    truth = later.pop("load")
    estimates = mcutrain.simulate(model, later).columns["prediction"]
    assert estimates[7:].astype(float) == pytest.approx(truth[7:], abs=0.6)


def test_a_few_recordings_that_validate_without_error_do_not_make_a_bank_certain():
    rng, labels = np.random.default_rng(0), np.arange(24) % 2
    waves = np.sin(np.arange(64) * (0.3 + labels[:, None]) + rng.uniform(0, 6, (24, 1)))
    recordings = (waves + rng.normal(0, 0.1, waves.shape))[:, :, None]
    model = mcutrain.train(recordings, labels, window=64, bank=16, confidence=True)
    confidences = model.extra("confidence", model.run(recordings))
    assert model.scores.accuracy == 1 and 0.8 < np.median(confidences) < 0.99
