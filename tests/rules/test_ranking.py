import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_evalcontract.verdict.decide import decide
from pytest_evalcontract.verdict.records import Check, Component, Plan, Record, Term, Value

FORMULA = """
metric: {id: accuracy}
secondary_metrics: [{id: cost, direction: lower}]
evaluation:
  selection:
    kind: formula
    formula:
      family: weighted_sum
      params:
        terms:
          - {component: accuracy, weight: 1, lower: 0, upper: 1, out_of_range: clip}
          - {component: cost, weight: 1, lower: 0, upper: 1, out_of_range: %s}
candidates: {m: {metrics: "*.json"}}
gate: any
"""


def ranked(project, out_of_range="clip", extra="", **values):
    project.write("task.yaml", FORMULA % out_of_range + extra)
    for name, (accuracy, cost) in values.items():
        project.write(f"{name}.json", json.dumps({"accuracy": accuracy, "cost": cost}))
    return project.run()


def test_ties_are_exact_and_share_a_rank(project):
    assert 0.1 + (1 - 0.8) != 0.3 + (1 - 1.0)
    run = ranked(project, a=(0.1, 0.8), b=(0.3, 1.0), c=(0.1, 0.9))
    assert (run.ranks, run.contract["winner"]) == ({"m-a": 1, "m-b": 1, "m-c": 3}, "m-a")
    assert run.candidate("m-a")["score"] == 0.15


def test_the_baseline_wins_a_tie(project):
    assert ranked(project, extra="baseline: m-b", a=(0.5, 0.5), b=(0.5, 0.5)).contract["winner"] == "m-b"


@pytest.mark.parametrize(("rule", "status", "score"), [("clip", "eligible", 0.25), ("refuse", "unscoreable", None)])
def test_a_value_out_of_range(project, rule, status, score):
    run = ranked(project, rule, a=(0.5, 7), b=(0.5, 0.5))
    assert (run.statuses["m-a"], run.candidate("m-a")["score"]) == (status, score)
    assert ("cost is 7.0, outside 0 to 1" in run.text) == (rule == "refuse")


def test_a_missing_term_is_never_reweighted(project):
    run = ranked(project, a=(1.0, None), b=(0.1, 0.9))
    assert (run.statuses["m-a"], run.ranks) == ("unscoreable", {"m-a": None, "m-b": 1})


tenths = st.integers(0, 10)


@given(st.lists(st.tuples(tenths, tenths, st.booleans()), min_size=1, max_size=8), st.randoms(use_true_random=False))
def test_no_order_of_candidates_or_records_changes_a_rank(field, random):
    names = [f"c{index}" for index in range(len(field))]
    checks, records = [], []
    for name, (gain, cost, healthy) in zip(names, field, strict=True):
        checks.append(Check(candidate=name, id="evidence", stage="health", file="task.yaml", line=1))
        records.append(Record(candidate=name, check="evidence", outcome="passed" if healthy else "failed"))
        for component, value in (("gain", gain), ("cost", cost)):
            checks.append(
                Check(candidate=name, id=component, stage="measurement", file="f", line=1, component=component)
            )
            records.append(Record(candidate=name, check=component, outcome="passed", value=Value(value=value / 10)))
    rules = Plan(
        path="task.yaml",
        candidates=random.sample(names, len(names)),
        required=names,
        components=[Component(id="gain", direction="higher"), Component(id="cost", direction="lower")],
        primary="gain",
        terms=[
            Term(component=c, weight=w, lower=0, upper=1, out_of_range="clip")
            for c, w in (("gain", 0.3), ("cost", 0.1))
        ],
        checks=random.sample(checks, len(checks)),
    )
    scores = {
        name: Fraction(3 * gain - cost) for name, (gain, cost, healthy) in zip(names, field, strict=True) if healthy
    }
    expected = {
        name: 1 + sum(other > scores[name] for other in scores.values()) if name in scores else None for name in names
    }
    verdict = decide(rules, random.sample(records, len(records)))
    assert {result.name: result.rank for result in verdict.candidates} == expected
