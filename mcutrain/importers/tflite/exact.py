"""A quantised file as a program that gives TFLite Micro's outputs, bit for bit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcutrain.errors import McutrainError
from mcutrain.importers.tensors import UnsupportedError
from mcutrain.importers.tflite import layers
from mcutrain.importers.tflite.curves import CURVES
from mcutrain.importers.tflite.file import Operator, Subgraph, Tensor, damaged
from mcutrain.importers.tflite.layers import RANGES, Held, take, unsigned_offset
from mcutrain.importers.tflite.movement import MOVES, PADDING, Array, margins
from mcutrain.importers.tflite.names import layer_name
from mcutrain.importers.tflite.variables import Variables
from mcutrain.importers.tflite.walk import Walk
from mcutrain.program.graph import Program
from mcutrain.program.operations import (
    Add,
    Constant,
    Conv,
    Input,
    Join,
    Lookup,
    Requantise,
    Rescale,
    Softmax,
    Value,
)

_BOOKKEEPING = ("int32", "int64", "resource")  # shapes, axes and variables' handles
_NO_MARGINS = np.zeros((2, 2), np.int64)


@dataclass(frozen=True, eq=False)
class Exact:
    """`input` and `outputs` are the quantised tensors at the program's ends."""

    program: Program
    input: Tensor
    outputs: tuple[Tensor, ...]
    takes_floats: bool
    ends_in_softmax: bool


def is_int8(graph: Subgraph) -> bool:
    """Whether all arithmetic is on int8. Floats and uint8 may be converted at the two ends."""
    if not any(tensor.type == "int8" for each in graph.operators for tensor in each.outputs):
        return False
    for operator in graph.operators:
        tensors = [each for each in (*operator.inputs, *operator.outputs) if each]
        others = {each for each in tensors if each.type not in ("int8", "int4", *_BOOKKEEPING)}
        if operator.kind in ("QUANTIZE", "DEQUANTIZE"):
            ends = (*graph.inputs, *graph.outputs)
            others -= {each for each in ends if each.type in ("float32", "uint8")}
        if others and operator.kind in _KINDS:
            return False
    return True


def lower_exactly(name: str, subgraphs: list[Subgraph]) -> Exact:
    """With variables, `push` is one call of the interpreter, and `run` is its first call."""
    first = _Lowering(name, subgraphs, streams=False)
    stream = None
    if first.variables.are_used:
        later = _Lowering(name, subgraphs, streams=True)
        if later.variables.change_size:
            raise damaged(name)
        stream = later.variables.stream(later.output)
    program = Program(first.scaled, first.output, stream)
    tensors = tuple(each.tensor for each in first.outputs)
    takes_floats = subgraphs[0].inputs[0].type == "float32"
    return Exact(program, first.input, tensors, takes_floats, isinstance(first.output, Softmax))


