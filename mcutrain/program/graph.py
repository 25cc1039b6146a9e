"""A program: the graph of values, cut into the entry points that a device offers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from mcutrain.program.operations import Conv, Dense, Infer, Input, State, Sweep, Value, Window
from mcutrain.program.operations.value import require, saturated


def in_order(results: Iterable[Value], *given: Value | None) -> tuple[Value, ...]:
    """`results` and all that they are made from, sources first, as far back as `given`."""
    ordered: list[Value] = []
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
    """

    output: Value
    ready: Value
    updates: Mapping[State, Value] = field(default_factory=dict)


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
                not isinstance(step, Input | State | Window | Infer),
                f"{step.operation} cannot be a step of scale or infer.",
            )
        self.push = None if stream is None else self._push_stage(stream)

    @property
    def steps(self) -> tuple[Value, ...]:
        """The steps of a whole run."""
        return self.scale.steps + self.infer.steps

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
    def weight_count(self) -> int:
        """The number of weights, without biases."""
        return sum(layer.weights.size for layer in self.layers)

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
        for step in stage.steps:
            if isinstance(step, Infer):
                own = step.scaled is self.scaled and step.output is self.output
                require(own, "push can only call its own program's infer.")
        return stage


def _from_input(result: Value, *side_results: Value) -> Stage:
    values = in_order([result, *side_results])
    inputs = [value for value in values if isinstance(value, Input)]
    require(len(inputs) == 1, "an entry point must have exactly one input.")
    return Stage(inputs[0], tuple(value for value in values if value is not inputs[0]), result)
