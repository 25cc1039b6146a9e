"""Reading an ONNX file that may be damaged, huge, or point to other files."""

import math
from collections.abc import Iterator
from pathlib import Path

from mcutrain.errors import McutrainError, needs_extra, quoted
from mcutrain.files import read_file
from mcutrain.nn.graph import (
    MAX_WEIGHTS,
)

with needs_extra("onnx"):
    import onnx
    from google.protobuf.message import DecodeError
    from onnx.external_data_helper import load_external_data_for_tensor, uses_external_data

MAX_BYTES = 2**25
MAX_NODES = 2000
MAX_CONSTANTS = 2 * MAX_WEIGHTS

_OTHER_FORMATS = {
    b"\x80": "a pickle, which is never opened. In Python, pass it to mcutrain.from_sklearn",
    b"PK": "a PyTorch or Keras archive. Export it with torch.onnx.export or Keras's model.export",
    b"\x89HDF": 'an HDF5 file. Export it with Keras\'s model.export(path, format="onnx")',
    b"version https://git-lfs": "a Git LFS pointer. Fetch the model with git lfs pull",
}


def read_onnx(path: Path) -> onnx.ModelProto:
    """The model with its weights, cut down to what its first output needs."""
    model = _parse(path)
    _prune(model.graph)
    tensors = list(_tensors(model.graph))
    if sum(abs(math.prod(tensor.dims)) for tensor in tensors) > MAX_CONSTANTS:
        raise McutrainError(f"{path} has over {MAX_WEIGHTS:,} weights, the limit.")
    budget = MAX_BYTES
    for tensor in filter(uses_external_data, tensors):
        budget -= _load_external(path, tensor, budget)
    return model


def _parse(path: Path) -> onnx.ModelProto:
    content = read_file(path, MAX_BYTES + 1)
    for signature, description in _OTHER_FORMATS.items():
        if content.startswith(signature):
            raise McutrainError(f"{path} is not an ONNX model but {description}.")
    if len(content) > MAX_BYTES:
        raise McutrainError(
            f"{path} is over {MAX_BYTES >> 20} MiB, too large for a microcontroller."
        )
    damaged = McutrainError(f"{path} is not an ONNX model, or it is damaged. Export it again.")
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise damaged from error
    graph = model.graph
    if not (graph.node and graph.input and graph.output and model.opset_import):
        raise damaged
    if max(len(graph.node), len(graph.initializer), len(graph.input)) > MAX_NODES:
        raise McutrainError(f"{path} has over {MAX_NODES:,} nodes, the limit.")
    return model


def _prune(graph: onnx.GraphProto) -> None:
    del graph.output[1:]
    needed = {graph.output[0].name}
    for place in reversed(range(len(graph.node))):
        if needed.intersection(filter(None, graph.node[place].output)):
            needed.update(graph.node[place].input)
        else:
            del graph.node[place]


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    yield from (each.t for node in graph.node for each in node.attribute if each.HasField("t"))


def _load_external(path: Path, tensor: onnx.TensorProto, budget: int) -> int:
    """PyTorch keeps weights in a second file beside the model. No other place is read."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    name, folder = entries.get("location", ""), path.parent.resolve()
    try:
        source = (folder / name).resolve()
        if not source.is_relative_to(folder):
            raise McutrainError(f"{path} points to {quoted(name)}, outside its own folder.")
        if not source.is_file():
            raise McutrainError(f"{path} keeps weights in {quoted(name)}. Put that file beside it.")
        if int(entries.get("length") or source.stat().st_size) > budget:
            raise McutrainError(f"{path} has over {MAX_BYTES >> 20} MiB of weights, the limit.")
        load_external_data_for_tensor(tensor, str(folder))
    except McutrainError:
        raise
    except (OSError, ValueError, TypeError, RuntimeError, onnx.checker.ValidationError) as error:
        raise McutrainError(f"{path}: cannot read its weights from {quoted(name)}.") from error
    return len(tensor.raw_data)
