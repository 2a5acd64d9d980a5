"""The log and the Markdown answer a reviewer's questions in the order in which they come."""

import runpy
import shutil

import pytest

from pytest_evalcontract.report import choice, markdown, terminal
from pytest_evalcontract.report.model import Provenance, report_of
from pytest_evalcontract.report.page.lettering import distinct_labels

from support import ROOT
from support.manual import blocks_in
from support.reviews import FORMULA, contract_of, crowd, review, write_regional_gate


def log(report):
    return [line for line, _ in terminal.lines(report)]


@pytest.mark.parametrize(
    ("values", "headline"),
    [
        ({"pr": (0.85, 1)}, "passed, pr may merge: its rule holds"),
        ({"pr": (0.75, 1)}, "failed, pr may not merge: accuracy >= 0.8 does not hold"),
        ({"pr": (0.85, None)}, "partial, pr is not cleared to merge: needed checks were not run for pr"),
        ({"a": (0.85, 1), "b": (0.95, 1)}, "passed, winner: b"),
        ({"a": (0.7, 1), "b": (0.95, 1)}, "failed, 1 of 2 required candidates is out (a); ranked first: b"),
    ],
)
def test_the_headline_says_whether_the_change_may_merge(values, headline):
    assert log(review({"main": (0.9, 1)} | values, baseline="main"))[0] == f"task.yaml: {headline}"


def test_no_headline_says_may_merge_while_another_contract_fails():
    report = report_of([contract_of({"pr": (0.9, 1)}, path="a"), contract_of({"pr": (0.1, 1)}, path="b")], Provenance())
    assert log(report)[0] == "a: passed, pr meets this contract: its rule holds"
    assert "may merge" not in markdown.render(report)


def test_a_fixed_limit_says_by_how_much_it_held():
    assert "    pr: accuracy>=0.8: 0.85, with 0.05 to spare" in log(review({"pr": (0.85, 1)}))


def test_the_required_candidate_is_never_cut():
    lines = log(crowd())
    assert (
        lines[1] == "  gate: pr must be eligible, whatever the others' ranks; of 61 candidates, 60 eligible, 1 rejected"
    )
    first = next(at for at, line in enumerate(lines) if line.startswith("  rank")) + 1
    assert lines[first].split()[:4] == ["-", "pr", "(required)", "rejected"]


def test_every_failure_comes_before_the_values_and_a_by_rule_names_both_groups(project):
    rules = [f'component: {name}, op: ">=", threshold: baseline' for name in ("accuracy", "macro_f1")]
    write_regional_gate(
        project, *rules, 'component: worst_region, op: ">=", threshold: baseline, tolerance: {absolute: 0.1}'
    )
    run = project.run()
    text = (run.folder / "report.md").read_text()
    assert text.index("| 0.83 (200 rows) | baseline 0.88 | \\>= 0.88 | short by 0.05 |") < text.index("**Why**")
    assert text.rindex("macro_f1 >= baseline does not hold") < text.index("**Values**")
    both = "0.76 (worst group: region = east, 100 rows) beside 0.8 (worst group: region = west, 100 rows), with 0.06"
    assert both in text
    assert both in run.text
    assert "winner" not in run.text


def test_what_the_runner_up_would_need_is_enough_to_win():
    values = {"fast": (0.85, 4), "exact": (0.95, 20)}
    assert choice.reasons(contract_of(values, terms=FORMULA))[1:] == [
        "fast leads exact by 0.1: 0.8 against 0.7",
        "to win, exact would need latency below 12 (it has 20)",
        "exact has a better accuracy than fast (0.95 against 0.85), but only the score ranks",
    ]
    winners = [contract_of(values | {"exact": (0.95, ms)}, terms=FORMULA).winner for ms in (12.001, 11.999)]
    assert winners == ["fast", "exact"]
    hopeless = contract_of({"a": (1, 0), "b": (0.9, 20)}, terms=FORMULA)
    assert "no one term can put b ahead, even at its best" in choice.reasons(hopeless)


def test_labels_differ_wherever_the_names_do():
    names = [f"{'x' * 30}{a}{'y' * 30}{b}{'z' * 30}{c}{'w' * 30}" for a in "01" for b in "01" for c in "01"]
    labels = set(distinct_labels([*names, "a\n", "a\\n"], 18).values())
    assert len(labels) == 10
    assert max(map(len, labels)) <= 22


def test_the_red_gate_of_the_manual_explains_itself(project):
    for name in ("make_data.py", "task.yaml"):
        shutil.copy(ROOT / "examples/red-gate" / name, project.path)
    runpy.run_path("make_data.py")
    run = project.run()
    assert run.code == 1
    assert blocks_in("reference/reports.md", "text")[0] in run.text
