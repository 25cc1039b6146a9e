"""The formats `micropython` and `micropython-TIER`: one module for a board's stock firmware."""

from mcutrain.codegen import micropython
from mcutrain.codegen.micropython import PLAIN, VIPER, Module, Tier
from mcutrain.errors import UsageError
from mcutrain.program.model import Model
from mcutrain.toolchain.boards import Board
from mcutrain.toolchain.firmware import require_room
from mcutrain.toolchain.formats import Options
from mcutrain.toolchain.image import Image

_TIERS = {"micropython-plain": PLAIN, "micropython-viper": VIPER}


def emit(model: Model, board: Board, options: Options) -> dict[str, str]:
    """The module, and the harness if it is asked for."""
    files = {f"{options.name}.py": _module(model, board, options).text}
    if options.harness:
        files[f"{options.name}_harness.py"] = micropython.emit_harness(options.name)
    return files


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
        flash_bytes=len(data),
        ram_bytes=module.heap_bytes + module.engine.stack_bytes,
        stack_bytes=module.engine.stack_bytes,
        weight_bytes=module.engine.weight_bytes,
    )


def choose_tier(format: str, board: Board) -> Tier:
    """The tier that a format names, or else the fastest that the tests have run at 32 bits."""
    return _TIERS.get(format, PLAIN)


def _module(model: Model, board: Board, options: Options) -> Module:
    tier = choose_tier(options.format, board)
    module = micropython.emit_module(model, options.name, micropython.python_engine(model, tier))
    require_room(board, "RAM", module.heap_bytes, board.ram_bytes)
    return module
