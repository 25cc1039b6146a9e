"""Cycles and bytes of one C function on a Cortex-M4 (estimated) and an ATmega328P (counted)."""

from functools import cache

import capstone
import numpy as np
from unicorn import (
    UC_HOOK_CODE,
    UC_HOOK_MEM_READ,
    UC_HOOK_MEM_WRITE,
    arm_const,
)

from mcutrain.codegen.c import Target
from mcutrain.device.emulators.processor import cortex
from mcutrain.toolchain import elf
from mcutrain.toolchain.compiler import compile_c
from tests.codegen.metering import INPUT, OUTPUT, SCRIPT, SRAM, STACK_TOP, Measured
from tests.codegen.on_boards import on_board

NUCLEO = Target("cortex-m4", 524_288, 131_072)
UNO = Target("avr", 32_256, 2048)


def m4_cycles(image, addresses):
    """Prices a trace by the Cortex-M4's manual, with no wait states. Most instructions take 1
    cycle. A load takes 2, or 1 after a load that does not give its address; a store with a register
    offset 2; `ldrd` and `strd` 3; a transfer of N registers 1 + N. A taken branch adds 2."""
    decoder = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
    decoder.detail = True

    @cache
    def decoded(address):
        found = next(decoder.disasm(image[address - SRAM :][:4], address))
        name, operands = found.mnemonic, found.operands
        memory = next((each.mem for each in operands if each.type == capstone.CS_OP_MEM), None)
        if name.startswith(("push", "pop", "ldm", "stm")):
            return found.size, len(operands) + name.startswith("p"), None, ()
        if name.startswith(("ldrd", "strd")):
            return found.size, 3, None, ()
        if name.startswith("ldr"):
            return found.size, 2, operands[0].reg, (memory.base, memory.index)
        return found.size, 1 + bool(memory and memory.index), None, ()

    total, loaded = 0, None
    for address, following in zip(addresses, [*addresses[1:], 0], strict=True):
        size, cycles, target, sources = decoded(address)
        total += cycles - bool(target and loaded and loaded not in sources)
        total += 2 * (abs(following - address - size) > 0)
        loaded = target
    return total


def measure_m4(files, entry, inputs, outputs, cc=None, flags=()):
    """Like `metering.measure`. An unaligned access takes a cycle for each further transfer."""
    linked = compile_c({**files, "bare.ld": SCRIPT.format(entry=entry)}, "cortex-m4", cc, flags)
    image, start = elf.flash_contents(linked.elf)[1], elf.symbols(linked.elf)[entry]
    core = cortex("cortex-m4")
    core.mem_map(SRAM, STACK_TOP - SRAM)
    core.mem_write(SRAM, image)
    trace, splits, results = [], [], []

    def on_access(core, access, address, size, *_):
        splits.append(bool(address % size) + (size == 4 and address % 2))

    core.hook_add(UC_HOOK_CODE, lambda core, address, *_: trace.append(address))
    core.hook_add(UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE, on_access)
    registers = {"R0": INPUT, "R1": OUTPUT, "SP": STACK_TOP, "LR": OUTPUT | 1}
    for row in inputs:
        core.mem_write(INPUT, row.tobytes())
        for name, value in registers.items():
            core.reg_write(getattr(arm_const, f"UC_ARM_REG_{name}"), value)
        core.emu_start(start | 1, OUTPUT)
        results.append(np.frombuffer(core.mem_read(OUTPUT, 4 * outputs), "<i4"))
    cycles = (m4_cycles(image, trace) + sum(splits)) / len(inputs)
    return Measured(cycles, len(image), linked.stack_bytes(entry), np.array(results))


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
    """Like `metering.measure`, by the timer of an emulated Uno. The code is in "net.c"."""
    rows, count = inputs.shape
    timed = _TIMED.format(
        entry=entry, kind=f"{inputs.dtype.name}_t", rows=rows, count=count, outputs=outputs
    )
    given = on_board("uno", cc, flags)(files | {"cases.h": timed}, inputs.ravel()).reshape(rows, -1)
    linked = compile_c(files | {"bare.ld": _AVR_SCRIPT.format(entry=entry)}, "avr", cc, flags)
    size = len(elf.flash_contents(linked.elf)[1])
    return Measured(given[:, 0].mean(), size, linked.stack_bytes(entry), given[:, 1:])
