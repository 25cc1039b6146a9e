"""Flashing through the drive of a debug probe on the board: DAPLink, or an ST-LINK."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from mcutrain.device import discovery
from mcutrain.device.flashing.drive import copy_image
from mcutrain.device.runtimes.runtime import Flasher
from mcutrain.device.transport import LinkError
from mcutrain.errors import quoted
from mcutrain.targets.boards import Board
from mcutrain.toolchain.image import Image

_REMOUNT_S = 20.0


def locate(board: Board, port: str | None, drive: Path | None) -> Flasher:
    """Settle which board is meant, writing to none."""
    if drive is not None and not discovery.is_boot_drive(drive, board):
        raise LinkError(f"{drive} is not the drive of a {board.title}.")
    drives = [drive] if drive else discovery.boot_drives(board)
    if not drives:
        raise LinkError(
            f"no {board.title} was found. Plug it in with a data cable, without holding its "
            "reset button, and mount its drive."
        )
    if len(drives) > 1:
        raise LinkError(
            f"several boards are connected: {discovery.in_words(drives)}. "
            "Choose one with --drive and --port."
        )
    ports = [port] if port else discovery.ports_with_id(board)
    if not ports:
        raise LinkError(f"{drives[0]} is there, but its serial port is not. Run `mcutrain doctor`.")
    if len(ports) > 1:
        raise LinkError(
            f"the port of {drives[0]} may be {discovery.in_words(ports, 'or')}. Choose with --port."
        )
    return partial(_write, drives[0], ports[0])


def _write(drive: Path, port: str, image: Image) -> str:
    """The probe programs the chip, and then shows its drive afresh: without the image, and with a
    FAIL.TXT if it refused it. Where nothing mounts the drive again, the firmware's answer tells."""
    copied = copy_image(image, drive).name.upper()
    deadline_s = time.monotonic() + _REMOUNT_S
    while time.monotonic() < deadline_s:
        with suppress(OSError):
            files = {file.name.upper() for file in drive.iterdir()}
            if copied not in files and discovery.is_boot_drive(drive, image.board):
                _require_no_failure(drive, image.board)
                break
        time.sleep(discovery.POLL_S)
    return port


def _require_no_failure(drive: Path, board: Board) -> None:
    for file in drive.iterdir():
        if file.name.upper() == "FAIL.TXT":
            reason = file.read_text("latin-1").strip().splitlines() or [""]
            raise LinkError(
                f"the {board.title} refused the image: {quoted(reason[0])} ({file}). "
                "Unplug it, plug it in again and retry."
            )
