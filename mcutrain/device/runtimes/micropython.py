"""The runtime of MicroPython modules. A board keeps its firmware, and gains one file.

The harness is never stored: it goes to RAM through the raw REPL, and ends when the port is closed.
"""

import ast
import io
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path

from mpremote.transport import TransportError, TransportExecError
from mpremote.transport_serial import SerialTransport

from mcutrain.codegen.micropython.module import MACHINE_CODE, emit_harness
from mcutrain.codegen.seal import SEAL
from mcutrain.codegen.templates import render
from mcutrain.device import discovery
from mcutrain.device.emulators.micropython import ANNOUNCE, UnixPort, last_line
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
_IMPORT_S = 120  # a board compiles a large module slowly
_LEAVE_HARNESS = b"\0\x03\x03"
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
    with closing(_Repl(port, image.board.serial.baud)) as repl:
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
    return port


class _Repl:
    """The raw REPL after a soft reset, which empties the heap and does not run main.py."""

    def __init__(self, port: str, baud: int) -> None:
        self._port = port
        try:
            self.remote = SerialTransport(port, baud, timeout=SerialPort.patience_s)
        except (TransportError, ValueError):
            SerialPort(port, baud).close()  # mpremote drops the cause, which this gives
            raise LinkError(f"cannot open {port}. Try again.") from None
        try:
            with self.faults():
                self.remote.serial.write(_LEAVE_HARNESS)  # one that a killed host left behind
                self.remote.enter_raw_repl(timeout_overall=SerialPort.patience_s)
        except LinkError:
            self.close()
            raise

    def run(self, code: str) -> str:
        with self.faults():
            printed, error = self.remote.exec_raw(code, timeout=_IMPORT_S)
            if error:
                raise TransportExecError(printed, error.decode(errors="replace"))
        return last_line(printed)

    def write_file(self, path: str, data: bytes) -> None:
        with self.faults():
            try:
                self.remote.fs_writefile(path, data, chunk_size=1024)
            except OSError as error:
                if error.strerror != path:  # mpremote's form of an error on the board
                    raise
                raise McutrainError(
                    f"the board on {self._port} cannot store the module (error {error.errno}). "
                    "Its file system is full or read-only."
                ) from error

    def close(self) -> None:
        with suppress(OSError):
            self.remote.exit_raw_repl()
            self.remote.serial.flush()
        self.remote.serial.close()

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            with redirect_stdout(io.StringIO()):  # mpremote prints what it did not expect
                yield
        except TransportExecError as error:
            raise _board_error(self._port, error.error_output.encode()) from error
        except (TransportError, OSError) as error:
            raise LinkError(
                f"no MicroPython answers on {self._port}. Check its cable, and that the board "
                "runs MicroPython and not C firmware."
            ) from error


def _board_error(port: str, traceback: bytes) -> McutrainError:
    cause = last_line(traceback.rstrip(b"\x04>"))
    advice = {
        "ImportError: no module named 'model'": "Run `mcutrain flash --format micropython` first.",
        "MemoryError": "Try a smaller --hidden, fewer --bits or --optimize size.",
        "SyntaxError": "Its firmware lacks this tier: try --format micropython-plain.",
    }
    what_to_do = next((text for start, text in advice.items() if cause.startswith(start)), "")
    return McutrainError(f"MicroPython on {port} says {cause.rstrip('.')}. {what_to_do}".strip())


class _Served(SerialPort):
    """A board's port while the harness has it."""

    def __init__(self, port: str, baud: int) -> None:
        self._name = port
        self._repl = _Repl(port, baud)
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
            raise _board_error(self._name, data + rest)
        return data

    def close(self) -> None:
        with suppress(OSError):
            self._port.write(_LEAVE_HARNESS)
            self._repl.remote.read_until(1, b"\x04\x04>", timeout=0.5, timeout_overall=2)
        self._repl.close()
