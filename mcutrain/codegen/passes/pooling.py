"""A pool over a whole image as a reduction, which can take the image a few rows at a time."""

from mcutrain.codegen.passes.graph import Graph
from mcutrain.program.operations import Ints, Pool, Reduce, Value
from mcutrain.program.operations.pooling import distance_bits, rounded_mean


class Divide(Value, saved=False):
    """The mean of `count` numbers whose sum is the source. Halves round away from `centre`."""

    elementwise = True

    def __init__(self, source: Value, count: int, centre: int) -> None:
        self.source, self.count, self.centre = source, count, centre
        super().__init__(self.compute(source.bounds.low), self.compute(source.bounds.high))

    @property
    def bits(self) -> int:
        """The steps in which a device divides."""
        return distance_bits(self.bounds, self.centre)

    def compute(self, *operands: Ints) -> Ints:
        return rounded_mean(operands[0], self.count, self.centre)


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
