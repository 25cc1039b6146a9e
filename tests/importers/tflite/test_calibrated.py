"""A file that is not int8 is calibrated on data, and then follows its original."""

import numpy as np
import pytest

import mcutrain
from mcutrain.importers.tflite.file import read_subgraphs
from mcutrain.importers.tflite.tracing import trace_tflite
from tests.importers.tflite.files import RELU, RELU6, Graph, schema, tensors, tflite_micro
from tests.importers.tflite.networks import LAYERS

ONLY_QUANTISED = {"four_bit_weights", "scale_above_one", "nearly_dead_channels", "QUANTIZE"}
NOT_IN_FLOAT = {"softmax", "residual_network", "pad_with_a_value", "concatenation", "REDUCE_MIN"}


@pytest.mark.parametrize("layer", [it for it in LAYERS if it not in ONLY_QUANTISED | NOT_IN_FLOAT])
def test_the_float_graph_of_a_layer_equals_tflite_micro(layer, tmp_path):
    for seed in range(4):
        graph = Graph(seed, "float32")
        path = graph.save(tmp_path, LAYERS[layer](graph))
        traced = trace_tflite("net", read_subgraphs(path)[0], float_inputs=False)
        rows = graph.rng.normal(size=(4, traced.entry.size)).astype(np.float32) * 2
        # A curve is held as straight pieces, which cut its corners.
        assert np.allclose(traced.run(rows), tflite_micro(path, rows), atol=5e-3), f"seed {seed}"


def small_network(graph):
    first = graph.convolution(graph.input((1, 6, 5, 2)), 8, fused=RELU6)
    branch = graph.convolution(graph.convolution(first, 8, fused=RELU, depthwise=True), 8, (1, 1))
    return graph.dense(graph.pair("ADD", first, branch, RELU), 4)


def test_a_float_file_asks_for_data_and_then_follows_its_original(cli, tmp_path):
    graph = Graph(type="float32")
    path = graph.save(tmp_path, graph.softmax(small_network(graph)))
    result = cli("import", path, "-o", tmp_path / "net.json")
    assert result.exit_code == 2 and "computes in float32" in result.output
    rows = graph.rng.normal(size=(200, 6, 5, 2))
    model = mcutrain.import_tflite(path, rows)
    assert np.mean(model.predict(rows) == tflite_micro(path, rows).argmax(axis=1)) > 0.95
    mcutrain.emit(model, tmp_path / "c", name="net")
    header = (tmp_path / "c/net.h").read_text()
    assert "shape (6, 5, 2)" in header and "NET_INPUT_" not in header


def values_of(model, rows):
    return model.run(rows) * model.targets[0].scale


@pytest.mark.parametrize("beta", [1.0, 0.5])
def test_a_float_softmax_still_gives_probabilities(beta, tmp_path):
    graph = Graph(type="float32")
    path = graph.save(tmp_path, graph.softmax(graph.dense(graph.input((1, 6)), 4), beta))
    rows = graph.rng.normal(size=(200, 6))
    model = mcutrain.import_tflite(path, rows)
    assert np.allclose(values_of(model, rows), tflite_micro(path, rows), atol=0.02)
    assert "probabilities differ" in model.scores.summary[1]
    assert mcutrain.verify(model, board="cortex-m4", emulate=True, samples=20)


def test_probabilities_that_are_nearly_equal_keep_their_best_class(tmp_path):
    graph = Graph(type="float32")
    path = graph.save(tmp_path, graph.softmax(graph.dense(graph.input((1, 6)), 4), 1e-3))
    rows = graph.rng.normal(size=(200, 6))
    model = mcutrain.import_tflite(path, rows)
    assert np.mean(model.predict(rows) == tflite_micro(path, rows).argmax(axis=1)) > 0.97


