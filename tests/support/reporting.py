"""What the tests of the command line and of the reports share."""

import json
import re

from pytest_evalcontract.report.model import Provenance, contract_report, report_of
from pytest_evalcontract.verdict.records import Check, Comparison, Component, Plan, Record, Term, Value

from support import ROOT

AWKWARD = [
    "<script>document.title='run'</script><img src=x.png>",
    "a|b\\|c **bold** _slant_ `code` [link](x.md) ![image](x.png) &amp; ~~gone~~",
    "one\n##[warning]two\n# three\n12. four",
    "\x1b[31mred\x1b]0;title\x07\r\u202e",
    "[bold red]rich[/] $\\frac{$ {{ 7 * 7 }} #0000a1 模型",
    '"><b onmouseover=x>]]></svg>',
]
COMMAND = "x\n::warning::y"  # no candidate's name can hold this


def shown_in(page, language):
    """The code blocks of a page of the manual."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def awkward_project(project):
    """Each text is a candidate's name, a class label and the reason of a health gate that fails."""
    rows = [{"id": row, "label": label} for row, label in enumerate([*AWKWARD, COMMAND])]
    project.write("data.json", json.dumps(rows))
    project.write("right.json", json.dumps({row["id"]: row["label"] for row in rows}))
    project.write("wrong.json", json.dumps({row["id"]: AWKWARD[3] for row in rows}))
    gate = {"check": "categorical_distinct_symbols", "disposition": "blocking"}
    contract = {
        "metric": {"id": "accuracy"},
        "secondary_metrics": [{"id": text, "of": "macro_f1"} for text in AWKWARD[4:]],
        "data": {"path": "data.json", "id": "id", "label": "label"},
        "task_health": {
            "roster": [gate | {"gate_id": f"g{n}", "reason": text} for n, text in enumerate([*AWKWARD, COMMAND])]
        },
        "evaluation": {"constraints": [{"component": "accuracy", "op": ">=", "threshold": 0.5}]},
        "candidates": {name: {"predictions": "right.json"} for name in AWKWARD}
        | {AWKWARD[2] + "!": {"predictions": "wrong.json"}},
    }
    project.write("task.yaml", json.dumps(contract, indent=1))


def sweep(names, path="task.yaml", gate="any"):
    """A report with every kind of figure, made without running anything. Each third candidate is rejected."""
    checks, records = [], []
    for number, name in enumerate(names):
        accuracy, ms = (0.7 if number % 3 == 2 else 0.85) + number * 37 % 101 / 1000, 1 + number * 53 % 97 / 10
        figures = {"op": ">=", "value": accuracy, "limit": 0.84, "allowed": 0.83, "margin": accuracy - 0.83}
        bounds = {"difference": accuracy - 0.84, "low": accuracy - 0.85, "high": accuracy - 0.82, "confidence": 0.95}
        comparison = Comparison(**figures, **bounds, baseline=0.84, support=100, method="bootstrap")
        held = accuracy >= 0.83
        ruling = {"comparison": comparison, "message": "accuracy >= baseline " + ("holds" if held else "does not hold")}
        confusion = {"labels": ["no", "yes"], "counts": [[45, 5], [0, 50]]}
        timing = {"value": Value(value=ms), "details": {"samples_ms": [ms * 0.9, ms, ms * 1.2]}}
        for check, stage, component, found in (
            ("evidence", "health", None, {"details": {"confusion": confusion}}),
            ("metric:accuracy", "measurement", "accuracy", {"value": Value(value=accuracy, support=100)}),
            ("measure:latency", "measurement", "latency", timing),
            ("accuracy>=baseline", "constraint", "accuracy", ruling),
        ):
            checks.append(Check(candidate=name, id=check, stage=stage, component=component, file=path, line=7))
            outcome = "passed" if held or stage != "constraint" else "failed"
            records.append(Record(candidate=name, check=check, outcome=outcome, **found))
    rules = Plan(
        path=path,
        candidates=names,
        required=names,
        gate=gate,
        checks=checks,
        primary="accuracy",
        components=[
            Component(id="accuracy", direction="higher"),
            Component(id="latency", direction="lower", unit="ms", timed=True),
        ],
        terms=[
            Term(component="accuracy", weight=3, lower=0.5, upper=1, out_of_range="clip"),
            Term(component="latency", weight=1, lower=0, upper=20, out_of_range="clip"),
        ],
    )
    return report_of([contract_report(rules, records)], Provenance(git_commit="a" * 40, files={"data.csv": "b" * 64}))
