"""The float graph: stateless nodes that know their gradients, and the walks along it.

Between nodes, a batch is a float32 matrix with one row per sample. A node's `shape` is that of one
sample, and an image is (height, width, channels), flattened in that order as in the program.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from mcutrain.program.graph import in_order

Matrix = NDArray[np.float32]
Shape = tuple[int, ...]

Gradients = Sequence[Matrix]
Backward = Callable[[Matrix], Gradients]
"""Takes the gradient of a node's results, which it may overwrite. It sets the gradients of the
node's parameters, and gives a separate array for each source, or none if no source needs one."""

NARROW = 8  # bits; the fastest kernels take bytes
MAX_WEIGHTS = 1_000_000  # about what the largest supported flash holds
MAX_VALUES = 2**18
"""In one node's results."""

# Rows predicted at once: enough to hide Python's cost, while an image's patches stay in the cache.
# Planes of a power of two samples would all map to the same few cache sets.
_TABLE_ROWS, _IMAGE_ROWS = 4096, 120


class Parameter:
    """Numbers to learn. The optimiser replaces both arrays, so write the gradient in place.

    The optimiser keeps the values within `limits`, and the zeros of a `sparse` parameter at 0.
    """

    def __init__(
        self,
        values: ArrayLike,
        decays: bool = True,
        limits: tuple[Matrix, Matrix] | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.values: Matrix = np.array(values, dtype, order="C")
        self.gradient: Matrix = np.zeros_like(self.values)
        self.decays, self.limits = decays, limits
        self.sparse = False

    def prune_pairs(self, share: float) -> None:
        """Zero the weakest `share` of each row's neighbouring pairs of weights, for good.

        A Cortex-M0+ kernel multiplies two weights at once, and skips a pair of zeros.
        """
        squares = np.square(self.values[:, : self.values.shape[1] // 2 * 2])
        strengths = squares[:, 0::2] + squares[:, 1::2]
        weakest = 2 * strengths.argsort(axis=1)[:, : round(share * strengths.shape[1])]
        np.put_along_axis(self.values, np.hstack([weakest, weakest + 1]), 0, axis=1)
        self.sparse = True


@dataclass(frozen=True, eq=False)
class TrainingRun:
    """What a node is given in training only: random numbers, and each dropout's long mask."""

    rng: np.random.Generator
    masks: dict["Node", Matrix] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Node:
    """One operation on the results of its `sources`. It never changes; `replace` makes another.

    `bits` and `per_tensor` are the precision wanted of its weights, or else of its results: so
    many bits, with one scale for all channels or one for each. Nothing in this package reads them.
    """

    bits: int = field(default=NARROW, kw_only=True)
    per_tensor: bool = field(default=False, kw_only=True)

    @property
    def sources(self) -> tuple["Node", ...]:
        """The nodes whose results it takes."""
        return ()

    def on(self, sources: Sequence["Node"]) -> Self:
        """The same operation, with the same parameters, on other sources."""
        return self

    @cached_property
    def shape(self) -> Shape:
        """The shape of one sample's results."""
        return self.sources[0].shape

    @property
    def size(self) -> int:
        """The number of results for one sample."""
        return math.prod(self.shape)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """What the node learns. No other node of a graph may have the same."""
        return ()

    @cached_property
    def needs_gradient(self) -> bool:
        """Whether its results depend on anything that is learnt."""
        return bool(self.parameters) or _passes_back(self)

    def forward(
        self, operands: Sequence[Matrix], run: TrainingRun | None
    ) -> tuple[Matrix, Backward]:
        """The results for the sources' `operands`, which stay unchanged, and the way back."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Input(Node):
    """The rows that a graph is given."""

    sample_shape: Shape

    @cached_property
    def shape(self) -> Shape:
        return tuple(self.sample_shape)


@dataclass(frozen=True, eq=False)
class Unary(Node):
    """A node with one source."""

    source: Node

    @property
    def sources(self) -> tuple[Node, ...]:
        return (self.source,)

    def on(self, sources: Sequence[Node]) -> Self:
        return replace(self, source=sources[0])


@dataclass(frozen=True, eq=False)
class Merge(Node):
    """A node where branches meet."""

    parts: tuple[Node, ...]

    @property
    def sources(self) -> tuple[Node, ...]:
        return self.parts

    def on(self, sources: Sequence[Node]) -> Self:
        return replace(self, parts=tuple(sources))


class Graph:
    """All that `output` is made from: one `input`, and `nodes` with their sources first."""

    def __init__(self, output: Node) -> None:
        ordered = in_order([output])
        (self.input,) = (node for node in ordered if isinstance(node, Input))
        self.output = output
        self.nodes = tuple(node for node in ordered if node is not self.input)
        self.parameters = [parameter for node in self.nodes for parameter in node.parameters]
        last_reader = {source: node for node in self.nodes for source in node.sources}
        self._steps = [
            (node, node.sources, [it for it in set(node.sources) if last_reader[it] is node])
            for node in self.nodes
        ]
        self._steps_back = [
            (place, node, list(enumerate(node.sources)) if _passes_back(node) else [])
            for place, node in enumerate(self.nodes)
            if node.needs_gradient
        ][::-1]

    def forward(
        self, inputs: Matrix, run: TrainingRun | None = None
    ) -> tuple[Matrix, list[Backward]]:
        """The outputs for one batch and, in training, the tape that `backward` follows."""
        results: dict[Node, Matrix] = {self.input: inputs}
        tape = []
        for node, sources, spent in self._steps:
            operands = []
            for source in sources:  # a comprehension's call shows in a small network's time
                operands.append(results[source])
            for source in spent:
                del results[source]
            results[node], backward = node.forward(operands, run)
            if run is not None:
                tape.append(backward)
        return results[self.output], tape

    def backward(self, tape: list[Backward], gradient: Matrix) -> None:
        """Set each parameter's gradient from that of the outputs, which may be overwritten."""
        gradients = {self.output: gradient}
        for place, node, sources in self._steps_back:
            shares = tape[place](gradients.pop(node))
            for index, source in sources:
                if source in gradients:
                    gradients[source] += shares[index]
                else:
                    gradients[source] = shares[index]

    def predict(self, inputs: Matrix) -> Matrix:
        """The outputs for any number of rows."""
        has_images = any(len(node.shape) == 3 for node in self.nodes)
        length = _IMAGE_ROWS if has_images else _TABLE_ROWS
        starts = range(0, len(inputs), length)
        return np.concatenate([self.forward(inputs[at : at + length])[0] for at in starts])

    def rewritten(self, rule: Callable[[Node, Node], Node]) -> "Graph":
        """A graph with `rule(node, original)` in each node's place. Parameters are shared.

        The rule's `node` is the original on sources that have been rewritten already.
        """
        made: dict[Node, Node] = {self.input: self.input}
        for node in self.nodes:
            made[node] = rule(node.on([made[source] for source in node.sources]), node)
        return Graph(made[self.output])


def _passes_back(node: Node) -> bool:
    return any(source.needs_gradient for source in node.sources)
