import json
from pathlib import Path

import numpy as np
import pytest

import mcutrain
from mcutrain.device.device import Device
from mcutrain.device.emulators.catalogue import boot
from mcutrain.model.columns import Feature
from mcutrain.model.model import Model, Result
from mcutrain.targets.boards import find_board
from tests.programs import random_network
from tests.toolchain.rp2040.firmware import PICO, exchange
from tests.toolchain.rp2040.strict import SRAM_END, StrictBoard

EXAMPLE = Path(__file__).parents[2] / "examples" / "serial_classifier.c"


@pytest.fixture
def model(tmp_path):
    return random_network(3, [9, 7, 3]).save(tmp_path / "model.json")


def assert_refused(result, cause):
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr


def test_emit_writes_two_files_and_the_harness_only_if_asked(cli, model, tmp_path):
    folder = tmp_path / "src"
    assert cli("emit", model, "--board", "pico", "--name", "net", "-o", folder).exit_code == 0
    assert sorted(path.name for path in folder.iterdir()) == ["net.c", "net.h"]
    written = json.loads(cli("emit", model, "-o", folder, "--harness", "--json").stdout)["files"]
    assert sorted(Path(path).name for path in written) == ["model.c", "model.h", "model_harness.h"]


def test_emit_estimates_cycles_only_for_cores_that_it_has_prices_for(cli, model, tmp_path):
    for board, is_priced in (("nano33ble", True), ("esp32", False)):
        said = cli("emit", model, "--board", board, "-o", tmp_path).stdout
        assert "of flash" in said and ("A run takes" in said) == is_priced


@pytest.mark.parametrize("file_name", ["main.c", "main.h", "main_harness.h"])
def test_emit_replaces_its_own_files_but_never_the_users(cli, model, tmp_path, file_name):
    arguments = ("emit", model, "--name", "main", "--harness", "-o", tmp_path)
    assert [cli(*arguments).exit_code for _ in range(2)] == [0, 0]
    (tmp_path / file_name).write_text("int mine;")
    assert_refused(cli(*arguments), "mcutrain did not write it")
    assert (tmp_path / file_name).read_text() == "int mine;"


def test_build_writes_the_same_image_each_time_and_reports_its_sizes(cli, model, tmp_path):
    path = tmp_path / "model.uf2"
    report = json.loads(cli("build", model, "--board", "pico", "-o", path, "--json").stdout)
    image = mcutrain.build(model, tmp_path / "model.elf", board="pico")
    assert path.read_bytes() == image.data
    assert (tmp_path / "model.elf").read_bytes() == image.elf
    assert 9 * 7 <= report["weight_bytes"] < report["flash_bytes"] <= len(image.data) // 2
    assert report["ram_bytes"] == image.ram_bytes


@pytest.mark.parametrize("cc", [None, "arm-none-eabi-gcc"])
def test_the_shipped_harness_passes_strict_mode_within_its_reported_stack(tool, model, cc):
    loaded, image = mcutrain.load(model), mcutrain.build(model, board="pico", cc=cc and tool(cc))
    board = StrictBoard(image)
    rows = np.random.default_rng(0).integers(-300, 300, (8, 9))
    with Device(loaded, board.open_port()) as device:
        assert np.array_equal(device.run(rows), loaded.run(rows))
    assert SRAM_END - board.chip.lowest_sp <= image.stack_bytes


@pytest.mark.parametrize("cc", [None, "arm-none-eabi-gcc"])
def test_the_example_application_names_the_classes_that_the_simulator_finds(tool, cc):
    features = (Feature("a", exponent=2), Feature("b", exponent=2))
    programs = (random_network(seed, [2, 3]).program for seed in range(99))
    models = (Model(p, "classify", features, (Result("y", 3),), ("x", "ü", '"')) for p in programs)
    rows = np.random.default_rng(0).integers(-900, 900, (12, 2)) / 4
    model = next(each for each in models if len(set(each.predict(rows))) == 3)
    port = boot(PICO, mcutrain.build(model, board="pico", main=EXAMPLE, cc=cc and tool(cc)).data)
    typed = "".join(f"{first}, {second}\r\n" for first, second in rows) + "1\n"
    answers = exchange(port, typed.encode()).decode().splitlines()
    assert answers == [*model.predict(rows), "wrong number of readings"]


def test_an_application_finds_its_own_headers_and_its_errors_name_it(cli, model, tmp_path):
    (tmp_path / "pins.h").write_text("#define PIN 3\n")
    (tmp_path / "my app.c").write_text('#include "pins.h"\nint main(void) { return PIN + typo; }')
    output = tmp_path / "app.uf2"
    result = cli("build", model, "--board", "pico", "--main", tmp_path / "my app.c", "-o", output)
    assert_refused(result, "my app.c:2:")
    assert not output.exists()


def test_a_model_too_big_for_the_board_is_refused_with_what_to_try(cli, tmp_path):
    model = random_network(0, [200, 30, 2]).save(tmp_path / "big.json")
    (tmp_path / "tiny.toml").write_text('title = "Tiny"\ncore = "cortex-m0"\nflash_bytes = 2048')
    result = cli("emit", model, "--board", tmp_path / "tiny.toml", "-o", tmp_path / "src")
    assert_refused(result, "and the Tiny has 2 KiB.")
    assert not (tmp_path / "src").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--board", "cortex-m4", "-o", "model.bin"], "Use `mcutrain emit`"),
        (["--board", "pico", "-o", "model.hex"], "Try -o model.uf2"),
        (["--board", "pico", "-o", "model.json"], "also an input"),
        (["--board", "pico", "--main", "none.c"], "cannot read none.c"),
        (["--board", "pico", "--name", "board"], "Choose another --name"),
        (["--board", "avr", "--format", "micropython"], "does not take the format"),
    ],
)
def test_a_build_that_cannot_be_done_leaves_no_file(cli, model, monkeypatch, arguments, cause):
    monkeypatch.chdir(model.parent)
    assert_refused(cli("build", model, *arguments), cause)
    assert list(model.parent.iterdir()) == [model]


def test_a_build_without_a_file_says_that_it_wrote_none(cli, model):
    assert "Add -o model.uf2" in cli("build", model, "--board", "pico").stdout


def test_speed_gives_back_the_flash_that_the_program_needs(tmp_path):
    model, uno = random_network(0, [35, 32, 10]), find_board("uno")
    fastest, smallest = (mcutrain.build(model, board=uno, optimize=it) for it in ("speed", "size"))
    filler = uno.flash_bytes - (fastest.flash_bytes + smallest.flash_bytes) // 2
    main = tmp_path / "main.c"
    main.write_text(
        f'#include "model.h"\nconst char filler[{filler + 3000}]\n'
        '__attribute__((section(".progmem.data"))) = {1};\n'
        "int32_t in[MODEL_INPUTS], out[MODEL_OUTPUTS];\n"
        "int main(void) { model_run(in, out); return (int)filler; }\n"
    )
    assert mcutrain.build(model, board=uno, main=main).flash_bytes <= uno.flash_bytes
