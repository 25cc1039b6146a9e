"""Tracing an ONNX graph, node by node.

Constants, rearrangements and functions of single elements are all worked out by the reference
evaluator, so that no exporter's way of spelling them needs a rule of its own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.errors import McutrainError, needs_extra, quoted
from mcutrain.importers.onnx.file import MAX_CONSTANTS
from mcutrain.importers.onnx.operators import LAYERS, Decision, after_decision
from mcutrain.importers.onnx.quantisers import QUANTISERS
from mcutrain.importers.tensors import (
    PROBES,
    Tensor,
    UnsupportedError,
    checked,
)
from mcutrain.importers.traced import brief
from mcutrain.nn.activations import Activation

with needs_extra("onnx"):
    import onnx
    from onnx.reference import ReferenceEvaluator

Array = NDArray[Any]

_ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Neg"}
_ELEMENTWISE = _ARITHMETIC | {
    *("Abs", "Celu", "Clip", "Elu", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu"),
    *("Max", "Min", "Mish", "Pow", "PRelu", "Relu", "Selu", "Sigmoid", "Softplus", "Softsign"),
    *("Swish", "Tanh", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Where"),
}
_MOVES = {
    *("ArrayFeatureExtractor", "Concat", "Flatten", "Gather", "Pad", "Reshape", "Slice"),
    *("Squeeze", "Transpose", "Unsqueeze", "Resize", "Expand", "DepthToSpace", "SpaceToDepth"),
}
_NOTHING = {"Cast", "CastLike", "Dropout", "Identity", "Sum"}
_ONLY_CONSTANT = {
    *("Constant", "ConstantOfShape", "Equal", "Reciprocal", "ReduceProd", "Shape"),
    *("Sqrt", "Log"),
}
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)


@dataclass(frozen=True, eq=False)
class _Elementwise:
    """A tensor that is one function of each element of `root`. `values` are those at `PROBES`."""

    root: Tensor
    values: Array


class Tracer:
    """`batch` is the number of samples that the graph was exported for, if that is fixed."""

    def __init__(self, model: onnx.ModelProto, inputs: dict[str, Tensor], batch: int) -> None:
        self._graph, self._batch = model.graph, batch
        self._opsets = {each.domain: each.version for each in model.opset_import}
        self._tensors: dict[str, Any] = {"": None, **inputs}
        self._curves: dict[str, _Elementwise] = {}
        self._room = 8 * MAX_CONSTANTS

    def trace(self, name: str) -> Tensor | Decision:
        """The graph's first output. `name` is the file's, for messages."""
        place = "its weights"
        try:
            with np.errstate(all="ignore"):
                for tensor in self._graph.initializer:
                    self._keep(tensor.name, onnx.numpy_helper.to_array(tensor))
                for number, node in enumerate(self._graph.node, 1):
                    place = f"node {quoted(node.name or number)} (operator {quoted(node.op_type)})"
                    for part in _in_plain_terms(node, self._tensors):
                        self._keep(part.output[0], self._step(part))
            output = self._tensors[self._graph.output[0].name]
            if not isinstance(output, Tensor | Decision):
                raise ValueError("the output does not depend on the input")
            return output
        except UnsupportedError as error:
            raise McutrainError(f"{name}, {place} cannot be imported: {error}.") from error
        except Exception as error:  # whatever numpy raises on a damaged graph
            raise McutrainError(
                f"{name} is damaged at {place}: {brief(error)}. Export it again."
            ) from error

    def _keep(self, name: str, tensor: Any) -> None:
        if isinstance(tensor, Tensor):
            self._room -= tensor.size
            tensor.check_depth()
            numbers: list[Array] = [
                tensor.gain,
                tensor.shift,
                *(it.values for it in tensor.source.parameters),
            ]
            if not all(np.isfinite(each).all() for each in numbers):
                raise ValueError("a weight is NaN or infinite")
        elif not isinstance(tensor, Decision):
            self._room -= np.size(tensor)
        if self._room < 0:
            raise UnsupportedError("the model is too large for a microcontroller")
        self._tensors[name] = tensor

    def _step(self, node: onnx.NodeProto) -> Any:
        operator = node.op_type
        known = (LAYERS, _ELEMENTWISE, _MOVES, _NOTHING, _ONLY_CONSTANT, QUANTISERS)
        if operator.startswith(("QLinear", "QGemm", "DynamicQuantize")) or "Integer" in operator:
            raise UnsupportedError("it computes in integers. Import the float file, or a QDQ one")
        if node.domain not in ("", "ai.onnx.ml") or not any(operator in each for each in known):
            raise UnsupportedError("mcutrain does not have this operator")
        if absent := [name for name in node.input if name not in self._tensors]:
            raise ValueError(f"nothing makes its input {quoted(absent[0])}")
        operands = [self._tensors[name] for name in node.input]
        if any(isinstance(operand, Decision) for operand in operands):
            return after_decision(operator, operands)
        if operator in QUANTISERS:
            return QUANTISERS[operator](_attributes(node), *operands)
        if operator in ("Shape", "CastLike") and isinstance(operands[-1], Tensor):
            operands[-1] = np.zeros(operands[-1].shape, np.float32)
        tensors = [operand for operand in operands if isinstance(operand, Tensor)]
        if not tensors and operator not in LAYERS:
            return self._evaluate(node, operands)
        if operator in _ELEMENTWISE:
            return self._elementwise(node, operands)
        if operator in _MOVES:
            return self._moved(node, operands, tensors)
        if len(tensors) != 1 or tensors[0] is not operands[0] or operator in _ONLY_CONSTANT:
            raise UnsupportedError("mcutrain has this operator only for other operands")
        if operator in _NOTHING:
            if _attributes(node).get("to", _FLOATS[0]) not in _FLOATS:
                raise UnsupportedError("it casts to a type that is not floating point")
            self._curves[node.output[0]] = self._curve(node.input[0])
            return operands[0]
        return LAYERS[operator](_attributes(node), *operands)

    def _evaluate(self, node: onnx.NodeProto, operands: Sequence[Any]) -> Array:
        checked(_largest_result(node, operands), MAX_CONSTANTS)
        feeds = {f"{place}": each for place, each in enumerate(operands) if each is not None}
        names = ["" if each is None else f"{place}" for place, each in enumerate(operands)]
        alone = onnx.helper.make_node(node.op_type, names, ["result"], domain=node.domain)
        alone.attribute.extend(node.attribute)
        # Outside a graph, the evaluator would read the node by the newest operator set.
        *given, result = map(onnx.helper.make_empty_tensor_value_info, [*feeds, "result"])
        graph = onnx.helper.make_graph([alone], "alone", given, [result])
        evaluator = ReferenceEvaluator(graph, opsets=self._opsets)
        return np.asarray(next(iter(evaluator.run(None, feeds))))

    def _moved(self, node: onnx.NodeProto, operands: list[Any], tensors: list[Tensor]) -> Tensor:
        """Number the elements from 1, and see where the operator puts each. Padding is 0."""
        if node.op_type == "Reshape" and operands[1][0] == self._batch > 1:
            operands[1] = np.append(1, operands[1][1:])
        if node.op_type == "Resize" and _attributes(node).get("mode", "nearest") != "nearest":
            raise UnsupportedError("only the nearest pixel can be taken")
        data = operands if node.op_type == "Concat" else operands[:1]
        fill = 0.0
        if node.op_type == "Pad" and len(operands) > 2 and operands[2] is not None:
            fill, operands[2] = operands[2].item(), None
        if len(data) != len(tensors) or _attributes(node).get("value"):
            raise UnsupportedError("it mixes constants in among the values")
        elements, first = Tensor.joined(tensors), 1
        for place, tensor in enumerate(tensors):
            numbers = np.arange(first, first + tensor.size, dtype=np.float32)
            operands[place], first = numbers.reshape(tensor.shape), first + tensor.size
        places = self._evaluate(node, operands).astype(np.intp)
        checked(places.shape)
        moved = elements.moved(lambda array: np.append(0, array)[places])
        return moved.scaled(shift=np.where(places == 0, fill, 0.0))

    def _curve(self, name: str) -> _Elementwise:
        return self._curves.get(name) or _Elementwise(self._tensors[name], PROBES)

    def _elementwise(self, node: onnx.NodeProto, operands: list[Any]) -> Tensor:
        traced = [place for place, each in enumerate(operands) if isinstance(each, Tensor)]
        tensor, curves = operands[traced[0]], [self._curve(node.input[at]) for at in traced]
        constants = [each for each in operands if isinstance(each, np.ndarray)]
        is_uniform = all((each == each.flat[0]).all() for each in constants)
        is_one_curve = is_uniform and all(each.root is curves[0].root for each in curves)
        if is_one_curve:
            curve = _Elementwise(
                curves[0].root, self._on(node, operands, [c.values for c in curves])
            )
        if len(traced) == 1 and (affine := _affine(node.op_type, operands)):
            result = affine
        elif not is_one_curve:
            result = _merged(node.op_type, operands)
        elif len(traced) == 1 and not isinstance(tensor.source, Activation):
            result = tensor.activated(_interpolated(self._on(node, operands, [PROBES])))
        else:
            result = curve.root.activated(_interpolated(curve.values))
        if is_one_curve and result.shape == curve.root.shape:
            self._curves[node.output[0]] = curve
        return result

    def _on(self, node: onnx.NodeProto, operands: list[Any], values: list[Array]) -> Array:
        """The node's results with `values` in the place of its tensors."""
        supply = iter(values)
        given = [next(supply) if isinstance(each, Tensor) else _scalar(each) for each in operands]
        return self._evaluate(node, given)


