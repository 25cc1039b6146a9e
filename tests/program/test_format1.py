"""Model files as format 1 wrote them. They are never regenerated: every release must open them."""

import json
from pathlib import Path

import pytest

from mcutrain import load
from mcutrain.program.simulator import Streamer

FOLDER = Path(__file__).parent / "format1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_an_old_file_gives_the_outputs_that_it_gave_when_saved(name):
    model, expected = load(FOLDER / f"{name}.json"), EXPECTED[name]
    found = {
        "outputs": model.run(expected["rows"]).tolist(),
        "predictions": model.predict(expected["rows"]).tolist(),
    }
    if "readings" in expected:
        found["pushed"] = Streamer(model.program).push(expected["readings"])[0].tolist()
    for key in expected.keys() - {"rows", "readings", "hash"}:
        assert found[key] == expected[key]


@pytest.mark.parametrize("name", ["classifier", "forecast"])
def test_an_old_file_opens_whole_and_is_described(name, cli):
    path = FOLDER / f"{name}.json"
    model, saved = load(path), json.loads(path.read_text())
    assert (model.training, model.scores) == (saved["training"], saved["scores"])
    assert model.features[0].name in cli("info", path).stdout


@pytest.mark.parametrize("name", EXPECTED)
def test_an_old_file_saved_again_is_the_same_model_in_the_current_format(name, tmp_path):
    old, rows = load(FOLDER / f"{name}.json"), EXPECTED[name]["rows"]
    path = old.save(tmp_path / "model.json")
    new = load(path)
    assert json.loads(path.read_text())["version"] == 2
    assert (new.hash, new.training, new.scores) == (old.hash, old.training, old.scores)
    assert new.run(rows).tolist() == EXPECTED[name]["outputs"]
