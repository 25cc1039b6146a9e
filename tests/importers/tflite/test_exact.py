"""An int8 file gives TFLite Micro's outputs, bit for bit."""

import numpy as np
import pytest

import mcutrain
from mcutrain.program import simulator
from mcutrain.program.operations import State, Window
from tests.importers.tflite.files import NONE, RELU, Graph, tensors, tflite_micro
from tests.importers.tflite.networks import LAYERS, recurrent, wake_word
from tests.robustness.damage import TRIALS

SEEDS = range(max(TRIALS // 25, 8))


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_equals_tflite_micro(layer, tmp_path):
    distinct = set()
    for seed in SEEDS:
        graph = Graph(seed)
        path = graph.save(tmp_path, LAYERS[layer](graph))
        model = mcutrain.import_tflite(path)
        size = model.program.input.size
        rows = tensors(size, 256 if size == 1 else 24, seed)
        rows[-1] = np.arange(size) % 256 - 128
        expected = tflite_micro(path, rows)
        assert model.run(rows).tolist() == expected.tolist(), f"seed {seed}"
        bounds = model.program.output.bounds
        assert (bounds.low <= expected).all() and (expected <= bounds.high).all()
        distinct.update(expected.ravel().tolist())
    assert len(distinct) > 30


def test_several_outputs_follow_each_other(tmp_path):
    graph = Graph()
    hidden = graph.dense(graph.input((1, 6)), 5, RELU)
    path = graph.save(tmp_path, graph.dense(hidden, 2), hidden)
    model, rows = mcutrain.import_tflite(path), tensors(6, 20)
    assert [target.size for target in model.targets] == [2, 5]
    assert np.array_equal(model.run(rows), tflite_micro(path, rows, outputs=2))


def test_uint8_ends_are_kept(tmp_path):
    graph = Graph()
    graph.inputs.append(graph.tensor((1, 6), 0.5, 3, "uint8"))
    scores = graph.softmax(
        graph.dense(graph.add("QUANTIZE", [0], graph.tensor((1, 6), 0.5, -125)), 4)
    )
    path = graph.save(
        tmp_path, graph.add("QUANTIZE", [scores], graph.tensor((1, 4), 1 / 256, 0, "uint8"))
    )
    model, rows = mcutrain.import_tflite(path), tensors(6, 50, low=0)
    assert model.task == "classify"
    assert np.array_equal(model.run(rows), tflite_micro(path, rows))


def with_float_ends(folder):
    graph = Graph(3)
    graph.inputs.append(graph.tensor((1, 2), type="float32"))
    result = graph.dense(graph.add("QUANTIZE", [0], graph.tensor((1, 2), 0.037, -20)), 8, NONE)
    path = graph.save(
        folder, graph.add("DEQUANTIZE", [result], graph.tensor((1, 8), type="float32"))
    )
    halves = (tensors(2, 300) + 20.5).astype(np.float32) * np.float32(0.037)
    return path, np.vstack([halves, np.nextafter(halves, 0), halves * 1.3])


def test_float_ends_are_converted_as_tflite_micro_does_even_at_a_tie(tmp_path):
    path, rows = with_float_ends(tmp_path)
    model = mcutrain.load(mcutrain.import_tflite(path).save(tmp_path / "net.json"))
    assert np.array_equal(model.predict(rows).astype(np.float32), tflite_micro(path, rows))


@pytest.mark.parametrize(("build", "kept_as"), [(wake_word, Window), (recurrent, State)])
def test_variables_become_the_state_of_push(build, kept_as, tmp_path):
    for seed in SEEDS:
        graph = Graph(seed)
        path = graph.save(tmp_path, build(graph))
        model = mcutrain.load(mcutrain.import_tflite(path).save(tmp_path / "net.json"))
        rows = tensors(model.program.input.size, 30, seed)[::-1]
        expected = tflite_micro(path, rows)
        outputs, ready = simulator.Streamer(model.program).push(rows)
        assert np.array_equal(outputs, expected) and ready.all()
        assert np.array_equal(model.run(rows[:1]), expected[:1])
        kinds = {type(step) for step in model.program.push.steps} & {State, Window}
        assert kinds == {kept_as}


@pytest.mark.parametrize(
    "name", ["kws", "ic", "vww", "ad", "sww", "micro_speech", "hello_world_int8", "hobby_okay_nabu"]
)
def test_a_real_model_equals_tflite_micro(shared, name):
    folder = shared / "data/tflite"
    model = mcutrain.import_tflite(folder / f"{name}.tflite")
    size = model.program.input.size
    rows = tensors(size, 200 if size < 200 else 6)
    if (real := folder / f"inputs/{name}.npy").exists():
        rows = np.vstack([rows, np.load(real)[:8].reshape(-1, size)])
    outputs = (
        simulator.Streamer(model.program).push(rows)[0] if model.program.push else model.run(rows)
    )
    assert np.array_equal(outputs, tflite_micro(folder / f"{name}.tflite", rows))
