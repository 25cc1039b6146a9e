"""Making a new graph from an old one. Values never change, so the old graph stays valid."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from mcutrain.program.graph import Program, in_order
from mcutrain.program.operations import State, Value

Rule = Callable[[Value], Value | None]
"""Gives what is to stand for a value, whose operands are already rewritten, or None to keep it."""
Builder = Callable[[Value, Mapping[Value, Value]], Value]
"""Gives what is to stand for an old value, given what stands for each value before it."""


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
    """What stands for each value that `results` are made from. `given` holds the first of these."""

    def build(old: Value, new: Mapping[Value, Value]) -> Value:
        rebuilt = with_new_operands(old, new)
        return (rule and rule(rebuilt)) or rebuilt

    return rebuild(results, build, given)


def rebuild(
    results: Iterable[Value], build: Builder, given: Mapping[Value, Value] | None = None
) -> dict[Value, Value]:
    """`rewrite_values` for a change of sizes, after which a value no longer fits its new operands.

    A value that is newly made takes over the label of the old one, unless it has its own.
    """
    new = dict(given or {})
    known = set(new.values())
    for old in in_order(results, *new):
        new[old] = value = build(old, new)
        if value not in known and not value.label:
            value.labelled(old.label)
        known.add(value)
    return new


def with_new_operands(value: Value, new: Mapping[Value, Value]) -> Value:
    """`value`, made from what stands for its operands."""
    operands = {
        name: new.get(old, old) if isinstance(old, Value) else tuple(new[part] for part in old)
        for name, old in value.operands.items()
    }
    return value if operands == value.operands else value.replace(**operands)


def _state(value: Value) -> State:
    assert isinstance(value, State), "a rule may only replace a state with a state"
    return value
