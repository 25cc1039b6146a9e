"""Ways to compile and run emitted C. Each takes many models at once, since compilers start slowly.

A back end gives, for each case, the words that the case's `NAME_exercise` reported.
"""

import subprocess

import numpy as np
from unicorn import arm_const

from benchmarks.rigs.on_boards import only_included
from mcutrain.codegen.c import emit_c
from mcutrain.device.emulators.processor import cortex
from mcutrain.toolchain import elf
from mcutrain.toolchain.compiler import compile_c

WARNINGS = ("-Wall", "-Wextra", "-Werror")
STRICT = (*WARNINGS, "-pedantic")


def exercise(case):
    """C that runs, traces and streams a case, given `take` for inputs and `give` for results."""
    name, upper, rows = case.name, case.name.upper(), len(case.inputs)
    give_outputs = f"for (unsigned i = 0; i < {upper}_OUTPUTS; i++) give(output[i]);"
    stream = f"""
        {name}_state_t state;
        {name}_reset(&state);
        for (unsigned row = 0; row < {rows}; row++) {{
            for (unsigned i = 0; i < {upper}_CHANNELS; i++) input[i] = take();
            const bool ready = {name}_push(&state, input, output);
            {give_outputs}
            give(ready);
        }}"""
    return f"""
    #define {upper}_WITH_TRACE
    #include "{name}.c"
    __attribute__((noinline)) static void {name}_exercise(void)
    {{
        int32_t input[{upper}_INPUTS], output[{upper}_OUTPUTS];
        for (unsigned row = 0; row < {rows}; row++) {{
            for (unsigned i = 0; i < {upper}_INPUTS; i++) input[i] = take();
            {name}_run(input, output);
            {give_outputs}
        }}
        {name}_trace(input, give);
        {stream if case.model.program.push else ""}
    }}
    """


def mismatches(cases, target, run):
    """The names of the cases for which the emitted code differs from the simulator.

    `run(files, words)` compiles `files`, whose "cases.h" defines `exercise_all` in terms of
    `int32_t take(void)` and `void give(int32_t)`, feeds it `words` and returns what it gave.
    """
    files, words, expected = {}, [], []
    for case in cases:
        sources = emit_c(case.model, case.name, target)
        files |= sources.files
        words += [case.inputs.ravel(), *([case.readings.ravel()] * bool(case.model.program.push))]
        expected.append(case.expected(sources.trace_points))
    calls = "".join(f"{case.name}_exercise();" for case in cases)
    files["cases.h"] = "".join(map(exercise, cases)) + f"void exercise_all(void) {{{calls}}}\n"
    given = run(files, np.concatenate(words).astype("<i4"))
    parts = np.split(given, np.cumsum([len(each) for each in expected])[:-1])
    return [
        case.name
        for case, part, wanted in zip(cases, parts, expected, strict=True)
        if not np.array_equal(part, wanted)
    ]


def compile_in(folder, files, *command):
    for name, text in files.items():
        (folder / name).write_text(text)
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[:4000]


_HOST_MAIN = """
#include <stdint.h>
#include <stdio.h>
static int32_t take(void) { int32_t x = 0; return fread(&x, 4, 1, stdin) ? x : 0; }
static void give(int32_t x) { fwrite(&x, 4, 1, stdout); }
#include "cases.h"
int main(void) { exercise_all(); return 0; }
"""


def on_host(compiler, folder):
    """Under the address and undefined-behaviour sanitisers."""

    def run(files, words):
        checks = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
        files = {**files, "main.c": _HOST_MAIN}
        compile_in(folder, files, compiler, "-std=c99", *STRICT, *checks, "main.c", "-o", "main")
        result = subprocess.run(
            folder / "main",
            input=words.tobytes(),
            capture_output=True,
            env={"ASAN_OPTIONS": "detect_leaks=0"},
        )
        assert result.returncode == 0, result.stderr.decode()[:4000]
        return np.frombuffer(result.stdout, "<i4")

    return run


_BARE_MAIN = """
#include <stdint.h>
static volatile int32_t *taken = (int32_t *)0x30000000, *given = (int32_t *)0x31000000;
static int32_t take(void) { return *taken++; }
static void give(int32_t x) { *given++ = x; }
#include "cases.h"
uintptr_t start(void) { exercise_all(); return (uintptr_t)given; }
"""
_BARE_SCRIPT = """
ENTRY(start)
SECTIONS {
    . = 0x20000000;
    .text : { *(.text* .time_critical* .rodata* .srodata* .data* .sdata* .bss* .sbss*) }
    /DISCARD/ : { *(.ARM.exidx*) }
}
"""
_CODE, _TAKEN, _GIVEN, _REGION_BYTES = 0x20000000, 0x30000000, 0x31000000, 0x800000


def on_cortex(core, cc=None, flags=()):
    """In unicorn, whose Cortex-M0 refuses unaligned access. No library routine may be linked."""

    def run(files, words):
        files = only_included(files)
        files |= {"main.c": _BARE_MAIN, "bare.ld": _BARE_SCRIPT}
        image = compile_c(files, core, cc, ("-std=c99", *STRICT, *flags)).elf
        symbols = elf.symbols(image)
        assert not [name for name in symbols if name.startswith(("__aeabi", "mem"))]
        machine = cortex(core)
        for region in (_CODE, _TAKEN, _GIVEN):
            machine.mem_map(region, _REGION_BYTES)
        machine.mem_write(*elf.flash_contents(image))
        machine.mem_write(_TAKEN, words.tobytes())
        end = _CODE + _REGION_BYTES - 8
        machine.reg_write(arm_const.UC_ARM_REG_SP, end)
        machine.reg_write(arm_const.UC_ARM_REG_LR, end | 1)
        machine.emu_start(symbols["start"] | 1, end, timeout=60_000_000)
        size = machine.reg_read(arm_const.UC_ARM_REG_R0) - _GIVEN
        return np.frombuffer(machine.mem_read(_GIVEN, size), "<i4")

    return run
