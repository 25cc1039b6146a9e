"""The forms that a TFLite model comes in, and the ones that are refused with their cause."""

import re

import numpy as np
import pytest

import mcutrain
from mcutrain.importers.tflite import file
from tests.importers.tflite.files import Graph, c_array, tensors, tflite_micro
from tests.importers.tflite.networks import residual_network, wake_word


@pytest.fixture(scope="module")
def content():
    graph = Graph()
    return graph.content(residual_network(graph))


def in_decimal(content):
    return "const uint8_t model[] PROGMEM = {" + ",".join(map(str, content)) + "};"


def as_arduino_keeps_it(content):
    """With a licence, another array, upper case, remarks between the bytes, and CRLF."""
    body = c_array(content).upper().replace(",\n", ", // more {\n", 3).replace("\n", "\r\n")
    return f'/* {{ 1, 2 }} */\n#include "model.h"\nint sizes[] = {{1, 2, 3, 4}};\nalignas(8) {body}'


@pytest.mark.parametrize(
    ("spell", "encoding"),
    [
        (c_array, "ascii"),
        (c_array, "utf-16"),
        (in_decimal, "ascii"),
        (as_arduino_keeps_it, "ascii"),
    ],
)
def test_a_c_array_gives_the_same_model(cli, tmp_path, content, spell, encoding):
    (tmp_path / "net.bin").write_bytes(content)
    (tmp_path / "model.cc").write_text(spell(content), encoding)
    for name in ("net.bin", "model.cc"):
        assert cli("import", tmp_path / name, "-o", tmp_path / f"{name}.json").exit_code == 0
    assert len({mcutrain.load(path).hash for path in tmp_path.glob("*.json")}) == 1


def with_operator(kind, name="sequential_1/memory/Result", type="int8"):
    graph = Graph(type=type)
    source = graph.dense(graph.input((1, 4)), 4)
    return graph.content(graph.add(kind, [source], graph.activation((1, 4), name=name)))


def with_two_inputs():
    graph = Graph()
    return graph.content(graph.pair("ADD", graph.input((1, 4)), graph.input((1, 4))))


def with_a_batch():
    graph = Graph()
    return graph.content(graph.convolution(graph.input((2, 4, 4, 1)), 2))


def with_a_huge_image():
    graph = Graph()
    return graph.content(graph.convolution(graph.input((1, 9000, 9000, 1)), 2))


def with_one_matrix_used_many_times():
    graph = Graph()
    source = graph.input((1, 300))
    result = graph.dense(source, 300)
    graph.operators *= 50
    return graph.content(result)


