"""Cycles and bytes of one C function on rp2040py's Cortex-M0+, run from SRAM."""

import numpy as np
from rp2040py.device.bootrom import BOOTROM_B1
from rp2040py.rp2040 import RP2040

from benchmarks.rigs.cortex import Measured
from mcutrain.toolchain import elf
from mcutrain.toolchain.compiler import compile_c

SRAM, INPUT, OUTPUT, STACK_TOP = 0x20000000, 0x2003D000, 0x2003E000, 0x20042000
SCRIPT = """
ENTRY({entry})
SECTIONS {{
    . = 0x20000000;
    .text : {{ *(.text* .time_critical* .rodata* .data*) }}
    .bss : {{ *(.bss*) }}
    /DISCARD/ : {{ *(.ARM.exidx*) }}
}}
"""


def measure(files, entry, inputs, outputs, cc=None, flags=()):
    """Call `entry(input, output)` on each row of `inputs`; it writes `outputs` int32 values."""
    linked = compile_c({**files, "bare.ld": SCRIPT.format(entry=entry)}, "cortex-m0plus", cc, flags)
    image, start = elf.flash_contents(linked.elf)[1], elf.symbols(linked.elf)[entry]
    chip = RP2040()
    chip.load_bootrom(BOOTROM_B1)
    chip.sram[: len(image)] = image
    core, results, before = chip.core, [], chip.core.cycles
    for row in inputs:
        chip.sram[INPUT - SRAM : INPUT - SRAM + row.nbytes] = row.tobytes()
        core.registers[0], core.registers[1] = INPUT, OUTPUT
        core.sp, core.lr, core.pc = STACK_TOP, OUTPUT | 1, start & ~1
        while core.pc != OUTPUT:
            core.execute_instruction()
        results.append(bytes(chip.sram[OUTPUT - SRAM : OUTPUT - SRAM + 4 * outputs]))
    variables = sum(each.size for each in elf.sections(linked.elf) if not each.data)
    return Measured(
        (core.cycles - before) / len(inputs),
        len(image),
        linked.stack_bytes(entry) + variables,
        np.frombuffer(b"".join(results), "<i4").reshape(len(inputs), outputs),
    )
