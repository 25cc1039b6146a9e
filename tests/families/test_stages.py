"""The default recipe's stages run unless they are skipped by name."""

import numpy as np
import pytest

import mcutrain
from mcutrain.families.mlp.recipes import STAGES

QUICK = {"steps": 200, "hidden": 16}


def boxes(rows=200):
    x = np.random.default_rng(0).uniform(-1, 1, (rows, 5))
    return x, ((np.abs(x[:, 0]) < 0.6) & (np.abs(x[:, 1]) < 0.7)).astype(int)


def doings(**options):
    said = set()
    model = mcutrain.train(*boxes(), progress=lambda what, *_: said.add(what), **QUICK, **options)
    return "Cross-validating" in said, model.training["recipe"]


@pytest.mark.parametrize(
    "given", [{}, {"weight_decay": 0.001}, {"dropout": 0.1}, {"patience": 5}, {"target_error": 0}]
)
def test_no_other_option_switches_a_stage_off(given):
    validated, recipe = doings(**given)
    assert validated and recipe["distilled"]
    assert recipe["steps"] == 200 and given.items() <= recipe.items()


def test_each_tried_stage_has_a_switch_of_its_own():
    validated, recipe = doings(skip="select")
    assert not validated and recipe["distilled"]
    validated, recipe = doings(skip="distil")
    assert validated and not recipe["distilled"]


def test_without_widening_an_exact_target_stays_in_eight_bits():
    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))

    def widest(skip):
        model = mcutrain.train(x, x @ [1, 0.37], hidden=(), steps=300, weight_decay=0, skip=skip)
        return max(layer["input_bits"] for layer in mcutrain.info(model)["layers"])

    assert widest([each for each in STAGES if each != "widen"]) > 8
    assert widest(STAGES) == 8


def test_tuning_recovers_from_two_bit_weights():
    options = {"bits": 2, "steps": 400, "hidden": 16}
    tuned = mcutrain.train("digits5x7", skip=STAGES[:-1], **options)
    rounded = mcutrain.train("digits5x7", skip=STAGES, **options)
    assert tuned.scores["accuracy"] > rounded.scores["accuracy"]


def test_an_unknown_stage_is_refused_with_the_list():
    with pytest.raises(mcutrain.McutrainError, match="select, prune, distil"):
        mcutrain.train("xor", skip="teach")
