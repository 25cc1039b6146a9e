"""Tables in JSON and CBOR, as web services and apps export them: the largest list of records."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mcutrain.data.tables import serial_log
from mcutrain.data.tables.delimited import lines_of
from mcutrain.data.tables.formats import edge_impulse
from mcutrain.data.tables.gathering import MOST_GARBLED, left_out_note
from mcutrain.data.tables.grid import Grid, packed, to_table
from mcutrain.data.tables.table import Table, check_size
from mcutrain.errors import McutrainError, counted
from mcutrain.model.columns import numbered

_START = re.compile(r"(\s*+(```|//).*+)*+\s*+(?=[{\[])")  # a pasted answer may have a fence
_SAMPLED_CHARACTERS = 20_000
_DEEPEST = 6  # levels of nesting that are searched for a table, and spelled out within a record
_FEWEST_KEYED_RECORDS = 3


def read_json(source: str, text: str, keep_text: bool) -> Table | None:
    """The table in a document, or in one on each line. None if this is text of another kind."""
    start = _START.match(text)
    if start is None:
        return None
    text = "\n" * start[0].count("\n") + text[start.end() :].rstrip().removesuffix("```")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or not source.lower().endswith(".json"):
            return _read_lines(source, text)
        raise McutrainError(
            f"{source}, line {error.lineno}: bad JSON. {error.msg.removesuffix(' at')} at "
            f"character {error.colno:,}. Correct it, or export the file again."
        ) from error
    except (ValueError, RecursionError) as error:
        raise McutrainError(
            f"{source} has too long a number or too deep a nesting. Export it again."
        ) from error
    table = _table_in(source, document, keep_text)
    if table is None and "\n" in text.strip():
        raise McutrainError(f"{source} holds no list of records, rows or readings.")
    return table


def read_cbor(source: str, content: bytes, keep_text: bool) -> Table:
    """The table in a CBOR document."""
    import cbor2

    try:
        document = cbor2.loads(content)
    except (cbor2.CBORError, ValueError) as error:
        raise McutrainError(
            f"{source} is not CBOR that can be read: {error}. Export it again."
        ) from error
    if not edge_impulse.is_recording(document):
        raise McutrainError(f"{source} is no Edge Impulse recording. Save it as JSON or CSV.")
    return edge_impulse.read(source, document, keep_text)


def _table_in(source: str, document: Any, keep_text: bool) -> Table | None:
    if edge_impulse.is_recording(document):
        return edge_impulse.read(source, document, keep_text)
    if isinstance(document, dict) and {"format", "program"} <= document.keys():
        raise McutrainError(f"{source} is a model, where data is needed.")
    rows = max(_lists_of_rows(document), key=len, default=None)
    if not rows:
        return None
    table = to_table(source, _grid(source, rows))
    channel = document.get("channel") if isinstance(document, dict) else None
    return _with_titles(table, channel) if isinstance(channel, dict) else table


def _lists_of_rows(node: Any, depth: int = 0) -> Iterator[list[Any]]:
    """Each way in which a part of a document is a table, as a list of objects or of lists."""
    if depth > _DEEPEST or not isinstance(node, dict | list) or not node:
        return
    members = list(node.values()) if isinstance(node, dict) else node
    if isinstance(node, dict):
        yield from _tables_in_object(node)
    elif _all_are(dict, members) or (_all_are(list, members) and all(map(_is_flat, members))):
        yield members
        if len(members) > 1:
            return
    elif _all_are(list, members) and all(_all_are(dict, each) for each in members):
        yield [record for each in members for record in each]  # Home Assistant's history
    for member in members:
        yield from _lists_of_rows(member, depth + 1)


def _tables_in_object(node: dict[str, Any]) -> Iterator[list[Any]]:
    names, rows = node.get("columns"), node.get("data", node.get("values"))
    if isinstance(names, list) and isinstance(rows, list) and _all_are(list, rows):
        yield [dict(zip(map(str, names), row, strict=False)) for row in rows]
    columns = {name: each for name, each in node.items() if isinstance(each, list) and each}
    if len(set(map(len, columns.values()))) == 1 and all(map(_is_flat, columns.values())):
        yield [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    members = list(node.values())
    if not _all_are(dict, members):
        return
    if members[0] and all(map(str.isdecimal, members[0])):  # pandas: each column by row number
        yield [{name: each.get(row) for name, each in node.items()} for row in members[0]]
    elif len(members) >= _FEWEST_KEYED_RECORDS:  # Firebase: each record under a key of its own
        yield [{"key": key, **record} for key, record in node.items()]


def _all_are(kind: type, members: list[Any]) -> bool:
    return all(isinstance(member, kind) for member in members)


def _is_flat(members: list[Any]) -> bool:
    return not any(isinstance(member, dict | list) for member in members)


def _grid(source: str, rows: list[Any]) -> Grid:
    named = isinstance(rows[0], dict)
    if not named:
        for number, row in enumerate(rows, 1):
            if len(row) != len(rows[0]):
                raise McutrainError(
                    f"{source}, row {number}: the table has {counted(len(rows[0]), 'column')}, "
                    f"and this row has {len(row)}. Correct or delete it."
                )
    records = [dict(_cells("", row, 0)) for row in rows]
    names = tuple(dict.fromkeys(name for record in records for name in record))
    check_size(source, len(records), len(names))
    cells = packed(source, [[record.get(name, "") for name in names] for record in records])
    return Grid(names if named else numbered(len(names)), cells, named=named, decimal=".")


def _cells(name: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    """`{"acc": {"x": 1}}` has the cell "acc.x", and `{"acc": [1]}` the cell "acc.1"."""
    if not isinstance(value, dict | list):
        text = json.dumps(value) if isinstance(value, bool) else str(value)
        yield _encodable(name), "" if value is None else _encodable(text)
    elif depth < _DEEPEST:
        for key, member in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _cells(f"{name}.{key}" if name else str(key), member, depth + 1)


def _encodable(text: str) -> str:
    """JSON can spell half of a character."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _with_titles(table: Table, channel: dict[str, Any]) -> Table:
    """ThingSpeak's `field1` and so on take the names that the channel gives them."""
    columns = []
    for column in table.columns:
        title = channel.get(column.name) if column.name.startswith("field") else None
        if isinstance(title, str) and title.strip() and list(channel.values()).count(title) == 1:
            column = replace(column, name=_encodable(title.strip()), alias=column.name)
        columns.append(column)
    return replace(table, columns=tuple(columns))


def _read_lines(source: str, text: str) -> Table | None:
    """An object on each line. Flat ones among many messages are left to be read as a serial log,
    and so are those with lists, whose members it numbers by their place on the line."""
    first = text[:_SAMPLED_CHARACTERS].lstrip().partition("\n")[0]
    is_flat = bool(serial_log.fields_of(first))
    if not first.startswith('{"') or (is_flat and "[" in first):
        return None
    records, lines, garbled, blocks = [], [], [], [0]
    for number, line in enumerate(lines_of(text), 1):
        try:
            record = json.loads(line.rstrip().removesuffix(","))
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            records.append(record)
            lines.append(number)
            blocks.append(blocks[-1])
        elif line.strip():
            garbled.append(number)
        else:
            blocks[-1] = blocks[-2] + 1 if records else 0
    if len(garbled) > MOST_GARBLED * (len(garbled) + len(lines)):
        if is_flat:
            return None
        raise McutrainError(
            f"{source}, line {garbled[0]}: this is no JSON object. Correct or delete it."
        )
    grid = _grid(source, records)
    notes = tuple(left_out_note(garbled))
    return to_table(
        source, replace(grid, lines=np.array(lines), blocks=np.array(blocks[:-1]), notes=notes)
    )
