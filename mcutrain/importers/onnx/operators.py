"""ONNX's layers, as steps of a signal. Signals keep ONNX's axes, with a batch of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mcutrain.importers.foreign import as_labels
from mcutrain.importers.signals import Signal, UnsupportedError, checked, log_odds
from mcutrain.model.model import Label
from mcutrain.nn.network import MAX_WEIGHTS

Array = NDArray[Any]
Attributes = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Decision:
    """What only leads from class `scores` to the best class: a softmax, an argmax and labels."""

    scores: Signal
    labels: tuple[Label, ...] = ()
    is_index: bool = False


def _gemm(given: Attributes, signal: Signal, weights: Array, bias: Any = None) -> Signal:
    signal = signal.moved(np.transpose) if given.get("transA") else signal
    weights = weights if given.get("transB") else weights.T
    bias = 0.0 if bias is None else bias * given.get("beta", 1.0)
    return signal.weighted(weights * given.get("alpha", 1.0), bias)


def _matmul(_: Attributes, signal: Signal, weights: Array) -> Signal:
    if weights.ndim == 1:
        return signal.weighted(weights).moved(lambda array: array[..., 0])
    return signal.weighted(weights.reshape(weights.shape[-2:]).T)


def _along_channels(signal: Signal, numbers: Array) -> Array:
    return numbers.astype(np.float64).reshape(-1, *[1] * (len(signal.shape) - 2))


def _batch_norm(given: Attributes, signal: Signal, *statistics: Array) -> Signal:
    if given.get("training_mode"):
        raise UnsupportedError("it is in training mode. Call eval() before exporting")
    scale, bias, mean, variance = (_along_channels(signal, each) for each in statistics)
    gain = scale / np.sqrt(variance + given.get("epsilon", 1e-5))
    return signal.scaled(gain, bias - mean * gain)


def _as_image(signal: Signal) -> Signal:
    """(1, channel, height, width) or (1, channel, length) as (height, width, channel)."""
    if len(signal.shape) not in (3, 4) or signal.shape[0] != 1:
        raise UnsupportedError("only sequences and flat images are taken")
    planes = signal.moved(lambda array: array.reshape(array.shape[1], -1, array.shape[-1]))
    return planes.moved(lambda array: array.transpose(1, 2, 0))


def _as_tensor(image: Signal, like: Signal) -> Signal:
    planes = image.moved(lambda array: array.transpose(2, 0, 1)[None])
    return planes if len(like.shape) == 4 else planes.moved(lambda array: array[:, :, 0])


def _pair(numbers: Sequence[int], first: int = 1) -> list[int]:
    """Numbers for each axis, with `first` for the height that a sequence lacks."""
    return [first, first, *map(int, numbers)][-2:]


def _padding(given: Attributes, image: Signal, window: list[int], stride: list[int]) -> list[int]:
    """(top, left, bottom, right)"""
    mode, pads = given.get("auto_pad", ""), given.get("pads", ())
    if not mode.startswith("SAME"):
        if min(pads, default=0) < 0:
            raise ValueError("its padding is negative")
        return [*_pair(pads[: len(pads) // 2], 0), *_pair(pads[len(pads) // 2 :], 0)]
    sides = np.array(image.shape[:2])
    total = (-(-sides // stride) * stride - stride + window - sides).clip(0)
    before = (total + (mode == "SAME_LOWER")) // 2
    return [*before.tolist(), *(total - before).tolist()]


def _conv(given: Attributes, signal: Signal, weights: Array, bias: Array | None = None) -> Signal:
    """Groups and dilations are written out as one full filter, with zeros."""
    image, groups = _as_image(signal), given.get("group", 1)
    filters, depth, *kernel = weights.shape
    if depth * groups != image.shape[2] or weights.ndim != len(signal.shape):
        raise ValueError("its filters do not fit its input")
    down, across = _pair(given.get("dilations", ()))
    height, width = _pair(kernel)
    window = [(height - 1) * down + 1, (width - 1) * across + 1]
    checked([filters, *window, image.shape[2]], MAX_WEIGHTS)
    full = np.zeros((groups, filters // groups, *window, groups, depth))
    for group, part in enumerate(weights.reshape(groups, -1, depth, height, width)):
        full[group, :, ::down, ::across, group] = part.transpose(0, 2, 3, 1)
    stride = _pair(given.get("strides", ()))
    padding = _padding(given, image, window, stride)
    results = image.convolved(full.reshape(filters, *window, -1), stride, padding)
    return _as_tensor(results.scaled(shift=0.0 if bias is None else bias), signal)


def _pool(kind: Literal["max", "mean"], given: Attributes, signal: Signal) -> Signal:
    image = _as_image(signal)
    window = _pair(given.get("kernel_shape", image.shape[:2]))
    stride = _pair(given.get("strides", ()))
    before, after = np.reshape(_padding(given, image, window, stride), (2, 2))
    if given.get("ceil_mode"):
        room = image.shape[:2] + before + after - window
        last_start = room + -room % stride
        after = after + np.where(last_start < image.shape[:2] + before, -room % stride, 0)
    if max(given.get("dilations", [1])) > 1 or (kind == "mean" and (before + after).any()):
        raise UnsupportedError("it is dilated, or averages over padding")
    checked([*(image.shape[:2] + before + after), image.shape[2]])
    # A copy of the nearest pixel never changes a window's maximum.
    widths = [*zip(before, after, strict=True), (0, 0)]
    image = image.moved(lambda array: np.pad(array, widths, "edge"))
    return _as_tensor(image.pooled(kind, window, stride), signal)


def _reduce(
    kind: Literal["max", "mean"], given: Attributes, signal: Signal, axes: Any = ()
) -> Signal:
    """Global pooling, over any axes that leave only the channels."""
    rank = len(signal.shape)
    over = sorted(int(axis) % rank for axis in given.get("axes", axes))
    kept = [axis for axis in range(1, rank) if axis not in over]
    if rank not in (3, 4) or len(kept) != 1 or 0 in over:
        raise UnsupportedError("it reduces something other than an image's pixels")
    pooled = _pool(kind, {}, signal.moved(lambda array: np.moveaxis(array, kept[0], 1)))
    pooled = pooled.moved(lambda array: np.moveaxis(array, 1, kept[0]))
    return pooled if given.get("keepdims", 1) else pooled.moved(lambda a: a.reshape(1, -1))


def _scaler(given: Attributes, signal: Signal) -> Signal:
    return signal.scaled(shift=-np.array(given.get("offset", 0))).scaled(given.get("scale", 1))


def _imputer(given: Attributes, signal: Signal) -> Signal:
    if not np.isnan(given.get("replaced_value_float", 0.0)):
        raise UnsupportedError("only NaN can stand for a missing value")
    return signal.filled(given["imputed_value_floats"])


def _one_hot(given: Attributes, signal: Signal) -> Signal:
    ones = signal.one_hot(given.get("cats_strings") or given["cats_int64s"])
    return ones.moved(lambda array: array.reshape(*signal.shape, -1))


def _linear_regressor(given: Attributes, signal: Signal) -> Signal:
    weights = np.reshape(given["coefficients"], (-1, signal.shape[-1]))
    return signal.weighted(weights, given.get("intercepts", 0.0))


def _linear_classifier(given: Attributes, signal: Signal) -> Decision:
    labels = as_labels(given.get("classlabels_strings") or given["classlabels_ints"])
    scores = _linear_regressor(given, signal)
    if len(labels) == scores.index.size == 2:
        scores = scores.weighted([-1, 1])
    return Decision(scores, labels)


def _over_classes(signal: Signal, axis: int) -> Signal:
    if signal.shape[axis] != signal.index.size or signal.index.size < 2:
        raise UnsupportedError("it does not run over the classes of one sample")
    return signal.flat()


def _softmax(given: Attributes, signal: Signal) -> Decision:
    return Decision(_over_classes(signal, given.get("axis", -1)))


def _argmax(given: Attributes, signal: Signal) -> Decision:
    scores = _over_classes(signal, given.get("axis", 0))
    return Decision(log_odds(scores) or scores, is_index=True)


LAYERS: dict[str, Callable[..., Signal | Decision]] = {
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
    "Scaler": _scaler,
    "Softmax": _softmax,
}
"""Each takes the node's attributes, the signal, and then its constant inputs."""

_KEEP_THE_BEST = ("Cast", "Flatten", "Identity", "Log", "Reshape", "Squeeze", "Unsqueeze")


def after_decision(operator: str, operands: Sequence[Any]) -> Decision:
    """A node that follows a softmax or an argmax."""
    match operator, operands:
        case "ArgMax", [Decision(is_index=False, labels=()) as decision]:
            return replace(decision, is_index=True)
        case "ArrayFeatureExtractor" | "Gather", [labels, Decision(is_index=True) as decision]:
            return Decision(decision.scores, as_labels(np.ravel(labels).tolist()))
        case _, [Decision() as decision, *_] if operator in _KEEP_THE_BEST:
            return decision
    raise UnsupportedError("only the choice of a class can follow a softmax")
