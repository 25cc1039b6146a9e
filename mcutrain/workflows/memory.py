"""The memory that `train --board` and `--max-flash` leave a model.

The compiler is imported only when a model is priced, so that a plain `train` starts quickly.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral

from mcutrain.codegen.target import Target
from mcutrain.errors import McutrainError, UsageError, kibibytes, quoted
from mcutrain.families.family import Room
from mcutrain.families.room import Price
from mcutrain.model.model import Model
from mcutrain.targets.boards import Board
from mcutrain.toolchain.image import Image
from mcutrain.toolchain.room import NoRoomError

_ANY_CORE = Target("cortex-m0plus")
_CODE_BYTES = 600  # of scaling and entry points, beside the parameters
# Start-up code and the harness take this with a USB stack, and this share of a small board's flash.
_FIRMWARE_BYTES, _FIRMWARE_SHARE = 9500, 1 / 8
_SURE_SHARE = 1 / 3  # of a memory: a model estimated within it fits, and need not be built
_ESTIMATE_ERROR = 1.05
_LEAST_GROWTH = 0.5  # of the proportion by which the whole firmware must shrink
_WEIGHT_BYTES = 1.3  # in the compact kernels, with its share of their code and of the biases


def in_bytes(name: str, size: object) -> int:
    """A size such as 16384 or "16k"."""
    found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) *(?:([km])i?)?b?", str(size).strip().lower())
    if not found or not isinstance(size, str | Integral):
        raise UsageError(f"{name} must be a size such as 16384 or 16k, not {quoted(size)}.")
    count = int(float(found[1]) * {None: 1, "k": 2**10, "m": 2**20}[found[2]])
    if count < 1:
        raise UsageError(f"{name} must be at least 1.")
    return count


@dataclass(frozen=True, eq=False)
class Memory:
    """With a `board`, flash is the whole firmware's, as `build` counts it. Without one, it is that
    of the model's own code and tables on a Cortex-M0+. `builder` makes other firmware than C."""

    board: Board | None = None
    max_flash: int | None = None
    builder: Callable[[Model], Image] | None = None
    _shortages: dict[int, str] = field(default_factory=dict)

    @property
    def flash_bytes(self) -> int | None:
        """The limit."""
        limits = (self.max_flash, self.board.flash_bytes if self.board else None)
        return min(filter(None, limits), default=None)

    @property
    def room(self) -> Room | None:
        """What is likely to be left for the parameters."""
        if self.flash_bytes is None:
            return None
        spare = self.flash_bytes - _CODE_BYTES - self._firmware_bytes
        left = max(int(spare / _ESTIMATE_ERROR), self.flash_bytes // 4, 1)
        if self.flash_bytes != self.max_flash:
            return Room(left, left)
        return Room(left, max(int(left / _WEIGHT_BYTES), 1), left)

    @property
    def _firmware_bytes(self) -> float:
        if self.board is None:
            return 0
        return min(_FIRMWARE_BYTES, _FIRMWARE_SHARE * (self.board.flash_bytes or math.inf))

    @property
    def _target(self) -> Target:
        from mcutrain.toolchain.formats.c import target_of

        return target_of(self.board, "speed") if self.board else _ANY_CORE

    @property
    def core(self) -> str | None:
        """The board's name."""
        return self.board.name if self.board else None

    def price(self, model: Model) -> Price:
        """Estimated, but built if it comes near a limit or the firmware is the `builder`'s."""
        from mcutrain.codegen.c import estimate

        found = estimate(model, self._target)
        own, limit = found.flash_bytes, self.flash_bytes or math.inf
        memory, needed = "flash", round(own * _ESTIMATE_ERROR)
        if self.board:
            ram = self.board.ram_bytes or math.inf
            if (
                self.builder is None
                and own + self._firmware_bytes < _SURE_SHARE * limit
                and found.ram_bytes < _SURE_SHARE * ram
            ):
                return Price(own, found.cycles, limit / own)
            try:
                needed = self._build(model, self.board).flash_bytes
            except NoRoomError as error:
                memory, needed = error.memory, error.needed
                limit = min(limit, error.available) if memory == "flash" else error.available
        if needed > limit:
            self._shortages[model.hash] = (
                f"{kibibytes(needed)} of {memory}, and there is {kibibytes(int(limit))}"
            )
        part = own if memory == "flash" else found.ram_bytes
        # `part` is the estimate for C, which is far too little for an interpreter's memory.
        growth = max(1 + (limit - needed) / part, _LEAST_GROWTH * limit / needed)
        return Price(own, found.cycles, growth)

    def refusal(self, model: Model) -> McutrainError:
        """The error for a model whose `price` showed that it does not fit."""
        what = f"firmware for the {self.board.title}" if self.board else "model"
        remedy = "raise --max-flash" if self.max_flash == self.flash_bytes else "take another board"
        return McutrainError(
            f"the {what} needs {self._shortages[model.hash]}. "
            f"Ask for a smaller model or fewer --features, or {remedy}."
        )

    def _build(self, model: Model, board: Board) -> Image:
        from mcutrain.toolchain.build import build_to_emulate

        return self.builder(model) if self.builder else build_to_emulate(model, board)
