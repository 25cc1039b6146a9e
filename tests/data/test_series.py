"""Logs as people record them become readings on a regular clock."""

import numpy as np
import pytest

from mcutrain.data.series.series import forecast_ends
from mcutrain.data.series.sources import load_series
from mcutrain.data.series.splits import split_in_time, split_recordings
from mcutrain.errors import McutrainError


def log(times, name="millis"):
    return load_series({name: np.array(times), "x": np.arange(len(times)) + 0.5})


def written(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    return load_series(tmp_path / "log.csv")


def test_skipped_timestamps_become_missing_readings():
    series = log([0, 10, 20, 50, 60, 70])
    assert np.array_equal(
        series.readings[:, 0], [0.5, 1.5, 2.5, np.nan, np.nan, 3.5, 4.5, 5.5], True
    )
    assert series.rows.tolist() == [0, 1, 2, -1, -1, 3, 4, 5]
    assert "missing readings: 2" in series.notes[-1]


@pytest.mark.parametrize(
    "times",
    [
        np.arange(300) * 10 + np.random.default_rng(0).integers(-3, 4, 300),
        np.arange(300) * 10 + 8 * (np.arange(300) % 50 == 7),
        np.arange(300) // 25,
        np.arange("2001-01", "2011-01", dtype="datetime64[M]"),
        np.where(np.arange(300) % 9 == 4, np.nan, np.arange(300) * 10),
    ],
    ids=["jitter", "late", "coarse", "months", "missing times"],
)
def test_an_uneven_clock_has_no_gaps(times):
    series = log(times)
    assert len(series) == len(times)
    assert not series.recordings.any()


def test_a_coarse_clock_still_shows_a_gap():
    assert len(log(np.delete(np.arange(300), range(100, 150)) // 10)) == pytest.approx(300, abs=10)


def test_no_window_spans_a_step_back_or_a_long_silence():
    series = log([*range(50), *range(20, 70), *range(10**9, 10**9 + 50)])
    assert np.bincount(series.recordings).tolist() == [50, 50, 50]
    assert len(forecast_ends(series, 8, 2)) == 3 * 41
    assert "steps back: 1; long pauses: 1" in series.notes[-1]


def test_many_long_gaps_do_not_blow_up_a_series():
    assert len(log(np.cumsum(np.tile([1, 1, 400], 1000)))) < 10_000


def test_a_log_with_its_newest_row_first_is_reversed():
    assert log(np.arange(20)[::-1]).readings[:2, 0].tolist() == [19.5, 18.5]


def test_a_sample_counter_shows_lost_rows():
    assert len(log(np.delete(np.arange(100), [40, 41]), "sample")) == 100


def test_a_blank_line_is_a_missing_reading_in_one_column_and_a_break_in_more(tmp_path):
    assert np.isnan(written(tmp_path, "x\n1\n2\n\n4\n5\n").readings[2, 0])
    assert written(tmp_path, "x,y\n1,7\n2,5\n\n4,1\n5,3\n").recordings.tolist() == [0, 0, 1, 1]


def test_a_double_spaced_file_is_one_recording(tmp_path):
    series = written(tmp_path, "x\n\n" + "".join(f"{n}.5\n\n" for n in range(9)))
    assert (len(series), series.recordings.max()) == (9, 0)


def test_windows_with_a_gap_are_left_out_unless_most_have_one():
    readings = np.arange(200.0)
    readings[100] = np.nan
    assert not set(forecast_ends(load_series(readings), 8, 1)) & set(range(99, 108))
    readings[5::7] = np.nan
    assert len(forecast_ends(load_series(readings), 8, 1)) > 120


def test_training_ends_where_the_scored_readings_begin():
    split = split_in_time(load_series(np.arange(100.0)), 8)
    assert split.train.readings.max() == 79
    assert split.test.readings[forecast_ends(split.test, 8, 1) + 1, 0].tolist() == [*range(80, 100)]


def test_a_labelled_log_is_split_between_its_recordings():
    labels = np.tile(np.repeat(["walk", "run"], 30), 5)
    split = split_recordings(load_series({"x": np.arange(300) / 2, "activity": labels}), 10)
    assert (split.test.readings[:, 0] * 2).tolist() == [*range(240, 300)]
    assert len(split.train) == 240


def test_a_pause_in_a_labelled_log_ends_a_recording():
    times = np.r_[0:30, 32:60, 100:160]
    series = load_series({"millis": times, "x": times % 7, "move": np.repeat(["a", "b"], [88, 30])})
    assert np.bincount(series.recordings).tolist() == [60, 60]


def test_a_column_keeps_its_decimals_even_if_the_training_part_has_none():
    split = split_in_time(load_series(np.r_[np.full(80, 5.0), np.full(20, 5.25)]), 4)
    assert split.train.features[0].exponent > 2
    assert split.train.features[0].high == 5


def test_whole_numbers_are_labels_only_if_they_seldom_change():
    noise = np.random.default_rng(0).normal(size=200)
    assert load_series({"x": noise, "y": np.arange(200) // 50}).task == "classify"
    assert load_series({"x": noise, "y": np.arange(200) % 4}).task == "regress"


def test_a_built_in_series_takes_its_periods():
    assert load_series("sines:8").readings[[2, 6], 0] == pytest.approx([1, -1])
    with pytest.raises(McutrainError, match="periods of sines"):
        load_series("sines:fast")


@pytest.mark.parametrize(
    ("times", "name", "seconds"),
    [
        (np.arange(300) * 10, "millis", 0.01),
        (np.delete(np.arange(300) * 250, range(40, 55)), "micros", 0.00025),
        (np.arange(3000) * 1000 // 104, "millis", 1 / 104),
        (1.7e9 + np.arange(3000) // 10, "time", 0.1),
        (np.arange("2001-01-01", "2001-06-01", dtype="datetime64[D]"), "date", 86_400),
    ],
    ids=["even", "a gap", "rounded", "coarse", "days"],
)
def test_the_clock_tells_the_sample_period(times, name, seconds):
    assert log(times, name).schema.sample_period == pytest.approx(seconds, rel=0.01)


@pytest.mark.parametrize(
    ("stretches", "period", "rows"),
    [
        ([(1000, 600), (100, 400)], 1000, 640),
        ([(20, 500), (200, 60), (20, 300)], 20, 800),
        ([(10, 600), (20, 500)], 20, 800),
        ([(16, 500), (10, 320)], 16, 700),
    ],
    ids=["faster", "slower", "the slower keeps more rows", "no whole ratio"],
)
def test_a_log_whose_rate_changes_is_brought_to_one_period(stretches, period, rows):
    times = np.cumsum(np.concatenate([np.full(count, step) for step, count in stretches]))
    series = log(times)
    kept = times[series.rows[series.rows >= 0]]
    assert series.schema.sample_period == pytest.approx(period / 1000, rel=0.01)
    assert len(kept) == pytest.approx(rows, abs=2)
    assert np.count_nonzero(np.abs(np.diff(kept) / period - 1) > 0.4) <= 2
    assert any("The sample period changes" in note for note in series.notes)
