"""The chips that have start-up code, and the stand-in for a board that names none.

A chip is folders of templates under `firmware_templates/chips/`. Together they implement `board.h`,
hold one linker script, start C at `reset`, and end the name of each interrupt handler with `_isr`.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from mcutrain.errors import McutrainError
from mcutrain.targets.boards import Board, Flashing, Serial
from mcutrain.targets.cores import CORES

_BARE, _BARE_XTENSA = "bare", "bare_xtensa"

_BOOT2_BYTES = 252


@dataclass(frozen=True)
class Chip:
    """What a board file cannot change."""

    folders: tuple[str, ...]
    cores: tuple[str, ...]
    flash_origin: int
    most_flash_kib: int
    most_ram_kib: int
    emulator: str | None = None
    """A module of `mcutrain.device.emulators`. Without one, only a real board can be verified."""
    seal: Callable[[bytes], bytes] = bytes
    """What its boot ROM wants done to the flash contents after linking."""
    is_process: bool = False
    """Its emulator runs the ELF file itself, as a Linux process."""


def _seal_rp2040(contents: bytes) -> bytes:
    """Put in the CRC-32/MPEG-2 of the second stage: zlib's CRC with every bit order reversed."""
    stage = contents[:_BOOT2_BYTES]
    mirrored = zlib.crc32(bytes(int(f"{byte:08b}"[::-1], 2) for byte in stage)) ^ 0xFFFFFFFF
    checksum = int(f"{mirrored:032b}"[::-1], 2)
    return stage + checksum.to_bytes(4, "little") + contents[_BOOT2_BYTES + 4 :]


_ARMV6M = ("cortex-m0", "cortex-m0plus")
_EMULATED_CORES = tuple(name for name, core in CORES.items() if core.unicorn_model)
CHIPS = {
    "atmega328p": Chip(("atmega328p",), ("avr",), 0, 32, 2, "atmega328p"),
    "nrf51": Chip(("flash", "nrf51"), _ARMV6M, 0, 256, 32, "nrf51"),
    "rp2040": Chip(("rp2", "rp2040"), _ARMV6M, 0x1000_0000, 16_384, 264, "rp2040", _seal_rp2040),
    "rp2350": Chip(("rp2", "rp2350"), ("cortex-m33",), 0x1000_0000, 16_384, 520, "rp2350"),
    "stm32f4": Chip(("flash", "stm32f4"), ("cortex-m4",), 0x0800_0000, 1024, 128, "stm32f4"),
    _BARE: Chip(("flash", _BARE), _EMULATED_CORES, 0, 8192, 8192, _BARE),
    _BARE_XTENSA: Chip((_BARE_XTENSA,), ("xtensa",), 0, 8192, 8192, "xtensa", is_process=True),
}
_STAND_INS = (_BARE, _BARE_XTENSA)


def is_bare(board: Board) -> bool:
    """Whether it is a core that `with_chip` made ready for an emulator, and no real board."""
    return board.chip in _STAND_INS


def with_chip(board: Board) -> Board:
    """The board itself, or for one without a chip, its core around a port that is only emulated."""
    if board.chip:
        return board
    chip = next((name for name in _STAND_INS if board.core in CHIPS[name].cores), None)
    if chip is None:
        raise no_image_error(board)
    most = CHIPS[chip].most_ram_kib * 1024
    return replace(
        board,
        chip=chip,
        clock_hz=board.clock_hz or 1,
        flash_bytes=min(board.flash_bytes or most, most),
        ram_bytes=min(board.ram_bytes or most, most),
        serial=Serial(receive_bytes=1024),
        flashing=Flashing("drive", "bin"),
    )


def no_image_error(board: Board) -> McutrainError:
    """For a board whose firmware only its user can make."""
    return McutrainError(
        f"{board.name} has no start-up code, so there is no image to build. "
        "Use `mcutrain emit`, and add the files to your own firmware."
    )


def chip_of(board: Board) -> Chip:
    """The chip that a board names, if the rest of its file agrees with it."""
    if board.chip is None:
        raise no_image_error(board)
    if board.chip not in CHIPS:
        known = ", ".join(name for name in CHIPS if name not in _STAND_INS)
        raise McutrainError(
            f'{board.name}.toml names the chip "{board.chip}", which is unknown. '
            f"Choose from {known}, or leave it out."
        )
    chip = CHIPS[board.chip]
    if board.core not in chip.cores:
        raise McutrainError(f"{board.name}.toml: the {board.chip} has the core {chip.cores[-1]}.")
    for key, size, most_kib in (
        ("flash_bytes", board.flash_bytes, chip.most_flash_kib),
        ("ram_bytes", board.ram_bytes, chip.most_ram_kib),
    ):
        if (size or 0) > most_kib * 1024:
            raise McutrainError(f"{board.name}.toml: {key} is more than the {board.chip} has.")
    return chip
