"""Small models of each kind, with rows that they can be shown on."""

import csv
from functools import cache

import numpy as np
import pytest

import mcutrain
from mcutrain.data.builtin import glyphs
from tests.reporting.names import COLUMNS, LABELS


def write_rows(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def table(path, seed):
    """Two numbers and a category, and classes that follow the first number."""
    rng = np.random.default_rng(seed)
    rows = [
        (round(10 * (row % 3) + rng.normal(), 4), rng.integers(1000), rng.choice(LABELS[:2]))
        for row in range(90)
    ]
    return write_rows(path, COLUMNS, [(*row, LABELS[at % 3]) for at, row in enumerate(rows)])


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """`example("map")` gives the path of a model file, and data for it."""
    folder = tmp_path_factory.mktemp("examples")
    rows = table(folder / "rows.csv", 0)
    patterns = write_rows(folder / "patterns.csv", [f"p{n}" for n in range(35)], glyphs()[:3])
    recipes = {
        "digits": ("digits5x7", {"hidden": 8, "steps": 200, "skip": "select,prune,distil"}),
        "table": (
            rows,
            {"hidden": 4, "steps": 300, "skip": "select,prune,distil", "confidence": True},
        ),
        "regression": (
            rows,
            {"target": COLUMNS[0], "hidden": 4, "steps": 200, "skip": "select,prune,distil"},
        ),
        "evolved": ("xor", {"trainer": "ga", "generations": 10}),
        "forecast": ("sines", {"horizon": 3}),
        "map": ("digits5x7", {"model": "som", "grid": (4, 5)}),
        "denoiser": ("digits5x7", {"model": "denoiser", "filters": 2, "steps": 20}),
        "memory": (patterns, {"model": "hopfield", "rule": "hebb"}),
        "pnn": (rows, {"model": "pnn"}),
    }

    @cache
    def make(kind):
        data, options = recipes[kind]
        return mcutrain.train(data, **options).save(folder / f"{kind}.json"), data

    return make
