"""Running an ONNX model as it is, in ONNX Runtime."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.errors import McutrainError, needs_extra
from mcutrain.importers.traced import brief

with needs_extra("onnx"):
    import onnx
    import onnxruntime

Array = NDArray[Any]
_BATCH_VALUES = 2**16
_ONLY_FATAL = 4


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

    @property
    def shape_of_samples(self) -> tuple[int, ...]:
        """What flat samples are reshaped to."""
        return (-1, *self.shape) if self.has_batch else self.shape


@dataclass(frozen=True, eq=False)
class Reference:
    """The original. Nothing is loaded until it is first run, by when it has been traced."""

    name: str
    model: onnx.ModelProto
    feeds: Sequence[Feed]

    @cached_property
    def _session(self) -> Any:
        onnxruntime.disable_telemetry_events()
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = 1, _ONLY_FATAL
        # Its fused 8-bit kernels saturate on some processors, and so are not the graph's meaning.
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # onnx stamps a file with its own version, which the runtime may not know yet.
        needed = onnx.helper.find_min_ir_version_for(self.model.opset_import, ignore_unknown=True)
        self.model.ir_version = max(needed, onnx.IR_VERSION_2019_1_22)
        content = self.model.SerializeToString()
        # With its fallback, the runtime would print a banner and try the same provider again.
        providers = ["CPUExecutionProvider"]
        return onnxruntime.InferenceSession(content, settings, providers, enable_fallback=0)

    def run(self, table: Array) -> Array:
        """A label, or a row of outputs, for each row of a table with all the feeds' columns."""
        length = self.feeds[0].batch or max(_BATCH_VALUES // table.shape[1], 1)
        try:
            results = [self._run(table[at : at + length]) for at in range(0, len(table), length)]
        except Exception as error:  # the runtime's errors have no base of their own
            cause = brief(Exception(str(error).split(" : ")[-1]))
            raise McutrainError(f"ONNX Runtime cannot run {self.name}: {cause}.") from error
        outputs = np.concatenate(results)[: len(table)]
        return outputs if outputs.dtype.kind == "f" else outputs[:, 0]

    def _run(self, rows: Array) -> Array:
        ends = np.cumsum([np.prod(feed.shape, dtype=int) for feed in self.feeds])
        rows = np.resize(rows, (self.feeds[0].batch or len(rows), rows.shape[1]))
        with np.errstate(over="ignore"):
            inputs = {
                feed.name: part.astype(feed.dtype).reshape(feed.shape_of_samples)
                for feed, part in zip(self.feeds, np.hsplit(rows, ends[:-1]), strict=True)
            }
        (output,) = self._session.run(None, inputs)
        return np.reshape(output, (len(rows), -1))
