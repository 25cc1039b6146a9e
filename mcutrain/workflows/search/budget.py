"""What a model costs on a board: measured for a few, and estimated from those for the rest."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace

import numpy as np

from mcutrain.codegen.c import estimate
from mcutrain.device import samples
from mcutrain.device.connection import BuildOptions, start
from mcutrain.device.emulators.catalogue import can_boot
from mcutrain.errors import McutrainError, UsageError
from mcutrain.model.columns import Readings
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.toolchain.build import build_to_emulate
from mcutrain.toolchain.formats.c import target_of
from mcutrain.toolchain.image import Image
from mcutrain.toolchain.room import NoRoomError

_TIMED_ROWS = 12  # of each kind
_UNITS = {
    "weights": "weights",
    "flash_bytes": "bytes of flash",
    "ram_bytes": "bytes of RAM",
    "cycles": "cycles",
}


@dataclass(frozen=True)
class Cost:
    """Memory is the whole firmware's, as `build` gives it. Cycles are those of the slowest run."""

    weights: int
    flash_bytes: int
    ram_bytes: int
    cycles: int


@dataclass(frozen=True)
class Budget:
    """The most that a model may cost. None is no limit."""

    weights: int | None = None
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    cycles: int | None = None

    def __post_init__(self) -> None:
        for name, limit in asdict(self).items():
            if limit is not None and limit < 1:
                raise UsageError(f"--max-{name.removesuffix('_bytes')} must be at least 1.")

    def on(self, board: Board) -> "Budget":
        """This budget, cut to the board's memories."""
        flash = min(filter(None, (self.flash_bytes, board.flash_bytes)), default=None)
        ram = min(filter(None, (self.ram_bytes, board.ram_bytes)), default=None)
        return replace(self, flash_bytes=flash, ram_bytes=ram)

    def excess(self, cost: Cost) -> float:
        """The largest share by which `cost` is over a limit, or 0."""
        return max((needed / limit - 1 for _, needed, limit in self._overruns(cost)), default=0.0)

    def room(self, cost: Cost, least: Cost) -> float:
        """The factor by which the part of `cost` above `least` could grow, or must shrink."""
        factors = [
            (limit - getattr(least, name)) / max(getattr(cost, name) - getattr(least, name), 1)
            for name, limit in asdict(self).items()
            if limit is not None
        ]
        return min(factors, default=math.inf)

    def refusal(self, cost: Cost) -> McutrainError:
        """The error for when `cost`, of the smallest model, is too much."""
        needs = " and ".join(
            f"{needed:,} {unit} (the budget is {limit:,})"
            for unit, needed, limit in self._overruns(cost)
        )
        return McutrainError(f"no network fits: the smallest needs {needs}. Raise the budget.")

    def _overruns(self, cost: Cost) -> Iterator[tuple[str, int, int]]:
        for name, limit in asdict(self).items():
            if limit is not None and getattr(cost, name) > limit:
                yield _UNITS[name], getattr(cost, name), limit


class Meter:
    """Measures models for a board. Each measurement corrects later estimates.

    Cycles stay estimates, and `timed` is false, unless the board has an emulator that counts them.
    """

    def __init__(self, board: Board, options: BuildOptions, readings: Readings) -> None:
        self.timed = board.chip is not None and can_boot(board)
        self.board, self.options = board, options
        self._readings = readings[:: len(readings) // _TIMED_ROWS + 1]
        self._anchors: list[tuple[Cost, Cost]] = []

    def rough(self, model: Model) -> Cost:
        """The cost of the model's own code, found without a compiler."""
        found = estimate(model, target_of(self.board, self.options["optimize"]))
        is_copied = self.board.code_in_ram and self.options["optimize"] == "speed"
        copied = found.flash_bytes - found.left_in_flash if is_copied else 0
        weights = model.program.weight_count
        return Cost(weights, found.flash_bytes, found.ram_bytes + copied, found.cycles)

    def corrected(self, rough: Cost) -> Cost:
        """A `rough` cost, corrected by the measured model that is nearest in size."""
        # The first was a model of one input, most of which a compiler may fold away.
        anchors = self._anchors[1:] or self._anchors or [(rough, rough)]
        guessed, measured = min(
            anchors, key=lambda pair: abs(math.log(pair[0].flash_bytes / rough.flash_bytes))
        )
        return Cost(
            rough.weights,
            rough.flash_bytes + measured.flash_bytes - guessed.flash_bytes,
            rough.ram_bytes + measured.ram_bytes - guessed.ram_bytes,
            round(rough.cycles * measured.cycles / guessed.cycles),
        )

    def measure(self, model: Model) -> Cost:
        """Build the firmware, check it against the simulator in the emulator, and time it.

        Firmware that is too large for the board gives the memory that it would need.
        """
        rough = self.rough(model)
        try:
            image = build_to_emulate(model, self.board, **self.options)
        except NoRoomError as error:
            return replace(rough, **{f"{error.memory.lower()}_bytes": error.needed})
        cycles = self._slowest_run(model, image) if self.timed else None
        self.timed = cycles is not None
        cost = Cost(rough.weights, image.flash_bytes, image.ram_bytes, cycles or rough.cycles)
        self._anchors.append((rough, cost))
        return cost

    def _slowest_run(self, model: Model, image: Image) -> int | None:
        rng = np.random.default_rng(0)
        made_up = (
            samples.range_ends(model)[:_TIMED_ROWS],
            samples.random_rows(model, _TIMED_ROWS, rng),
        )
        slowest = 0
        with closing(start(model, image, None, self.options)) as device:
            for row in np.vstack([model.encode(self._readings), *made_up]):
                verdict = device.compare({"timed row": row[None]}, {})
                if not verdict:
                    raise McutrainError(f"the firmware failed its check: {verdict}")
                if verdict.cycles is None:
                    return None
                slowest = max(slowest, math.ceil(verdict.cycles))
        return slowest
