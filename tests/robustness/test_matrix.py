"""A seeded sample of the combinations of model, command, format and board.

Each works, or is refused with the reason. MCUTRAIN_TRIALS widens the sample.
"""

import json
import random
import re

import pytest

import mcutrain
from benchmarks.rigs.interpreters import UNIX_PORTS
from mcutrain.toolchain.formats.catalogue import FORMATS
from tests.robustness.damage import TRIALS
from tests.robustness.kinds import FAMILY_OPTIONS, KINDS

DATA = (
    *("classes.csv", "quantity.csv", "images.npz", "patterns.csv"),
    *("series.csv --window 4", "log.csv --window 4"),
)
EXTRAS = ("", "", "", "--bits 4", "--bits 2", "--pca 2", "--confidence")
TRAINING_REFUSALS = (
    "does not apply to|needs? classes|must be one of|does not hold images|a pattern is made of"
    "|does not describe a network|is not text that can be read"
)
VERIFIES = "outputs identical"
NO_SKETCH, NO_IMAGE = "cannot build a sketch", "has no start-up code"
NOT_TAKEN, NOT_ARM, NOT_HERE = "does not take the format", "needs an Arm core", "cannot run the"
# What `verify --emulate` gives in each column of formats.
_ARM = (VERIFIES, NO_SKETCH, VERIFIES, NOT_HERE, NOT_TAKEN, VERIFIES, VERIFIES)
_NEITHER_PYTHON_NOR_IDF = (NOT_TAKEN, NOT_TAKEN, NOT_TAKEN)
OUTCOMES = {
    **dict.fromkeys(
        ["uno", "nano"], (VERIFIES, VERIFIES, *_NEITHER_PYTHON_NOR_IDF, NOT_TAKEN, NOT_TAKEN)
    ),
    **dict.fromkeys(
        ["microbit", "nucleo-f401re", "nucleo-f411re"],
        (VERIFIES, NO_SKETCH, *_NEITHER_PYTHON_NOR_IDF, VERIFIES, NOT_TAKEN),
    ),
    "microbit-v2": (VERIFIES, VERIFIES, *_NEITHER_PYTHON_NOR_IDF, VERIFIES, NOT_TAKEN),
    **dict.fromkeys(
        ["pico", "pico-w", "pico2", "cortex-m0", "cortex-m0plus", "cortex-m4", "cortex-m33"], _ARM
    ),
    **dict.fromkeys(["nano33ble", "xiao-nrf52840"], (VERIFIES, VERIFIES, *_ARM[2:])),
    **dict.fromkeys(
        ["esp32", "esp32-c3"],
        (VERIFIES, VERIFIES, VERIFIES, NOT_ARM, VERIFIES, VERIFIES, NOT_TAKEN),
    ),
    "esp32-s3": (VERIFIES, VERIFIES, VERIFIES, NOT_ARM, VERIFIES, VERIFIES, VERIFIES),
    **dict.fromkeys(
        ["rv32imc", "xtensa"],
        (VERIFIES, NO_SKETCH, VERIFIES, NOT_ARM, VERIFIES, VERIFIES, VERIFIES),
    ),
    "avr": (NO_IMAGE, NO_SKETCH, NOT_TAKEN, NOT_TAKEN, NOT_TAKEN, NOT_TAKEN, NOT_TAKEN),
    "portable": (NO_IMAGE, NO_SKETCH, VERIFIES, NOT_ARM, NO_IMAGE, NO_IMAGE, VERIFIES),
}
COLUMNS = {
    "c": 0,
    "cmake": 0,
    "arduino": 1,
    "micropython": 2,
    "micropython-plain": 2,
    "micropython-viper": 2,
    "micropython-machine": 3,
    "esp-idf": 4,
    "zephyr": 5,
    "circuitpython": 6,
}
NEEDED = {
    "arduino": "arduino-builder",
    **dict.fromkeys(["micropython", "circuitpython"], UNIX_PORTS["new"]),
}


