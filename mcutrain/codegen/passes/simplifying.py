"""Removing the steps that the proved bounds show to be constant, or to change nothing."""

from functools import reduce

import numpy as np

from mcutrain.codegen.effects import Effect
from mcutrain.codegen.passes.graph import Graph
from mcutrain.program.graph import in_order
from mcutrain.program.operations import (
    Combine,
    Constant,
    Every,
    Ints,
    Join,
    Reduce,
    Rescale,
    State,
    Take,
    Value,
    Where,
)
from mcutrain.program.operations.value import repeated

_FEW_PARTS = 4  # past this, a loop over them is shorter than a comparison for each


def simplify(graph: Graph) -> Graph:
    """The graph with each step in its simplest form."""
    return graph.rewritten(lambda value: _simplest(value, graph.parameter))


def _simplest(value: Value, parameter: Value) -> Value:
    if value is parameter:
        return value
    simpler = _simpler(value)
    # A routine is given its parameter alone, and not what that was made from.
    if simpler and parameter in value.sources and _reaches_past(simpler, parameter):
        return value
    return _simplest(simpler, parameter) if simpler else value


def _reaches_past(value: Value, parameter: Value) -> bool:
    return not set(parameter.sources).isdisjoint(in_order([value], parameter))


def _simpler(value: Value) -> Value | None:
    if isinstance(value, Constant | State | Effect):
        return None
    if np.array_equal(value.bounds.low, value.bounds.high):
        return Constant(value.bounds.low)
    match value:
        case Every(source=source) | Join(parts=[source]):
            return source
        case Take():
            return _simpler_take(value)
        case Reduce():
            return _simpler_reduce(value)
        case Combine():
            return _decided_comparison(value)
        case Where():
            return _decided_choice(value)
        case Rescale() if _changes_nothing(value):
            return value.source
    return _with_shortest_period(value)


def _simpler_take(take: Take) -> Value | None:
    source, indices = take.source, take.indices
    if take.is_slice and take.size == source.size:
        return source
    if isinstance(source, Take) and source.is_slice:
        return Take(source.source, source.indices[indices])
    if isinstance(source, Join):
        for part in source.parts:
            if indices.min() >= 0 and indices.max() < part.size:
                return Take(part, indices)
            indices = indices - part.size
    return None


def _simpler_reduce(value: Reduce) -> Value | None:
    source, kind = value.source, value.kind
    if kind not in ("sum", "min", "max"):
        return None
    if value.length == 1:
        return source
    if not isinstance(source, Join) or value.groups > 1 or value.length > _FEW_PARTS:
        return None
    if any(part.size != value.size for part in source.parts):
        return None
    return reduce(lambda a, b: Combine("add" if kind == "sum" else kind, a, b), source.parts)


def _decided_comparison(value: Combine) -> Value | None:
    if value.kind not in ("equal", "at_least"):
        return None
    left, right = value.left.bounds, value.right.bounds
    is_below = (repeated(left.high, value.size) < repeated(right.low, value.size)).all()
    least_gap = (repeated(left.low, value.size) - repeated(right.high, value.size)).min()
    if value.left is value.right or (value.kind == "at_least" and least_gap >= 0):
        return Constant(np.ones(value.size))
    return Constant(np.zeros(value.size)) if is_below or least_gap > 0 else None


def _decided_choice(value: Where) -> Value | None:
    test, choice = value.condition.bounds, None
    if value.chosen is value.otherwise or ((test.low > 0) | (test.high < 0)).all():
        choice = value.chosen
    elif test.magnitude == 0:
        choice = value.otherwise
    return choice if choice and choice.size == value.size else None


def _changes_nothing(value: Rescale) -> bool:
    only_moves = value.active_constants.keys() <= {"offset", "zero_point"}
    return only_moves and np.array_equal(value.offset, value.zero_point)


def _with_shortest_period(value: Value) -> Value | None:
    """Constants that were given for each element, where one for each channel would do."""
    given = value.attributes
    arrays = {name: given[name] for name in value.per_channel if name in given}
    if not arrays:
        return None
    period = int(np.lcm.reduce([shortest_period(array) for array in arrays.values()]))
    if period == value.constants_period:
        return None
    return value.replace(**{name: array[:period] for name, array in arrays.items()})


def shortest_period(array: Ints) -> int:
    """The fewest of its elements that give the whole array when they are repeated."""
    lengths = np.arange(1, len(array) + 1)
    divisors: list[int] = lengths[len(array) % lengths == 0].tolist()
    return next(n for n in divisors if np.array_equal(array[n:], array[:-n]))
