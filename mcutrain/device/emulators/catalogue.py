"""Which emulator runs a board's firmware.

A chip names a module here that has `start(board, image) -> Transport`. It is imported on use.
"""

from importlib import import_module
from types import ModuleType

from mcutrain.device.transport import Transport
from mcutrain.errors import McutrainError
from mcutrain.targets.boards import Board
from mcutrain.targets.chips import CHIPS


def boot(board: Board, image: bytes) -> Transport:
    """Power up an emulated `board` on the very file that would be flashed to a real one."""
    transport: Transport = _emulator(board).start(board, image)
    return transport


def can_boot(board: Board) -> bool:
    """Whether the board has an emulator, and this computer has the library that it needs."""
    try:
        _emulator(board)
    except McutrainError:
        return False
    return True


def _emulator(board: Board) -> ModuleType:
    name = CHIPS[board.chip].emulator if board.chip in CHIPS else None
    if name is None:
        raise McutrainError(f"there is no emulator for {board.name}. Use a real board and --port.")
    try:
        return import_module(f"{__package__}.{name}")
    except ModuleNotFoundError as error:
        if error.name != "unicorn":
            raise
        raise McutrainError(
            f"emulating {board.name} needs unicorn, which is left out where it may have no wheel. "
            "Try `pip install unicorn`, or use a real board, or --board pico --emulate."
        ) from error
