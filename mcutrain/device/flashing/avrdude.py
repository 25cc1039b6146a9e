"""Flashing through Arduino's serial boot loader, with avrdude."""

import logging
import shlex
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from mcutrain.device import discovery
from mcutrain.device.runtimes.runtime import Flasher
from mcutrain.device.serial_port import SerialPort
from mcutrain.device.transport import LinkError
from mcutrain.errors import UsageError
from mcutrain.targets.boards import Board
from mcutrain.toolchain.image import Image

_log = logging.getLogger(__name__)

_IMAGE_FILE = "image.hex"  # named without its folder, since avrdude splits -U at a drive's colon
_LONGEST_S = 90  # ten tries to reach a silent boot loader take about 55 s


def locate(board: Board, port: str | None, drive: Path | None) -> Flasher:
    """Settle which board is meant, writing to none."""
    if drive is not None:
        raise UsageError(f"the {board.title} has no drive. Choose it with --port.")
    program = shutil.which("avrdude")
    if program is None:
        raise LinkError(
            f"flashing the {board.title} needs avrdude on the PATH. "
            "Install it: it has that name in Debian and in Homebrew."
        )
    if port is None and not discovery.board_ports(board):
        raise discovery.not_found(board, "Plug it in with a data cable.")
    return partial(_upload, program, port or discovery.find_port(board))


def _upload(program: str, port: str, image: Image) -> str:
    board = image.board
    assert board.flashing
    SerialPort(port, board.serial.baud).close()  # which explains a missing or busy port
    with tempfile.TemporaryDirectory(prefix="mcutrain-") as folder:
        Path(folder, _IMAGE_FILE).write_bytes(image.data)
        for baud in board.flashing.upload_bauds:
            # avrdude checks the chip's signature before it writes, and reads the flash back after.
            options = [f"-p{board.chip}", "-carduino", f"-P{port}", f"-b{baud}", "-D", "-qq"]
            cause = _failure([program, *options, f"-Uflash:w:{_IMAGE_FILE}:i"], folder)
            if cause is None:
                return port
    raise LinkError(
        f"avrdude could not flash the {board.title} on {port} ({cause}). "
        "Check that it is that board, and that nothing is wired to pins 0 and 1."
    )


def _failure(command: list[str], folder: str) -> str | None:
    _log.debug("%s", shlex.join(command))
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_LONGEST_S,
        )
    except subprocess.TimeoutExpired:
        return "no answer"
    complaint = result.stderr.strip().partition("\n")[0] or f"exit status {result.returncode}"
    return complaint if result.returncode else None
