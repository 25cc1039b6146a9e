"""Every command's help ends with an example that runs."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import click
import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_wine

import mcutrain
from examples.images.handwritten_digits import draw_form
from mcutrain.cli import main
from mcutrain.data.builtin import glyphs

COMMANDS = main.list_commands(None)
NEED_A_BOARD = {"flash", "capture", "doctor"}
RUNS_UNTIL_STOPPED = "emulate"
# The same path with fewer runs. The tests of `search` itself cover its other families.
SHORTENED = {"search": ["--candidates=2", "--workers=1", "--model=mlp"]}
EXPORTS = Path(__file__).parent / "importers" / "exports"


def example_of(cli, *command):
    last = " ".join(cli(*command, "--help").stdout.split("\n\n")[-1].split())
    assert last.startswith(" ".join(["Example: mcutrain", *command]))
    return shlex.split(last)[2:]


@pytest.fixture(scope="module")
def named_files(tmp_path_factory):
    """The files that examples read."""
    folder = tmp_path_factory.mktemp("help")
    digits = mcutrain.train("digits5x7", hidden=8, steps=200, skip="select,prune,distil")
    for name in ("digits.json", "model.json"):
        digits.save(folder / name)
    mcutrain.train("digits5x7", model="denoiser", filters=2, steps=10).save(folder / "cleaner.json")
    pictures = glyphs().reshape(10, 7, 5) * 255
    Image.fromarray(pictures[0].astype(np.uint8)).save(folder / "noisy.png")
    draw_form(pictures[1:4]).save(folder / "postcode.png")
    levels = ["" if tick == 150 else f"{np.sin(tick / 5):.3f}" for tick in range(200)]
    lines = (f"{tick},{level}\n" for tick, level in enumerate(levels))
    (folder / "log.csv").write_text("time,level\n" + "".join(lines))
    shutil.copy(EXPORTS / "wine-mlp_torch.onnx", folder / "net.onnx")
    np.savetxt(folder / "readings.csv", load_wine().data, delimiter=",")
    return folder


@pytest.fixture
def desk(named_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(named_files, tmp_path / "desk"))


@pytest.mark.parametrize("command", sorted({*COMMANDS} - NEED_A_BOARD - {RUNS_UNTIL_STOPPED}))
def test_the_example_runs(cli, desk, command):
    words = example_of(cli, command)
    result = cli(*words, *SHORTENED.get(command, ()))
    assert result.exit_code == 0, result.output
    assert Path(words[words.index("-o") + 1]).exists() if "-o" in words else result.stdout


def test_the_example_of_emulate_serves_until_it_is_stopped(cli, desk):
    command = [sys.executable, "-m", "mcutrain", *example_of(cli, RUNS_UNTIL_STOPPED), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as serving:
        line = serving.stdout.readline()
        serving.terminate()
    assert "RP2040" in json.loads(line)["ran_on"]


@pytest.mark.parametrize("command", sorted(NEED_A_BOARD))
def test_an_example_that_needs_a_board_is_at_least_good_usage(cli, command):
    name, *words = example_of(cli, command)
    with main.make_context("mcutrain", [name]) as parent:
        assert main.get_command(parent, name).make_context(name, words, parent).args == []


def test_the_first_help_ends_with_the_example_of_deploy(cli):
    assert example_of(cli) == example_of(cli, "deploy")


def test_a_mistyped_command_is_wrong_usage_and_the_nearest_is_suggested(cli):
    result = cli("trian", "xor")
    assert result.exit_code == 2 and "Did you mean 'train'?" in result.stderr


@pytest.mark.parametrize("command", ["train", "deploy", "search"])
def test_the_help_leads_with_a_few_options_and_lists_every_other_once(cli, command):
    text = cli(command, "--help").stdout
    listed = partial(re.findall, r"(?m)^  (?:-\w, )?(--[\w-]+)")
    usual = listed(text.split("\nReading the data:")[0])
    assert {"--output", "--board", "--target"} <= set(usual) and len(usual) <= 12
    options = [
        each
        for each in main.get_command(click.Context(main), command).params
        if each.name != "data"
    ]
    assert sorted(listed(text)) == sorted(["--help", *(each.opts[-1] for each in options)])
