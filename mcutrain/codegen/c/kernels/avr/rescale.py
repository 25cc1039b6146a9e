"""Rescaling on an AVR, a byte at a time and without a shift. For a source inside the clamp:

    y = (((source - low) & mask) * multiplier + addend) >> 8 * dropped

The mask does the pre-shift's rounding. Multiplier and addend are scaled up until both shifts
together come to whole bytes. Outside the clamp, the result is a constant.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mcutrain.codegen.c.kernels.layer import Plan
from mcutrain.codegen.spelling import INT32, UINT8, CType, Table
from mcutrain.program.operations import MISSING, Bounds, Ints, Rescale

CONDITION = "defined(__AVR_HAVE_MUL__) && defined(__AVR_HAVE_LPMX__)"
_ENDS = ("below", "above", "missing")


@dataclass(frozen=True, eq=False)
class RescaleConstants:
    """The constants of some channels, each as (channel, byte), in the order of their use.

    A byte that all of them share is an immediate, and the others are read from flash.
    """

    constants: dict[str, Ints]
    output_size: int
    dropped: int = 0

    @classmethod
    def of_sums(cls, sums: Bounds, shortfall: Ints, output: CType) -> "RescaleConstants":
        """For sums that need only their `shortfall` added, and their sign extended."""
        width = min(_signed_bytes(sums.low, sums.high), output.size)
        return cls({"low": _bytes(-shortfall, width)}, output.size)

    @classmethod
    def of(
        cls,
        rescale: Rescale,
        reached: Bounds,
        channels: Ints,
        output: CType,
        shortfall: Ints | None = None,
    ) -> "RescaleConstants":
        """For int32 sources, or for sums with a `shortfall`, which are kept as narrow as can be."""
        least, most = reached.low, reached.high
        floor, ceiling, offset, pre_shift, multiplier, shift, zero_point = (
            getattr(rescale, name)[channels % rescale.channels]
            for name in ("low", "high", "offset", "pre_shift", "multiplier", "shift", "zero_point")
        )
        whole = least.clip(floor, ceiling) - offset >> pre_shift
        low = (whole << pre_shift) + offset
        span = most.clip(floor, ceiling) - low
        addend = whole * multiplier + (1 << shift >> 1) + (zero_point << shift)
        dropped = -(-int((pre_shift + shift).max()) // 8)
        scale = (8 * dropped - shift).astype(object)
        used = -(-int(span.max()).bit_length() // 8)
        if shortfall is None:
            constants = {"low": _bytes(low, INT32.size)}
        else:
            constants = {"low": _bytes(low - shortfall, _signed_bytes(least - low, most - low))}
        is_below, is_above = (least < low).any(), (most > ceiling).any()
        parts = {
            "span": (span, constants["low"].shape[1] if is_above else 0),
            "mask": (-1 << pre_shift, used),
            "addend": (addend << scale, dropped + output.size),
            "multiplier": (multiplier << scale - pre_shift, dropped + output.size),
            "below": (addend >> shift, output.size if is_below else 0),
            "above": (
                (span >> pre_shift) * multiplier + addend >> shift,
                output.size if is_above else 0,
            ),
        }
        constants |= {name: _bytes(*part) for name, part in parts.items() if part[1]}
        if rescale.missing is not None and least.min() == MISSING:
            constants["missing"] = _bytes(rescale.missing[channels], output.size)
        return cls(constants, output.size, dropped)

    @property
    def width(self) -> int:
        """The bytes of a source."""
        return int(self.constants["low"].shape[1])

    @cached_property
    def operands(self) -> dict[str, list[int | None]]:
        """Each byte of each constant, or None for one in flash."""
        return {
            name: [None if len(set(byte)) > 1 else byte[0] for byte in each.T.tolist()]
            for name, each in self.constants.items()
        }

    @cached_property
    def offsets(self) -> dict[str, int]:
        """Where each constant starts among a channel's bytes in flash, and their "end"."""
        sizes = [each.count(None) for each in self.operands.values()]
        return dict(zip([*self.operands, "end"], np.cumsum([0, *sizes]).tolist(), strict=True))

    @property
    def stream(self) -> Ints:
        """The bytes in flash."""
        every = np.hstack(list(self.constants.values()))
        stream: Ints = every[:, np.ptp(every, axis=0) > 0].ravel()
        return stream

    @property
    def products(self) -> list[tuple[int, list[int]]]:
        """Each byte of the multiplier that is not 0, with the source's bytes that it meets."""
        live = [place for place, byte in enumerate(self.operands.get("mask", [])) if byte != 0]
        length = self.dropped + self.output_size
        return [
            (place, [each for each in live if each + place < length])
            for place, byte in enumerate(self.operands.get("multiplier", []))
            if byte != 0
        ]

    def cost(self, share_below: float) -> tuple[float, int]:
        """The cycles of one channel, and the bytes of its code."""
        operands, length = self.operands, self.dropped + self.output_size
        moves = self.width + self.output_size
        first = 2 * moves + self.width + 3 * operands["low"].count(None)
        if "multiplier" not in operands:
            return first + 3, 2 * (moves + self.width + 3 + operands["low"].count(None))
        pairs = [place + each for place, live in self.products for each in live]
        ends = [len(operands[name]) for name in _ENDS if name in operands]
        words = sum(1 + length - place for place in pairs) + len(self.products) + length + 1
        masked = [byte for byte in operands.get("mask", []) if byte != 255]
        words += 2 * len(operands.get("span", [])) + len(masked)
        fetched = self.offsets[next((e for e in _ENDS if e in operands), "end")]
        inside = words + len(pairs) + 2 * (fetched - operands["low"].count(None)) + 2 * len(ends)
        if fetched < self.offsets["end"]:
            inside += 2
        share = share_below if "below" in operands else 0
        code = words + moves + 2 * self.width + sum(2 * size + 3 for size in ends)
        return first + share * 6 + (1 - share) * inside, 2 * code


def _signed_bytes(low: Ints, high: Ints) -> int:
    return int(max(-low.min() - 1, high.max())).bit_length() // 8 + 1


def _bytes(numbers: ArrayLike, count: int) -> Ints:
    places = np.arange(0, 8 * count, 8).astype(object)
    return np.array(np.asarray(numbers, object)[:, None] >> places & 255, np.int64)


def plan(name: str, rescale: Rescale, types: tuple[CType, CType]) -> Plan | None:
    """For a `Rescale` of int32 values that is a step of its own, as input scaling is."""
    if types[0] != INT32:
        return None
    reached = rescale.source.bounds.per_channel(rescale.channels)
    steps = RescaleConstants.of(rescale, reached, np.arange(rescale.channels), types[1])
    cycles, code_bytes = steps.cost(share_below=0)
    registers = steps.dropped + steps.output_size + 2
    return Plan(
        "c/kernels/avr_rescale.c.j2",
        {"steps": steps, "table": Table(f"{name}_constants", steps.stream, UINT8)},
        cycles=round(rescale.size * (cycles + 5)) + 25 + 4 * registers,
        code_bytes=code_bytes + 40 + 4 * registers,
        weight_bytes=steps.stream.size,
        stack_bytes=registers + 4,
        condition=CONDITION,
    )
