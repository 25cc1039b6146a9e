"""A traced graph as one that lowers well: views folded into weights, and sums narrowed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mcutrain.importers.tensors import Entry, Tensor, checked, operands
from mcutrain.nn.activations import Activation, Identity, Relu
from mcutrain.nn.branches import Add, Concatenate, Multiply, View
from mcutrain.nn.convolution import Conv, Pool
from mcutrain.nn.graph import MAX_WEIGHTS, Graph, Node, Parameter, Shape
from mcutrain.nn.layers import Dense, Weighted
from mcutrain.program.operations import Floats
from mcutrain.quantise.tensor import shared_by_channel

Enter = Callable[[Tensor], Tensor]
"""Restates a tensor of the model's own inputs as one of the scaled inputs."""


def folded(outputs: Tensor, enter: Enter, per_tensor: bool) -> Graph:
    """The graph that gives `outputs`. With `per_tensor`, they can be compared as integers."""
    outputs = outputs.flat()
    if isinstance(outputs.source, Entry) or (per_tensor and not isinstance(outputs.source, Dense)):
        checked(outputs.shape * 2, MAX_WEIGHTS)
        outputs = outputs.weighted(np.eye(outputs.size))
    last = _Folder(outputs, enter).giving(outputs)
    return Graph(replace(last, per_tensor=per_tensor))


class _Folder:
    """Works back from the outputs. Each traced node is made once, however many others read it."""

    def __init__(self, outputs: Tensor, enter: Enter) -> None:
        self._enter = enter
        nodes = Graph(outputs).nodes
        self._readers = Counter(tensor.source for node in nodes for tensor in operands(node))
        self._absorbed: dict[Node, tuple[Floats, Floats]] = {}
        self._made: dict[Node, Node] = {}
        self._narrowings: dict[Node, Node] = {}

    def giving(self, tensor: Tensor, shape: Shape | None = None) -> Node:
        """A node whose results are the tensor's elements in order, in `shape` if that matters."""
        tensor = self._restated(tensor.flat())
        layer = tensor.source
        if self._is_lone_dense(layer) and shape in (None, tensor.shape):
            weights = layer.parameters[0].values[tensor.index] * tensor.gain[:, None]
            return self._dense(layer, weights, tensor.shift)
        node = self._results(layer)
        if tensor.is_in_order and tensor.is_unscaled and shape in (None, node.shape):
            return node
        wanted = shape or _fewest_channels(tensor, node)
        view = View(self._narrowed(node), tensor.index, tensor.gain, tensor.shift)
        return view.moved(lambda array: array.reshape(wanted))

    def _restated(self, tensor: Tensor) -> Tensor:
        """The tensor in terms of what `_results` makes of its source.

        A convolution, or a dense layer with several readers, absorbs the gain and the shift with
        which its first reader sees each channel. That is where its bias and its batch
        normalisation are, so the others mostly see it as it then is.
        """
        layer = tensor.source
        if isinstance(layer, Entry):
            return self._enter(tensor)
        if not isinstance(layer, Weighted) or self._is_lone_dense(layer):
            return tensor
        channel = tensor.index % layer.shape[-1]
        if layer not in self._absorbed:
            gain, shift = np.ones(layer.shape[-1]), np.zeros(layer.shape[-1])
            varies = tensor.gain != 0
            gain[channel[varies]], shift[channel[varies]] = (
                tensor.gain[varies],
                tensor.shift[varies],
            )
            self._absorbed[layer] = gain, shift
        gain, shift = self._absorbed[layer]
        ratio = tensor.gain / gain[channel]
        return replace(tensor, gain=ratio, shift=tensor.shift - ratio * shift[channel])

    def _is_lone_dense(self, node: Node) -> bool:
        return isinstance(node, Dense) and self._readers[node] <= 1

    def _results(self, node: Node) -> Node:
        if node not in self._made:
            self._made[node] = self._make(node)
        return self._made[node]

    def _make(self, node: Node) -> Node:
        tensors = operands(node)
        if isinstance(node, Weighted):
            gain, shift = self._absorbed.get(node, (np.ones(1), np.zeros(node.shape[-1])))
            weights = node.weights.values * gain[:, None]
            if not isinstance(node, Conv):
                return self._dense(node, weights, shift)
            node = replace(node, weights=Parameter(weights), bias=Parameter(shift, decays=False))
        match node:
            case Conv() | Pool():
                return node.on([self._narrowed(self.giving(tensors[0], tensors[0].shape))])
            case Activation():
                return _activated(self.giving(tensors[0]), node)
            case Concatenate():
                return node.on([self._narrowed(self.giving(each)) for each in tensors])
            case Add() | Multiply():
                first = self._operand(node, tensors[0], None)
                shape = first.shape if tensors[1].size == first.size else None
                return node.on([first, self._operand(node, tensors[1], shape)])
        return node  # the scaled inputs

    def _operand(self, node: Node, tensor: Tensor, shape: Shape | None) -> Node:
        """A sum takes wide sums as they are, unless another reader needs them narrowed anyway."""
        part = self.giving(tensor, shape)
        if isinstance(node, Add) and self._readers[tensor.source] <= 1:
            return part
        return self._narrowed(part)

    def _dense(self, layer: Node, weights: Floats, bias: Floats) -> Dense:
        """A layer of these weights on what `layer` reads, with that view folded into them."""
        tensor = self._restated(operands(layer)[0])
        before = tensor.source
        checked((before.size, len(weights)), 16 * MAX_WEIGHTS)
        columns = np.zeros((before.size, len(weights)))
        np.add.at(columns, tensor.index, (weights * tensor.gain).T)
        weights, bias = columns.T, bias + weights @ tensor.shift
        if isinstance(before, Dense) and self._is_lone_dense(before):
            earlier = before.weights.values
            # One layer for two may have up to twice their weights, since it saves a rounding too.
            if len(weights) * earlier.shape[1] <= 2 * (weights.size + earlier.size):
                return self._dense(before, weights @ earlier, bias)
        return Dense.of(self._narrowed(self._results(before)), weights, bias)

    def _narrowed(self, node: Node) -> Node:
        """The node's results, narrow enough to be weighed again."""
        if not isinstance(node, Weighted | Add | Multiply):
            return node
        return self._narrowings.setdefault(node, Identity(node))


def _fewest_channels(tensor: Tensor, node: Node) -> Shape:
    """The shape of `node` if the tensor only scales its channels, and otherwise one row."""
    if tensor.is_in_order:
        alike = [shared_by_channel(each, node.shape[-1]) for each in (tensor.gain, tensor.shift)]
        if all(each is not None for each in alike):
            return node.shape
    return tensor.shape


def _activated(node: Node, units: Activation) -> Node:
    """A ReLU moves ahead of a max pool: the results are the same, with one rounding less."""
    is_max_pool = isinstance(node, Pool) and node.kind == "max"
    if is_max_pool and isinstance(units, Relu) and isinstance(node.sources[0], Identity):
        return node.on([units.on(node.sources[0].sources)])
    return units.on([node])
