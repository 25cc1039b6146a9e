"""Held-out rows give an honest score."""

from dataclasses import replace

import numpy as np
import pytest

from mcutrain import McutrainError, load_dataset, train
from mcutrain.data.builtin import glyphs
from mcutrain.data.splits import folds, split


def sorted_by_class(seed=0):
    labels = np.repeat([3, 5, 9], [100, 50, 10])
    noise = np.random.default_rng(seed).normal(size=(160, 4))
    return load_dataset(noise + 20 * labels[:, None], answers=labels)


def test_a_file_sorted_by_class_is_split_at_random_within_each_class():
    dataset = sorted_by_class()
    first, again, other = (split(dataset, seed=seed).test for seed in (1, 1, 2))
    assert np.bincount(first.answers).tolist() == [20, 10, 2]
    assert np.array_equal(first.readings, again.readings)
    assert not np.array_equal(first.readings, other.readings)


@pytest.mark.parametrize("seed", range(5))
def test_folds_hold_each_row_out_once_and_never_part_equal_rows(seed):
    dataset = sorted_by_class(seed).take(np.random.default_rng(seed).integers(0, 160, 500))
    parts = folds(dataset, 5, seed)
    assert sorted(np.concatenate([held for _, held in parts])) == list(range(500))
    for kept, held in parts:
        assert not set(dataset.readings[kept, 0]) & set(dataset.readings[held, 0])


def test_the_latest_rows_are_held_out_whatever_their_order_in_the_file():
    generator = np.random.default_rng(0)
    dataset = load_dataset(generator.normal(size=(100, 3)))
    parts = split(replace(dataset, times=generator.permutation(100).astype(float)))
    assert sorted(parts.test.times) == list(range(80, 100))


def test_a_drifting_log_with_no_clock_is_not_shuffled_but_a_sorted_curve_is():
    log = load_dataset(np.random.default_rng(0).normal(size=(500, 4)).cumsum(axis=0))
    assert np.array_equal(split(log).test.readings, log.readings[400:])
    x = np.linspace(0, 6, 500)
    assert split(load_dataset(x, answers=np.sin(x))).test.readings.min() < 1


def test_a_recording_stays_on_one_side():
    parts = split(replace(sorted_by_class(), recordings=np.arange(160) // 2))
    assert len(parts.test) == 32
    assert not set(parts.train.recordings) & set(parts.test.recordings)


def test_xor_is_scored_on_its_own_rows_and_says_so():
    parts = split(load_dataset("xor"))
    assert not parts.held_out
    assert "4 training rows" in parts.how


def test_the_digits_come_with_a_thousand_fresh_rows_with_a_tenth_of_pixels_flipped():
    test = split(load_dataset("digits5x7")).test
    assert len(test) == 1000
    assert np.mean(test.readings != glyphs()[test.answers]) == pytest.approx(0.1, abs=0.005)


def test_named_columns_may_hold_categories_and_gaps():
    columns = {"wind": ["N", None, "S", "N"], "speed": [1.5, None, 2, 3], "y": [0, 1, 0, 1]}
    dataset = load_dataset(columns)
    assert dataset.features[0].categories == ("N", "S")
    np.testing.assert_array_equal(dataset.readings, [[0, 1.5], [np.nan] * 2, [1, 2], [0, 3]])


@pytest.mark.parametrize(
    ("inputs", "answers", "message"),
    [
        ([[1.0], [np.inf]], [0, 1], 'row 2, column "1": infinity'),
        ([[1.0], [2.0]], [0, 1, 1], "2 rows of inputs but 3 answers"),
        ([[1.0], [2.0, 3.0]], [0, 1], "differ in length"),
        ([], [], "no rows"),
        ({"a": [1.5, "err", 2.5]}, [0, 1, 0], 'row 2, column "a": "err" is not a number'),
    ],
)
def test_bad_arrays_are_refused_with_their_cause(inputs, answers, message):
    with pytest.raises(McutrainError, match=message):
        load_dataset(inputs, answers=answers)


@pytest.mark.parametrize("options", [{"hidden": "none"}, {"hidden": "none", "window": 4}])
def test_a_model_file_does_not_name_the_folders_of_its_data(options, tmp_path):
    folder = tmp_path / "secret client"
    folder.mkdir()
    rows = np.random.default_rng(0).normal(size=(100, 2))
    for name, part in (("early.csv", rows[:70]), ("late.csv", rows[70:])):
        np.savetxt(folder / name, part, "%.3f", ",", header="a,b", comments="")
    saved = tmp_path / "model.json"
    train(folder / "early.csv", test=folder / "late.csv", output=saved, **options)
    assert "late.csv" in saved.read_text() and "secret" not in saved.read_text()