def test_one_logistic_gives_the_probability_of_each_of_two_classes(tmp_path):
    graph = Graph(type="float32")
    score = graph.dense(graph.input((1, 6)), 1)
    path = graph.save(tmp_path, graph.add("LOGISTIC", [score], graph.tensor((1, 1))))
    rows = graph.rng.normal(size=(200, 6))
    model = mcutrain.import_tflite(path, rows, classes="off,on")
    wanted = tflite_micro(path, rows)
    assert np.allclose(values_of(model, rows), np.hstack([1 - wanted, wanted]), atol=0.02)


@pytest.mark.parametrize("gain", [1, 30])
def test_several_logistics_give_their_probabilities_and_keep_the_best_class(gain, tmp_path):
    graph = Graph(type="float32")
    scores = graph.dense(graph.input((1, 6)), 3)
    rows = gain * graph.rng.normal(size=(200, 6))
    best = tflite_micro(graph.save(tmp_path, scores), rows).argmax(axis=1)
    path = graph.save(tmp_path, graph.add("LOGISTIC", [scores], graph.tensor((1, 3))))
    model = mcutrain.import_tflite(path, rows, task="classify")
    assert np.abs(values_of(model, rows) - tflite_micro(path, rows)).mean() < 0.005
    assert np.mean(model.predict(rows) == best) > 0.97
    assert mcutrain.verify(model, board="cortex-m4", emulate=True, samples=20)


def test_options_may_be_generators_and_scaling_is_said_to_be_built_in(tmp_path):
    graph = Graph(type="float32")
    path = graph.save(tmp_path, graph.softmax(graph.dense(graph.input((1, 2)), 3)))
    rows = graph.rng.normal(size=(50, 2))
    model = mcutrain.import_tflite(path, rows, classes=iter("abc"), std=iter([2.0, 3.0]))
    assert list(model.training.config["classes"]) == list(model.classes) == ["a", "b", "c"]
    assert any("unscaled readings" in note for note in model.training.notes)


def test_an_old_uint8_file_follows_the_int8_file_of_the_same_numbers(tmp_path):
    """Its ReLUs are only in its ranges, and its weights have zero points."""
    graph, rows = Graph(5), tensors(12, 300)
    hidden = graph.dense(graph.input((1, 12)), 16)
    graph.tensors[hidden].quantization.zeroPoint[:] = -128
    result = graph.dense(hidden, 3)
    graph.tensors[result].quantization.zeroPoint[:] = 0
    graph.tensors[result].quantization.scale[:] = 0.03
    wanted = mcutrain.import_tflite(graph.save(tmp_path, result)).predict(rows)
    for tensor in graph.tensors:
        if tensor.type == schema.TensorType.INT8:
            tensor.type = schema.TensorType.UINT8
            tensor.quantization.zeroPoint += 128
            if tensor.buffer:
                graph.buffers[tensor.buffer].data = graph.buffers[tensor.buffer].data ^ 128
    model = mcutrain.import_tflite(graph.save(tmp_path, result), rows + 128, task="regress")
    assert np.std(model.predict(rows + 128) - wanted) < 0.04 * wanted.std()


def test_a_float_lstm_is_refused_before_data_is_asked_for(tmp_path):
    graph = Graph(type="float32")
    result = graph.add("UNIDIRECTIONAL_SEQUENCE_LSTM", [graph.input((1, 4))], graph.tensor((1, 4)))
    with pytest.raises(mcutrain.McutrainError, match="is an LSTM layer"):
        mcutrain.import_tflite(graph.save(tmp_path, result))


def test_an_unknown_fused_activation_is_refused_and_not_taken_for_tanh(tmp_path):
    graph = Graph(type="float32")
    result = graph.dense(graph.input((1, 4)), 3, schema.ActivationFunctionType.SIGN_BIT)
    with pytest.raises(mcutrain.McutrainError, match="neither a ReLU nor a tanh"):
        mcutrain.import_tflite(graph.save(tmp_path, result), graph.rng.normal(size=(50, 4)))
