"""Which figures fit which model, and what they say."""

import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import mcutrain
from mcutrain.data.builtin import noisy_digits
from mcutrain.program.graph import Program
from mcutrain.program.operations import MISSING, Dense, Input, Rescale
from mcutrain.reporting.chart import ORANGE
from mcutrain.reporting.charts.layers import Loss, losses
from tests.reporting.names import COLUMNS, LABELS


def texts(path):
    found = ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    return [each.text.strip() for each in found]


@pytest.mark.parametrize(
    ("kind", "figures"),
    [
        ("digits", "confusion misread network learning quantisation"),
        ("regression", "fit surface network learning quantisation"),
        ("forecast", "forecast horizon network quantisation"),
        ("map", "map prototypes confusion misread network"),
        ("denoiser", "denoised network learning quantisation"),
        ("memory", "recall noise network"),
        ("monitor", "stream forecast network quantisation"),
        ("words", "spectrogram confusion network learning quantisation"),
        ("hum", "stream spectrogram network"),
        ("residual", "network"),
    ],
)
def test_only_the_figures_that_fit_are_drawn(example, tmp_path, kind, figures):
    model, data = example(kind)
    assert mcutrain.plot(model, tmp_path / "all.svg", data=data) == tuple(figures.split())


def test_a_png_has_a_panel_for_each_named_figure(example, cli, tmp_path):
    model, _ = example("evolved")
    cli("plot", model, "learning", "-o", tmp_path / "one.PNG")
    result = cli("plot", model, "learning", "surface", "-o", tmp_path / "two.png")
    assert result.stdout.endswith(": learning, surface\n")
    with Image.open(tmp_path / "one.PNG") as one, Image.open(tmp_path / "two.png") as two:
        assert (one.format, two.width) == ("PNG", 2 * one.width)


def test_names_are_drawn_as_text_and_twice_alike(example, tmp_path):
    model, data = example("table")
    for name in "ab":
        mcutrain.plot(model, tmp_path / f"{name}.svg", "surface", data=data)
    assert {*COLUMNS[:2], *LABELS[1:]} <= set(texts(tmp_path / "a.svg"))
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()


def test_the_misread_are_the_rows_that_the_model_gets_wrong(example, tmp_path):
    model, rows = mcutrain.load(example("digits")[0]), noisy_digits(20, flipped=0)
    wrongly_labelled = replace(rows, answers=np.where(np.arange(20) == 14, 7, rows.answers))
    mcutrain.plot(model, tmp_path / "misread.svg", "misread", data=wrongly_labelled)
    assert set(texts(tmp_path / "misread.svg")) == {"Misread", "7 → 4"}


def test_a_stream_shows_its_classes_and_its_limit(example, tmp_path):
    for kind, words in (
        ("activities", {"Events", "true class", "steady", "event", "walk", LABELS[1]}),
        ("monitor", {"Alarms", "anomaly score", "limit", "alarm", "x", "y"}),
    ):
        model, data = example(kind)
        mcutrain.plot(model, tmp_path / "stream.svg", "stream", data=data)
        assert words <= set(texts(tmp_path / "stream.svg"))


def test_a_network_with_a_skip_connection_has_a_track_for_it(example, tmp_path):
    mcutrain.plot(example("residual")[0], tmp_path / "flow.svg", "network")
    steps = [each.split()[:2] for each in texts(tmp_path / "flow.svg")[3:-1]]
    names = [words[-1] for words in steps if words[-1].isalpha()]
    assert names == ["inputs", "convolution", "convolution", "add", "dense", "softmax"]
    assert (tmp_path / "flow.svg").read_text("utf-8").count(f"stroke: {ORANGE}") == 1


def test_the_first_tree_asks_in_the_columns_own_units(tmp_path):
    rng = np.random.default_rng(0)
    volts, mode = rng.integers(0, 50, 400) / 10, rng.choice(["on", "off", "idle"], 400)
    rows = {"volts": volts, "mode": mode, "watts": 100.0 * (volts > 3.25) + 10.5 * (mode == "off")}
    model = mcutrain.train(rows, model="trees", task="regress")
    with pytest.raises(mcutrain.McutrainError, match="--show-training-rows"):
        mcutrain.plot(model, tmp_path / "tree.svg", "tree")
    mcutrain.plot(model, tmp_path / "tree.svg", "tree", show_training_rows=True)
    root, *below = texts(tmp_path / "tree.svg")
    assert 3.2 <= float(root.removeprefix("volts ≤ ").removesuffix("?")) < 3.3
    assert "yes: mode is off?" in below


def test_the_front_of_a_search_tells_measured_from_estimated(tmp_path):
    model = mcutrain.search("xor", board="pico", candidates=3, workers=1, max_cycles=2000)
    mcutrain.plot(model, tmp_path / "front.svg", "search_flash", "search_cycles")
    shown = set(texts(tmp_path / "front.svg"))
    assert {"chosen", "bytes of flash", "cycles per inference"} <= shown
    others = [each for each in model.training["search"]["front"] if not each["chosen"]]
    assert ("estimated" in shown) == any(not each["measured"] for each in others)


def test_saturation_counts_neither_a_relu_nor_a_missing_or_ignored_input():
    scaled = Rescale(Input(2), [-10, 0], [10, 0], missing=0)
    hidden = Rescale(Dense(scaled, [[1, 0]]), 0, 8, shift=1)
    rows = np.array([[-20, 5], [-3, 5], [1, 5], [9, 5], [MISSING, 5]])
    found = losses(Program(scaled, hidden), rows)
    assert found["inputs"] == Loss(0, 1 / 4)
    # The halves are 0, 0, 0.5, 4 and 0, and only 0.5 is rounded.
    rounding = np.sqrt(0.25 / 5) / np.std([0, 0, 0.5, 4, 0])
    assert found["layer 1"] == Loss(pytest.approx(rounding), 1 / 5)


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (("misread", "-o", "a.png"), 1, 'the figure "misread" needs a classifier of images'),
        (("-o", "a.pdf"), 2, "must end in .png or .svg"),
        (("--board", "picco", "-o", "a.png"), 1, 'there is no board "picco"'),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(example, cli, tmp_path, words, code, message):
    result = cli("plot", example("evolved")[0], *words[:-1], tmp_path / words[-1])
    assert (result.exit_code, message in result.stderr) == (code, True)
    assert list(tmp_path.iterdir()) == []


def test_without_matplotlib_the_install_command_is_given(example, cli, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "mcutrain.reporting.drawing", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.style", None)
    result = cli("report", example("evolved")[0], "-o", tmp_path / "page.html")
    assert (result.exit_code, 'pip install "mcutrain[plot]"' in result.stderr) == (1, True)
