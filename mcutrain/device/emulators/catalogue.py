"""Which emulator runs a board's firmware."""

from importlib import import_module

from mcutrain.device.transport import Transport
from mcutrain.errors import McutrainError
from mcutrain.toolchain.boards import Board

# Each is a module here with `start(board, image) -> Transport`, imported only when it is used.
_EMULATORS = ("atmega328p", "bare", "nrf51", "rp2040", "rp2350", "stm32f4")


def boot(board: Board, image: bytes) -> Transport:
    """Power up an emulated `board` on the very file that would be flashed to a real one."""
    if board.emulator not in _EMULATORS:
        raise McutrainError(f"there is no emulator for {board.name}. Use a real board and --port.")
    transport: Transport = import_module(f"{__package__}.{board.emulator}").start(board, image)
    return transport
