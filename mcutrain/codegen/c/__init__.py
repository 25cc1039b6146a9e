"""The C back end: a model as NAME.h and NAME.c, and what they will cost on a device."""

import math
import re
from dataclasses import dataclass, replace

from mcutrain.codegen import spelling
from mcutrain.codegen.c.functions import Function, function_of
from mcutrain.codegen.c.header import interface
from mcutrain.codegen.c.kernels import portable
from mcutrain.codegen.c.kernels.choice import choose, choose_scaling
from mcutrain.codegen.c.kernels.layer import Plan
from mcutrain.codegen.schedule import POOLS, Schedule, Step, schedule
from mcutrain.codegen.target import Target
from mcutrain.codegen.templates import render
from mcutrain.errors import UsageError, quoted
from mcutrain.model.model import Model
from mcutrain.program.graph import Program
from mcutrain.program.operations import Rescale, Value, Window

__all__ = ["Estimate", "Sources", "StepCost", "Target", "emit_c", "estimate"]

_SHARE_OF_MEMORY = 0.75  # that speed may take; the rest is left to the user's program
_RESERVED_FLASH_BYTES = 4096  # ...and so is at least this, for start-up code and the harness
_SHARES_FOR_A_TABLE, _LARGEST_TABLE_BYTES = 15, 4200  # what speed may spend on one lookup
_ENTRY_CYCLES, _ENTRY_BYTES, _ENTRY_STACK_BYTES = 25, 40, 32

# NAME.h would hide one of these headers, or its symbols would be the harness's own.
_TAKEN_NAMES = {
    *("assert", "complex", "ctype", "errno", "features", "fenv", "float", "inttypes", "limits"),
    *("locale", "math", "setjmp", "signal", "stdarg", "stdbool", "stddef", "stdint", "stdio"),
    *("stdlib", "string", "strings", "time", "unistd", "wchar", "arduino", "harness"),
}


@dataclass(frozen=True)
class Sources:
    """A model's C."""

    files: dict[str, str]
    """The text of NAME.h and NAME.c, by file name."""
    weight_bytes: int
    """All constants: weights, biases, scaling and tables."""
    trace_points: tuple[Value, ...]
    """The values that `NAME_trace` reports, in order."""


@dataclass(frozen=True)
class StepCost:
    """The estimate for one function of a run."""

    name: str
    value: Value
    kernel: str
    """Empty for a step that has only its plain C."""
    cycles: int
    flash_bytes: int


@dataclass(frozen=True)
class Estimate:
    """What `NAME_run` costs, found without a compiler. Cycles outside tuned kernels are those of
    a Cortex-M0+, whatever the target."""

    steps: tuple[StepCost, ...]
    cycles: int
    infer_cycles: int
    flash_bytes: int
    weight_bytes: int
    ram_bytes: int
    """Arena, stack and state, without the copy of code and weights that `code_in_ram` makes."""


@dataclass(frozen=True)
class _Design:
    schedule: Schedule
    functions: list[Function]
    plans: dict[Function, Plan]
    in_sram: bool

    @property
    def weight_bytes(self) -> int:
        return sum((self.plans.get(each) or each).weight_bytes for each in self.functions)


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
        raise UsageError(
            f"{quoted(name)} is not a C name. Use a letter, then up to 63 letters or digits."
        )
    if name.lower() in _TAKEN_NAMES:
        raise UsageError(f"the name {name} is taken in C projects. Try --name {name}_model.")


def emit_c(model: Model, name: str, target: Target) -> Sources:
    """Write a model as C99. `name` starts both file names and every symbol."""
    _check_name(name)
    design = _design(model, name, target)
    routines = design.schedule
    traced = _traced(model.program, routines)
    context = {
        **interface(model),
        "name": name,
        "NAME": name.upper(),
        "model": model,
        "target": target,
        "schedule": routines,
        "pools": POOLS,
        "in_sram": design.in_sram,
        "functions": design.functions,
        "plans": design.plans,
        "portable": portable.plan,
        "string": spelling.string,
        "assembly": spelling.assembly,
        "scaled_type": spelling.narrowest(model.program.scaled.bounds),
        "traced": traced,
        "may_be_avr": target.core in ("avr", "portable"),
    }
    files = {f"{name}.{kind}": render(f"c/model.{kind}.j2", **context) for kind in "hc"}
    return Sources(files, design.weight_bytes, tuple(traced.values()))


