"""A calibration is scored beside the line that it would replace."""

import numpy as np
import pytest

import mcutrain
from mcutrain.metrics.scores import score_line
from tests.data.made_up import SLOW, inputs, noise


def test_a_regression_is_scored_beside_least_squares_on_the_same_rows():
    raw, later = noise(80), noise(30, 1)
    model = mcutrain.train(
        raw[:, None], np.exp(raw), test=(later[:, None], np.exp(later)), steps=50, skip=SLOW
    )
    misses = np.polyval(np.polyfit(raw, np.exp(raw), 1), later) - np.exp(later)
    assert model.scores.linear_rmse == pytest.approx(np.sqrt(np.mean(misses**2)), rel=1e-4)
    assert f"a linear model {model.scores.linear_rmse:.4g}." in score_line(model.scores)


def test_the_line_has_an_offset_for_each_category_and_survives_missing_readings():
    raw, kinds, spare = noise(90), np.arange(90) % 3, noise(90, 1)
    spare[::7] = np.nan
    columns = {
        "raw": raw,
        "probe": np.array(["a", "b", "c"])[kinds],
        "spare": spare,
        "true": 2 * raw + np.array([0, 9, 1])[kinds],
    }
    assert mcutrain.train(columns, steps=50, skip=SLOW).scores.linear_rmse < 1e-4


@pytest.mark.parametrize(
    ("name", "is_input"), [("sensor_index", False), ("Station No", False), ("uv_index", True)]
)
def test_the_number_of_a_device_is_not_a_quantity(name, is_input):
    numbers = np.repeat([7, 3, 11, 2, 9, 5], 20)
    dataset = mcutrain.load_dataset({name: numbers, "raw": noise(120), "true": noise(120, 1)})
    assert (name in inputs(dataset)) == is_input


def worst_miss(model, readings, truth):
    return np.abs(np.ravel(model.predict(readings[:, None])) - truth).max()


def test_a_dozen_noisy_points_on_a_line_give_the_line():
    counts, between = np.arange(12) * 1000.0, np.arange(0, 11_000, 50.0)
    grams = counts / 10 + np.resize([20, -20], 12)
    model = mcutrain.train(counts[:, None], grams, task="regress", steps=2000)
    assert worst_miss(model, between, between / 10) < 12  # the points miss it by 20
    assert "imitates a straight line." in model.training.notes[0]


def test_a_few_exact_points_are_joined_smoothly():
    volts, between = np.linspace(0.4, 2.4, 6), np.linspace(0.4, 2.4, 200)
    model = mcutrain.train(volts[:, None], 300 / volts, task="regress")
    chords = np.interp(between, volts, 300 / volts)
    assert worst_miss(model, between, 300 / between) < np.abs(chords - 300 / between).max() / 3


def test_whole_readings_that_repeat_keep_their_means_for_each_target():
    steps = np.repeat(np.arange(-3.0, 4), 2)
    truth = np.column_stack([steps**2, 3 * steps])
    answers = truth + np.resize([0.5, -0.5], 14)[:, None]
    model = mcutrain.train(steps[:, None], answers, task="regress", steps=2000)
    assert worst_miss(model, steps, truth.ravel()) < 0.2
