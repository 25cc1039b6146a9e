"""`--model trees`, `--model auto`, a network that grows, and the memory that they must fit."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import mcutrain
from mcutrain.codegen.c import Target, estimate
from mcutrain.data.sources import load_dataset
from mcutrain.device.samples import random_rows
from mcutrain.families.blending import best_blend
from mcutrain.families.comparison import Entry, Validation
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.focused import Focused
from mcutrain.families.mlp.recipes import TRIED_STAGES
from mcutrain.families.room import Price
from mcutrain.families.trees import BoostedTrees
from mcutrain.program import simulator
from mcutrain.progress import silent
from mcutrain.quantise.heads import HeadOptions
from mcutrain.workflows.memory import Memory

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


def test_a_scikit_learn_with_other_private_parts_is_named(monkeypatch):
    monkeypatch.setattr(HistGradientBoostingClassifier, "fit", lambda self, *_, **__: self)
    with pytest.raises(
        mcutrain.McutrainError, match=r"boosted trees of scikit-learn \d.*pip install"
    ):
        mcutrain.train(*table(), **QUICK)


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
    X, y = table(200, gaps=0.2)
    data, path = tmp_path / "rows.csv", tmp_path / "model.json"
    data.write_text(
        "a,b,c,d,label\n"
        + "\n".join(map(",".join, np.column_stack([X, np.where(y == "left", y, "other")])))
    )
    shown = cli("train", data, "--model", "auto", "--board", "pico", "-o", path).stdout
    model = mcutrain.load(path)
    rivals = model.training["comparison"]["rivals"]
    assert [rival["chosen"] for rival in rivals[:3]] == [False] * 3 and model.program.trees
    assert "Cycles" in shown and all(f"{rival['cycles']:,}" in shown for rival in rivals)
    mcutrain.report(model, tmp_path / "page.html", data=data, playground=False)
    assert "What the trees ask" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_a_blend_gives_the_weighted_mean_of_its_models(task):
    """With gaps, a category, readings far out of range and, for a regression, two targets."""
    X, y = table(150, gaps=0.1)
    noise = np.random.default_rng(1).normal(size=(2, len(X)))
    data = {"a": np.exp(X[:, 0]), "b": X[:, 1], "kind": np.array([*"xyz"])[X[:, 2].astype(int) % 3]}
    answers = {"p": 900 + X[:, 0] + noise[0], "q": X[:, 2] // 1 % 3 + noise[1]}
    if task == "classify":
        answers = {"p": np.where(noise[0] > 0.8, "left", y)}
    dataset = load_dataset(data | answers, target=",".join(answers), task=task)
    families = Mlp(steps=150, skip=TRIED_STAGES), BoostedTrees(rounds=9, leaves=4)
    fits = [family.fit(dataset, 0, silent) for family in families]
    entries = [Entry(fit, Price(1, 1, 1.0)) for fit in fits]
    blend = best_blend(entries, Validation(dataset, 0), Memory(), HeadOptions()).fit.model

    rows = np.vstack([dataset.readings, dataset.readings[:9] * [1e3, -5, 1]])

    def reals(model):
        scales = [target.scale for target in model.targets for _ in range(target.size)]
        return (model.run(rows) * scales).ravel()

    parts = np.column_stack([reals(fit.model) for fit in fits])
    weights = blend.training["shares"]
    if task == "classify":  # whose log odds are calibrated anew
        weights = np.linalg.lstsq(parts, reals(blend))[0]
    assert min(weights) > 0.05 and np.allclose(reals(blend), parts @ weights, rtol=0, atol=0.02)


def test_the_focused_network_ignores_inputs_that_are_noise():
    X = np.random.default_rng(0).uniform(-1, 1, (600, 20))
    y = np.sin(3 * X[:, 0]) * X[:, 1]
    dataset = load_dataset(X[:300], answers=y[:300])
    plain, focused = (
        np.std(family.fit(dataset, 0, silent).model.predict(X[300:]) - y[300:])
        for family in (Mlp(hidden=(48, 24), skip=TRIED_STAGES), Focused())
    )
    assert focused < plain / 2


def test_the_default_network_follows_an_exact_surface_closely():
    X = np.random.default_rng(0).uniform(-1, 1, (700, 2))
    y = np.column_stack([np.sin(2 * X[:, 0]) * np.cos(3 * X[:, 1]), X.prod(axis=1)])
    model = mcutrain.train(X[:500], y[:500], test=(X[500:], y[500:]))
    assert model.training["options"]["activation"] == "tanh"
    assert np.std(model.predict(X[500:]) - y[500:]) < 0.003


def test_the_default_network_grows_only_where_validation_shows_a_gain():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    options = {"steps": 1500, "skip": "select,prune,distil,widen,tune"}
    squares = mcutrain.train(X, np.sin(7 * X).prod(axis=1) > 0, **options)
    halves = mcutrain.train(X, X[:, 0] + np.sin(1e4 * X[:, 1]) / 2 > 0, **options)
    assert len(squares.training["options"]["hidden"]) == 2
    assert list(halves.training["options"]["hidden"]) == [32]
