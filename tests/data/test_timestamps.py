"""Every spelling of a log's times gives the same seconds, and so the same gaps."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mcutrain
from mcutrain.data.tables.reading import read_table
from tests.data.exports import FILES, START_S, lines, save, stamp

pytestmark = pytest.mark.filterwarnings("error")

WHOLE = [
    *("%Y%m%d_%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%d-%H%M", "%Y%m%d %H:%M:%S", "%Y%m%d%H%M%S"),
    *("%Y%m%d%H%M", "%Y-%m-%d_%H-%M-%S", "%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%d %H:%M:%S CET"),
    *("%d.%m.%Y %H.%M.%S", "%y-%m-%d %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d.%b.%Y %H:%M"),
    *("%H:%M:%S %d/%m/%Y", "%a %b %d %H:%M:%S %Y", "%Y/%-m/%-d %-H:%-M:%-S", "%d%b%Y %H:%M:%S"),
]
PARTED = [("%d/%m/%Y", "%H.%M.%S"), ("%d.%m.%y", "%H.%M.%S"), ("%Y-%m-%d", "%H:%M:%S:000")]


def ticks(seed, step):
    """Seconds from the start, with three readings missing."""
    rng = np.random.default_rng(seed)
    return step * np.delete(np.arange(rng.integers(80, 200)), rng.choice(70, 3, replace=False) + 5)


def spelled(seconds, spelling):
    """Windows has no %-d."""
    for field in "mdHMS":
        spelling = spelling.replace(f"%-{field}", str(int(stamp(seconds, f"%{field}"))))
    return stamp(seconds, spelling)


def times_in(tmp_path, cells):
    rows = ([cell, n % 7 + 0.5] for n, cell in enumerate(cells))
    column = read_table(save(tmp_path / "log.csv", lines([["when", "v"], *rows], ";"))).columns[0]
    assert (column.kind, column.fault) == ("time", None)
    return column.values


@pytest.mark.parametrize("spelling", WHOLE)
@pytest.mark.parametrize("step", [120, 7_200])
def test_a_stamp_gives_its_seconds(tmp_path, spelling, step):
    seconds = ticks(step, step)
    times = times_in(tmp_path, [spelled(each, spelling) for each in seconds])
    assert_array_equal(times, START_S + seconds)


@pytest.mark.parametrize(("name", "step"), [("compact-stamp.txt", 30), ("dotted-clock.csv", 3_600)])
def test_the_gaps_of_compact_and_dotted_clocks_are_seen(name, step):
    table = read_table(FILES / name)
    steps = np.diff(sum(column.values for column in table.columns if column.kind == "time"))
    assert np.median(steps) == steps.min() == step
    assert mcutrain.fill(FILES / name).added_rows == (steps / step - 1).sum() > 0


@pytest.mark.parametrize("spellings", [*PARTED, ("%Y%m%d_%H%M%S",), ("%Y%m%d%H%M",)])
@pytest.mark.parametrize("step", [60, 3_600])
def test_missing_rows_are_found_by_any_clock(tmp_path, spellings, step):
    rows = ([*(stamp(at, it) for it in spellings), at % 7 + 0.5] for at in ticks(step, step))
    path = save(tmp_path / "log.csv", lines([[*"DT"[: len(spellings)], "level"], *rows], ";"))
    assert mcutrain.fill(path).added_rows == 3


@pytest.mark.parametrize(
    ("cells", "steps"),
    [
        ("10.05.31 11.05.31 12.05.31 13.05.31", [86_400] * 3),
        ("10.05.29 10.05.59 10.06.29 10.06.59 10.07.00 10.00.00", [30, 30, 30, 1, -420]),
        ("59:58.5 59:59.0 60:00.25 60:01.25", [0.5, 1.25, 1]),
        ("20310130 20310131 20310201 20310202", [86_400] * 3),
        ("01/11/2030 01/12/2030 01/01/2031 01/02/2031", [30 * 86_400, 31 * 86_400, 31 * 86_400]),
        ("29.10.22 21.12.22 23.12.22 24.12.22", [53 * 86_400, 2 * 86_400, 86_400]),
    ],
)
def test_a_column_decides_what_its_cells_alone_leave_open(tmp_path, cells, steps):
    assert np.diff(times_in(tmp_path, cells.split())).tolist() == steps


def test_summer_time_is_no_gap(tmp_path):
    cells = [f"2031-03-30 0{each}" for each in ("1:00:00 CET", "1:30:00 CET", "3:00:00 CEST")]
    assert np.diff(times_in(tmp_path, cells)).tolist() == [1_800, 1_800]


@pytest.mark.parametrize(
    "cells", ["20310130 20310131 20310132 20310133", "1:2 1:4 2:3 1:8", "2031010100 2031010160"]
)
def test_what_only_resembles_a_time_is_none(tmp_path, cells):
    rows = ([cell, n] for n, cell in enumerate(cells.split() * 3))
    assert read_table(save(tmp_path / "log.csv", lines(["ab", *rows]))).columns[0].kind != "time"
