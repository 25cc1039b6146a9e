"""Each routine as a list of steps, with a place for every value. Both back ends start from this."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, count
from typing import Literal, Protocol

from mcutrain.codegen import memory
from mcutrain.codegen.effects import Call, Copy, Deliver, Effect, Enter, Return, Ring, Store
from mcutrain.codegen.names import Names, is_layer, meaning
from mcutrain.codegen.passes.graph import Graph
from mcutrain.codegen.passes.logarithms import Scatter
from mcutrain.codegen.spelling import INT32, CType, narrowest
from mcutrain.program.graph import in_order
from mcutrain.program.operations import Constant, Ints, Join, State, Take, Value

Home = Literal["parameter", "work", "state", "window", "constant"]


@dataclass(frozen=True, eq=False)
class Array:
    """Storage with a name. Only an array whose home is "work" gets its memory from the planner."""

    name: str
    type: CType
    size: int
    home: Home
    values: Ints | None = None

    @property
    def bytes(self) -> int:
        """Its size in memory."""
        return self.size * self.type.size


@dataclass(frozen=True)
class Place:
    """Where a value starts: `offset` elements into `array`."""

    array: Array
    offset: int = 0

    @property
    def type(self) -> CType:
        """Of each element."""
        return self.array.type


@dataclass(frozen=True, eq=False)
class Step:
    """Computes `value` from `operands`, one for each source, into `place`."""

    name: str
    value: Value
    operands: tuple[Place, ...]
    place: Place
    depth: int = 0
    """How many blocks of a push it lies within. An `Enter` opens one, if its operand is not 0."""
    origin: Value | None = None
    """The value of the model's program that the result equals, if there is one."""


@dataclass
class Routine:
    """The body of an entry point, or of what one calls."""

    parameter: Array
    output: Array
    steps: list[Step] = field(default_factory=list)
    returned: Place | None = None

    @property
    def work(self) -> list[Array]:
        """The arrays that hold what passes between its steps."""
        arrays = dict.fromkeys(step.place.array for step in self.steps)
        return [array for array in arrays if array.home == "work"]

    @property
    def kept(self) -> list[Array]:
        """The arrays that last from one push to the next."""
        arrays = dict.fromkeys(step.place.array for step in self.steps)
        return [array for array in arrays if array.home in ("state", "window")]


class Storage(Protocol):
    """How a back end holds values."""

    def type_of(self, value: Value, graph: Graph) -> CType:
        """The type of an array that holds only this value."""

    def can_read(self, place: Place, user: Value) -> bool:
        """Whether a step can take an operand from there. If not, the operand is copied first."""

    def can_write(self, place: Place, value: Value) -> bool:
        """Whether a step can put its result there. If not, the result is copied afterwards."""


def schedule(graphs: Mapping[str, Graph], storage: Storage) -> dict[str, Routine]:
    """Order and place the steps of the graphs that `entry_points` names."""
    names, layers = Names(), count(1)

    def parameter(name: str, graph: str) -> Array:
        value = graphs[graph].parameter
        kind = storage.type_of(value, graphs[graph]) if graph in ("infer", "head") else INT32
        return Array(name, kind, value.size, "parameter")

    titles = {"scale": "input", "infer": "scaled", "head": "features", "push": "reading"}
    parameters = {graph: parameter(titles[graph], graph) for graph in graphs}
    routines = {}
    for name in sorted(graphs, key=list(titles).index):
        size = graphs[name].results[0].size
        output = Array("output", INT32, size, "parameter")
        routine = Routine(parameters[name], parameters["infer"] if name == "scale" else output)
        _Scheduler(graphs[name], routine, storage, parameters, names, layers).run()
        routines[name] = routine
    return routines


