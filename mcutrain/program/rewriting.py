"""Making a new graph from an old one. Values never change, so the old graph stays valid."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from mcutrain.program.graph import Program, in_order
from mcutrain.program.operations import State, Value

Rule = Callable[[Value], Value | None]
"""Gives what is to stand for a value, whose operands are already rewritten, or None to keep it."""


def rewrite(program: Program, rule: Rule) -> Program:
    """The program after `rule` has seen each of its values once, sources first."""
    new = rewrite_values(program.results, rule)
    stream = program.stream
    if stream:
        updates = {_state(new[state]): new[value] for state, value in stream.updates.items()}
        stream = replace(
            stream, output=new[stream.output], ready=new[stream.ready], updates=updates
        )
    return Program(new[program.scaled], new[program.output], stream)


def rewrite_values(
    results: Iterable[Value], rule: Rule | None = None, given: Mapping[Value, Value] | None = None
) -> dict[Value, Value]:
    """What stands for each value that `results` are made from. `given` holds the first of these.

    A replacement takes over the label of the value that it replaces, unless it has its own.
    """
    new = dict(given or {})
    for value in in_order(results, *new):
        rebuilt = _with_operands(value, new)
        new[value] = (rule and rule(rebuilt)) or rebuilt
        if value.label and not new[value].label:
            new[value].labelled(value.label)
    return new


def _with_operands(value: Value, new: Mapping[Value, Value]) -> Value:
    operands = {
        name: new[old] if isinstance(old, Value) else tuple(new[part] for part in old)
        for name, old in value.operands.items()
    }
    return value if operands == value.operands else value.replace(**operands)


def _state(value: Value) -> State:
    assert isinstance(value, State), "a rule may only replace a state with a state"
    return value
