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
