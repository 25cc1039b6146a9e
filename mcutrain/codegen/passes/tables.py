"""Spending flash on a curve, so that a lookup need not interpolate."""

import numpy as np

from mcutrain.codegen.passes.graph import Graph
from mcutrain.codegen.spelling import narrowest
from mcutrain.program.operations import Lookup, Value

_BYTES_WORTH_AN_ELEMENT = 260  # each element that is looked up saves about 16 cycles


def expand_tables(graph: Graph, most_bytes: int) -> Graph:
    """Gives a curve an entry for every source, if enough elements use it to pay for that."""

    def expanded(curve: Value) -> Value | None:
        if not isinstance(curve, Lookup) or not curve.shift:
            return None
        size = (curve.end - curve.start + 1) * narrowest(curve.table).size
        if size > min(most_bytes, curve.size * _BYTES_WORTH_AN_ELEMENT):
            return None
        return curve.replace(table=curve.compute(np.arange(curve.start, curve.end + 1)), shift=0)

    return graph.rewritten(expanded)
