"""Compiling a model for a browser."""

import tempfile
from pathlib import Path

from mcutrain.codegen.c import Target, emit_c
from mcutrain.codegen.templates import render
from mcutrain.model.model import Model
from mcutrain.toolchain.compiler import clang, run_tool, zig_program

_FLAGS = ("-mcpu=generic", "-mbulk-memory", "-ffreestanding", "-Os")
_STACK_BYTES = 2**20


def webassembly(model: Model) -> bytes:
    """The portable C that `emit` writes, compiled to a module that imports nothing."""
    files = emit_c(model, "model", Target(optimize="size")).files
    files["playground.c"] = render("webassembly/playground.c.j2", model=model)
    with tempfile.TemporaryDirectory(prefix="mcutrain-") as scratch:
        folder = Path(scratch)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        sources = [name for name in files if name.endswith(".c")]
        run_tool([*clang("wasm32"), *_FLAGS, "-c", *sources], folder)
        objects = [f"{name.removesuffix('.c')}.o" for name in sources]
        linker = [str(zig_program()), "wasm-ld", "--no-entry", "--stack-first", "-s"]
        run_tool([*linker, "-z", f"stack-size={_STACK_BYTES}", *objects, "-o", "a.wasm"], folder)
        return (folder / "a.wasm").read_bytes()
