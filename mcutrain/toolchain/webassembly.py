"""Compiling a model for a browser."""

import tempfile
from pathlib import Path

from mcutrain.codegen.c import Target, emit_c
from mcutrain.codegen.templates import render
from mcutrain.model.model import Model
from mcutrain.toolchain.compiler import run_tool, zig_program

_FLAGS = ("-target", "wasm32-freestanding", "-mcpu=generic+bulk_memory", "-nostdlib", "-Os")


def webassembly(model: Model) -> bytes:
    """The portable C that `emit` writes, compiled to a module that imports nothing."""
    files = emit_c(model, "model", Target(optimize="size")).files
    files["playground.c"] = render("webassembly/playground.c.j2", model=model)
    with tempfile.TemporaryDirectory(prefix="mcutrain-") as scratch:
        folder = Path(scratch)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        sources = [name for name in files if name.endswith(".c")]
        driver = [str(zig_program()), "cc", *_FLAGS]
        run_tool([*driver, "-Wl,--no-entry", "-s", *sources, "-o", "a.wasm"], folder)
        return (folder / "a.wasm").read_bytes()