def _in_plain_terms(node: onnx.NodeProto, known: dict[str, Any]) -> Iterator[onnx.NodeProto]:
    """A node as nodes with one output and at most two branches each."""
    given, inputs = _attributes(node), list(node.input)
    if node.op_type == "Sum" and len(inputs) > 1:
        total = inputs[0]
        for count, name in enumerate(inputs[1:], 2):
            result = node.output[0] + ("" if count == len(inputs) else f" of {count}")
            yield onnx.helper.make_node("Add", [total, name], [result])
            total = result
    elif node.op_type == "Split":
        axis, count = given.get("axis", 0), len(node.output)
        side = known[inputs[0]].shape[axis]
        sizes = given.get("split", known[inputs[1]] if len(inputs) > 1 else None)
        ends = np.cumsum([-(-side // count)] * count if sizes is None else sizes)
        for name, places in zip(node.output, np.split(np.arange(side), ends[:-1]), strict=True):
            known[f"{name} places"] = places
            yield onnx.helper.make_node("Gather", [inputs[0], f"{name} places"], [name], axis=axis)
    else:
        yield node


def _scalar(constant: Array | None) -> Array | None:
    if constant is None:
        return None
    return np.array(constant.flat[0], bool if constant.dtype == bool else np.float64)


def _interpolated(values: Array) -> Callable[[Array], Array]:
    finite = np.nan_to_num(values.astype(np.float64)).clip(-1e30, 1e30)
    return lambda sums: np.interp(sums, PROBES, finite)


def _merged(operator: str, operands: list[Any]) -> Tensor:
    match operator, operands:
        case "PRelu", [Tensor() as tensor, np.ndarray() as slopes]:
            return tensor.leaky(slopes.astype(np.float64))
        case "Add", [Tensor() as left, Tensor() as right]:
            return left.plus(right)
        case "Sub", [Tensor() as left, Tensor() as right]:
            return left.plus(right.scaled(-1.0))
        case "Mul", [Tensor() as left, Tensor() as right]:
            return left.times(right)
    if sum(isinstance(each, Tensor) for each in operands) > 1:
        raise UnsupportedError("two branches can only be added, subtracted, multiplied or joined")
    raise UnsupportedError("its constant differs by element")


def _affine(operator: str, operands: list[Any]) -> Tensor | None:
    match operator, operands:
        case "Neg", [Tensor() as tensor]:
            return tensor.scaled(-1.0)
        case "Add", [Tensor() as tensor, constant] | [constant, Tensor() as tensor]:
            return tensor.scaled(shift=constant)
        case "Mul", [Tensor() as tensor, constant] | [constant, Tensor() as tensor]:
            return tensor.scaled(constant)
        case "Sub", [Tensor() as tensor, constant]:
            return tensor.scaled(shift=-constant)
        case "Sub", [constant, Tensor() as tensor]:
            return tensor.scaled(-1.0, constant)
        case "Div", [Tensor() as tensor, constant]:
            return tensor.scaled(1 / constant.astype(np.float64))
    return None


def _largest_result(node: onnx.NodeProto, operands: Sequence[Any]) -> Sequence[int]:
    """A shape that bounds a node's result, so that a huge one is refused before it is made."""
    shapes, operator = [np.shape(operand) for operand in operands], node.op_type
    if operator == "ConstantOfShape":
        return list(operands[0])
    if operator == "Expand":
        return np.broadcast_shapes(shapes[0], tuple(operands[1]))
    if operator in ("Gather", "ArrayFeatureExtractor"):
        axis = _attributes(node).get("axis", 0 if operator == "Gather" else -1)
        return [*np.delete(shapes[0], axis), *shapes[1]]
    if operator == "Resize":  # its last operand has a size, or a factor, for each axis or some
        last = operands[-1] if len(operands[-1]) == len(shapes[0]) else operands[-1].max()
        return list(
            np.maximum(shapes[0], last)
            if len(operands) > 3
            else np.ceil(last) * np.array(shapes[0])
        )
    if operator == "Pad":
        pads = np.abs(_attributes(node).get("pads") or operands[1]).reshape(2, -1).sum(axis=0)
        return list(shapes[0] + (pads if len(pads) == len(shapes[0]) else pads.max()))
    if operator in _ELEMENTWISE or operator == "Equal":
        return np.broadcast_shapes(*shapes)
    return [sum(np.size(operand) for operand in operands)]


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    def decoded(value: Any) -> Any:
        if isinstance(value, list):
            return [decoded(item) for item in value]
        return value.decode() if isinstance(value, bytes) else value

    return {each.name: decoded(onnx.helper.get_attribute_value(each)) for each in node.attribute}
