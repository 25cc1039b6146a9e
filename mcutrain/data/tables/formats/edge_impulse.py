"""Edge Impulse's data acquisition format, in JSON or CBOR, and the labels file of its exports."""

from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from mcutrain.data.tables.grid import TEXT
from mcutrain.data.tables.table import Column, Table, check_size
from mcutrain.errors import McutrainError, counted
from mcutrain.files import printable

LABELS_FILE = "info.labels"


class _Sensor(msgspec.Struct):
    name: str


class _Payload(msgspec.Struct):
    interval_ms: Annotated[float, msgspec.Meta(ge=0, le=1e12)]
    sensors: Annotated[list[_Sensor], msgspec.Meta(min_length=1)]
    values: Annotated[list[list[float | None] | float | None], msgspec.Meta(min_length=1)]


class _Stretch(msgspec.Struct, rename="camel"):
    start_index: int
    end_index: int
    label: str


class _Label(msgspec.Struct):
    label: str | None = None
    labels: list[_Stretch] = []


class _File(msgspec.Struct):
    path: str
    category: str = "training"
    label: _Label | None = None


class _Labels(msgspec.Struct):
    files: list[_File]


class Sample(NamedTuple):
    """What a labels file says of one recording. It has a `label`, or `stretches`, or neither."""

    label: str | None
    testing: bool
    stretches: tuple[tuple[range, str], ...] = ()


def is_recording(document: Any) -> bool:
    """Whether a decoded document is in this format."""
    payload = document.get("payload") if isinstance(document, dict) else None
    return isinstance(payload, dict) and "sensors" in payload


def read(source: str, document: Any, keep_text: bool = False) -> Table:
    """A column for each sensor, after a clock that counts seconds from the first reading."""
    try:
        payload = msgspec.convert(document["payload"], _Payload, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _damaged(source, "recording", error) from error
    count = len(payload.sensors)
    check_size(source, len(payload.values), count)
    rows = [row if isinstance(row, list) else [row] for row in payload.values]
    for number, row in enumerate(rows, 1):
        if len(row) != count:
            raise McutrainError(
                f"{source}, row {number}: the file has {counted(count, 'sensor')}, "
                f"and {counted(len(row), 'value')} in this row. Export it again."
            )
    readings = np.array(rows, np.float64).T
    columns = [
        Column(printable(sensor.name), "number", values)
        for sensor, values in zip(payload.sensors, readings, strict=True)
    ]
    if payload.interval_ms:
        seconds = np.arange(len(rows)) * payload.interval_ms / 1_000
        columns.insert(0, Column("timestamp", "time", seconds))
    if keep_text:
        columns = [replace(each, cells=each.values.astype(TEXT)) for each in columns]
    return Table(source, tuple(columns))


def labels_in(source: str, content: bytes) -> dict[str, Sample]:
    """What a labels file says, by each recording's path from the folder that the file is in."""
    try:
        files = msgspec.json.decode(content, type=_Labels).files
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _damaged(source, "labels file", error) from error
    samples = {}
    for file in files:
        label = file.label or _Label()
        stretches = ((range(it.start_index, it.end_index + 1), it.label) for it in label.labels)
        samples[file.path] = Sample(label.label, file.category == "testing", tuple(stretches))
    return samples


def _damaged(source: str, what: str, error: Exception) -> McutrainError:
    return McutrainError(f"{source} is a damaged Edge Impulse {what}: {error}. Export it again.")


def with_stretches(table: Table, sample: Sample) -> Table:
    """A recording that has several labels, with each row's in a last column named "label"."""
    labels = sorted({label for _, label in sample.stretches})
    codes = np.full(len(table), np.nan)
    for rows, label in sample.stretches:
        codes[max(rows.start, 0) : max(rows.stop, 0)] = labels.index(label)
    return replace(table, columns=(*table.columns, Column("label", "text", codes, tuple(labels))))
