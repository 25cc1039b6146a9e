"""A model inside someone else's project: as an Arduino library, and as a CMake target."""

import json
from contextlib import closing

import numpy as np
import pytest

import mcutrain
from benchmarks.rigs.networks import relu_network
from mcutrain.device import serving
from mcutrain.device.device import Device
from mcutrain.device.emulators.catalogue import boot
from mcutrain.device.verification import verify_device
from mcutrain.errors import McutrainError
from mcutrain.model.model import Model, Result
from mcutrain.targets.boards import find_board
from mcutrain.toolchain.formats import arduino as arduino_format
from mcutrain.toolchain.formats.catalogue import Options
from tests.codegen.backends import WARNINGS, compile_in
from tests.device.arduino_cli import ARDUINO_H
from tests.device.models import claiming_to_be, two_layers
from tests.device.piped import Piped
from tests.programs import random_stream

UNO = find_board("uno")


@pytest.fixture
def arduino(tool):
    for needed in ("arduino-builder", "simavr"):
        tool(needed)


def classifier():
    plain = two_layers()
    labels = ("cold", 'say "hi"', "naïve")
    return Model(plain.program, "classify", plain.features, (Result("class", 3),), labels)


def test_the_verify_sketch_passes_within_its_reported_stack(arduino):
    model = random_stream(0)
    image = mcutrain.build(model, board="nano", format="arduino")
    chip = boot(image.board, image.data)
    with Device(model, chip) as device:
        assert verify_device(device, samples=60)
        used = len(chip.ram()[image.ram_bytes - image.stack_bytes :].lstrip(b"\xa5"))
    assert image.stack_bytes / 3 < used <= image.stack_bytes


def test_the_example_sketch_answers_as_the_host_does(arduino):
    model = classifier()
    library = arduino_format.emit(model, find_board("portable"), Options("net")).files
    rows = np.random.default_rng(0).integers(-300, 300, (12, 6)) / 1.0
    rows[3, 2] = np.nan
    lines = [", ".join(map(str, row)).replace("nan", "") for row in rows]
    answers = []
    with closing(boot(UNO, arduino_format.build_sketch(library, "Predict", UNO).data)) as chip:
        for line in (*lines, "1,2"):
            chip.write(f"{line}\r\n".encode())
            answers.append(b"".join(iter(lambda: chip.read(0.03), b"")).decode().strip())
    assert answers == [*model.predict(rows), "numbers needed: 6"]
    assert len(set(answers)) > 2


def test_a_sketch_too_big_for_the_board_is_refused_with_what_to_try(arduino):
    with pytest.raises(McutrainError, match=r"of RAM and the Arduino Uno has 2 KiB.* Try fewer"):
        mcutrain.build(relu_network((600, 2)), board="uno", format="arduino")


def test_a_sketch_for_another_board_is_left_to_the_ide():
    with pytest.raises(McutrainError, match="Verify sketch from your IDE"):
        mcutrain.build(two_layers(), board="pico", format="arduino")


@pytest.mark.parametrize(
    ("board", "model"), [("pico", classifier()), ("nucleo-f411re", random_stream(0))]
)
def test_the_sketches_compile_for_an_arm_core(tool, tmp_path, board, model):
    mcutrain.emit(model, tmp_path, board=board, format="arduino")
    sketches = list(tmp_path.glob("examples/*/*.ino"))
    assert [sketch.stem for sketch in sketches] == [sketch.parent.name for sketch in sketches]
    compile_in(
        tmp_path,
        {"Arduino.h": ARDUINO_H},
        *(tool("arm-none-eabi-gcc"), f"-mcpu={find_board(board).core}", "-mthumb", "-Os", "-c"),
        *(*WARNINGS, "-Isrc", "src/model.c"),
    )
    flags = ("-xc++", "-std=c++11", "-include", "Arduino.h", "-Isrc", "-fsyntax-only", *WARNINGS)
    compile_in(tmp_path, {}, tool("g++"), *flags, *sketches)


