"""The walk over a file's operators that the exact and the float import share."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Generic, TypeVar

import numpy as np

from mcutrain.errors import McutrainError
from mcutrain.importers.tensors import UnsupportedError
from mcutrain.importers.tflite.file import Operator, Subgraph, Tensor, damaged
from mcutrain.importers.tflite.movement import MOVES, Array, moved_inputs
from mcutrain.importers.tflite.names import refusal
from mcutrain.program.listing import MAX_ELEMENTS
from mcutrain.program.operations.value import MAX_SIZE, require

MAX_WEIGHTS = 4_000_000
"""More than a microcontroller's flash holds, and few enough for a model file."""

Activation = TypeVar("Activation")


class Walk(Generic[Activation]):
    """Keeps what each tensor has become: a constant array, or an activation of the subclass's."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.activations: dict[Tensor, Activation] = {}
        self._computed: dict[Tensor, Array] = {}

    def is_constant(self, tensor: Tensor) -> bool:
        """Whether a tensor is known before the model runs."""
        return tensor not in self.activations

    def constant(self, tensor: Tensor) -> Array:
        """The numbers of a tensor that must not depend on the input."""
        if tensor in self.activations:
            raise UnsupportedError("its weights or its settings change with the input")
        if tensor.is_sparse:
            raise UnsupportedError("its weights are stored sparsely. Convert it without that")
        data = self._computed.get(tensor, tensor.data)
        if data is None:
            raise ValueError("a tensor is read before it is written")
        return data

    def define(self, tensor: Tensor, data: Array) -> None:
        """Make a tensor a constant."""
        self._computed[tensor] = data.reshape(tensor.shape)

    def run(self, graph: Subgraph, layers: Mapping[str, Callable[[Operator], None]]) -> None:
        """Give each operator to its function in `layers`, or else work it out as a constant."""
        for operator in graph.operators:
            with self.errors_of(operator):
                if not self._fold(operator):
                    if operator.is_custom or operator.kind not in layers:
                        raise UnsupportedError
                    layers[operator.kind](operator)

    @contextmanager
    def errors_of(self, operator: Operator) -> Iterator[None]:
        """Name the layer in a refusal. Shapes or options that make no sense mean a damaged file."""
        try:
            with np.errstate(all="ignore"):
                yield
        except McutrainError as error:
            raise refusal(self.name, operator, str(error)) from error
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            raise damaged(self.name) from error

    def _fold(self, operator: Operator) -> bool:
        """Keras works out the shape for a Flatten or a Reshape at run time."""
        if operator.kind == "SHAPE":
            self.define(operator.outputs[0], np.array(operator.input(0).shape))
            return True
        tensors = [each for each in operator.inputs if each]
        if not tensors or not all(map(self.is_constant, tensors)):
            return False
        if operator.kind == "REDUCE_PROD":
            self.define(operator.outputs[0], np.prod(self.constant(tensors[0]), keepdims=True))
            return True
        if operator.kind not in MOVES or operator.kind in ("PAD", "PADV2"):
            return False
        results = MOVES[operator.kind](operator, list(map(self.constant, tensors)))
        for tensor, result in zip(operator.outputs, results, strict=True):
            self.define(tensor, result)
        return True

    def moved(self, operator: Operator) -> tuple[list[Tensor], list[Array]]:
        """The tensors that an operator moves, and for each output the indices of its elements
        among theirs, laid end to end."""
        places, arrays, start = moved_inputs(operator), [], 0
        for place, tensor in enumerate(each for each in operator.inputs if each):
            if place in places:
                arrays.append(np.arange(start, start + tensor.size).reshape(tensor.shape))
                start += tensor.size
                require(start <= 2 * MAX_SIZE, "its inputs are too large")
            else:
                arrays.append(self.constant(tensor))
        results = MOVES[operator.kind](operator, arrays)
        shapes = (tensor.shape for tensor in operator.outputs)
        indices = [each.reshape(shape) for each, shape in zip(results, shapes, strict=True)]
        return [operator.input(place) for place in places], indices


def check_size(name: str, subgraphs: list[Subgraph]) -> None:
    """Refuse a model that is too large, before any of it is built."""
    operators = [operator for graph in subgraphs for operator in graph.operators]
    inputs = [tensor for each in operators for tensor in each.inputs if tensor]
    outputs = [tensor for each in operators for tensor in each.outputs] + [*subgraphs[0].inputs]
    weights = sum(tensor.size for tensor in inputs if tensor.data is not None)
    too_large = f"{name} is too large for a microcontroller:"
    require(
        weights <= MAX_WEIGHTS, f"{too_large} it has {weights:,} weights, over {MAX_WEIGHTS:,}."
    )
    widest = max((each.size for each in inputs + outputs if each.data is None), default=0)
    require(widest <= MAX_SIZE, f"{too_large} a layer gives {widest:,} values, over {MAX_SIZE:,}.")
    # A layer is two values in a program: its sums, and then its results.
    total, most = sum(tensor.size for tensor in outputs), MAX_ELEMENTS // 3
    require(total <= most, f"{too_large} its layers give {total:,} values, over {most:,}.")
