"""The forms in which a model reaches a board."""

from dataclasses import dataclass
from pathlib import Path

from mcutrain.errors import UsageError, quoted

# Each module has `emit(model, board, options) -> {file name: text}` and
# `build(model, board, options) -> Image`. A board's file lists the formats that it takes,
# without the variant that may follow a hyphen.
FORMATS = {
    "c": "mcutrain.toolchain.c_format",
    **dict.fromkeys(
        ("micropython", "micropython-plain", "micropython-viper", "micropython-machine"),
        "mcutrain.toolchain.micropython_format",
    ),
}
GOALS = ("speed", "size")


@dataclass(frozen=True)
class Options:
    """What the user asked of `emit` or `build`."""

    name: str = "model"
    format: str = "c"
    optimize: str = "speed"
    harness: bool = False
    main: Path | None = None
    cc: str | None = None

    def __post_init__(self) -> None:
        if self.optimize not in GOALS:
            raise UsageError(f"cannot optimize for {quoted(self.optimize)}. Choose speed or size.")
