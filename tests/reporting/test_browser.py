"""The page in headless Chromium, opened from a file."""

import math
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import mcutrain
from mcutrain.data.builtin import glyphs
from tests.codegen.cases import cases
from tests.reporting.names import COLUMNS, LABELS

QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
)


@pytest.fixture(scope="module")
def browser(tool):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Open a model's report at a phone's width. Any request or console message fails the test."""

    @contextmanager
    def open_report(model, data=None):
        path = mcutrain.report(model, tmp_path / "page.html", data=data).path
        page = browser.new_page(viewport={"width": 360, "height": 1200}, offline=True)
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.goto(path.as_uri())
        page.wait_for_selector("#answer > *", timeout=60_000)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.close()
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert complaints == []

    return open_report


def assert_equals_the_simulator(page, model):
    """On 100 inputs: most in the usual range, some far outside it, some with gaps."""
    rng = np.random.default_rng(0)
    low, high = np.tile(np.array([(f.low, f.high) for f in model.features]).T, model.window)
    rows = rng.uniform(low, high, (100, len(low))).astype(np.float32)
    rows[80:] *= rng.choice(np.float32([-1e6, -3, 1, 40]), rows[80:].shape)
    rows[90:][rng.random(rows[90:].shape) < 0.3] = np.nan
    sent = [[None if math.isnan(each) else each for each in row] for row in rows.tolist()]
    found = page.evaluate("rows => rows.map(row => [...mcutrain.run(row).outputs])", sent)
    assert found == model.run(rows).tolist()
    assert len({tuple(each) for each in found}) > 1


def test_a_digit_that_is_clicked_in_is_read(opened, example):
    path, data = example("digits")
    model = mcutrain.load(path)
    with opened(path, data) as page:
        assert_equals_the_simulator(page, model)
        page.get_by_role("button", name="Clear").click()
        box = page.locator("#controls canvas").bounding_box()
        for row, column in np.argwhere(glyphs()[4].reshape(7, 5)):
            across, down = (column + 0.5) / 5 * box["width"], (row + 0.5) / 7 * box["height"]
            page.mouse.click(box["x"] + across, box["y"] + down)
        assert page.inner_text("#answer .main b") == "4"
        scores = page.locator("#answer .row > :last-child").all_inner_texts()
        assert scores == [f"{score:,}" for score in model.run(glyphs()[4])[0]]


def test_sliders_and_menus_carry_names_as_text_and_change_the_answer(opened, example):
    path, data = example("table")
    model = mcutrain.load(path)
    with opened(path, data) as page:
        assert_equals_the_simulator(page, model)
        assert page.locator("label > :first-child").all_inner_texts() == list(COLUMNS[:3])
        assert set(page.locator("option").all_inner_texts()) == set(LABELS[:2])
        page.select_option("select", label=LABELS[1])
        for key, label in (("Home", LABELS[0]), ("End", LABELS[2])):
            page.locator("input").first.press(key)
            assert page.inner_text("#answer .main b") == label
        assert page.locator("img, label b, td b, svg b").count() == 0


def test_redrawing_a_window_changes_the_forecast(opened, example):
    path, data = example("forecast")
    model = mcutrain.load(path)
    with opened(path, data) as page:
        assert_equals_the_simulator(page, model)
        box = page.locator("#controls canvas").bounding_box()
        page.mouse.move(box["x"] + 1, box["y"] + 1)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] - 1, box["y"] + 1)
        shown = [float(each) for each in page.locator("#answer b").all_inner_texts()]
        at_the_top = model.predict([[model.features[0].high] * model.window])[0]
        assert shown == pytest.approx(at_the_top, rel=1e-4)


@pytest.mark.parametrize("kind", ["map", "denoiser"])
def test_models_that_answer_with_a_picture_equal_the_simulator(opened, example, kind):
    path, data = example(kind)
    with opened(path, data) as page:
        assert_equals_the_simulator(page, mcutrain.load(path))
        assert page.locator("#answer canvas").count() == 1


def test_a_program_with_every_operation_equals_the_simulator(opened):
    model = next(case.model for case in cases() if case.name == "operations0")
    with opened(model) as page:
        assert_equals_the_simulator(page, model)


def test_the_names_of_an_awkward_file_are_shown_as_text(opened, shared):
    data = shared / "inputs" / "awkward-names.csv"
    model = mcutrain.train(data, steps=100, skip="select,prune,distil")
    with opened(model, data) as page:
        shown = page.inner_text("#playground")
        for name in (*(feature.name for feature in model.features), *model.classes):
            assert name in shown
