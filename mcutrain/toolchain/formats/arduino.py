"""The format `arduino`: a library with two sketches, and the build of one by arduino-builder."""

import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from mcutrain.codegen.c import Sources
from mcutrain.codegen.harness import emit_harness
from mcutrain.codegen.templates import render
from mcutrain.errors import McutrainError, UsageError
from mcutrain.files import write_files
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.targets.cores import find_core
from mcutrain.toolchain import elf, image_file, stack
from mcutrain.toolchain.compiler import Linked, run_tool
from mcutrain.toolchain.firmware import require_room
from mcutrain.toolchain.formats import c as c_format
from mcutrain.toolchain.formats.catalogue import Options
from mcutrain.toolchain.image import Image

_SKETCHES = ("Predict", "Verify")
_BY_HAND = (
    "Use `mcutrain emit --format arduino`, upload the library's Verify sketch from your IDE, "
    "and run `mcutrain verify --port`."
)
_DEBIAN_FOLDERS = (
    *("-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"),
    *("-tools", "/usr/bin"),
)
_PREFERENCES = (
    # Debian's avr-gcc 5 hides this from C++, and its Arduino core needs it.
    "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__",
    # Keep the assembly for the stack's sake, and let mcutrain explain what does not fit.
    "compiler.c.elf.extra_flags=-save-temps -Wl,--noinhibit-exec "
    "-Wl,--defsym=__TEXT_REGION_LENGTH__=0x400000 -Wl,--defsym=__DATA_REGION_LENGTH__=0xff00",
    "upload.maximum_size=",
)


def emit(model: Model, board: Board, options: Options) -> dict[str, str]:
    """The library's files, by their paths within its folder."""
    return _library(model, board, options.name, c_format.sources_of(model, board, options))


def build(model: Model, board: Board, options: Options) -> Image:
    """The Verify sketch, on Arduino's own core."""
    if options.main or options.cc:
        raise UsageError("--main and --cc go with --format c. Arduino brings its own of each.")
    sources = c_format.sources_of(model, board, options)
    image = build_sketch(_library(model, board, options.name, sources), "Verify", board)
    return replace(image, name=options.name, weight_bytes=sources.weight_bytes)


def build_sketch(library: dict[str, str], sketch: str, board: Board) -> Image:
    """Build one of a library's examples, if it fits the board."""
    if board.arduino_fqbn is None or board.flashing is None or board.core != "avr":
        raise McutrainError(f"mcutrain cannot build a sketch for {board.name}. {_BY_HAND}")
    linked = _link(library, sketch, board)
    contents = elf.flash_contents(linked.elf)[1]
    stack_bytes = _deepest_stack(linked)
    ram_bytes = elf.static_ram_bytes(linked.elf) + stack_bytes
    require_room(board, "flash", len(contents), board.flash_bytes)
    require_room(board, "RAM", ram_bytes, board.ram_bytes)
    data, suffix = image_file.pack(board, contents), f".{board.flashing.image}"
    return Image(board, data, suffix, linked.elf, len(contents), ram_bytes, stack_bytes)


def _library(model: Model, board: Board, name: str, sources: Sources) -> dict[str, str]:
    files = {**sources.files, **emit_harness(name)}
    context = {
        "name": name,
        "board": board.name,
        "core": board.core,
        "baud": board.serial.baud,
        "streams": bool(model.program.push),
        "classifies": bool(model.classes),
        "window": model.window,
    }
    return {
        "library.properties": render("projects/library.properties.j2", **context),
        **{f"src/{file}": text for file, text in files.items()},
        **{_sketch(each): render(f"projects/{each}.ino.j2", **context) for each in _SKETCHES},
    }


def _sketch(name: str) -> str:
    return f"examples/{name}/{name}.ino"


def _link(library: dict[str, str], sketch: str, board: Board) -> Linked:
    builder = shutil.which("arduino-builder")
    if builder is None:
        raise McutrainError(
            "mcutrain cannot build a sketch without the Debian packages arduino-builder and "
            f"arduino-core-avr. {_BY_HAND}"
        )
    with tempfile.TemporaryDirectory(prefix="mcutrain-") as scratch:
        home, output = Path(scratch, "libraries", "model"), Path(scratch, "build")
        write_files({home / name: text for name, text in library.items()})
        output.mkdir()
        command = [builder, "-compile", *_DEBIAN_FOLDERS, f"-fqbn={board.arduino_fqbn}"]
        command += [f"-prefs={preference}" for preference in _PREFERENCES]
        command += [f"-libraries={home.parent}", f"-build-path={output}"]
        run_tool([*command, str(home / _sketch(sketch))], output)
        units = [stack.read_unit(each.read_text("latin-1"), "") for each in output.glob("*.s")]
        return Linked((output / f"{sketch}.ino.elf").read_bytes(), units, find_core(board.core))


def _deepest_stack(linked: Linked) -> int:
    """`main`, then any virtual function, then any interrupt handler: those do not nest."""
    names = [name for unit in linked.units for name in unit]
    return linked.stack_bytes("main") + sum(
        max((linked.stack_bytes(name) for name in names if re.match(kind, name)), default=0)
        for kind in ("_ZTV", "__vector_")
    )
