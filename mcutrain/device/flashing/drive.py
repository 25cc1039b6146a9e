"""Flashing by copying the image to the boot loader's drive."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from mcutrain.device import discovery
from mcutrain.device.runtimes.runtime import Flasher
from mcutrain.device.serial_port import await_access, touch
from mcutrain.device.transport import LinkError
from mcutrain.targets.boards import Board
from mcutrain.toolchain.image import Image

_Found = TypeVar("_Found")

_BUTTON_ADVICE = "Hold its boot button (BOOTSEL) while you plug it in with a data cable."


@dataclass(frozen=True)
class _BootDrive:
    """One board, in its boot loader already or to be sent there through `reboot_port`."""

    board: Board
    drive: Path | None
    reboot_port: str | None
    fixed_port: str | None
    """A port that outlives the flashing, such as a USB-serial adapter's."""

    def write(self, image: Image) -> str:
        """Flash the image, and return the port on which it comes up."""
        drive = self.drive or self._reboot()
        reboots = _reboot_baud(self.board) is not None
        others = set(discovery.board_ports(self.board)) if reboots else set()
        if self.reboot_port:
            others.discard(discovery.listed_name(self.reboot_port))
        copy_image(image, drive)
        port = self.fixed_port or _await_one(
            lambda: set(discovery.board_ports(self.board)) - others,
            f"the image was copied to {drive}, but the board's serial port did not appear. "
            "Run `mcutrain doctor`.",
        )
        await_access(port, self.board.serial.baud)
        return port

    def _reboot(self) -> Path:
        others = set(discovery.boot_drives(self.board))
        touch(self.reboot_port or "", _reboot_baud(self.board) or 0)
        return _await_one(
            lambda: set(discovery.boot_drives(self.board)) - others,
            f"no boot drive appeared after a reboot through {self.reboot_port}. {_BUTTON_ADVICE} "
            "If the drive is there but not mounted, mount it.",
        )


def locate(board: Board, port: str | None, drive: Path | None) -> Flasher:
    """Settle which board is meant, writing to none."""
    if drive is not None and not discovery.is_boot_drive(drive, board):
        raise LinkError(f"{drive} is not the boot drive of a {board.title}.")
    drives = [drive] if drive else discovery.boot_drives(board)
    running: list[str] = []
    if drive is None and _reboot_baud(board):
        if port is not None and _is_on_the_chip(port, board):
            return _BootDrive(board, None, port, None).write
        running = [] if port else discovery.board_ports(board)
    if len(drives) + len(running) > 1:
        raise LinkError(
            f"several boards are connected: {discovery.in_words([*drives, *running])}. "
            "Choose one with --drive or --port."
        )
    if running:
        return _BootDrive(board, None, running[0], None).write
    if drives:
        return _BootDrive(board, drives[0], None, port).write
    advice = _BUTTON_ADVICE if _reboot_baud(board) else "Plug it in with a data cable."
    if port is not None:
        raise LinkError(f"the {board.title} cannot be flashed through {port}. {advice}")
    raise discovery.not_found(board, advice)


def _reboot_baud(board: Board) -> int | None:
    return board.flashing.reboot_baud if board.flashing else None


def _is_on_the_chip(port: str, board: Board) -> bool:
    """Whether a port is the board's own USB, under any firmware, rather than an adapter."""
    return any(
        each.device.lower() == discovery.listed_name(port).lower() and each.has_vendor_of(board)
        for each in discovery.usb_ports()
    )


def copy_image(image: Image, drive: Path) -> Path:
    """Write an image to a board's drive, and give its path there."""
    # Written in place: the board restarts at the last block, so there is nothing left to rename.
    path, written = drive / f"mcutrain{image.suffix}", False
    try:
        with path.open("wb") as file:
            file.write(image.data)
            written = True
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        # That restart can also fail the flush. The firmware's own answer settles whether it took.
        if not written:
            raise LinkError(f"cannot copy the image to {drive}: {error.strerror}.") from error
    return path


def _await_one(look: Callable[[], set[_Found]], failure: str) -> _Found:
    deadline_s = time.monotonic() + discovery.APPEAR_S
    while not (found := look()):
        if time.monotonic() >= deadline_s:
            raise LinkError(failure)
        time.sleep(discovery.POLL_S)
    if len(found) > 1:
        names = discovery.in_words(sorted(map(str, found)))
        raise LinkError(f"several boards appeared at once: {names}. Leave one connected and retry.")
    return found.pop()
