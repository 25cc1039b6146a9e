"""From a program's sources to a board's image: start-up code, memory checks and the file format.

A chip is a folder of templates under `firmware_templates/chips/`. It implements `board.h`, starts
at a function `reset`, and ends the name of each interrupt handler with `_isr`.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence

import jinja2

from mcutrain.codegen.templates import environment, render
from mcutrain.errors import McutrainError
from mcutrain.toolchain import elf, uf2
from mcutrain.toolchain.boards import Board
from mcutrain.toolchain.compiler import Linked, compile_c
from mcutrain.toolchain.image import Image

_SHARED_TEMPLATES = ("chips/board.h.j2", "chips/memory.c.j2")
_INTERRUPT_FRAME_BYTES = 36  # eight registers and alignment on a Cortex-M; other cores push less
_BOOT2_BYTES = 252


class NoRoomError(McutrainError):
    """A model needs more bytes of one `memory`, "flash" or "RAM", than a board has."""

    def __init__(self, board: Board, memory: str, needed: int, available: int) -> None:
        super().__init__(
            f"the model needs {needed / 1024:,.1f} KiB of {memory} and the {board.title} has "
            f"{available / 1024:,.1f} KiB. Try a smaller --hidden, fewer --bits or --optimize size."
        )
        self.memory, self.needed = memory, needed


def link_firmware(
    board: Board, files: Mapping[str, str | bytes], cc: str | None = None, flags: Sequence[str] = ()
) -> Image:
    """Link a program that has a `main` with the board's start-up code, if it fits the board."""
    for constants_in_ram in (True, False) if board.code_in_ram else (False,):
        start_up = chip_files(board, constants_in_ram)
        if clash := start_up.keys() & files.keys():
            raise McutrainError(f"{min(clash)} is a file of the board's. Choose another --name.")
        image = make_image(board, compile_c({**start_up, **files}, board.core, cc, flags))
        if image.ram_bytes <= (board.ram_bytes or 0):
            break
    require_room(board, "flash", image.flash_bytes, board.flash_bytes)
    require_room(board, "RAM", image.ram_bytes, board.ram_bytes)
    return image


def require_room(board: Board, memory: str, needed: int, available: int | None) -> None:
    """Refuse a model that needs more of a memory than the board has."""
    if available is not None and needed > available:
        raise NoRoomError(board, memory, needed, available)


def chip_files(board: Board, constants_in_ram: bool) -> dict[str, str]:
    """The start-up code, drivers and linker script of a board, by file name."""
    if board.chip is None or board.flashing is None:
        raise McutrainError(
            f"{board.name} has no start-up code, so there is no image to build. "
            "Use `mcutrain emit`, and add the files to your own firmware."
        )
    folder = f"chips/{board.chip}/"
    own = environment().list_templates(filter_func=lambda name: name.startswith(folder))
    if not own:
        raise McutrainError(f'{board.name}.toml names the chip "{board.chip}", which is unknown.')
    try:
        return {
            name.rpartition("/")[2].removesuffix(".j2"): render(
                name, board=board, constants_in_ram=constants_in_ram
            )
            for name in (*_SHARED_TEMPLATES, *own)
        }
    except jinja2.UndefinedError as error:
        raise McutrainError(
            f"{board.name}.toml lacks a setting or USB id that its chip needs: {error}."
        ) from error


def make_image(board: Board, linked: Linked) -> Image:
    """Measure a linked program, and wrap it in the file that the board's boot loader takes."""
    assert board.flashing
    origin, contents = elf.flash_contents(linked.elf)
    if board.chip in _SEALS:
        contents = _SEALS[board.chip](contents)
    handlers = [name for name in elf.symbols(linked.elf) if name.endswith("_isr")]
    stack_bytes = linked.stack_bytes("reset") + sum(
        _INTERRUPT_FRAME_BYTES + linked.stack_bytes(handler) for handler in handlers
    )
    family = board.flashing.uf2_family
    return Image(
        board=board,
        data=uf2.pack(origin, contents, family) if family else contents,
        suffix=f".{board.flashing.image}",
        elf=linked.elf,
        flash_bytes=len(contents),
        ram_bytes=elf.static_ram_bytes(linked.elf) + stack_bytes,
        stack_bytes=stack_bytes,
    )


def _seal_rp2040(contents: bytes) -> bytes:
    """Put in the CRC-32/MPEG-2 of the second stage: zlib's CRC with every bit order reversed."""
    stage = contents[:_BOOT2_BYTES]
    mirrored = zlib.crc32(bytes(int(f"{byte:08b}"[::-1], 2) for byte in stage)) ^ 0xFFFFFFFF
    checksum = int(f"{mirrored:032b}"[::-1], 2)
    return stage + checksum.to_bytes(4, "little") + contents[_BOOT2_BYTES + 4 :]


# What a chip's boot ROM wants done to the flash contents after linking.
_SEALS: dict[str, Callable[[bytes], bytes]] = {"rp2040": _seal_rp2040}
