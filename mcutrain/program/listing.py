"""A program as JSON: a list of values, each naming earlier ones by their place in the list."""

import hashlib
import json
from typing import Any

import numpy as np

from mcutrain.program.graph import Program, Stream
from mcutrain.program.operations import OPERATIONS, State, Value
from mcutrain.program.operations.value import require, whole

MAX_VALUES = 10_000
MAX_ELEMENTS = 2**24


def to_json(program: Program, labels: bool = True) -> dict[str, Any]:
    """The `program` member of a model file. Without `labels`, it is what the hash covers."""
    values = [program.input, *program.steps]
    if program.push:
        values += [program.push.parameter, *program.push.steps]
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}

    def spell(item: object) -> object:
        if isinstance(item, Value):
            return places[item]
        if isinstance(item, tuple | list):
            return [spell(each) for each in item]
        return item.tolist() if isinstance(item, np.ndarray) else item

    def entry(value: Value) -> dict[str, object]:
        members = {"operation": value.operation} | value.arguments
        if labels and value.label:
            members["label"] = value.label
        return {name: spell(each) for name, each in members.items()}

    listing: dict[str, Any] = {
        "values": [entry(value) for value in places],
        "scaled": places[program.scaled],
        "output": places[program.output],
    }
    if stream := program.stream:
        listing["stream"] = {
            "output": places[stream.output],
            "ready": places[stream.ready],
            "updates": spell(list(stream.updates.items())),
        }
        if len(program.blocks) > 1:
            listing["stream"] |= {
                "phase": stream.phase,
                "between": spell([*stream.between.items()]),
            }
    return listing


def from_json(listing: dict[str, Any]) -> Program:
    """The program again. Building each value checks it and proves its bounds anew."""
    require(len(listing["values"]) <= MAX_VALUES, f"it has over {MAX_VALUES:,} operations.")
    values: list[Value] = []

    def earlier(place: int) -> Value:
        return values[whole("an operand's place", place, 0, len(values) - 1)]

    elements = 0
    for entry in listing["values"]:
        arguments = dict(entry)
        operation, label = OPERATIONS[arguments.pop("operation")], arguments.pop("label", "")
        for name in operation.operand_names:
            given = arguments[name]
            arguments[name] = [*map(earlier, given)] if isinstance(given, list) else earlier(given)
        values.append(operation(**arguments).labelled(label))
        elements += values[-1].size
        require(elements <= MAX_ELEMENTS, f"its values hold over {MAX_ELEMENTS:,} numbers.")

    stream = None
    if push := listing.get("stream"):
        pairs = [(earlier(state), earlier(value)) for state, value in push["updates"]]
        updates = {state: value for state, value in pairs if isinstance(state, State)}
        phase, between = push.get("phase", 0), dict(push.get("between", ()))
        stream = Stream(earlier(push["output"]), earlier(push["ready"]), updates, phase, between)
    return Program(earlier(listing["scaled"]), earlier(listing["output"]), stream)


def digest(document: object) -> str:
    """The SHA-256 of a JSON document, whatever its layout and the order of its keys."""
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()
