"""Alarms over all channels, and how often they are false."""

from functools import cache

import numpy as np
import pytest

import mcutrain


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


def test_false_alarms_are_an_option_of_anomalies():
    with pytest.raises(mcutrain.UsageError, match="--false-alarms needs --anomaly"):
        mcutrain.train(machine(100, 0), false_alarms=0.01)
