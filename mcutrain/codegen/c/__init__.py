"""The C back end: a model as NAME.h and NAME.c, and what they will cost on a device."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import mcutrain
from mcutrain.codegen.c import functions
from mcutrain.codegen.c.design import Design, design_of
from mcutrain.codegen.c.functions import Code
from mcutrain.codegen.c.header import interface
from mcutrain.codegen.c.work import MEMBERS
from mcutrain.codegen.effects import Call
from mcutrain.codegen.schedule import Step
from mcutrain.codegen.target import Target
from mcutrain.codegen.templates import names_in, render
from mcutrain.errors import UsageError, quoted
from mcutrain.model.model import Model
from mcutrain.program.graph import Program
from mcutrain.program.operations import Spectrum, Value
from mcutrain.targets.cores import CORES

__all__ = ["Estimate", "Sources", "StepCost", "Target", "emit_c", "estimate"]

_ENTRY_CYCLES, _ENTRY_BYTES, _ENTRY_STACK_BYTES = 25, 40, 32
_SPILLED_BYTES_A_STEP = 8  # what inlined steps were measured to add to their caller's frame
_BANDED_STEP_BYTES = 90
_PLAIN_STACK_BYTES = 24  # the registers that a function in C saves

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
    """The values that `NAME_trace` reports, in order: steps of the program, or a `Take` of the
    channels that remain of one."""
    costs: "Estimate"
    in_sram: bool
    """Whether code and weights go to the section that start-up code copies to SRAM."""
    streams: bool
    """Whether weights in flash can come through `NAME_FETCH`."""
    refetches: bool = False
    """Whether steps that take turns would push each other's weights out of the flash's cache."""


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
    stack_bytes: int
    """The deepest calls, without the arena."""
    push_cycles: int | None = None
    """For a push on which every step runs."""
    mean_push_cycles: float | None = None
    """Over a long stream, in which a step runs only when its block is due."""
    push_ram_bytes: int = 0
    """`ram_bytes` without the arena's whole input, which only a run needs."""
    left_in_flash: int = 0
    """Of `weight_bytes`, those that an RP2040's SRAM has no room for. Cycles count the waits."""


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
        raise UsageError(
            f"{quoted(name)} is not a C name. Use a letter, then up to 63 letters or digits."
        )
    if name.lower() in _TAKEN_NAMES:
        raise UsageError(f"the name {name} is taken in C projects. Try --name {name}_model.")


def emit_c(model: Model, name: str, target: Target, with_trace: bool = False) -> Sources:
    """Write a model as C99. `name` starts both file names and every symbol.

    `with_trace` compiles `NAME_trace` in by default, for the harness.
    """
    _check_name(name)
    design = design_of(model, name, target)
    shared = design.context
    codes = {step: function.code(shared) for step, function in design.functions.items()}
    costs = _estimate(model.program, design, codes)
    run = design.routines["scale"].steps + design.routines["infer"].steps
    partial = {array for band in design.bands for array in band.sizes}
    whole = (step for step in run if step.place.array not in partial)
    traced = {
        step: step.origin for step in whole if step.origin not in (None, model.program.output)
    }
    context = {
        **interface(model),
        **shared,
        "model": model,
        "version": mcutrain.__version__,
        "has_event": any(extra.name == "event" for extra in model.extras),
        "design": design,
        "codes": codes,
        "costs": costs,
        "traced": traced,
        "with_trace": with_trace,
        "primitives": names_in("c/primitives"),
        "members": MEMBERS,
        "defined": [each for step, each in design.functions.items() if codes[step].definition],
        "pointer_to": functions.pointer_to,
        "is_variable": functions.is_variable,
    }
    files = {f"{name}.{kind}": render(f"c/model.{kind}.j2", **context) for kind in "hc"}
    points = (*traced.values(), model.program.output)
    return Sources(
        files,
        costs.weight_bytes,
        points,
        costs,
        design.in_sram,
        design.buffer_bytes > 0,
        design.refetches,
    )


def estimate(model: Model, target: Target) -> Estimate:
    """The cycles and memory of the code that `emit_c` would write."""
    design = design_of(model, "model", target)
    codes = {step: each.cost(design.context) for step, each in design.functions.items()}
    return _estimate(model.program, design, codes)


def _estimate(program: Program, design: Design, codes: Mapping[Step, Code]) -> Estimate:
    core = CORES.get(design.target.core)

    def flash_bytes(step: Step) -> int:
        growth = core.c_bytes if core and not design.functions[step].plan else 1
        return codes[step].code_bytes * growth + codes[step].weight_bytes

    def costs(routine: str, result: Value) -> list[StepCost]:
        """A step that the compiler added is counted towards the next value of the program."""
        found: list[StepCost] = []
        for step in reversed(design.routines[routine].steps):
            if isinstance(step.value, Call):
                found[:0] = costs(step.value.callee, result)
                continue
            if step.origin:
                result = step.origin if step.origin in own else step.origin.sources[0]
            plan = design.functions[step].plan
            kernel = plan.kernel if plan else ""
            found.insert(
                0, StepCost(step.name, result, kernel, codes[step].cycles, flash_bytes(step))
            )
        return found

    def step_cycles(step: Step) -> int:
        return cycles_of(step.value.callee) if isinstance(step.value, Call) else codes[step].cycles

    def cycles_of(routine: str) -> int:
        return _ENTRY_CYCLES + sum(map(step_cycles, design.routines[routine].steps))

    def mean_push_cycles() -> float:
        steps = design.routines["push"].steps
        shares = (step_cycles(step) / program.blocks[step.depth].period for step in steps)
        return _ENTRY_CYCLES + turns / program.hop + sum(shares)

    own = set(program.steps)
    scale, infer = costs("scale", program.scaled), costs("infer", program.output)
    plans = [function.plan for function in design.functions.values() if function.plan]
    stack = _ENTRY_STACK_BYTES + max([_PLAIN_STACK_BYTES, *(plan.stack_bytes for plan in plans)])
    stack += _SPILLED_BYTES_A_STEP * len([step for step in scale + infer if not step.kernel])
    stack += _ENTRY_STACK_BYTES if design.bands else 0
    spectra = (step.value for step in design.functions if isinstance(step.value, Spectrum))
    stack += max((2 * each.length for each in spectra if each.differences), default=0)
    turns = round(sum(band.cycles for band in design.bands))
    tables = sum(band.table_bytes for band in design.bands)
    calling = _BANDED_STEP_BYTES * sum(len(band.steps) for band in design.bands)
    return Estimate(
        steps=(*scale, *infer),
        cycles=2 * _ENTRY_CYCLES + turns + sum(step.cycles for step in (*scale, *infer)),
        infer_cycles=_ENTRY_CYCLES + turns + sum(step.cycles for step in infer),
        flash_bytes=2 * _ENTRY_BYTES + tables + calling + sum(map(flash_bytes, codes)),
        weight_bytes=tables + sum(code.weight_bytes for code in codes.values()),
        ram_bytes=design.arena_bytes + design.state_bytes + stack,
        stack_bytes=stack,
        push_cycles=turns + cycles_of("push") if program.push else None,
        mean_push_cycles=mean_push_cycles() if program.push else None,
        push_ram_bytes=design.work.bytes + design.state_bytes + stack,
        left_in_flash=design.left_in_flash,
    )
