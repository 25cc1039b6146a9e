"""A log copied from a serial monitor gives the same rows as a clean table."""

import pytest

from mcutrain import McutrainError, load_dataset
from mcutrain.data.tables import delimited
from mcutrain.data.tables.reading import read_table

ROWS = [(n / 4 - 3 + n % 2 * 20, 40 + n * n % 17) for n in range(60)]
STAMP = "12:01:{n:02}.345 -> "
NAMED = {
    "plotter": "temp:{0},hum:{1}",
    "plotter with tabs": "temp:{0}\thum:{1}\t",
    "plotter with spaces": "temp:{0} hum:{1}",
    "stamped plotter": STAMP + "temp:{0}, hum:{1}",
    "units": "temp: {0}°C  hum: {1}%",
    "units after a space": "temp = {0} *C | hum = {1} %",
    "a line for each sensor": "temp = {0} *C\nhum = {1} %\n",
    "teleplot": ">temp:{0}\n>hum:{1}",
    "JSON lines": '{{"temp": {0}, "hum": {1}}}',
    "a dict": "{{'temp': {0}, 'hum': {1}}}",
    "hexadecimal": "temp={0} hum={1:#x}",
}
BARE = {
    "Arduino IDE": STAMP + "{0},{1}",
    "PlatformIO": "12:01:{n:02}.345 > {0} {1}",
    "minicom": "[2026-03-01 12:01:{n:02}.345] {0};{1}",
    "a tuple": "({0}, {1})",
    "a list": "[{0}, {1}]",
    "a sensor's name first": "Accel: x={0} | Gyro: x={1}",
    "a JSON array": '{{"acc": [{0}, {1}]}}',
    "one name for all": "accel: {0}, {1}",
}


def lines_of(form):
    return [form.format(*row, n=n) for n, row in enumerate(ROWS)]


def save(path, lines, ending="\r\n"):
    path.write_text("".join(line + ending for line in lines), "utf-8", newline="")
    return path


def rows_of(table):
    return list(zip(*(table.values(column).tolist() for column in table.columns), strict=True))


@pytest.mark.parametrize("bulk", [False, True])
@pytest.mark.parametrize("kind", [*NAMED, *BARE])
def test_each_way_of_printing_gives_the_same_rows(tmp_path, monkeypatch, kind, bulk):
    if bulk:
        monkeypatch.setattr(delimited, "_BULK_CHARACTERS", 0)
        monkeypatch.setattr(delimited, "_BULK_HEAD_LINES", 20)
    table = read_table(save(tmp_path / "log.txt", lines_of({**NAMED, **BARE}[kind])))
    assert rows_of(table) == ROWS
    if kind in NAMED:
        assert [column.name for column in table.columns] == ["temp", "hum"]


@pytest.mark.parametrize("form", ["temp:{0},hum:{1}", "{0},{1}", STAMP + "{0},{1}"])
def test_messages_among_the_readings_are_left_out_and_named(tmp_path, form):
    lines = lines_of(form)
    lines[40:40] = ["Failed to read from the sensor!", "ets Jun  8 2016 00:22:57"]
    table = read_table(save(tmp_path / "log.txt", lines))
    assert rows_of(table) == ROWS
    assert "Lines that are not readings, left out: 41, 42." in table.sentences


def test_a_log_may_start_and_end_in_the_middle_of_a_line(tmp_path):
    lines = ["um:41", *lines_of("temp:{0},hum:{1}"), "temp:2"]
    assert rows_of(read_table(save(tmp_path / "log.txt", lines))) == ROWS


def test_a_stamped_header_names_the_columns_of_each_class(tmp_path):
    for minute, label in enumerate(("idle", "punch")):
        lines = [f"12:0{minute}:00.001 -> aX,aY", *lines_of(STAMP + "{0},{1}")]
        save(tmp_path / f"{label}.txt", lines)
    dataset = load_dataset(tmp_path)
    assert [feature.name for feature in dataset.features] == ["aX", "aY"]
    assert dataset.classes == ("idle", "punch")


def test_labels_and_decimal_commas_survive(tmp_path):
    lines = [f"temp: {t}; state: {'on' if h % 2 else 'off'}".replace(".", ",") for t, h in ROWS]
    dataset = load_dataset(save(tmp_path / "log.txt", lines))
    assert dataset.readings[:, 0].tolist() == [temp for temp, _ in ROWS]
    assert dataset.classes == ("off", "on")


def test_a_bad_reading_is_reported_at_its_own_line(tmp_path):
    lines = ["Ready", *lines_of("temp:{0},hum:{1}")]
    lines[30] = "temp:ovf,hum:41"
    with pytest.raises(McutrainError, match='line 31, column "temp": "ovf" is not a number'):
        load_dataset(save(tmp_path / "log.txt", lines))


def test_readings_whose_units_change_are_refused(tmp_path):
    lines = lines_of("echo: {0} ms")[:45] + lines_of("echo: {0} s")[45:]
    with pytest.raises(McutrainError, match="line 46: from here on, 15 lines do not fit"):
        read_table(save(tmp_path / "log.txt", lines))


@pytest.mark.parametrize(
    "form",
    [
        "{n}00,temp:{0},hum:{1},idle",
        "idle,temp:{0},{1}",
        "I ({n}30) sensor: temp={0} hum={1}",
        "2026-03-01 12:01:{n:02} temp={0} hum={1}",
    ],
)
def test_named_readings_among_other_words_are_numbers(tmp_path, form):
    table = read_table(save(tmp_path / "log.txt", ["Ready", *lines_of(form)]))
    numbers = [column.values.tolist() for column in table.columns if column.kind == "number"]
    assert list(zip(*numbers[-2:], strict=True)) == ROWS


def test_named_readings_under_a_header_never_become_categories(tmp_path):
    with pytest.raises(McutrainError, match=r'"t:-3\.0" is not a number'):
        load_dataset(save(tmp_path / "log.csv", ["temp,n,hum", *lines_of("t:{0},{n},{1}")]))


@pytest.mark.parametrize(
    "cell", ["tried: 2 or 3 times", "node:{1}", "ab:12:cd:{1}", "12:01:{n:02}", "C:\\logs\\{1}"]
)
def test_a_colon_in_a_cell_does_not_make_a_table_a_log(tmp_path, cell):
    table = read_table(save(tmp_path / "log.csv", ["id,temp,hum", *lines_of(cell + ",{0},{1}")]))
    assert [column.name for column in table.columns] == ["id", "temp", "hum"]
