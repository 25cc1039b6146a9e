"""What generated C is tuned for."""

from dataclasses import dataclass

from mcutrain.errors import UsageError, quoted
from mcutrain.targets.cores import CORES, PORTABLE, InstructionSet

GOALS = ("speed", "size")


@dataclass(frozen=True)
class Target:
    """A core, its memories (None for no limit) and a goal. Results never depend on these."""

    core: str = PORTABLE
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    code_in_ram: bool = False
    """Flash is slow, so kernels and weights go to SRAM if they fit there."""
    optimize: str = "speed"
    cache_bytes: int | None = None
    """The cache through which code and constants come from flash. Inner loops should fit it."""
    miss_cycles: int | None = None
    """What the core waits for a byte that is not in that cache, where it is known."""
    burst_cycles: int | None = None
    """What a byte takes in a long read by DMA, where the flash has one."""
    model_bytes: int | None = None
    """The flash that the model's own code may take, if it was trained for a limit."""

    def __post_init__(self) -> None:
        if self.optimize not in GOALS:
            raise UsageError(f"cannot optimize for {quoted(self.optimize)}. Choose speed or size.")

    @property
    def instructions(self) -> InstructionSet | None:
        """The core's instruction set, or None where the code must suit any core."""
        return CORES[self.core].instructions if self.core in CORES else None