REFUSALS = {
    r'"memory" is an LSTM layer \(UNI': lambda _: with_operator("UNIDIRECTIONAL_SEQUENCE_LSTM"),
    "one of its layers is a loop, as a GRU": lambda _: with_operator("WHILE", "Identity"),
    'the custom operator "Wavelet", which is not': lambda _: with_operator("Wavelet"),
    "the operator CUMSUM, which is not supported": lambda _: with_operator("CUMSUM"),
    "it has 2 inputs": lambda _: with_two_inputs(),
    "a convolution .* batch of 2 images": lambda _: with_a_batch(),
    "too large .* 162,000,000 values": lambda _: with_a_huge_image(),
    "too large .* 4,515,000 weights": lambda _: with_one_matrix_used_many_times(),
    "over the 16 MiB": lambda content: content + bytes(file.MAX_BYTES),
    "damaged or cut short": lambda content: content[: len(content) // 2],
    "is damaged": lambda content: c_array(content).encode()[:3000],
    "not a TensorFlow Lite model": lambda _: b"extern const unsigned char g_model[];",
    "is not a TensorFlow": lambda _: b"",
    "Git LFS": lambda _: b"version https://git-lfs.github.com/spec/v1\n",
    "holds 2 models": lambda content: c_array(content).encode() * 2,
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_is_one_line_with_its_cause(cli, tmp_path, content, cause):
    (tmp_path / "net.tflite").write_bytes(REFUSALS[cause](content))
    result = cli("import", tmp_path / "net.tflite", "-o", tmp_path / "net.json")
    assert result.exit_code == 1 and result.output.count("\n") == 1
    assert re.search(cause, result.output), result.output
    assert not (tmp_path / "net.json").exists()


@pytest.fixture
def pixels(tmp_path):
    """A file that takes two pixels, each from 0 to 1."""
    graph = Graph()
    graph.inputs.append(graph.tensor((1, 2), 1 / 255, -128))
    return graph.save(tmp_path, graph.dense(0, 1))


def test_bytes_are_taken_neither_for_int8_nor_for_fractions(pixels):
    rows = np.array([[0, 200], [90, 255], [30, 140]])
    with pytest.raises(mcutrain.McutrainError, match=r"holds 200.*from -128 to 127"):
        mcutrain.simulate(mcutrain.import_tflite(pixels), rows)
    with pytest.raises(mcutrain.McutrainError, match=r"from 0 to 255.*real values from 0 to 1\."):
        mcutrain.import_tflite(pixels, rows)
    real = mcutrain.simulate(mcutrain.import_tflite(pixels, rows / 255), rows / 255)
    whole = mcutrain.simulate(mcutrain.import_tflite(pixels), rows - 128)
    assert np.array_equal(real.outputs, whole.outputs)


def test_a_file_that_was_not_imported_is_not_called_damaged(cli, pixels):
    result = cli("info", pixels)
    assert result.exit_code == 1 and "`mcutrain import`" in result.output


def test_a_model_of_a_few_integers_has_a_surface(cli, tmp_path, pixels):
    mcutrain.import_tflite(pixels).save(tmp_path / "net.json")
    assert cli("plot", tmp_path / "net.json", "surface", "-o", tmp_path / "net.svg").exit_code == 0


def test_real_values_are_not_rounded_into_an_integer_tensor(tmp_path):
    graph = Graph()
    graph.inputs.append(graph.tensor((1, 1), 0.25, -100))
    path = graph.save(tmp_path, graph.dense(0, 3))
    with pytest.raises(mcutrain.McutrainError, match=r"1\.5 is not one.*--float-inputs"):
        mcutrain.import_tflite(path).predict([[1.5]])
    real = mcutrain.import_tflite(path, float_inputs=True).predict([[1.5], [np.nan]])
    assert np.array_equal(real, mcutrain.import_tflite(path).predict([[-94], [-100]]))


def test_a_streaming_model_is_given_an_array_of_whole_tensors(tmp_path):
    graph = Graph()
    path = graph.save(tmp_path, wake_word(graph))
    rows = tensors(6, 12)
    np.save(tmp_path / "frames.npy", rows.reshape(12, 2, 3).astype(np.int8))
    outputs = mcutrain.simulate(mcutrain.import_tflite(path), tmp_path / "frames.npy").outputs
    assert np.array_equal(outputs, tflite_micro(path, rows))


def test_vww_takes_an_array_of_its_pictures(shared):
    path, pictures = shared / "data/tflite/vww.tflite", shared / "data/tflite/inputs/vww.npy"
    outputs = mcutrain.simulate(mcutrain.import_tflite(path), pictures).outputs
    assert np.array_equal(outputs, tflite_micro(path, np.load(pictures)))


def test_kws_scores_as_mlperf_says(cli, shared, tmp_path):
    folder, data = shared / "data/tflite", tmp_path / "official.npz"
    np.savez(
        data, x=np.load(folder / "inputs/kws.npy"), y=np.load(folder / "inputs/kws_labels.npy")
    )
    cli("import", folder / "kws.tflite", "-o", tmp_path / "kws.json")
    assert "90.1%" in cli("evaluate", tmp_path / "kws.json", data).output
