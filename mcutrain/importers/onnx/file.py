"""Reading an ONNX file that may be damaged, huge, or point to other files."""

import math
from collections.abc import Iterator
from pathlib import Path

from mcutrain.errors import McutrainError, needs_extra, quoted
from mcutrain.files import read_file
from mcutrain.importers.traced import brief
from mcutrain.nn.graph import MAX_WEIGHTS

with needs_extra("onnx"):
    import onnx
    import onnx.inliner
    from google.protobuf.message import DecodeError
    from onnx.external_data_helper import load_external_data_for_tensor, uses_external_data

MAX_BYTES = 2**25
MAX_NODES = 2000
MAX_CONSTANTS = 2 * MAX_WEIGHTS

_OTHER_FORMATS = {
    b"\x80": "a pickle, which is never opened. In Python, pass it to mcutrain.from_sklearn",
    b"PK": "a PyTorch or Keras archive. Export it with torch.onnx.export or Keras's model.export",
    b"\x89HDF": 'an HDF5 file. Export it with Keras\'s model.export(path, format="onnx")',
    b"\x1c\0\0\0TFL3": "a TensorFlow Lite model. In Python, pass it to mcutrain.import_tflite",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the model with git lfs pull",
}


def read_onnx(path: Path) -> onnx.ModelProto:
    """The model with its weights, cut down to what its first output needs."""
    model = _parse(path)
    if model.functions:
        model = _inlined(path, model)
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
    if (
        max(len(graph.node), len(graph.initializer), len(graph.input), len(model.functions))
        > MAX_NODES
    ):
        raise McutrainError(f"{path} has over {MAX_NODES:,} nodes, the limit.")
    return model


def _inlined(path: Path, model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with the bodies of its own functions in the place of their calls.

    A small file can stand for a huge graph, or an endless one, so the result is measured first.
    """
    bodies = {(each.domain, each.name, each.overload): each.node for each in model.functions}
    pending, nodes, size = list(model.graph.node), 0, 0
    while pending:
        node = pending.pop()
        pending.extend(bodies.get((node.domain, node.op_type, node.overload), ()))
        pending.extend(inner for attribute in node.attribute for inner in attribute.g.node)
        nodes, size = nodes + 1, size + node.ByteSize()
        if nodes + len(pending) > MAX_NODES or size > MAX_BYTES:
            raise McutrainError(f"{path} has over {MAX_NODES:,} nodes, the limit.")
    # Only the functions may name the operator sets that they use.
    known = {each.domain for each in model.opset_import}
    needed = {it.domain: it for function in model.functions for it in function.opset_import}
    model.opset_import.extend(each for domain, each in needed.items() if domain not in known)
    for function in model.functions:
        _call_with_defaults(model, function)
    try:
        return onnx.inliner.inline_local_functions(model, convert_version=True)
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise McutrainError(f"{path} is damaged in its functions: {brief(error)}.") from error


def _call_with_defaults(model: onnx.ModelProto, function: onnx.FunctionProto) -> None:
    """onnx's inliner drops an attribute that a call leaves to the function's default."""
    for nodes in (model.graph.node, *(each.node for each in model.functions)):
        for node in nodes:
            if (node.domain, node.op_type) == (function.domain, function.name):
                given = {attribute.name for attribute in node.attribute}
                node.attribute.extend(it for it in function.attribute_proto if it.name not in given)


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
