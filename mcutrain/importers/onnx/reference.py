"""Running an ONNX model as it is, in onnx's own reference evaluator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mcutrain.errors import McutrainError, needs_extra
from mcutrain.importers.traced import brief

with needs_extra("onnx"):
    import onnx
    from onnx.reference import ReferenceEvaluator
    from onnx.reference.op_run import OpRun
    from onnx.reference.ops import op_average_pool, op_batch_normalization, op_max_pool

Array = NDArray[Any]
_BATCH_VALUES = 2**16


@dataclass(frozen=True)
class Feed:
    """One of a graph's inputs. It takes `batch` samples of `shape`, or any number if that is 0.

    Without `has_batch` it takes a single sample, with no axis for it.
    """

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    batch: int
    has_batch: bool


def run(model: onnx.ModelProto, feeds: Sequence[Feed], table: Array) -> Array:
    """A label, or a row of outputs, for each row of a table that holds all the feeds' columns."""
    ends = np.cumsum([np.prod(feed.shape, dtype=int) for feed in feeds])
    length = feeds[0].batch or max(_BATCH_VALUES // table.shape[1], 1)
    results = []
    try:
        evaluator = ReferenceEvaluator(model, new_ops=_REPLACED)
        for start in range(0, len(table), length):
            rows = table[start : start + length]
            rows = np.resize(rows, (feeds[0].batch or len(rows), rows.shape[1]))
            inputs = {
                feed.name: part.astype(feed.dtype).reshape([-1] * feed.has_batch + [*feed.shape])
                for feed, part in zip(feeds, np.hsplit(rows, ends[:-1]), strict=True)
            }
            with np.errstate(all="ignore"):
                (output,) = evaluator.run(None, inputs)
            results.append(np.reshape(output, (len(rows), -1)))
    except Exception as error:  # whatever numpy raises on a damaged graph
        raise McutrainError(
            f"onnx cannot run the model, so it is damaged: {brief(error)}."
        ) from error
    outputs = np.concatenate(results)[: len(table)]
    return outputs if outputs.dtype.kind == "f" else outputs[:, 0]


def _windows(x: Array, attributes: dict[str, Any]) -> Array | None:
    """(sample, channel, *position, pixel) for a pool that needs no padding."""
    padded = any(attributes["pads"] or ()) or "SAME" in str(attributes["auto_pad"])
    if padded or attributes.get("ceil_mode"):
        return None
    windows = sliding_window_view(x, attributes["kernel_shape"], tuple(range(2, x.ndim)))
    windows = windows[:, :, *(slice(None, None, step) for step in attributes["strides"] or ())]
    return windows.reshape(*windows.shape[: x.ndim], -1)


# The evaluator finds these by their names. Its own pools loop over pixels in Python, and take
# minutes on a few thousand images.
class MaxPool(op_max_pool.MaxPool):
    def _run(self, x: Array, **attributes: Any) -> Any:  # type: ignore[override]
        windows = _windows(x, attributes)
        if windows is None:
            return super()._run(x, **attributes)  # type: ignore[no-untyped-call]
        return (windows.max(axis=-1),)


class AveragePool(op_average_pool.AveragePool_19):
    def _run(self, x: Array, **attributes: Any) -> Any:  # type: ignore[override]
        windows = _windows(x, attributes)
        if windows is None:
            return super()._run(x, **attributes)  # type: ignore[no-untyped-call]
        return (windows.mean(axis=-1),)


class BatchNormalization(op_batch_normalization.BatchNormalization_14):
    """In operator sets 9 to 13, the evaluator's own mixes each batch's statistics in."""


_REPLACED: list[type[OpRun]] = [MaxPool, AveragePool, BatchNormalization]
