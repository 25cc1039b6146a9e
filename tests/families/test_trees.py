"""`--model trees`, `--model auto`, a network that grows, and the memory that they must fit."""

import numpy as np
import pytest

import mcutrain
from mcutrain.codegen.c import Target, estimate
from mcutrain.device.samples import random_rows
from mcutrain.program import simulator

QUICK = {"model": "trees", "rounds": 12, "leaves": 6}


def table(count=400, gaps=0.0):
    """Three classes with square borders. Where there are gaps, they give the class away."""
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (count, 4)).round(1)
    y = np.where(X[:, 0] > 6, "high", np.where(X[:, 1] > 4, "left", "right"))
    missing = rng.random(count) < gaps
    X[missing, 1], y[missing] = np.nan, "high"
    return X, y


def test_trees_learn_square_borders_and_what_a_gap_means():
    model = mcutrain.train(*table(gaps=0.2), **QUICK, reject=0.6)
    assert model.scores["accuracy"] > 0.95
    assert list(model.predict([[1, np.nan, 5, 5], [1, 1, 5, 5], [1, 9, np.nan, 5]])) == [
        *("high", "right", "left")
    ]


def test_trees_take_categories_and_several_targets():
    rng = np.random.default_rng(0)
    kind, x = rng.choice(["a", "b", "c"], 300), rng.uniform(0, 1, 300)
    data = {"kind": kind, "x": x, "p": 100 + 5.5 * (kind == "b"), "q": 0.25 * (x > 0.5)}
    model = mcutrain.train(data, target="p,q", task="regress", **QUICK)
    found = model.predict({"kind": ["b", "c"], "x": [0.1, 0.9]})
    assert np.allclose(found, [[105.5, 0], [100, 0.25]], atol=0.03)


def test_trees_learn_a_truth_table():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert list(mcutrain.train(X, [0, 1, 1, 0], model="trees").predict(X)) == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("board", "format"),
    [("pico", "c"), ("uno", "c"), ("cortex-m4", "c"), ("pico", "micropython")],
)
def test_trees_verify_at_their_thresholds_and_on_gaps(board, format, tool):
    tool("simavr")
    X, y = table(gaps=0.2)
    model = mcutrain.train(X, y, **QUICK, confidence=True)
    assert np.isnan(X[:20]).any()
    assert mcutrain.verify(model, data=X[:20], board=board, format=format, emulate=True, samples=80)


def test_verification_sends_ties_at_thresholds():
    model = mcutrain.train(*table(), **QUICK)
    (trees,), rows = model.program.trees, random_rows(model, 80, np.random.default_rng(0))
    compared = simulator.trace([trees.source], rows)[0][:, trees.columns[trees.roots]]
    for beyond in (0, 1):
        assert (compared == trees.thresholds[trees.roots] + beyond).any(axis=1).sum() >= 8


def test_trees_work_on_windows():
    steps = np.arange(500)
    data = {"x": np.sin(steps * 0.37), "y": np.sin((steps - 2) * 0.37) > 0.3}
    model = mcutrain.train(data, target="y", task="regress", window=4, **QUICK)
    assert model.program.trees and model.scores["rmse"] < 0.5 * model.scores["baseline"]


@pytest.mark.parametrize("family", ["trees", "mlp"])
def test_a_model_shrinks_to_max_flash(family):
    X = np.random.default_rng(0).normal(size=(150, 12))
    options = {"steps": 200, "skip": "distil"} if family == "mlp" else {"leaves": 8}
    model = mcutrain.train(X, X[:, 0] * X[:, 1] + X[:, 2], model=family, max_flash="2k", **options)
    assert 900 < estimate(model, Target("cortex-m0plus")).flash_bytes <= 2048
    assert model.training["config"]["max_flash"] == 2048


def test_a_model_that_cannot_fit_is_refused():
    with pytest.raises(mcutrain.McutrainError, match=r"needs .* of flash, and there is 1 KiB"):
        mcutrain.train(*table(), hidden=200, steps=10, skip="select,distil,trim", max_flash="1k")


def test_auto_keeps_the_best_family_and_shows_the_others(cli, tmp_path):
    X, y = table(200)
    data, path = tmp_path / "rows.csv", tmp_path / "model.json"
    data.write_text(
        "a,b,c,d,label\n"
        + "\n".join(map(",".join, np.column_stack([X, np.where(y == "left", y, "other")])))
    )
    shown = cli("train", data, "--model", "auto", "--board", "pico", "-o", path).stdout
    model = mcutrain.load(path)
    rivals = model.training["comparison"]["rivals"]
    assert [rival["chosen"] for rival in rivals] == [False, True, False] and model.program.trees
    assert "Cycles" in shown and all(f"{rival['cycles']:,}" in shown for rival in rivals)
    mcutrain.report(model, tmp_path / "page.html", data=data, playground=False)
    assert "What the trees ask" in (tmp_path / "page.html").read_text()


def test_the_default_network_grows_only_where_validation_shows_a_gain():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    options = {"steps": 1500, "skip": "select,prune,distil,widen,tune"}
    squares = mcutrain.train(X, np.sin(7 * X).prod(axis=1) > 0, **options)
    halves = mcutrain.train(X, X[:, 0] + np.sin(1e4 * X[:, 1]) / 2 > 0, **options)
    assert len(squares.training["options"]["hidden"]) == 2
    assert list(halves.training["options"]["hidden"]) == [32]
