"""The filters, strides and padding of TFLite's convolutions and pools, in mcutrain's terms."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from mcutrain.importers.tensors import UnsupportedError
from mcutrain.importers.tflite.file import Operator
from mcutrain.program.operations.value import MAX_SIZE


@dataclass(frozen=True)
class Sliding:
    """How a window moves over an image of `shape`. `padding` is (top, left, bottom, right)."""

    shape: tuple[int, int]
    window: tuple[int, int]
    stride: tuple[int, int]
    padding: tuple[int, int, int, int]


def sample_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A tensor's shape without its batch of 1."""
    return shape[1:] if len(shape) > 1 and shape[0] == 1 else shape


def sliding(operator: Operator, window: tuple[int, ...]) -> Sliding:
    """Padding is "same", with the odd pixel after the image, or else none."""
    batch, height, width, _ = operator.input(0).shape
    if batch != 1:
        raise UnsupportedError(f"it takes a batch of {batch} images. Convert it with a batch of 1")
    stride = operator.options["StrideH"], operator.options["StrideW"]
    if min(stride) < 1 or min(window) < 1:
        raise ValueError("a stride or a window is empty")
    down = across = 0
    if operator.options["Padding"] == tflite.Padding.SAME:
        down, across = (
            max((math.ceil(side / step) - 1) * step + reach - side, 0)
            for side, step, reach in zip((height, width), stride, window, strict=True)
        )
    padding = down // 2, across // 2, down - down // 2, across - across // 2
    return Sliding((height, width), (window[0], window[1]), stride, padding)


def pool_sliding(operator: Operator) -> Sliding:
    """How a pool's window moves."""
    return sliding(operator, (operator.options["FilterHeight"], operator.options["FilterWidth"]))


def filters(operator: Operator, weights: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """A convolution's weights as (filter, height, width, channel), and its number of groups.

    A dilated filter is written out with zeros.
    """
    if operator.kind == "DEPTHWISE_CONV_2D":
        weights = weights.transpose(3, 1, 2, 0)
    count, height, width, channels = weights.shape
    down, across = (operator.options[f"Dilation{side}Factor"] for side in "HW")
    shape = count, (height - 1) * down + 1, (width - 1) * across + 1, channels
    if math.prod(shape) > max(MAX_SIZE, weights.size):
        raise UnsupportedError("its dilated filters are too large")
    dilated = np.zeros(shape, weights.dtype)
    dilated[:, ::down, ::across] = weights
    return dilated, operator.input(0).shape[3] // channels


def broadcast(shape: tuple[int, ...], result: tuple[int, ...]) -> NDArray[np.intp]:
    """The fewest indices of an operand that, repeated, give its element for each of `result`."""
    indices = np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), result)
    while indices.ndim and (indices == indices[0]).all():
        indices = indices[0]
    return indices.ravel()
