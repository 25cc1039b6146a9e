"""The C back end's code as one position-independent block, for MicroPython to call."""

import base64
from dataclasses import dataclass, field

from mcutrain.codegen.c import Target, emit_c
from mcutrain.codegen.micropython.module import ACTIONS, MACHINE_CODE, Engine
from mcutrain.codegen.templates import render
from mcutrain.model.model import Model
from mcutrain.program.operations import LIMIT
from mcutrain.toolchain import elf
from mcutrain.toolchain.compiler import compile_c

_STORED_MARKER = "# The machine code, in base 64:"
_TRAMPOLINE_STACK_BYTES = 24


@dataclass(frozen=True)
class MachineCode:
    """Thumb code and constants. `entry(code, buffers, action, argument)` is at the start."""

    code: bytes = field(repr=False)
    arena_bytes: int
    state_bytes: int
    stack_bytes: int
    weight_bytes: int


def compile_model(model: Model, target: Target, cc: str | None = None) -> MachineCode:
    """Compile a model's tuned C so that it runs at any word-aligned address."""
    sources = emit_c(model, "model", target)
    shifts = [feature.exponent for feature in model.features]
    entry = render(
        "micropython/entry.c.j2",
        actions=ACTIONS,
        streams=bool(model.program.push),
        limit=LIMIT,
        shifts=shifts if any(shifts) else [0],
    )
    files = {
        **sources.files,
        "entry.c": entry,
        "entry.ld": render("micropython/entry.ld.j2"),
        "memory.c": render("chips/memory.c.j2"),
    }
    linked = compile_c(files, target.core, cc, ["-fPIC", "-fvisibility=hidden"])
    sections = {section.name: section for section in elf.sections(linked.elf)}
    return MachineCode(
        code=sections[".code"].data,
        arena_bytes=sections[".arena"].size,
        state_bytes=sections[".state"].size if model.program.push else 0,
        stack_bytes=linked.stack_bytes("entry") + _TRAMPOLINE_STACK_BYTES,
        weight_bytes=sources.weight_bytes,
    )


def machine_code_engine(
    model: Model, target: Target, longest_literal: int, cc: str | None = None
) -> Engine:
    """The machine-code tier of a module. Code beyond `longest_literal` is stored in a comment."""
    compiled = compile_model(model, target, cc)
    is_stored = len(compiled.code) > longest_literal
    lines = base64.encodebytes(compiled.code).decode().splitlines()
    stored = "".join([f"\n\n{_STORED_MARKER}\n", *(f"# {line}\n" for line in lines)])
    text = render(
        "micropython/machine_code.py.j2",
        code=compiled.code,
        stored_marker=_STORED_MARKER if is_stored else None,
        stored_width=len(f"# {lines[0]}"),
        arena_bytes=compiled.arena_bytes,
        core=target.core,
        needs_dsp=target.instructions == "armv7em",
        actions=ACTIONS,
        streams=bool(model.program.push),
    )
    return Engine(
        MACHINE_CODE,
        text,
        state_words=-(-compiled.state_bytes // 4),
        weight_bytes=compiled.weight_bytes,
        heap_bytes=len(compiled.code) + compiled.arena_bytes,
        longest_literal=0 if is_stored else len(compiled.code),
        stack_bytes=compiled.stack_bytes,
        ending=stored if is_stored else "",
    )
