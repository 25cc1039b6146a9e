"""Computing once what the program computes twice."""

from collections.abc import Hashable

import numpy as np

from mcutrain.codegen.effects import Effect
from mcutrain.codegen.passes.graph import Graph
from mcutrain.program.operations import State, Value


def share_subexpressions(graph: Graph) -> Graph:
    """The graph with one step for all that apply the same operation to the same operands."""
    first: dict[object, Value] = {}

    def shared(value: Value) -> Value | None:
        if isinstance(value, State | Effect):
            return None
        attributes = tuple((name, _key(each)) for name, each in value.attributes.items())
        return first.setdefault((type(value), value.sources, attributes), value)

    return graph.rewritten(shared)


def _key(attribute: object) -> Hashable:
    if isinstance(attribute, np.ndarray | list):
        array = np.asarray(attribute)
        return array.shape, array.tobytes()
    return attribute
