"""What is said of a model that does not fit."""

import numpy as np
import pytest
from msgspec.structs import replace

import mcutrain
from mcutrain.errors import McutrainError
from mcutrain.targets.boards import find_board
from tests.programs import random_network


def refusal(model, board, **options):
    with pytest.raises(McutrainError) as caught:
        mcutrain.build(model, board=board, **options)
    return str(caught.value)


def test_the_harness_is_not_counted_as_the_model():
    small = replace(find_board("microbit"), flash_bytes=1500)
    said = refusal(random_network(0, [3, 2]), small)
    assert said.startswith("the model and the harness need")
    assert "may fit in your own firmware" in said


def test_only_options_that_the_model_has_and_that_are_not_used_up_are_suggested():
    rows = np.random.default_rng(0).normal(size=(60, 8))
    small = replace(find_board("microbit"), flash_bytes=1500)
    wide, narrow = (
        mcutrain.train(rows, rows[:, 0] > 0, hidden=[4], bits=bits, steps=5) for bits in (8, 2)
    )
    assert refusal(wide, small).endswith("--hidden, or fewer --bits, or --optimize size.")
    assert refusal(narrow, small, optimize="size").endswith("Try a smaller --hidden.")


def test_a_window_that_cannot_fit_is_named(tmp_path):
    readings = "\n".join(f"{value:.3f}" for value in np.sin(np.arange(900) / 9))
    (tmp_path / "series.csv").write_text(f"level\n{readings}\n")
    model = mcutrain.train(tmp_path / "series.csv", window=100, hidden=[2], steps=5)
    said = refusal(model, replace(find_board("microbit"), ram_bytes=1024))
    assert "Its window of 100 readings" in said
    assert "a shorter --window" in said
