"""A file that is not all int8 as a float graph, which is then calibrated as any other import.

That takes in float and float16 files, those whose weights alone are quantised, the uint8 files of
TensorFlow 1, and those with 16-bit activations.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import tflite

from mcutrain.errors import McutrainError
from mcutrain.importers import tensors
from mcutrain.importers.tensors import (
    KNOWN_FUNCTIONS,
    Entry,
    Function,
    Reduction,
    UnsupportedError,
)
from mcutrain.importers.tflite import geometry
from mcutrain.importers.tflite.file import Operator, Subgraph, Tensor, damaged
from mcutrain.importers.tflite.movement import MOVES, PADDING, Array
from mcutrain.importers.tflite.walk import Walk
from mcutrain.importers.traced import TracedModel
from mcutrain.model.model import Task
from mcutrain.nn.convolution import Window
from mcutrain.nn.graph import MAX_VALUES, Graph
from mcutrain.program.operations import Floats

Traced = tensors.Tensor

_erf = np.vectorize(math.erf)
_FUNCTIONS: dict[str, Function] = {
    "RELU": KNOWN_FUNCTIONS["relu"],
    "RELU6": lambda x: x.clip(0, 6),
    "RELU_0_TO_1": lambda x: x.clip(0, 1),
    "RELU_N1_TO_1": lambda x: x.clip(-1, 1),
    "LOGISTIC": KNOWN_FUNCTIONS["logistic"],
    "TANH": np.tanh,
    "ELU": lambda x: np.where(x < 0, np.expm1(np.minimum(x, 0)), x),
    "GELU": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "HARD_SWISH": lambda x: x * (x + 3).clip(0, 6) / 6,
    "ABS": np.abs,
}
_Fused = tflite.ActivationFunctionType
_FUSED = {
    _Fused.RELU: "RELU",
    _Fused.RELU6: "RELU6",
    _Fused.RELU_N1_TO_1: "RELU_N1_TO_1",
    _Fused.TANH: "TANH",
}
_REDUCTIONS: dict[str, Reduction] = {"MEAN": "mean", "SUM": "sum", "REDUCE_MAX": "max"}
_UNCHANGED = ("QUANTIZE", "DEQUANTIZE", "FAKE_QUANT")
_DECISIONS = ("SOFTMAX", "LOG_SOFTMAX", "ARG_MAX")
_AFTER_A_DECISION = (*_UNCHANGED, "ARG_MAX", "RESHAPE", "SQUEEZE", "EXPAND_DIMS")


def trace_tflite(name: str, graph: Subgraph, float_inputs: bool) -> TracedModel:
    """The model up to its first output. A quantised input takes its integers, unless told not to.

    With no TensorFlow at hand, the float graph itself serves as the original.
    """
    (source,) = graph.inputs
    if not 0 < source.size <= MAX_VALUES:
        raise McutrainError(f"{name} must have from 1 to {MAX_VALUES:,} inputs.")
    tracer = _Tracer(name)
    entry = Traced.after(Entry((source.size,)), source.shape)
    if _is_quantised(source) and not float_inputs:
        entry = entry.scaled(shift=-source.zero_point).scaled(source.scale)
    tracer.activations[source] = entry
    tracer.run(graph, dict.fromkeys(_KINDS, tracer.step))
    if not graph.outputs or graph.outputs[0] not in tracer.activations:
        raise damaged(name)
    outputs = tracer.activations[graph.outputs[0]]
    shape = geometry.sample_shape(source.shape)
    decision = tracer.decided.get(graph.outputs[0])
    task: Task | None = "classify" if decision else None
    return TracedModel(
        name,
        "TFLite",
        outputs,
        shape,
        Graph(outputs).predict,
        task,
        has_softmax=decision in ("SOFTMAX", "LOG_SOFTMAX"),
        replaces_outputs=decision in (None, "SOFTMAX"),
    )


def _is_quantised(tensor: Tensor) -> bool:
    return "int" in tensor.type and len(tensor.scales) > 0


class _Tracer(Walk[Traced]):
    """A tensor in `decided` comes after the final softmax, and holds the scores before it.
    It maps to the kind of that last step."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.decided: dict[Tensor, str] = {}

    def step(self, operator: Operator) -> None:
        """Trace one operator."""
        given = [each for each in operator.inputs if each]
        if all(map(self.is_constant, given)) and operator.kind in _UNCHANGED:
            self.define(operator.outputs[0], self._reals(given[0]))
            return
        if decisions := [self.decided[each] for each in given if each in self.decided]:
            if operator.kind not in _AFTER_A_DECISION:
                raise UnsupportedError("only the choice of a class can follow a softmax")
            self.activations[operator.outputs[0]] = self.activations[operator.input(0)]
            is_choice = operator.kind in _DECISIONS
            self.decided[operator.outputs[0]] = operator.kind if is_choice else decisions[0]
            return
        results = _KINDS[operator.kind](self, operator)
        if operator.kind in _DECISIONS:
            self.decided[operator.outputs[0]] = operator.kind
            self.activations[operator.outputs[0]] = results[0]
            return
        for tensor, result in zip(operator.outputs, results, strict=True):
            shaped = result.moved(partial(np.reshape, shape=tensor.shape))
            self.activations[tensor] = _activated(operator, shaped)
            self.activations[tensor].check_depth()

    def _reals(self, tensor: Tensor) -> Floats:
        """The real numbers that a constant stands for."""
        numbers = self.constant(tensor)
        reals = numbers.astype(np.float64)
        if _is_quantised(tensor) and numbers.dtype.kind != "f":
            # Some converters leave a bias the axis of its depthwise layer's weights.
            along = [-1] + [1] * max(reals.ndim - tensor.axis - 1, 0)
            reals = (reals - tensor.zero_points.reshape(along)) * tensor.scales.reshape(along)
        if not np.isfinite(reals).all():
            raise ValueError("a weight is NaN or infinite")
        return reals.reshape(tensor.shape)

    def _source(self, operator: Operator, place: int = 0) -> Traced:
        if self.is_constant(tensor := operator.input(place)):
            self.constant(tensor)  # a tensor that nothing wrote means a damaged file
            raise UnsupportedError("it works on a constant")
        return self.activations[tensor]

    def _bias(self, operator: Operator) -> Floats:
        bias = operator.optional_input(2)
        return self._reals(bias).ravel() if bias else np.zeros(1)

    def _convolution(self, operator: Operator) -> list[Traced]:
        filters, _ = geometry.filters(operator, self._reals(operator.input(1)))
        window = geometry.sliding(operator, filters.shape[1:3])
        sums = _image(self._source(operator)).convolved(filters, window.stride, window.padding)
        return [sums.scaled(shift=self._bias(operator))]

    def _dense(self, operator: Operator) -> list[Traced]:
        weights, source = self._reals(operator.input(1)), self._source(operator)
        if operator.options.get("WeightsFormat") or operator.options.get("AdjX"):
            raise UnsupportedError("its operands are rearranged")
        if operator.kind == "BATCH_MATMUL":
            weights = weights.reshape(weights.shape[-2:])
            weights = weights if operator.options.get("AdjY") else weights.T
        rows = source.moved(lambda array: array.reshape(-1, weights.shape[1]))
        return [rows.weighted(weights, self._bias(operator))]

    def _pool(self, operator: Operator) -> list[Traced]:
        slide, image = geometry.pool_sliding(operator), _image(self._source(operator))
        window = Window(slide.window, slide.stride, slide.padding)
        return [image.pooled("max" if operator.kind == "MAX_POOL_2D" else "mean", window)]

    def _reduction(self, operator: Operator) -> list[Traced]:
        source, axes = self._source(operator), self.constant(operator.input(1))
        return [source.reduced(_REDUCTIONS[operator.kind], axes)]

    def _arithmetic(self, operator: Operator) -> list[Traced]:
        left, right = (
            self._reals(each) if self.is_constant(each) else self.activations[each]
            for each in (operator.input(0), operator.input(1))
        )
        if operator.kind == "SUB":
            right = right.scaled(-1) if isinstance(right, Traced) else -right
        elif operator.kind == "DIV":
            if isinstance(right, Traced) or not right.all():
                raise UnsupportedError("it divides by something that may be 0")
            right = 1 / right
        is_sum = operator.kind in ("ADD", "SUB")
        if not isinstance(left, Traced):
            left, right = right, left
        if not isinstance(left, Traced):
            raise UnsupportedError("it works on a constant")
        if isinstance(right, Traced):
            return [left.plus(right) if is_sum else left.times(right)]
        return [left.scaled(shift=right) if is_sum else left.scaled(right)]

    def _function(self, operator: Operator) -> list[Traced]:
        return [self._source(operator).activated(_FUNCTIONS[operator.kind])]

    def _leaky_relu(self, operator: Operator) -> list[Traced]:
        source, slopes = self._source(operator), np.array(operator.options.get("Alpha", 0.0))
        if operator.kind == "PRELU":
            slopes = self._reals(operator.input(1))
        return [source.leaky(slopes)]

    def _bound(self, operator: Operator) -> list[Traced]:
        place = 1 if self.is_constant(operator.input(0)) else 0
        bound = self._reals(operator.input(1 - place))
        source = self._source(operator, place).scaled(shift=-bound)
        sign = 1 if operator.kind == "MAXIMUM" else -1
        return [source.scaled(sign).activated(_FUNCTIONS["RELU"]).scaled(sign, bound)]

    def _move(self, operator: Operator) -> list[Traced]:
        sources, results = self.moved(operator)
        fill = operator.optional_input(2) if operator.kind == "PADV2" else None
        if any(map(self.is_constant, sources)) or (fill and self._reals(fill).any()):
            raise UnsupportedError("it mixes constants in among the values")
        joined = Traced.joined([self.activations[each] for each in sources])
        return [joined.moved(partial(_taken, indices)) for indices in results]

    def _decision(self, operator: Operator) -> list[Traced]:
        scores = self._source(operator)
        if scores.size < 2 or scores.size != max(scores.shape):
            raise UnsupportedError("it does not run over the classes of one sample")
        return [scores.flat().scaled(operator.options.get("Beta", 1.0))]

    def _variable(self, operator: Operator) -> list[Traced]:
        raise UnsupportedError("a model that keeps state must be converted to int8")