PROJECT = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.13)
        project(firmware C CXX)
        set(CMAKE_CXX_STANDARD 11)
        add_compile_options(-Wall -Wextra -Werror -pedantic)
        add_subdirectory(first)
        add_subdirectory(second)
        add_executable(firmware main.cpp other.c)
        target_link_libraries(firmware first second)
    """,
    "other.c": """#include "first.h"
        #include "second.h"
        int32_t both(int32_t *x, int32_t *y) { first_run(x, y); second_run(x, y); return y[0]; }
    """,
    "main.cpp": """#include <cstdio>
        #include <cstdlib>
        #include "first.h"
        static int read_byte() { int byte = getchar(); if (byte < 0) exit(0); return byte; }
        static void write_byte(int byte) { putchar(byte); fflush(stdout); }
        #define HARNESS_READ_BYTE() read_byte()
        #define HARNESS_WRITE_BYTE(byte) write_byte(byte)
        #include "second_harness.h"
        int main() {
            int32_t input[FIRST_INPUTS] = {}, output[FIRST_OUTPUTS];
            first_run(input, output);
            for (;;) harness_poll();
        }
    """,
}


def test_two_models_link_into_a_cmake_project_whose_build_then_verifies(tool, tmp_path):
    stream = random_stream(0)
    mcutrain.emit(classifier(), tmp_path / "first", name="first", format="cmake", board="pico")
    mcutrain.emit(stream, tmp_path / "second", name="second", format="cmake", harness=True)
    compile_in(tmp_path, PROJECT, tool("cmake"), "-B", "build")
    compile_in(tmp_path, {}, tool("cmake"), "--build", "build")
    with Device(stream, Piped(tmp_path / "build" / "firmware")) as device:
        assert verify_device(device, samples=60)


# What each SDK's commands mean for one library, in plain CMake.
SDKS = {
    "esp-idf": """macro(idf_component_register)
            cmake_parse_arguments(ARG "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
            set(COMPONENT_LIB component)
            add_library(component ${ARG_SRCS})
            target_include_directories(component PUBLIC ${ARG_INCLUDE_DIRS})
        endmacro()
    """,
    "zephyr": """add_library(everyone INTERFACE)
        macro(zephyr_include_directories)
            target_include_directories(everyone INTERFACE ${ARGN})
        endmacro()
        macro(zephyr_library)
            add_library(component)
            target_link_libraries(component PUBLIC everyone)
        endmacro()
        macro(zephyr_library_sources)
            target_sources(component PRIVATE ${ARGN})
        endmacro()
        macro(zephyr_library_compile_options)
            target_compile_options(component PRIVATE ${ARGN})
        endmacro()
    """,
}
OWN_FIRMWARE = """#include <stdio.h>
    #include <stdlib.h>
    static int read_byte(void) { int byte = getchar(); if (byte < 0) exit(0); return byte; }
    #define HARNESS_READ_BYTE() read_byte()
    #define HARNESS_WRITE_BYTE(byte) putchar(byte)
    #define HARNESS_FLUSH() fflush(stdout)
    #include "net_harness.h"
    int main(void) { for (;;) harness_poll(); }
"""


@pytest.mark.parametrize("sdk", SDKS)
def test_a_component_builds_and_a_mismatch_in_it_is_traced_to_its_layer(tool, tmp_path, sdk):
    model = two_layers()
    wrong = claiming_to_be(model, two_layers(spoilt_layer=1))
    mcutrain.emit(wrong, tmp_path / "net", name="net", format=sdk, harness=True)
    lists = f"""cmake_minimum_required(VERSION 3.13)
        project(firmware C)
        {SDKS[sdk]}
        add_subdirectory(net)
        add_executable(firmware main.c)
        target_link_libraries(firmware component)
    """
    files = {"CMakeLists.txt": lists, "main.c": OWN_FIRMWARE}
    compile_in(tmp_path, files, tool("cmake"), "-B", "build")
    compile_in(tmp_path, {}, tool("cmake"), "--build", "build")
    with (
        closing(Piped(tmp_path / "build" / "firmware")) as program,
        serving.serve(program, serving.open_endpoint()) as served,
    ):
        verdict = mcutrain.verify(model, board="portable", port=served.port, samples=20)
    assert verdict.first_mismatch.layer.startswith("layer 1 of 2")


def test_the_sealed_manifest_of_platformio_is_still_json(tmp_path):
    mcutrain.emit(two_layers(), tmp_path, name="net", format="arduino")
    manifest = json.loads((tmp_path / "library.json").read_text())
    assert (manifest["name"], manifest["headers"]) == ("net", "net.h")


def test_emit_says_what_a_model_takes_of_the_projects_sram(tmp_path, cli):
    model = relu_network((200, 100, 4)).save(tmp_path / "model.json")
    said = cli("emit", model, "--board", "pico", "--name", "net", "-o", tmp_path).stdout
    assert "copied to SRAM for speed. Define NET_STAY_IN_FLASH" in said
    sizes = json.loads(cli("emit", model, "--board", "pico", "-o", tmp_path, "--json").stdout)
    assert sizes["ram_bytes"] > 200 * 100
    assert "SRAM" not in cli("emit", model, "--board", "nano33ble", "-o", tmp_path).stdout


def test_a_users_own_cmake_file_is_not_replaced(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("project(mine)")
    with pytest.raises(McutrainError, match="did not write it"):
        mcutrain.emit(two_layers(), tmp_path, format="cmake")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["project(mine)"]


@pytest.mark.parametrize("form", ["cmake", "arduino", "esp-idf", "zephyr"])
def test_a_second_model_does_not_take_over_the_project_file_of_the_first(tmp_path, form):
    for _ in range(2):
        written = mcutrain.emit(two_layers(), tmp_path, name="fan", format=form)
    with pytest.raises(McutrainError, match='belongs to the model "fan"'):
        mcutrain.emit(two_layers(), tmp_path, format=form)
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(written)


@pytest.mark.parametrize("form", ["c", "cmake", "arduino", "zephyr", "micropython"])
def test_only_a_file_that_is_still_as_it_was_written_is_replaced(tmp_path, form):
    def emit(model):
        return mcutrain.emit(model, tmp_path, format=form, harness=True)

    for path in emit(two_layers()):
        written = path.read_bytes()
        for own in (written + b"\n", b"// Written by mcutrain, then by me\n"):
            path.write_bytes(own)
            if path.suffix == ".ino":
                assert path not in emit(two_layers())
            else:
                with pytest.raises(McutrainError, match="did not write it"):
                    emit(random_stream(1))
            assert path.read_bytes() == own
        path.write_bytes(written.replace(b"\n", b"\r\n"))
    assert len(emit(random_stream(1))) == sum(path.is_file() for path in tmp_path.rglob("*"))


def test_an_edited_sketch_is_named_and_its_library_is_still_updated(tmp_path, cli):
    library, model = tmp_path / "library", random_stream(1).save(tmp_path / "new.json")
    mcutrain.emit(two_layers(), library, format="arduino")
    (library / "examples/Predict/Predict.ino").write_text("void setup() {}")
    assert "Kept" in cli("emit", model, "--format", "arduino", "-o", library).stderr
    assert "model_push" in (library / "src/model.h").read_text()
