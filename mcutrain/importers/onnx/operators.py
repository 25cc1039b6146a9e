"""ONNX's layers, as steps of a tensor. Tensors keep ONNX's axes, with a batch of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mcutrain.importers.onnx import trees
from mcutrain.importers.tensors import Reduction, Tensor, UnsupportedError, checked, log_odds
from mcutrain.importers.traced import as_labels
from mcutrain.model.model import Label
from mcutrain.nn.convolution import Window
from mcutrain.nn.graph import MAX_WEIGHTS

Array = NDArray[Any]
Attributes = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Decision:
    """What only leads from class `scores` to the best class: a softmax, an argmax and labels."""

    scores: Tensor
    labels: tuple[Label, ...] = ()
    is_index: bool = False
    has_softmax: bool = False


def _gemm(given: Attributes, tensor: Tensor, weights: Array, bias: Any = None) -> Tensor:
    tensor = tensor.moved(np.transpose) if given.get("transA") else tensor
    weights = weights if given.get("transB") else weights.T
    bias = 0.0 if bias is None else bias * given.get("beta", 1.0)
    return tensor.weighted(weights * given.get("alpha", 1.0), bias)


def _matmul(_: Attributes, tensor: Tensor, weights: Array) -> Tensor:
    if weights.ndim == 1:
        return tensor.weighted(weights).moved(lambda array: array[..., 0])
    return tensor.weighted(weights.reshape(weights.shape[-2:]).T)


def _along_channels(tensor: Tensor, numbers: Array) -> Array:
    return numbers.astype(np.float64).reshape(-1, *[1] * (len(tensor.shape) - 2))


def _batch_norm(given: Attributes, tensor: Tensor, *statistics: Array) -> Tensor:
    if given.get("training_mode"):
        raise UnsupportedError("it is in training mode. Call eval() before exporting")
    scale, bias, mean, variance = (_along_channels(tensor, each) for each in statistics)
    gain = scale / np.sqrt(variance + given.get("epsilon", 1e-5))
    return tensor.scaled(gain, bias - mean * gain)


def _as_image(tensor: Tensor) -> Tensor:
    """(1, channel, height, width) or (1, channel, length) as (height, width, channel)."""
    if len(tensor.shape) not in (3, 4) or tensor.shape[0] != 1:
        raise UnsupportedError("only sequences and flat images are taken")
    planes = tensor.moved(lambda array: array.reshape(array.shape[1], -1, array.shape[-1]))
    return planes.moved(lambda array: array.transpose(1, 2, 0))


def _as_tensor(image: Tensor, like: Tensor) -> Tensor:
    planes = image.moved(lambda array: array.transpose(2, 0, 1)[None])
    return planes if len(like.shape) == 4 else planes.moved(lambda array: array[:, :, 0])


def _pair(numbers: Sequence[int], first: int = 1) -> list[int]:
    """Numbers for each axis, with `first` for the height that a sequence lacks."""
    return [first, first, *map(int, numbers)][-2:]


def _padding(given: Attributes, image: Tensor, window: list[int], stride: list[int]) -> list[int]:
    """(top, left, bottom, right)"""
    mode, pads = given.get("auto_pad", ""), given.get("pads", ())
    if not mode.startswith("SAME"):
        if min(pads, default=0) < 0:
            raise ValueError("its padding is negative")
        return [*_pair(pads[: len(pads) // 2], 0), *_pair(pads[len(pads) // 2 :], 0)]
    sides = np.array(image.shape[:2])
    total = (-(-sides // stride) * stride - stride + window - sides).clip(0)
    before = (total + 1) // 2 if mode == "SAME_LOWER" else total // 2
    return [*before.tolist(), *(total - before).tolist()]


def _conv(given: Attributes, tensor: Tensor, weights: Array, bias: Array | None = None) -> Tensor:
    """A dilated filter is written out in full, with zeros."""
    image, groups = _as_image(tensor), given.get("group", 1)
    filters, depth, *kernel = weights.shape
    if depth * groups != image.shape[2] or weights.ndim != len(tensor.shape):
        raise ValueError("its filters do not fit its input")
    down, across = _pair(given.get("dilations", ()))
    height, width = _pair(kernel)
    window = [(height - 1) * down + 1, (width - 1) * across + 1]
    checked([filters, *window, depth], MAX_WEIGHTS)
    full = np.zeros((filters, *window, depth))
    full[:, ::down, ::across] = weights.reshape(filters, depth, height, width).transpose(0, 2, 3, 1)
    stride = _pair(given.get("strides", ()))
    padding = _padding(given, image, window, stride)
    results = image.convolved(full, stride, padding)
    return _as_tensor(results.scaled(shift=0.0 if bias is None else bias), tensor)


def _pool(kind: Literal["max", "mean"], given: Attributes, tensor: Tensor) -> Tensor:
    image = _as_image(tensor)
    window = _pair(given.get("kernel_shape", image.shape[:2]))
    stride = _pair(given.get("strides", ()))
    before, after = np.reshape(_padding(given, image, window, stride), (2, 2))
    counts_padding = bool(given.get("count_include_pad") and (before + after).any())
    if given.get("ceil_mode"):
        room = image.shape[:2] + before + after - window
        last_start = room + -room % stride
        extra = np.where(last_start < image.shape[:2] + before, -room % stride, 0)
        if counts_padding and extra.any():  # its zeros count, and the overhang does not
            checked([*(image.shape[:2] + before + after), image.shape[2]])
            widths = [*zip(before, after, strict=True), (0, 0)]
            image = image.moved(lambda array: np.pad(array, widths))
            before, after, counts_padding = 0 * before, 0 * after, False
        after = after + extra
    if max(given.get("dilations", [1])) > 1:
        raise UnsupportedError("it is dilated")
    padding = [*before.tolist(), *after.tolist()]
    return _as_tensor(image.pooled(kind, Window(window, stride, padding), counts_padding), tensor)


def _reduce(kind: Reduction, given: Attributes, tensor: Tensor, axes: Any = None) -> Tensor:
    rank = len(tensor.shape)
    over = {int(axis) % rank for axis in given.get("axes", () if axes is None else axes)}
    if not over or 0 in over:
        raise UnsupportedError("it reduces over the batch")
    shape = [1 if axis in over else side for axis, side in enumerate(tensor.shape)]
    if not given.get("keepdims", 1):
        shape = [side for axis, side in enumerate(shape) if axis not in over]
    if rank > 2 and over == set(range(2, rank)):  # a device keeps a pixel's channels together
        pooled = tensor.moved(partial(np.moveaxis, source=1, destination=-1))
        pooled = pooled.reduced(kind, range(1, rank - 1))
    else:
        pooled = tensor.reduced(kind, sorted(over))
    return pooled.moved(lambda array: array.reshape(shape))


def _scaler(given: Attributes, tensor: Tensor) -> Tensor:
    return tensor.scaled(shift=-np.array(given.get("offset", 0))).scaled(given.get("scale", 1))


def _imputer(given: Attributes, tensor: Tensor) -> Tensor:
    if not np.isnan(given.get("replaced_value_float", 0.0)):
        raise UnsupportedError("only NaN can stand for a missing value")
    return tensor.filled(given["imputed_value_floats"])


def _one_hot(given: Attributes, tensor: Tensor) -> Tensor:
    ones = tensor.one_hot(given.get("cats_strings") or given["cats_int64s"])
    return ones.moved(lambda array: array.reshape(*tensor.shape, -1))


def _linear_sums(given: Attributes, tensor: Tensor) -> Tensor:
    weights = np.reshape(given["coefficients"], (-1, tensor.shape[-1]))
    return tensor.weighted(weights, given.get("intercepts", 0.0))


def _linear_regressor(given: Attributes, tensor: Tensor) -> Tensor:
    if given.get("post_transform", "NONE") != "NONE":
        raise UnsupportedError("it transforms its weighted sums")
    return _linear_sums(given, tensor)


def _linear_classifier(given: Attributes, tensor: Tensor) -> Decision:
    labels = as_labels(given.get("classlabels_strings") or given["classlabels_ints"])
    scores = _linear_sums(given, tensor)
    transform = given.get("post_transform", "NONE")
    is_logistic = transform == "LOGISTIC" and len(labels) == 2
    if len(labels) == scores.size == 2:
        # Under logistics the two sums are each other's negatives, and one is the log odds.
        scores = scores.weighted([-0.5, 0.5] if is_logistic else [-1, 1])
    return Decision(scores, labels, has_softmax=is_logistic or transform == "SOFTMAX")


def _tree_classifier(given: Attributes, tensor: Tensor) -> Decision:
    labels = as_labels(given.get("classlabels_strings") or given["classlabels_int64s"])
    return Decision(trees.classifier(given, tensor, len(labels)), labels)


def _tree_sums(
    trace: Callable[[Attributes, Tensor], Tensor], given: Attributes, tensor: Tensor
) -> Tensor:
    return trace(given, tensor).moved(np.atleast_2d)


def _over_classes(tensor: Tensor, axis: int) -> Tensor:
    if tensor.shape[axis] != tensor.size or tensor.size < 2:
        raise UnsupportedError("it does not run over the classes of one sample")
    return tensor.flat()


def _softmax(given: Attributes, tensor: Tensor) -> Decision:
    return Decision(_over_classes(tensor, given.get("axis", -1)), has_softmax=True)


def _argmax(given: Attributes, tensor: Tensor) -> Decision:
    scores = _over_classes(tensor, given.get("axis", 0))
    odds = log_odds(scores)
    return Decision(odds or scores, is_index=True, has_softmax=odds is not None and odds.size == 1)


LAYERS: dict[str, Callable[..., Tensor | Decision]] = {
    "ArgMax": _argmax,
    "AveragePool": partial(_pool, "mean"),
    "BatchNormalization": _batch_norm,
    "Conv": _conv,
    "Gemm": _gemm,
    "GlobalAveragePool": partial(_pool, "mean"),
    "GlobalMaxPool": partial(_pool, "max"),
    "Imputer": _imputer,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
    "LogSoftmax": _softmax,
    "MatMul": _matmul,
    "MaxPool": partial(_pool, "max"),
    "OneHotEncoder": _one_hot,
    "ReduceMax": partial(_reduce, "max"),
    "ReduceMean": partial(_reduce, "mean"),
    "ReduceSum": partial(_reduce, "sum"),
    "Scaler": _scaler,
    "Softmax": _softmax,
    "TreeEnsemble": partial(_tree_sums, trees.tree_ensemble),
    "TreeEnsembleClassifier": _tree_classifier,
    "TreeEnsembleRegressor": partial(_tree_sums, trees.regressor),
}
"""Each takes the node's attributes, the tensor, and then its constant inputs."""

_KEEP_THE_BEST = (
    "QuantizeLinear",
    "DequantizeLinear",
    "Cast",
    "Flatten",
    "Identity",
    "Log",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
)


def after_decision(operator: str, operands: Sequence[Any]) -> Decision:
    """A node that follows a softmax or an argmax."""
    match operator, operands:
        case "ArgMax", [Decision(is_index=False, labels=()) as decision]:
            return replace(decision, is_index=True)
        case "ArrayFeatureExtractor" | "Gather", [labels, Decision(is_index=True) as decision]:
            return replace(decision, labels=as_labels(np.ravel(labels).tolist()), is_index=False)
        case _, [Decision() as decision, *_] if operator in _KEEP_THE_BEST:
            return decision
    raise UnsupportedError("only the choice of a class can follow a softmax")
