"""The source files that make a model's C into a whole image for one board."""

import jinja2

from mcutrain.codegen.templates import environment, render
from mcutrain.errors import McutrainError
from mcutrain.targets.boards import Board
from mcutrain.targets.chips import chip_of

_SHARED_TEMPLATES = ("chips/board.h.j2", "chips/memory.c.j2")


def chip_files(
    board: Board, constants_in_ram: bool = False, code_in_ram: bool = True
) -> dict[str, str]:
    """The start-up code, drivers and linker script of a board, by file name. The two
    options are for a chip that copies its program to RAM."""
    chip = chip_of(board)
    folders = tuple(f"chips/{folder}/" for folder in chip.folders)
    own = environment().list_templates(filter_func=lambda name: name.startswith(folders))
    try:
        return {
            name.rpartition("/")[2].removesuffix(".j2"): render(
                name,
                board=board,
                chip=chip,
                constants_in_ram=constants_in_ram,
                code_in_ram=code_in_ram,
            )
            for name in (*_SHARED_TEMPLATES, *own)
        }
    except jinja2.UndefinedError as error:
        raise McutrainError(
            f"{board.name}.toml lacks a setting or USB id that its chip needs: {error}."
        ) from error
