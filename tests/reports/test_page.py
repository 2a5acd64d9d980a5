"""The page, in a real browser."""

import shutil

import pytest

from pytest_evalcontract.cli import main
from pytest_evalcontract.report.page.html import render
from pytest_evalcontract.report.text import one_line

from support.reporting import AWKWARD, awkward_project, sweep

playwright = pytest.importorskip("playwright.sync_api")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page on a phone's screen. It must log nothing, fetch nothing and fit the screen's width."""
    page, events = browser.new_page(viewport={"width": 375, "height": 700}), []
    for event in ("console", "pageerror", "request"):
        page.on(event, lambda what: events.append(getattr(what, "url", str(what))))

    def visit(source):
        path = tmp_path / "page.html"
        path.write_text(source, encoding="utf-8")
        page.goto(path.as_uri())
        assert events == [path.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        return page

    yield visit
    page.close()


def contrast(page, selector, ink):
    def luminance(target, name):
        colour = page.locator(target).first.evaluate(f"node => getComputedStyle(node).{name}")
        parts = [((int(part) / 255 + 0.055) / 1.055) ** 2.4 for part in colour[4:-1].split(",")]
        return 0.2126 * parts[0] + 0.7152 * parts[1] + 0.0722 * parts[2] + 0.05

    low, high = sorted([luminance(selector, ink), luminance(".card", "backgroundColor")])
    return high / low


def test_the_page_shows_each_part_in_light_and_dark(visit):
    page = visit(render(sweep(["a", "b", "c"], gate="all")))
    assert page.inner_text("body").split()[1] == "Failed"
    assert page.locator("h3").all_inner_texts() == [
        "Why",
        "Ranking",
        "Trade-offs",
        "Why candidates are out",
        "Margins",
        "Each term's share of the score",
        "Distribution of latency",
        "Confusion matrices",
    ]
    assert "does not hold" in page.inner_text(".ranking tr:has(.rejected)")
    cells = page.locator(".margins tbody tr").first.locator(".n").all_inner_texts()
    assert cells == ["+0.02", "0.85", "0.84", ">= 0.83", "+0.01", "0 to +0.03"]
    for outcome, allowed in (("passed", True), ("failed", False)):
        left = page.locator(f".gauge.{outcome} i").first.evaluate("node => parseFloat(node.style.left)")
        assert (left > 50) == allowed
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        for selector, ink in (("svg text", "fill"), (".key", "color"), (".rejected", "color"), (".eligible", "color")):
            assert contrast(page, selector, ink) >= 4.5
    assert len(backgrounds) == 2


def test_a_thousand_candidates(visit):
    source = render(sweep([f"run-{number}" for number in range(1000)]))
    page = visit(source)
    assert page.locator(".ranking tbody tr").count() == 1000
    assert page.locator(".ranking tbody tr").first.get_attribute("class") == "winner"
    assert "Of 1,000 candidates, the first 12 are shown" in page.inner_text("main")
    assert page.evaluate("document.body.scrollHeight") < 10 * 700
    assert len(source) < 2_000_000


def test_users_text_stays_text(project, visit):
    awkward_project(project)
    project.run("--eval-html=page.html")
    page = visit((project.path / "page.html").read_text())
    assert page.title() == "Evaluation contracts: failed"
    assert page.locator("script, img, [onmouseover]").count() == 0
    for name in AWKWARD:
        assert one_line(name).replace("\\n", "\n") in page.text_content(".ranking")
    assert AWKWARD[0] in page.text_content(".matrix")
    assert AWKWARD[0] in page.text_content(".notes >> nth=1")


def test_a_plot_shows_names_as_they_are_written(visit):
    names = ["$\\frac{$", "<b>#0000a1</b>", "模型 $x$"]
    assert set(names) <= set(visit(render(sweep(names))).locator("svg text").all_text_contents())


def test_an_experiment_beside_a_broken_contract(project, visit):
    main(["init", "--template=experiment"])
    project.write("broken/task.yaml", "metric: {id: accuracy}\nbasline: main\n")
    project.run("--continue-on-collection-errors", "--eval-html=page.html")
    broken, experiment = visit((project.path / "page.html").read_text()).locator("article").all_inner_texts()
    assert "broken/task.yaml:2: unknown key `basline`" in broken
    for said in ("confirmed (target)", "Distribution of steps", "Advice (not checked)", "check:bench"):
        assert said in experiment
