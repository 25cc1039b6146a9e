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
BUILD_REFUSALS = (
    "does not take the format|cannot build a sketch|has no start-up code|needs an Arm core"
    "|cannot run the machine-code tier|the model needs .* of (RAM|flash)"
)
NEEDED = {"arduino": "arduino-builder", "micropython": UNIX_PORTS["new"]}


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


@pytest.mark.parametrize("seed", range(max(TRIALS // 12, 1)))
def test_a_model_verifies_in_any_format_on_any_board_or_is_refused(seed, trained, cli, tool):
    draw = random.Random(seed)
    kind, board = draw.choice(list(KINDS)), draw.choice(mcutrain.boards())
    format = draw.choice([*FORMATS, *["c"] * 8])
    if format == "arduino" and board.arduino_fqbn:
        tool("arduino-builder")
    choices = ["--board", board.name, "--format", format]
    choices += ["--optimize", draw.choice(["speed", "size"])]
    result = cli("verify", trained(kind), *choices, "--emulate", "--samples", 24)
    if "install" in result.stderr.lower():
        pytest.skip(result.stderr)
    works_or_says_why(result, BUILD_REFUSALS)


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
