"""Small ONNX graphs for tests."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def chain(path, shape, *steps, opset=20):
    """Save a graph of (operator, operands..., attributes) steps, and give its path.

    Each step takes the one before it first. An operand is a constant, or the number of a step.
    """
    nodes, constants = [], []
    for number, (operator, *operands) in enumerate(steps, 1):
        attributes = operands.pop() if operands and isinstance(operands[-1], dict) else {}
        names = [f"t{number - 1}"]
        for operand in operands:
            if isinstance(operand, int):
                names.append(f"t{operand}")
                continue
            array = np.asarray(operand)
            names.append(f"c{len(constants)}")
            array = array.astype(np.float32) if array.dtype.kind == "f" else array
            constants.append(numpy_helper.from_array(array, names[-1]))
        name = f"step{number}"
        nodes.append(helper.make_node(operator, names, [f"t{number}"], name, **attributes))
    graph = helper.make_graph(
        nodes,
        "chain",
        [helper.make_tensor_value_info("t0", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(f"t{len(steps)}", onnx.TensorProto.FLOAT, None)],
        constants,
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


def reference(path, inputs):
    """The first output, from ONNX Runtime."""
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, settings)
    return session.run(None, {session.get_inputs()[0].name: inputs.astype(np.float32)})[0]
