"""ARFF, JSON, CBOR and phone apps' exports give the numbers that they hold."""

import json

import cbor2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mcutrain
from mcutrain import McutrainError, load_dataset
from mcutrain.data.tables.reading import read_table
from tests.data import exports
from tests.data.exports import FILES, START_S, columns_of, lines, readings, save, stamp

each_shape = pytest.mark.parametrize(
    ("names", "rows"), [(("peak heat", "soak"), 21), (("u", "v", "w, dry", "mass"), 240)]
)


def test_an_arff_file_has_its_names_from_its_attributes():
    dataset = load_dataset(FILES / "arff.arff")
    assert [feature.name for feature in dataset.features] == ["size", "mass", "sugar"]
    assert (len(dataset), dataset.classes) == (40, ("green", "ripe"))


@each_shape
def test_arff_quotes_names_and_labels(tmp_path, names, rows):
    values, labels = readings(0, rows, len(names)), ["matt, dark", "gloss", "6f"] * (rows // 3)
    dataset = load_dataset(save(tmp_path / "kiln.txt", exports.arff(names, values, labels)))
    assert tuple(feature.name for feature in dataset.features) == names
    assert_array_equal(dataset.readings, values)
    assert [dataset.classes[answer] for answer in dataset.answers] == labels


def test_arff_rows_may_be_sparse_dated_weighted_and_incomplete(tmp_path):
    text = (
        '@relation r\n@attribute at date "yyyy-MM-dd HH:mm"\n@attribute n integer\n'
        "@attribute dose {0.5,1.5}\n@data\n"
        '"2032-02-27 22:40",?,1.5,{3}\n{0 "2032-02-27 22:41", 1 7}\n{0 "2032-02-27 22:42", 2 1.5}\n'
    )
    at, count, dose = read_table(save(tmp_path / "r.arff", text)).columns
    assert_array_equal(at.values - START_S, [0, 60, 120])
    assert_array_equal(count.values, [np.nan, 7, 0])
    assert (dose.labels, dose.values.tolist()) == (("0.5", "1.5"), [1, 0, 1])


@each_shape
@pytest.mark.parametrize(("suffix", "encode"), [(".json", json.dumps), (".cbor", cbor2.dumps)])
def test_an_edge_impulse_recording_has_a_clock_from_its_interval(
    tmp_path, names, rows, suffix, encode
):
    values = readings(1, rows, len(names))
    path = save(tmp_path / f"wave{suffix}", encode(exports.edge_impulse(names, values, 12.5)))
    table = read_table(path)
    assert_array_equal(columns_of(table, names), values)
    assert table.columns[0].kind == "time"
    assert np.diff(table.columns[0].values) == pytest.approx(0.0125)


def test_thingspeaks_fields_go_by_their_titles_and_by_their_numbers(tmp_path):
    values = readings(2, 30, 2)
    path = save(tmp_path / "feeds.json", json.dumps(exports.thingspeak(["Soil", "Air"], values)))
    for target in ("Soil", "field1"):
        dataset = load_dataset(path, target)
        assert [feature.name for feature in dataset.features] == ["Air"]
        assert_array_equal(dataset.answers[:, 0], values[:, 0])


def test_thingspeaks_csv_ends_in_empty_columns_and_may_break_a_line_in_a_cell(tmp_path):
    values = readings(3, 30, 2)
    header = "created_at,entry_id,field1,field2,latitude,longitude,elevation,status\n"
    body = lines(
        [stamp(15 * n, "%Y-%m-%d %H:%M:%S UTC"), n + 8, a, f'"{b}\r\n\r\n"', "", "", "", ""]
        for n, (a, b) in enumerate(values)
    )
    dataset = load_dataset(save(tmp_path / "feeds.csv", header + body))
    assert_array_equal(np.hstack([dataset.readings, dataset.answers]), values)


def test_an_adafruit_io_feed_is_one_series(tmp_path):
    values = readings(4, 30, 1)[:, 0]
    names = ["id", "value", "feed_id", "created_at", "lat", "lon", "ele"]
    rows = [
        [f"0F0K{n}Z", value, 1785, stamp(30 * n, "%Y-%m-%d %H:%M:%S UTC"), "", "", ""]
        for n, value in enumerate(values.tolist())
    ]
    records = [dict(zip(names, row, strict=True)) for row in rows]
    for name, text in {"a.csv": lines([names, *rows]), "a.json": json.dumps(records)}.items():
        table = read_table(save(tmp_path / name, text))
        assert_array_equal(table.column("value").values, values)
        assert_array_equal(table.column("created_at").values, START_S + 30 * np.arange(30))


VALUES = readings(5, 12, 2)
RECORDS = [{"a": a, "b": b} for a, b in VALUES.tolist()]
COLUMNS = dict(zip("ab", VALUES.T.tolist(), strict=True))
DOCUMENTS = {
    "records": (RECORDS, "ab"),
    "records within": ({"tags": [{"k": 1}], "result": {"rows": RECORDS}}, "ab"),
    "nested": ([{"imu": record} for record in RECORDS], ["imu.a", "imu.b"]),
    "columns": ({"units": {"a": "C"}, "hourly": COLUMNS}, "ab"),
    "pandas": ({name: dict(enumerate(each)) for name, each in COLUMNS.items()}, "ab"),
    "names and rows": ({"columns": ["a", "b"], "data": VALUES.tolist()}, "ab"),
    "rows": (VALUES.tolist(), "12"),
    "Firebase": ({"log": {f"-Nx{n}": record for n, record in enumerate(RECORDS)}}, "ab"),
}


@pytest.mark.parametrize("kind", DOCUMENTS)
@pytest.mark.parametrize("indent", [None, 2])
def test_the_table_in_a_json_document_is_found(tmp_path, kind, indent):
    document, names = DOCUMENTS[kind]
    table = read_table(save(tmp_path / "log.json", json.dumps(document, indent=indent)))
    assert_array_equal(columns_of(table, names), VALUES)


def test_nested_objects_may_come_one_on_each_line(tmp_path):
    text = "".join(json.dumps({"imu": record, "ok": True}) + "\n" for record in RECORDS)
    table = read_table(save(tmp_path / "log.jsonl", text))
    assert_array_equal(columns_of(table, ["imu.a", "imu.b"]), VALUES)


def test_objects_on_lines_may_lack_keys_and_be_parted_into_takes(tmp_path):
    text = '{"a": 1, "b": "2"}\n{"b": 3}\n\n\n{"b": 5, "a": 4}\n{"a": 6, "b": null}\n'
    table = read_table(save(tmp_path / "log.jsonl", text))
    assert_array_equal(columns_of(table, "ab"), [[1, 2], [np.nan, 3], [4, 5], [6, np.nan]])
    assert table.blocks.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '[\n{"a": 1},\n{"a": }]', "line 3: bad JSON"),
        ("a.json", '{\n"name": "x"\n}', "holds no list of records"),
        ("a.json", '{"format": "m", "program": [{"a": 1}]}', "is a model, where data is needed"),
        ("a.json", "[[1, 2], [3]]", "row 2: the table has 2 columns, and this row has 1"),
        ("a.json", json.dumps(exports.edge_impulse("xyz", VALUES, 10)), "3 sensors, and 2 values"),
        ("a.cbor", cbor2.dumps([1]), "no Edge Impulse recording"),
        ("a.arff", "@relation r\n@attribute a real\n1\n", "line 3: ARFF has @attribute"),
        ("a.arff", "@relation r\n@attribute a real\n@data\n1\n2,3\n", "line 5: the table has 1"),
        ("a.xlsx", "a,b\n1,2\n", "not a workbook"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(McutrainError, match=message):
        read_table(save(tmp_path / name, content))


def saved_export(path, files, zipped):
    if zipped:
        return save(path.with_suffix(".zip"), exports.zipped(files))
    for name, content in files.items():
        save(path / name, content)
    return path


@pytest.mark.parametrize("zipped", [False, True])
def test_edge_impulses_export_trains_on_its_recordings(tmp_path, zipped):
    files = {path.name: path.read_bytes() for path in (FILES / "json-recordings").iterdir()}
    model = mcutrain.train(saved_export(tmp_path / "export", files, zipped), steps=5)
    assert (model.classes, model.window, model.sample_period) == (("drop", "lift"), 10, 0.02)


@pytest.mark.parametrize(
    ("names", "rows", "interval_ms", "zipped"), [("xyz", 24, 16, True), ("pq", 40, 2.5, False)]
)
def test_the_labels_file_of_an_export_gives_its_classes_and_its_test(
    tmp_path, names, rows, interval_ms, zipped
):
    samples = {
        f"{part}/take.{n}q7.ingestion-5f.json": (("tap", "twist", "idle")[n % 3], part)
        for n, part in enumerate(["training"] * 12 + ["testing"] * 3)
    }
    files = {
        path: json.dumps(exports.edge_impulse(names, readings(n, rows, len(names)), interval_ms))
        for n, path in enumerate(samples)
    }
    files |= {"info.labels": exports.labels_file(samples), "README.txt": "Exported dataset"}
    model = mcutrain.train(saved_export(tmp_path / "export", files, zipped), steps=5)
    assert (model.classes, model.window) == (("idle", "tap", "twist"), rows)
    assert [feature.name for feature in model.features] == list(names)
    assert model.sample_period == pytest.approx(interval_ms / 1_000)
    assert model.scores["rows"] == 3


def sensor_logger(values):
    def sensor(columns, delay):
        body = (
            [1_900_000_000 * 10**9 + n * 10**7, n / 100 + delay, *row]
            for n, row in enumerate(columns)
        )
        return lines([["time", "seconds_elapsed", *"zyx"], *body])

    return {
        "Accelerometer.csv": sensor(values[:, :3], 0),
        "AccelerometerUncalibrated.csv": sensor(values[:, :3], 0),
        "Gyroscope.csv": sensor(values[:, 3:], 0.002),
        "Annotation.csv": "",
        "Metadata.csv": "version,device name\n3,phone\n",
    }


def phyphox(values):
    def sensor(columns):
        body = ([f"{cell:.9E}" for cell in (n / 100, *row)] for n, row in enumerate(columns))
        return lines([['"Time (s)"', *"zyx"], *body])

    return {
        "Accelerometer.csv": sensor(values[:, :3]),
        "Gyroscope.csv": sensor(values[:, 3:]),
        "meta/device.csv": '"property","value"\n"version","1.1.16"\n',
        "meta/time.csv": '"event","experiment time"\n"START",0.0\n"PAUSE",0.4\n',
    }


@pytest.mark.parametrize("app", [sensor_logger, phyphox])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_phone_apps_files_are_the_sensors_of_one_recording(tmp_path, app, zipped):
    values = readings(6, 40, 6)
    dataset = load_dataset(saved_export(tmp_path / "walk", app(values), zipped))
    names = [f"{name} {axis}" for name in ("Accelerometer", "Gyroscope") for axis in "zyx"]
    assert [*(feature.name for feature in dataset.features), *dataset.targets] == names
    assert_array_equal(np.hstack([dataset.readings, dataset.answers]), values)


def test_physics_toolbox_may_write_decimal_commas_and_a_clock_with_milliseconds(tmp_path):
    values = readings(7, 40, 2) - 60
    body = lines(([f"14:03:0{n // 10}:{n % 10}00", *it, ""] for n, it in enumerate(values)), ";")
    text = "\ntime;gFx;gFy;\n" + body.replace(".", ",").replace("-", "\N{MINUS SIGN}")
    table = read_table(save(tmp_path / "sensor.csv", text))
    assert_array_equal(columns_of(table, ["gFx", "gFy"]), values)
    assert np.diff(table.column("time").values) == pytest.approx(0.1)