def works_or_says_why(result, reasons):
    if result.exit_code:
        assert re.search(reasons, result.stderr.strip().splitlines()[-1]), result.output
    return not result.exit_code


@pytest.mark.parametrize("family", FAMILY_OPTIONS)
def test_a_family_learns_any_kind_of_data_or_says_why_not(family, trained, cli, tmp_path):
    draw = random.Random(family)
    for data in draw.sample(DATA, min(TRIALS // 33, len(DATA))):
        words = f"{data} {FAMILY_OPTIONS[family]} {draw.choice(EXTRAS)}".split()
        if works_or_says_why(cli("train", *words, "-o", tmp_path / "m.json"), TRAINING_REFUSALS):
            assert cli("simulate", tmp_path / "m.json", words[0]).exit_code == 0


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_is_described_simulated_scored_and_emitted(
    kind, trained, cli, tmp_path
):
    model, data = trained(kind), KINDS[kind].data
    saved, loaded = json.loads(model.read_text()), mcutrain.load(model)
    assert (loaded.training, loaded.scores) == (saved["training"], saved["scores"])
    for words in (["info", model], ["simulate", model, data], ["evaluate", model, data]):
        assert cli(*words).exit_code == 0
        assert json.loads(cli(*words, "--json").stdout)
    assert mcutrain.emit(model, tmp_path, format=random.Random(kind).choice(["c", "micropython"]))


def cells(verifying):
    """The boards and formats that verify, or those that are refused, each with its outcome."""
    table = [
        (board.name, format, OUTCOMES[board.name][COLUMNS[format]])
        for board in mcutrain.boards()
        for format in FORMATS
    ]
    return [cell for cell in table if (cell[2] == VERIFIES) == verifying]


def test_each_board_refuses_the_formats_that_it_cannot_run_and_says_why(trained, cli):
    for board, format, reason in cells(verifying=False):
        choices = ["--board", board, "--format", format, "--emulate"]
        result = cli("verify", trained("perceptron"), *choices)
        assert result.exit_code == 1 and reason in result.stderr, (board, format)


@pytest.mark.parametrize("format", sorted({cell[1] for cell in cells(verifying=True)}))
@pytest.mark.parametrize("seed", range(max(TRIALS // 50, 1)))
def test_a_model_verifies_in_each_format_on_a_board_that_takes_it(seed, format, trained, cli, tool):
    draw = random.Random(f"{format} {seed}")
    board = draw.choice([cell[0] for cell in cells(verifying=True) if cell[1] == format])
    if needed := NEEDED.get(format.partition("-")[0]):
        tool(needed)
    if board in ("uno", "nano"):
        tool("simavr")
    if board in ("esp32", "esp32-s3", "xtensa"):
        tool("qemu-xtensa")
        tool("xtensa-lx106-elf-gcc")
    choices = ["--board", board, "--format", format, "--optimize", draw.choice(["speed", "size"])]
    result = cli(
        "verify", trained(draw.choice(list(KINDS))), *choices, "--emulate", "--samples", 24
    )
    assert result.exit_code == 0 and VERIFIES in result.stdout, result.output


@pytest.mark.parametrize(
    ("board", "format"), [("uno", "arduino"), ("pico", "micropython"), ("microbit", "cmake")]
)
def test_awkward_names_stay_text_in_every_format(board, format, shared, cli, tool, tmp_path):
    if format in NEEDED:
        tool(NEEDED[format])
    data, model = shared / "inputs/awkward-names.csv", tmp_path / "model.json"
    assert cli("train", data, "--steps", 30, "-o", model).exit_code == 0
    options = ["--board", board, "--format", format, "--emulate", "--samples", 24]
    assert cli("verify", model, *options).exit_code == 0
    assert not re.search(r'(^|,)"?[=+@]', cli("simulate", model, data).stdout, re.MULTILINE)
