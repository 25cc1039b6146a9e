"""Operators that only move elements, as functions on arrays.

Applied to constants they compute shapes, and applied to arrays of indices they tell where each
element of an activation goes. So the exact and the float import share them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.importers.tensors import UnsupportedError
from mcutrain.importers.tflite.file import Operator

Array = NDArray[Any]
Move = Callable[[Operator, Sequence[Array]], Sequence[Array]]

PADDING = -1
"""The index that stands for what a pad adds."""


def moved_inputs(operator: Operator) -> range:
    """The places of the inputs whose elements are moved. The others say how, and are constants."""
    if operator.kind in ("CONCATENATION", "PACK"):
        return range(len(operator.inputs))
    return range(1, 2) if operator.kind == "SPLIT" else range(1)


def _reshape(operator: Operator, arrays: Sequence[Array]) -> Sequence[Array]:
    return [arrays[0].reshape(operator.outputs[0].shape)]


def _strided_slice(operator: Operator, arrays: Sequence[Array]) -> Sequence[Array]:
    def is_set(mask: str, axis: int) -> bool:
        return bool(operator.options.get(mask, 0) >> axis & 1)

    if operator.options.get("Offset"):
        raise UnsupportedError("its ends are given as offsets")
    parts: list[Any] = []
    for axis, (begin, end, stride) in enumerate(zip(*arrays[1:4], strict=True)):
        if is_set("EllipsisMask", axis):
            parts.append(...)
        elif is_set("NewAxisMask", axis):
            parts.append(None)
        elif is_set("ShrinkAxisMask", axis):
            parts.append(0 if is_set("BeginMask", axis) else begin)
        else:
            start = None if is_set("BeginMask", axis) else begin
            parts.append(slice(start, None if is_set("EndMask", axis) else end, stride))
    return [np.asarray(arrays[0][tuple(parts)])]


def _slice(operator: Operator, arrays: Sequence[Array]) -> Sequence[Array]:
    spans = zip(arrays[1].tolist(), arrays[2].tolist(), strict=True)
    return [arrays[0][tuple(slice(at, None if size == -1 else at + size) for at, size in spans)]]


def _split(operator: Operator, arrays: Sequence[Array]) -> Sequence[Array]:
    source, axis = (arrays[1], arrays[0]) if operator.kind == "SPLIT" else (arrays[0], arrays[2])
    sizes = [output.shape[axis.item()] for output in operator.outputs]
    return np.split(source, np.cumsum(sizes)[:-1], axis.item())


def margins(operator: Operator, amounts: Array) -> Array:
    """What a pad adds before and after each axis, checked before any array is made."""
    grown = np.add(operator.input(0).shape, amounts.sum(axis=1))
    if amounts.min() < 0 or tuple(grown) != operator.outputs[0].shape:
        raise ValueError("the padding does not give the output's shape")
    return amounts


def _pad(operator: Operator, arrays: Sequence[Array]) -> Sequence[Array]:
    return [np.pad(arrays[0], margins(operator, arrays[1]), constant_values=PADDING)]


def _mirror_pad(operator: Operator, arrays: Sequence[Array]) -> Sequence[Array]:
    if operator.options.get("Mode"):
        return [np.pad(arrays[0], margins(operator, arrays[1]), "symmetric")]
    return [np.pad(arrays[0], margins(operator, arrays[1]), "reflect")]


def _nearest_neighbour(operator: Operator, arrays: Sequence[Array]) -> Sequence[Array]:
    """TFLite finds each source pixel in float32."""
    image, half = arrays[0], np.float32(0.5 if operator.options.get("HalfPixelCenters") else 0)
    for axis in (1, 2):
        old, new = image.shape[axis], operator.outputs[0].shape[axis]
        places = np.arange(new, dtype=np.float32) + half
        if operator.options.get("AlignCorners"):
            ratio = np.float32(old - 1) / (new - 1) if new > 1 else np.float32(old)
            places = np.floor((places * ratio).astype(np.float64) + 0.5).astype(np.float32)
        else:
            places *= np.float32(old) / new
        image = image.take(places.astype(np.intp), axis, mode="clip")
    return [image]


MOVES: dict[str, Move] = {
    "RESHAPE": _reshape,
    "SQUEEZE": _reshape,
    "EXPAND_DIMS": _reshape,
    "TRANSPOSE": lambda operator, arrays: [arrays[0].transpose(arrays[1])],
    "STRIDED_SLICE": _strided_slice,
    "SLICE": _slice,
    "SPLIT": _split,
    "SPLIT_V": _split,
    "UNPACK": lambda op, arrays: list(np.moveaxis(arrays[0], op.options.get("Axis", 0), 0)),
    "PACK": lambda op, arrays: [np.stack(arrays, op.options.get("Axis", 0))],
    "CONCATENATION": lambda op, arrays: [np.concatenate(arrays, op.options.get("Axis", 0))],
    "PAD": _pad,
    "PADV2": _pad,
    "MIRROR_PAD": _mirror_pad,
    "RESIZE_NEAREST_NEIGHBOR": _nearest_neighbour,
}
