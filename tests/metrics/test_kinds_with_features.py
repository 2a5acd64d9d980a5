"""Metrics of text, rankings and sets, each with seeds, `each`, a replay, `merge` and the page."""

import json

import pytest

from pytest_evalcontract.cli import main

from support.text_projects import write_rows

SITES = ["north"] * 4 + ["south"] * 4
SYSTEM = """
def build(seed):
    return seed

def predict(seed, rows):
    return [{wrong!r} if row >= 7 - seed else {right!r} for row in rows["id"]]
"""


@pytest.mark.parametrize(
    ("metric", "truth", "right", "wrong"),
    [
        ("exact_match", ["six", "6"], "six", ""),
        ("mrr", ["a"], {"b": 0.5, "a": 0.9}, {}),
        ("jaccard", ["a", "b"], {"b", "a"}, set()),
    ],
)
def test_seeds_slices_replay_merge_and_page(project, metric, truth, right, wrong):
    """One seed gets one row of the south wrong, and the other two."""
    write_rows(project, "truth.jsonl", label=[truth] * 8, site=SITES)
    project.write("system.py", SYSTEM.format(right=right, wrong=wrong))
    entry = {"model": "system.py:build", "predict": "system.py:predict", "kwargs": {"seed": "{seed}"}}
    contract = {
        "metric": {"id": metric},
        "data": {"path": "truth.jsonl", "id": "id", "label": "label"},
        "seeds": [0, 1],
        "evaluation": {"constraints": [{"component": metric, "op": ">=", "threshold": 0.7, "each": "site"}]},
        "candidates": {"whole": entry, "batched": entry | {"batch_size": 1}},
    }
    project.write("task.yaml", json.dumps(contract))
    first = project.run(report="first")
    assert first.statuses == {"whole": "rejected", "batched": "rejected"}, first.text
    assert "worst in site = south" in first.text

    project.write("system.py", "raise SystemExit('a replay runs no model')")
    for name in first.statuses:
        project.run("--eval-replay=first", "-k", name, "--eval-allow-incomplete", report=name)
    assert main(["merge", "whole", "batched", "--output", "both", "--eval-html", "page.html"]) == 1
    (merged,) = json.loads((project.path / "both/report.json").read_text())["contracts"]
    for candidate in (*first.contract["candidates"], *merged["candidates"]):
        checks = {check["id"]: check for check in candidate["checks"]}
        assert (candidate["status"], candidate["values"][metric]["value"]) == ("rejected", 13 / 16)
        assert checks[f"metric:{metric}"]["details"]["seeds"] == {"0": 7 / 8, "1": 6 / 8}
        assert checks[f"{metric}>=0.7[each=site]"]["comparison"]["value"] == 5 / 8
    page = (project.path / "page.html").read_text()
    assert all(text in page for text in (metric, "south", "0.625"))