class _Lowering(Walk[Held]):
    """One walk from the input to the outputs."""

    def __init__(self, name: str, subgraphs: list[Subgraph], streams: bool) -> None:
        super().__init__(name)
        self._subgraphs, graph = subgraphs, subgraphs[0]
        self.variables = Variables(streams)
        self._before_padding: dict[Tensor, tuple[Held, Array]] = {}
        self._is_set_up = False
        self.input = self._quantised_input(graph)
        least, most = RANGES[self.input.type]
        self.scaled = Rescale(Input(self.input.size), least, most, missing=self.input.zero_point)
        self.activations[graph.inputs[0]] = Held(self.input, self.scaled, 0)
        self._layers = {kind: self._labelling(method) for kind, method in _KINDS.items()}
        self.run(graph, self._layers)
        if not graph.outputs or not all(each in self.activations for each in graph.outputs):
            raise damaged(name)
        self.outputs = [self.activations[each] for each in graph.outputs]
        parts = [_as_stored(each) for each in self.outputs]
        self.output = parts[0] if len(parts) == 1 else Join(parts)

    def _quantised_input(self, graph: Subgraph) -> Tensor:
        tensor = graph.inputs[0]
        if tensor.type == "float32":
            readers = [each for each in graph.operators if tensor in each.inputs]
            if len(readers) != 1 or readers[0].kind != "QUANTIZE" or not readers[0].outputs:
                raise McutrainError(
                    f"{self.name} cannot be imported: it reads its input as floats."
                )
            tensor = readers[0].outputs[0]
        if tensor.type not in RANGES:
            raise McutrainError(f"{self.name} cannot be imported: its input is {tensor.type}.")
        if not _has_one_scale(tensor) or not tensor.size:
            raise damaged(self.name)
        return tensor

    def _labelling(self, method: "_Method") -> Callable[[Operator], None]:
        def lower(operator: Operator) -> None:
            for tensor in operator.outputs:
                if tensor.type in RANGES and not _has_one_scale(tensor):
                    raise UnsupportedError("its output has no scale")
            results = method(self, operator)
            if results is None:
                return
            held = [results] if isinstance(results, Held) else results
            for tensor, each in zip(operator.outputs, held, strict=True):
                if each.value.size != tensor.size:
                    raise ValueError("an output has another size than the file says")
                self.activations[tensor] = each
                if not each.value.label and each.value is not self.scaled:
                    each.value.labelled(layer_name(operator) or operator.kind.lower())

        return lower

    def _held(self, tensor: Tensor) -> Held:
        """An activation, or a constant in its place."""
        if tensor in self.activations:
            return self.activations[tensor]
        if tensor.type not in RANGES or not _has_one_scale(tensor):
            raise UnsupportedError(f"it computes in {tensor.type}")
        offset = unsigned_offset(tensor)
        return Held(tensor, Constant(self.constant(tensor).ravel().astype(int) + offset), offset)

    def _source(self, operator: Operator) -> Held:
        return self._held(operator.input(0))

    def _weights_and_bias(self, operator: Operator) -> tuple[Array, Array]:
        stored, bias = operator.input(1), operator.optional_input(2)
        weights = self.constant(stored)
        if not len(stored.scales) or not (np.isfinite(stored.scales) & (stored.scales >= 0)).all():
            raise ValueError("weights lack a scale")
        return weights, self.constant(bias).astype(np.int64) if bias else np.zeros(1, np.int64)

    def _convolution(self, operator: Operator) -> Held:
        unpadded = self._before_padding.get(operator.input(0))
        source, added = unpadded or (self._source(operator), _NO_MARGINS)
        return layers.convolution(operator, source, *self._weights_and_bias(operator), added)

    def _dense(self, operator: Operator) -> Held:
        return layers.dense(operator, self._source(operator), *self._weights_and_bias(operator))

    def _pair(self, operator: Operator) -> Held:
        return _PAIRS[operator.kind](operator, [self._held(operator.input(i)) for i in (0, 1)])

    def _single(self, operator: Operator) -> Held:
        return _SINGLES[operator.kind](operator, self._source(operator))

    def _reduction(self, operator: Operator) -> Held:
        return layers.reduction(operator, self._source(operator), self.constant(operator.input(1)))

    def _quantise(self, operator: Operator) -> Held:
        """Quantising a float input, and its reverse at an output, is left to the caller."""
        if "float32" in (operator.input(0).type, operator.outputs[0].type):
            return self.activations[operator.input(0)]
        return layers.curve(operator, self._source(operator))

    def _move(self, operator: Operator) -> list[Held]:
        tensors, results = self.moved(operator)
        sources = [self._held(tensor) for tensor in tensors if tensor.size]
        # The first part may be a variable, whose offset is fixed. Only the input is held signed.
        offset = next(
            (each for each in sources if each.value is not self.scaled), sources[0]
        ).offset
        parts = [source.with_offset(offset) for source in sources]
        if (results[0] == PADDING).any():
            parts.append(Constant(self._padding_value(operator) + offset))
        joined = parts[0] if len(parts) == 1 else Join(parts)
        values = [take(joined, indices % joined.size) for indices in results]
        return [Held(*pair, offset) for pair in zip(operator.outputs, values, strict=True)]

    def _padding_value(self, operator: Operator) -> int:
        given = operator.optional_input(2)
        return int(self.constant(given).item()) if given else operator.outputs[0].zero_point

    def _pad(self, operator: Operator) -> Held | list[Held]:
        """Padding about an image goes into the next convolution, or else is one by itself."""
        source, result = self._source(operator), operator.outputs[0]
        added = margins(operator, self.constant(operator.input(1)))
        if len(added) != 4 or added[[0, 3]].any() or result.shape[0] != 1:
            return self._move(operator)
        fill, channels = self._padding_value(operator), result.shape[3]
        unpadded = Held(operator.input(0), source.value, source.offset)
        quantised = {(each.scale, each.zero_point) for each in (unpadded.tensor, result)}
        if quantised == {(result.scale, fill)}:
            self._before_padding[result] = unpadded, added[1:3]
        ones, shape = np.ones((channels, 1, 1, 1)), unpadded.tensor.shape[1:3]
        padding, fill = added[1:3].T.ravel().tolist(), fill + source.offset
        value = Conv(source.value, ones, 0, shape, (1, 1), padding, channels, fill)
        return Held(result, value, source.offset)

    def _call_once(self, operator: Operator) -> None:
        if self._is_set_up:
            raise ValueError("the variables are set up twice")
        self._is_set_up = True
        for each in self._subgraphs[operator.options["InitSubgraphIndex"]].operators:
            if each.kind == "VAR_HANDLE":
                self._handle(each)
            elif each.kind == "ASSIGN_VARIABLE":
                self.variables.set_up(each.input(0), self.constant(each.input(1)))
            else:
                raise UnsupportedError("it computes the first values of the variables")

    def _handle(self, operator: Operator) -> None:
        name = operator.options.get("Container"), operator.options.get("SharedName")
        self.variables.name(operator.outputs[0], name)

    def _read(self, operator: Operator) -> Held:
        return self.variables.read(operator.input(0), operator.outputs[0])

    def _assign(self, operator: Operator) -> None:
        self.variables.assign(operator.input(0), self._held(operator.input(1)))


