"""The forms in which a model reaches a board."""

from dataclasses import dataclass
from pathlib import Path

# Each module has `emit(model, board, options) -> {file name: text}` and
# `build(model, board, options) -> Image`. A board's file lists the formats that it takes,
# without the variant that may follow a hyphen.
FORMATS = {
    "c": "mcutrain.toolchain.formats.c",
    "cmake": "mcutrain.toolchain.formats.cmake",
    "arduino": "mcutrain.toolchain.formats.arduino",
    **dict.fromkeys(
        ("micropython", "micropython-plain", "micropython-viper", "micropython-machine"),
        "mcutrain.toolchain.formats.micropython",
    ),
}


@dataclass(frozen=True)
class Options:
    """What the user asked of `emit` or `build`."""

    name: str = "model"
    format: str = "c"
    optimize: str = "speed"
    harness: bool = False
    main: Path | None = None
    cc: str | None = None
