"""The raw REPL of a MicroPython or CircuitPython board, through mpremote."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress

import serial
from mpremote.transport import TransportError, TransportExecError
from mpremote.transport_serial import SerialTransport

from mcutrain.device.emulators.process import last_line
from mcutrain.device.serial_port import SerialPort, close_without_reset
from mcutrain.device.transport import LinkError
from mcutrain.errors import McutrainError

LEAVE_HARNESS = b"\0\x03\x03"

_IMPORT_S = 120  # a board compiles a large module slowly
_INTERRUPTIONS = 4
_SOFT_RESET = b"\x04"
_LEAVE_S = 1.0


class Repl:
    """The raw REPL after a soft reset, which empties the heap and does not run main.py."""

    def __init__(self, port: str, baud: int, format: str = "micropython") -> None:
        self._port, self._format = port, format
        self._firmware = "CircuitPython" if format == "circuitpython" else "MicroPython"
        try:
            self.remote = SerialTransport(port, baud, timeout=SerialPort.patience_s)
        except (TransportError, ValueError):
            SerialPort(port, baud).close()  # mpremote drops the cause, which this gives
            raise LinkError(f"cannot open {port}. Try again.") from None
        try:
            with self.faults():
                # mpremote sets none, so a write to a frozen board would never return.
                self.remote.serial.write_timeout = SerialPort.patience_s
                self.remote.serial.write(LEAVE_HARNESS)  # one that a killed host left behind
                self._interrupt()
                self.remote.enter_raw_repl(timeout_overall=SerialPort.patience_s)
        except BaseException:
            self.close()
            raise

    def _interrupt(self) -> None:
        """A board that is still starting, as after the last command, does not heed Ctrl-C."""
        each_s = SerialPort.patience_s / _INTERRUPTIONS
        for _ in range(_INTERRUPTIONS):
            with suppress(TransportError):
                self.remote.enter_raw_repl(soft_reset=False, timeout_overall=each_s)
                return
        raise TransportError("no prompt")

    def run(self, code: str) -> str:
        """The last line that `code` prints."""
        with self.faults():
            printed, error = self.remote.exec_raw(code, timeout=_IMPORT_S)
            if error:
                raise TransportExecError(printed, error.decode(errors="replace"))
        return last_line(printed)

    def write_file(self, path: str, data: bytes) -> None:
        """Store a file on the board."""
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

    def close(self, restart: bool = True) -> None:
        """Give the port back. A soft reset from the friendly REPL runs the user's program again."""
        with suppress(OSError):
            was_reached = self.remote.in_raw_repl
            self.remote.exit_raw_repl()
            if was_reached:
                self._await(b">>> ")
            if was_reached and restart:
                self.remote.serial.write(_SOFT_RESET)
                self._await(b"soft reboot")
        close_without_reset(self.remote.serial)

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Turn mpremote's errors into ours."""
        try:
            with redirect_stdout(io.StringIO()):  # mpremote prints what it did not expect
                yield
        except TransportExecError as error:
            raise self.board_error(error.error_output.encode()) from error
        except serial.SerialTimeoutException as error:
            raise LinkError(
                f"the board on {self._port} is frozen: it takes no data. Reset it and retry."
            ) from error
        except (TransportError, OSError, struct.error) as error:
            if self.remote.in_raw_repl:
                raise LinkError(
                    f"{self._firmware} on {self._port} stopped answering. Reset it and retry."
                ) from error
            raise LinkError(
                f"no {self._firmware} answers on {self._port}. Check that the board runs "
                f"{self._firmware} and not C firmware, and reset it in case it is frozen."
            ) from error

    def board_error(self, traceback: bytes) -> McutrainError:
        """The error for an exception on the board."""
        cause = last_line(traceback.rstrip(b"\x04>"))
        flash_first = f"Run `mcutrain flash --format {self._format}` first."
        advice = {
            "ImportError: no module named 'model'": flash_first,
            "MemoryError": "Its heap is too small for this model. Try a smaller one.",
            "SyntaxError": "Its firmware lacks this tier: try --format micropython-plain.",
        }
        what_to_do = next((text for start, text in advice.items() if cause.startswith(start)), "")
        says = f"{self._firmware} on {self._port} says {cause.rstrip('.')}."
        return McutrainError(f"{says} {what_to_do}".strip())

    def _await(self, ending: bytes) -> None:
        self.remote.read_until(1, ending, timeout_overall=_LEAVE_S)
