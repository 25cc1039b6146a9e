"""Alarms over all channels, and how often they are false."""

import re
from functools import cache

import numpy as np
import pytest

import mcutrain
from mcutrain.program import simulator


def machine(length, seed):
    """Two axes that vibrate, a noisy current, and a supply that never changes."""
    rng, phase = np.random.default_rng(seed), np.arange(length) * 0.9
    x, y, current = rng.normal(0, 0.1, (3, length))
    return {
        "x": x + np.sin(phase),
        "current": current + 4,
        "supply": np.full(length, 12.0),
        "y": y + np.cos(phase),
    }


@cache
def monitor(**options):
    return mcutrain.train(machine(5000, 0), anomaly=True, hidden=(), **options)


def alarms(model, log):
    return mcutrain.simulate(model, log).columns["anomaly"] == 1


@pytest.mark.parametrize("target", [None, "y"])
@pytest.mark.parametrize(
    ("column", "fault"),
    [
        ("current", lambda values: values + 0.3),
        ("current", lambda values: np.full_like(values, 4.0)),
        ("x", lambda values: values * 0.1),
        ("supply", lambda values: values - 1),
        ("x", lambda values: values * np.nan),
    ],
    ids=["wrong but steady", "stuck", "stopped", "a constant moves", "dead"],
)
def test_a_fault_in_any_channel_alarms_for_as_long_as_it_lasts(column, fault, target):
    log = machine(600, 1)
    log[column][300:] = fault(log[column][300:])
    flagged = alarms(monitor(target=target), log)
    assert not flagged[:300].any()
    assert flagged[350:].all()


@pytest.mark.parametrize(("share", "least"), [(None, 0), (0.01, 0.002), (0.1, 0.04)])
def test_healthy_readings_alarm_about_as_often_as_asked(share, least):
    rate = alarms(monitor(false_alarms=share), machine(20_000, 2)).mean()
    assert least <= rate <= 1.5 * (share or 1e-4)


def test_the_rare_spikes_of_a_healthy_sensor_are_normal():
    def spiky(seed):
        rng = np.random.default_rng(seed)
        return rng.normal(0, 1, 30_000) + 12 * (rng.random(30_000) < 0.004)

    assert alarms(mcutrain.train(spiky(0), anomaly=True, hidden=()), spiky(1)).mean() < 0.0005


def test_a_meter_is_watched_by_its_changes():
    steps = np.random.default_rng(0).normal(10, 1, 4000)
    steps[3500:] = 0
    model = mcutrain.train(np.cumsum(steps[:1000]), anomaly=True, hidden=())
    flagged = alarms(model, np.cumsum(steps))
    assert not flagged[:3500].any()
    assert flagged[3550:].all()


def test_steady_growth_is_normal_along_a_logarithm():
    log = np.exp(np.arange(1500) / 400) * np.random.default_rng(0).normal(1, 0.01, 1500)
    model = mcutrain.train(log[:1000], anomaly=True, hidden=(), transform="log")
    assert alarms(model, log).mean() < 0.01


def warming_pump(seed):
    """A level that creeps by 15 deviations of its noise, of which training sees under one."""
    noise = np.random.default_rng(seed).normal(0, 1, (2, 6000))
    return np.column_stack([50 + noise[0] + np.arange(6000) / 400, 20 + noise[1]])


@pytest.mark.parametrize("seed", range(3))
def test_a_drift_that_training_showed_goes_on_without_alarms_and_a_step_on_top_of_it_alarms(seed):
    log = warming_pump(seed)
    model = mcutrain.train(log[:500], anomaly=True, hidden=())
    log[4000:, 0] += 8
    flagged = alarms(model, log)
    assert flagged[:4000].mean() < 0.002
    assert flagged[4040:].all()


def test_a_column_that_was_steady_may_not_creep_while_another_drifts():
    log = warming_pump(0)
    model = mcutrain.train(log[:2500], anomaly=True, hidden=())
    log[3000:, 1] += np.arange(3000) / 400
    assert alarms(model, log)[5000:].all()


