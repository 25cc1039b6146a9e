"""The less usual ways in which a valid ONNX file can be written."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

import mcutrain
from tests.importers.graphs import chain, reference

rng = np.random.default_rng(0)
SEQUENCES = rng.normal(size=(120, 2, 11)).astype(np.float32)
FILTERS = ("Conv", rng.normal(size=(4, 2, 3)) / 2, rng.normal(size=4))


def assert_follows(path, inputs, tolerance=0.03):
    model = mcutrain.import_onnx(path, inputs, task="regress")
    wanted = reference(path, inputs).reshape(len(inputs), -1)
    assert np.std(model.predict(inputs) - wanted) < tolerance * wanted.std()
    assert model.scores["difference"] < 1.5 * tolerance * wanted.std()
    return model


def parsed(folder, graph, *functions, opsets='"": 18, "local": 1'):
    heading = '<domain: "local", opset_import: ["": 18, "local": 1]>\n'
    text = f"<ir_version: 10, opset_import: [{opsets}]>\n{graph}\n"
    model = onnx.parser.parse_model(text + "\n".join(heading + each for each in functions))
    onnx.save(model, folder / "net.onnx")
    return folder / "net.onnx"


GRAPH = "g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {0.5, -1, 2, 0.25}> { %s }"
FUNCTIONS = {
    "one call": (GRAPH % "y = local.Layer(x, w)", "Layer (a, w) => (o) { o = MatMul(a, w) }"),
    "nested, and called twice with the same names inside": (
        GRAPH % "h = local.Block(x, w)  y = local.Block(h, w)",
        "Block (a, w) => (o) { h = local.Layer(a, w)  o = Add(h, a) }",
        "Layer (a, w) => (o) { h = MatMul(a, w)  o = Relu(h) }",
    ),
    "with an attribute, given and left to its default": (
        GRAPH % "h = local.Layer<slope = 0.1>(x, w)  y = local.Layer(h, w)",
        "Layer <slope: float = 0.6> (a, w) => (o) "
        "{ h = MatMul(a, w)  o = LeakyRelu<alpha: float = @slope>(h) }",
    ),
}


@pytest.mark.parametrize("texts", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_file_s_own_functions_are_inlined(tmp_path, texts):
    assert_follows(parsed(tmp_path, *texts), SEQUENCES[:, :, 0])


def test_the_example_with_a_function_imports(cli, shared, tmp_path):
    files = [shared / "inputs/faults" / name for name in ("onnx-function.onnx", "onnx-rows.csv")]
    assert cli("import", files[0], "--data", files[1], "-o", tmp_path / "m.json").exit_code == 0
    assert mcutrain.load(tmp_path / "m.json").scores["agreement"] > 0.95


@pytest.mark.parametrize("last", ["o = Relu(a)", "o = local.F0(a)"], ids=["doubling", "endless"])
def test_functions_that_stand_for_a_huge_graph_are_refused(tmp_path, last):
    twice = "F{0} (a) => (o) {{ h = local.F{1}(a)  o = local.F{1}(h) }}"
    functions = [*(twice.format(n, n + 1) for n in range(40)), f"F40 (a) => (o) {{ {last} }}"]
    with pytest.raises(mcutrain.McutrainError, match="over 2,000 nodes"):
        mcutrain.import_onnx(parsed(tmp_path, GRAPH % "y = local.F0(x)", *functions), [[0, 1]])


def test_a_split_gives_each_of_its_outputs(tmp_path):
    gate = "h = MatMul(x, w)  a, b = Split<axis = 1, num_outputs = 2>(h)  s = Sigmoid(b)"
    path = parsed(tmp_path, GRAPH % f"{gate}  p = Mul(a, s)  y = Concat<axis = 1>(p, b)")
    assert_follows(path, SEQUENCES[:, :, 0])


SEQUENCE_STEPS = {
    "a max pool with stride 1 and padding": ("MaxPool", {"kernel_shape": [3], "pads": [1, 1]}),
    "a max pool with the same length": ("MaxPool", {"kernel_shape": [2], "auto_pad": "SAME_UPPER"}),
    "a mean with padding before": (
        "AveragePool",
        {"kernel_shape": [4], "strides": [2], "auto_pad": "SAME_LOWER"},
    ),
    "a clip with attributes": ("Clip", {"min": -0.2, "max": 0.6}),
    "a clip with one end": ("Clip", {"min": 0.1}),
    "an unsqueeze with attributes": ("Unsqueeze", {"axes": [1]}),
    "a sum over time": ("ReduceSum", {"axes": [2], "keepdims": 0}),
}


@pytest.mark.parametrize("step", SEQUENCE_STEPS.values(), ids=SEQUENCE_STEPS)
def test_a_sequence_layer_of_operator_set_9_follows_onnx_runtime(tmp_path, step):
    assert_follows(chain(tmp_path / "net.onnx", ["n", 2, 11], FILTERS, step, opset=9), SEQUENCES)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self._batches = iter([{"t0": SEQUENCES}])

    def get_next(self):
        return next(self._batches, None)


def quantised(folder, **options):
    padded = ("Conv", rng.normal(size=(4, 4, 3)) / 3, rng.normal(size=4), {"pads": [1, 1]})
    steps = [FILTERS, ("Relu",), padded, ("Add", 2), ("Relu",), ("MaxPool", {"kernel_shape": [2]})]
    steps += [("Flatten",), ("Gemm", rng.normal(size=(32, 3)) / 5, rng.normal(size=3))]
    path = chain(folder / "float.onnx", ["n", 2, 11], *steps, opset=13)
    quantization.quantize_static(path, folder / "net.onnx", Calibration(), **options)
    return folder / "net.onnx"


@pytest.mark.parametrize("kind", ["QInt8", "QUInt8"])
def test_a_qdq_file_keeps_the_relus_that_its_ranges_stand_for(tmp_path, kind):
    options = {"activation_type": quantization.QuantType[kind], "per_channel": kind == "QInt8"}
    path = quantised(tmp_path, **options)
    assert "Relu" not in {node.op_type for node in onnx.load(path).graph.node}
    assert len(assert_follows(path, SEQUENCES, tolerance=0.04).program.layers) == 3


def test_a_file_of_integer_operators_is_told_what_to_do(tmp_path):
    path = quantised(tmp_path, quant_format=quantization.QuantFormat.QOperator)
    with pytest.raises(mcutrain.McutrainError, match="Import the float file, or a QDQ one"):
        mcutrain.import_onnx(path, SEQUENCES)


def test_a_linear_regressor_with_a_transform_is_refused_and_not_taken_for_a_plain_one(tmp_path):
    def regressor(transform):
        attributes = f'coefficients = [0.5, -1.0], post_transform = "{transform}"'
        graph = GRAPH.replace("float[n,2] y", "float[n,1] y")
        node = f"y = ai.onnx.ml.LinearRegressor<{attributes}>(x)"
        return parsed(tmp_path, graph % node, opsets='"": 18, "ai.onnx.ml": 1')

    assert mcutrain.import_onnx(regressor("NONE"), SEQUENCES[:, :, 0]).scores["difference"] < 0.05
    with pytest.raises(mcutrain.McutrainError, match="transforms its weighted sums"):
        mcutrain.import_onnx(regressor("PROBIT"), SEQUENCES[:, :, 0])
