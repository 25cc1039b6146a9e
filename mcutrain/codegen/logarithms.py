"""Input scaling in which only the columns that take a logarithm pay for one.

Training scales by clamp, `Compand` and `Rescale` if any column has a heavy tail. For the other
columns those three steps are exactly one `Rescale`.
"""

import numpy as np

from mcutrain.program import simulator
from mcutrain.program.graph import Stage, in_order
from mcutrain.program.operations import (
    MISSING,
    BoundsError,
    Compand,
    Ints,
    Rescale,
    Take,
    Value,
)

_CONSTANTS = ("low", "high", "offset", "pre_shift", "multiplier", "shift", "zero_point")


class Scatter(Value, saved=False):
    """`base` with the elements at `indices` replaced by `source`, in place."""

    def __init__(self, base: Value, source: Value, indices: Ints) -> None:
        self.base, self.source, self.indices = base, source, indices
        low, high = base.bounds.low.copy(), base.bounds.high.copy()
        low[indices], high[indices] = source.bounds.low, source.bounds.high
        super().__init__(low, high)

    def compute(self, *operands: Ints) -> Ints:
        result = operands[0].copy()
        result[self.indices] = operands[1]
        return result


def split_off_logarithms(stage: Stage) -> Stage:
    """A scale stage with the same result, which is faster if it has that form."""
    match stage.steps:
        case (*_, Rescale() as first, Compand() as compand, Rescale() as last) if (
            compand.source is first and last.source is compand
        ):
            try:
                result = _split(first, compand, last)
            except BoundsError:
                return stage
            return Stage(stage.parameter, in_order([result], stage.parameter), result)
    return stage


def _split(first: Rescale, compand: Compand, last: Rescale) -> Value:
    before, after = _by_element(first), _by_element(last)
    precision = np.resize(compand.precision, last.size)
    is_bent = np.maximum(-first.bounds.low, first.bounds.high) >> precision > 1
    is_bent |= (before["multiplier"] != 1) | (before["shift"] + before["pre_shift"] > 0)
    bent = np.flatnonzero(is_bent)
    if not 0 < 3 * len(bent) <= last.size:
        return last

    # A plain column is clamped twice and moved by a constant. A bent one gets any valid result.
    moved = np.where(is_bent, 0, before["zero_point"] - before["offset"])
    low, high = (
        np.where(is_bent, compand.bounds.low, before[end] + moved).clip(after["low"], after["high"])
        for end in ("low", "high")
    )
    merged = after | {"low": low - moved, "high": high - moved, "offset": after["offset"] - moved}
    if "missing" in before:
        merged["missing"] = simulator.trace([last], np.full((1, last.size), MISSING))[0][0]
    plain = Rescale(first.source, **merged)

    clamped = Rescale(Take(first.source, bent), **{key: before[key][bent] for key in before})
    curved = Compand(clamped, precision[bent])
    return Scatter(plain, Rescale(curved, **{key: after[key][bent] for key in after}), bent)


def _by_element(rescale: Rescale) -> dict[str, Ints]:
    can_miss = rescale.missing is not None and rescale.source.bounds.low.min() == MISSING
    names = (*_CONSTANTS, "missing") if can_miss else _CONSTANTS
    return {name: np.resize(getattr(rescale, name), rescale.size) for name in names}
