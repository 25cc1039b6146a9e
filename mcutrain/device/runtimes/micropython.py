"""The runtime of MicroPython modules. A board keeps its firmware, and gains one file.

The harness is never stored: it goes to RAM through the raw REPL, and ends when the port is closed.
"""

import ast
from contextlib import suppress
from functools import partial
from pathlib import Path

from mcutrain.codegen.micropython.module import MACHINE_CODE, emit_harness
from mcutrain.codegen.seal import SEAL
from mcutrain.codegen.templates import render
from mcutrain.device import discovery
from mcutrain.device.emulators.micropython import ANNOUNCE, UnixPort
from mcutrain.device.runtimes.repl import LEAVE_HARNESS, Repl
from mcutrain.device.runtimes.runtime import Flasher
from mcutrain.device.serial_port import POLL_S, SerialPort
from mcutrain.device.transport import LinkError, Transport
from mcutrain.errors import McutrainError, UsageError
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.targets.cores import PORTABLE
from mcutrain.toolchain.build import build
from mcutrain.toolchain.formats.micropython import choose_tier
from mcutrain.toolchain.image import Image

_DRAFT = "_mcutrain_draft"
_CRASH = b"\x04Traceback"


def locate(board: Board, port: str | None, drive: Path | None) -> Flasher:
    """Settle which board the user means, writing to none."""
    if drive is not None:
        raise UsageError("a MicroPython module is copied through --port, not to a --drive.")
    return partial(_copy, port or _find_port(board))


def connect(board: Board, port: str | None) -> Transport:
    """Start the harness beside the module that is on the board."""
    return _Served(port or _find_port(board), board.serial.baud)


def boot(board: Board, image: bytes) -> Transport:
    """Run a module in this computer's MicroPython."""
    if f'\nTIER = "{MACHINE_CODE.title}"\n'.encode() in image:
        raise McutrainError(
            "this computer's MicroPython cannot run the machine-code tier. "
            "Use a real board, or emulate with --format micropython or --format c."
        )
    return UnixPort(image)


def emulate(model: Model, image: Image, format: str) -> Transport:
    """Run the board's module here, or the viper tier if the board's default is machine code."""
    if format == "micropython" and choose_tier(format, image.board) is MACHINE_CODE:
        port = UnixPort(build(model, board=PORTABLE, format="micropython-viper").data)
        port.description += "; a board gets the machine-code tier, which did not run"
        return port
    return boot(image.board, image.data)


def _find_port(board: Board) -> str:
    known = board.serial.micropython_usb_ids
    ports = [port.device for port in discovery.usb_ports() if port.usb_id in known]
    if len(ports) > 1:
        raise LinkError(
            f"several boards run MicroPython: {discovery.in_words(ports)}. Choose one with --port."
        )
    if not ports:
        raise discovery.not_found(
            board, "Install MicroPython on it and plug it in with a data cable, or use --emulate."
        )
    return ports[0]


def _copy(port: str, image: Image) -> str:
    repl = Repl(port, image.board.serial.baud)
    try:
        _install(repl, port, image)
    except BaseException:
        repl.close()
        raise
    repl.close(restart=False)  # the harness is started next, and main.py when that ends
    return port


def _install(repl: Repl, port: str, image: Image) -> None:
    repl.run(render("micropython/install.py.j2", name="model", draft=_DRAFT, seal=SEAL))
    if obstacle := ast.literal_eval(repl.run("print(repr(obstacle()))")):
        raise McutrainError(
            f"the board on {port} holds your own {obstacle}, which mcutrain will not replace. "
            f"Rename or remove it first (`mpremote rm {obstacle}`)."
        )
    try:
        repl.write_file(f"{_DRAFT}.py", image.data)
        repl.run("install()")
    except McutrainError:
        with suppress(McutrainError):
            repl.run("discard()")
        raise


class _Served(SerialPort):
    """A board's port while the harness has it."""

    def __init__(self, port: str, baud: int) -> None:
        self._repl = Repl(port, baud)
        # Opening the port anew would reset some boards, so mpremote's is taken over.
        self._port = self._repl.remote.serial
        try:
            self.description = f"{self._repl.run(ANNOUNCE)} on {port}"
            self._repl.run(emit_harness("model"))
            with self._repl.faults():
                self._repl.remote.exec_raw_no_follow("serve(model)")
                self._repl.remote.read_until(1, b"\0", timeout_overall=self.patience_s)
                self._port.timeout = POLL_S
        except BaseException:
            self.close()
            raise

    def read(self, timeout_s: float) -> bytes:
        data = super().read(timeout_s)
        if _CRASH in data:
            rest = self._repl.remote.read_until(1, b"\x04", timeout=1)
            raise self._repl.board_error(data + rest)
        return data

    def close(self) -> None:
        with suppress(OSError):
            self._port.write(LEAVE_HARNESS)
            self._repl.remote.read_until(1, b"\x04\x04>", timeout=0.5, timeout_overall=2)
        self._repl.close()
