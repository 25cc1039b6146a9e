"""An imported model gives TFLite Micro's outputs in C and in MicroPython too."""

import runpy
import subprocess
from contextlib import closing

import numpy as np
import pytest

import mcutrain
from mcutrain.device.emulators.catalogue import boot
from mcutrain.targets.boards import find_board
from mcutrain.toolchain.formats import arduino
from mcutrain.toolchain.formats.catalogue import Options
from tests.importers.tflite.files import RELU, Graph, tensors, tflite_micro
from tests.importers.tflite.networks import residual_network, wake_word
from tests.importers.tflite.test_exact import with_float_ends


def large_input(graph):
    hidden = graph.convolution(graph.input((1, 16, 9, 3)), 2, stride=(3, 3), fused=RELU)
    return graph.softmax(graph.dense(hidden, 3))


def large_input_with_state(graph):
    source = graph.input((1, 300))
    handle, past = graph.variable(source, (1, 300), -3)
    graph.add("ASSIGN_VARIABLE", [handle, source], [])
    return graph.dense(graph.pair("SUB", source, past), 2)


@pytest.mark.parametrize(
    ("build", "board"),
    [
        (residual_network, "pico"),
        (large_input, "uno"),
        (large_input_with_state, "nucleo-f411re"),
        (wake_word, "rv32imc"),
    ],
)
def test_an_emulated_device_equals_tflite_micro(tool, tmp_path, build, board):
    if board == "uno":
        tool("avr-gcc")
    graph = Graph(1)
    path = graph.save(tmp_path, build(graph))
    model = mcutrain.import_tflite(path)
    rows = tensors(model.program.input.size, 8)
    with mcutrain.connect(model, board=board, emulate=True) as device:
        first = device.run(rows[:1])
        outputs = device.push(rows)[0] if model.program.push else device.run(rows)
    assert np.array_equal(outputs, tflite_micro(path, rows))
    assert np.array_equal(first, outputs[:1])


def real_values(model, integers):
    return np.float32((integers.astype(int) - model.tensor.zero_point) * model.tensor.scale)


def test_the_example_sketch_holds_a_large_input_as_bytes(tool, tmp_path):
    """As floats and words, these 432 inputs would take more than all of an Uno's RAM."""
    for needed in ("arduino-builder", "simavr"):
        tool(needed)
    graph, uno = Graph(1), find_board("uno")
    path = graph.save(tmp_path, large_input(graph))
    model = mcutrain.import_tflite(path, task="regress")
    library = arduino.emit(model, uno, Options("net")).files
    row, reply = tensors(432, 8)[-1], b""
    with closing(boot(uno, arduino.build_sketch(library, "Predict", uno).data)) as chip:
        chip.write(",".join(f"{it:.5g}" for it in real_values(model, row)).encode() + b"\n")
        while not reply.endswith(b"\n") and (received := chip.read(chip.patience_s)):
            reply += received
    chances = np.array(reply.split(b","), float)
    assert np.array_equal(np.rint(chances * 256) - 128, tflite_micro(path, row[None])[0])


MAIN = """
#include <stdio.h>
#include "net.h"
int main(void)
{
    %s input[NET_INPUTS], values[NET_OUTPUTS];
    while (fread(input, sizeof input, 1, stdin)) {
        %s
    }
    return 0;
}
"""


def on_the_host(gcc, folder, model, kind, body, rows):
    mcutrain.emit(model, folder, name="net", board="portable")
    (folder / "host.c").write_text(MAIN % (kind, body))
    subprocess.run([gcc, "host.c", "net.c", "-o", "net"], cwd=folder, check=True)
    return subprocess.run([folder / "net"], input=rows.tobytes(), capture_output=True).stdout


def test_infer_takes_the_input_tensor_itself(tool, tmp_path):
    graph = Graph()
    path = graph.save(tmp_path, large_input(graph))
    model, rows = mcutrain.import_tflite(path), tensors(432, 8).astype(np.int8)
    body = "int32_t out[NET_OUTPUTS]; net_infer(input, out); fwrite(out, sizeof out, 1, stdout);"
    outputs = on_the_host(tool("gcc"), tmp_path, model, "net_scaled_t", body, rows)
    assert np.array_equal(np.frombuffer(outputs, np.int32).reshape(8, 3), tflite_micro(path, rows))
    assert (tmp_path / "net.h").read_text().count("#define") < 30


def test_the_float_entry_points_convert_as_tflite_micro_does(tool, tmp_path):
    path, rows = with_float_ends(tmp_path)
    model, rows = mcutrain.import_tflite(path), rows.astype(np.float32)
    wanted = tflite_micro(path, rows)
    body = "net_run_float(input, values); fwrite(values, sizeof values, 1, stdout);"
    outputs = on_the_host(tool("gcc"), tmp_path, model, "float", body, rows)
    assert np.array_equal(np.frombuffer(outputs, np.float32).reshape(wanted.shape), wanted)
    mcutrain.emit(model, tmp_path / "module", name="net", format="micropython-plain")
    predict = runpy.run_path(tmp_path / "module/net.py")["predict"]
    assert np.array_equal(np.float32([predict(row) for row in rows.tolist()]), wanted)


def test_the_float_functions_of_an_int8_file_take_real_values(tool, tmp_path):
    graph = Graph()
    path = graph.save(tmp_path, graph.softmax(graph.dense(graph.input((1, 5, 4, 1)), 3)))
    model, rows = mcutrain.import_tflite(path), tensors(20, 8)
    body = "net_run_float(input, values); fwrite(values, sizeof values, 1, stdout);"
    outputs = on_the_host(tool("gcc"), tmp_path, model, "float", body, real_values(model, rows))
    chances = np.frombuffer(outputs, np.float32).reshape(8, 3)
    assert np.array_equal(chances * 256 - 128, tflite_micro(path, rows))
    assert "pixels" not in (tmp_path / "net.h").read_text()

    mcutrain.emit(model, tmp_path / "module", name="net", format="micropython-plain")
    predict = runpy.run_path(tmp_path / "module/net.py")["predict"]
    assert predict(rows[-1].astype(float).tolist()) == chances[-1].argmax()
    with pytest.raises(ValueError, match="the tensor's integers"):
        predict(real_values(model, rows[-1]).tolist())
