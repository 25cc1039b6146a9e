"""Continuing one integer program with another, so that any family can learn from windows."""

from collections.abc import Sequence
from typing import Any

from mcutrain.model.columns import Feature, numbered
from mcutrain.program.graph import Program
from mcutrain.program.operations import Ints, Value


def whole_number_features(rows: Ints) -> tuple[Feature, ...]:
    """Columns for a table of integers that a model is to take exactly as they are."""
    ends = zip(rows.min(axis=0).tolist(), rows.max(axis=0).tolist(), strict=True)
    names = numbered(rows.shape[1])
    return tuple(Feature(name, 0, low, high) for name, (low, high) in zip(names, ends, strict=True))


def graft(program: Program, source: Value) -> Value:
    """The output of `program`, with `source` in the place of its raw input."""
    copies = {program.input: source}

    def copied(argument: Any) -> Any:
        if isinstance(argument, Sequence) and isinstance(argument[0], Value):
            return [copies[part] for part in argument]
        return copies[argument] if isinstance(argument, Value) else argument

    for step in program.steps:
        arguments = step.arguments
        # Only a raw input can be missing, so the device need not look.
        arguments.pop("missing", None)
        copies[step] = type(step)(**{name: copied(each) for name, each in arguments.items()})
    return copies[program.output]
