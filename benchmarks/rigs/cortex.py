"""Cycles and bytes of one C function on a bare Cortex-M0+ or Cortex-M4, with no wait states.

Unicorn runs the code and has no timing, so each block of instructions is priced by the core's
manual. On the Cortex-M0+ that is rp2040py's count and two cycles a call, which rp2040py leaves out
of `push {lr}` and `pop {pc}`. On the Cortex-M4 it is an estimate.
"""

import ctypes
import tempfile
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import capstone
import numpy as np
import unicorn
from unicorn import arm_const
from unicorn.unicorn_py3.unicorn import uclib

from mcutrain.device.emulators.processor import cortex
from mcutrain.toolchain import elf
from mcutrain.toolchain.compiler import compile_c, run_tool, zig_program

CODE, DATA, _REGION_BYTES = 0x2000_0000, 0x2100_0000, 0x80_0000
_INPUT, _OUTPUT = DATA + _REGION_BYTES // 4, DATA + _REGION_BYTES // 2
_STACK_TOP, _RETURN = DATA + _REGION_BYTES, CODE + _REGION_BYTES - 4
_SCRIPT = """
ENTRY({entry})
SECTIONS {{
    .text {code} : {{ *(.text* .time_critical* .rodata*) }}
    .data {data} : {{ *(.data*) }}
    .bss : {{ *(.bss*) }}
    /DISCARD/ : {{ *(.ARM.exidx*) }}
}}
"""
_DECODER = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
OTHER = "other"
"""The part of a profile that runs before any named one."""


@dataclass(frozen=True)
class Measured:
    """The means of one call."""

    cycles: float
    flash_bytes: int
    ram_bytes: int
    """Stack and variables, without the caller's input and output."""
    outputs: np.ndarray
    profile: dict[str, float] = field(default_factory=dict)


def _transfer_cycles(name, operands):
    """1 + N for an instruction that moves a list of N registers, else None."""
    if name.startswith(("push", "pop", "ldm", "stm")):
        return 2 + operands.partition("{")[2].count(",")
    return None


def m0plus_cycles(instructions):
    """Most instructions take 1 cycle, `muls` too. A load or store takes 2, and a transfer of N
    registers 1 + N. A taken branch adds 1, and `bl` and `pop {pc}` one more."""
    total = 0
    for name, operands in instructions:
        total += _transfer_cycles(name, operands) or (2 if name.startswith(("ldr", "str")) else 1)
        if name == "bl" or (name == "pop" and "pc" in operands):
            total += 1
    return total


def m4_cycles(instructions):
    """Most instructions take 1 cycle. A load takes 2, or 1 after a load that does not give its
    address; a store with a register offset 2; `ldrd` and `strd` 3; a transfer of N registers
    1 + N. A taken branch adds 2, and an unaligned access 1 for each further transfer."""
    total, loaded = 0, None
    for name, operands in instructions:
        address = operands.partition("[")[2].partition("]")[0].split(", ")
        previous, loaded = loaded, None
        if transfer := _transfer_cycles(name, operands):
            total += transfer
        elif name.startswith(("ldrd", "strd")):
            total += 3
        elif name.startswith("ldr"):
            total += 1 if previous and previous not in address else 2
            loaded = operands.partition(",")[0]
        elif len(address) > 1 and not address[1].startswith("#"):
            total += 2
        else:
            total += 1
    return total


@dataclass(frozen=True)
class _Timing:
    block_cycles: Callable
    taken_cycles: int
    has_unaligned_access: bool


_TIMINGS = {
    "cortex-m0plus": _Timing(m0plus_cycles, 1, False),
    "cortex-m4": _Timing(m4_cycles, 2, True),
}
_BLOCK = np.dtype([("size", "u4"), ("cycles", "u4"), ("part", "u2"), ("has_it", "u2")])
_Price = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_uint32)


