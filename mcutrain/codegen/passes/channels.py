"""Removing the channels that no layer needs: those that the proved bounds show to be constant,
which become part of the next bias, and those that only zero weights read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.codegen.passes.graph import Graph
from mcutrain.program.operations import Constant, Conv, Dense, Pool, Reduce, Take, Value
from mcutrain.program.rewriting import with_new_operands

Flags = NDArray[np.bool_]


@dataclass(eq=False)
class _Channels:
    """The channels of a layer, shared by all values that are made from them one by one."""

    kept: Flags
    readers: list[Dense | Conv]


def remove_dead_channels(graph: Graph, multiple: int = 1) -> Graph:
    """A number of channels that is a `multiple`, as some kernels like it, stays one."""
    channels = _removable_channels(graph)
    settled = False
    while not settled:  # a channel may be read only by rows that have just gone
        settled = True
        for each in reversed(dict.fromkeys(channels.values())):
            kept = _needed(each, channels, multiple)
            settled = settled and np.array_equal(kept, each.kept)
            each.kept = kept
    kept_of = {value: each.kept for value, each in channels.items() if not each.kept.all()}
    if not kept_of:
        return graph

    origins = dict(graph.origins)
    for value in kept_of.keys() & origins.keys():
        origins[value] = Take(origins[value], np.flatnonzero(np.resize(kept_of[value], value.size)))
    return replace(graph, origins=origins).rebuilt(lambda old, new: _narrowed(old, new, kept_of))


def _mixes(value: Value) -> bool:
    """Whether each output channel reads every input channel."""
    return isinstance(value, Dense) or (isinstance(value, Conv) and value.groups == 1)


def _keeps_apart(value: Value) -> bool:
    """Whether each output channel reads only the input channel of its own number."""
    if isinstance(value, Conv):
        return value.groups == value.channels == len(value.weights) > 1
    return value.elementwise or isinstance(value, Pool | Reduce)


def _removable_channels(graph: Graph) -> dict[Value, _Channels]:
    alike = {value: [value] for value in (graph.parameter, *graph.steps)}
    for step in filter(_keeps_apart, graph.steps):
        for source in step.sources:
            if not isinstance(source, Constant) and alike[source] is not alike[step]:
                merged = alike[source] + alike[step]
                alike.update(dict.fromkeys(merged, merged))

    channels: dict[Value, _Channels] = {}
    for layer in graph.steps:
        if isinstance(layer, Dense | Conv) and _mixes(layer) and layer not in channels:
            values, count = alike[layer], len(layer.weights)
            users = [user for value in values for user in graph.users[value]]
            others = [user for user in users if not _keeps_apart(user)]
            readers = [user for user in others if isinstance(user, Dense | Conv) and _mixes(user)]
            fit = all(isinstance(it, Dense) or it.channels == count for it in readers)
            is_own = graph.parameter not in values
            if is_own and fit and readers == others and all(_has(it, count) for it in values):
                channels.update(dict.fromkeys(values, _Channels(np.ones(count, bool), readers)))
    return channels


def _has(value: Value, count: int) -> bool:
    """Whether the value is `count` interleaved channels, of which any can be left out."""
    if isinstance(value, Dense | Conv):
        return len(value.weights) == count and (_mixes(value) or _keeps_apart(value))
    if isinstance(value, Pool | Reduce):
        return value.channels == count
    lengths = [value.constants_period, *(source.size for source in value.sources)]
    return value.elementwise and all(n == 1 or n % count == 0 for n in lengths)


def _needed(own: _Channels, channels: Mapping[Value, _Channels], multiple: int) -> Flags:
    count = len(own.kept)
    needed = np.zeros(count, bool)
    for layer in own.readers:
        weights = layer.weights[channels[layer].kept] if layer in channels else layer.weights
        inputs = layer.patch_bounds
        matters = weights.reshape(len(weights), -1).any(axis=0) & (inputs.low != inputs.high)
        needed |= matters.reshape(-1, count).any(axis=0)
    step = multiple if count % multiple == 0 else 1
    wanted = max(-(-int(needed.sum()) // step), 1) * step
    needed[np.flatnonzero(own.kept & ~needed)[: wanted - needed.sum()]] = True
    return needed


def _narrowed(old: Value, new: Mapping[Value, Value], kept_of: Mapping[Value, Flags]) -> Value:
    if isinstance(old, Dense | Conv) and _mixes(old) and kept_of.keys() & {old, old.source}:
        return _narrowed_layer(old, new[old.source], kept_of)
    if old not in kept_of:
        return with_new_operands(old, new)
    kept = kept_of[old]
    if isinstance(old, Conv):
        weights, bias = old.weights[kept], old.bias[kept]
        return old.replace(source=new[old.source], weights=weights, bias=bias, groups=len(bias))
    if isinstance(old, Reduce):
        return old.replace(source=new[old.source], channels=int(kept.sum()))

    def narrowed(numbers: np.ndarray) -> np.ndarray:
        return numbers if len(numbers) == 1 else numbers[np.resize(kept, len(numbers))]

    given = old.attributes
    operands = {
        name: Constant(narrowed(each.values)) if isinstance(each, Constant) else new[each]
        for name, each in old.operands.items()
    }
    constants = {name: narrowed(given[name]) for name in old.per_channel if name in given}
    return old.replace(**operands, **constants)


def _narrowed_layer(old: Dense | Conv, source: Value, kept_of: Mapping[Value, Flags]) -> Value:
    rows = kept_of.get(old, slice(None))
    weights, bias = old.weights[rows], old.bias[rows]
    if old.source in kept_of:
        kept = np.resize(kept_of[old.source], weights.shape[-1])
        dropped = weights * ~kept  # each of these is 0, or reads a constant
        bias = bias + dropped.reshape(len(bias), -1) @ old.patch_bounds.low
        weights = weights[..., kept]
    return old.replace(source=source, weights=weights, bias=bias)
