"""Files as people save them give the same rows as a clean one, or one clear message."""

import itertools
from datetime import datetime

import numpy as np
import pytest

from mcutrain import McutrainError, load_dataset
from mcutrain.data.tables import bulk, delimited, reading, table
from mcutrain.data.tables.reading import read_table

HEADER = ["time", "temp °C", "pressure", "state"]
STATES = ("idle", "arrêt", "run")
ROWS = [
    [
        f"2026-03-{1 + n // 12:02} {n % 12:02}:30:00",
        f"{n / 4 - 3 + n % 2 * 20}",
        f"{101_000 + n * n}",
        STATES[n % 3],
    ]
    for n in range(36)
]


def text_of(rows, separator=",", ending="\n"):
    return "".join(separator.join(row) + ending for row in rows)


def changed(column, change):
    return [HEADER, *([*row[:column], change(row[column]), *row[column + 1 :]] for row in ROWS)]


CLEAN = text_of([HEADER, *ROWS])
SAVED = {
    "semicolons and decimal commas": text_of(changed(1, lambda x: x.replace(".", ",")), ";"),
    "tabs in UTF-16": text_of([HEADER, *ROWS], "\t", "\r\n").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "a byte-order mark and old Mac line ends": "\ufeff" + CLEAN.replace("\n", "\r"),
    "a title": "Pump 3,,,\n\n# Exported: 2026-04-01\n" + CLEAN,
    "units": text_of([HEADER, ["", "°C", "Pa", ""], *ROWS]),
    "totals": CLEAN + "Total,49.5,3650910,\n",
    "a cut last line": CLEAN + "2026-03-04 00:30:00,6",
    "a cut last label": CLEAN + "2026-03-04 00:30:00,6,101000,ru",
    "empty rows and columns": text_of([HEADER, *ROWS[:9], [""] * 4, *ROWS[9:]], ending=",,\n"),
    "a repeated header": text_of([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
    "spaces": text_of([HEADER, *ROWS], " , "),
    "thousands": text_of(changed(2, lambda x: f'"{int(x):,}"')),
    "day first": text_of(changed(0, lambda x: f"{x[8:10]}/03/2026{x[10:]}")),
    "month first": text_of(changed(0, lambda x: f"3/{x[8:10]}/2026{x[10:]} AM")),
    "a label in capitals": CLEAN.replace("idle", "IDLE.", 1),
    "R's row names": text_of([HEADER, *([f'"{n + 7}"', *row] for n, row in enumerate(ROWS))]),
    "a unit in each cell": text_of(changed(1, lambda x: x + " °C")),
    "spaces after quotes": text_of([f'"{cell}" ' for cell in row] for row in [HEADER, *ROWS]),
    "a spreadsheet's serial days": text_of(
        changed(0, lambda x: f"{46081 + int(x[8:10]) + (int(x[11:13]) + 0.5) / 24:.6f}")
    ),
    "a column of remarks": text_of([[*HEADER, "remarks"], *([*row, "ok"] for row in ROWS)]),
}


@pytest.fixture
def save(tmp_path):
    def write(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def assert_is_the_log(dataset):
    assert [feature.name for feature in dataset.features][:2] == ["temp °C", "pressure"]
    assert dataset.readings[:, :2].tolist() == [
        [n / 4 - 3 + n % 2 * 20, 101_000 + n * n] for n in range(36)
    ]
    assert [dataset.classes[answer] for answer in dataset.answers] == list(STATES) * 12
    hours = [n // 12 * 24 + n % 12 for n in range(36)]
    assert dataset.times.tolist() == [1_772_325_000 + 3600 * hour for hour in hours]


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_file_reads_like_the_clean_one(save, form):
    assert_is_the_log(load_dataset(save(SAVED[form])))


def test_a_workbook_reads_like_the_clean_file(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append([None, "Pump 3"])
    book.active.append([None, *HEADER])
    for time, temperature, pressure, state in ROWS:
        book.active.append(
            [None, datetime.fromisoformat(time), float(temperature), int(pressure), state]
        )
    book.save(tmp_path / "log.xlsx")
    assert_is_the_log(load_dataset(tmp_path / "log.xlsx"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-2.5", "err"), 'line 4, column "temp °C": "err" is not a number'),
        (CLEAN.replace("-3.0", "err"), 'line 2, column "temp °C": "err" is not a number'),
        (CLEAN.replace("-2.5", "inf"), 'line 4, column "temp °C": "inf" is infinite'),
        (CLEAN.replace("-2.5,", ""), "line 4: the table has 4 columns, and this line has 3"),
        (CLEAN.replace("-2.5", "-2,5"), "line 4: the table has 4 columns, and this line has 5"),
        (text_of(changed(1, lambda x: x + "FC"[x != "-2.5"])), '"-2.5F" is not a number'),
        ("a,b,c\n1,2,x\n3,4\n5,6,y\n", "line 3: the table has 3 columns"),
        ("a,b,c\n1,2,x\n3,4\n", "line 3: the table has 3 columns"),
        ("a,b,c\n1,oops,x\n3,4,y\n5,6,y\n", 'line 2, column "b": "oops"'),
        ('a,b\n"1,234",x\n"5,678",y\n', "decimal comma or a thousands separator"),
        (CLEAN.replace("run", '"run', 1), "line 4: a quote is misplaced"),
        (CLEAN.replace("2026-03-01 02:30:00", "noon"), '"noon" is not a date'),
        (CLEAN.replace("-2.5", "1e300"), "line 4.*too large"),
        ("a,a,b\n1,2,x\n3,4,y\n", '2 columns named "a"'),
        ("a,y\n1,x\n2,x\n", "one value only"),
        (text_of([HEADER]), "no rows of data"),
        ("", "no rows of data"),
        (np.random.default_rng(0).bytes(4000), "not text"),
    ],
    ids=itertools.count(),
)
def test_a_bad_file_is_refused_with_its_cause(save, content, message):
    with pytest.raises(McutrainError, match=message):
        load_dataset(save(content))


@pytest.mark.parametrize(
    ("content", "names", "first_row"),
    [
        ("1,5;2,25;3\n2,5;3,5;1\n4,5;6,0;2\n", ["1", "2", "3"], [1.5, 2.25, 3]),
        (" 1.5   2.5\n12.5   3.5\n 2.5  13.5\n", ["1", "2"], [1.5, 2.5]),
        ("water level\n1.5\n2.5\n3.5\n", ["water level"], [1.5]),
        ("# x y\n1.5 2.5\n3.5 4.5\n5.5 6.5\n", ["x", "y"], [1.5, 2.5]),
        ("0,1,2\n0.5,1.5,1\n2.5,3.5,0\n", ["0", "1", "2"], [0.5, 1.5, 1]),
        ("12,1\n0.5,1.5,1\n2.5,3.5,0\n4.5,0x1F,1\n", ["1", "2", "3"], [0.5, 1.5, 1]),
        ("1,2,3\n", ["1", "2", "3"], [1, 2, 3]),
    ],
)
def test_small_tables_of_numbers_keep_their_first_row(save, content, names, first_row):
    columns = read_table(save(content)).columns
    assert [column.name for column in columns] == names
    assert [column.values[0] for column in columns] == first_row


def test_missing_cells_are_nan_and_rows_without_a_target_are_left_out(save):
    dataset = load_dataset(save("a,b,y\n,1.5,7\nNA,2.5,9\n?,NaN,7\n4,3.5,\n5,4.5,9\n"))
    assert np.isnan(dataset.readings).sum(axis=0).tolist() == [3, 1]
    assert dataset.classes == (7, 9)
    assert "Rows left out because their target is missing: 1." in dataset.notes


def test_identifiers_are_no_features_and_labels_among_numbers_are_categories(save):
    rows = [[str(90 - 3 * n), f"unit-{n}", ("2", "4", "more")[n % 3], f"{n}.5"] for n in range(30)]
    dataset = load_dataset(save(text_of([["ID", "serial", "doors", "price"], *rows])))
    assert [(each.name, each.categories) for each in dataset.features] == [
        ("doors", ("2", "4", "more"))
    ]
    assert dataset.task == "regress"


@pytest.mark.parametrize("name", ["patient_id", "PassengerId", "Unit ID", "SerialNo", "serial"])
def test_a_named_identifier_cannot_leak_the_class_of_sorted_rows(save, name):
    rows = [[str(892 + 3 * n), str(40 + 7 * n % 31), str(n % 4), "ab"[n // 15]] for n in range(30)]
    dataset = load_dataset(save(text_of([[name, "humid", "sensor_id", "class"], *rows])))
    assert [each.name for each in dataset.features] == ["humid", "sensor_id"]


@pytest.mark.parametrize(
    ("name", "start", "step"), [("millis", 0, 20), ("time (s)", 900, -2), ("created", 1.7e9, 60)]
)
def test_a_clock_of_numbers_is_the_time_and_no_feature(save, name, start, step):
    rows = [[str(start + step * n), f"{n % 7}.5", str(n % 2)] for n in range(30)]
    dataset = load_dataset(save(text_of([[name, "level", "y"], *rows])))
    assert [feature.name for feature in dataset.features] == ["level"]
    assert dataset.times[1] == start + step


def test_targets_are_named_in_any_case_or_numbered(save):
    dataset = load_dataset(save(CLEAN), target="PRESSURE,2")
    assert dataset.targets == ("pressure", "temp °C")
    assert dataset.answers[1].tolist() == [101_001, 17.25]


def test_a_folder_gives_a_class_per_file_and_a_recording_per_gap(save, tmp_path):
    save("a,b\n" + "1,2\n3,4\n\n" * 3, "moves/flex.csv")
    save("B,A\n" + "6,5\n8,7\n\n" * 3, "moves/punch.csv")
    dataset = load_dataset(tmp_path / "moves")
    assert dataset.classes == ("flex", "punch")
    assert dataset.readings[[0, 6]].tolist() == [[1, 2], [5, 6]]
    assert dataset.recordings.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    save("a,b\n1,2\n3,err\n", "moves/wave.csv")
    with pytest.raises(McutrainError, match=r'wave\.csv, line 3, column "b"'):
        load_dataset(tmp_path / "moves")


def test_an_archive_keeps_its_published_split_and_image_shape(tmp_path):
    images = np.arange(60).reshape(10, 2, 3)
    labels = np.arange(10) % 2 + 5
    np.savez(tmp_path / "set.npz", x_train=images, y_train=labels, x_test=images[:1], y_test=[6])
    dataset = load_dataset(tmp_path / "set.npz")
    assert (dataset.image, dataset.classes) == ((2, 3, 1), (5, 6))
    assert dataset.test.answers.tolist() == [1]


@pytest.mark.parametrize(
    "damage",
    [
        "",
        "\n9,1,2026-01-01,run\n",
        "9,NA,2026-01-01,idle\n",
        "9,inf,2026-01-01,idle\n",
        "9,1,2026-01-01,id",
    ],
)
def test_the_bulk_reader_agrees_with_the_careful_one(save, monkeypatch, damage):
    monkeypatch.setattr(delimited, "_BULK_CHARACTERS", 0)
    numbers = np.random.default_rng(0).normal(size=(600, 2)).tolist()
    rows = "".join(f"{a},{b},2026-01-01,{STATES[int(a) % 3]}\n" for a, b in numbers)
    path = save("Title\na,b,day,y\n" + rows + damage)
    fast, careful = read_table(path), read_table(path, keep_text=True)
    assert damage or fast.columns[0].cells is None
    assert_same_table(fast, careful)


def assert_same_table(fast, careful):
    assert (fast.lines.tolist(), fast.notes) == (careful.lines.tolist(), careful.notes)
    assert fast.blocks.tolist() == careful.blocks.tolist()
    for one, other in zip(fast.columns, careful.columns, strict=True):
        assert (one.kind, one.labels, one.fault) == (other.kind, other.labels, other.fault)
        np.testing.assert_array_equal(one.values, other.values)


@pytest.mark.parametrize("blank", ["", "\n", "\r\n\r\n", " \n", "{0}{0}\n"])
@pytest.mark.parametrize(("delimiter", "mark"), [",.", ";,", "\t,", " .", ",,"])
def test_blank_lines_and_decimal_commas_are_read_in_bulk(save, monkeypatch, delimiter, mark, blank):
    monkeypatch.setattr(delimited, "_BULK_CHARACTERS", 0)
    monkeypatch.setattr(bulk, "_BATCH_CELLS", 0)
    quote = '"{}"' if delimiter == mark else "{}"
    lines = [delimiter.join("aby") + "\n"]
    for row in range(900):
        first = "NA" if row == 700 else f"{row / 8}".replace(".", mark)
        label = ("v1.é", "on" if delimiter == "," else "a,b")[row % 2]
        lines.append(delimiter.join([quote.format(first), str(row % 7), label]) + "\n")
        lines += [blank.format(delimiter)] * (row % 100 == 99)
    path = save("".join(lines))
    fast, careful = read_table(path), read_table(path, keep_text=True)
    assert fast.columns[0].cells is None
    assert fast.columns[0].values[899] == 899 / 8
    assert_same_table(fast, careful)


def test_a_file_past_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 10)
    with pytest.raises(McutrainError, match="over 10 rows"):
        load_dataset(save(CLEAN))


@pytest.mark.parametrize(
    ("name", "target", "shape", "classes"),
    [
        ("sonar.csv", None, (208, 60), 2),
        ("banknote_authentication.csv", None, (1372, 4), 2),
        ("optdigits.tes", None, (1797, 64), 10),
        ("occupancy_datatest.txt", None, (2665, 5), 2),
        ("winequality-red.csv", None, (1599, 11), 6),
        ("pollution.csv", "pm2.5", (41757, 11), 0),
        ("gestures", None, (2380, 6), 2),
    ],
)
def test_published_tables_load_as_they_are(shared, name, target, shape, classes):
    dataset = load_dataset(shared / "data" / name, target)
    assert (dataset.readings.shape, len(dataset.classes)) == (shape, classes)


def test_one_foreign_name_in_a_utf8_file_is_not_read_as_windows_1252(tmp_path):
    marks = ("</script>{{ 7*7 }}", "<img src=x>", "_$\\no$ &lt;")
    text = "\n".join(["a,風,state", *(f"{n}.25,{marks[n % 3]},{marks[0]}" for n in range(90))])
    (tmp_path / "rows.csv").write_bytes(text.encode())
    assert reading.read_text(tmp_path / "rows.csv") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("rows", [2, 90])
def test_text_dense_in_symbols_is_read_in_each_encoding(tmp_path, encoding, rows):
    text = "—,é\n" + "0.1398,été\n0.34,<img src=x>\n0.5,</script>{{ 7*7 }}\n" * rows
    (tmp_path / "rows.csv").write_bytes((text + "\0" * 512).encode(encoding))
    assert reading.read_text(tmp_path / "rows.csv") == text


def test_short_foreign_labels_in_a_utf8_file_are_not_read_as_windows_1252(tmp_path):
    text = "a,Δ,label\n" + "".join(f"{n / 7},mid,{'猫yz'[n % 3]}\n" for n in range(80))
    (tmp_path / "rows.csv").write_bytes(text.encode())
    assert reading.read_text(tmp_path / "rows.csv") == text


@pytest.mark.parametrize(
    ("header", "target"),
    [
        ("label,a,b,c", "label"),
        ("Class,a,b,c", "Class"),
        ("a,b,Label,c", "Label"),
        ("a,b,class,c", "c"),
        ("a,target,b,c", "c"),
        ("label,a,b,target", "target"),
    ],
)
def test_a_column_that_is_named_as_the_labels_need_not_be_the_last(header, target, save):
    rows = "".join(f"{n % 3},{n % 4},{'xy'[n % 2]},{n * n / 7}\n" for n in range(30))
    assert load_dataset(save(f"{header}\n{rows}")).targets == (target,)
