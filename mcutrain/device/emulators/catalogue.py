"""Which emulator runs a board's firmware.

A chip names a module here that has `start(board, image) -> Transport`. It is imported on use.
"""

from importlib import import_module

from mcutrain.device.transport import Transport
from mcutrain.errors import McutrainError
from mcutrain.targets.boards import Board
from mcutrain.targets.chips import CHIPS


def boot(board: Board, image: bytes) -> Transport:
    """Power up an emulated `board` on the very file that would be flashed to a real one."""
    emulator = CHIPS[board.chip].emulator if board.chip in CHIPS else None
    if emulator is None:
        raise McutrainError(f"there is no emulator for {board.name}. Use a real board and --port.")
    transport: Transport = import_module(f"{__package__}.{emulator}").start(board, image)
    return transport
