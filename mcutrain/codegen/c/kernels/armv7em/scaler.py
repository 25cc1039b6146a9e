"""Requantising in two instructions, from an accumulator `a` that holds 256 times the sum:

    smmla   h = (a * multiplier >> 32) + addend
    usat    y = clamp(h >> shift)

That is one straight line, which is exact if it rises at the same sums as the layer's own
arithmetic. The search may also move the sum by a few units, which tunes the line finer than
`addend` can. Where no such line exists, each channel gets a shift of its own, at one instruction
more. TFLite rounds negative sums down a little further, so where they do not saturate the addend
loses a `dip`, at two more.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from mcutrain.codegen.c.kernels.layer import Layer
from mcutrain.codegen.c.kernels.requantisers import Staircase
from mcutrain.program.operations import Bounds, Ints

LARGEST_SUM = 2**23 - 1
_ADDEND_BITS = 24  # `sum * multiplier` has this many bits below the addend's last
_LARGEST_SHIFT = 21  # leaves `h` room for an output of 9 bits above it
_LARGEST_ADDEND = 2**29
# Each move is one more try at a line. Those of whole bytes get the most, having no other way out.
_BYTE_MOVES = 256 * np.array(sorted(range(-1024, 1025), key=abs))
_MOVES = _BYTE_MOVES[:257] // 256
_MOST_OVERLAP = 32  # of the two lines about 0, which is as far as a sum with a dip may move


@dataclass(frozen=True)
class Saturation:
    """`usat` or `ssat` to `bits` bits, and then any tighter end."""

    is_signed: bool
    bits: int
    floor: int | None
    ceiling: int | None


@dataclass(frozen=True, eq=False)
class Requantiser:
    """How a layer's sums become its outputs."""

    start: Ints
    """What each row's sum starts from: its bias, and the move."""
    constants: dict[str, Ints]
    """By row: `multiplier` and `addend`, and perhaps `dip` and `shift`."""
    shift: int
    """The one that all rows share, or 0."""
    saturation: Saturation | None
    """None if the outputs are the sums themselves."""

    @classmethod
    def of(cls, layer: Layer, low_bytes: Ints | None = None) -> "Requantiser | None":
        """The cheapest that is exact, if the sums fit 24 bits. `low_bytes` asks for starts that
        end in those bytes."""
        step = layer.rescale or layer.requantise
        if step is None:
            fits = layer.sums.magnitude <= LARGEST_SUM and low_bytes is None
            return cls(layer.bias, {}, 8, None) if fits else None
        stairs = Staircase.of(step, layer.sums)
        if stairs is None or np.max(layer.sums.high - layer.sums.low) > 2 * LARGEST_SUM:
            return None
        moves = _moves(layer, low_bytes)
        may_dip = layer.requantise is not None and low_bytes is None
        for has_dip, has_shift in product((False, True) if may_dip else (False,), (False, True)):
            for saturation, widened in _saturations(stairs):
                if found := _search(widened, moves, has_dip, has_shift):
                    move, constants = found
                    shift = 0 if has_shift else int(constants.pop("shift")[0])
                    return cls(layer.bias + move, constants, shift, saturation)
        return None

    @property
    def instructions(self) -> int:
        """For one output, without its store."""
        if self.saturation is None:
            return 1
        costs = {"multiplier": 1, "addend": 1, "dip": 2, "shift": 1}
        ends = [end for end in (self.saturation.floor, self.saturation.ceiling) if end is not None]
        return sum(costs[name] for name in self.constants) + 3 * len(ends)

    @property
    def has_tests(self) -> bool:
        """Whether its code changes the flags."""
        ends = self.saturation
        return ends is not None and (ends.floor is not None or ends.ceiling is not None)

    @property
    def table(self) -> Ints:
        """The constants as (row, name)."""
        return np.array([*self.constants.values()], np.int64).reshape(-1, len(self.start)).T


