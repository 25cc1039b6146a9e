"""What a page claims, and what it keeps to itself."""

import html
import json
import re

import pytest

import mcutrain
from benchmarks.rigs.interpreters import UNIX_PORTS
from tests.device.models import claiming_to_be, two_layers
from tests.reporting.examples import QUICK, write_rows


def examples_in(page):
    return json.loads(re.search(r'id="model">(.*?)</script>', page.read_text("utf-8"))[1])[
        "examples"
    ]


def test_with_a_board_the_page_has_its_own_verification_and_sizes(example, cli, tmp_path):
    (model, data), page = example("table"), tmp_path / "page.html"
    result = cli("report", model, "--data", data, "--board", "pico", "-o", page, "--json")
    fields, text = json.loads(result.stdout), page.read_text("utf-8")
    assert (fields["verification"]["samples"], fields["verification"]["mismatches"]) == (1000, 0)
    assert "1,000 of 1,000 outputs identical, on an emulated RP2040" in text
    assert f"{fields['verification']['cycles']:,.0f}" in text
    assert fields["figures"][-2:] == ["memory", "cycles"]
    assert str(model.parent) not in text
    assert len(text) < 200_000


@pytest.mark.parametrize("words", [(), ("--board", "cortex-m4", "--no-emulate")])
def test_a_page_for_which_nothing_ran_claims_nothing(cli, tmp_path, words):
    model, page = two_layers().save(tmp_path / "model.json"), tmp_path / "page.html"
    assert cli("report", model, "-o", page, "--no-playground", *words).exit_code == 0
    text = page.read_text("utf-8")
    assert ("Not verified" in text, "identical" in text, "<script" in text) == (True, False, False)


def test_a_device_with_a_wrong_weight_fails_on_the_page(cli, tmp_path):
    model, page = two_layers().save(tmp_path / "model.json"), tmp_path / "page.html"
    impostor = claiming_to_be(two_layers(), two_layers(1))
    with mcutrain.emulate(impostor, board="cortex-m4", tcp_port=0) as served:
        result = cli("report", model, "--board", "pico", "--port", served.port, "-o", page)
    assert result.exit_code == 1
    assert "Verification failed." in page.read_text("utf-8")


def test_a_model_that_is_too_large_still_gets_a_page_that_says_so(tmp_path):
    board = tmp_path / "tiny.toml"
    board.write_text('title = "Tiny"\ncore = "cortex-m4"\nflash_bytes = 16\n')
    made = mcutrain.report(two_layers(), tmp_path / "page.html", board=board, playground=False)
    assert (made.verification, "memory" in made.figures) == (None, False)
    assert "Does not fit:" in made.path.read_text("utf-8")


def test_the_only_rows_on_a_page_are_those_given(example, tmp_path):
    model, data = example("table")
    lines = data.read_text("utf-8").splitlines()
    (tmp_path / "three.csv").write_text("\n".join(lines[:4]), "utf-8")
    mcutrain.report(model, tmp_path / "none.html")
    mcutrain.report(model, tmp_path / "three.html", data=tmp_path / "three.csv")
    assert examples_in(tmp_path / "none.html") == []
    firsts = sorted(row["readings"][0] for row in examples_in(tmp_path / "three.html"))
    assert firsts == sorted(float(line.partition(",")[0]) for line in lines[1:4])


def test_a_score_on_the_training_file_stands_beside_the_test_s_and_no_folder_shows(tmp_path):
    folder = tmp_path / "my private folder"
    folder.mkdir()
    rows = write_rows(folder / "rows.csv", "xy", [(x % 20, "ab"[x % 20 > 9]) for x in range(60)])
    test = write_rows(folder / "test.csv", "xy", [(0, "a"), (19, "a"), (1, "b"), (18, "b")])
    model = mcutrain.train(rows, test=test, hidden=2, steps=200, **QUICK)
    made = mcutrain.report(model, tmp_path / "page.html", data=rows, playground=False)
    text = html.unescape(made.path.read_text("utf-8"))
    assert "Training's own test gave 50.0%." in text and "4 rows of test.csv" in text
    assert "private" not in text


def test_weights_that_are_training_rows_stay_off_the_page_unless_asked_for(example, cli, tmp_path):
    model, page = example("pnn")[0], tmp_path / "page.html"
    assert "Add --show-training-rows" in cli("report", model, "-o", page).stdout
    assert "<script" not in page.read_text("utf-8")
    assert mcutrain.report(model, page, show_training_rows=True).playground


@pytest.mark.parametrize(
    ("family", "rows", "private"),
    [
        ("rbf", 2, True),
        ("som", 2, True),
        ("perceptron", 2, True),
        ("constructive", 2, True),
        ("som", 200, False),
        ("mlp", 2, False),
    ],
)
def test_a_family_that_keeps_rows_has_no_weights_drawn(tmp_path, family, rows, private):
    options = {"som": {"grid": 2}, "mlp": {"hidden": 2, "steps": 10}}.get(family, {})
    readings, labels = [[1.5, 7, 3], [4.5, 2, 9]] * (rows // 2), ["a", "b"] * (rows // 2)
    model = mcutrain.train(readings, labels, model=family, **options)
    for shown in (False, True):
        mcutrain.plot(model, tmp_path / "a.svg", "network", show_training_rows=shown)
        drawn = "LineCollection" in (tmp_path / "a.svg").read_text("utf-8")
        assert drawn == (shown or not private)


def test_a_memory_does_not_draw_a_stored_row_that_was_not_given(example, tmp_path):
    model = mcutrain.load(example("memory")[0])
    probe = [
        [1 - int(unit) if at == 0 else int(unit) for at, unit in enumerate(pattern)]
        for pattern in model.training["patterns"]
    ]
    assert "recall" not in mcutrain.plot(model, tmp_path / "a.svg", data=probe)
    assert "recall" in mcutrain.plot(model, tmp_path / "a.svg", data=probe, show_training_rows=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("-o", "model.json"), "must end in .html"),
        (("-o", "page.html", "--emulate"), "--emulate needs --board"),
        (("-o", "rows.html", "--data", "rows.html"), "is also an input"),
    ],
)
def test_a_mistaken_command_loses_nothing(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    two_layers().save("model.json")
    (tmp_path / "rows.html").write_text("1,2,3,4,5,6\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in cli("report", "model.json", *words).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_page_verifies_the_format_that_was_asked_for(cli, tool, tmp_path):
    tool(UNIX_PORTS["new"])
    model = two_layers().save(tmp_path / "model.json")
    words = ("--board", "pico", "--format", "micropython", "--json")
    page = json.loads(cli("report", model, "-o", tmp_path / "page.html", *words).stdout)
    assert "MicroPython" in page["verification"]["ran_on"]
    assert "memory" in page["figures"] and "cycles" not in page["figures"]
