"""Every format shows open doubts and what was assumed, and says each once."""

from html import unescape

import pytest

from pytest_evalcontract.report import markdown, terminal
from pytest_evalcontract.report.model import Provenance, contract_report, report_of
from pytest_evalcontract.report.page.html import render
from pytest_evalcontract.verdict.doubts import StatedDoubt
from pytest_evalcontract.verdict.records import Check, Comparison, Details, Plan, Record

OPEN = StatedDoubt(assumption="independent_rows", message="rows share a `patient`; set `data.cluster`")
LIFTED = StatedDoubt(assumption="labels_are_classes", message="the label -1 is scored", reason="It means no.")


def report_with(outcome, kind="task"):
    check = Check(candidate="pr", id="accuracy>=0.9", stage="constraint", file="task.yaml", line=3)
    said = f"accuracy>=0.9 is in doubt: {OPEN}"
    record = Record(
        candidate="pr",
        check=check.id,
        outcome=outcome,
        message=said if outcome == "inconclusive" else f"accuracy >= 0.9 does not hold\n{said}",
        comparison=Comparison(op=">=", value=0.95, limit=0.9, allowed=0.9, margin=0.05),
        details=Details(doubts=(OPEN, LIFTED)),
    )
    rules = Plan(path="task.yaml", kind=kind, candidates=("pr",), required=("pr",), checks=(check,))
    return report_of([contract_report(rules, [record])], Provenance())


@pytest.mark.parametrize("outcome", ["inconclusive", "failed"])
def test_the_page_shows_an_open_doubt_unfolded_and_what_was_assumed(outcome):
    page = unescape(render(report_with(outcome)))
    unfolded = page.partition("<main>")[2].partition("<details")[0]
    assert (unfolded.count(OPEN.message), "independent_rows: YOUR REASON" in unfolded) == (1, True)
    assert "<h3>Assumed</h3>" in page
    assert "labels_are_classes: It means no.\n  in spite of: the label -1 is scored" in page


def test_the_headline_names_the_check_in_doubt_and_leaves_the_rest_to_why():
    report = report_with("inconclusive", kind="validation")
    headline, *rest = (line for line, _ in terminal.lines(report))
    assert headline == "task.yaml: failed, pr may not merge: accuracy>=0.9 is in doubt"
    assert "\n".join(rest).count(OPEN.message) == 1
    assert ["pr", "inconclusive"] in [line.split() for line in rest]
    assert "**Assumed**" in markdown.render(report)
