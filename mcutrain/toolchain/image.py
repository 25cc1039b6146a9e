"""The result of a build."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mcutrain.program.operations.value import Value
from mcutrain.targets.boards import Board


@dataclass(frozen=True)
class Image:
    """Firmware for one board."""

    board: Board
    data: bytes = field(repr=False)
    """The file that is flashed."""
    suffix: str
    """That file's ending, such as `.uf2`."""
    elf: bytes = field(repr=False)
    flash_bytes: int
    ram_bytes: int
    """Variables, code and weights that run from RAM, and the stack at its deepest."""
    stack_bytes: int
    weight_bytes: int = 0
    trace_points: tuple[Value, ...] = ()
    name: str = "model"
    """What the model is called on the board."""
    artifacts: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """All that arduino-cli made, by file name. A board's uploader takes what it needs from them."""
