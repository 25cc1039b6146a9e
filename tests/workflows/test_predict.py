"""`simulate` and `evaluate`, as commands."""

import json

import numpy as np
import pytest

import mcutrain
from mcutrain.data.builtin import noisy_digits

LEVELS = [level for n in range(60) if not 25 <= (level := n * 7 % 60) < 35]
ROWS = [(n / 10, "NS"[n % 2], "=low" if n < 30 else "high") for n in LEVELS]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    level, wind, state = zip(*ROWS, strict=True)
    trained = mcutrain.train({"Level": level, "wind": wind, "state": state})
    return trained.save(tmp_path_factory.mktemp("predict") / "model.json")


@pytest.mark.parametrize(
    "rows",
    [
        "Level,wind\n0.5,N\n5.5,S\n",
        "WIND;note;level;state\nN;x;0,5;\nS;y;5,5;other\n",
        "0.5,N\n5.5,S\n",
        "0.5,N,high\n5.5,S,high\n",
    ],
)
def test_columns_are_matched_and_a_label_is_no_formula(cli, model, rows):
    assert cli("simulate", model, "-", input=rows).stdout == "prediction\n'=low\nhigh\n"


def test_json_holds_the_labels_as_they_are_and_the_raw_outputs(cli, model):
    result = json.loads(cli("simulate", model, "-", "--json", "--raw", input="0.5,N\n").stdout)
    assert result["prediction"] == ["=low"]
    raw = mcutrain.load(model).run({"Level": [0.5], "wind": ["N"]})
    assert result["output 1"] == raw[:, 1].tolist()


@pytest.mark.parametrize(
    ("command", "rows", "message"),
    [
        ("simulate", "wind,depth\nN,1\n", 'lacks the model\'s column "Level"'),
        ("simulate", "level,wind\n1,N\n2,W\n", 'line 3, column "wind": "W" is none of'),
        ("simulate", "level,wind\nlow,N\n", 'line 2, column "level": "low" is not a number'),
        ("simulate", "1,2,3,4\n", "has 4 columns, and the model takes 2, or 3"),
        ("evaluate", "level,wind\n1,N\n", 'no values of "state"'),
    ],
)
def test_rows_that_do_not_fit_get_one_line(cli, model, command, rows, message):
    result = cli(command, model, "-", input=rows)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_a_class_that_the_model_never_met_counts_as_an_error(cli, model):
    rows = "level,wind,state\n0.1,N,=low\n0.2,N,High\n5.8,S,high\n5.9,S,flood\n"
    scores = json.loads(cli("evaluate", model, "-", "--json", input=rows).stdout)
    assert (scores["accuracy"], scores["baseline"]) == (0.5, 0.5)
    assert scores["recall"] == [1.0, 0.5, 0.0]
    assert scores["confusion"] == [[1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert "Accuracy 50.0% on 4 rows" in cli("evaluate", model, "-", input=rows).stdout


def test_rmse_is_in_the_units_of_the_target():
    inputs = np.random.default_rng(0).normal(size=(60, 2))
    answers = 1000 * inputs.sum(axis=1)
    trained = mcutrain.train(inputs, answers)
    scores = mcutrain.evaluate(trained, inputs, answers)
    assert scores["rmse"] == pytest.approx(np.mean((trained.predict(inputs) - answers) ** 2) ** 0.5)
    assert scores["baseline"] == pytest.approx(answers.std())


def test_digits_drawn_in_text_are_recognised(cli, tmp_path):
    path = mcutrain.train(noisy_digits(300)).save(tmp_path / "digits.json")
    seven = "#####\n....#\n...#.\n..#..\n.#...\n.#...\n.#...\n"
    one = "  #\n ##\n  #\n  #\n  #\n  #\n ###\n"
    assert cli("simulate", path, "-", input=f"{seven}\n{one}").stdout == "prediction\n7\n1\n"
    assert "has 6 lines" in cli("simulate", path, "-", input=seven[6:]).stderr


def test_the_output_never_replaces_an_input(cli, model):
    before = model.read_bytes()
    assert cli("simulate", model, "-", "-o", model, input="0.5,N\n").exit_code == 1
    assert model.read_bytes() == before
