"""`fill` completes a log, marks what it estimated, and changes nothing else."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest

import mcutrain

TRUTH = 20 + 5 * np.sin(np.arange(400) / 4)


def filled(tmp_path, lines):
    (tmp_path / "log.csv").write_text("\n".join(lines) + "\n")
    return mcutrain.fill(tmp_path / "log.csv").text.splitlines()


def test_a_cycle_is_followed_through_a_gap_and_to_both_ends():
    readings = TRUTH.copy()
    readings[:3] = readings[100:130] = readings[-4:] = np.nan
    result = mcutrain.fill({"x": readings})
    assert result.values["x"] == pytest.approx(TRUTH, abs=0.02)
    assert np.array_equal(result.filled["x"], np.isnan(readings))


def test_frequent_gaps_are_filled_better_than_by_straight_lines():
    lost = np.random.default_rng(0).random(400) < 0.4
    found = mcutrain.fill({"x": np.where(lost, np.nan, TRUTH)}).values["x"]
    lines = np.interp(np.arange(400), np.flatnonzero(~lost), TRUTH[~lost])
    assert np.std(found - TRUTH) < np.std(lines - TRUTH) / 2


def test_a_random_walk_is_filled_about_as_well_as_by_straight_lines():
    walk = np.random.default_rng(0).normal(size=3000).cumsum()
    lost = np.arange(3000) % 100 > 89
    lost[-10:] = False
    found = mcutrain.fill({"x": np.where(lost, np.nan, walk)}).values["x"]
    lines = np.interp(np.arange(3000), np.flatnonzero(~lost), walk[~lost])
    assert np.std(found - walk) < 1.1 * np.std(lines - walk)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M", "%Y-%m-%d;%H:%M"])
@pytest.mark.parametrize("order", [1, -1])
def test_lost_rows_come_back_as_the_file_spells_them(tmp_path, spelling, order):
    moments = [datetime(2024, 3, 13, 22) + timedelta(minutes=10 * n) for n in range(400)]
    rows = [
        f"{moment:{spelling}};{value:.1f};on".replace(
            f"{value:.1f};on", f"{value:.1f};on".replace(".", ",")
        )
        for moment, value in zip(moments, TRUTH, strict=True)
    ][::order]
    header = "date;time;x;mode" if ";" in spelling else "time;x;mode"
    lines = filled(tmp_path, [header, *rows[:50], *rows[52:]])
    assert lines[0] == header + ";filled"
    assert lines[1:51] + lines[53:] == [row + ";" for row in rows[:50] + rows[52:]]
    for line, row in zip(lines[51:53], rows[50:52], strict=True):
        time, value, mode, mark = line.rsplit(";", 3)
        assert (time, mode, mark) == (row.rsplit(";", 2)[0], "on", "x + mode")
        assert float(value.replace(",", ".")) == pytest.approx(
            float(row.split(";")[-2].replace(",", ".")), abs=0.11
        )


def test_a_lost_month_gets_its_first_day(tmp_path):
    rows = [f"2023-{month:02}-01,{month}" for month in range(1, 13) if month != 3]
    assert filled(tmp_path, ["date,x", *rows])[3] == "2023-03-01,3,x"


def test_nothing_is_filled_across_two_recordings(tmp_path):
    lines = filled(tmp_path, ["x,y", "1,1", "1,1", "NA,1", "", "9,9", "9,9"])
    assert lines == ["x,y,filled", "1,1,", "1,1,", "1,1,x", "", "9,9,", "9,9,"]


def test_an_endless_gap_is_left_and_reported():
    result = mcutrain.fill({"x": np.concatenate([TRUTH, np.full(600, np.nan), TRUTH])})
    assert not result.filled["x"].any()
    assert "600" in result.notes[-1]


def test_the_command_writes_a_file_that_trains_and_never_overwrites_its_input(cli, tmp_path):
    log, complete = tmp_path / "log.csv", tmp_path / "complete.csv"
    log.write_text("x\n" + "".join("NA\n" if n == 9 else f"{x:.3f}\n" for n, x in enumerate(TRUTH)))
    assert json.loads(cli("fill", log, "-o", complete, "--json").stdout)["filled"] == {"x": 1}
    assert [each.name for each in mcutrain.train(complete, window=4, hidden=()).features] == ["x"]
    assert cli("fill", log, "-o", log).exit_code == 1
