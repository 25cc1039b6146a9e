"""A pool over a whole image as a reduction, which can take the image a few rows at a time."""

import numpy as np

from mcutrain.codegen.passes.graph import Graph
from mcutrain.program.operations import Ints, Pool, Reduce, Value


class Divide(Value, saved=False):
    """The mean of `count` numbers whose sum is the source. Halves round away from `centre`."""

    elementwise = True

    def __init__(self, source: Value, count: int, centre: int) -> None:
        self.source, self.count, self.centre = source, count, centre
        super().__init__(self.compute(source.bounds.low), self.compute(source.bounds.high))

    @property
    def bits(self) -> int:
        """The bits of a mean's distance from `centre`, each of which a device finds in one step."""
        reach = max(self.bounds.high.max() - self.centre, self.centre - self.bounds.low.min(), 1)
        return int(reach).bit_length()

    def compute(self, *operands: Ints) -> Ints:
        centred = operands[0] - self.centre * self.count
        quotient = (np.abs(centred) + self.count // 2) // self.count
        result: Ints = self.centre + np.sign(centred) * quotient
        return result


def reduce_whole_pools(graph: Graph) -> Graph:
    """The graph with each such pool replaced."""

    def reduced(pool: Value) -> Value | None:
        if not isinstance(pool, Pool) or pool.window != pool.shape or any(pool.padding):
            return None
        if pool.source.size == pool.size:
            return pool.source
        if pool.kind != "mean":
            return Reduce(pool.kind, pool.source, channels=pool.channels)
        total = Reduce("sum", pool.source, channels=pool.channels)
        return Divide(total, total.length, pool.centre).labelled(pool.label or "mean")

    return graph.rewritten(reduced)
