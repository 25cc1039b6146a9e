"""A model records how it was made, and `--config` makes it again with the same inputs."""

import inspect
import tomllib
from pathlib import Path

import numpy as np
import pytest

import mcutrain
from mcutrain import McutrainError
from mcutrain.workflows.keywords import COMMON_HELP, family_options
from tests.robustness.kinds import KINDS, write_data
from tests.workflows.test_shortfall import written


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def again(cli, folder, data):
    (folder / "again.toml").write_text(cli("info", "first.json", "--config").stdout)
    result = cli("train", data, "--config", "again.toml", "-o", "again.json")
    assert result.exit_code == 0, result.output
    return mcutrain.load("first.json"), mcutrain.load("again.json")


@pytest.mark.parametrize(
    "kind", ["classes", "quantity", "forecast", "2-bit gestures", "ga", "som", "cnn"]
)
def test_the_printed_file_makes_the_same_model(kind, cli, folder):
    write_data(folder)
    data, options = KINDS[kind]
    assert cli("train", data, *options.split(), "--seed", 3, "-o", "first.json").exit_code == 0
    first, second = again(cli, folder, data)
    assert (first.hash, first.training.data_hash) == (second.hash, second.training.data_hash)
    assert first.training.version == mcutrain.__version__


def test_an_image_keeps_the_columns_that_were_named_as_its_pixels(cli, folder):
    pixels = np.random.default_rng(0).integers(0, 255, (20, 30))
    data = written(
        folder / "a.csv", **{f"p{n}": it for n, it in enumerate(pixels)}, y=["u", "v"] * 15
    )
    chosen = [f"p{n}" for n in range(2, 18)]
    mcutrain.train(data, model="cnn", size="4x4", features=chosen, steps=2, output="first.json")
    first, second = again(cli, folder, data)
    assert first.hash == second.hash


def test_an_import_is_made_again_from_its_file(cli, folder, shared):
    source, rows = (shared / "inputs/faults" / it for it in ("onnx-function.onnx", "onnx-rows.csv"))
    first = mcutrain.import_onnx(source, rows, classes="x,y,z", confidence=True, std=[2, 3], seed=2)
    (folder / "c.toml").write_text(mcutrain.config_of(first))
    cli("import", source, "--data", rows, "--config", "c.toml", "-o", "again.json")
    second = mcutrain.load("again.json")
    assert first.hash == second.hash and first.training.data_hash == second.training.data_hash


def test_a_model_of_format_1_gives_its_columns_and_recorded_options(folder):
    old = mcutrain.load(Path(__file__).parents[1] / "program/format1/forecast.json")
    (folder / "c.toml").write_text(mcutrain.config_of(old))
    new = mcutrain.train("sines", config="c.toml", steps=5)
    assert (new.window, new.horizon, new.extras[-1].name) == (3, 2, old.extras[-1].name)
    old = mcutrain.load(Path(__file__).parents[1] / "program/format1/classifier.json")
    stored = tomllib.loads(mcutrain.config_of(old))
    assert (stored["hidden"], stored["reject"]) == ([3], 0.7)
    pins = [(it["name"], it["exponent"]) for it in stored["inputs"]]
    assert pins == [(it.name, it.exponent) for it in old.features]


def log(path, rows=80, seed=0, step=1, modes=("low", "mid"), **more):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(0, 200, (2, rows))
    columns = {"a": a * step, "b": b, "mode": rng.choice(modes, rows), **more}
    order = rng.permutation(list(columns)) if seed else columns
    return written(path, **{name: columns[name] for name in order}, y=np.where(a > b, "up", "down"))


def test_a_test_file_is_found_beside_the_data_and_its_folder_stays_private(cli, folder):
    (folder / "private").mkdir()
    data, test = log(folder / "private/a.csv"), log(folder / "private/b.csv", seed=1)
    mcutrain.train(data, test=test, steps=20, output="first.json")
    first, second = again(cli, folder, data)
    assert first.hash == second.hash and "private" not in mcutrain.config_of(first)


def test_new_rows_never_change_the_inputs_of_the_device(cli, folder):
    mcutrain.train(log(folder / "a.csv", spare=[5] * 80), steps=20, output="first.json")
    spare = np.random.default_rng(0).normal(size=300)
    later = log(folder / "b.csv", 300, 4, step=1.25, modes=("high", "low", "mid"), spare=spare)
    first, second = again(cli, folder, later)
    assert [(it.name, it.exponent) for it in second.features] == [("a", 0), ("b", 0), ("mode", 0)]
    assert second.features[2].categories == ("low", "mid", "high")
    assert first.training.data_hash != second.training.data_hash
    with pytest.raises(McutrainError, match='"a" is pinned to steps of 1'):
        mcutrain.train(log(folder / "c.csv", step=0.001), config="again.toml")


def test_a_pinned_error_code_holds_where_new_rows_show_it_once(folder):
    (folder / "c.toml").write_text('[[inputs]]\nname = "c"\nexponent = 0\nmissing = [-127]\n')
    data = log(folder / "a.csv", c=[-127, *np.random.default_rng(0).integers(-150, 90, 79)])
    assert mcutrain.train(data, config="c.toml", steps=5).features[3].missing == (-127,)


def test_a_flag_overrides_the_file_and_a_window_model_records_every_option(cli, folder):
    write_data(folder)
    (folder / "c.toml").write_text("window = 8\nhidden = [5]\nbatch-size = 8\nsummarise = true\n")
    cli("train", "log.csv", "--config", "c.toml", "--hidden", 3, "--steps", 5, "-o", "m.json")
    options = mcutrain.load("m.json").training.options
    assert (options["hidden"], options["batch_size"], options["summarise"]) == ([3], 8, "yes")
    assert {"bits", "reject", "window"} <= options.keys()
    assert tomllib.loads(mcutrain.config_of("m.json"))["hidden"] == [3]


@pytest.mark.parametrize(
    "text",
    [
        "hidden = ",
        "hiden = 3",
        "hidden = true",
        "hidden = {a = 1}",
        "test = 4",
        "inputs = [1]",
        "seed = -1",
        'model = "x"',
    ],
)
def test_a_wrong_file_is_refused_in_one_line(text, cli, folder):
    (folder / "c.toml").write_text(text)
    result = cli("train", "xor", "--config", "c.toml", "-o", "m.json")
    assert result.exit_code and result.stderr.splitlines()[-1].startswith("Error: ")


def test_editors_and_help_are_told_of_every_option_and_of_no_other():
    options = family_options().keys() | COMMON_HELP.keys()
    assert mcutrain.TrainOptions.__optional_keys__ == options
    for function in (mcutrain.train, mcutrain.deploy):
        assert options <= inspect.signature(function).parameters.keys()
        assert "hidden: (mlp" in function.__doc__
    assert {"max_flash", "features", "steps"} <= inspect.signature(
        mcutrain.search
    ).parameters.keys()
