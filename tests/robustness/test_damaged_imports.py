"""TFLite and ONNX files, damaged. MCUTRAIN_TRIALS sets how many each reader gets."""

from contextlib import suppress

import numpy as np
import onnx
from onnx import numpy_helper

import mcutrain
from benchmarks.rigs.exports import EXPORTS
from tests.data.exports import save
from tests.importers import test_trees as trees
from tests.importers.graphs import chain
from tests.importers.tflite.files import Graph, c_array
from tests.importers.tflite.networks import LAYERS, residual_network, wake_word
from tests.robustness.damage import (
    INT32_ENDS,
    assert_survives,
    damaged_binary,
    damaged_bytes,
    mostly_until_fitting,
)

ODD_FIELDS = {
    int: [*INT32_ENDS, 3, 7, 2**40, 2**63 - 1],
    float: [0.0, -1.0, 1e-40, 3e38, np.inf, np.nan],
    str: ["", "t0", "t1", "X", "a\nb", "Relu", "Reshape", "Gemm", "ai.onnx.ml"],
    bytes: [b"", b"\xff", b"LEAF", b"BRANCH_EQ", b"SAME_UPPER", b"\xff" * 8],
}


def test_tflite(tmp_path):
    originals, path = [], tmp_path / "net.tflite"
    builds = [(each, "int8") for each in (residual_network, wake_word, *LAYERS.values())]
    builds += [(LAYERS[name], "float32") for name in ("convolution", "depthwise", "dense")]
    for build, kind in builds:
        graph = Graph(type=kind)
        content = graph.content(build(graph))
        rows = np.random.default_rng(0).normal(size=(12, np.prod(graph.shape(0))))
        originals.append((content, rows))

    def trial(draw):
        original, rows = draw.choice(originals[-3:] if draw.random() < 0.15 else originals)
        content = bytearray(original)
        for _ in range(draw.choice([1, 1, 2, 4])):  # in place, since a flatbuffer is all offsets
            at = draw.randrange(8, len(content) - 4) & ~3
            content[at : at + 4] = (draw.choice(INT32_ENDS) % 2**32).to_bytes(4, "little")
        if draw.random() < 0.2:
            content = damaged_bytes(draw.choice([original, c_array(original).encode()]), draw)
        save(path, bytes(content))
        with mostly_until_fitting(draw) as progress:
            try:
                model = mcutrain.import_tflite(path)
            except mcutrain.UsageError:  # it is to be calibrated
                task = draw.choice(["regress", "classify"])
                model = mcutrain.import_tflite(path, rows, task=task, progress=progress)
            model.run(np.zeros((1, model.program.input.size)))

    assert_survives(trial)


def damage_message(message, draw):
    """Change, in place, one field somewhere in a protocol buffer, which stays well-formed."""
    fields = message.ListFields()
    if not fields:
        return
    field, value = draw.choices(fields, [6 if it.message_type else 1 for it, _ in fields])[0]
    at = draw.randrange(len(value)) if field.is_repeated else None
    item = value if at is None else value[at]
    if draw.random() < 0.07:
        if at is None:
            message.ClearField(field.name)
        elif draw.random() < 0.5:
            del value[at]
        else:
            value.append(item)
    elif field.message_type:
        damage_message(item, draw)
    else:
        new = draw.choice(ODD_FIELDS[type(item)])
        if field.name == "raw_data" and item:
            new = damaged_binary(item, draw)
        with suppress(ValueError):  # too large for its field, or no member of its enumeration
            if at is None:
                setattr(message, field.name, new)
            else:
                value[at] = new


def assert_imports_survive(path, originals):
    """`originals` are the content of each file, and how many inputs it takes."""
    rng = np.random.default_rng(0)
    rows = {inputs: rng.normal(size=(12, inputs)) for _, inputs in originals}

    def trial(draw):
        content, inputs = draw.choice(originals)
        if draw.random() < 0.25:
            save(path, damaged_binary(content, draw))
        else:
            model = onnx.load_model_from_string(content)
            for _ in range(draw.choice([1, 1, 2])):
                damage_message(model if draw.random() < 0.1 else model.graph, draw)
            save(path, model.SerializeToString())
        with mostly_until_fitting(draw) as progress:
            task = draw.choice([None, "regress", "classify"])
            mcutrain.import_onnx(path, rows[inputs], task=task, progress=progress)

    assert_survives(trial)


def test_onnx_networks(tmp_path):
    path, weights = tmp_path / "net.onnx", np.random.default_rng(0).normal
    sliding = {"kernel_shape": [2, 2], "strides": [1, 1], "pads": [0, 0, 1, 1]}
    layers = [
        ("Conv", weights(size=(2, 1, 2, 2)), weights(size=2), sliding | {"group": 1}),
        ("BatchNormalization", *np.ones((4, 2)), {"epsilon": 0.001}),
        ("LeakyRelu", {"alpha": 0.1}),
        ("MaxPool", sliding),
        ("Transpose", {"perm": [0, 2, 3, 1]}),
        ("Reshape", [-1, 18]),
        ("Gemm", weights(size=(3, 18)), weights(size=3), {"transB": 1}),
        ("Softmax", {"axis": 1}),
    ]
    originals = [(chain(path, ["n", 1, 3, 3], *layers).read_bytes(), 9)] * 2
    for name in ("mlp_torchscript", "pca_skl2onnx", "normalised_keras_torch"):
        originals.append(((EXPORTS / f"wine-{name}.onnx").read_bytes(), 13))
    assert_imports_survive(path, originals)


def test_onnx_trees(tmp_path):
    path, stumps = tmp_path / "trees.onnx", trees.stumps(trees.rows(20, 0)[0])
    regressor = stumps | trees.leaves("target", 2, trees.WEIGHTS) | {"base_values": [3.0, -1.0]}
    classifier = stumps | trees.leaves("class", 3, trees.WEIGHTS) | {"post_transform": "SOFTMAX"}
    newer = {
        **{f"nodes_{it}": [0, 1] for it in ("featureids", "trueleafs")},
        **{f"nodes_{it}": [1, 1] for it in ("truenodeids", "falseleafs")},
        "nodes_falsenodeids": [0, 2],
        "nodes_modes": numpy_helper.from_array(np.uint8([1, 3])),
        "nodes_splits": numpy_helper.from_array(np.float32([0.1, 4])),
        "leaf_weights": numpy_helper.from_array(np.float32([1, 20, -5])),
        "leaf_targetids": [0, 0, 0],
    }
    labels = {"classlabels_strings": [*"abc"]}
    words = {"label": onnx.TensorProto.STRING}
    files = [
        ("TreeEnsembleRegressor", 3, trees.FLOATS, regressor | {"n_targets": 2}),
        ("TreeEnsembleClassifier", 3, words | trees.FLOATS, classifier | labels),
        ("TreeEnsemble", 5, trees.FLOATS, newer | {"n_targets": 1, "tree_roots": [0]}),
    ]
    contents = [trees.saved(path, *first, **last).read_bytes() for *first, last in files]
    assert_imports_survive(path, [(content, 4) for content in contents])
