"""How to make a small model of each kind in a folder. Each recipe gives the model and its data."""

import csv
from functools import partial

import numpy as np

import mcutrain
from mcutrain.data.builtin import glyphs
from tests.importers.tflite.files import RELU, Graph, tensors
from tests.reporting.names import COLUMNS, LABELS
from tests.sounds import machine, write, write_words

QUICK = {"skip": "select,prune,distil"}
BOILER = ("time", "heat °C", "flow", "mode", "meter", "power")
MODES = ("eco", "full blast", "off")


def write_rows(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def awkward(folder, **options):
    """Two numbers and a category, and classes that follow the first number."""
    rng = np.random.default_rng(0)
    rows = [
        (round(10 * (row % 3) + rng.normal(), 4), rng.integers(1000), rng.choice(LABELS[:2]))
        for row in range(90)
    ]
    labelled = [(*row, LABELS[at % 3]) for at, row in enumerate(rows)]
    path = write_rows(folder / "rows.csv", COLUMNS, labelled)
    return mcutrain.train(path, **options), path


def boiler(folder, **options):
    """A clock, a probe that fails as -127, a category, and whole numbers too long for a float."""
    rng, rows = np.random.default_rng(0), []
    for row in range(200):
        heat, flow, mode = 50 + 20 * np.sin(row / 5), rng.uniform(0.5, 3), rng.integers(3)
        meter = 2**26 + rng.integers(200)
        power = heat / 10 + flow + mode + (meter - 2**26) / 50
        cells = (-127 if row % 50 == 7 else round(heat, 2), round(flow, 4), MODES[mode], meter)
        rows.append((f"2026-03-14 {row // 12:02}:{row % 12 * 5:02}:00", *cells, round(power, 3)))
    path = write_rows(folder / "boiler.csv", BOILER, rows)
    return mcutrain.train(path, missing=[-127, "err"], **options), path


def two_classes(folder):
    """Classes that overlap about x = 0. The data given is mislabelled, and only four rows."""
    rng = np.random.default_rng(0)
    xs = rng.uniform(-3, 3, 300).round(3)
    rows = [(x, "high" if x + rng.logistic() / 2 > 0 else "low") for x in xs]
    path = write_rows(folder / "sides.csv", ("x", "side"), rows)
    later = [(-3, "low"), (3, "low"), (-2.5, "high"), (2.5, "low")]
    model = mcutrain.train(path, hidden=4, steps=300, confidence=True, **QUICK)
    return model, write_rows(folder / "later.csv", ("x", "side"), later)


def waves(ticks, rng, speed=0.9):
    phase = np.arange(ticks) * speed
    return np.column_stack([np.sin(phase), np.cos(phase)]) + rng.normal(0, 0.1, (ticks, 2))


def monitor(folder):
    """A machine, and a later log in which it jumps once and then stops."""
    rng = np.random.default_rng(0)
    healthy = write_rows(folder / "healthy.csv", "xy", waves(1500, rng).round(3))
    later = waves(900, rng)
    later[500, 0], later[700:760] = 9, 0
    model = mcutrain.train(healthy, anomaly=True, hidden=())
    return model, write_rows(folder / "later.csv", "xy", later.round(3))


def activities(folder):
    rng, speeds = np.random.default_rng(0), {"walk": 0.4, LABELS[1]: 1.4}
    rows = [
        (*reading, name)
        for name in [*speeds] * 5
        for reading in waves(120, rng, speeds[name]).round(3)
    ]
    path = write_rows(folder / "moves.csv", ("x", "y", "doing"), rows)
    return mcutrain.train(path, window=16, hidden=8, steps=200, **QUICK), path


def words(folder):
    clips = write_words(folder / "words", takes=2)
    return mcutrain.train(clips, steps=300, filters=(8, 8, 8, 8)), clips


def hum(folder):
    """A machine's sound, and a recording in which its pitch is wrong for a while."""
    rng = np.random.default_rng(0)
    model = mcutrain.train([machine(100, rng, 30, 8000)], model="sound", rate=8000, anomaly=True)
    parts = [machine(hertz, rng, 2, 8000) for hertz in (100, 100, 150, 100)]
    return model, write(folder / "later.wav", np.concatenate(parts))


def residual(folder):
    graph = Graph()
    first = graph.convolution(graph.input((1, 6, 6, 3)), 4, fused=RELU)
    added = graph.pair("ADD", first, graph.convolution(first, 4, (1, 1)), RELU)
    path = graph.save(folder, graph.softmax(graph.dense(added, 4)))
    return mcutrain.import_tflite(path), tensors(108, 3)


def memory(folder):
    path = write_rows(folder / "patterns.csv", [f"p{n}" for n in range(35)], glyphs()[:3])
    return mcutrain.train(path, model="hopfield", rule="hebb"), path


def built_in(name, **options):
    return lambda folder: (mcutrain.train(name, **options), name)


RECIPES = {
    "digits": built_in("digits5x7", hidden=8, steps=200, **QUICK),
    "table": partial(awkward, hidden=4, steps=300, confidence=True, **QUICK),
    "regression": partial(awkward, target=COLUMNS[0], hidden=4, steps=200, **QUICK),
    "pnn": partial(awkward, model="pnn"),
    "boiler": partial(boiler, hidden=4, steps=300, **QUICK),
    "trees": partial(boiler, model="trees"),
    "heating": partial(boiler, target="heat °C", ignore="meter", window=6, horizon=2, hidden=()),
    "sides": two_classes,
    "evolved": built_in("xor", trainer="ga", generations=10),
    "forecast": built_in("sines", horizon=3),
    "map": built_in("digits5x7", model="som", grid=(4, 5)),
    "denoiser": built_in("digits5x7", model="denoiser", filters=2, steps=20),
    "memory": memory,
    "monitor": monitor,
    "activities": activities,
    "words": words,
    "hum": hum,
    "residual": residual,
}
