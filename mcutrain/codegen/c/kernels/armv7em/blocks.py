"""Registers, loads and requantising for a block of rows on a Cortex-M4 or Cortex-M33."""

from dataclasses import dataclass
from itertools import count
from typing import ClassVar

import numpy as np

from mcutrain.codegen.c.kernels.armv6m import core as armv6m
from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.program.operations import Ints, Rescale

_REGISTERS = (*(f"r{number}" for number in range(1, 13)), "lr")  # r0 points to the constants
_LOW_REGISTERS = _REGISTERS[:7]


@dataclass(frozen=True)
class Load:
    """A word of inputs or, if it has `inputs` to be multiplied by, one of weights for `sums`."""

    register: str
    offset: int
    inputs: str = ""
    sums: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Block:
    """The code for `rows` rows, which runs `count` times. A step takes one word of inputs, and a
    word of weights serves `fields` rows."""

    OPERANDS: ClassVar[int] = 5
    """Loaded in one run. The last run leaves r1 and r2 for the output pointer and its offset."""

    rows: int
    count: int
    fields: int
    steps: int
    unrolled: int
    first: int
    """The first row of the last repetition."""
    used: Ints | None = None
    """For code that passes over zeros: the weights that are not 0, by step and row."""

    @property
    def rounds(self) -> int:
        """Of the loop over `unrolled` steps. With 0 there is no loop, and its pointer is free."""
        return self.steps // self.unrolled if self.steps >= 2 * self.unrolled else 0

    @property
    def rest(self) -> int:
        """The steps that follow the loop."""
        return self.steps - self.rounds * self.unrolled

    @property
    def order(self) -> Ints:
        """Of the steps. The loop walks down the stack, so that `sp` marks its end."""
        looped = np.arange(self.steps - self.rest).reshape(-1, self.unrolled)[::-1]
        return np.concatenate([looped.ravel(), np.arange(looped.size, self.steps)])

    @property
    def sums(self) -> tuple[str, ...]:
        """The accumulators."""
        return _REGISTERS[-self.rows :]

    @property
    def spare(self) -> tuple[str, ...]:
        """The other registers."""
        return _REGISTERS[: -self.rows]

    @property
    def words(self) -> list[tuple[str, ...]]:
        """The accumulators that each word of a step's weights serves."""
        return [self.sums[at : at + self.fields] for at in range(0, self.rows, self.fields)]

    def words_of(self, step: int) -> list[tuple[str, ...]]:
        """Those that a step adds to. A low field of zeros needs no accumulator of its own."""
        if self.used is None:
            return self.words
        needs = dict(zip(self.sums, self.used[step].tolist(), strict=True))
        return [sums[not needs[sums[0]] :] for sums in self.words if any(map(needs.get, sums))]

    @property
    def rest_words(self) -> int:
        """The words of weights that follow the loop."""
        return sum(len(self.words_of(step)) for step in range(self.rest))

    def batches(self, in_loop: bool) -> list[list[Load]]:
        """Loads in runs that fill the spare registers, since only a run's first takes 2 cycles."""
        batches: list[list[Load]] = []
        free: list[str] = []
        inputs, offsets = "", count(0, 4)
        for step in range(self.unrolled * bool(self.rounds) if in_loop else self.rest):
            words = self.words_of(step)
            for sums in [(), *words] if words else []:
                if not free:
                    free = [each for each in self.spare[in_loop:] if each != inputs or not sums]
                    batches.append([])
                if sums:
                    batches[-1].append(Load(free.pop(0), next(offsets), inputs, sums))
                else:
                    inputs = free.pop(0)
                    batches[-1].append(Load(inputs, 4 * step))
        return batches

    def cost(self, in_loop: bool) -> tuple[int, int]:
        """The cycles and bytes of the products of one round, or of the rest."""
        batches = self.batches(in_loop)
        loads = [load for batch in batches for load in batch]
        narrow = sum(
            load.register in _LOW_REGISTERS and load.offset < (128 if load.sums else 1024)
            for load in loads
        )
        instructions = sum(max(2 * len(load.sums), 1) for load in loads)
        return instructions + len(batches), 4 * instructions - 2 * narrow


@dataclass(frozen=True, eq=False)
class Finish:
    """What turns a row's sum plus `start` into its output."""

    start: Ints
    operations: dict[str, Ints | int]
    """By the name of the constant: one for each row, or an immediate."""
    packs: bool = False
    """Outputs are bytes that fit 16 bits before saturation, so they are saturated in pairs."""

    @classmethod
    def of(cls, layer: Layer) -> "Finish":
        """The steps of the layer's `Rescaling`, or two instructions for an ordinary ReLU."""
        if not (layer.rescale and layer.rescaling):
            return cls(layer.bias, {})
        rescale, constants = layer.rescale, layer.rescaling.constants
        bits, peak = _saturation(rescale, layer.rows)
        if bits:
            fraction = np.resize(rescale.multiplier << 32 - rescale.shift, layer.rows)
            packs = layer.output_type.size == 1 and peak < 2**15
            return cls(
                layer.bias - rescale.offset, {"fraction": fraction, "saturation": bits}, packs
            )
        shifts = {key: each for key, each in layer.rescaling.literals.items() if "shift" in key}
        operations: dict[str, Ints | int] = {
            key: shifts[key] if key in shifts else np.resize(constants[key], layer.rows)
            for key in ("span", *armv6m.INSTRUCTIONS)
            if key in constants
        }
        return cls(layer.bias - constants.get("low", 0), operations)


def _saturation(rescale: Rescale, rows: int) -> tuple[int, int]:
    """The width at which saturating the result equals clamping the sum, or 0 if there is none;
    and the largest result before that.

    Both are monotonic and agree inside the clamp, so it is enough to compare them at the ends.
    """
    half, bits = 1 << rescale.shift >> 1, int(rescale.bounds.high.max()).bit_length()
    is_fraction = ((rescale.multiplier > 0) & (rescale.multiplier < half)).all()
    if rescale.pre_shift.any() or rescale.zero_point.any() or not is_fraction:
        return 0, 0
    sums = np.reshape([rescale.source.bounds.low, rescale.source.bounds.high], (2, -1, rows))
    ends = ((sums - rescale.offset) * rescale.multiplier + half >> rescale.shift).reshape(2, -1)
    agree = np.array_equal(ends.clip(0, 2**bits - 1), [rescale.bounds.low, rescale.bounds.high])
    return bits * agree, int(np.abs(ends).max())
