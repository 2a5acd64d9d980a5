import os
import shutil

import pytest

from support.browser import CUT, SCREENS

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SMALL_PHONE = {"width": 375, "height": 700}


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page on a phone's screen. It must log nothing, fetch nothing and fit the screen's width."""
    page, path, events = browser.new_page(), tmp_path / "page.html", []
    for event in ("console", "pageerror", "request"):
        page.on(event, lambda what: events.append(getattr(what, "url", str(what))))

    def visit(source, size=SMALL_PHONE):
        page.set_viewport_size(size)
        path.write_text(source, encoding="utf-8")
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        return page

    yield visit
    page.close()
    assert set(events) == {path.as_uri()}


@pytest.fixture
def screens(visit, request):
    """Gives a page on a desktop's screen and then on a phone's. On neither may anything be cut.

    If EVALCONTRACT_SCREENSHOTS names a folder, it gets a picture of how the test left each screen.
    """

    def screens(source):
        for size in SCREENS:
            page = visit(source, size)
            assert page.evaluate(CUT) == []
            yield page
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
            if folder := os.environ.get("EVALCONTRACT_SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{request.node.name}-{size['width']}.png")

    return screens
