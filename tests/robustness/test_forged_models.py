"""Model files that were changed and then given a right checksum, through the commands."""

import json

import pytest

import mcutrain
from mcutrain import McutrainError
from tests.model.test_modelfile import write_with_checksum
from tests.robustness.damage import assert_survives, damage_document
from tests.robustness.kinds import KINDS


def test_a_forged_model_is_refused_or_works_in_every_command(trained, cli, tmp_path):
    path = tmp_path / "forged.json"
    texts = {kind: trained(kind).read_text() for kind in KINDS if "bit" not in kind}

    def trial(draw):
        kind = draw.choice(list(texts))
        document = json.loads(texts[kind])
        member = draw.choice([*document, *["program", "training", "scores"] * 4])
        part = {member: document.pop(member)}
        damage_document(part, draw)
        write_with_checksum(path, document | part)
        model, data = mcutrain.load(path), KINDS[kind].data
        commands = [["info"], ["info", "--json"], ["simulate", data], ["evaluate", data]]
        assert cli(*commands[0], path).exit_code == 0
        command, *rest = draw.choice(commands[1:])
        assert "\n" not in cli(command, path, *rest).stderr.strip().partition("Error: ")[2]
        if draw.random() < 0.2 and member not in ("training", "scores"):
            mcutrain.emit(model, tmp_path, format=draw.choice(["c", "arduino", "micropython"]))
        if draw.random() < 0.01:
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
