"""A program as MicroPython tables, buffers and functions, for the plain and viper tiers."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from mcutrain.codegen import schedule
from mcutrain.codegen.effects import Call, Copy, Enter, Ring
from mcutrain.codegen.micropython.storage import GlobalBuffers, Layout, convolution_in, lay_out
from mcutrain.codegen.micropython.weights import Records, Weights, pack, pack_records
from mcutrain.codegen.passes.fusing import FusedLayer, fuse_layers
from mcutrain.codegen.passes.pipeline import optimised
from mcutrain.codegen.schedule import Array, Place, Routine
from mcutrain.codegen.templates import render
from mcutrain.program.graph import Program
from mcutrain.program.operations import LIMIT, Bounds, Conv, Dense, Ints, Sweep, Take, Value


@dataclass(frozen=True)
class Vector:
    """A buffer or a table of the module."""

    name: str
    size: int
    signed: bool
    bits: int = 32
    offset: int = 0


@dataclass
class StepFunction:
    """One function, as its operation's template is given it. Each operand is a local name, or a
    plain number where it is the same for all elements."""

    plan: "ModulePlan"
    name: str
    operation: str
    value: Value
    result: Vector
    operands: dict[str, Vector | int]
    weights: Weights | None = None
    calls: list["StepFunction"] = field(default_factory=list)
    """The functions that a convolution calls for each pixel."""
    is_placed: bool = False
    """Whether it is told how far into its result to write, which only viper can be."""
    body: str = ""

    @property
    def vectors(self) -> dict[str, Vector]:
        """The function's local names for buffers and tables."""
        named = {"result": self.result, **self.operands}
        return {name: each for name, each in named.items() if isinstance(each, Vector)}

    def tables(self, **arrays: Ints) -> None:
        """Add operands that are tables."""
        for key, numbers in arrays.items():
            self.operands[key] = self.plan.table(f"{self.name}_{key}", numbers)

    def records(self, **arrays: Ints) -> Records:
        """Store equally long arrays side by side, as the step's weights."""
        records = pack_records(f"{self.name}_records".upper(), arrays)
        self.weights = records.stored
        self.plan.weights.append(records.stored)
        return records

    def constants(self, **arrays: Ints) -> None:
        """Add operands that are tables, unless one number can stand for them."""
        for key, numbers in arrays.items():
            if np.ptp(numbers):
                self.tables(**{key: numbers})
            else:
                self.operands[key] = int(numbers[0])


@dataclass
class ModulePlan:
    """All that the template `steps.py.j2` spells."""

    layout: Layout
    weights: list[Weights] = field(default_factory=list)
    tables: dict[str, list[int]] = field(default_factory=dict)
    steps: list[StepFunction] = field(default_factory=list)
    movers: dict[str, tuple[str, int, int]] = field(default_factory=dict)
    """The functions that copy: the kind of each, and the bits of its result and its source."""
    entries: dict[str, list[str]] = field(default_factory=dict)
    """The statements of each entry point, by its signature."""
    state_words: int = 0

    @property
    def buffer_bytes(self) -> int:
        """All working memory, on a 32-bit port."""
        return sum(slot.bytes for slot in self.layout.slots.values())

    def table(self, name: str, numbers: Ints) -> Vector:
        """Equal tables are stored once: push scales a reading just as run scales a window."""
        listed = numbers.tolist()
        name = next((it for it in self.tables if self.tables[it] == listed), name.upper())
        while self.tables.setdefault(name, listed) != listed:
            name += "_"
        return Vector(name, len(listed), min(listed) < 0)


def plan_program(program: Program, viper: bool) -> ModulePlan:
    """Lay out `_run()` and, for a streaming program, `_push(state)`."""
    graphs = optimised(program, [partial(fuse_layers, can_fuse=lambda it: isinstance(it, Conv))])
    has_images = any(isinstance(layer, Conv) for layer in program.layers)
    return _Planner(schedule.schedule(graphs, GlobalBuffers(viper, has_images)), viper).plan


