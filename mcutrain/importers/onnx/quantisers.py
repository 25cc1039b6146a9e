"""QuantizeLinear and DequantizeLinear, with which a QDQ file marks what was quantised.

The weights become the real numbers that they stand for. An activation is calibrated anew, so of
its quantiser only what is not rounding remains: a ReLU that the exporter left to its range.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from mcutrain.errors import needs_extra
from mcutrain.importers.onnx.operators import Array, Attributes
from mcutrain.importers.tensors import Tensor, UnsupportedError
from mcutrain.nn.activations import Relu
from mcutrain.nn.branches import Add, Multiply
from mcutrain.nn.layers import Weighted

with needs_extra("onnx"):
    import ml_dtypes
    import onnx


def _quantise(given: Attributes, source: Any, scale: Array, zero: Array | None = None) -> Any:
    if zero is None:
        kind = given.get("output_dtype") or onnx.TensorProto.UINT8
        zero = np.zeros((), onnx.helper.tensor_dtype_to_np_dtype(kind))
    if "int" not in zero.dtype.name:
        raise UnsupportedError(f"it quantises to {zero.dtype.name}")
    limits = ml_dtypes.iinfo(zero.dtype)  # type: ignore[no-untyped-call]
    step, origin = (_along_axis(given, source, each) for each in (scale, zero))
    if not isinstance(source, Tensor):
        return (np.rint(source / step) + origin).clip(limits.min, limits.max)
    if step.size == 1 and origin.item() == limits.min:
        source = _rectified(source, step.item() * (int(limits.max) - int(limits.min)))
    return source.scaled(1 / step, origin)


def _dequantise(given: Attributes, source: Any, scale: Array, zero: Array | None = None) -> Any:
    step = _along_axis(given, source, scale)
    origin = np.zeros(1) if zero is None else _along_axis(given, source, zero)
    if isinstance(source, Tensor):
        return _without_round_off(source.scaled(shift=-origin).scaled(step))
    return ((source.astype(np.float64) - origin) * step).astype(np.float32).reshape(source.shape)


QUANTISERS = {"QuantizeLinear": _quantise, "DequantizeLinear": _dequantise}


def _along_axis(given: Attributes, source: Any, numbers: Array) -> Array:
    if given.get("block_size"):
        raise UnsupportedError("it quantises in blocks")
    if numbers.size == 1:
        return numbers.astype(np.float64).reshape(())
    axis = given.get("axis", 1) % len(source.shape)
    return numbers.astype(np.float64).reshape(-1, *[1] * (len(source.shape) - axis - 1))


def _rectified(tensor: Tensor, cap: float) -> Tensor:
    """The tensor within 0 and `cap`, where a layer's sums could lie outside."""
    node = tensor.source
    if isinstance(node, Relu) and tensor.is_unscaled and cap < node.cap:
        return replace(tensor, source=replace(node, cap=cap))
    if isinstance(node, Weighted | Add | Multiply):
        return tensor.activated(lambda sums: sums.clip(0, cap))
    return tensor


def _without_round_off(tensor: Tensor) -> Tensor:
    """A quantiser and its reverse must cancel exactly, or padding would stop being 0."""
    gain = np.where(np.abs(tensor.gain - 1) < 1e-12, 1.0, tensor.gain)
    return replace(tensor, gain=gain, shift=np.where(np.abs(tensor.shift) < 1e-12, 0, tensor.shift))
