"""Reaching a model on a board or in an emulator: `connect`, `flash` and `emulate`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypedDict, Unpack

from mcutrain.device import serving
from mcutrain.device.device import Device
from mcutrain.device.flashing import arduino
from mcutrain.device.runtimes.runtime import Flasher, Runtime, runtime_for
from mcutrain.device.transport import Transport
from mcutrain.errors import UsageError
from mcutrain.files import PathLike, read_file
from mcutrain.model.model import Model
from mcutrain.model.modelfile import ModelLike, load
from mcutrain.targets.boards import Board, BoardLike, find_board
from mcutrain.toolchain.build import (
    build,
    build_to_emulate,
    check_buildable,
    check_format,
    trace_points,
    uses_arduino_cli,
)
from mcutrain.toolchain.image import Image

_LARGEST_IMAGE_BYTES = 64 * 2**20


class BuildOptions(TypedDict, total=False):
    """What is passed on to `build`."""

    format: str
    optimize: str
    cc: str | None


@dataclass(frozen=True)
class Flashed:
    """Firmware that is on a board, and the port on which it came up.

    That is empty for a CircuitPython module, which is only copied unless a port is given.
    """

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
    format = options.get("format", "c")
    check_format(format, found)
    if image is not None:
        firmware = read_file(image, _LARGEST_IMAGE_BYTES, "the image")
        transport = _runtime(options).boot(found, firmware)
    elif emulate:
        return start(loaded, build_to_emulate(loaded, found, **options), None, options)
    else:
        transport = _runtime(options).connect(found, port)
    points = partial(trace_points, loaded, found, format, options.get("optimize", "speed"))
    return Device(loaded, transport, points, found.clock_hz)


def flash(
    model: ModelLike,
    *,
    board: BoardLike,
    port: str | None = None,
    drive: PathLike | None = None,
    main: PathLike | None = None,
    name: str = "model",
    **options: Unpack[BuildOptions],
) -> Flashed:
    """Build the model with the harness, put it on the board, and wait until it answers.

    With `main`, that C file takes the harness's place, as in `build`, and no answer is awaited.
    """
    loaded, found = load(model), find_board(board)
    flasher = locate(found, port, drive, options)
    image = build(loaded, board=found, main=main, name=name, **options)
    port = flasher(image)
    if port and main is None:
        start(loaded, image, port, options).close()
    return Flashed(image, port)


@contextmanager
def emulate(
    model: ModelLike,
    *,
    board: BoardLike,
    tcp_port: int | None = None,
    **options: Unpack[BuildOptions],
) -> Iterator[serving.Served]:
    """Serve an emulated board for the length of a `with` block; open the result's `port`.

    That is a pseudo-terminal, or a loopback socket if `tcp_port` is given (0 for any).
    """
    loaded = load(model)
    image = build_to_emulate(loaded, find_board(board), **options)
    with (
        closing(_emulated(loaded, image, options)) as device,
        serving.serve(device, serving.open_endpoint(tcp_port)) as served,
    ):
        yield served


def locate(
    board: Board, port: str | None, drive: PathLike | None, options: BuildOptions
) -> Flasher:
    """The one board that the user means. Nothing is written to it yet."""
    format = options.get("format", "c")
    check_buildable(format, board)
    route = arduino.locate if uses_arduino_cli(format, board) else _runtime(options).locate
    return route(board, port, None if drive is None else Path(drive))


def start(model: Model, image: Image, port: str | None, options: BuildOptions) -> Device:
    """The device on `port`, just flashed with `image`; with no port, that image in an emulator."""
    if port is None:
        transport = _emulated(model, image, options)
    else:
        transport = _runtime(options).connect(image.board, port)
    return Device(model, transport, lambda: image.trace_points, image.board.clock_hz)


def refuse_both(emulated: bool, *real: object) -> None:
    """An emulator and a real board's port or drive exclude each other."""
    if emulated and any(each is not None for each in real):
        raise UsageError("choose an emulator (--emulate) or a real board (--port), not both.")


def _runtime(options: BuildOptions) -> Runtime:
    return runtime_for(options.get("format", "c"))


def _emulated(model: Model, image: Image, options: BuildOptions) -> Transport:
    return _runtime(options).emulate(model, image, options.get("format", "c"))
