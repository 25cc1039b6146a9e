"""Cycles and bytes of one C function on rp2040py's Cortex-M0+, run from SRAM."""

from dataclasses import dataclass

import numpy as np
from rp2040py.device.bootrom import BOOTROM_B1
from rp2040py.rp2040 import RP2040

from mcutrain.codegen.c import Target, emit_c
from mcutrain.codegen.spelling import narrowest
from mcutrain.program import fixedpoint, simulator
from mcutrain.program.graph import Program
from mcutrain.program.operations import Dense, Input
from mcutrain.toolchain import elf
from mcutrain.toolchain.compiler import compile_c
from tests.programs import as_model

PICO = Target("cortex-m0plus", 2_097_152, 270_336, code_in_ram=True)
SMALL = Target("cortex-m0plus", optimize="size")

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


@dataclass(frozen=True)
class Measured:
    cycles: float
    flash_bytes: int
    ram_bytes: int
    outputs: np.ndarray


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


def measure_model(model, target, raw, entry="infer", meter=measure):
    """Measure `net_infer` or `net_run` on raw inputs, and check every output."""
    program = model.program
    inputs = raw.astype("<i4")
    if entry == "infer":
        kind = str(narrowest(program.scaled.bounds)).removesuffix("_t")
        inputs = simulator.trace([program.scaled], raw)[0].astype(kind)
    files = emit_c(model, "net", target).files
    measured = meter(files, f"net_{entry}", inputs, program.output.size)
    assert np.array_equal(measured.outputs, simulator.run(program, raw))
    return measured


def dense_inputs(size, rows=8, peak=127):
    return np.random.default_rng(1).integers(-peak, peak + 1, (rows, size))


def relu_network(sizes, bits=8, activation_bits=8, seed=0):
    """Uniform random weights, and ReLU layers that are requantised row by row."""
    rng = np.random.default_rng(seed)
    peak = 2 ** (activation_bits - 1) - 1
    value = scaled = fixedpoint.rescale(Input(sizes[0]), 1, -peak, peak)
    largest = 2 ** (bits - 1) - 1
    codes = [-3, -1, 1, 3] if bits == 2 else np.arange(-largest, largest + 1)
    for depth, rows in enumerate(sizes[1:], 2):
        weights = rng.choice(codes, (rows, value.size))
        value = Dense(value, weights, rng.integers(-largest, largest + 1, rows) * 8)
        if depth < len(sizes):
            sums = simulator.trace([value], dense_inputs(sizes[0], 200, peak))[0]
            top = 2 * peak + 1
            value = fixedpoint.rescale(value, top / np.abs(sums).max(axis=0).clip(1), 0, top)
    return as_model(Program(scaled, value))
