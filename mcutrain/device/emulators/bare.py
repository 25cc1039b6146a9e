"""A core with no chip around it, and a one-register port that no real device has."""

from typing import ClassVar

from mcutrain.device.emulators.processor import Peripherals, Processor
from mcutrain.targets.boards import Board

_PORT = 0x4000_0000
_NO_BYTE = 0xFFFF_FFFF


class _Port(Peripherals):
    description = "an emulated {core} (unicorn: the core only, with no chip around it)"
    reset_values: ClassVar = {_PORT: 0}

    def read(self, address: int) -> int:
        self.starved = not self.incoming
        return _NO_BYTE if self.starved else self.incoming.popleft()

    def write(self, address: int, value: int) -> None:
        self.outgoing.append(value & 0xFF)


def start(board: Board, image: bytes) -> Processor:
    """Power up."""
    return Processor(_Port(board), image)
