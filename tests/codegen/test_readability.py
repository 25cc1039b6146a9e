"""The emitted C, as a reviewer meets it."""

import re
from pathlib import Path

import pytest

import mcutrain
from benchmarks.rigs.metering import PICO, SMALL, measure_model
from benchmarks.rigs.networks import dense_inputs, relu_network
from mcutrain.codegen.c import Target, emit_c
from mcutrain.program.graph import Program
from mcutrain.program.operations import Dense, Input, Normalise, Rescale
from tests.codegen.backends import STRICT, compile_in
from tests.codegen.graphs import random_image_network
from tests.programs import as_model, random_hopping_stream, random_inputs, random_network

FORECAST = mcutrain.load(Path(__file__).parents[1] / "program" / "format1" / "forecast.json")


def labelled(*labels):
    value = scaled = Rescale(Input(3), 0, 9)
    for label in labels:
        value = Dense(Normalise(value), [[1, 0, 2], [0, 3, 1], [1, 1, 1]]).labelled(label)
    return as_model(Program(scaled, value))


def test_the_steps_are_named_and_come_before_their_kernels():
    text = emit_c(labelled("Hidden layer", "scores"), "net", PICO).files["net.c"]
    marks = "net_step_hidden_layer(shares", "net_step_scores(shares_2", "net_run(", "] NET_IN_SRAM"
    places = [text.index(mark) for mark in marks]
    assert places == sorted(places)


def test_any_label_makes_a_name_that_compiles(tool, tmp_path):
    model = labelled(
        "int", "*/ work", "9", "output", "class", "int32_t", "温度", "a", "a", "a weights"
    )
    compile_in(tmp_path, emit_c(model, "net", Target()).files, tool("gcc"), *STRICT, "-c", "net.c")


@pytest.mark.parametrize("target", [Target(), PICO])
def test_no_loop_runs_once(target):
    loop = r"for \(.* = (\d+); \w+ < (\d+); \w+(?:\+\+| \+= (\d+))\)"
    for model in (FORECAST, random_hopping_stream(0), *map(random_network, range(6))):
        found = re.findall(loop, "".join(emit_c(model, "net", target).files.values()))
        assert found
        assert all(int(start) + int(step or 1) < int(end) for start, end, step in found)


def figures_in(header):
    comment = header[: header.index("*/")]
    assert f"mcutrain {mcutrain.__version__}" in comment
    return [
        int(each.replace(",", "")) for each in re.findall(r" (\d[\d,]*) (?:bytes|of|in)", comment)
    ]


def test_the_header_gives_the_sizes_of_the_arena_and_the_state(tool, tmp_path):
    for model in (FORECAST, random_hopping_stream(0), random_hopping_stream(1)):
        files = emit_c(model, "net", Target()).files
        _, _, arena, state, _ = figures_in(files["net.h"])
        sizes = f"sizeof(net_arena_t) == {arena} && sizeof(net_state_t) == {state}"
        files["sizes.c"] = f'#include "net.h"\ntypedef char is_true[{sizes} ? 1 : -1];\n'
        compile_in(tmp_path, files, tool("gcc"), "-c", "sizes.c")


@pytest.mark.parametrize("target", [PICO, SMALL], ids=["speed", "size"])
def test_the_header_is_near_the_flash_and_the_stack_that_are_measured(target):
    images = random_image_network(0)
    for model, raw in (
        (relu_network((35, 16, 10)), dense_inputs(35, 1)),
        (images, random_inputs(images.program.input.size, 1)),
    ):
        constants, code, arena, stack = figures_in(emit_c(model, "net", target).files["net.h"])
        measured = measure_model(model, target, raw, entry="run")
        assert 0.75 < (constants + code) / measured.flash_bytes < 1.33
        assert abs(arena + stack - measured.ram_bytes) < 128
