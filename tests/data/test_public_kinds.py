"""Made-up files of the kinds that people's projects hold, where names alone mislead."""

import json

import numpy as np
import pytest

import mcutrain
from mcutrain import McutrainError, load_dataset
from mcutrain.data.splits import split
from tests.data import exports
from tests.data.exports import START_S, lines, readings, save, stamp

MOVES = {"still": 0.1, "wave": 1, "shake": 6}


def take(seed, strength):
    swings = np.random.default_rng(seed).normal(size=(20, 2)) * strength
    return lines([["ms", "x", "y"], *([10 * n, *row] for n, row in enumerate(swings.round(3)))])


@pytest.mark.parametrize("path", ["{who}/{move}_0{n}.csv", "{move}/{who}_0{n}.csv"])
def test_the_classes_are_the_names_by_which_the_recordings_differ(tmp_path, path):
    for seed, (number, move, n) in enumerate(np.ndindex(4, 3, 2)):
        who, move = ("ada", "bo", "cy", "di")[number], list(MOVES)[move]
        name = path.format(who=who, move=move, n=n + 1)
        save(tmp_path / name, take(seed, MOVES[move]))
    assert load_dataset(tmp_path).classes == ("shake", "still", "wave")


def test_an_export_may_keep_recordings_of_no_class_for_its_test(tmp_path):
    labels = [("ab"[n % 2], "training") for n in range(6)] + [(it, "testing") for it in "ab?"]
    samples = {f"{part}/{n}.json": (label, part) for n, (label, part) in enumerate(labels)}
    for seed, path in enumerate(samples):
        save(tmp_path / path, json.dumps(exports.edge_impulse("xy", readings(seed, 9, 2), 10)))
    save(tmp_path / "info.labels", exports.labels_file(samples))
    dataset = load_dataset(tmp_path)
    assert (dataset.classes, len(dataset.test)) == (("a", "b"), 18)


def test_a_sweep_with_repeats_at_each_step_is_learnt_over_its_whole_range(tmp_path):
    noise = np.random.default_rng(0).normal(size=(180, 2)) / 500
    values = np.arange(180)[:, None] // 10 * [0.2, 0.5] + noise
    parts = split(load_dataset(save(tmp_path / "cal.csv", lines([["adc", "amps"], *values]))))
    assert parts.held_out and parts.train.answers.max() > 8.4


def test_whole_degrees_are_forecast_and_are_no_classes(tmp_path):
    degrees = np.rint(23 + 3 * np.sin(np.arange(600) / 45))
    body = zip(readings(0, 600, 1)[:, 0], degrees, strict=True)
    path = save(tmp_path / "dht11.csv", lines([["hum", "temp"], *body]))
    assert mcutrain.train(path, window=4, steps=5).task == "regress"


def test_the_subject_that_opens_each_line_is_a_group_and_no_input(tmp_path):
    values = readings(1, 360, 3)
    body = ([(33, 17, 20)[n // 120], "AB"[n // 60 % 2], *row] for n, row in enumerate(values))
    dataset = load_dataset(save(tmp_path / "raw.txt", lines(body, ending=";\n")), 2)
    assert [feature.name for feature in dataset.features] == ["3", "4", "5"]
    assert list(dataset.schema.names("group")) == ["1"]


def test_a_short_tables_text_id_is_no_input_and_a_column_without_a_name_is_one(tmp_path):
    body = ([f"B{n}", *(row * 100).astype(int)] for n, row in enumerate(readings(2, 10, 3)))
    dataset = load_dataset(save(tmp_path / "a.csv", lines([["sample_id", "u", "", "y"], *body])))
    assert [feature.name for feature in dataset.features] == ["u", "unnamed 3"]


def test_midnight_may_be_the_end_of_a_day(tmp_path):
    body = [
        [stamp(at - 1, "%d/%m/%Y"), stamp(at, "%H:%M:%S").replace("00:00:00", "24:00:00"), *row]
        for at, row in zip(range(0, 12_000, 600), readings(3, 20, 2), strict=True)
    ]
    dataset = load_dataset(save(tmp_path / "a.csv", lines([["Date", "Time", "u", "v"], *body])))
    assert dataset.times.tolist() == [START_S + 600 * n for n in range(20)]


def test_a_word_that_recurs_among_numbers_is_offered_as_a_code(tmp_path):
    body = (["M" if n % 9 == 4 else a, b] for n, (a, b) in enumerate(readings(4, 40, 2)))
    with pytest.raises(McutrainError, match=r'"M" is not a number\. If .* --missing M\.'):
        load_dataset(save(tmp_path / "a.csv", lines(["uv", *body])))


def test_the_entry_number_of_a_dated_log_is_not_its_only_input(tmp_path):
    body = ([stamp(20 * n), n + 1, value] for n, (value,) in enumerate(readings(5, 30, 1)))
    with pytest.raises(McutrainError, match="To forecast it, add --window"):
        load_dataset(save(tmp_path / "a.csv", lines([["created_at", "entry_id", "field1"], *body])))
