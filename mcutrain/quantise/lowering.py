"""From a trained float network to program values, as narrow as its loss allows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.nn.fixed import Fixed, Matrix
from mcutrain.nn.layers import Dense
from mcutrain.nn.network import NARROW, Layer, Network
from mcutrain.nn.objectives import Objective
from mcutrain.quantise.scaling import Inputs

WIDE = 12
_TOLERANCE = 1.03
_NEGLIGIBLE_LOSS = 1e-6
_IDLE_SHARE = 0.002


@dataclass(frozen=True, eq=False)
class Lowered:
    """A network as program values: the inputs that it is built on, and its outputs."""

    inputs: Inputs
    outputs: Fixed


def tolerated(loss: float) -> float:
    """The most that rounding may make of a float network's loss before parts are widened."""
    return loss * _TOLERANCE + _NEGLIGIBLE_LOSS


def lower_widening(
    network: Network,
    inputs_at: Callable[[int], Inputs],
    objective: Objective,
    targets: NDArray[Any],
) -> Lowered:
    """Lower at 8 bits, and widen inputs and layers only while that wins back lost accuracy.

    `inputs_at` is `Scaling.inputs`, and `targets` belong to its `sample_rows`. Each round widens
    the one part that lowers the integer network's loss most.
    """
    inputs = {bits: inputs_at(bits) for bits in (NARROW, WIDE)}
    goal = tolerated(objective.loss(network.predict(inputs[WIDE].fixed.reals), targets))
    entry = Layer()  # holds the width of the inputs
    narrow = [part for part in (entry, *network.layers) if part.width == NARROW]

    def loss_with(*widened: Layer) -> float:
        for part in widened:
            part.width = WIDE
        loss = objective.loss(network.lower(inputs[entry.width].fixed).reals, targets)
        for part in widened:
            part.width = NARROW
        return loss

    loss = loss_with()
    if any(layer.width < NARROW for layer in network.layers):
        narrow = []  # whoever asks for few bits wants a small model
    elif loss > goal:
        goal = max(goal, loss_with(*narrow) * _TOLERANCE)
    while narrow and loss > goal:
        losses = [loss_with(part) for part in narrow]
        loss = min(losses)
        narrow.pop(losses.index(loss)).width = WIDE
    chosen = inputs[entry.width]
    return Lowered(chosen, network.lower(chosen.fixed))


def better_of(
    rounded: Lowered, tuned: Network, objective: Objective, targets: NDArray[Any]
) -> Lowered:
    """`rounded`, or the network that has trained on since, if that lowers to a smaller loss."""
    again = Lowered(rounded.inputs, tuned.lower(rounded.inputs.fixed))
    return min(rounded, again, key=lambda each: objective.loss(each.outputs.reals, targets))


def remove_idle_units(network: Network, inputs: Matrix) -> int:
    """Remove the units between two dense layers that hardly move the second; give their number."""
    removed = 0
    before: Dense | None = None
    for layer in network.layers:
        if isinstance(layer, Dense):
            if before and len(before.bias.values) == inputs.shape[1]:
                kept = _remove_units(before, layer, inputs)
                removed += inputs.shape[1] - len(kept)
                inputs = inputs[:, kept]
            before = layer
        elif layer.parameters:
            before = None
        inputs = layer.forward(inputs, None)
    return removed


def _remove_units(before: Dense, after: Dense, results: Matrix) -> NDArray[np.intp]:
    effects = np.ptp(results, axis=0) * np.linalg.norm(after.weights.values, axis=0)
    idle = effects <= _IDLE_SHARE * effects.max()
    idle[effects.argmax()] = False
    after.bias.values = after.bias.values + after.weights.values[:, idle] @ results.mean(0)[idle]
    after.weights.values = after.weights.values[:, ~idle]
    before.weights.values = before.weights.values[~idle]
    before.bias.values = before.bias.values[~idle]
    return np.flatnonzero(~idle)
