"""A stage of a program as a list of calls, with a place in memory for every value."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from mcutrain.codegen.logarithms import Scatter, split_off_logarithms
from mcutrain.codegen.spelling import INT16, INT32, UINT8, CType, narrowest
from mcutrain.program.graph import Program, Stage, Stream
from mcutrain.program.operations import (
    Combine,
    Constant,
    Conv,
    Dense,
    Infer,
    Join,
    Rescale,
    State,
    Take,
    Value,
    Where,
    Window,
)

# The arena has one array for each width, so that reusing memory never breaks C's aliasing rules.
POOLS = {4: ("words", INT32), 2: ("halves", INT16), 1: ("bytes", UINT8)}


@dataclass(frozen=True)
class Place:
    """Where a value is: `offset` elements after the pointer `base`."""

    base: str
    type: CType
    offset: int = 0

    def __str__(self) -> str:
        return f"{self.base} + {self.offset}" if self.offset else self.base


@dataclass(frozen=True, eq=False)
class Step:
    """One call. `result` is `value` itself, or the `Rescale` of it that is fused into the call."""

    name: str
    value: Value
    result: Value
    operands: tuple[Place | None, ...]
    """One for each source. A constant that the function holds itself has none."""
    place: Place


@dataclass
class Buffer:
    """A part of the arena, in use from step `first` to step `last`."""

    name: str
    type: CType
    size: int
    first: int
    last: int
    offset: int = 0


@dataclass
class Routine:
    """The body of one entry point."""

    steps: list[Step] = field(default_factory=list)
    buffers: dict[str, Buffer] = field(default_factory=dict)
    arena: dict[int, int] = field(default_factory=dict)
    """The elements that it needs of each width."""
    updates: list[tuple[State, Place, Place]] = field(default_factory=list)
    """Each state of a push, its place, and that of its next value."""
    ready: Place | None = None


@dataclass(frozen=True)
class Schedule:
    """All entry points, and the elements that the arena needs of each width."""

    scale: Routine
    infer: Routine
    push: Routine | None
    arena: dict[int, int]

    @property
    def steps(self) -> list[Step]:
        """Every step of every entry point."""
        return self.scale.steps + self.infer.steps + (self.push.steps if self.push else [])


def schedule(program: Program) -> Schedule:
    """Order, fuse and place the steps of a program."""
    counts: Counter[str] = Counter()
    scaled = Place("scaled", narrowest(program.scaled.bounds))
    output = Place("output", INT32)
    scaling = split_off_logarithms(program.scale)
    scale = _Scheduler(scaling, counts, scaled.type).run(Place("input", INT32), scaled)
    infer = _Scheduler(program.infer, counts, scaled.type).run(scaled, output)
    arena = _allocate(scale, Counter()) | _allocate(infer, Counter())
    push = None
    if program.push:
        scheduler = _Scheduler(program.push, counts, scaled.type, program.stream)
        push = scheduler.run(Place("reading", INT32), output)
        arena |= _allocate(push, arena)  # its values outlive the call of infer
    return Schedule(scale, infer, push, {width: arena[width] for width in POOLS if arena[width]})


class _Scheduler:
    def __init__(
        self, stage: Stage, counts: Counter[str], scaled: CType, stream: Stream | None = None
    ) -> None:
        self._stage, self._counts, self._scaled, self._stream = stage, counts, scaled, stream
        self._routine = Routine()
        self._places: dict[Value, Place] = {}
        self._users: dict[Value, list[Value | None]] = defaultdict(list)
        for step in stage.steps:
            for source in step.sources:
                self._users[source].append(step)
        for result in (stage.result, *([stream.ready, *stream.updates.values()] if stream else [])):
            self._users[result].append(None)

    def run(self, parameter: Place, destination: Place) -> Routine:
        self._places[self._stage.parameter] = parameter
        for value in self._stage.steps:
            if value not in self._places:
                self._visit(value, destination)
        if self._places[self._stage.result] != destination:
            self._copy(self._stage.result, destination)
        if self._stream:
            self._finish_push(self._stream)
        return self._routine

    def _visit(self, value: Value, destination: Place) -> None:
        users = self._users[value]
        if isinstance(value, Constant) and all(
            isinstance(u, Combine | Where | Join) for u in users
        ):
            return
        if isinstance(value, Take) and value.is_slice:
            whole = self._places[value.source]
            self._places[value] = replace(whole, offset=whole.offset + int(value.indices[0]))
        elif isinstance(value, State):
            self._places[value] = Place(f"state->{self._name(value)}", narrowest(value.bounds))
        else:
            self._compute(value, destination)

    def _compute(self, value: Value, destination: Place) -> None:
        result = self._fused(value)
        operands = tuple(self._places.get(source) for source in value.sources)
        kind = narrowest(result.bounds)
        if isinstance(value, Infer):
            kind = INT32
            if self._places[value.source].type != self._scaled:
                operands = (self._copy(value.source, self._scaled),)
        elif any(isinstance(user, Infer) for user in self._users[result]):
            kind = self._scaled
        final = self._stage.result
        direct = result is final and not isinstance(value, Window)
        if isinstance(final, Scatter):  # its base is written to the destination first
            direct |= result is final.base
            operands = operands[1:] if value is final else operands
        self._places[result] = self._call(value, result, operands, destination if direct else kind)

    def _fused(self, value: Value) -> Value:
        """The `Rescale` that alone reads a layer's sums, which then are never stored."""
        user, *others = self._users[value]
        if isinstance(value, Dense | Conv) and isinstance(user, Rescale) and not others:
            return user if user.channels in (1, len(value.weights)) else value
        return value

    def _call(
        self, value: Value, result: Value, operands: tuple[Place | None, ...], to: Place | CType
    ) -> Place:
        name, now = self._name(value), len(self._routine.steps)
        place = to if isinstance(to, Place) else Place(name, to)
        if isinstance(to, CType) and not isinstance(value, Window):
            self._routine.buffers[name] = Buffer(name, to, result.size, now, now)
        for operand in operands:
            self._use(operand, now)
        self._routine.steps.append(Step(name, value, result, operands, place))
        return place

    def _copy(self, value: Value, to: Place | CType) -> Place:
        copy = Join([value])
        return self._call(copy, copy, (self._places[value],), to)

    def _finish_push(self, stream: Stream) -> None:
        self._routine.ready = self._kept(stream.ready)
        for state, value in stream.updates.items():
            self._routine.updates.append((state, self._places[state], self._kept(value)))
        for place in (self._routine.ready, *(source for _, _, source in self._routine.updates)):
            self._use(place, len(self._routine.steps))

    def _kept(self, value: Value) -> Place:
        """A place for the value that no update of a state overwrites."""
        place = self._places[value]
        return self._copy(value, place.type) if place.base.startswith("state->") else place

    def _use(self, place: Place | None, now: int) -> None:
        if place and place.base in self._routine.buffers:
            self._routine.buffers[place.base].last = now

    def _name(self, value: Value) -> str:
        kind = getattr(value, "kind", value.operation)
        self._counts[kind] += 1
        return f"{kind}{self._counts[kind]}"


def _allocate(routine: Routine, reserved: Counter[int]) -> Counter[int]:
    """Give each buffer, largest first, the lowest offset that is free while it is in use."""
    placed: list[Buffer] = []
    ends: Counter[int] = Counter()
    for buffer in sorted(routine.buffers.values(), key=lambda each: -each.size):
        width = buffer.type.size
        buffer.offset = reserved[width]
        for other in sorted(placed, key=lambda each: each.offset):
            meets = other.first <= buffer.last and buffer.first <= other.last
            if meets and other.type.size == width and other.offset < buffer.offset + buffer.size:
                buffer.offset = max(buffer.offset, other.offset + other.size)
        placed.append(buffer)
        ends[width] = max(ends[width], buffer.offset + buffer.size)
    routine.arena = {width: ends[width] for width in POOLS if ends[width]}
    return ends
