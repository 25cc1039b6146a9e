"""A program as MicroPython tables, buffers and functions, for the plain and viper tiers."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from mcutrain.program import operations as op
from mcutrain.program.graph import Program, Stage, Stream
from mcutrain.program.operations import LIMIT, MISSING, Ints, Value

# A dense step holds this many inputs in locals. Thumb loads reach 32 bytes from a pointer.
_WIDEST_VIPER_BLOCK = 32
_WIDEST_PLAIN_BLOCK = 48
_BYTE_SPAN = 255


@dataclass(frozen=True)
class Vector:
    """A buffer or a table of the module."""

    name: str
    size: int
    signed: bool


@dataclass(frozen=True)
class Weights:
    """A matrix cut into `blocks` of `width` columns, with `excess` added to each weight.

    Bytes and viper's loads are unsigned, so a row's sum is `stored @ x - excess * sum(x)`.
    """

    name: str
    rows: list[bytes]
    blocks: int
    width: int
    bits: int
    excess: int


@dataclass(frozen=True)
class Step:
    """One function. An operand that is the same for all elements is a plain number."""

    name: str
    operation: str
    value: Value
    operands: dict[str, Vector | int]
    result: Vector
    weights: Weights | None = None
    parameter: bool = False
    """Whether the function is told where in `result` to write."""

    @property
    def vectors(self) -> dict[str, Vector]:
        """The function's local names for buffers and tables."""
        named = {"result": self.result, **self.operands}
        return {name: each for name, each in named.items() if isinstance(each, Vector)}


@dataclass
class Plan:
    """All that the template `steps.py.j2` spells."""

    weights: list[Weights] = field(default_factory=list)
    tables: dict[str, list[int]] = field(default_factory=dict)
    buffers: dict[str, int] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    entries: dict[str, list[str]] = field(default_factory=dict)
    """The statements of each entry point, by its signature."""
    state_words: int = 0
    copies: bool = False


def plan_program(program: Program, viper: bool) -> Plan:
    """Lay out `_run()` and, for a streaming program, `_push(state)`."""
    return _Planner(program, viper).plan


