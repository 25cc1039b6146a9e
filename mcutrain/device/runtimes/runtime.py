"""What a runtime offers, and which one a format needs."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from mcutrain.device.transport import Transport
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.toolchain.image import Image

Flasher = Callable[[Image], str]
"""Puts an image on one board, and returns the port on which it comes up."""

# A format that starts with one of these words has the module of that name. Any other is native.
_INTERPRETERS = ("micropython", "circuitpython")


class Runtime(Protocol):
    """How the images of one kind of format are flashed, reached and emulated. Each is a module."""

    def locate(self, board: Board, port: str | None, drive: Path | None) -> Flasher: ...
    def connect(self, board: Board, port: str | None) -> Transport: ...
    def boot(self, board: Board, image: bytes) -> Transport: ...
    def emulate(self, model: Model, image: Image, format: str) -> Transport: ...


def runtime_for(format: str) -> Runtime:
    """The runtime of a format, imported only now."""
    language = format.partition("-")[0]
    module = language if language in _INTERPRETERS else "native"
    return cast(Runtime, import_module(f"{__package__}.{module}"))