def _traced(program: Program, routines: Schedule) -> dict[Step, Value]:
    """The steps that give a value of the program, which the back end's own copies do not."""
    own = set(program.steps)
    results = {step: step.result for step in routines.scale.steps + routines.infer.steps}
    results[routines.scale.steps[-1]] = program.scaled
    return {step: value for step, value in results.items() if value in own}


def estimate(model: Model, target: Target) -> Estimate:
    """The cycles and memory of the code that `emit_c` would write."""
    design = _design(model, "model", target)
    routines = design.schedule
    steps = [_cost(function, design.plans.get(function)) for function in design.functions]
    scaling, run = len(routines.scale.steps), len(routines.scale.steps + routines.infer.steps)
    stack = max((plan.stack_bytes for plan in design.plans.values()), default=0)
    return Estimate(
        steps=tuple(steps[:run]),
        cycles=2 * _ENTRY_CYCLES + sum(step.cycles for step in steps[:run]),
        infer_cycles=_ENTRY_CYCLES + sum(step.cycles for step in steps[scaling:run]),
        flash_bytes=2 * _ENTRY_BYTES + sum(step.flash_bytes for step in steps),
        weight_bytes=design.weight_bytes,
        ram_bytes=_variable_bytes(model.program, routines) + stack + _ENTRY_STACK_BYTES,
    )


def _cost(function: Function, plan: Plan | None) -> StepCost:
    cycles, size, kernel = function.cycles, function.code_bytes + function.weight_bytes, ""
    if plan:
        layer = function.layer
        cycles = cycles + plan.cycles if layer else plan.cycles
        size = size + plan.flash_bytes if layer else plan.flash_bytes
        kernel = plan.kernel
    return StepCost(function.step.name, function.step.result, kernel, cycles, size)


def _variable_bytes(program: Program, routines: Schedule) -> int:
    total = program.scaled.size * spelling.narrowest(program.scaled.bounds).size
    total += sum(width * count for width, count in routines.arena.items())
    for step in routines.steps:
        if isinstance(step.value, Window):
            total += 2 * step.value.size * step.place.type.size
    updates = routines.push.updates if routines.push else []
    return total + sum(state.size * place.type.size for state, place, _ in updates)


def _design(model: Model, name: str, target: Target) -> _Design:
    routines = schedule(model.program)
    spare = min((target.flash_bytes or 0) // _SHARES_FOR_A_TABLE, _LARGEST_TABLE_BYTES)
    spare *= target.optimize == "speed"
    functions = [function_of(name, step, bool(model.image), spare) for step in routines.steps]
    layers = {function: function.layer for function in functions if function.layer}
    scalings = _tuned_scaling(name, functions, target)
    fixed = sum(_cost(function, scalings.get(function)).flash_bytes for function in functions)
    flash = target.flash_bytes or math.inf
    room = min(flash * _SHARE_OF_MEMORY, flash - _RESERVED_FLASH_BYTES) - fixed
    sram = -math.inf
    if target.code_in_ram and target.optimize == "speed":
        sram = (target.ram_bytes or math.inf) * _SHARE_OF_MEMORY
        sram -= fixed + _variable_bytes(model.program, routines)
    plans = choose(list(layers.values()), target, min(room, sram) if sram > 0 else room)
    in_sram = sum(plan.flash_bytes for plan in plans) <= sram
    if sram > 0 and not in_sram:  # behind a small cache, the compact layouts are the fast ones
        plans = choose(list(layers.values()), replace(target, optimize="size"), room)
    chosen = dict(zip(layers, plans, strict=True))
    return _Design(routines, functions, chosen | scalings, in_sram)


def _tuned_scaling(name: str, functions: list[Function], target: Target) -> dict[Function, Plan]:
    plans = {}
    for each in functions:
        if isinstance(each.step.value, Rescale):
            symbol = f"{name}_{each.step.name}"
            types = each.operands[0].type, each.step.place.type
            if plan := choose_scaling(symbol, each.step.value, types, target):
                plans[each] = plan
    return plans