class _Planner:
    def __init__(self, routines: dict[str, Routine], viper: bool) -> None:
        self._routines, self._viper = routines, viper
        infer, push = routines["infer"], routines.get("push")
        steps = [step for routine in routines.values() for step in routine.steps]
        called = {step.value.callee for step in steps if isinstance(step.value, Call)}
        callees = [routines[name] for name in routines if name in called]
        # A push may deliver before it calls, so what it calls has outputs of its own.
        lasting = [array for each in callees for array in (each.parameter, each.output)]
        self._layout = lay_out(routines, lasting)
        self._names = {routine.output: "_outputs" for routine in routines.values()}
        self._names |= {routines["scale"].parameter: "_inputs", **self._layout.names}
        self.plan = ModulePlan(self._layout)

        self._starts: dict[Array, int] = {}
        if push:
            self._names[push.parameter] = "_reading"
            for array in push.kept:
                self._starts[array] = self.plan.state_words
                self.plan.state_words += array.size + (1 if array.home == "window" else 0)

        bodies = {name: self._body(routine) for name, routine in routines.items()}
        self.plan.entries = {f"_{name}()": bodies[name] for name in routines if name in called}
        if "infer" in called:
            result = Place(infer.output)
            bodies["infer"] = [
                "_infer()",
                self._move("copy", "_outputs", 32, result, 0, 0, infer.output.size),
            ]
        self.plan.entries["_run()"] = bodies["scale"] + bodies["infer"]
        if push and (ready := push.returned):
            self.plan.entries["_push(state)"] = [
                *bodies["push"],
                f"return {self._number(ready)}",
            ]

    def _body(self, routine: Routine) -> list[str]:
        return ["    " * step.depth + line for step in routine.steps for line in self._lines(step)]

    def _lines(self, step: schedule.Step) -> list[str]:
        value, source = step.value, step.operands[0]
        if isinstance(value, Enter):
            return [f"if {self._number(source)}:"]
        if isinstance(value, Copy):
            return [self._copy(step.place, source, value.size)]
        if isinstance(value, Ring):
            ring = self._starts[step.place.array], value.size
            return [
                self._move(
                    "remember", "state", 32, source, *ring, self._at(source), value.source.size
                )
            ]
        if isinstance(value, Call):
            callee = self._routines[value.callee]
            given = self._copy(Place(callee.parameter), source, value.source.size)
            return [
                given,
                f"_{value.callee}()",
                self._copy(step.place, Place(callee.output), value.size),
            ]
        if conv := convolution_in(value):
            self._add_convolution(step, conv)
        else:
            self._add(self._plain_step(step))
        return [f"_{step.name}()"]

    def _name(self, array: Array) -> str:
        if array.values is not None:
            return self.plan.table(f"_CONSTANT{len(self.plan.tables) + 1}", array.values).name
        return "state" if array in self._starts else self._names[array]

    def _at(self, place: Place) -> int:
        return self._starts.get(place.array, 0) + place.offset

    def _bits(self, array: Array) -> int:
        return 8 * array.type.size if array in self._layout.names else 32

    def _number(self, place: Place) -> str:
        return f"{self._name(place.array)}[{self._at(place)}]"

    def _copy(self, place: Place, source: Place, count: int) -> str:
        result = self._name(place.array), self._bits(place.array), source, self._at(place)
        if source.array.home == "window":
            ring = self._starts[source.array], source.array.size
            return self._move("recall", *result, *ring, source.offset, count)
        return self._move("copy", *result, self._at(source), count)

    def _move(self, kind: str, result: str, bits: int, source: Place, *numbers: int) -> str:
        """Viper needs a function for each pair of widths."""
        widths = (bits, self._bits(source.array)) if self._viper else (32, 32)
        name = f"_{kind}" if widths == (32, 32) else f"_{kind}__{widths[1]}_to_{widths[0]}"
        self.plan.movers[name] = kind, *widths
        return f"{name}({result}, {self._name(source.array)}, {', '.join(map(str, numbers))})"

    def _vector(self, place: Place, bounds: Bounds) -> Vector:
        array, signed = place.array, bool(bounds.low.min() < 0)
        return Vector(self._name(array), len(bounds.low), signed, self._bits(array), place.offset)

    def _plain_step(self, step: schedule.Step) -> StepFunction:
        value, result = step.value, self._vector(step.place, step.value.bounds)
        named = zip(value.operand_names, value.sources, step.operands, strict=True)
        operands: dict[str, Vector | int] = {}
        for name, source, place in named:
            is_number = value.elementwise and place.array.values is not None and source.size == 1
            operands[name] = (
                int(source.bounds.low[0]) if is_number else self._vector(place, source.bounds)
            )
        for name, array in self._layout.scratch.get(step, {}).items():
            operands[name] = Vector(self._name(array), array.size, signed=True)
        function = StepFunction(
            self.plan, f"_{step.name}", value.operation, value, result, operands
        )
        if isinstance(value, Dense | Sweep):
            self._give_weights(function, value)
        return function

    def _add_convolution(self, step: schedule.Step, conv: Conv) -> None:
        name, scratch = f"_{step.name}", self._layout.scratch[step]
        pixel = Take(conv, np.arange(len(conv.weights)))
        sums = self._vector(Place(scratch["sums"]), pixel.bounds)
        operands: dict[str, Vector | int] = {"sums": sums}
        operands["source"] = self._vector(step.operands[0], conv.source.bounds)
        result = self._vector(step.place, step.value.bounds)
        function = weighing = StepFunction(self.plan, name, "conv", conv, result, operands)
        inner = []
        if conv.groups == 1:
            patch = operands["patch"] = self._vector(Place(scratch["patch"]), conv.patch_bounds)
            weighing = StepFunction(
                self.plan, f"{name}__sums", "dense", conv, sums, {"source": patch}
            )
            inner.append(weighing)
        self._give_weights(weighing, conv)
        if isinstance(step.value, FusedLayer):
            last = step.value.result.replace(source=pixel)
            inner.append(
                StepFunction(
                    self.plan, f"{name}__narrow", last.operation, last, sums, {"source": sums}
                )
            )
        # Unless they are narrowed, sums are added up in the result, which only words can hold.
        if self._viper and inner and (isinstance(step.value, FusedLayer) or result.bits == 32):
            inner[-1].result, inner[-1].is_placed = replace(result, size=sums.size), True
        function.calls = inner
        for each in (*inner, function):
            self._add(each)

    def _give_weights(self, function: StepFunction, layer: Dense | Conv | Sweep) -> None:
        function.weights = pack(f"{function.name}_weights".upper(), layer, self._viper)
        function.constants(bias=layer.bias)
        self.plan.weights.append(function.weights)

    def _add(self, function: StepFunction) -> None:
        template = f"micropython/operations/{function.operation}.py.j2"
        function.body = render(template, step=function, viper=self._viper, limit=LIMIT)
        self.plan.steps.append(function)
