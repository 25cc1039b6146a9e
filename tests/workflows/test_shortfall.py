"""A model that loses to its baseline says so, and gates stop it."""

import json

import numpy as np
import pytest

import mcutrain
from tests.data.made_up import FAULTS


def written(path, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def regime_change(folder, rows, seed):
    """The target follows a column that drifts on, until it levels off."""
    rng = np.random.default_rng(seed)
    load = np.arange(rows) + rng.normal(0, 4, rows)
    out = np.where(np.arange(rows) < rows * 0.7, load, rows * 0.2) + rng.normal(0, 0.3, rows)
    days = np.datetime64("2030-01-01") + np.arange(rows)
    return [written(folder / "log.csv", day=days, load=load.round(2), out=out.round(2))]


def swapped_labels(folder, rows, seed):
    rng = np.random.default_rng(seed)
    x, later = rng.normal(size=(2, rows)).round(3)
    train = written(folder / "a.csv", x=x, state=np.where(x > 0, "on", "off"))
    test = written(folder / "b.csv", x=later, state=np.where(later > 0, "off", "on"))
    return [train, "--test", test]


@pytest.mark.parametrize(
    ("make", "rows", "said"),
    [
        (regime_change, 90, '"load" is beyond its training range'),
        (regime_change, 400, "always answering the mean"),
        (swapped_labels, 120, "does not hold in the held-out"),
    ],
)
def test_a_losing_model_says_why_and_is_deployed_only_by_force(make, rows, said, tmp_path, cli):
    data, model = make(tmp_path, rows, seed=rows), tmp_path / "model.json"
    deploy = ["deploy", *data, "--steps", 200, "--board", "cortex-m4", "--emulate", "--samples", 5]
    stopped = cli(*deploy, "-o", model)
    assert stopped.exit_code == 1 and said in stopped.stderr and "--force" in stopped.stderr
    assert "identical" not in stopped.output and said in cli("info", model).stdout
    assert cli(*deploy, "--force").exit_code == 0


def test_the_known_losing_file_is_named_as_one(cli, tmp_path):
    data = FAULTS / "worse-than-guess.csv"
    trained = cli("train", data, "-o", tmp_path / "model.json")
    assert trained.exit_code == 0 and "worse than always answering the mean" in trained.stdout
    assert cli("deploy", data, "--board", "pico", "--emulate").exit_code == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_model_that_only_ties_with_its_baseline_is_not_stopped(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 3))
    y = rng.integers(0, 3, 200) if seed % 2 else rng.normal(size=200)
    assert mcutrain.train(x, y, steps=30).scores.shortfall is None


def test_evaluate_is_a_gate(tmp_path, cli):
    good, _, bad = swapped_labels(tmp_path, 100, seed=0)
    model = mcutrain.train(good, steps=200, skip="select,prune,distil").save(
        tmp_path / "model.json"
    )
    assert cli("evaluate", model, good, "--min-accuracy", 0.9).exit_code == 0
    failed = cli("evaluate", model, bad, "--min-accuracy", 0.9, "--json")
    assert failed.exit_code == 1 and "below --min-accuracy" in failed.stderr
    assert json.loads(failed.stdout)["accuracy"] < 0.1
    assert "worse than" in cli("evaluate", model, bad).stdout
    for wrong in (["--max-rmse", 1], ["--min-accuracy", 95], ["--min-accuracy", "nan"]):
        assert cli("evaluate", model, good, *wrong).exit_code == 2


def test_the_gate_for_a_quantity_is_its_rmse():
    x = np.random.default_rng(0).normal(size=(100, 2))
    model = mcutrain.train(x, x.sum(axis=1), steps=100, skip="select,prune,distil")
    rmse = mcutrain.evaluate(model, x, x.sum(axis=1), max_rmse=1)["rmse"]
    with pytest.raises(mcutrain.McutrainError, match="above --max-rmse"):
        mcutrain.evaluate(model, x, x.sum(axis=1), max_rmse=rmse * 0.99)


def test_a_score_on_one_row_says_so():
    rows = np.arange(40.0).reshape(-1, 1)
    model = mcutrain.train(rows, rows[:, 0] / 3, steps=20, skip="select,prune,distil")
    assert mcutrain.evaluate(model, rows[:1], rows[:1, 0] / 3)["scored_on"] == "1 row"
