"""One event for each gesture or change of activity, and the hop between decisions."""

import subprocess
from functools import cache

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import mcutrain
from mcutrain.families.series.debouncing import Once, Steady, debounced
from mcutrain.metrics.events import event_scores
from mcutrain.model.columns import encode
from mcutrain.program import simulator
from mcutrain.program.operations import FilterBank
from tests.families.series.test_recognition import activities, activity_log

LENGTH = 48


def gesture(name, rng):
    """A stroke or a circle of its own speed and strength, somewhere in its recording."""
    phase = ((np.arange(LENGTH) - rng.uniform(20, 28)) / rng.uniform(10, 14)).clip(-1, 1) * np.pi
    stroke, swell = np.sin(phase), (1 + np.cos(phase)) / 2
    axes = {"left": (-stroke, 0 * swell), "right": (stroke, 0 * swell), "circle": (stroke, swell)}
    return np.column_stack(axes[name]) * rng.uniform(0.8, 1.2) + rest(LENGTH, rng)


def rest(length, rng):
    return rng.normal(0, 0.03, (length, 2))


def recordings(seed=0):
    rng, names = np.random.default_rng(seed), ["left", "right", "circle"] * 12
    return np.array([gesture(name, rng) for name in names]), np.array(names)


@cache
def wand():
    """Trained with no recording of rest."""
    return mcutrain.train(*recordings(), window=LENGTH, steps=800, skip="select,prune,distil")


def stream():
    rng, readings, labels = np.random.default_rng(1), [], []
    for recording, name in zip(*recordings(1), strict=True):
        pause = int(rng.integers(30, 120))
        readings += [recording, rest(pause, rng)]
        labels += [name] * LENGTH + ["pause"] * pause
    return np.concatenate(readings), np.array(labels)


def test_each_gesture_of_a_stream_is_one_event():
    readings, labels = stream()
    events = mcutrain.simulate(wand(), readings).columns["event"]
    assert len(events) == len(readings)
    assert [each for each in events if each] == recordings(1)[1].tolist()
    scores = mcutrain.evaluate(wand(), readings, labels)["events"]
    assert (scores["once"], scores["missed"], scores["wrong"], scores["false"]) == (36, 0, 0, 0)
    assert abs(scores["delay"]) < LENGTH / 3


_SERIAL = """#include <math.h>
#include <stdio.h>
#include <stdlib.h>
static struct {
    void begin(long) {}
    int read() { int c = getchar(); if (c < 0) exit(0); return c; }
    void print(const char *text) { fputs(text, stdout); }
    void println(const char *text) { puts(text); }
    void println(int number) { printf("%d\\n", number); }
} Serial;
#include "examples/Predict/Predict.ino"
int main() { setup(); for (;;) loop(); }
"""


def test_the_example_sketch_prints_each_gesture_once(tool, tmp_path):
    mcutrain.emit(wand(), tmp_path, format="arduino")
    (tmp_path / "main.cpp").write_text(_SERIAL)
    command = [tool("g++"), "-Isrc", "main.cpp", "-xc", "src/model.c", "-o", "sketch"]
    subprocess.run(command, cwd=tmp_path, check=True)
    typed = "".join(f"{x:.4f},{y:.4f}\n" for x, y in stream()[0])
    printed = subprocess.check_output([tmp_path / "sketch"], input=typed, text=True)
    assert printed.splitlines() == recordings(1)[1].tolist()


def test_rest_and_the_start_of_a_gesture_are_no_events():
    rng = np.random.default_rng(2)
    halves = [part for each in recordings(2)[0] for part in (each[:18], rest(70, rng))]
    events = mcutrain.simulate(wand(), np.concatenate([rest(500, rng), *halves])).columns["event"]
    assert sum(map(bool, events)) <= 1


