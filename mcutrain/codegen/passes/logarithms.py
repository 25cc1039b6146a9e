"""Input scaling in which only the columns that take a logarithm pay for one.

Training scales by clamp, `Compand` and `Rescale` if any column has a heavy tail. For the other
columns those three steps are exactly one `Rescale`.
"""

from contextlib import suppress

import numpy as np

from mcutrain.codegen.passes.graph import Graph
from mcutrain.program import simulator
from mcutrain.program.operations import (
    MISSING,
    BoundsError,
    Compand,
    Ints,
    Rescale,
    Take,
    Value,
)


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


def split_off_logarithms(graph: Graph) -> Graph:
    """Splits each such scaling in which at most a third of the columns take a logarithm."""

    def split(last: Value) -> Value | None:
        match last:
            case Rescale(source=Compand(source=Rescale() as first) as compand):
                if first is not graph.parameter and compand is not graph.parameter:
                    with suppress(BoundsError):
                        return _split(first, compand, last)
        return None

    return graph.rewritten(split)


def _split(first: Rescale, compand: Compand, last: Rescale) -> Value:
    before, after = _by_element(first), _by_element(last)
    precision = np.resize(compand.precision, last.size)
    has_log = np.maximum(-first.bounds.low, first.bounds.high) >> precision > 1
    has_log |= (before["multiplier"] != 1) | (before["shift"] + before["pre_shift"] > 0)
    columns = np.flatnonzero(has_log)
    if not 0 < 3 * len(columns) <= last.size:
        return last

    # A plain column is clamped twice and moved by a constant. The others get any valid result.
    moved = np.where(has_log, 0, before["zero_point"] - before["offset"])
    low, high = (
        np.where(has_log, compand.bounds.low, before[end] + moved).clip(after["low"], after["high"])
        for end in ("low", "high")
    )
    merged = after | {"low": low - moved, "high": high - moved, "offset": after["offset"] - moved}
    if "missing" in before:
        absent = np.full((1, last.size), MISSING)
        merged["missing"] = simulator.trace([last], absent, first.source)[0][0]
    plain = Rescale(first.source, **merged)

    clamped = Rescale(Take(first.source, columns), **{key: before[key][columns] for key in before})
    companded = Compand(clamped, precision[columns])
    return Scatter(
        plain, Rescale(companded, **{key: after[key][columns] for key in after}), columns
    )


def _by_element(rescale: Rescale) -> dict[str, Ints]:
    can_miss = rescale.missing is not None and rescale.source.bounds.low.min() == MISSING
    names = [name for name in Rescale.per_channel if name != "missing" or can_miss]
    return {name: np.resize(getattr(rescale, name), rescale.size) for name in names}
