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


def test_a_model_with_no_network_is_not_told_to_shrink_one():
    readings = np.random.default_rng(0).normal(size=(400, 3))
    tiny = replace(find_board("microbit"), flash_bytes=300)
    alarm = mcutrain.train(readings, anomaly=True, window=8)
    assert len(alarm.program.layers) == 1
    assert refusal(alarm, tiny, optimize="size").endswith(
        "Try a shorter --window, or fewer --features."
    )
    linear = mcutrain.train(readings, readings[:, 0] > 0, hidden="none", steps=5)
    assert refusal(linear, tiny, optimize="size").endswith("Try a smaller model, or fewer --bits.")
    trees = mcutrain.train(readings, readings[:, 0] > 0, model="trees", rounds=3, leaves=4)
    assert refusal(trees, tiny, optimize="size").endswith("Try fewer --rounds or --leaves.")


def test_a_bank_of_filters_is_what_to_shrink():
    rng = np.random.default_rng(0)
    speeds = np.tile([0.4, 1.3], 10)
    takes = np.sin(speeds[:, None] * np.arange(40) + rng.uniform(0, 6, (20, 1)))[..., None]
    model = mcutrain.train(takes, np.where(speeds > 1, "shake", "idle"), window=40, bank=16)
    said = refusal(model, replace(find_board("microbit"), flash_bytes=300), optimize="size")
    assert said.endswith("Try a smaller --bank.")


def test_emit_says_when_the_model_alone_overflows_the_board(tmp_path, caplog):
    model = random_network(0, [600, 2])
    mcutrain.emit(model, tmp_path / "large", board="pico")
    assert not caplog.text
    assert mcutrain.emit(model, tmp_path / "small", board=replace(find_board("uno"), ram_bytes=512))
    assert "unlikely to fit" in caplog.text
    assert "of RAM and the Arduino Uno has" in caplog.text
