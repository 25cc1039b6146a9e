"""Running and timing emitted C on a board or bare core, in the emulator that `--emulate` uses."""

from contextlib import closing

import numpy as np
from unicorn import UC_HOOK_CODE

from mcutrain.codegen.c import emit_c
from mcutrain.device.emulators.catalogue import boot
from mcutrain.program import simulator
from mcutrain.targets.boards import find_board
from mcutrain.targets.chips import with_chip
from mcutrain.toolchain import elf
from mcutrain.toolchain.firmware import link_firmware
from mcutrain.toolchain.formats.c import target_of

_WORDS = """
#include "board.h"
__attribute__((noinline)) static int32_t take(void)
{
    uint32_t x = 0;
    for (int i = 0; i < 4; i++) x = x >> 8 | (uint32_t)board_read_byte() << 24;
    return (int32_t)x;
}
__attribute__((noinline)) static void give(int32_t x)
{
    for (int i = 0; i < 4; i++) board_write_byte((uint8_t)((uint32_t)x >> 8 * i));
}
"""
_END = b"\x0d\xf0\xad\x0b\xde\xc0\xad\x0b"
_GIVE_END = "give(0x0badf00d); give(0x0badc0de); board_flush(); return 0;"
_TIMED = """
#include "net.h"
int main(void)
{{
    static {kind} input[NET_INPUTS];
    static int32_t output[NET_OUTPUTS];
    board_cycles_start();
    const uint32_t idle = board_cycles_stop();
    for (int32_t rows = take(); rows > 0; rows--) {{
        for (unsigned i = 0; i < NET_INPUTS; i++) input[i] = ({kind})take();
        board_cycles_start();
        net_{entry}(input, output);
        give((int32_t)(board_cycles_stop() - idle));
        for (unsigned i = 0; i < NET_OUTPUTS; i++) give(output[i]);
    }}
    {end}
}}
"""


def only_included(files):
    """The files with each source renamed, so that it is compiled only as part of "cases.h"."""
    files = {name.replace(".c", ".inc"): text for name, text in files.items()}
    return files | {"cases.h": files["cases.h"].replace('.c"', '.inc"')}


def _converse(device, words):
    """Send words, and give those that come back before the end mark."""
    with closing(device):
        device.write(np.asarray(words, "<i4").tobytes())
        given = bytearray()
        while not given.endswith(_END):
            received = device.read(device.patience_s)
            assert received, "the program fell silent"
            given += received
    return np.frombuffer(given.removesuffix(_END), "<i4")


def on_board(name, cc=None, flags=()):
    """A `run` for the conformance tests. On a small chip, give that one case at a time."""
    board = with_chip(find_board(name))

    def run(files, words):
        files = only_included(files)
        main = f'{_WORDS}#include "cases.h"\nint main(void) {{ exercise_all(); {_GIVE_END} }}\n'
        image = link_firmware(board, {**files, "main.c": main}, cc, flags)
        return _converse(boot(board, image.data), words)

    return run


def cost(model, name, raw, entry="infer", cc=None, optimize="speed"):
    """What one `net_infer` or `net_run` takes, with every output checked: cycles on a board whose
    emulator has them ("uno", "pico"), and instructions on a bare core ("cortex-m4", "rv32imc")."""
    found, program = find_board(name), model.program
    board = with_chip(found)
    kind = "net_scaled_t" if entry == "infer" else "int32_t"
    inputs = simulator.trace([program.scaled], raw)[0] if entry == "infer" else raw
    files = emit_c(model, "net", target_of(found, optimize)).files
    main = _WORDS + _TIMED.format(kind=kind, entry=entry, end=_GIVE_END)
    image = link_firmware(board, {**files, "main.c": main}, cc, ["-DNET_STAY_IN_FLASH"])
    device, executed = boot(board, image.data), []
    if found.chip is None:
        device.core.hook_add(UC_HOOK_CODE, lambda core, address, *_: executed.append(address))
    given = _converse(device, [len(raw), *inputs.ravel()]).reshape(len(raw), -1)
    assert np.array_equal(given[:, 1:], simulator.run(program, raw))
    if found.chip:
        return given[:, 0].mean()
    symbols, executed = elf.symbols(image.elf), np.array(executed)
    starts, stops = (
        np.flatnonzero(executed == symbols[symbol] & ~1)
        for symbol in (f"net_{entry}", "board_cycles_stop")
    )
    return (stops[1:] - starts).mean()
