"""The typed records in a model's `training` and `scores`."""

import json
import pickle
from dataclasses import dataclass, replace

import pytest

import mcutrain
from mcutrain.families import catalogue
from mcutrain.families.classic.perceptron import Perceptron
from mcutrain.model.records import Training
from tests.model.test_modelfile import write_with_checksum


@pytest.fixture(scope="module")
def model():
    return mcutrain.train("digits5x7", model="perceptron", passes=3)


def test_a_record_is_also_the_dict_of_its_json(model):
    assert model.scores["accuracy"] == model.scores.accuracy
    assert "rmse" not in model.scores
    assert json.loads(json.dumps(model.training))["curve"]["steps"] == model.training.curve.steps
    copy = pickle.loads(pickle.dumps(model.training))
    assert copy == model.training and copy.curve.steps == model.training.curve.steps


def test_a_key_that_mcutrain_does_not_know_is_kept():
    training = replace(Training.from_json({"model": "mlp", "by": ["someone"]}), seed=3)
    assert training == {"model": "mlp", "seed": 3, "by": ["someone"]}


@pytest.mark.parametrize("damage", [{"holds_rows": "no"}, {"curve": {"steps": 1}}, {"rows": -1}])
def test_weights_are_private_once_their_record_is_malformed(model, damage, tmp_path):
    path = model.save(tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["training"] |= {"holds_rows": False} | damage
    write_with_checksum(path, document)
    assert mcutrain.load(path).training == {"holds_rows": True}


def test_weights_are_private_if_their_family_does_not_say(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Silent(Perceptron):
        def fit(self, dataset, seed, progress):
            fitted = super().fit(dataset, seed, progress)
            return replace(fitted, model=replace(fitted.model, training=Training()))

    monkeypatch.setattr(catalogue, "FAMILIES", (Silent,))
    assert mcutrain.train("digits5x7", model="perceptron", passes=1).training.holds_rows
