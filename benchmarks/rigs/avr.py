"""Cycles and bytes of one C function on an ATmega328P, counted by simavr."""

from benchmarks.rigs.cortex import Measured
from benchmarks.rigs.on_boards import on_board
from mcutrain.toolchain import elf
from mcutrain.toolchain.compiler import compile_c

_AVR_SCRIPT = """
ENTRY({entry})
PROVIDE(__mulsi3 = 0); /* this link is only for the size, which leaves out the board's library */
SECTIONS {{ .text : {{ *(.progmem*) . = ALIGN(2); *(.text*) }} }}
"""
_TIMED = """
#include <stdint.h>
__attribute__((noinline)) void {entry}(const {kind} *input, int32_t *output);
#include "net.c"
static void exercise_all(void)
{{
    static {kind} input[{count}];
    static int32_t output[{outputs}];
    board_cycles_start();
    const uint32_t idle = board_cycles_stop();
    void (*volatile call)(const {kind} *, int32_t *) = {entry};
    for (unsigned row = 0; row < {rows}; row++) {{
        for (unsigned i = 0; i < {count}; i++) input[i] = ({kind})take();
        board_cycles_start();
        call(input, output);
        give((int32_t)(board_cycles_stop() - idle));
        for (unsigned i = 0; i < {outputs}; i++) give(output[i]);
    }}
}}
"""


def measure_avr(files, entry, inputs, outputs, cc=None, flags=()):
    """Like `rp2040.measure`, by the timer of an emulated Uno. The code is in "net.c"."""
    rows, count = inputs.shape
    timed = _TIMED.format(
        entry=entry, kind=f"{inputs.dtype.name}_t", rows=rows, count=count, outputs=outputs
    )
    given = on_board("uno", cc, flags)(files | {"cases.h": timed}, inputs.ravel()).reshape(rows, -1)
    linked = compile_c(files | {"bare.ld": _AVR_SCRIPT.format(entry=entry)}, "avr", cc, flags)
    size = len(elf.flash_contents(linked.elf)[1])
    return Measured(given[:, 0].mean(), size, linked.stack_bytes(entry), given[:, 1:])
