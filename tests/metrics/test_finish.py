"""A user's metric of additive statistics gets what a built-in has."""

import numpy as np
import pytest

from support.text_projects import write_contract, write_rows

CODE = """
import numpy as np

def counts(y_true, y_pred):
    open("calls", "a").write(".")
    return np.column_stack([(y_true == 1) & (y_pred == 1), y_true == 1, y_pred == 1])

def f1(totals):
    hits, actual, predicted = totals.tolist()
    return 2 * hits / (actual + predicted)

def errors(y_true, y_pred):
    return [[abs(one - other), abs(one)] for one, other in zip(y_true, y_pred)]

def ratio(totals):
    return totals[0] / totals[1]
"""
OWN = {"id": "own", "direction": "higher", "function": "own.py:counts", "finish": "own.py:f1"}
ARMS = {"baseline": "main", "candidates": {arm: {"predictions": f"{arm}.jsonl"} for arm in ("main", "pr")}}


def write_arms(project, rows=400):
    rng = np.random.default_rng(0)
    truth, site = rng.integers(2, size=rows), np.tile(["north", "south"], rows // 2)
    main = np.where(rng.random(rows) < 0.9, truth, 1 - truth)
    pr = np.where((site == "south") & (rng.random(rows) < 0.4), 0, main)
    columns = {"site": site, "weight": rng.integers(4, size=rows), "patient": np.arange(rows) // 8}
    write_rows(project, "truth.jsonl", label=truth.tolist(), **{name: own.tolist() for name, own in columns.items()})
    write_rows(project, "main.jsonl", prediction=main.tolist())
    write_rows(project, "pr.jsonl", prediction=pr.tolist())
    project.write("own.py", CODE)


@pytest.mark.parametrize("data", [{}, {"weight": "weight"}, {"cluster": "patient"}])
def test_it_has_the_values_intervals_slices_and_explanation_of_the_built_in(project, data):
    write_arms(project)
    rule = {"op": ">=", "threshold": "baseline", "tolerance": {"absolute": 0.01}, "confidence": 0.95}
    rules = [rule | {"component": name} | more for more in ({}, {"each": "site"}) for name in ("own", "f1")]
    write_contract(project, OWN, "f1", data=data, evaluation={"constraints": rules}, **ARMS)
    run = project.evaluate()
    own, built_in, own_sliced, built_in_sliced = run.candidate("pr")["checks"][-4:]
    for ours, theirs in (own, built_in), (own_sliced, built_in_sliced):
        assert ours["outcome"] == theirs["outcome"] == "failed"
        assert ours["comparison"]["value"] == pytest.approx(theirs["comparison"]["value"])
        for end in ("low", "high"):
            assert ours["comparison"][end] == pytest.approx(theirs["comparison"][end], abs=0.015)
    ours, theirs = (check["details"]["changes"] for check in (own, built_in))
    assert (ours["worse"], ours["better"], ours["classes"]) == (theirs["worse"], theirs["better"], theirs["classes"])
    assert "site = south" in ours["slices"][0]["name"]
    assert (project.path / "calls").read_text() == ".."


def test_numbers_that_are_no_counts_and_groups(project):
    write_rows(project, "truth.jsonl", label=[1.5, 2.5, 4.0], site=["a", "a", "b"])
    write_rows(project, "pr.jsonl", prediction=[2.0, 2.5, 1.0])
    project.write("own.py", CODE)
    own = {"id": "own", "direction": "lower", "function": "own.py:errors", "finish": "own.py:ratio"}
    write_contract(project, own, own | {"id": "worst", "by": "site"}, own | {"id": "one", "where": {"site": "a"}})
    run = project.evaluate()
    assert [run.value("pr", name) for name in ("own", "worst", "one")] == [3.5 / 8, 0.75, 0.125]


def test_identical_arms_do_not_prove_a_tiny_allowance(project):
    write_arms(project, rows=40)
    rule = {"component": "own", "op": ">=", "threshold": "baseline", "tolerance": {"absolute": 0.01}}
    project.write("pr.jsonl", (project.path / "main.jsonl").read_text())
    write_contract(project, OWN, evaluation={"constraints": [rule | {"confidence": 0.95}]}, **ARMS)
    assert project.evaluate().candidate("pr")["checks"][-1]["outcome"] == "inconclusive"


@pytest.mark.parametrize(
    ("counts", "finish", "message"),
    [
        ("[y_true, y_pred]", "1", "`finish` needs 3 equally long rows of numbers"),
        ("[[1], [1, 2], [1]]", "1", "`finish` needs 3 equally long rows of numbers"),
        ("0.5", "1", "`finish` needs 3 equally long rows of numbers"),
        ("[[1, 2], [1, float('inf')], [1, 2]]", "1", "no finite number for row 2 of the data"),
        ("[[1, 2]] * 3", "totals", "its `finish` gave array([3., 6.]), which is not one number"),
        ("[[1, 2]] * 3", "totals[2]", "IndexError: index 2 is out of bounds for axis 0 with size 2 (own.py:2)"),
        ("[[0, 0]] * 3", "totals[0] / totals[1]", "it is nan"),
    ],
)
def test_what_does_not_add_up_is_refused(project, counts, finish, message):
    write_rows(project, "truth.jsonl", label=[0, 1, 1])
    write_rows(project, "pr.jsonl", prediction=[0, 1, 0])
    project.write("own.py", f"def counts(y_true, y_pred): return {counts}\ndef f1(totals): return {finish}\n")
    write_contract(project, OWN)
    run = project.evaluate()
    assert run.code == 1
    assert message in run.text
