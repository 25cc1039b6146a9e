"""A program: the graph of values, cut into the entry points that a device offers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Protocol, TypeVar

from mcutrain.program.operations import (
    LIMIT,
    Conv,
    Dense,
    Every,
    Infer,
    Input,
    State,
    Sweep,
    Trees,
    Value,
    Window,
)
from mcutrain.program.operations.value import MAX_SIZE, require, saturated, whole


class _HasSources(Protocol):
    @property
    def sources(self) -> Sequence[Any]: ...


_Step = TypeVar("_Step", bound=_HasSources)
"""A program's value, or a node of a float graph."""


def in_order(results: Iterable[_Step], *given: _Step | None) -> tuple[_Step, ...]:
    """`results` and all that they are made from, sources first, as far back as `given`."""
    ordered: list[_Step] = []
    seen = set(given)
    pending = [(result, False) for result in results][::-1]
    while pending:
        value, sources_done = pending.pop()
        if sources_done:
            ordered.append(value)
        elif value not in seen:
            seen.add(value)
            pending.append((value, True))
            pending.extend((source, False) for source in reversed(value.sources))
    return tuple(ordered)


@dataclass(frozen=True, eq=False)
class Stage:
    """Straight-line code: `steps`, in order, make `result` from `parameter`, which is no step."""

    parameter: Value
    steps: tuple[Value, ...]
    result: Value


@dataclass(frozen=True, eq=False)
class Stream:
    """The `push` entry point, which takes one reading (an `Input` of its own) at a time.

    `ready` is one number, 0 while `output` means nothing yet. After every step has run, each
    `State` in `updates` stores its value, clamped, for the next push; all do so at once.

    What is made from an `Every` is computed only on the pushes whose number, from 1, is `phase`
    plus a multiple of its period. A state is stored when its value is computed. If the output is
    such a value, it and `ready` hold in between (as 0, at first), except that each output whose
    place is in `between` then reads as the number given there.
    """

    output: Value
    ready: Value
    updates: Mapping[State, Value] = field(default_factory=dict)
    phase: int = 0
    between: Mapping[int, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Block:
    """The steps of a push that run on every `period`-th push, and the states that they store.

    Each block's period is a multiple of the one before, whose values it may read. The block that
    `delivers` computes the stream's output and `ready`.
    """

    period: int
    steps: tuple[Value, ...]
    updates: Mapping[State, Value]
    delivers: bool


class Program:
    """`scale` makes `scaled` from the raw input, and `infer` makes `output` from `scaled` alone."""

    def __init__(self, scaled: Value, output: Value, stream: Stream | None = None) -> None:
        saturated(scaled)
        self.scaled, self.output, self.stream = scaled, output, stream
        self.scale = _from_input(scaled)
        self.input = self.scale.parameter
        require(scaled.size == self.input.size, "scaling must give one number for each input.")
        self.infer = Stage(scaled, in_order([output], scaled), output)
        for step in self.steps:
            require(
                not isinstance(step, Input | State | Window | Every | Infer),
                f"{step.operation} cannot be a step of scale or infer.",
            )
        self.blocks = () if stream is None else _blocks(stream)
        self.push = None if stream is None else self._push_stage(stream)

    @property
    def steps(self) -> tuple[Value, ...]:
        """The steps of a whole run."""
        return self.scale.steps + self.infer.steps

    @property
    def hop(self) -> int:
        """The pushes from one fresh output to the next."""
        return next((block.period for block in self.blocks if block.delivers), 1)

    @property
    def results(self) -> tuple[Value, ...]:
        """The values that entry points deliver or store, which no pass may drop."""
        stream = self.stream
        pushed = (stream.output, stream.ready, *stream.updates.values()) if stream else ()
        return (self.scaled, self.output, *pushed)

    @property
    def layers(self) -> tuple[Dense | Conv | Sweep, ...]:
        """The steps of a run that have weights."""
        return tuple(step for step in self.steps if isinstance(step, Dense | Conv | Sweep))

    @property
    def trees(self) -> tuple[Trees, ...]:
        """The steps of a run that are sums of trees."""
        return tuple(step for step in self.steps if isinstance(step, Trees))

    @property
    def weight_count(self) -> int:
        """The number of weights, without biases. Each threshold and leaf of a tree is one."""
        in_trees = (
            len(it.columns) + it.width * (len(it.columns) + len(it.roots)) for it in self.trees
        )
        return sum(layer.weights.size for layer in self.layers) + sum(in_trees)

    def _push_stage(self, stream: Stream) -> Stage:
        stage = _from_input(stream.output, stream.ready, *stream.updates.values())
        saturated(stream.output)
        saturated(stream.ready)
        require(stream.output.size == self.output.size, "push and run must give as many outputs.")
        require(stream.ready.size == 1, "ready must be one number.")
        states = {step for step in stage.steps if isinstance(step, State)}
        require(states == set(stream.updates), "each state must be both read and updated.")
        for state, value in stream.updates.items():
            saturated(value)
            require(state.size == value.size, "a state is updated with a value of another size.")
        calls = [step for step in stage.steps if isinstance(step, Infer)]
        require(len({call.scaled for call in calls}) <= 1, "push can enter infer at one value.")
        for call in calls:
            own = call.output is self.output and call.scaled in (self.scaled, *self.infer.steps)
            require(own, "push can only call its own program's infer.")
            reaches_past = self.input in in_order([self.output], call.scaled)
            require(not reaches_past, "the output needs more than the value that push gives it.")
        whole("the phase", stream.phase, 0, MAX_SIZE)
        require(self.hop > 1 or not stream.between, "no push lies between two outputs.")
        for place, number in stream.between.items():
            whole("an output's place", place, 0, stream.output.size - 1)
            whole("an output between hops", number, -LIMIT, LIMIT)
        return replace(stage, steps=tuple(step for block in self.blocks for step in block.steps))


def periods_of(values: Iterable[Value]) -> dict[Value, int]:
    """How many pushes apart each of `values`, which are in order, changes."""
    periods: dict[Value, int] = {}
    for value in values:
        periods[value] = max((periods[source] for source in value.sources), default=1)
        if isinstance(value, Every):
            require(value.period % periods[value] == 0, "a period must be a multiple of the last.")
            periods[value] = value.period
    return periods


def _blocks(stream: Stream) -> tuple[Block, ...]:
    """Each step goes into the slowest block that has it ready in time."""
    periods = periods_of(in_order([stream.output, stream.ready, *stream.updates.values()]))
    ladder = sorted(set(periods.values()))
    nested = all(slower % faster == 0 for faster, slower in pairwise(ladder))
    require(nested, "each period must be a multiple of the shorter ones.")
    hop = max(periods[stream.output], periods[stream.ready])
    placed: list[Value] = [value for value in periods if isinstance(value, Input)]
    blocks = []
    for period in ladder:
        updates = {state: it for state, it in stream.updates.items() if periods[it] == period}
        results = [stream.output, stream.ready] if period == hop else []
        windows = [it for it in periods if isinstance(it, Window) and periods[it] == period]
        steps = in_order([*results, *updates.values(), *windows], *placed)
        blocks.append(Block(period, steps, updates, period == hop))
        placed += steps
    return tuple(blocks)


def _from_input(result: Value, *side_results: Value) -> Stage:
    values = in_order([result, *side_results])
    inputs = [value for value in values if isinstance(value, Input)]
    require(len(inputs) == 1, "an entry point must have exactly one input.")
    return Stage(inputs[0], tuple(value for value in values if value is not inputs[0]), result)
