"""Which emulator runs a board's firmware.

Each chip has a module here with `start(board, image) -> Transport`, imported only when it is used.
"""

from importlib import import_module

from mcutrain.device.transport import Transport
from mcutrain.errors import McutrainError
from mcutrain.targets.boards import Board
from mcutrain.toolchain.chips import CHIPS


def boot(board: Board, image: bytes) -> Transport:
    """Power up an emulated `board` on the very file that would be flashed to a real one."""
    if board.chip not in CHIPS:
        raise McutrainError(f"there is no emulator for {board.name}. Use a real board and --port.")
    transport: Transport = import_module(f"{__package__}.{board.chip}").start(board, image)
    return transport
