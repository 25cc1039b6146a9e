"""The sum of a window as a running total, which gains the newest value and loses the oldest."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mcutrain.codegen.effects import Ring, Store
from mcutrain.codegen.passes.graph import Graph
from mcutrain.program.operations import LIMIT, Combine, Reduce, Rescale, State, Take, Value
from mcutrain.program.rewriting import with_new_operands

_SHORTEST_WINDOW = 8  # a running total costs about as much as adding up five values


def keep_running_sums(graph: Graph) -> Graph:
    """Must come before `simplify`, while an `Every` still shows which sums are seldom wanted."""
    summed = {step.source for step in graph.steps if isinstance(step, Reduce) and _is_total(step)}
    summed = {ring for ring in summed if len(graph.users[ring]) == 1}
    stores: list[Value] = []

    def build(old: Value, new: Mapping[Value, Value]) -> Value:
        if not (isinstance(old, Reduce) and old.source in summed):
            return with_new_operands(old, new)
        ring = new[old.source]
        assert isinstance(ring, Ring)
        total, store = _running_total(ring, old)
        stores.append(store)
        return total

    graph = graph.rebuilt(build)
    return replace(graph, results=(*graph.results, *stores))


def _is_total(value: Reduce) -> bool:
    ring = value.source
    if value.kind != "sum" or not isinstance(ring, Ring) or ring.length < _SHORTEST_WINDOW:
        return False
    fits = value.bounds.magnitude + 2 * ring.bounds.magnitude <= LIMIT
    return fits and (value.length, value.channels) == (ring.length, ring.source.size)


def _running_total(ring: Ring, value: Reduce) -> tuple[Value, Store]:
    low, high = value.bounds.low, value.bounds.high
    before = State(low, high)
    oldest = Take(ring.replace(length=ring.length + 1), np.arange(value.size))
    # The clamp never acts. Bounds alone cannot show that what leaves the total once entered it.
    total = Rescale(Combine("add", before, Combine("subtract", ring.source, oldest)), low, high)
    return total.labelled(value.label or "total"), Store(total, before, ring.pushes)
