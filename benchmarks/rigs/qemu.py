"""Instructions and bytes of one C function on RV32 or Xtensa, as a process in qemu's user mode."""

import subprocess
import tempfile
from bisect import bisect
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.rigs.cortex import Measured
from mcutrain.toolchain import elf
from mcutrain.toolchain.compiler import compile_c, run_tool

# The emulator, the call's instruction, its registers, and Linux's numbers for read, write and exit.
_SYSTEMS = {
    "rv32imc": ("qemu-riscv32", "ecall", ("a7", "a0", "a1", "a2"), (63, 64, 93)),
    "xtensa": ("qemu-xtensa", "syscall", ("a2", "a6", "a3", "a4"), (12, 13, 118)),
}
_SCRIPT = """
ENTRY(reset)
SECTIONS {
    .text 0x400000 : { *(.literal* .text*) *(.rodata* .srodata*) }
    .bss ALIGN(4096) : { *(.bss* .sbss*) }
}
"""
_MAIN = """
#include <stdint.h>
void {entry}(const void *input, int32_t *output);
static inline __attribute__((always_inline)) void call(long a, long b, void *c, long d)
{{
    register long number __asm__("{0}") = a, file __asm__("{1}") = b, size __asm__("{3}") = d;
    register void *buffer __asm__("{2}") = c;
    __asm__ volatile("{trap}" : "+r"(number), "+r"(file) : "r"(buffer), "r"(size) : "memory");
}}
void reset(void)
{{
    int32_t input[{input_bytes} / 4 + 1], output[{outputs}];
    for (int row = 0; row < {rows}; row++) {{
        call({4}, 0, input, {input_bytes});
        {entry}(input, output);
        call({5}, 1, output, sizeof output);
    }}
    call({6}, 0, 0, 0);
}}
"""


@cache
def _plugin():
    with tempfile.TemporaryDirectory() as folder:
        source = str(Path(__file__).with_name("counter.c"))
        run_tool(["gcc", "-O2", "-shared", "-fPIC", source, "-o", "counter.so"], Path(folder))
        return Path(folder, "counter.so").read_bytes()


def measure(core, files, entry, inputs, outputs, cc=None, flags=()):
    """As `cortex.measure`, but its `cycles` are instructions, and its profile is by function."""
    qemu, trap, registers, numbers = _SYSTEMS[core]
    sizes = {"input_bytes": inputs[0].nbytes, "outputs": outputs, "rows": len(inputs)}
    main = _MAIN.format(*registers, *numbers, trap=trap, entry=entry, **sizes)
    linked = compile_c({**files, "main.c": main, "bare.ld": _SCRIPT}, core, cc, flags)
    with tempfile.TemporaryDirectory() as folder:
        contents = {"program": linked.elf, "counter.so": _plugin(), "inputs": inputs.tobytes()}
        for name, content in contents.items():
            Path(folder, name).write_bytes(content)
        Path(folder, "program").chmod(0o700)
        with Path(folder, "inputs").open("rb") as given:
            command = [qemu, "-plugin", "./counter.so", "program"]
            ran = subprocess.run(command, cwd=folder, stdin=given, capture_output=True, check=True)
    names = {at: name for name, at in elf.symbols(linked.elf).items() if name[:1] not in "$."}
    starts, profile = sorted(names), Counter()
    for address, count in np.array(ran.stderr.split(), int).reshape(-1, 2).tolist():
        profile[names[starts[bisect(starts, address) - 1]]] += count / len(inputs)
    del profile["reset"]
    return Measured(
        profile.total(),
        sum(len(each.data) for each in elf.sections(linked.elf)),
        linked.stack_bytes(entry),
        np.frombuffer(ran.stdout, "<i4").reshape(-1, outputs),
        profile,
    )