def buffers(routines: Mapping[str, Routine]) -> tuple[dict[Array, memory.Buffer], dict[Step, int]]:
    """For each work array a buffer with its size in bytes and its times, and each step's time."""
    times = dict(zip((step for each in routines.values() for step in each.steps), count()))
    calls = {time: step.value for step, time in times.items() if isinstance(step.value, Call)}
    found: dict[Array, memory.Buffer] = {}
    for routine in routines.values():
        used: dict[Array, list[int]] = {array: [] for array in routine.work}
        for step in routine.steps:
            for place in (*step.operands, step.place):
                used.get(place.array, []).append(times[step])
        if routine.returned and routine.returned.array in used:
            used[routine.returned.array].append(times[routine.steps[-1]])
        for array, when in used.items():
            live = set(range(when[0], when[-1] + 1))
            for time in live & calls.keys():
                live |= {times[inner] for inner in routines[calls[time].callee].steps}
            found[array] = memory.Buffer(array.name, array.bytes, live)
    return found, times


class _Scheduler:
    def __init__(
        self,
        graph: Graph,
        routine: Routine,
        storage: Storage,
        parameters: Mapping[str, Array],
        names: Names,
        layers: Iterator[int],
    ) -> None:
        self._graph, self._routine, self._storage = graph, routine, storage
        self._parameters, self._names, self._layers = parameters, names, layers
        self._places: dict[Value, Place] = {graph.parameter: Place(routine.parameter)}
        self._copies: dict[tuple[Value, CType], Place] = {}
        self._wholes: dict[Value, tuple[Value, int]] = {}
        """The value that each part is computed straight into, and where in it."""
        self._written: set[Array] = set()
        self._depth = 0

    def run(self) -> None:
        """Each block computes all that it needs, then the next is entered, and stores come last."""
        steps = self._graph.steps
        timed = [step for step in steps if isinstance(step, Effect | Ring)]
        stores: list[list[Store]] = []
        placed: list[Value] = [self._graph.parameter]
        for depth, pushes in enumerate(sorted({step.pushes for step in timed})):
            self._depth = depth
            due = [step for step in timed if step.pushes == pushes]
            stores.append([step for step in due if isinstance(step, Store)])
            block = in_order(sorted(due, key=lambda step: isinstance(step, Enter)), *placed)
            placed += block
            self._find_parts(block)
            for value in block:
                self._visit(value)
        for depth in reversed(range(len(stores))):
            self._depth = depth
            for store in stores[depth]:
                self._write(store.source, self._state(store.state), store)

    def _find_parts(self, block: tuple[Value, ...]) -> None:
        within = set(block)
        for whole in reversed(block):
            for part, offset in _parts(whole):
                is_new = part in within and part not in self._wholes
                if is_new and self._can_be_part(part, whole, offset):
                    self._wholes[part] = whole, offset

    def _can_be_part(self, part: Value, whole: Value, offset: int) -> bool:
        if isinstance(part, Constant | State | Ring) or _is_slice(part):
            return False
        is_alone = len(self._graph.users[part]) == 1
        if isinstance(whole, Store):  # it is then computed last, when other states have changed
            reads_state = any(
                _state_behind(source) and (source is not whole.state or source.size != part.size)
                for source in part.sources
            )
            if reads_state or not is_alone or not part.elementwise:
                return False
        start = self._start_of(whole)
        place = Place(start.array, start.offset + offset)
        fits = place.type == self._type_of(part)
        # One number with several readers is better off in a variable.
        if (isinstance(part, Call) and not fits) or not (is_alone or (fits and part.size > 1)):
            return False
        return self._storage.can_write(place, part)

    def _start_of(self, value: Value) -> Place:
        """Where a value is written."""
        if isinstance(value, Deliver):
            return Place(self._routine.output)
        if isinstance(value, Store):
            return self._state(value.state)
        if value in self._wholes:
            whole, offset = self._wholes[value]
            start = self._start_of(whole)
            return Place(start.array, start.offset + offset)
        if value not in self._places:
            home: Home = "window" if isinstance(value, Ring) else "work"
            array = Array(self._new_name(value), self._type_of(value), value.size, home)
            self._places[value] = Place(array)
        return self._places[value]

    def _type_of(self, value: Value) -> CType:
        if isinstance(value, Call):
            return INT32
        for user in self._graph.users[value]:
            if isinstance(user, Call):
                return self._parameters[user.callee].type
        return self._storage.type_of(value, self._graph)

    def _state(self, state: State) -> Place:
        if state not in self._places:
            kind = self._storage.type_of(state, self._graph)
            self._places[state] = Place(Array(self._new_name(state), kind, state.size, "state"))
        return self._places[state]

    def _visit(self, value: Value) -> None:
        if isinstance(value, Constant):
            kind = narrowest(value.bounds)
            array = Array(value.label, kind, value.size, "constant", value.values)
            self._places[value] = Place(array)
        elif isinstance(value, State):
            self._state(value)
        elif isinstance(value, Take) and value.is_slice:
            whole = self._places[value.source]
            self._places[value] = Place(whole.array, whole.offset + int(value.indices[0]))
        elif isinstance(value, Effect):
            self._act(value)
        elif value in self._wholes and isinstance(self._wholes[value][0], Store):
            for source in value.sources:  # only made ready, since it is computed with the stores
                self._operand(source, value)
        else:
            self._places[value] = self._start_of(value)
            self._compute(value, self._places[value])

    def _act(self, effect: Effect) -> None:
        source = effect.source
        if isinstance(effect, Deliver):
            self._write(source, Place(self._routine.output), effect)
        elif isinstance(effect, Enter):
            place = self._operand(source, effect)
            self._routine.steps.append(Step("", effect, (place,), place, self._depth))
        elif isinstance(effect, Return):
            is_overwritten = _state_behind(source) and not effect.is_held
            self._routine.returned = self._copy(source) if is_overwritten else self._places[source]
        elif _state_behind(source):
            self._copy(source)

    def _write(self, source: Value, place: Place, whole: Value) -> None:
        """Bring `source` to its place in `whole`, unless it was computed there."""
        if isinstance(whole, Store) and self._wholes.get(source) == (whole, 0):
            self._compute(source, place)
        elif isinstance(whole, Store) and _state_behind(source):
            self._add(Copy(source), (self._copy(source),), place)
        elif self._places[source] != place:
            self._add(Copy(source), (self._places[source],), place)

    def _compute(self, value: Value, place: Place) -> None:
        for part, offset in _parts(value):
            self._write(part, Place(place.array, place.offset + offset), value)
        if not isinstance(value, Join):
            self._add(value, tuple(self._operand(each, value) for each in value.sources), place)

    def _operand(self, source: Value, user: Value) -> Place:
        place = self._places[source]
        if isinstance(user, Call) and place.type != self._parameters[user.callee].type:
            return self._copy(source, self._parameters[user.callee].type)
        return place if self._storage.can_read(place, user) else self._copy(source)

    def _copy(self, value: Value, kind: CType | None = None) -> Place:
        """The value in a work array of its own, which is made once."""
        kind = kind or self._type_of(value)
        if (value, kind) not in self._copies:
            copy = Copy(value)
            place = Place(Array(self._new_name(copy), kind, value.size, "work"))
            self._copies[value, kind] = place
            self._add(copy, (self._places[value],), place)
        return self._copies[value, kind]

    def _add(self, value: Value, operands: tuple[Place, ...], place: Place) -> None:
        is_own = place.array.home in ("work", "window") and place.array.size == value.size
        is_first = place.array not in self._written
        name = place.array.name if is_own and is_first else self._new_name(value)
        self._written.add(place.array)
        origin = self._graph.origins.get(value)
        self._routine.steps.append(Step(name, value, operands, place, self._depth, origin))

    def _new_name(self, value: Value) -> str:
        if is_layer(value):
            number = next(self._layers)
            return self._names.new(value.label or f"layer{number}")
        return self._names.new(meaning(value, self._graph))


def _parts(whole: Value) -> list[tuple[Value, int]]:
    """The sources that lie unchanged in the value's own memory, with their offsets."""
    if isinstance(whole, Join):
        starts = accumulate((part.size for part in whole.parts), initial=0)
        return list(zip(whole.parts, starts, strict=False))
    if isinstance(whole, Deliver | Store | Scatter):
        return [(whole.sources[0], 0)]
    return []


def _is_slice(value: Value) -> bool:
    return isinstance(value, Take) and value.is_slice


def _state_behind(value: Value) -> bool:
    """Whether the value is read from a state, where a store would change it."""
    return _state_behind(value.sources[0]) if _is_slice(value) else isinstance(value, State)
