import json

import numpy as np
import pytest

from mcutrain import McutrainError, load
from mcutrain.program import listing
from mcutrain.program.simulator import Streamer, run
from tests.programs import random_inputs, random_model, random_network, random_stream


def write_with_checksum(path, document):
    document.pop("checksum", None)
    path.write_text(json.dumps(document | {"checksum": listing.digest(document)}))


@pytest.mark.parametrize("make", [random_model, random_network, random_stream])
def test_a_saved_model_opens_whole(make, tmp_path):
    for seed in range(5):
        model = make(seed)
        loaded = load(model.save(tmp_path / "model.json"))
        inputs = random_inputs(model.program.input.size, 32)
        assert np.array_equal(run(loaded.program, inputs), run(model.program, inputs))
        assert (loaded.hash, loaded.features) == (model.hash, model.features)
        if model.program.push:
            readings = random_inputs(len(model.features), 32)
            pushed = [Streamer(each.program).push(readings)[0] for each in (model, loaded)]
            assert np.array_equal(*pushed)


def test_a_reformatted_file_still_opens(tmp_path):
    path = random_network(0).save(tmp_path / "model.json")
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load(path).hash == random_network(0).hash


def test_any_changed_digit_or_cut_is_noticed(tmp_path):
    path = random_network(1).save(tmp_path / "model.json")
    text = path.read_text()
    digits = [i for i, character in enumerate(text) if character.isdigit()]
    for i in np.random.default_rng(0).choice(digits, 60):
        for damaged in (text[:i], text[:i] + str((int(text[i]) + 1) % 10) + text[i + 1 :]):
            path.write_text(damaged)
            with pytest.raises(McutrainError, match=r"damaged|format"):
                load(path)


def test_bounds_are_proved_again_on_loading(tmp_path):
    path = random_network(0, [4, 3]).save(tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["program"]["values"][2]["bias"] = [2**30 - 1] * 3
    write_with_checksum(path, document)
    with pytest.raises(McutrainError, match=r"could exceed 2\^30"):
        load(path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    path = random_network(0).save(tmp_path / "model.json")
    path.write_text(path.read_text().replace('"version": 2', '"version": 99'))
    with pytest.raises(McutrainError, match=r"format 99.*Upgrade"):
        load(path)


def places(node):
    """Every (container, key) in a JSON document, but only the start of each list of numbers."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])
        elif isinstance(node, list):
            return


def test_a_malformed_file_with_a_good_checksum_is_refused_or_runs(tmp_path):
    rng = np.random.default_rng(0)
    oddities = [None, -1, 0, 1, 2.5, 2**40, 10**400, "x", [], [[]], [1, [2]], {}, True, 1e999]
    path, refused = tmp_path / "model.json", 0
    texts = [make(3).save(path).read_text() for make in (random_model, random_stream)]
    for trial in range(400):
        document = json.loads(texts[trial % 2])
        candidates = list(places(document))
        container, key = candidates[rng.integers(len(candidates))]
        container[key] = oddities[rng.integers(len(oddities))]
        write_with_checksum(path, document)
        try:
            model = load(path)
        except McutrainError as error:
            assert "\n" not in str(error)
            refused += 1
        else:
            assert len(model.predict(np.zeros((2, model.program.input.size)))) == 2
    assert refused > 200
