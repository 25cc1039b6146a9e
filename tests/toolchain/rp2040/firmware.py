"""Small programs on the Pico's real start-up code, which a test may damage."""

from functools import cache

from mcutrain.targets.boards import find_board
from mcutrain.toolchain.compiler import compile_c
from mcutrain.toolchain.firmware import make_image
from mcutrain.toolchain.start_up import chip_files
from tests.codegen.backends import WARNINGS

PICO = find_board("pico")
ECHO = "for (;;) board_write_byte(board_read_byte());"


@cache
def firmware(body=ECHO, cc=None, damage=None):
    """`body` is that of `main`. `damage` is a file, a text in it, and what to put in its place."""
    files = chip_files(PICO, constants_in_ram=True)
    files["main.c"] = f'#include "board.h"\n#include "rp2.h"\nint main(void) {{ {body} }}\n'
    if damage:
        part, old, new = damage
        (name,) = (name for name in files if name.endswith(f"_{part}"))
        assert old in files[name]
        files[name] = files[name].replace(old, new)
    return make_image(PICO, compile_c(files, PICO.core, cc, () if damage else WARNINGS))


def exchange(port, data):
    """Send bytes, and give all that come back before the device falls silent."""
    port.write(data)
    return b"".join(iter(lambda: port.read(0.01), b""))
