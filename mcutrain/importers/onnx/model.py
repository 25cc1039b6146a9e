"""An ONNX file as a traced model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mcutrain.errors import McutrainError, needs_extra, quoted
from mcutrain.importers.onnx.file import read_onnx
from mcutrain.importers.onnx.graph import Tracer
from mcutrain.importers.onnx.operators import Decision
from mcutrain.importers.onnx.reference import Feed, Reference
from mcutrain.importers.tensors import Entry, Tensor
from mcutrain.importers.traced import TracedModel
from mcutrain.nn.graph import MAX_VALUES

with needs_extra("onnx"):
    import onnx

_MOST_FED_VALUES = 2**24


def trace_onnx(path: Path) -> TracedModel:
    """The model in an ONNX file."""
    model = read_onnx(path)
    constants = {tensor.name for tensor in model.graph.initializer}
    feeds = [_feed(path, each) for each in model.graph.input if each.name not in constants]
    sizes = [math.prod(feed.shape) for feed in feeds]
    if not 0 < sum(sizes) <= MAX_VALUES or sum(sizes) * feeds[0].batch > _MOST_FED_VALUES:
        raise McutrainError(f"{path} must have from 1 to {MAX_VALUES:,} inputs, in a small batch.")
    if odd := [feed.name for feed in feeds if feed.batch != feeds[0].batch]:
        raise McutrainError(
            f"{path} takes {quoted(odd[0])} as an input, but it seems to be a constant whose "
            "values the exporter left out. "
            "If it is Keras's Normalization, export without that layer and give --mean and --std."
        )
    outputs = Tracer(model, _tensors(feeds, sizes), feeds[0].batch).trace(str(path))
    # skl2onnx gives each column of a data frame an input of its own.
    names = tuple(feed.name for feed in feeds) if len(feeds) == sum(sizes) > 1 else ()
    shape = feeds[0].shape if len(feeds) == 1 else (sum(sizes),)
    original = Reference(str(path), model, feeds).run
    if not isinstance(outputs, Decision):
        return TracedModel(str(path), "ONNX", outputs, shape, original, names=names)
    traced = TracedModel(str(path), "ONNX", outputs.scores, shape, original, "classify")
    return replace(traced, classes=outputs.labels, names=names, has_softmax=outputs.has_softmax)


def _feed(path: Path, value: onnx.ValueInfoProto) -> Feed:
    tensor = value.type.tensor_type
    sides = [dimension.dim_value for dimension in tensor.shape.dim]
    has_batch = len(sides) > 1 or sides == [0]
    shape = tuple(sides[1:] if has_batch else sides)
    known = tensor.elem_type in onnx.helper.get_all_tensor_dtypes()
    if not sides or min(shape, default=1) < 1 or sides[0] < 0 or not known:
        raise McutrainError(
            f"{path}: the input {quoted(value.name)} has no fixed shape and type. "
            "Export the model with only its batch axis dynamic."
        )
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return Feed(value.name, shape, dtype, sides[0] if has_batch else 1, has_batch)


def _tensors(feeds: Sequence[Feed], sizes: list[int]) -> dict[str, Tensor]:
    inputs = Tensor.after(Entry((sum(sizes),)))
    places = np.split(inputs.index, np.cumsum(sizes)[:-1])
    return {
        feed.name: inputs.moved(partial(np.take, indices=own.reshape(feed.shape_of_samples)))
        for feed, own in zip(feeds, places, strict=True)
    }
