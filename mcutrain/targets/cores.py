"""The processor cores that mcutrain compiles for. Every fact about a core stands in its record."""

from dataclasses import dataclass
from typing import Literal

from mcutrain.errors import McutrainError, quoted

PORTABLE = "portable"
"""Stands for any core: plain C that is emitted but never compiled here."""

InstructionSet = Literal["armv6m", "armv7em", "rv32", "xtensa", "avr"]
"""What kernels are written for. "armv7em" is Thumb-2 with the DSP extension."""


@dataclass(frozen=True)
class Core:
    """What a core can run, how the compilers select it, and what emulates it."""

    instructions: InstructionSet
    clang_target: str
    flags: tuple[str, ...]
    """For clang and gcc alike."""
    zig_flags: tuple[str, ...]
    """For `zig cc`, which links when its run-time library is needed, if it has one."""
    gcc_libraries: tuple[str, ...] = ("-lgcc",)
    call_bytes: int = 0
    """Of stack that a call instruction takes."""
    interrupt_bytes: int = 36
    """Of stack that entering a handler takes: on a Cortex-M, eight registers and alignment."""
    library_bytes: int = 160
    """Of stack allowed for a routine of the run-time library, whose assembly is not seen."""
    c_cycles: int = 1
    c_bytes: int = 1
    """The cycles and the code of compiled C, as multiples of those on a Cortex-M0+."""
    unicorn_model: str | None = None
    """Unicorn's name for the core, if it can run there with no chip around it."""
    gcc: str | None = None
    """The compiler, from the Debian package `gcc_package`, if the built-in one lacks the core."""
    gcc_package: str = ""

    @property
    def is_thumb(self) -> bool:
        """Whether it is a Cortex-M."""
        return self.instructions in ("armv6m", "armv7em")


def _cortex(instructions: InstructionSet, cpu: str, zig_cpu: str, unicorn_model: str) -> Core:
    return Core(
        instructions,
        "arm-none-eabi",
        (f"-mcpu={cpu}", "-mthumb", "-mfloat-abi=soft"),
        ("-target", "thumb-freestanding-eabi", f"-mcpu={zig_cpu}"),
        unicorn_model=unicorn_model,
    )


CORES = {
    "cortex-m0": _cortex("armv6m", "cortex-m0", "cortex_m0", "CORTEX_M0"),
    # Unicorn has no M0+, whose instructions are the M0's.
    "cortex-m0plus": _cortex("armv6m", "cortex-m0plus", "cortex_m0plus", "CORTEX_M0"),
    "cortex-m4": _cortex("armv7em", "cortex-m4", "cortex_m4", "CORTEX_M4"),
    "cortex-m33": _cortex("armv7em", "cortex-m33", "cortex_m33+dsp", "CORTEX_M33"),
    "rv32imc": Core(
        "rv32",
        "riscv32-none-elf",
        ("-march=rv32imc", "-mabi=ilp32"),
        ("-target", "riscv32-freestanding-none", "-mcpu=generic_rv32+m+c"),
        unicorn_model="BASE32",
    ),
    # Debian has only the ESP8266's compiler. An ESP32 has that core's instructions, and more.
    "xtensa": Core(
        "xtensa",
        clang_target="",
        flags=(),
        zig_flags=(),
        gcc="xtensa-lx106-elf-gcc",
        gcc_package="gcc-xtensa-lx106",
    ),
    "avr": Core(
        "avr",
        "avr",
        ("-mmcu=atmega328p",),
        zig_flags=(),
        gcc_libraries=("-lm", "-lgcc"),
        call_bytes=2,
        interrupt_bytes=0,
        library_bytes=24,
        c_cycles=4,
        c_bytes=3,
    ),
}


def find_core(name: str) -> Core:
    """The core of that name."""
    if name not in CORES:
        raise McutrainError(f"cannot compile for {quoted(name)}. Choose from {', '.join(CORES)}.")
    return CORES[name]