class _State(ctypes.Structure):
    """`struct meter` of hooks.c."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("blocks", "cycles")),
        ("price", _Price),
        *((name, ctypes.c_void_p) for name in ("read_register", "write_register")),
        *((name, ctypes.c_uint32) for name in ("status_register", "origin", "taken_cycles")),
        *((name, ctypes.c_uint32) for name in ("next_address", "part", "has_it")),
    )


@cache
def _hooks():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        source, flags = Path(__file__).with_name("hooks.c"), ("-O2", "-shared", "-nostdlib")
        run_tool([str(zig_program()), "cc", *flags, str(source), "-o", "hooks.so"], Path(folder))
        return ctypes.CDLL(str(Path(folder, "hooks.so")))


def _address(function):
    return ctypes.cast(function, ctypes.c_void_p)


class Meter:
    """A core with a linked program. A function whose name is one of `parts`, or starts with one
    and "_", is charged to that part, and any other to the part that ran last.

    A Cortex-M4 runs fifty times as fast if `is_quick`, but is not charged for unaligned access.
    """

    def __init__(self, core, image, parts=(), is_quick=False):
        self._timing, self._parts = _TIMINGS[core], [OTHER, *parts]
        self._symbols = elf.symbols(image)
        functions = {at - 1: name for name, at in self._symbols.items() if at % 2}
        self._starts = sorted(functions)
        self._owners = [0, *(self._part_of(functions[start]) for start in self._starts)]

        self.core = cortex(core)
        self.core.mem_map(CODE, _REGION_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self.core.mem_map(DATA, _REGION_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        for section in elf.sections(image):
            self.core.mem_write(section.address, section.data)

        self._blocks = np.zeros(_REGION_BYTES // 2, _BLOCK)
        self._cycles = np.zeros(len(self._parts), np.uint64)
        self._state = _State(
            *(self._blocks.ctypes.data, self._cycles.ctypes.data, _Price(self._price)),
            *(_address(uclib.uc_reg_read), _address(uclib.uc_reg_write)),
            *(arm_const.UC_ARM_REG_CPSR, CODE, self._timing.taken_cycles),
        )
        self._hook(unicorn.UC_HOOK_BLOCK, _hooks().on_block)
        if self._timing.has_unaligned_access and not is_quick:
            self._hook(unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, _hooks().on_access)

    def call(self, function, *arguments):
        """Run a function to its return, whose taken branch is charged at the entry."""
        for number, argument in enumerate(arguments):
            self.core.reg_write(arm_const.UC_ARM_REG_R0 + number, argument)
        self.core.reg_write(arm_const.UC_ARM_REG_SP, _STACK_TOP)
        self.core.reg_write(arm_const.UC_ARM_REG_LR, _RETURN | 1)
        self._state.next_address = self._state.part = 0
        self.core.emu_start(self._symbols[function] | 1, _RETURN)

    @property
    def profile(self):
        """The cycles of all calls so far, by part."""
        return dict(zip(self._parts, self._cycles.tolist(), strict=True))

    def _part_of(self, function):
        if function.endswith("_thumb"):  # layers may share one routine, under the first's name
            return 0
        names = [name for name in self._parts[1:] if f"{function}_".startswith(f"{name}_")]
        return self._parts.index(max(names, key=len, default=OTHER))

    def _price(self, address, size):
        code = bytes(self.core.mem_read(address, size))
        instructions = [each[2:] for each in _DECODER.disasm_lite(code, address)]
        self._blocks[(address - CODE) // 2] = (
            size,
            self._timing.block_cycles(instructions),
            self._owners[bisect(self._starts, address)],
            any(name.startswith("it") for name, _ in instructions),
        )

    def _hook(self, kind, function):
        """Unicorn's own `hook_add` takes only Python functions."""
        handle, state = ctypes.c_size_t(), ctypes.addressof(self._state)
        failure = uclib.uc_hook_add(self.core._uch, handle, kind, _address(function), state, 1, 0)
        assert not failure


def link(core, files, entry, cc=None, flags=()):
    """The program that a `Meter` runs."""
    script = _SCRIPT.format(entry=entry, code=CODE, data=DATA)
    return compile_c({**files, "bare.ld": script}, core, cc, flags)


def measure(core, files, entry, inputs, outputs, cc=None, flags=(), parts=(), is_quick=False):
    """Call `entry(input, output)` on each row of `inputs`; it writes `outputs` int32 values."""
    linked = link(core, files, entry, cc, flags)
    meter, results = Meter(core, linked.elf, parts, is_quick), []
    for row in inputs:
        meter.core.mem_write(_INPUT, row.tobytes())
        meter.call(entry, _INPUT, _OUTPUT)
        results.append(np.frombuffer(meter.core.mem_read(_OUTPUT, 4 * outputs), "<i4"))
    sections = elf.sections(linked.elf)
    profile = {part: cycles / len(inputs) for part, cycles in meter.profile.items()}
    return Measured(
        sum(profile.values()),
        sum(len(each.data) for each in sections),
        linked.stack_bytes(entry) + sum(each.size for each in sections if each.writable),
        np.array(results),
        profile,
    )


measure_m0plus = partial(measure, "cortex-m0plus")
measure_m4 = partial(measure, "cortex-m4")
