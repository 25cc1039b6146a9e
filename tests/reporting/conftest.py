"""Small models of each kind, rows that they can be shown on, and their pages in Chromium."""

from functools import cache

import pytest

import mcutrain
from tests.reporting.examples import RECIPES
from tests.reporting.visits import SCREENS, Visit

QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
)


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """`example("map")` gives the path of a model file, and data for it."""

    @cache
    def make(kind):
        folder = tmp_path_factory.mktemp(kind)
        model, data = RECIPES[kind](folder)
        return model.save(folder / f"{kind}.json"), data

    return make


@pytest.fixture(scope="session")
def page_of(example):
    """`page_of("map")` gives the path of that example's report, on its data."""

    @cache
    def make(kind, **options):
        model, data = example(kind)
        path = model.with_name(f"{kind}-{'-'.join(options)}.html")
        return mcutrain.report(model, path, **{"data": data, **options}).path

    return make


@pytest.fixture(scope="module")
def browser(tool):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def tabs(browser):
    """One tab for each screen. To load a page in it is far quicker than to open another."""
    allowed = {"offline": True, "permissions": ["clipboard-read", "clipboard-write"]}
    return {name: browser.new_page(**screen, **allowed) for name, screen in SCREENS.items()}


@pytest.fixture(params=SCREENS)
def visit(request, tabs, page_of):
    """`visit("map")` opens that example's page, on a desktop and on a phone in turn.

    Any request, any console message, and anything wider than the screen fails the test.
    """
    user = Visit(tabs[request.param], is_phone=request.param == "phone")
    yield lambda kind, **options: user.open(page_of(kind, **options) if kind in RECIPES else kind)
    user.leave()
