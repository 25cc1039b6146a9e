"""The one way from a trained float graph to integers: widen, lower, tune, and keep the better."""

from bisect import bisect_left
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.nn.activations import Activation
from mcutrain.nn.backprop import Examples, Recipe, descend
from mcutrain.nn.branches import Add
from mcutrain.nn.graph import NARROW, Graph, Node
from mcutrain.nn.layers import Weighted
from mcutrain.nn.objectives import Objective
from mcutrain.progress import Progress, silent
from mcutrain.quantise.lowering import fake_quantised, lower
from mcutrain.quantise.scaling import Inputs
from mcutrain.quantise.tensor import WIDE, QuantisedTensor

_TOLERANCE = 1.03  # a loss this much higher moves a score by less than another seed does
_NEGLIGIBLE_LOSS = 1e-6  # an error of a thousandth of a standardised target's spread
# Multiply-accumulates that one round of widening may take: some seconds. A graph that needs more is
# slow on a device too, so it stays narrow unless that makes its loss so many times the float one's.
_MOST_ROUND_PRODUCTS, _LARGE_GRAPH_TOLERANCE = 5e9, 2
_PROOF_SAMPLES = 50  # proving a graph's bounds takes about as long as running this many


@dataclass(frozen=True, eq=False)
class Lowered:
    """A graph as program values: the inputs that it is built on, and its outputs."""

    inputs: Inputs
    outputs: QuantisedTensor


@dataclass(frozen=True, eq=False)
class Tuning:
    """A run of quantisation-aware training: the forward pass rounds as the device will."""

    examples: Examples
    recipe: Recipe
    rng: np.random.Generator
    progress: Progress = silent


def quantise(
    graph: Graph,
    inputs_at: Callable[[int], Inputs],
    objective: Objective,
    targets: NDArray[Any] | None,
    *,
    widen: bool,
    tuning: Tuning | None,
) -> Lowered:
    """Lower `graph`. Tuning changes its parameters in place.

    `inputs_at` is `Scaler.inputs`, and `targets` are those of its samples. By the loss on them,
    parts are widened, and tuned weights are kept only if they do better than plainly rounded ones.
    Without `targets`, nothing is widened and tuned weights are always kept.
    """
    if widen and targets is not None:
        graph, inputs = _widened(graph, inputs_at, objective, targets)
    else:
        inputs = inputs_at(NARROW)
    if tuning is None:
        return Lowered(inputs, lower(graph, inputs.tensor))
    rounded = None if targets is None else lower(graph, inputs.tensor)
    graph = fake_quantised(graph, inputs.tensor)
    descend(graph, objective, tuning.examples, tuning.recipe, tuning.rng, tuning.progress)
    outputs = lower(graph, inputs.tensor)
    if rounded is not None and targets is not None:
        outputs = min(rounded, outputs, key=lambda each: objective.loss(each.reals, targets))
    return Lowered(inputs, outputs)


def has_low_bit_weights(graph: Graph) -> bool:
    """Whether some weights have under 8 bits. Those take real training to recover from rounding."""
    return any(node.bits < NARROW for node in graph.nodes)


def products(graph: Graph) -> int:
    """The multiply-accumulates for one sample."""
    layers = (node for node in graph.nodes if isinstance(node, Weighted))
    return sum(layer.weights.values[0].size * layer.size for layer in layers)


def tolerated(loss: float) -> float:
    """The most that rounding may make of a float graph's loss before parts are widened."""
    return loss * _TOLERANCE + _NEGLIGIBLE_LOSS


def _widened(
    graph: Graph, inputs_at: Callable[[int], Inputs], objective: Objective, targets: NDArray[Any]
) -> tuple[Graph, Inputs]:
    """Widen the inputs and nodes only while that wins back lost accuracy.

    Each round widens the one part that lowers the integer graph's loss most. In a large graph, the
    fewest of its first parts that will do are widened at once.
    """
    if has_low_bit_weights(graph):  # whoever asks for few bits wants a small model
        return graph, inputs_at(NARROW)
    inputs = {bits: inputs_at(bits) for bits in (NARROW, WIDE)}

    def with_wide(parts: Collection[Node]) -> tuple[Graph, Inputs]:
        wider = graph.rewritten(
            lambda node, old: replace(node, bits=WIDE) if old in parts else node
        )
        return wider, inputs[WIDE if graph.input in parts else NARROW]

    def loss_with(parts: Collection[Node]) -> float:
        wider, its_inputs = with_wide(parts)
        return objective.loss(lower(wider, its_inputs.tensor).reals, targets)

    rounding = (node for node in graph.nodes if isinstance(node, Weighted | Activation | Add))
    narrow = [graph.input, *(node for node in rounding if node.bits == NARROW)]
    wide: list[Node] = []
    goal = tolerated(objective.loss(graph.predict(inputs[WIDE].tensor.reals), targets))
    loss = loss_with(wide)
    if products(graph) * max(len(targets), _PROOF_SAMPLES) * len(narrow) > _MOST_ROUND_PRODUCTS:
        goal *= _LARGE_GRAPH_TOLERANCE
        if loss <= goal:
            return with_wide(wide)
        goal = max(goal, loss_with(narrow) * _TOLERANCE)
        counts = range(len(narrow))
        return with_wide(
            narrow[: bisect_left(counts, True, key=lambda n: loss_with(narrow[:n]) <= goal)]
        )
    if loss > goal:
        goal = max(goal, loss_with(narrow) * _TOLERANCE)
    while narrow and loss > goal:
        losses = [loss_with([*wide, part]) for part in narrow]
        loss = min(losses)
        wide.append(narrow.pop(losses.index(loss)))
    return with_wide(wide)
