"""Making a network smaller: pairs of zero weights, which a Cortex-M0+ skips, and idle units."""

import numpy as np

from mcutrain.nn.activations import Activation
from mcutrain.nn.graph import (
    Graph,
    Matrix,
    Node,
)
from mcutrain.nn.layers import Dense
from mcutrain.quantise.tensor import QuantisedTensor

_SHARES = (0.5, 0.25)  # each costs a trial, and more than half seldom passes
_FEWEST_INPUTS = 16  # with fewer, the layer is too quick for zeros to matter
_MOST_HARM = 0.03  # of the loss: less than another seed changes
_IDLE_SHARE = 0.002  # of the strongest unit's effect, and so under one step of 8 bits


def shares(first: Dense, inputs: QuantisedTensor) -> tuple[float, ...]:
    """The shares of pairs to try, in order. None where zeros would save no time."""
    has_no_zero = first.bits == 2
    is_added = inputs.value.bounds.magnitude == 1  # flags need no multiplication to begin with
    return () if has_no_zero or is_added or inputs.value.size < _FEWEST_INPUTS else _SHARES


def is_harmless(losses: Matrix, pruned_losses: Matrix) -> bool:
    """Whether held-out rows' losses rose by less than a standard error, and by little."""
    harm = pruned_losses - losses
    return bool(harm.mean() <= min(harm.std() / len(harm) ** 0.5, _MOST_HARM * losses.mean()))


def without_idle_units(graph: Graph, inputs: Matrix) -> Graph:
    """The graph without those units between two dense layers that hardly move the second."""

    def trimmed(after: Node, _: Node) -> Node:
        if not (isinstance(after, Dense) and isinstance(units := after.source, Activation)):
            return after
        if not isinstance(before := units.source, Dense):
            return after
        results, weights = Graph(units).predict(inputs), after.weights.values
        effects = np.ptp(results, axis=0) * np.linalg.norm(weights, axis=0)
        idle = effects <= _IDLE_SHARE * effects.max()
        idle[effects.argmax()] = False
        fewer = _with(
            before, before.source, before.weights.values[~idle], before.bias.values[~idle]
        )
        bias = after.bias.values + weights[:, idle] @ results.mean(axis=0)[idle]
        return _with(after, units.on([fewer]), weights[:, ~idle], bias)

    return graph.rewritten(trimmed)


def _with(layer: Dense, source: Node, weights: Matrix, bias: Matrix) -> Dense:
    other = Dense.of(source, weights, bias, layer.bits, layer.per_tensor)
    other.weights.sparse = layer.weights.sparse
    return other