def test_evaluate_prints_the_events(cli, tmp_path):
    readings, labels = stream()
    lines = (f"{x:.4f},{y:.4f},{label}\n" for (x, y), label in zip(readings, labels, strict=True))
    (tmp_path / "stream.csv").write_text("1,2,y\n" + "".join(lines))
    printed = cli("evaluate", wand().save(tmp_path / "m.json"), tmp_path / "stream.csv").output
    assert (
        "of 36 in the stream: 36 found (36 of them once), 0 missed and 0 wrong; 0 false" in printed
    )


def test_a_lasting_activity_has_a_steady_class_that_changes_once():
    log = activity_log(3)
    columns = mcutrain.simulate(activities(), log).columns
    steady = [each for each in columns["steady"] if each]
    changes = [new for old, new in zip([None, *steady], steady, strict=False) if old != new]
    assert changes == ["still", "walk", "run"] * 6
    assert [each for each in columns["event"] if each] == ["walk", "run"] * 6


def test_idle_classes_are_named_and_checked():
    quick = {"window": 24, "steps": 50, "hidden": (), "summarise": True}
    model = mcutrain.train(activity_log(), idle="Walk,still,run", **quick)
    assert "event" not in mcutrain.simulate(model, activity_log()).columns
    with pytest.raises(mcutrain.McutrainError, match='--idle names "sit", but the classes are'):
        mcutrain.train(activity_log(), idle="sit", **quick)


@pytest.mark.parametrize(("hop", "is_running"), [(1, True), (5, True), (30, False)])
def test_each_hop_gives_what_a_run_gives_and_holds_it(hop, is_running):
    model = mcutrain.train(*recordings(), window=LENGTH, hop=hop, bank=6, idle="left,right,circle")
    banks = [step for step in model.program.push.steps if isinstance(step, FilterBank)]
    assert bool(banks) == is_running
    readings = stream()[0][:400]
    outputs, ready = simulator.Streamer(model.program).push(encode(model.features, readings))
    windows = sliding_window_view(readings, LENGTH, axis=0).swapaxes(1, 2)[::hop]
    assert ready.argmax() == LENGTH - 1
    assert np.array_equal(outputs[ready], model.run(windows).repeat(hop, axis=0)[: ready.sum()])


def test_a_device_gives_the_same_events_and_tells_its_worst_push():
    model = mcutrain.train(*recordings(), window=LENGTH, bank=4, steps=200)
    with mcutrain.connect(model, board="pico", emulate=True) as device:
        verdict = device.compare({}, {"reading": encode(model.features, stream()[0][:300])})
    assert verdict
    assert 2 < verdict.worst_push_cycles / verdict.cycles_per_push <= 1.2 * model.program.hop
    assert verdict.highest_rate_hz == pytest.approx(125e6 / verdict.cycles_per_push)


def test_debouncing_needs_agreement_and_then_a_pause():
    candidates = np.array([-1, 1, -1, 0, 0, 0, 1, 1, -1, -1, 0, 1, 1, 1])
    events = debounced(Once(agreeing=2, lockout=2), candidates)[:, 0]
    assert {int(at): int(events[at]) for at in np.flatnonzero(events >= 0)} == {4: 0, 12: 1}
    steady, events = debounced(Steady(2, [-1, 1]), np.array([-1, 1, 1, 0, 1, 0, 0, 1, 1])).T
    assert steady.tolist() == [-1, -1, 1, 1, 1, 1, 0, 0, 1]
    assert np.flatnonzero(events == 1).tolist() == [2, 8]


def test_events_are_counted_as_found_missed_wrong_or_false():
    labels = np.repeat([0, -1, 1, -1, 0, -1, 1, -1], [10, 30, 10, 30, 10, 30, 10, 30])
    events = np.full(len(labels), -1)
    events[[12, 30, 49, 53, 88]] = 0, 1, 1, 1, 1
    scores = event_scores(events, labels, np.cumsum(np.diff(labels, prepend=0) != 0), window=10)
    counts = [scores[key] for key in ("expected", "found", "once", "missed", "wrong", "false")]
    assert (counts, scores.delay) == ([4, 2, 1, 1, 1, 2], 1.5)
