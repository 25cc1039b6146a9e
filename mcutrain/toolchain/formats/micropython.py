"""The formats `micropython`, `micropython-TIER` and `circuitpython`: one module to copy."""

from mcutrain.codegen.c import Target
from mcutrain.codegen.micropython.module import (
    MACHINE_CODE,
    PLAIN,
    VIPER,
    Module,
    Tier,
    check_name,
    emit_harness,
    emit_module,
    python_engine,
)
from mcutrain.errors import McutrainError, UsageError
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.targets.cores import CORES
from mcutrain.toolchain.formats.catalogue import Options, Project
from mcutrain.toolchain.image import Image
from mcutrain.toolchain.machine_code import machine_code_engine
from mcutrain.toolchain.room import require_room

_TIERS = {
    "micropython-plain": PLAIN,
    "micropython-viper": VIPER,
    "micropython-machine": MACHINE_CODE,
    "circuitpython": PLAIN,  # its builds have neither viper nor the assembler
}
_FIRMWARE_RAM_BYTES = 40 * 1024  # what MicroPython keeps outside its heap, roughly
_COMPILER_BYTES = 12 * 1024  # what compiling the rest of a module leaves in small pieces
# Beside the literal that stays, the lexer's buffer grows to its length, and is moved as it does.
# On stock firmware, one literal fails from 0.41 of the free heap.
_LEXER_COPIES = 1.5
_LITERAL_SHARE_OF_HEAP = 1 / 4  # which leaves room for a program that has started before it
_USUAL_RAM_BYTES = 128 * 1024  # assumed of a bare core
_CODE_SHARE_OF_RAM = 1 / 4  # that faster layouts of the weights may take


def emit(model: Model, board: Board, options: Options) -> Project:
    """The module, and the harness if it is asked for."""
    if options.harness and options.format == "circuitpython":
        raise UsageError("CircuitPython needs no --harness: `mcutrain verify` brings its own.")
    module = _module(model, board, options)
    files = {f"{options.name}.py": module.text}
    if options.harness:
        files[f"{options.name}_harness.py"] = emit_harness(options.name)
    return Project(files, len(module.text.encode()), module.heap_bytes + module.engine.stack_bytes)


def build(model: Model, board: Board, options: Options) -> Image:
    """The module as the file to copy. Its RAM is an estimate of the heap that it keeps."""
    if options.main:
        raise UsageError("--main takes C. In MicroPython, import the module from your own main.py.")
    module = _module(model, board, options)
    data = module.text.encode()
    return Image(
        board=board,
        data=data,
        suffix=".py",
        elf=b"",
        name=options.name,
        flash_bytes=len(data),
        ram_bytes=module.heap_bytes + module.engine.stack_bytes,
        stack_bytes=module.engine.stack_bytes,
        weight_bytes=module.engine.weight_bytes,
    )


def choose_tier(format: str, board: Board) -> Tier:
    """The tier that a format names, or else the fastest that the board's firmware has."""
    thumb = board.core in CORES and CORES[board.core].is_thumb
    fastest = VIPER if board.has_viper else PLAIN
    tier = _TIERS.get(format, MACHINE_CODE if thumb else fastest)
    if tier is MACHINE_CODE and not thumb:
        raise McutrainError(
            f"the machine-code tier needs an Arm core, and {board.name} has none. "
            "Choose an Arm --board, or --format micropython-viper."
        )
    return tier


def heap_target(board: Board, optimize: str) -> Target:
    """What the C is tuned for when a part of the heap is all the room that it has."""
    room = int((board.ram_bytes or _USUAL_RAM_BYTES) * _CODE_SHARE_OF_RAM)
    return Target(board.core, flash_bytes=room, optimize=optimize)


def _module(model: Model, board: Board, options: Options) -> Module:
    check_name(options.name)
    tier = choose_tier(options.format, board)
    free_bytes = _free_heap_bytes(board)
    if tier is MACHINE_CODE:
        longest = int((free_bytes or _USUAL_RAM_BYTES) * _LITERAL_SHARE_OF_HEAP)
        target = heap_target(board, options.optimize)
        engine = machine_code_engine(model, target, longest, options.cc)
    else:
        engine = python_engine(model, tier)
    module = emit_module(model, options.name, engine)
    passing = max(int(_LEXER_COPIES * engine.longest_literal), _COMPILER_BYTES)
    require_room(board, "RAM", module.heap_bytes + passing, free_bytes, "the interpreter")
    return module


def _free_heap_bytes(board: Board) -> int | None:
    if board.micropython_heap_bytes or board.ram_bytes is None:
        return board.micropython_heap_bytes
    return max(board.ram_bytes - _FIRMWARE_RAM_BYTES, 0)