def test_a_slight_excess_alarms_only_once_it_has_lasted_and_ends_with_its_cause():
    rng = np.random.default_rng(0)
    pattern = np.tile(rng.normal(0, 1, 16), 100)  # every window has the same mean and spread
    model = mcutrain.train(pattern + rng.normal(0, 0.3, 1600), anomaly=True, hidden=())
    delays = []
    for offset in np.arange(0.5, 1.5, 0.05):
        flagged = alarms(model, pattern[:900] + offset * np.repeat([0, 1, 0], 300))
        if flagged[599]:
            delays.append(flagged[300:].argmax())
            assert not flagged[640:].any()
    assert delays[0] > 64
    assert delays[-1] < 32


def test_an_alarm_over_all_columns_does_without_a_network_that_helps_little():
    rng = np.random.default_rng(0)
    log = rng.normal(0, 1, (3000, 2))
    for tick in range(1, 3000):
        log[tick] += 1.5 * np.cos(log[tick - 1])
    alone, beside = (
        mcutrain.train(log, window=2, anomaly=True, steps=300, target=target)
        for target in (None, "2")
    )
    assert len(alone.program.layers) == 1 < len(beside.program.layers)


def walk(length, seed):
    """Slow, large swings at an unsteady pace, with a stumble now and then."""
    rng = np.random.default_rng(seed)
    phase = np.cumsum(rng.normal(0.11, 0.02, length))
    stumbles = np.repeat(rng.random(length // 20) < 0.02, 20)[:, None]
    swings = np.column_stack([np.sin(phase), np.cos(phase), np.sin(2 * phase)])
    return swings + rng.normal(0, 0.1, (length, 3)) * np.where(stumbles, 6, 1)


@cache
def walker():
    return mcutrain.train(walk(4000, 0), anomaly=True, hidden=())


@pytest.mark.parametrize("column", range(3))
def test_an_offset_no_larger_than_a_columns_swings_alarms(column):
    log = walk(1200, 1)
    assert alarms(walker(), log).mean() < 0.01
    log[:, column] += 1
    assert alarms(walker(), log)[450:].all()


def test_a_few_knocks_in_training_do_not_hide_a_machine_that_has_nearly_stopped():
    log = np.random.default_rng(0).normal(0, 1, (7000, 3))
    for channel, start in enumerate((500, 1900, 3300)):
        log[start : start + 20, channel] *= 300
    model = mcutrain.train(log[:5000], anomaly=True, hidden=())
    log[6000:] /= 16
    flagged = alarms(model, log[5000:])
    assert not flagged[:1000].any()
    assert flagged[1200:].all()


def test_the_rate_that_is_printed_is_one_that_the_windows_can_show():
    log = machine(1000, 0) | {"time_s": np.arange(1000) / 10}
    notes = " ".join(mcutrain.train(log, anomaly=True, hidden=()).training["notes"])
    percent, minutes, windows = re.search(
        r"under ([\d.]+)% of the time \(([\d.]+) min in an hour\).* (\d+) separate windows", notes
    ).groups()
    assert int(windows) == 24
    assert 3 / 24 < float(percent) / 100 < 4 / 24
    assert float(minutes) == pytest.approx(0.6 * float(percent), rel=0.05)


@pytest.mark.parametrize("dead", [["x"], ["y"], ["x", "current", "supply", "y"]])
@pytest.mark.parametrize("target", [None, "y"])
def test_a_sensor_that_is_dead_from_the_reset_alarms(dead, target):
    model, log = monitor(target=target), machine(200, 1)
    for name in dead:
        log[name][:100] = np.nan
    readings = np.column_stack([log[feature.name] for feature in model.features])
    outputs, ready = simulator.Streamer(model.program).push(model.encode_readings(readings))
    assert ready.tolist() == [False] * 15 + [True] * 85 + [False] * 15 + [True] * 85
    assert model.extra("anomaly", outputs[ready])[:, 0].tolist() == [1] * 98 + [0] * 72
    if target is None:
        assert model.decode(outputs)[15:100, 1] == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize("lost", ["1" + "0" * 49, "1110000000", "10", "1100"])
def test_lost_readings_do_not_end_an_alarm(lost):
    log = machine(800, 1)
    log["current"][300:] += 0.3
    log["x"][200] = np.nan
    log["x"][201:][np.resize([it == "1" for it in lost], 599)] = np.nan
    assert alarms(monitor(), log)[400:].all()


def test_a_loose_wire_that_loses_most_readings_alarms_steadily():
    log = machine(800, 1)
    log["x"][200:600][np.random.default_rng(0).random(400) < 0.75] = np.nan
    flagged = alarms(monitor(), log)
    assert flagged[240:600].all()
    assert not flagged[680:].any()


@pytest.mark.parametrize("lost", ["nights", "weekends", 0.2, 0.45])
def test_losses_like_those_of_training_do_not_alarm_and_a_dead_sensor_does(lost):
    rng, ticks = np.random.default_rng(0), np.arange(8000)
    log = np.sin(0.9 * ticks) + rng.normal(0, 0.1, 8000)
    routines = {"nights": ticks % 24 >= 8, "weekends": ticks % 7 >= 5}
    log[routines[lost] if lost in routines else rng.random(8000) < lost] = np.nan
    log[7800:] = np.nan
    flagged = alarms(mcutrain.train(log[:3000], window=4, anomaly=True, hidden=()), log)
    assert flagged[3000:7800].mean() < 0.002
    assert flagged[7840:].all()


def test_an_alarm_lasts_through_a_routine_gap():
    log = np.random.default_rng(0).normal(0, 1, 4000)
    log[np.arange(4000) % 200 >= 160] = np.nan
    log[3050:] += 5
    flagged = alarms(mcutrain.train(log[:2000], window=4, anomaly=True, hidden=()), log)
    assert flagged[2000:3050].mean() < 0.01
    assert flagged[3100:].all()


def test_a_column_whose_gaps_cannot_alarm_is_named():
    log = machine(600, 0)
    log["current"][::2] = np.nan
    notes = mcutrain.train(log, target="y", anomaly=True, hidden=()).training["notes"]
    assert any(note.endswith('often missing: "current".') for note in notes)


@pytest.mark.parametrize(("count", "length"), [(1, 800), (10, 100)])
def test_recordings_that_are_sorted_by_speed_teach_every_speed(count, length):
    def clips(sizes, seed):
        noise = np.random.default_rng(seed).normal(0, 1, (len(sizes), length, 2))
        return noise * np.reshape(sizes, (-1, 1, 1))

    speeds = [1, 2, 4, 8, 16]
    model = mcutrain.train(clips(np.repeat(speeds, count), 0), anomaly=True, hidden=())
    assert model.scores["flagged"] < 0.01
    assert alarms(model, clips(speeds, 1)).mean() < 0.01
    lopsided, stuck = clips(speeds[3:], 2) * [1, 1 / 32], clips(speeds, 2) * [1, 0]
    assert alarms(model, lopsided).reshape(2, -1)[:, 50:].all()
    assert alarms(model, stuck).reshape(5, -1)[:, 50:].all()


@pytest.mark.parametrize("hop", [1, 5, 64])
def test_an_offset_alarms_at_any_hop(hop):
    model, log = mcutrain.train(walk(4000, 0), anomaly=True, hidden=(), hop=hop), walk(2000, 1)
    log[1000:, 0] += 2
    flagged = alarms(model, log)
    assert flagged[:1000].mean() < 0.01
    assert flagged[1600:].all()


def test_every_sign_is_the_same_on_a_device():
    log = np.column_stack([walk(4000, 0)[:, 0], warming_pump(0)[:4000, 0], np.arange(4000) * 0.1])
    log[:, 2] += np.random.default_rng(0).normal(0, 0.01, 4000)
    log[500:520, 1] += 30 * (-1) ** np.arange(20)
    log[(np.arange(4000) % 300 > 296) & (np.arange(4000) < 2500), 0] = np.nan
    model = mcutrain.train(log[:2500], window=4, anomaly=True, hidden=())
    labels = {step.label for step in model.program.push.steps}
    assert {"long sums", "stretch", "lasting", "least spread", "reading before"} <= labels
    assert "held score" in labels
    log[3000:3020, 1] = log[3400:3500:3, 0] = np.nan
    log[3300:, 0] += 1
    log[3800:, 1] = 60
    verdict = mcutrain.verify(model, board="cortex-m4", emulate=True, data=log[3000:], samples=1000)
    assert verdict.samples >= 1000
    assert verdict.mismatches == 0


def test_false_alarms_are_an_option_of_anomalies():
    with pytest.raises(mcutrain.UsageError, match="--false-alarms needs --anomaly"):
        mcutrain.train(machine(100, 0), false_alarms=0.01)
