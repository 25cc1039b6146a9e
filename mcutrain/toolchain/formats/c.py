"""The format `c`: two files for a user's own firmware, or a whole image with start-up code."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from mcutrain.codegen.c import Sources, Target, emit_c
from mcutrain.codegen.harness import emit_harness
from mcutrain.codegen.templates import render
from mcutrain.files import read_file
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.targets.chips import with_chip
from mcutrain.toolchain.firmware import ALL_IN_FLASH, Placement, link_firmware
from mcutrain.toolchain.formats.catalogue import Options, Project
from mcutrain.toolchain.image import Image
from mcutrain.toolchain.room import NoRoomError, apart_from, require_room

_APPLICATION = "main-program.c"  # no model can have this name
_MOST_BATCH_VALUES = 256
_MOST_HISTORY = 64
_HARNESS_SHARE_OF_RAM = 1 / 16  # for each of those two buffers
_SMALL_BUFFER_BYTES = 1024  # under size, for each: a smaller one would leave a USB link waiting
# Cycles a byte for a miss and in a burst, with the settings of rp2040_xip.h.
_RP2040_QUAD_READ, _RP2040_PLAIN_READ = (10, 4), (64, None)


def emit(model: Model, board: Board, options: Options) -> Project:
    """The header and the source file, and the harness if it is asked for."""
    sources = sources_of(model, board, options)
    harness = emit_harness(options.name) if options.harness else {}
    return project_of(model, board, sources, {**sources.files, **harness})


def build(model: Model, board: Board, options: Options) -> Image:
    """The model, linked with the harness or with the user's application.

    Flash that was spent on speed is given back if the rest of the firmware needs it.
    """
    sources = sources_of(model, board, options)
    try:
        return _linked(model, board, options, sources)
    except NoRoomError as error:
        left = sources.costs.flash_bytes - (error.needed - error.available)
        if error.memory != "flash" or options.optimize == "size" or left <= 0:
            raise
    target = replace(target_of(board, options.optimize), flash_bytes=left)
    return _linked(model, board, options, emit_c(model, options.name, target, options.harness))


def _linked(model: Model, board: Board, options: Options, sources: Sources) -> Image:
    board = with_chip(board)
    if options.main:
        program = _application(options.main)
        flags = ["-iquote", str(options.main.absolute().parent)]
    else:
        program = _harness(model, board, options, sources.streams)
        flags = [f"-D{options.name.upper()}_WITH_TRACE"]
    with telling_apart(sources, board, options.main.name if options.main else "the harness"):
        placements = _placements(sources, board, options)
        image = link_firmware(board, {**sources.files, **program}, options.cc, flags, placements)
    return replace(
        image,
        name=options.name,
        weight_bytes=sources.weight_bytes,
        trace_points=sources.trace_points,
    )


def _placements(sources: Sources, board: Board, options: Options) -> list[Placement]:
    """All of the model in RAM, what it asks for, or only its code: whatever leaves room for the
    program. The linker script moves code to RAM, whichever section it is in.

    For size all runs from flash, as in an SDK's program, unless the model would keep the flash
    busy with bursts, or with the same weights again and again.
    """
    if options.optimize == "size" and not (sources.streams or sources.refetches):
        return [ALL_IN_FLASH]
    prefix = options.name.upper()
    stay = [f"-D{prefix}_STAY_IN_FLASH"]
    stream = [f"-D{prefix}_FETCH=board_fetch", f"-D{prefix}_AWAIT=board_await_fetch"]
    placements = []
    if sources.weight_bytes <= (board.ram_bytes or 0):
        placements.append(Placement(True, stay))
    if sources.costs.left_in_flash:
        placements.append(Placement(False, stream if sources.streams else []))
    return [*placements, Placement(False, stay)]


def target_of(board: Board, optimize: str) -> Target:
    """What the C back end needs to know of a board."""
    miss_cycles, burst_cycles = None, None
    if board.chip == "rp2040":
        miss_cycles, burst_cycles = _RP2040_QUAD_READ if board.quad_flash else _RP2040_PLAIN_READ
    return Target(
        core=board.core,
        flash_bytes=board.flash_bytes,
        ram_bytes=board.ram_bytes,
        code_in_ram=board.code_in_ram,
        optimize=optimize,
        cache_bytes=board.instruction_cache_bytes,
        miss_cycles=miss_cycles,
        burst_cycles=burst_cycles,
    )


def sources_of(model: Model, board: Board, options: Options) -> Sources:
    """The model's C, unless its weights alone overflow the board's flash."""
    target = target_of(board, options.optimize)
    if options.format == "zephyr":  # which does not copy the pico-sdk's section to SRAM
        target = replace(target, code_in_ram=False)
    sources = emit_c(model, options.name, target, options.harness)
    require_room(board, "flash", sources.weight_bytes, board.flash_bytes)
    return sources


def project_of(model: Model, board: Board, sources: Sources, files: dict[str, str]) -> Project:
    """`files`, with the memory and the time that the model among them takes."""
    costs = sources.costs
    copied = costs.flash_bytes - costs.left_in_flash if sources.in_sram else 0
    project = Project(files, costs.flash_bytes, costs.ram_bytes + copied, copied)
    if rate := model.schema.sound_rate:
        project = replace(project, listening_ram_bytes=costs.push_ram_bytes + copied)
    if not board.core.startswith("cortex-m"):  # plain C is priced as on a Cortex-M
        return project
    if rate and board.clock_hz and costs.mean_push_cycles:
        project = replace(project, processor_share=costs.mean_push_cycles * rate / board.clock_hz)
    if model.program.push:
        return replace(project, worst_push_cycles=costs.push_cycles)
    return replace(project, cycles=costs.cycles)


@contextmanager
def telling_apart(sources: Sources, board: Board, rest: str) -> Iterator[None]:
    """If firmware turns out too large, say how much of it is the model and how much `rest`."""
    try:
        yield
    except NoRoomError as error:
        own = sources.costs.flash_bytes if error.memory == "flash" else sources.costs.ram_bytes
        raise apart_from(error, board, own, rest) from error


def _application(path: Path) -> dict[str, str | bytes]:
    text = read_file(path).removeprefix(BOM_UTF8)
    # The compiler's messages then name the user's file.
    origin = f"#line 1 {json.dumps(str(path), ensure_ascii=False)}\n"
    return {_APPLICATION: origin.encode(errors="replace") + text}


def _harness(model: Model, board: Board, options: Options, streams: bool) -> dict[str, str | bytes]:
    name, spare_bytes = options.name, int((board.ram_bytes or 0) * _HARNESS_SHARE_OF_RAM)
    if options.optimize == "size":
        spare_bytes = min(spare_bytes, _SMALL_BUFFER_BYTES)
    spare_words = spare_bytes // 4
    results = max(1, spare_words // (model.program.output.size + 2))
    main = render(
        "chips/harness_main.c.j2",
        board=board,
        name=name,
        streams=streams,
        batch_values=min(_MOST_BATCH_VALUES, spare_words),
        history=min(_MOST_HISTORY, 1 << results.bit_length() - 1),
    )
    return {_APPLICATION: main, **emit_harness(name)}
