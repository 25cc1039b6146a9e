"""A network over a window of readings calibrates on recordings, and gets `push`."""

import numpy as np
import pytest

import mcutrain
from mcutrain.program import simulator
from tests.importers.graphs import chain, reference
from tests.importers.tflite.files import RELU, VALID, Graph, tflite_micro

WINDOW, UNITS = 8, np.array([1.0, 50.0, 0.2])
rng = np.random.default_rng(0)


def recording(axis, length=30):
    """A wave that is largest along one axis."""
    phases = np.arange(length)[:, None] * 0.9 + rng.uniform(0, 6, 3)
    return (np.sin(phases) * np.where(np.arange(3) == axis, 2, 0.3) * UNITS).round(3)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for axis, label in enumerate(("across", "along", "up")):
        (folder / label).mkdir()
        for take in range(5):
            rows = np.column_stack([np.arange(30) * 20, recording(axis)])
            np.savetxt(
                folder / label / f"{take}.csv", rows, "%g", ",", header="ms,x,y,z", comments=""
            )
    return folder


def windows_of(readings):
    return np.lib.stride_tricks.sliding_window_view(readings, WINDOW, axis=0).transpose(0, 2, 1)


# Each gives an axis's mean size as its score: (shape, steps, from (window, reading, column)).
SIZES = [("Abs",), ("Conv", np.eye(3)[:, :, None]), ("ReduceMean", [2], {"keepdims": 0})]
NETWORKS = {
    "columns first": (["n", 3, WINDOW], SIZES, lambda each: each.transpose(0, 2, 1)),
    "columns last": (["n", WINDOW, 3], [("Transpose", {"perm": [0, 2, 1]}), *SIZES], np.array),
    "flat": (
        ["n", 3 * WINDOW],
        [("Abs",), ("MatMul", np.tile(np.eye(3), (WINDOW, 1)))],
        lambda each: each.reshape(len(each), -1),
    ),
}


@pytest.mark.parametrize("layout", NETWORKS)
def test_a_folder_of_recordings_gives_a_model_with_push(cli, tmp_path, recordings, layout):
    shape, steps, arranged = NETWORKS[layout]
    path = chain(tmp_path / "net.onnx", shape, *steps, ("Softmax",))
    options = "--std", ",".join(map(str, UNITS)), "-o", tmp_path / "net.json"
    assert (
        "windows of the last recordings"
        in cli("import", path, "--data", recordings, *options).output
    )
    model = mcutrain.load(tmp_path / "net.json")
    assert ([each.name for each in model.features], model.window) == (["x", "y", "z"], WINDOW)
    assert model.classes == ("across", "along", "up") and model.sample_period == 0.02
    assert model.scores["accuracy"] == model.scores["agreement"] == 1

    readings = np.vstack([recording(2), recording(0)])
    outputs, ready = simulator.Streamer(model.program).push(model.encode_readings(readings))
    assert ready.tolist() == [False] * (WINDOW - 1) + [True] * (61 - WINDOW)
    assert np.array_equal(outputs[ready], model.run(windows_of(readings)))
    wanted = reference(path, arranged(windows_of(readings) / UNITS)).argmax(axis=1)
    assert np.mean(model.class_indices(outputs[ready]) == wanted) > 0.95


def test_with_a_hop_the_outputs_hold_between_decisions(tmp_path, recordings):
    path = chain(tmp_path / "net.onnx", ["n", 3, WINDOW], *SIZES, ("Softmax",))
    model, readings = mcutrain.import_onnx(path, recordings, std=UNITS, hop=3), recording(1)
    outputs, ready = simulator.Streamer(model.program).push(model.encode_readings(readings))
    decisions = model.run(windows_of(readings))[::3]
    assert np.array_equal(outputs[ready], decisions.repeat(3, axis=0)[: 31 - WINDOW])
    assert mcutrain.verify(model, board="rv32imc", emulate=True, samples=40)


def test_one_log_without_answers_calibrates_too(tmp_path):
    path = chain(tmp_path / "net.onnx", ["n", 3, WINDOW], *SIZES)
    readings = np.vstack([recording(axis % 3) for axis in range(9)])
    np.savetxt(tmp_path / "log.csv", readings, "%g", ",", header="x,y,z", comments="")
    model = mcutrain.import_onnx(path, tmp_path / "log.csv", task="regress")
    assert model.window == WINDOW and model.scores["difference"] < 0.3


def test_recordings_that_do_not_fill_the_window_are_named(tmp_path, recordings):
    path = chain(tmp_path / "net.onnx", ["n", 3, 40], *SIZES, ("Softmax",))
    with pytest.raises(mcutrain.McutrainError, match="takes 40 readings, and no recording"):
        mcutrain.import_onnx(path, recordings)
    with pytest.raises(mcutrain.McutrainError, match=r'columns "x", "y" of .* do not fill'):
        mcutrain.import_onnx(path, recordings, features="x,y")


def test_an_int8_network_stays_exact_when_it_is_given_recordings(tmp_path, recordings):
    graph = Graph()
    graph.inputs.append(graph.tensor((1, WINDOW, 3, 1), 0.5, 7))
    hidden = graph.convolution(0, 4, (3, 3), padding=VALID, fused=RELU)
    path = graph.save(tmp_path, graph.softmax(graph.dense(hidden, 3)))
    model, readings = mcutrain.import_tflite(path, recordings), recording(1) / 2
    assert model.classes == ("across", "along", "up") and "accuracy" in model.scores
    outputs, ready = simulator.Streamer(model.program).push(model.encode_readings(readings))
    integers = np.trunc(readings * 2 + np.copysign(0.5, readings)) + 7
    assert np.array_equal(outputs[ready], tflite_micro(path, windows_of(integers)))
    assert mcutrain.import_tflite(path, window=WINDOW).program.push.parameter.size == 3
