"""Model files that were changed and then given a right checksum, through the commands."""

import json

import numpy as np
import pytest

import mcutrain
from mcutrain import McutrainError
from tests.data.exports import save
from tests.model.test_modelfile import write_with_checksum
from tests.program.test_format1 import EXPECTED, FOLDER
from tests.programs import random_network, random_stream
from tests.robustness.damage import assert_survives, damage_document, damaged_bytes, is_one_line
from tests.robustness.kinds import KINDS

FORMAT_1 = [FOLDER / f"{name}.json" for name in EXPECTED]


def forge(path, text, draw):
    """Write the model with one value changed, and give the member that holds it."""
    document = json.loads(text)
    member = draw.choice([*document, *["program", "training", "scores"] * 4])
    part = {member: document.pop(member)}
    damage_document(part, draw)
    write_with_checksum(path, document | part)
    return member


def test_damaged_bytes_of_either_format(tmp_path):
    path = tmp_path / "model.json"
    texts = [make(3).save(path).read_bytes() for make in (random_network, random_stream)]
    texts += [each.read_bytes() for each in FORMAT_1]
    assert_survives(lambda draw: mcutrain.load(save(path, damaged_bytes(draw.choice(texts), draw))))


def test_a_forged_model_of_format_1_is_refused_or_runs(tmp_path):
    path, texts = tmp_path / "forged.json", [each.read_text() for each in FORMAT_1]

    def trial(draw):
        forge(path, draw.choice(texts), draw)
        model = mcutrain.load(path)
        model.run(np.zeros((1, model.program.input.size)))
        if draw.random() < 0.1:
            assert mcutrain.load(model.save(path)).hash == model.hash

    assert_survives(trial)


def test_a_forged_model_is_refused_or_works_in_every_command(trained, cli, tmp_path):
    path = tmp_path / "forged.json"
    texts = {kind: trained(kind).read_text() for kind in KINDS if "bit" not in kind}

    def trial(draw):
        kind = draw.choice(list(texts))
        member = forge(path, texts[kind], draw)
        model, data = mcutrain.load(path), KINDS[kind].data
        describing = [["info"], ["info"], ["info", "--json"], ["info", "--config"]]
        command, *rest = draw.choice([*describing, ["simulate", data], ["evaluate", data]])
        ran = cli(command, path, *rest)
        assert is_one_line(ran.stderr.strip().partition("Error: ")[2])
        assert ran.exit_code == 0 or rest
        if draw.random() < 0.1 and member not in ("training", "scores"):
            mcutrain.emit(model, tmp_path, format=draw.choice(["c", "arduino", "micropython"]))
        if draw.random() < 0.005:
            mcutrain.report(model, tmp_path / "page.html", playground=False)

    assert_survives(trial)


@pytest.mark.parametrize("kind", KINDS)
def test_what_training_records_is_read_back(kind, trained):
    document, model = json.loads(trained(kind).read_text()), mcutrain.load(trained(kind))
    assert (model.training, model.scores) == (document["training"], document["scores"])
    assert model.training and model.scores


def test_malformed_scores_are_set_aside_and_a_malformed_name_is_refused(trained, tmp_path):
    document, path = json.loads(trained("classes").read_text()), tmp_path / "model.json"
    document["scores"]["accuracy"] = None
    write_with_checksum(path, document)
    assert mcutrain.load(path).scores == {} != mcutrain.load(path).training
    document["features"][0]["name"] = 5
    write_with_checksum(path, document)
    with pytest.raises(McutrainError, match="names must be text"):
        mcutrain.load(path)
