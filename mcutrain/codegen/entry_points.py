"""A program as one graph for each routine, in which all that a push does is spelled out."""

from itertools import pairwise

import numpy as np

from mcutrain.codegen.effects import Call, Deliver, Enter, Return, Ring, Store
from mcutrain.codegen.passes.graph import Graph
from mcutrain.program.graph import Program, Stream, in_order, periods_of
from mcutrain.program.operations import (
    Combine,
    Constant,
    Infer,
    Join,
    Rescale,
    State,
    Take,
    Value,
    Where,
    Window,
)


def entry_points(program: Program) -> dict[str, Graph]:
    """The graphs "scale", "infer" and, for a stream, "push". If a push calls only the last part of
    infer, that part is the graph "head". Each graph comes after any that it calls."""
    own = {step: step for step in program.steps}
    graphs = {"scale": Graph(program.input, (Deliver(program.scaled),), own)}
    pushed = program.push.steps if program.push else ()
    call = next((step for step in pushed if isinstance(step, Infer)), None)
    callee, output = "infer", program.output
    if call and call.scaled is not program.scaled:
        callee, output = "head", Call(call.scaled, "head", call)
        graphs["head"] = Graph(call.scaled, (Deliver(program.output),), own)
    graphs["infer"] = Graph(program.scaled, (Deliver(output),), own | {output: program.output})
    if program.stream:
        graphs["push"] = _push(program, program.stream, callee)
    return graphs


def _push(program: Program, stream: Stream, callee: str) -> Graph:
    assert program.push
    effects: list[Value] = []
    for block in program.blocks:
        effects += (_store(value, state, block.period) for state, value in block.updates.items())
    for outer, inner in pairwise(program.blocks):
        effects += _countdown(outer.period, inner.period, stream.phase)
    if program.hop == 1:
        effects = [Deliver(stream.output), Return(stream.ready), *effects]
    else:
        effects = [*_held_results(stream, program.hop), *effects]
    graph = Graph(program.push.parameter, tuple(effects))

    def explicit(value: Value) -> Value | None:
        if isinstance(value, Window):
            pushes = periods_of(in_order([value.source]))[value.source]
            return Ring(value.source, value.length, pushes)
        return Call(value.source, callee, value) if isinstance(value, Infer) else None

    return graph.rewritten(explicit)


def _store(value: Value, state: State, pushes: int) -> Store:
    return Store(Rescale(value, state.low, state.high), state, pushes)


def _countdown(outer: int, inner: int, phase: int) -> list[Value]:
    """Counts the runs of a block, to enter the next one on the pushes that are due."""
    runs = inner // outer
    count = State(0, runs - 1).labelled("pushes" if outer == 1 else f"runs of every {outer}")
    is_due = Combine("equal", count, Constant((phase - 1) % inner // outer))
    is_last = Combine("equal", count, Constant(runs - 1))
    following = Where(is_last, Constant(0), Combine("add", count, Constant(1)))
    return [Enter(is_due.labelled(f"due every {inner}"), outer), _store(following, count, outer)]


def _held_results(stream: Stream, hop: int) -> list[Value]:
    """Every push delivers what is held, and one that is due then delivers and holds anew."""
    bounds = stream.output.bounds.with_zero()
    held, ready = State(bounds.low, bounds.high).labelled("held"), State(0, 1).labelled("ready")
    pieces: list[Value] = []
    start = 0
    for place, number in sorted(stream.between.items()):
        if place > start:
            pieces.append(Take(held, np.arange(start, place)))
        pieces.append(Constant(number))
        start = place + 1
    if start < held.size:
        pieces.append(Take(held, np.arange(start, held.size)))
    is_ready = stream.ready
    if is_ready.bounds.low[0] < 0:
        is_ready = Where(is_ready, Constant(1), Constant(0))
    return [
        Deliver(Join(pieces)),
        Deliver(stream.output, hop),
        Return(ready, is_held=True),
        _store(stream.output, held, hop),
        _store(is_ready, ready, hop),
    ]
