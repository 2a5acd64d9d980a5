"""The page of `trend`."""

import json

import pytest

from pytest_evalcontract.cli import main

from support.browser import is_on_first_screen, words, write_arms

LABELS = ["a", "b"] * 60


@pytest.fixture
def history(project):
    """Six commits, of which the third loses most. Its run came last."""
    commits = []
    for day, wrong in (1, 2), (2, 4), (9, 46), (4, 48), (5, 50), (6, 52):
        write_arms(project, LABELS, {"main": ["b"] * 2 + LABELS[2:], "pr": ["b"] * wrong + LABELS[wrong:]})
        project.commit()
        report = project.evaluate().report
        report["provenance"]["created"] = f"2030-01-0{day}T00:00:00+00:00"
        project.write(f".git/saved/{day}/report.json", json.dumps(report))
        commits.append(report["provenance"]["git_commit"][:8])
    assert main(["trend", ".git/saved", "--eval-html=trend.html"]) == 0
    return (project.path / "trend.html").read_text(), commits


def test_a_late_run_stands_where_its_commit_does(history, screens):
    source, commits = history
    for page in screens(source):
        card = page.locator(".card").first
        assert words(card, "[data-label=commit]") == commits[::-1]
        assert words(card, ".lost td")[::3] == [commits[2], "0.808333 (-0.175)"]
        assert "and 2 smaller steps of accuracy" in card.inner_text()
        card.locator(".lost").scroll_into_view_if_needed()


def test_the_required_candidate_is_first_and_its_fall_is_marked(history, screens):
    source, commits = history
    for page in screens(source):
        assert words(page, "h3") == ["pr (required)", "main (baseline)"]
        assert is_on_first_screen(page, f"svg text:text('largest loss: -0.175 at {commits[2]}')")
