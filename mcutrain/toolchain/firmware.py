"""From a program's sources to a board's image, measured and refused if it does not fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcutrain.errors import McutrainError
from mcutrain.targets.boards import Board
from mcutrain.targets.chips import chip_of
from mcutrain.toolchain import elf, image_file
from mcutrain.toolchain.compiler import Linked, compile_c
from mcutrain.toolchain.image import Image
from mcutrain.toolchain.room import require_room
from mcutrain.toolchain.start_up import chip_files


@dataclass(frozen=True)
class Placement:
    """Where constants and code without a section of their own go, and the compiler flags to go
    with that."""

    constants_in_ram: bool
    flags: Sequence[str] = ()
    code_in_ram: bool = True


ALL_IN_RAM, CONSTANTS_IN_FLASH = Placement(True), Placement(False)
ALL_IN_FLASH = Placement(False, code_in_ram=False)
# Drivers that run at start-up or once a packet, where smaller code costs no cycle that is counted.
_SELDOM_RUN = ("rp2_cdc.c", "rp2_usb.c", "rp2_uart.c", "rp2040_rom.c")


def link_firmware(
    board: Board,
    files: Mapping[str, str | bytes],
    cc: str | None = None,
    flags: Sequence[str] = (),
    placements: Sequence[Placement] = (ALL_IN_RAM, CONSTANTS_IN_FLASH),
) -> Image:
    """Link a program that has a `main` with the board's start-up code, if it fits the board.

    Where code runs from RAM, it gets the first of the `placements` that fits.
    """
    for placement in placements if board.code_in_ram else placements[-1:]:
        start_up = chip_files(board, placement.constants_in_ram, placement.code_in_ram)
        if clash := start_up.keys() & files.keys():
            raise McutrainError(f"{min(clash)} is a file of the board's. Choose another --name.")
        all_flags = [*flags, *placement.flags]
        linked = compile_c({**start_up, **files}, board.core, cc, all_flags, _SELDOM_RUN)
        image = make_image(board, linked)
        if image.ram_bytes <= (board.ram_bytes or 0):
            break
    require_room(board, "flash", image.flash_bytes, board.flash_bytes)
    require_room(board, "RAM", image.ram_bytes, board.ram_bytes)
    return image


def make_image(board: Board, linked: Linked) -> Image:
    """Measure a linked program, and wrap it in the file that the board's boot loader takes."""
    assert board.flashing
    contents = chip_of(board).seal(elf.flash_contents(linked.elf)[1])
    handlers = [name for name in elf.symbols(linked.elf) if name.endswith("_isr")]
    stack_bytes = linked.stack_bytes("reset") + sum(
        linked.core.interrupt_bytes + linked.stack_bytes(handler) for handler in handlers
    )
    return Image(
        board=board,
        data=linked.elf if chip_of(board).is_process else image_file.pack(board, contents),
        suffix=f".{board.flashing.image}",
        elf=elf.with_flash_contents(linked.elf, contents),
        flash_bytes=len(contents),
        ram_bytes=elf.static_ram_bytes(linked.elf) + stack_bytes,
        stack_bytes=stack_bytes,
    )
