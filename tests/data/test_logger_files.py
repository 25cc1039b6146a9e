"""Files as loggers write them: odd headers, garbled lines, and cells around the table."""

import csv
import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mcutrain import McutrainError, load_dataset
from mcutrain.data.matching import match
from mcutrain.data.tables import delimited
from mcutrain.data.tables.reading import read_table
from tests.data import exports
from tests.data.exports import FILES, START_S, columns_of, lines, readings, save

SHAPES = [(("flow", "head"), 64), (("a1", "b2", "c3", "d4", "e5", "f6"), 333)]
each_shape = pytest.mark.parametrize(("names", "rows"), SHAPES)


def feature_names(dataset):
    return [feature.name for feature in dataset.features]


def test_a_hash_is_the_name_of_a_loggers_row_number():
    dataset = load_dataset(FILES / "hash-header-shift.csv", "air")
    assert (feature_names(dataset), dataset.answers[0, 0]) == (["soil"], 76.8)
    dataset = load_dataset(FILES / "hash-header-refused.csv", "amps")
    assert (feature_names(dataset), len(dataset)) == (["volts"], 130)


@each_shape
@pytest.mark.parametrize("remark", ["", "Logged"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_name_moves_beside_an_empty_last_column(tmp_path, names, rows, remark, delimiter):
    values = readings(rows, rows, len(names))
    body = [[n, *row, remark if n == rows else ""] for n, row in enumerate(values, 1)]
    table = read_table(save(tmp_path / "log.csv", lines([["#", *names, "end"], *body], delimiter)))
    assert_array_equal(columns_of(table, names), values)


def test_rows_may_leave_off_the_empty_cells_at_their_end(tmp_path):
    values = readings(0, 50, 2)
    body = [[n, *row, *["stop"] * (n == 9)] for n, row in enumerate(values)]
    table = read_table(save(tmp_path / "log.csv", lines([["#", "u", "i", "event"], *body])))
    assert_array_equal(columns_of(table, "ui"), values)


@pytest.mark.parametrize("rows", [30, 400])
def test_a_hobo_export_keeps_its_beat_past_its_events(tmp_path, rows):
    values = readings(rows, rows, 2)
    table = read_table(save(tmp_path / "cellar.csv", exports.hobo(values)))
    assert_array_equal(columns_of(table, ["Temp", "RH"]), values)
    assert_array_equal(table.column("Date Time").values, START_S + 600 * np.arange(rows))
    assert f"Lines that are not readings, left out: 5, {rows + 4}." in table.sentences


def test_a_toa5_file_trains_without_its_record_number():
    dataset = load_dataset(FILES / "two-unit-rows.dat")
    assert (feature_names(dataset), dataset.targets) == (["Leaf_Avg", "Gust_Max"], ("Wet",))
    assert dataset.readings[0].tolist() == [14.46, 5.02]


@each_shape
def test_the_names_of_a_toa5_file_are_on_its_second_line(tmp_path, names, rows):
    values = readings(1, rows, len(names))
    dataset = load_dataset(save(tmp_path / "mast.dat", exports.toa5(names, values)))
    assert (*feature_names(dataset), *dataset.targets) == names
    assert_array_equal(np.hstack([dataset.readings, dataset.answers]), values)


def test_points_that_group_thousands_read_as_the_plain_file():
    points, plain = (load_dataset(FILES / f"thousands-{it}.csv") for it in ("points", "plain"))
    assert_array_equal(points.readings, plain.readings)


@pytest.mark.parametrize(
    ("mark", "delimiter", "most"), [(".", ";", 4_000), (".", "\t", 3 * 10**6), (",", ";", 9_000)]
)
@pytest.mark.parametrize("late", [False, True])
def test_grouped_thousands_beside_smaller_numbers_are_whole(
    tmp_path, monkeypatch, mark, delimiter, most, late
):
    monkeypatch.setattr(delimited, "_BULK_CHARACTERS", 0)
    counts = np.random.default_rng(most).integers(1, most, 900)
    counts[:600] %= 1_000 if late else most
    body = ([f"{count:,}".replace(",", mark), count % 97] for count in counts)
    table = read_table(save(tmp_path / "log.csv", lines([["rpm", "duty"], *body], delimiter)))
    assert_array_equal(columns_of(table, ["rpm"])[:, 0], counts)


@pytest.mark.parametrize(
    "content", ["lux;pwm\n1.716;3\n2.204;9\n1.003;4\n", "lux,pwm\n1.716,3\n612,9\n177,4\n84,5\n"]
)
def test_points_that_may_group_thousands_are_named(tmp_path, content):
    with pytest.raises(McutrainError, match=r'line 2, column "lux": "1\.716" may have a decimal'):
        load_dataset(save(tmp_path / "log.csv", content))


@pytest.mark.parametrize("cells", ["1.716 2 3.125 4", "1.716 -999 1.310 0", "1.716 612 0.125 84"])
def test_three_decimals_alone_are_no_thousands(tmp_path, cells):
    body = ([cell, n] for n, cell in enumerate(cells.split()))
    table = read_table(save(tmp_path / "log.csv", lines([["v", "n"], *body])))
    assert table.values(table.column("v")).tolist() == list(map(float, cells.split()))


def test_a_header_with_too_few_names_is_named_as_the_cause():
    with pytest.raises(
        McutrainError, match="line 1: the header names 4 columns, and the rows have 6"
    ):
        load_dataset(FILES / "short-header.txt")


@pytest.mark.parametrize(
    ("header", "delimiter"),
    [("Year,Month,Day,Levels", ","), ("hour minute values", " "), ("millis;x;y;z;u;v", ";")],
)
def test_a_short_header_is_neither_dropped_nor_shifted(tmp_path, header, delimiter):
    body = ([20 * n, 3, n // 9, *row] for n, row in enumerate(readings(2, 70, 4)))
    with pytest.raises(McutrainError, match=r"line 1: the header names \d columns, and the rows"):
        load_dataset(save(tmp_path / "log.txt", f"{header}\n{lines(body, delimiter)}"))


def test_a_header_with_too_many_names_is_named_as_the_cause(tmp_path):
    with pytest.raises(McutrainError, match="the header names 4 columns, and the rows have 3"):
        load_dataset(save(tmp_path / "log.csv", "time,x,y,z\n" + lines(readings(0, 20, 3))))


@pytest.mark.parametrize(
    "header", [["site", *range(2009, 2015)], ["day", *(f"0{n}:00" for n in range(6))]]
)
def test_years_and_times_of_day_may_be_names(tmp_path, header):
    values = readings(3, 9, 7)
    table = read_table(save(tmp_path / "wide.csv", lines([header, *values])))
    assert_array_equal(columns_of(table, header), values)


def test_wisdms_closing_semicolon_parts_no_cells():
    dataset = load_dataset(FILES / "trailing-semicolon.txt", 2)
    assert dataset.classes == ("Resting", "Rowing")
    assert dataset.readings[0, -2:].tolist() == [5.09, 9.53]


@pytest.mark.parametrize(("rows", "ending"), [(120, ";\n"), (700, ";\r\n"), (90, ",;\n")])
def test_lines_that_end_in_a_semicolon_are_split_on_commas(tmp_path, monkeypatch, rows, ending):
    monkeypatch.setattr(delimited, "_BULK_CHARACTERS", 0)
    values = readings(rows, rows, 3)
    body = ([17, "AB"[n // 50 % 2], 5 * 10**7 * n, *row] for n, row in enumerate(values))
    table = read_table(save(tmp_path / "raw.txt", lines(body, ending=ending)))
    assert_array_equal(columns_of(table, "456"), values)


def test_one_garbled_line_is_left_out_and_named():
    dataset = load_dataset(FILES / "one-garbled-line.csv")
    assert len(dataset) == 55
    assert "Lines cut short or run together, left out: 21." in dataset.notes


@pytest.mark.parametrize(("rows", "garbled"), [(100, [1, 70]), (400, [*range(9, 400, 50)])])
def test_up_to_a_fiftieth_of_the_lines_may_be_garbled(tmp_path, rows, garbled):
    values = readings(rows, rows, 4)
    text = lines(["wxyz", *values]).splitlines()
    for row in garbled:
        text[row + 1] = text[row + 1][:8] + (text[row + 2] if row % 2 else "")
    table = read_table(save(tmp_path / "log.csv", "\n".join(text) + "\n"))
    assert_array_equal(columns_of(table, "wxyz"), np.delete(values, garbled, axis=0))
    assert f"left out: {garbled[0] + 2}, {garbled[1] + 2}" in table.sentences[0]
    text[4] = text[4][:8]
    with pytest.raises(McutrainError, match=f"{len(garbled) + 1} lines do not fit"):
        read_table(save(tmp_path / "log.csv", "\n".join(text) + "\n"))


def test_two_cells_beside_a_workbooks_table_are_left_out():
    dataset = load_dataset(FILES / "side-cells.xlsx", "state")
    assert (len(dataset), dataset.classes) == (30, ("off", "on"))
    assert len(read_table(FILES / "side-cells.xlsx").columns) == 3


@each_shape
@pytest.mark.parametrize("places", [(0, 1, 2), (5,), (40, 41), (63,)])
@pytest.mark.parametrize("gap", [[], [""]])
def test_cells_beside_a_table_are_no_columns(tmp_path, names, rows, places, gap):
    values = readings(4, rows, len(names))
    sheet = [list(names), *values.tolist()]
    for place in places if gap else [each + 1 for each in places]:
        sheet[place] += [*gap, "slope", 0.25]
    widest = max(map(len, sheet))
    exported = lines(row + [""] * (widest - len(row)) for row in sheet)
    paths = [save(tmp_path / "a.csv", exported)]
    if rows < 100:
        paths.append(save(tmp_path / "a.xlsx", exports.workbook(sheet)))
    for table in map(read_table, paths):
        assert tuple(column.name for column in table.columns) == names
        assert_array_equal(columns_of(table, names), values)


def test_remarks_and_summaries_below_a_table_are_left_out(tmp_path):
    values = readings(5, 20, 3)
    below = [["", "", ""], ["Mean", 3, 4], ["St dev", 1, 2], ["", "y = 0.12 x + 87", ""]]
    table = read_table(save(tmp_path / "fit.csv", lines(["abc", *values, *below])))
    assert_array_equal(columns_of(table, "abc"), values)
    assert table.sentences == ("Lines below the data, left out: 23, 24, 25.",)


def test_a_log_that_was_pasted_into_one_column_of_a_workbook_is_read_as_text(tmp_path):
    values = readings(6, 20, 2)
    sheet = ([f"10:00:{n:02}.5 -> Heat:{a},  PWM:{b}"] for n, (a, b) in enumerate(values))
    table = read_table(save(tmp_path / "log.xlsx", exports.workbook(sheet)))
    assert_array_equal(columns_of(table, ["Heat", "PWM"]), values)


def test_numbers_that_run_into_words_are_named_by_the_words_before_them(tmp_path):
    values = readings(7, 20, 3)
    text = "".join(f" temp: {a}^C  CO2:{b} Tank level {c}Up: 0:0:7\n" for a, b, c in values)
    table = read_table(save(tmp_path / "log.txt", text))
    assert_array_equal(columns_of(table, ["temp", "CO2", "Tank level"]), values)


@pytest.mark.parametrize("word", ["unavailable", "unknown", "None"])
def test_a_word_for_no_reading_is_missing_among_numbers_and_a_label_among_labels(tmp_path, word):
    body = [[word if n == 3 else n / 8, (word, "yes", "no")[n % 3]] for n in range(30)]
    level, answer = read_table(save(tmp_path / "log.csv", lines(["ab", *body]))).columns
    assert (level.fault, np.flatnonzero(np.isnan(level.values)).tolist()) == (None, [3])
    assert word in answer.labels


@pytest.mark.parametrize("label", [None, "up\r\ndown", "\rlate"])
def test_a_carriage_return_in_a_label_adds_no_rows_to_the_predictions(cli, tmp_path, label):
    path = FILES / "label-with-cr.csv"
    if label:
        body = ([n % 2 * 9 + n / 50, f'"x{label}"' if n % 2 else "idle"] for n in range(12))
        path = save(tmp_path / "rows.csv", lines([["level", "mode"], *body]))
    model, output = tmp_path / "m.json", tmp_path / "out.csv"
    assert cli("train", path, "-o", model, "--model", "pnn").exit_code == 0
    assert cli("simulate", model, path, "-o", output).exit_code == 0
    given, written = (
        list(csv.reader(io.StringIO(each.read_bytes().decode(), newline="")))[1:]
        for each in (path, output)
    )
    assert [row[0] for row in written] == [row[1] for row in given]


@pytest.mark.parametrize("form", ["{0} {1}\t{2}", "01/11/2031 13:01:57 {0}C, {1}C, {2}C"])
def test_a_sketch_may_part_only_some_values_by_its_delimiter(tmp_path, form):
    values = readings(8, 40, 3)
    text = "".join(form.format(*row) + "\n" for row in values)
    table = read_table(save(tmp_path / "log.txt", text))
    assert_array_equal(columns_of(table, [each.name for each in table.columns[-3:]]), values)


def test_a_model_takes_a_few_readings_with_their_unit(tmp_path):
    rows = [["heat", "duty"], *([f"{a}C", b] for a, b in readings(9, 30, 2))]
    dataset = load_dataset(save(tmp_path / "all.csv", lines(rows)))
    few = match(dataset, save(tmp_path / "few.csv", lines(rows[:3])))
    assert_array_equal(few.readings, dataset.readings[:2])


def test_a_clock_that_was_never_set_is_no_input(tmp_path):
    body = (["45/25/2165", "45:85:85", *row] for row in readings(10, 30, 2))
    dataset = load_dataset(save(tmp_path / "log.txt", lines(body, " ")))
    assert feature_names(dataset) == ["3"]