class _Planner:
    def __init__(self, program: Program, viper: bool) -> None:
        self.plan = Plan()
        self._viper = viper
        self._homes = {program.input: "_inputs"}
        self._calls: dict[Value, list[str]] = {}
        self._tables: dict[tuple[int, ...], Vector] = {}
        self._state_starts: dict[Value, int] = {}

        pushed = program.push.steps if program.push else ()
        self._readers = Counter(each for step in {*program.steps, *pushed} for each in step.sources)
        self._readers.update([program.scaled, program.output])
        if stream := program.stream:
            self._readers.update([stream.output, stream.ready, *stream.updates.values()])
        elif program.output in program.infer.steps and not isinstance(program.output, op.Constant):
            self._homes[program.output] = "_outputs"

        scale, infer = self._stage(program.scale), self._stage(program.infer)
        if program.push and stream:
            self.plan.entries["_infer()"] = infer or ["pass"]
            self.plan.entries["_push(state)"] = self._push(program.push, stream)
            infer = ["_infer()"]
        self.plan.entries["_run()"] = [*scale, *infer, *self._deliver(program.output)]

    def _stage(self, stage: Stage) -> list[str]:
        for value in stage.steps:
            if value not in self._calls:
                self._calls[value] = self._statements(value)
        return [statement for value in stage.steps for statement in self._calls[value]]

    def _push(self, stage: Stage, stream: Stream) -> list[str]:
        self._homes[stage.parameter] = "_reading"
        statements = self._stage(stage)
        for state, value in stream.updates.items():
            clamped = op.Rescale(value, state.low, state.high)
            statements += self._statements(clamped)
            statements.append(self._copy("state", self._state_starts[state], clamped))
        ready = f"return {self._homes[stream.ready]}[0]"
        return [*statements, *self._deliver(stream.output), ready]

    def _deliver(self, value: Value) -> list[str]:
        return [] if self._homes[value] == "_outputs" else [self._copy("_outputs", 0, value)]

    def _statements(self, value: Value) -> list[str]:
        name = f"_{value.operation}{len(self._homes)}"
        if isinstance(value, op.Constant):
            self._homes[value] = name.upper()
            self.plan.tables[name.upper()] = value.values.tolist()
            return []
        if value not in self._homes:
            self._homes[value] = self._buffer(value)
        else:
            name = f"_output_{value.operation}"
        if (copies := self._rearrange(value)) is not None:
            return copies
        if isinstance(value, op.Dense | op.Conv | op.Sweep):
            self._add_layer(name, value)
        else:
            operands = self._operands(name, value)
            self.plan.steps.append(
                Step(name, value.operation, value, operands, self._vector(value))
            )
        return [f"{name}()"]

    def _buffer(self, value: Value) -> str:
        """A new buffer, or the source's where nothing else reads that."""
        if isinstance(value, op.Rescale | op.Lookup | op.Compand | op.Normalise):
            home = self._homes[value.source]
            if self._readers[value.source] == 1 and home in self.plan.buffers:
                return home
        return self._new_buffer(value.size)

    def _new_buffer(self, size: int) -> str:
        name = f"_values{len(self.plan.buffers) + 1}"
        self.plan.buffers[name] = size
        return name

    def _rearrange(self, value: Value) -> list[str] | None:
        """The statements of an operation that only copies."""
        home = self._homes[value]
        match value:
            case op.Join(parts=parts):
                starts = np.cumsum([0, *(part.size for part in parts)]).tolist()
                return [self._copy(home, at, part) for at, part in zip(starts, parts, strict=False)]
            case op.Take(is_slice=True):
                return [
                    self._move(home, 0, self._homes[value.source], value.indices[0], value.size)
                ]
            case op.State():
                return [self._move(home, 0, "state", self._reserve(value), value.size)]
            case op.Window(source=source):
                start, kept = self._reserve(value), value.size - source.size
                return [
                    self._move("state", start, "state", start + source.size, kept),
                    self._copy("state", start + kept, source),
                    self._move(home, 0, "state", start, value.size),
                ]
            case op.Infer():
                given = self._copy(self._homes[value.scaled], 0, value.source)
                return [given, "_infer()", self._copy(home, 0, value.output)]
        return None

    def _reserve(self, value: Value) -> int:
        self._state_starts[value] = self.plan.state_words
        self.plan.state_words += value.size
        return self._state_starts[value]

    def _copy(self, result: str, at: int, source: Value) -> str:
        return self._move(result, at, self._homes[source], 0, source.size)

    def _move(self, result: str, at: int, source: str, start: int, count: int) -> str:
        self.plan.copies = True
        return f"_copy({result}, {at}, {source}, {start}, {count})"

    def _vector(self, value: Value) -> Vector:
        return Vector(self._homes[value], value.size, bool(value.bounds.low.min() < 0))

    def _table(self, step: str, name: str, numbers: Ints) -> Vector:
        """Equal tables are stored once: push scales a reading just as run scales a window."""
        new = Vector(f"{step}_{name}".upper(), len(numbers), bool(numbers.min() < 0))
        table = self._tables.setdefault(tuple(numbers.tolist()), new)
        self.plan.tables[table.name] = numbers.tolist()
        return table

    def _constant(self, step: str, name: str, numbers: Ints) -> Vector | int:
        uniform = (numbers == numbers[0]).all()
        return int(numbers[0]) if uniform else self._table(step, name, numbers)

    def _operands(self, step: str, value: Value) -> dict[str, Vector | int]:
        roles = {"combine": ("left", "right"), "where": ("condition", "chosen", "otherwise")}
        names = roles.get(value.operation, ("source",))
        operands: dict[str, Vector | int] = {
            name: self._vector(source) for name, source in zip(names, value.sources, strict=True)
        }
        if isinstance(value, op.Lookup):
            operands["table"] = self._table(step, "table", value.table)
        for name, numbers in _constants(value).items():
            operands[name] = self._constant(step, name, numbers)
        return operands

    def _add_layer(self, name: str, layer: op.Dense | op.Conv | op.Sweep) -> None:
        weights = _pack(f"{name}_weights".upper(), layer, self._viper)
        self.plan.weights.append(weights)
        source, result = self._vector(layer.source), self._vector(layer)
        operation, per_patch = layer.operation, isinstance(layer, op.Conv)
        if isinstance(layer, op.Conv):
            size = layer.weights[0].size
            patch = Vector(self._new_buffer(size), size, signed=True)
            self.plan.steps.append(Step(name, operation, layer, {"source": source}, patch))
            name, operation, source = f"{name}_patch", "dense", patch
            if layer.groups > 1:
                operation = "group"
        self._pad(source, weights.blocks * weights.width)
        operands = {"source": source, "bias": self._constant(name, "bias", layer.bias)}
        self.plan.steps.append(Step(name, operation, layer, operands, result, weights, per_patch))

    def _pad(self, vector: Vector, size: int) -> None:
        """The last block of columns reads zeros beyond the end of its source."""
        if vector.name in self.plan.tables:
            table = self.plan.tables[vector.name]
            table += [0] * (size - len(table))
        else:
            self.plan.buffers[vector.name] = max(self.plan.buffers[vector.name], size)


