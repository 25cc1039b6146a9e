"""A `Rescale` in the form that takes a device the fewest steps. Modulo 2^32:

    t = clamp(source - low, 0, span)                one unsigned comparison finds both ends
    y = ((((t + remainder) >> pre_shift) * multiplier + addend) >> shift) + zero_point

The offset, the rounding and, where it fits, the zero point are all in the addend.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcutrain.codegen.spelling import UINT16, CType, narrowest
from mcutrain.program.operations import MISSING, Ints, Rescale

_NO_CLAMP = -1  # as a span; one of 0 still clamps


@dataclass(frozen=True, eq=False)
class Rescaling:
    """The constants that matter, by name, with one number for each channel."""

    channels: int
    constants: dict[str, Ints]
    span_shift: int
    """The low bits that are 0 in every span, and that the table of channels leaves out."""

    @classmethod
    def of(cls, rescale: Rescale) -> "Rescaling":
        """Leaves out each neutral constant, and a clamp that the source cannot reach."""
        reached = rescale.source.bounds.per_channel(rescale.channels)
        clamps = (reached.low < rescale.low).any() or (reached.high > rescale.high).any()
        whole, remainder = np.divmod(rescale.low - rescale.offset, 1 << rescale.pre_shift)
        folds = (rescale.bounds.magnitude + 1 << rescale.shift.max()) < 2**31
        addend = whole * rescale.multiplier + (1 << rescale.shift >> 1)
        folded = np.where(folds, rescale.zero_point, 0)
        addend += folded << rescale.shift
        span, span_shift = np.full(rescale.channels, _NO_CLAMP), 0
        if clamps:
            span, span_shift = _shortened_span(rescale, remainder, addend)
        parts = {  # each with the number at which it does nothing
            "low": (rescale.low, 0),
            "span": (span, _NO_CLAMP),
            "remainder": (remainder, 0),
            "pre_shift": (rescale.pre_shift, 0),
            "multiplier": (rescale.multiplier, 1),
            "addend": ((addend + 2**31) % 2**32 - 2**31, 0),
            "shift": (rescale.shift, 0),
            "zero_point": (rescale.zero_point - folded, 0),
        }
        constants = {name: each for name, (each, idle) in parts.items() if (each != idle).any()}
        if rescale.missing is not None and reached.low.min() == MISSING:
            constants["missing"] = rescale.missing
        return cls(rescale.channels, constants, span_shift)

    @cached_property
    def literals(self) -> dict[str, int]:
        """The constants that all channels share."""
        return {name: int(each[0]) for name, each in self.constants.items() if not np.ptp(each)}

    @property
    def _stored(self) -> dict[str, Ints]:
        return {
            name: each >> self.span_shift if name == "span" else each
            for name, each in self.constants.items()
            if np.ptp(each)
        }

    @cached_property
    def fields(self) -> dict[str, CType]:
        """The others, as the members of a struct: widest first, which needs no padding."""
        types = {
            name: UINT16 if 256 <= each.max() < 2**16 and each.min() >= 0 else narrowest(each)
            for name, each in self._stored.items()
        }
        return dict(sorted(types.items(), key=lambda item: -item[1].size))

    @property
    def rows(self) -> list[list[int]]:
        """The fields of each channel."""
        rows: list[list[int]] = np.stack([self._stored[n] for n in self.fields], axis=1).tolist()
        return rows

    @property
    def bytes(self) -> int:
        """The size of the table of channels."""
        sizes = [kind.size for kind in self.fields.values()]
        return -(-sum(sizes) // max(sizes)) * max(sizes) * self.channels if sizes else 0

    @property
    def cycles(self) -> int:
        """For one element in C on a Cortex-M0+, with its load, store and loop."""
        return 11 + len(self.constants) + 2 * len(self.fields.keys() - {"missing"})


def _shortened_span(rescale: Rescale, remainder: Ints, addend: Ints) -> tuple[Ints, int]:
    """Spans rounded down to 16 significant bits, if the result is the same there."""

    def result(t: Ints) -> Ints:
        return ((t + remainder >> rescale.pre_shift) * rescale.multiplier + addend) >> rescale.shift

    span = rescale.high - rescale.low
    dropped = max(int(span.max()).bit_length() - 16, 0)
    rounded = span >> dropped << dropped
    is_same = (result(rounded) == result(span)).all()
    return (rounded, dropped) if is_same and np.ptp(rounded) else (span, 0)
