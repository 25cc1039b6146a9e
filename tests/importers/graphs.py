"""Small ONNX graphs for tests, and the data of the real exports."""

from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn import datasets

EXPORTS = Path(__file__).parent / "exports"


@cache
def rows_of(export):
    """The frame and the answers that a file in `EXPORTS` was made for."""
    load = getattr(datasets, f"load_{export.split('-')[0]}")
    frame, answers = load(return_X_y=True, as_frame=True)
    if "named" in export:
        answers = answers.map({0: "barolo", 1: "grignolino", 2: "barbera"})
    if "columns" in export:
        shades = np.array(["pale", "red", "dark"])[np.digitize(frame.color_intensity, [4, 6])]
        frame = frame.assign(shade=shades)
    return frame, answers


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
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), path)
    return path
