"""The forms in which a model reaches a board."""

from dataclasses import dataclass
from pathlib import Path

# Each module has `emit(model, board, options) -> Project` and
# `build(model, board, options) -> Image`.
FORMATS = {
    "c": "mcutrain.toolchain.formats.c",
    "arduino": "mcutrain.toolchain.formats.arduino",
    **dict.fromkeys(("cmake", "esp-idf", "zephyr"), "mcutrain.toolchain.formats.cmake"),
    **dict.fromkeys(
        (
            *("micropython", "micropython-plain", "micropython-viper", "micropython-machine"),
            "circuitpython",
        ),
        "mcutrain.toolchain.formats.micropython",
    ),
}
PYTHON_FORMATS = ("micropython", "circuitpython")
OWN_TOOLS = {"esp-idf": "idf.py", "zephyr": "west"}
"""The formats whose firmware is built by a tool that mcutrain does not drive."""


@dataclass(frozen=True)
class Options:
    """What the user asked of `emit` or `build`."""

    name: str = "model"
    format: str = "c"
    optimize: str = "speed"
    harness: bool = False
    main: Path | None = None
    cc: str | None = None


@dataclass(frozen=True)
class Project:
    """A model's files by their paths, and estimates of what it adds to the user's firmware."""

    files: dict[str, str]
    flash_bytes: int
    ram_bytes: int
    copied_bytes: int = 0
    """The part of `ram_bytes` that is code and weights, copied from flash to run faster."""
    cycles: int | None = None
    """Of one run, on the cores that the estimate is made for."""
    worst_push_cycles: int | None = None
    """In its place for a stream: of a push on which every step runs."""
    listening_ram_bytes: int | None = None
    """For sound: the part of `ram_bytes` that firmware needs if it only pushes blocks."""
    processor_share: float | None = None
    """For sound: how much of the board's time listening takes. Above 1, it cannot keep up."""


def without_tier(format: str) -> str:
    """A format as a board's file lists it."""
    return "micropython" if format.startswith("micropython") else format
