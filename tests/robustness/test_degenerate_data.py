"""Tables at the edge of what can be learnt from."""

import json

import numpy as np
import pytest

A, B = np.random.default_rng(0).normal(size=(2, 40))
SIDE = np.where(A > 0, "p", "q")


@pytest.fixture
def train(cli, tmp_path):
    def run(a, b, y):
        rows = "".join(f"{row[0]},{row[1]},{row[2]}\n" for row in zip(a, b, y, strict=True))
        (tmp_path / "rows.csv").write_text(f"a,b,y\n{rows}")
        output = ["-o", tmp_path / "model.json", "--json"]
        return cli("train", tmp_path / "rows.csv", "--steps", 100, *output)

    return run


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (([1.5], [2.5], [3.5]), '"a" is left out (never changes)'),
        ((A, B, ["p"] * 40), "one value only"),
        ((A * 1e300, B, SIDE), "too large for a reading"),
        ((A, B, A * 1e300), "too large for a reading"),
        ((A, B, [""] * 40), 'no value for "y"'),
        ((A, B, [(0, 2**53, 2**53 + 1)[n % 3] for n in range(40)]), "over 15 digits"),
    ],
)
def test_what_cannot_be_learnt_is_refused_with_its_cause(columns, cause, train, tmp_path):
    result = train(*columns)
    assert result.exit_code == 1 and cause in result.stderr
    assert not (tmp_path / "model.json").exists()


@pytest.mark.parametrize(
    ("b", "note"),
    [
        ([""] * 40, "empty"),
        (1e9 + B, "7 digits"),
        (B * 1e-300, "7 digits"),
        ([2] * 40, "never changes"),
    ],
)
def test_a_column_that_tells_a_device_nothing_is_named(b, note, train):
    printed = json.loads(train(A, b, SIDE).stdout)
    notes = [each for each in printed["notes"] if '"b"' in each]
    assert any(note in each for each in (*notes, printed["schema"]["fields"][1]["reason"]))
    assert printed["accuracy"] > 0.8


def test_a_constant_target_and_a_huge_one_are_followed(train):
    assert json.loads(train(A, B, [2.5] * 40).stdout)["rmse"] < 1e-3
    assert json.loads(train(A * 1e37, B, A * 1e37).stdout)["rmse"] < 1e36
