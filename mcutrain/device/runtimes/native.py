"""The runtime of compiled firmware: the image is the whole program, harness included."""

from collections.abc import Callable
from pathlib import Path

from mcutrain.device import discovery
from mcutrain.device.emulators import catalogue
from mcutrain.device.flashing import avrdude, drive, probe
from mcutrain.device.runtimes.runtime import Flasher
from mcutrain.device.serial_port import SerialPort
from mcutrain.device.transport import Transport
from mcutrain.errors import McutrainError
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.toolchain.image import Image

# A board file's `flashing.route` -> its `locate`.
_ROUTES: dict[str, Callable[[Board, str | None, Path | None], Flasher]] = {
    "drive": drive.locate,
    "probe": probe.locate,
    "avrdude": avrdude.locate,
}


def locate(board: Board, port: str | None, drive: Path | None) -> Flasher:
    """Settle which board the user means, writing to none."""
    if board.flashing is None:
        raise McutrainError(
            f"{board.name} cannot be flashed by mcutrain. Use `mcutrain emit --harness`, "
            "flash with your own tools, and run `mcutrain verify --port`."
        )
    return _ROUTES[board.flashing.route](board, port, drive)


def connect(board: Board, port: str | None) -> Transport:
    """Open `port`, or the one port of this kind of board."""
    return SerialPort(port or discovery.find_port(board), board.serial.baud)


def boot(board: Board, image: bytes) -> Transport:
    """Emulate a firmware file."""
    return catalogue.boot(board, image)


def emulate(model: Model, image: Image, format: str) -> Transport:
    """Emulate a model. Here that is the very image which a real board would get."""
    return boot(image.board, image.data)
