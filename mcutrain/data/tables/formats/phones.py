"""A phone app's export: a folder or a zip that holds one recording, in a file for each sensor."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from mcutrain.data.tables.reading import table_from_bytes
from mcutrain.data.tables.sensors import Sensor, columns_at, taken
from mcutrain.data.tables.table import Column, Note, Table
from mcutrain.errors import McutrainError, listed

_PHYPHOX = "meta/device.csv"
_SENSOR_LOGGER = "Metadata.csv"
_SENSOR_LOGGER_CLOCKS = ("time", "seconds_elapsed")
_SENSOR_LOGGER_SENSORS = {"Accelerometer.csv", "Gyroscope.csv", "Annotation.csv", "Location.csv"}
_NO_SENSORS = (_SENSOR_LOGGER, "Annotation.csv", "StudyMetadata.csv")
_SLOWEST = 20  # times slower than the fastest: satellite fixes beside a gesture say nothing of it


def is_export(names: Collection[str]) -> bool:
    """Whether the paths of a folder's files, from that folder, are phyphox's or Sensor Logger's."""
    logged = _SENSOR_LOGGER in names and not _SENSOR_LOGGER_SENSORS.isdisjoint(names)
    return logged or _PHYPHOX in names


def recording_in(source: str, files: Mapping[str, bytes], keep_text: bool = False) -> Table:
    """The sensors side by side, at the times of the fastest. `files` go by their paths."""
    tables = {
        PurePosixPath(name).stem: table_from_bytes(f"{source}/{name}", content, keep_text)
        for name, content in sorted(files.items())
        # A sensor that never reported leaves a header, or nothing.
        if _is_sensor(name) and b"\n" in content.strip()
    }
    if not tables:
        raise McutrainError(f"{source} holds no sensor's readings.")
    most = max(map(len, tables.values()))
    slow = [name for name, table in tables.items() if _SLOWEST * len(table) < most]
    tables = {name: table for name, table in tables.items() if name not in slow}
    notes = [Note(f"Far slower sensors, left out: {listed(slow)}.")] if slow else []
    if len(tables) == 1:
        (table,) = tables.values()
        return replace(table, notes=(*table.notes, *notes))
    sensors = [_sensor(name, table) for name, table in tables.items()]
    fastest, sensor = max(zip(tables.values(), sensors, strict=True), key=lambda it: len(it[0]))
    rows = sensor.ordered_rows()
    if not len(rows):
        raise McutrainError(f"{fastest.source} has no times in its first column.")
    clock = taken(_clock(fastest), rows)
    note = Note(f"Joined the sensors {listed(list(tables))}, at the times of the fastest.")
    return Table(source, (clock, *columns_at(clock.values, sensors)), notes=(note, *notes))


def _is_sensor(name: str) -> bool:
    own = name.endswith(".csv") and "/" not in name and not name.startswith(".")
    return own and name not in _NO_SENSORS and not name.endswith("Uncalibrated.csv")


def _clock(table: Table) -> Column:
    return table.find("seconds_elapsed") or table.columns[0]


def _sensor(name: str, table: Table) -> Sensor:
    """Each has its own x, y and z, so its columns take its name."""
    clock = _clock(table)
    columns = [
        replace(column, name=f"{name} {column.name}", values=table.values(column))
        for column in table.columns
        if column is not clock and column.name not in _SENSOR_LOGGER_CLOCKS
    ]
    times = table.values(clock) if clock.kind != "text" else np.full(len(table), np.nan)
    return Sensor(times, columns)