def _moves(layer: Layer, low_bytes: Ints | None) -> Ints:
    """What may be added to each row's sum, best first. Large sums are centred."""
    sums = layer.sums
    is_large = np.maximum(-sums.low, sums.high) > LARGEST_SUM - _MOVES.max()
    first = np.where(is_large, -(sums.low + sums.high) // 2, 0)
    moves: Ints = first[:, None] + _MOVES
    if low_bytes is not None:
        moves = (first + (low_bytes - layer.bias - first) % 256)[:, None] + _BYTE_MOVES
    return moves


def _saturations(stairs: Staircase) -> Iterator[tuple[Saturation, Staircase]]:
    """The narrowest instruction that holds the outputs, with ever more tests after it."""
    is_signed = stairs.low < 0
    bits = max(stairs.high, -stairs.low - 1, 1).bit_length() + (1 if is_signed else 0)
    least = -(2 ** (bits - 1)) if is_signed else 0
    most = least + 2**bits - 1
    if bits > 9:
        return
    for low, high in dict.fromkeys(product((least, stairs.low), (most, stairs.high))):
        ends = (None if low == least else low), (None if high == most else high)
        yield Saturation(is_signed, bits, *ends), stairs.widened(low, high)


def _search(
    stairs: Staircase, moves: Ints, has_dip: bool, has_shift: bool
) -> tuple[Ints, dict[str, Ints]] | None:
    """Each row's move and constants, if every row has a line."""
    shifts = _shifts(stairs, has_shift)
    if shifts.min() < 0:
        return None
    sums, sides = stairs.sums, [stairs]
    is_allowed = (sums.low[:, None] + moves >= -LARGEST_SUM) & (
        sums.high[:, None] + moves <= LARGEST_SUM
    )
    if has_dip:
        # The sign of a moved sum picks the line, so both must be right in the flat part about 0.
        overlap = (0.25 / stairs.scale.clip(2.0**-30) - 2).clip(0, _MOST_OVERLAP).astype(np.int64)
        sides = [stairs.within(-overlap, sums.high), stairs.within(sums.low, overlap - 1)]
        is_allowed &= np.abs(moves) <= overlap[:, None]
    rows = np.arange(len(moves))
    best, is_found = np.zeros((2 + len(sides), len(rows)), np.int64), np.zeros(len(rows), bool)
    for slope in stairs.slopes(_ADDEND_BITS + shifts):
        slope = np.minimum(slope, 2**31 - 1)
        tried = [_addends(side, slope, shifts, moves) for side in sides]
        fits = is_allowed & np.all([each.low <= each.high for each in tried], axis=0)
        first = fits.argmax(axis=1)
        addends = [each.low[rows, first] + (stairs.low << shifts) for each in tried]
        best = np.where(is_found, best, [moves[rows, first], slope, *addends])
        is_found |= fits.any(axis=1)
        if is_found.all():
            dip = {"dip": best[2] - best[3]} if has_dip else {}
            return best[0], {"multiplier": best[1], "addend": best[2], **dip, "shift": shifts}
    return None


def _shifts(stairs: Staircase, has_shift: bool) -> Ints:
    """As large as a multiplier of 31 bits allows. A row that never rises has no say in that."""
    shifts = np.minimum(31 - _ADDEND_BITS - np.frexp(stairs.scale)[1], _LARGEST_SHIFT)
    rises = (stairs.is_climbed & stairs.is_reached).any(axis=1)
    shifts = np.where(rises, shifts, _LARGEST_SHIFT).astype(np.int64)
    return shifts if has_shift else np.full_like(shifts, shifts.min())


def _addends(stairs: Staircase, slope: Ints, shifts: Ints, moves: Ints) -> Bounds:
    """The range of addends for each row and move."""
    wide, largest = stairs.addends(slope, _ADDEND_BITS + shifts), _LARGEST_ADDEND << _ADDEND_BITS
    least, most = np.maximum(wide.low, -largest), np.minimum(wide.high, largest)
    if not np.ptp(slope) and least.max() <= most.min() >> _ADDEND_BITS << _ADDEND_BITS:
        # One addend serves all rows, so it need not be stored for each.
        least, most = np.full_like(least, least.max()), np.full_like(most, most.min())
    moved = moves * slope[:, None]
    return Bounds(-(moved - least[:, None] >> _ADDEND_BITS), most[:, None] - moved >> _ADDEND_BITS)
