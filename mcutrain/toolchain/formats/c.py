"""The format `c`: two files for a user's own firmware, or a whole image with start-up code."""

import json
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path

from mcutrain.codegen.c import Sources, Target, emit_c
from mcutrain.codegen.harness import emit_harness
from mcutrain.codegen.templates import render
from mcutrain.files import read_file
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.targets.chips import with_chip
from mcutrain.toolchain.firmware import link_firmware, require_room
from mcutrain.toolchain.formats.catalogue import Options
from mcutrain.toolchain.image import Image

_APPLICATION = "main-program.c"  # no model can have this name
_MOST_BATCH_VALUES = 256
_MOST_HISTORY = 64
_HARNESS_SHARE_OF_RAM = 1 / 16  # for each of those two buffers


def emit(model: Model, board: Board, options: Options) -> dict[str, str]:
    """The header and the source file, and the harness if it is asked for."""
    files = sources_of(model, board, options).files
    return {**files, **(emit_harness(options.name) if options.harness else {})}


def build(model: Model, board: Board, options: Options) -> Image:
    """The model, linked with the harness or with the user's application."""
    sources = sources_of(model, board, options)
    board = with_chip(board)
    # The linker script moves the model to RAM, and only if there is room beside the program.
    flags = [f"-D{options.name.upper()}_STAY_IN_FLASH"]
    if options.main:
        program = _application(options.main)
        flags += ["-iquote", str(options.main.absolute().parent)]
    else:
        program = _harness(model, board, options.name)
        flags += [f"-D{options.name.upper()}_WITH_TRACE"]
    image = link_firmware(board, {**sources.files, **program}, options.cc, flags)
    return replace(
        image,
        name=options.name,
        weight_bytes=sources.weight_bytes,
        trace_points=sources.trace_points,
    )


def target_of(board: Board, optimize: str) -> Target:
    """What the C back end needs to know of a board."""
    return Target(
        core=board.core,
        flash_bytes=board.flash_bytes,
        ram_bytes=board.ram_bytes,
        code_in_ram=board.code_in_ram,
        optimize=optimize,
        cache_bytes=board.instruction_cache_bytes,
    )


def sources_of(model: Model, board: Board, options: Options) -> Sources:
    """The model's C, unless its weights alone overflow the board's flash."""
    sources = emit_c(model, options.name, target_of(board, options.optimize))
    require_room(board, "flash", sources.weight_bytes, board.flash_bytes)
    return sources


def _application(path: Path) -> dict[str, str | bytes]:
    text = read_file(path).removeprefix(BOM_UTF8)
    # The compiler's messages then name the user's file.
    origin = f"#line 1 {json.dumps(str(path), ensure_ascii=False)}\n"
    return {_APPLICATION: origin.encode(errors="replace") + text}


def _harness(model: Model, board: Board, name: str) -> dict[str, str | bytes]:
    spare_words = int((board.ram_bytes or 0) * _HARNESS_SHARE_OF_RAM) // 4
    results = max(1, spare_words // (model.program.output.size + 2))
    main = render(
        "chips/harness_main.c.j2",
        board=board,
        name=name,
        batch_values=min(_MOST_BATCH_VALUES, spare_words),
        history=min(_MOST_HISTORY, 1 << results.bit_length() - 1),
    )
    return {_APPLICATION: main, **emit_harness(name)}
