"""A real serial port, or any URL that pyserial opens, as a transport."""

import errno
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from mcutrain.device.transport import LinkError

if sys.platform == "win32":
    _PORT_ERRORS: tuple[type[Exception], ...] = (OSError,)
else:
    import termios

    _PORT_ERRORS = (OSError, termios.error)  # pyserial lets the latter through when unplugged

# Set once: each change of time-out reconfigures the port, which resets some boards on Windows.
POLL_S = 0.02
_LARGEST_READ = 4096


class SerialPort:
    """An open port. DTR is raised, since some firmware sends nothing without it."""

    patience_s = 4.0
    """A board that resets when its port opens may sit in its boot loader for 3 s."""

    def __init__(self, port: str, baud: int) -> None:
        self.description = f"the device on {port}"
        try:
            self._port = serial.serial_for_url(
                port,
                baud,
                timeout=POLL_S,
                write_timeout=self.patience_s,
                exclusive=True,
                do_not_open=True,
            )
            _open_without_reset(self._port)
        except (*_PORT_ERRORS, ValueError) as error:
            raise LinkError(_why_not_open(port, error)) from error

    def now_s(self) -> float:
        return time.monotonic()

    def write(self, data: bytes) -> None:
        with self._connected():
            self._port.write(data)

    def read(self, timeout_s: float) -> bytes:
        deadline_s = self.now_s() + timeout_s
        with self._connected():
            while not (data := self._port.read(1)):
                if self.now_s() >= deadline_s:
                    return b""
        # What came before an unplugging is handed over, and the next call reports the fault.
        with suppress(*_PORT_ERRORS):
            while len(data) < _LARGEST_READ and (waiting := self._port.in_waiting):
                data += self._port.read(waiting)
        return data

    def close(self) -> None:
        close_without_reset(self._port)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except serial.SerialTimeoutException as error:
            raise LinkError(
                f"link fault: {self.description} takes no data: it is frozen, or still busy. "
                "Reset it and retry."
            ) from error
        except _PORT_ERRORS as error:
            raise LinkError(
                f"link fault: {self.description} was unplugged or reset. Connect it and retry."
            ) from error


def _open_without_reset(port: serial.Serial) -> None:
    """An ESP32 board resets while RTS is raised without DTR, and may then enter its boot loader.

    Linux and macOS raise both at once. Windows' CP210x driver may not, as mpremote's source notes.
    """
    if sys.platform == "win32":
        port.dtr = port.rts = False
    port.open()
    if sys.platform == "win32":
        port.dtr = True
        port.rts = True


def close_without_reset(port: serial.Serial) -> None:
    """Close a port, even that of a frozen device. Windows would drop DTR first: see above."""
    with suppress(*_PORT_ERRORS):
        port.reset_output_buffer()  # or Linux waits 30 s for a deaf device to take it
    with suppress(*_PORT_ERRORS):
        port.rts = False
        port.dtr = False
    if sys.platform != "win32" and getattr(port, "fd", None) is not None:
        import fcntl

        # A process that another thread is starting shares the lock, and would keep it a moment.
        with suppress(*_PORT_ERRORS):
            fcntl.flock(port.fileno(), fcntl.LOCK_UN)
    with suppress(*_PORT_ERRORS):
        port.close()


def await_access(port: str, baud: int) -> None:
    """Wait until a new port can be opened: udev sets its permissions a moment after it appears."""
    deadline_s = time.monotonic() + SerialPort.patience_s
    while time.monotonic() < deadline_s:
        with suppress(LinkError):
            SerialPort(port, baud).close()
            return
        time.sleep(POLL_S)


def touch(port: str, baud: int) -> None:
    """Open and close a port at the rate that sends firmware to its boot loader."""
    try:
        serial.serial_for_url(port, baud, exclusive=True).close()
    except (*_PORT_ERRORS, ValueError) as error:
        # A board that obeys at once vanishes while the port is still being set up.
        if _error_number(error) in _CAUSES:
            raise LinkError(_why_not_open(port, error)) from error


_BUSY = "{port} is in use by another program. Close the serial monitor or IDE that holds it."
_CAUSES = {
    errno.ENOENT: "there is no port {port}. Plug the board in; `mcutrain doctor` lists the ports.",
    errno.EACCES: "no permission to open {port}. Join the group that owns it (on most systems: "
    "`sudo usermod -aG dialout $USER`), then log in again.",
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,
}


def _error_number(error: Exception) -> int | None:
    # On Windows pyserial keeps only the text, and a port in use is "access denied". A device that
    # vanishes once open gives the same two names, but in a message about configuring the port.
    if str(error).startswith("could not open port"):
        if "PermissionError" in str(error):
            return errno.EBUSY
        if "FileNotFoundError" in str(error):
            return errno.ENOENT
    return getattr(error, "errno", None)


def _why_not_open(port: str, error: Exception) -> str:
    if cause := _CAUSES.get(_error_number(error) or 0):
        return cause.format(port=port)
    return f"cannot open {port} as a serial port ({error}). `mcutrain doctor` lists the ports."
