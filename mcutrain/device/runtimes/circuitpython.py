"""The runtime of CircuitPython. The module is copied to the board's drive.

Its REPL cannot be made to pass every byte, so the harness is called there with frames as literals.
"""

import ast
import os
import re
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from mcutrain.codegen.micropython.module import emit_harness
from mcutrain.codegen.seal import is_sealed
from mcutrain.device import discovery
from mcutrain.device.emulators.micropython import ANNOUNCE, UnixPort
from mcutrain.device.runtimes.repl import Repl
from mcutrain.device.runtimes.runtime import Flasher
from mcutrain.device.serial_port import SerialPort
from mcutrain.device.transport import LinkError, Transport
from mcutrain.errors import McutrainError
from mcutrain.files import read_file, write_file
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.toolchain.image import Image

_IMPORT_FOLDERS = ("", "lib")
_MODULE_ENDINGS = (".py", ".mpy", "")
_RELOAD_S = 1.0  # a write to the drive restarts code.py within this time


def locate(board: Board, port: str | None, drive: Path | None) -> Flasher:
    """Settle which board the user means, writing to none."""
    if drive is not None and "CircuitPython" not in _boot_report(drive):
        raise LinkError(f"{drive} is not a CircuitPython drive: its boot_out.txt does not say so.")
    if drive is None and port is not None:
        drive = _drive_of(port)
    return partial(_copy, drive or _find_drive(board, "--drive"), port or "")


def connect(board: Board, port: str | None) -> Transport:
    """Start the harness beside the module that is on the board."""
    return _Called(port or _port_of(_find_drive(board, "--port")), board.serial.baud)


def boot(board: Board, image: bytes) -> Transport:
    """Run a module in this computer's MicroPython."""
    port = UnixPort(image)
    port.description += "; CircuitPython did not run"
    return port


def emulate(model: Model, image: Image, format: str) -> Transport:
    """Run the board's module here."""
    return boot(image.board, image.data)


def runs_on(port: str) -> bool:
    """Whether a listed port is that of a board whose CircuitPython drive is mounted."""
    return any(port in _ports_of(drive) for drive in discovery.small_drives())


def _boot_report(drive: Path) -> str:
    with suppress(OSError):
        return (drive / "boot_out.txt").read_text("latin-1")
    return ""


def _fact(drive: Path, name: str) -> str:
    found = re.search(rf"(?m)^{name}:\s*(\S+)", _boot_report(drive))
    return found[1] if found else ""


def _find_drive(board: Board, flag: str) -> Path:
    mounted = [each for each in discovery.small_drives() if "CircuitPython" in _boot_report(each)]
    drives = [each for each in mounted if _fact(each, "Board ID") in board.circuitpython_ids]
    if len(drives) > 1:
        raise LinkError(
            f"several boards run CircuitPython: {discovery.in_words(drives)}. Choose with {flag}."
        )
    if not drives:
        advice = "Install CircuitPython on it, and mount its drive CIRCUITPY."
        if mounted:
            advice = f"If it is the board of {discovery.in_words(mounted, 'or')}, give its {flag}."
        raise LinkError(f"no {board.title} with CircuitPython was found. {advice}")
    return drives[0]


def _ports_of(drive: Path) -> list[str]:
    """The chip's id is both in the drive's report and the serial number of its ports."""
    chip = _fact(drive, "UID").upper()
    ports = discovery.usb_ports()
    return [port.device for port in ports if chip and port.serial_number.upper() == chip]


def _port_of(drive: Path) -> str:
    if ports := _ports_of(drive):
        return ports[0]  # the console comes before any port for data
    raise LinkError(f"{drive} is there, but its serial port was not found. Name it with --port.")


def _drive_of(port: str) -> Path:
    for drive in discovery.small_drives():
        if discovery.listed_name(port) in _ports_of(drive):
            return drive
    raise LinkError(f"the CircuitPython drive of {port} was not found. Name it with --drive.")


def _copy(drive: Path, port: str, image: Image) -> str:
    for folder in _IMPORT_FOLDERS:
        for ending in _MODULE_ENDINGS:
            path = drive / folder / f"model{ending}"
            if path.exists() and not (ending == ".py" and is_sealed(read_file(path))):
                raise McutrainError(
                    f"{path} is your own, and mcutrain will neither replace nor hide it. "
                    "Rename or remove it first."
                )
    write_file(drive / "model.py", image.data)
    _flush(drive)
    time.sleep(_RELOAD_S)
    return port


def _flush(drive: Path) -> None:
    """Linux keeps a renaming in its cache for half a minute, in which the board cannot see it."""
    with suppress(OSError):  # Windows cannot open a folder, and writes through to such a drive
        folder = os.open(drive, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


class _Called:
    """The transport to a harness that is called from the REPL."""

    patience_s = SerialPort.patience_s

    def __init__(self, port: str, baud: int) -> None:
        self._repl = Repl(port, baud, "circuitpython")
        self._unsent = b""
        try:
            self.description = f"{self._repl.run(ANNOUNCE)} on {port}"
            self._repl.run(emit_harness("model", called=True))
        except BaseException:
            self.close()
            raise

    def now_s(self) -> float:
        return time.monotonic()

    def write(self, data: bytes) -> None:
        self._unsent += data

    def read(self, timeout_s: float) -> bytes:
        data, self._unsent = self._unsent, b""
        printed = self._repl.run(f"print(exchange({data!r}))")
        try:
            return bytes(ast.literal_eval(printed))
        except (SyntaxError, TypeError, ValueError):
            return b""  # a damaged reply is a lost one, and the request is sent again

    def close(self) -> None:
        self._repl.close()
