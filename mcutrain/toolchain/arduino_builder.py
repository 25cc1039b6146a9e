"""Building a sketch for an ATmega328P with Debian's arduino-builder, which needs no download."""

import re
import shutil
import tempfile
from pathlib import Path

from mcutrain.files import write_files
from mcutrain.targets.boards import Board
from mcutrain.targets.cores import find_core
from mcutrain.toolchain import elf, image_file, stack
from mcutrain.toolchain.compiler import Linked, run_tool
from mcutrain.toolchain.image import Image
from mcutrain.toolchain.room import require_room

_PROGRAM = "arduino-builder"
_DEBIAN_FOLDERS = (
    *("-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"),
    *("-tools", "/usr/bin"),
)
_PREFERENCES = (
    # Debian's avr-gcc 5 hides this from C++, and its Arduino core needs it.
    "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__",
    # Keep the assembly for the stack's sake, and let mcutrain explain what does not fit.
    "compiler.c.elf.extra_flags=-save-temps -Wl,--noinhibit-exec "
    "-Wl,--defsym=__TEXT_REGION_LENGTH__=0x400000 -Wl,--defsym=__DATA_REGION_LENGTH__=0xff00",
    "upload.maximum_size=",
)


def can_build(board: Board) -> bool:
    """Whether it is installed, and the board is one of those that mcutrain flashes itself."""
    return board.chip is not None and board.core == "avr" and shutil.which(_PROGRAM) is not None


def build_sketch(library: dict[str, str], sketch: str, board: Board) -> Image:
    """Build the sketch at that path within a library, if it fits the board."""
    assert board.flashing
    linked = _link(library, sketch, board)
    contents = elf.flash_contents(linked.elf)[1]
    stack_bytes = _deepest_stack(linked)
    ram_bytes = elf.static_ram_bytes(linked.elf) + stack_bytes
    require_room(board, "flash", len(contents), board.flash_bytes)
    require_room(board, "RAM", ram_bytes, board.ram_bytes)
    data, suffix = image_file.pack(board, contents), f".{board.flashing.image}"
    return Image(board, data, suffix, linked.elf, len(contents), ram_bytes, stack_bytes)


def _link(library: dict[str, str], sketch: str, board: Board) -> Linked:
    with tempfile.TemporaryDirectory(prefix="mcutrain-") as scratch:
        home, output = Path(scratch, "libraries", "model"), Path(scratch, "build")
        write_files({home / name: text for name, text in library.items()})
        output.mkdir()
        command = [_PROGRAM, "-compile", *_DEBIAN_FOLDERS, f"-fqbn={board.arduino_fqbn}"]
        command += [f"-prefs={preference}" for preference in _PREFERENCES]
        command += [f"-libraries={home.parent}", f"-build-path={output}"]
        run_tool([*command, str(home / sketch)], output)
        units = [stack.read_unit(each.read_text("latin-1"), "") for each in output.glob("*.s")]
        program = output / f"{Path(sketch).name}.elf"
        return Linked(program.read_bytes(), units, find_core(board.core))


def _deepest_stack(linked: Linked) -> int:
    """`main`, then any virtual function, then any interrupt handler: those do not nest."""
    names = [name for unit in linked.units for name in unit]
    return linked.stack_bytes("main") + sum(
        max((linked.stack_bytes(name) for name in names if re.match(kind, name)), default=0)
        for kind in ("_ZTV", "__vector_")
    )