_KINDS: dict[str, Callable[[_Tracer, Operator], list[Traced]]] = {
    **dict.fromkeys(MOVES, _Tracer._move),
    **dict.fromkeys(_FUNCTIONS, _Tracer._function),
    **dict.fromkeys(_DECISIONS, _Tracer._decision),
    **dict.fromkeys(_UNCHANGED, lambda tracer, operator: [tracer._source(operator)]),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), _Tracer._convolution),
    **dict.fromkeys(("FULLY_CONNECTED", "BATCH_MATMUL"), _Tracer._dense),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), _Tracer._pool),
    **dict.fromkeys(_REDUCTIONS, _Tracer._reduction),
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV"), _Tracer._arithmetic),
    **dict.fromkeys(("LEAKY_RELU", "PRELU"), _Tracer._leaky_relu),
    **dict.fromkeys(("MAXIMUM", "MINIMUM"), _Tracer._bound),
    **dict.fromkeys(("CALL_ONCE", "VAR_HANDLE"), _Tracer._variable),
}


def _image(tensor: Traced) -> Traced:
    return tensor.moved(lambda array: array[0])


def _taken(indices: Array, array: Array) -> Array:
    return np.where(indices == PADDING, 0, array[indices])


def _activated(operator: Operator, result: Traced) -> Traced:
    """An operator's results after its fused activation.

    The converter drops a ReLU where a quantised output's range, which starts at 0, does its work.
    """
    if "FusedActivationFunction" not in operator.options:
        return result
    fused, output = operator.options["FusedActivationFunction"], operator.outputs[0]
    if _is_quantised(output) and "POOL" not in operator.kind and operator.kind not in MOVES:
        limits = np.iinfo(output.type)
        if output.zero_point == limits.min:
            cap = float(output.scale) * (limits.max - limits.min)
            cap = min(cap, 6) if fused == _Fused.RELU6 else cap
            return result.activated(lambda x: x.clip(0, cap))
    if fused == _Fused.NONE:
        return result
    if fused not in _FUSED:
        raise UnsupportedError("its fused activation is neither a ReLU nor a tanh")
    return result.activated(_FUNCTIONS[_FUSED[fused]])