def _constants(value: Value) -> dict[str, Ints]:
    """An element-wise operation's constants, without those that change nothing."""
    if isinstance(value, op.Compand):
        return {"precision": value.precision}
    if isinstance(value, op.Take):
        return {"indices": value.indices}
    if not isinstance(value, op.Rescale):
        return {}
    reached = value.source.bounds.per_channel(value.channels)
    constants = {
        "low": (value.low, reached.low < value.low),
        "high": (value.high, reached.high > value.high),
        "offset": (value.offset, value.offset),
        "pre_shift": (value.pre_shift, value.pre_shift),
        "multiplier": (value.multiplier, value.multiplier != 1),
        "half": (1 << value.shift >> 1, value.shift),
        "shift": (value.shift, value.shift),
        "zero_point": (value.zero_point, value.zero_point),
    }
    if value.missing is not None:
        constants["missing"] = (value.missing, reached.low == MISSING)
    return {name: numbers for name, (numbers, matters) in constants.items() if matters.any()}


def _pack(name: str, layer: op.Dense | op.Conv | op.Sweep, viper: bool) -> Weights:
    matrix = layer.weights.reshape(len(layer.weights), -1)
    columns = matrix.shape[1]
    widest = _WIDEST_VIPER_BLOCK if viper else _WIDEST_PLAIN_BLOCK
    in_one_block = isinstance(layer, op.Sweep) or (isinstance(layer, op.Conv) and layer.groups > 1)
    blocks = 1 if in_one_block else -(-columns // widest)
    width = -(-columns // blocks)

    excess = max(-int(matrix.min()), 0)
    narrow = matrix.max() + excess <= _BYTE_SPAN
    # Viper may wrap on the way to a sum. Plain Python would allocate a long integer instead.
    inputs = layer.patch_bounds if isinstance(layer, op.Conv) else layer.source.bounds
    if not viper and (not narrow or _BYTE_SPAN * width * inputs.magnitude > LIMIT):
        narrow, excess = False, 0
    padded = np.pad(matrix + excess, ((0, 0), (0, blocks * width - columns)))
    stored = padded.astype("u1" if narrow else "<u2").reshape(len(matrix), blocks, width)
    rows = [row.tobytes() for row in stored.transpose(1, 0, 2).reshape(-1, width)]
    return Weights(name, rows, blocks, width, 8 if narrow else 16, excess)