_Method = Callable[[_Lowering, Operator], Held | list[Held] | None]
_PAIRS = {
    "ADD": layers.add,
    "SUB": layers.add,
    "MUL": layers.multiply,
    "PRELU": layers.prelu,
    "MAXIMUM": layers.extreme,
    "MINIMUM": layers.extreme,
}
_SINGLES = {
    **dict.fromkeys(CURVES, layers.curve),
    "AVERAGE_POOL_2D": layers.pool,
    "MAX_POOL_2D": layers.pool,
    "SOFTMAX": layers.softmax,
}
_KINDS: dict[str, _Method] = {
    **dict.fromkeys(MOVES, _Lowering._move),
    **dict.fromkeys(_PAIRS, _Lowering._pair),
    **dict.fromkeys(_SINGLES, _Lowering._single),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), _Lowering._convolution),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), _Lowering._reduction),
    **dict.fromkeys(("QUANTIZE", "DEQUANTIZE"), _Lowering._quantise),
    **dict.fromkeys(("PAD", "PADV2"), _Lowering._pad),
    "FULLY_CONNECTED": _Lowering._dense,
    "CALL_ONCE": _Lowering._call_once,
    "VAR_HANDLE": _Lowering._handle,
    "READ_VARIABLE": _Lowering._read,
    "ASSIGN_VARIABLE": _Lowering._assign,
}


def _has_one_scale(tensor: Tensor) -> bool:
    if len(tensor.scales) != 1 or not 0 < tensor.scale < np.inf:
        return False
    least, most = RANGES[tensor.type]
    return least <= tensor.zero_point <= most


def _as_stored(held: Held) -> Value:
    """An output's own integers. Its last step gives them at no cost, if it can."""
    value, offset = held.value, held.offset
    if offset and isinstance(value, Requantise | Add):
        ends = {"low": value.low - offset, "high": value.high - offset}
        return value.replace(zero_point=value.zero_point - offset, **ends)
    if offset and isinstance(value, Softmax):
        return value.replace(zero_point=value.zero_point - offset)
    if offset and isinstance(value, Lookup):
        return value.replace(table=value.table - offset)
    return held.with_offset(0)
