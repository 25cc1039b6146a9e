"""A `Rescale` with the parts that do nothing left out."""

from dataclasses import dataclass

import numpy as np

from mcutrain.codegen.spelling import CType, narrowest
from mcutrain.program.operations import MISSING, Ints, Rescale


@dataclass(frozen=True, eq=False)
class Rescaling:
    """The constants that matter, by name: each a literal, or a field of a table of channels."""

    channels: int
    literals: dict[str, int]
    fields: dict[str, tuple[CType, Ints]]

    @classmethod
    def of(cls, rescale: Rescale) -> "Rescaling":
        """Drop each clamp that the source cannot reach, and each neutral constant."""
        reached = rescale.source.bounds.per_channel(rescale.channels)
        can_miss = rescale.missing is not None and reached.low.min() == MISSING
        half = 1 << rescale.shift >> 1
        parts = {
            "low": (rescale.low, (reached.low < rescale.low).any()),
            "high": (rescale.high, (reached.high > rescale.high).any()),
            "offset": (rescale.offset, rescale.offset.any()),
            "pre_shift": (rescale.pre_shift, rescale.pre_shift.any()),
            "multiplier": (rescale.multiplier, (rescale.multiplier != 1).any()),
            "half": (half, half.any()),
            "shift": (rescale.shift, rescale.shift.any()),
            "zero_point": (rescale.zero_point, rescale.zero_point.any()),
            "missing": (rescale.missing, can_miss),
        }
        used = {name: np.asarray(values) for name, (values, needed) in parts.items() if needed}
        literals = {name: int(values[0]) for name, values in used.items() if not np.ptp(values)}
        varying = [(name, values) for name, values in used.items() if name not in literals]
        if "half" not in literals:  # cheaper to derive from the shift than to store
            varying = [(name, values) for name, values in varying if name != "half"]
        varying.sort(key=lambda item: -narrowest(item[1]).size)  # widest first needs no padding
        fields = {name: (narrowest(values), values) for name, values in varying}
        return cls(rescale.channels, literals, fields)

    def has(self, name: str) -> bool:
        """Whether that constant takes part."""
        return name in self.literals or name in self.fields

    @property
    def rows(self) -> list[list[int]]:
        """The table: the fields of each channel."""
        rows: list[list[int]] = np.stack([v for _, v in self.fields.values()], axis=1).tolist()
        return rows

    @property
    def bytes(self) -> int:
        """The size of the table."""
        sizes = [kind.size for kind, _ in self.fields.values()]
        return -(-sum(sizes) // max(sizes)) * max(sizes) * self.channels if sizes else 0

    @property
    def cycles(self) -> int:
        """For one element on a Cortex-M0+, with its load, store and loop."""
        return 10 + 2 * len(self.literals) + 4 * len(self.fields)
