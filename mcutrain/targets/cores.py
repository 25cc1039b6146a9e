"""The processor cores that mcutrain compiles for, and how each compiler names them."""

from dataclasses import dataclass

from mcutrain.errors import McutrainError, quoted

PORTABLE = "portable"
"""Stands for any core: plain C that is emitted but never compiled here."""


@dataclass(frozen=True)
class Core:
    """The flags that select one core."""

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


def _cortex(cpu: str, zig_cpu: str) -> Core:
    return Core(
        "arm-none-eabi",
        (f"-mcpu={cpu}", "-mthumb", "-mfloat-abi=soft"),
        ("-target", "thumb-freestanding-eabi", f"-mcpu={zig_cpu}"),
    )


CORES = {
    "cortex-m0": _cortex("cortex-m0", "cortex_m0"),
    "cortex-m0plus": _cortex("cortex-m0plus", "cortex_m0plus"),
    "cortex-m4": _cortex("cortex-m4", "cortex_m4"),
    "cortex-m33": _cortex("cortex-m33", "cortex_m33+dsp"),
    "rv32imc": Core(
        "riscv32-none-elf",
        ("-march=rv32imc", "-mabi=ilp32"),
        ("-target", "riscv32-freestanding-none", "-mcpu=generic_rv32+m+c"),
    ),
    "avr": Core(
        "avr",
        ("-mmcu=atmega328p",),
        zig_flags=(),
        gcc_libraries=("-lm", "-lgcc"),
        call_bytes=2,
        interrupt_bytes=0,
        library_bytes=24,
    ),
}


def find_core(name: str) -> Core:
    """The core of that name."""
    if name not in CORES:
        raise McutrainError(f"cannot compile for {quoted(name)}. Choose from {', '.join(CORES)}.")
    return CORES[name]
