"""A table that a check carries is drawn by every format, and its text stays text."""

from pytest_evalcontract.report import markdown, terminal
from pytest_evalcontract.report.model import Provenance, Report, contract_report, report_of
from pytest_evalcontract.report.page.html import render
from pytest_evalcontract.verdict.records import Check, Details, Plan, Record, Table


def report_with(table):
    check = Check(candidate="pr", id="rule", stage="constraint", file="task.yaml", line=1)
    rules = Plan(path="task.yaml", candidates=("pr",), required=("pr",), checks=(check,))
    record = Record(candidate="pr", check="rule", outcome="failed", details=Details(tables=(table,)))
    report = report_of([contract_report(rules, [record])], Provenance())
    return Report.model_validate_json(report.model_dump_json(by_alias=True))


def test_each_format_draws_it():
    rows = (("<b>a|b\x1b", 1200, 0.25), *(("x", 1, None),) * 300)
    report = report_with(Table(title="slices", columns=("slice", "rows", "value"), rows=rows))
    lines = [" ".join(line.split()) for line, _ in terminal.lines(report)]
    assert lines[lines.index("pr: slices:") + 1 :][:2] == ["slice rows value", "<b>a|b\\x1b 1,200 0.25"]
    assert "and 289 more rows, in report.json" in lines
    assert "|---|--:|--:|\n| &lt;b>a\\|b\\\\x1b | 1,200 | 0.25 |" in markdown.render(report)
    assert '>&lt;b&gt;a|b\\x1b</td><td class="n" data-label="rows">1,200</td>' in render(report)
