"""Reaching a model on a board or in an emulator: `connect`, `flash` and `emulate`."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypedDict, Unpack

from mcutrain.device import discovery, drive, serving
from mcutrain.device.device import Device
from mcutrain.device.emulators.catalogue import boot
from mcutrain.device.serial_port import SerialPort, open_once_ready
from mcutrain.errors import McutrainError, UsageError
from mcutrain.files import PathLike
from mcutrain.program.model import Model
from mcutrain.program.modelfile import ModelLike, load
from mcutrain.toolchain.boards import Board, BoardLike, find_board
from mcutrain.toolchain.build import build
from mcutrain.toolchain.image import Image

_LARGEST_IMAGE_BYTES = 64 * 2**20


class BuildOptions(TypedDict, total=False):
    """What is passed on to `build`."""

    format: str
    optimize: str
    cc: str | None


class Destination(Protocol):
    """One board, found and ready to be flashed."""

    def write(self, image: Image) -> str:
        """Flash the image, and return the port on which it comes up."""


# A board file's `flashing.route` -> how to settle, from --port and --drive, which board is meant.
_ROUTES: dict[str, Callable[[Board, str | None, Path | None], Destination]] = {
    "drive": drive.locate,
}


@dataclass(frozen=True)
class Flashed:
    """Firmware that is on a board and has answered."""

    image: Image
    port: str


def connect(
    model: ModelLike,
    *,
    board: BoardLike,
    port: str | None = None,
    emulate: bool = False,
    image: PathLike | None = None,
    **options: Unpack[BuildOptions],
) -> Device:
    """Open the board that already runs `model`, or boot the model in an emulator.

    `image` is a firmware file to emulate in place of a fresh build. A missing board is an error:
    an emulator is used only when asked for.
    """
    refuse_both(emulate or image is not None, port)
    loaded, found = load(model), find_board(board)

    def built() -> Image:
        return build(loaded, board=found, **options)

    if image is not None:
        transport = boot(found, _read_image(Path(image)))
    elif emulate:
        return start(loaded, built(), None)
    else:
        transport = SerialPort(port or discovery.find_port(found), found.serial.baud)
    return Device(loaded, transport, lambda: built().trace_points)


def flash(
    model: ModelLike,
    *,
    board: BoardLike,
    port: str | None = None,
    drive: PathLike | None = None,
    **options: Unpack[BuildOptions],
) -> Flashed:
    """Build the model with the harness, put it on the board, and wait until it answers."""
    loaded, found = load(model), find_board(board)
    destination = locate(found, port, drive)
    image = build(loaded, board=found, **options)
    port = destination.write(image)
    start(loaded, image, port).close()
    return Flashed(image, port)


def emulate(
    model: ModelLike,
    *,
    board: BoardLike,
    tcp_port: int | None = None,
    ready: Callable[[str, str], None],
    stopped: Callable[[], bool],
    **options: Unpack[BuildOptions],
) -> None:
    """Serve an emulated board on a pseudo-terminal, or on a loopback `tcp_port` (0 for any).

    `ready` is called with the port to open and what runs there. It returns once `stopped()`.
    """
    image = build(model, board=board, **options)
    with (
        closing(boot(image.board, image.data)) as device,
        closing(serving.open_endpoint(tcp_port)) as endpoint,
    ):
        ready(endpoint.port, device.description)
        serving.relay(device, endpoint, stopped)


def locate(board: Board, port: str | None, drive: PathLike | None) -> Destination:
    """The one board that the user means. Nothing is written to it yet."""
    if board.flashing is None:
        raise McutrainError(
            f"{board.name} cannot be flashed by mcutrain. Use `mcutrain emit --harness`, "
            "flash with your own tools, and run `mcutrain verify --port`."
        )
    return _ROUTES[board.flashing.route](board, port, None if drive is None else Path(drive))


def start(model: Model, image: Image, port: str | None) -> Device:
    """The device on `port`, just flashed with `image`; with no port, that image in an emulator."""
    board = image.board
    transport = open_once_ready(port, board.serial.baud) if port else boot(board, image.data)
    return Device(model, transport, lambda: image.trace_points)


def refuse_both(emulated: bool, *real: object) -> None:
    """An emulator and a real board's port or drive exclude each other."""
    if emulated and any(each is not None for each in real):
        raise UsageError("choose an emulator (--emulate) or a real board (--port), not both.")


def _read_image(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_LARGEST_IMAGE_BYTES)
    except OSError as error:
        raise McutrainError(f"cannot read the image {path}: {error.strerror}.") from error
