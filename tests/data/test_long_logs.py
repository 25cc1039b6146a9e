"""A log with one sensor a row gives a column for each sensor, and a labelled log stays as it is."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mcutrain
from mcutrain import McutrainError
from mcutrain.data.tables import delimited
from mcutrain.data.tables.reading import read_table
from tests.data.exports import (
    FILES,
    START_S,
    columns_of,
    home_assistant,
    lines,
    readings,
    save,
    stamp,
)

SENSORS = ("tank/level", "tank/heat", "pump/amps")
LAYOUTS = {
    "MQTT": ("time,topic,payload", "{at},{name},{value}"),
    "read in turn": ("millis,sensor,value,unit", "{ms},{name},{value},u{sensor}"),
    "the sensor last": ("timestamp,reading,sensor_id", "{at},{value},{name}"),
    "other words": ("Zeit,Fühler,Wert", "{at},{name},{value}"),
    "no header": (None, "{ms},{name},{value}"),
    "no clock": ("sensor,value", "{name},{value}"),
    "InfluxDB": (",result,table,_time,_value,_field", ",_result,{sensor},{at},{value},{name}"),
    "Adafruit IO": ("id,value,feed_key,created_at,lat", "0F{ms}X,{value},{name},{at},"),
}


def long_log(layout, values, by_sensor=False):
    header, row = LAYOUTS[layout]
    places = sorted(np.ndindex(values.shape), key=lambda it: it[::-1] if by_sensor else it)
    rows = [
        row.format(
            at=stamp(30 * n), ms=500 * n + 7 * s, sensor=s, name=SENSORS[s], value=values[n, s]
        )
        for n, s in places
    ]
    return "\n".join([header, *rows] if header else rows) + "\n"


def test_two_sensors_become_two_channels():
    model = mcutrain.train(FILES / "long-format.csv", window=4, steps=5)
    assert [each.name for each in model.features] == ["sensor.loft_heat", "sensor.loft_damp"]
    table = read_table(FILES / "long-format.csv")
    assert columns_of(table, ["sensor.loft_heat", "sensor.loft_damp"])[1].tolist() == [18.7, 67.9]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(25, 2), (300, 3)])
def test_each_sensor_becomes_a_column(tmp_path, monkeypatch, layout, shape):
    monkeypatch.setattr(delimited, "_BULK_CHARACTERS", 0)
    values = readings(0, *shape)
    table = read_table(save(tmp_path / "log.csv", long_log(layout, values)))
    assert tuple(each.name for each in table.columns[-shape[1] :]) == SENSORS[: shape[1]]
    assert_array_equal(columns_of(table, SENSORS[: shape[1]]), values)


@pytest.mark.parametrize("layout", ["MQTT", "other words", "Adafruit IO"])
def test_the_sensors_may_follow_each_other(tmp_path, layout):
    values = readings(1, 40, 3)
    table = read_table(save(tmp_path / "log.csv", long_log(layout, values, by_sensor=True)))
    assert_array_equal(columns_of(table, SENSORS), values)


def test_a_slow_sensor_is_held_and_a_missed_turn_is_missing(tmp_path):
    rows = [[10 * n, "fast", n + 0.5] for n in range(30)]
    rows += [[10 * n + 2, "equal", n + 0.25] for n in range(30) if n != 7]
    rows += [[50 * n + 1, "slow", n + 0.75] for n in range(6)]
    table = read_table(save(tmp_path / "log.csv", lines([["t", "sensor", "value"], *sorted(rows)])))
    assert_array_equal(table.column("slow").values, np.arange(30) // 5 + 0.75)
    equal = np.arange(30) + 0.25
    equal[7] = np.nan
    assert_array_equal(table.column("equal").values, equal)


def test_each_axis_of_each_sensor_becomes_a_column_and_the_label_stays(tmp_path):
    values = readings(2, 30, 4)
    rows = [
        [n / 50, name, *values[n, at : at + 2], "sit" if n < 12 else "walk"]
        for n in range(30)
        for name, at in (("acc", 0), ("gyro", 2))
    ]
    path = save(tmp_path / "log.csv", lines([["time", "sensor", "x", "y", "activity"], *rows]))
    table = read_table(path)
    assert_array_equal(columns_of(table, ["acc x", "acc y", "gyro x", "gyro y"]), values)
    assert table.columns[-1].values.tolist() == [0] * 12 + [1] * 18


STATES = {
    "sensor.heat": [(0, 20.5), (55, 21), (125, "unavailable"), (182, 19), (235, 18.5), (300, 18)],
    "binary_sensor.door": [(-5, "off"), (70, "on"), (170, "unknown"), (230, "off")],
}


def as_history(states):
    return json.dumps(
        [
            [{"entity_id": name, "state": str(it), "last_changed": stamp(at)} for at, it in changes]
            for name, changes in states.items()
        ]
    )


@pytest.mark.parametrize("export", [home_assistant, as_history])
def test_home_assistants_states_hold_until_they_change(tmp_path, export):
    clock, heat, door = read_table(save(tmp_path / "history", export(STATES))).columns
    assert_array_equal(clock.values, START_S + 60 * np.arange(6))
    assert_array_equal(heat.values, [20.5, 21, 21, np.nan, 18.5, 18])
    assert door.labels == ("off", "on")
    assert_array_equal(door.values, [0, 0, 1, np.nan, 0, 0])


def test_a_bad_reading_is_reported_at_its_own_line(tmp_path):
    text = long_log("MQTT", readings(3, 20, 2)).splitlines()
    text[8] = text[8].rpartition(",")[0] + ",ovf"
    with pytest.raises(McutrainError, match='line 9, column "tank/heat": "ovf" is not a number'):
        mcutrain.load_dataset(save(tmp_path / "log.csv", "\n".join(text)))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,value,state", lambda n, v: [stamp(n), v, "abc"[n % 3]]),
        ("time,activity,value", lambda n, v: [stamp(n), "abc"[n // 20], v]),
        ("gesture,t,value", lambda n, v: ["abc"[n // 20], n % 20, v]),
        ("time,label,value", lambda n, v: [stamp(n), "abc"[n % 3], v]),
        ("date,weather,temp", lambda n, v: [stamp(n // 9 * 86_400), "ab"[int(v) % 2], v]),
        ("time,sensor,temp,hum", lambda n, v: [stamp(n // 2), "ab"[n % 2], v, v * 2]),
        ("time,sensor,value", lambda n, v: [stamp(n), n % 3, v]),
        ("x,y,sensor", lambda n, v: [v, v * 2, "abc"[n // 20]]),
    ],
)
def test_a_table_that_only_has_the_shape_of_a_long_log_stays(tmp_path, header, row):
    body = lines(row(n, value) for n, value in enumerate(readings(4, 60, 1)[:, 0]))
    table = read_table(save(tmp_path / "log.csv", f"{header}\n{body}"))
    assert ([each.name for each in table.columns], len(table)) == (header.split(","), 60)
