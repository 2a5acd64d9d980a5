"""The registry: what a new task gets, which task a contract has, and what a built-in's id means."""

import json

import numpy as np
import pytest

from pytest_evalcontract.cli import main
from pytest_evalcontract.contract.task.data import task_of
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.tasks import registry

from support import toy_task
from support.text_projects import write_contract, write_rows


@pytest.mark.parametrize("named", [{}, {"task": "spans"}])
def test_a_new_task_gets_slices_an_interval_and_an_explanation(project, monkeypatch, named):
    monkeypatch.setattr(registry, "TASKS", (*registry.TASKS, toy_task.TASK))
    rows, broken = range(200), range(1, 80, 2)
    write_rows(project, "truth.jsonl", label=["0-10"] * 200, site=["north", "south"] * 100)
    write_rows(project, "main.jsonl", prediction=["0-10"] * 200)
    write_rows(project, "pr.jsonl", prediction=["0-5" if row in broken else "0-10" for row in rows])
    rule = {"component": "overlap", "op": ">=", "threshold": "baseline", "tolerance": {"absolute": 0.02}}
    write_contract(
        project,
        "overlap",
        data=named,
        baseline="main",
        candidates={arm: {"predictions": f"{arm}.jsonl"} for arm in ("main", "pr")},
        evaluation={"constraints": [rule | {"confidence": 0.95}, rule | {"each": "site"}]},
    )
    run = project.evaluate()
    assert (run.statuses["pr"], run.value("pr", "overlap")) == ("rejected", 0.9), run.text
    whole, sliced = run.candidate("pr")["checks"][-2:]
    half_width = 1.645 * np.std([0.5 * (row in broken) for row in rows]) / np.sqrt(200)
    interval = [whole["comparison"][end] for end in ("low", "high")]
    assert interval == pytest.approx([-0.1 - half_width, -0.1 + half_width], abs=0.01)
    assert sliced["comparison"]["value"] == 0.8
    assert "worst in site = south" in run.text
    changes = whole["details"]["changes"]
    assert (changes["worse"], changes["better"]) == (40, 0)
    assert {int(row["id"]) for row in changes["worst"]} <= set(broken)
    assert "site = south" in changes["slices"][0]["name"]


@pytest.mark.parametrize(
    ("metrics", "data", "expected"),
    [
        ("", {}, None),
        ("", {"classes": ["a", "b"]}, "classification"),
        ("", {"task": "tags"}, "tags"),
        ("macro_f1", {}, "classification"),
        ("macro_f1", {"task": "sets"}, "sets"),
        ("macro_f1 jaccard", {}, "sets"),
        ("f1 micro_f1", {"positive": "a"}, "sets"),
        ("micro_f1 roc_auc", {}, "classification"),
        ("accuracy exact_match", {}, "text"),
        ("mae exact_match", {}, "text"),
        ("entity_f1", {"classes": ["O", "B-PER"]}, "tags"),
        ("ndcg mrr", {}, "ranking"),
        ("mae", {}, "regression"),
    ],
)
def test_the_task_is_named_or_implied(metrics, data, expected):
    for names in metrics.split(), metrics.split()[::-1]:
        assert task_of(Data.model_validate(data), names, registry.known_names()) == expected


@pytest.mark.parametrize(
    ("metrics", "data", "message"),
    [
        (["accuracy"], {"task": "set"}, "unknown task `set`; did you mean `sets`?"),
        (["accuracy", "mrr"], {}, "`mrr` is a ranking metric, but the task is classification"),
        (["mae"], {"classes": ["a", "b"]}, "`mae` is a regression metric, but the task is classification"),
        (["roc_auc"], {"task": "sets"}, "`roc_auc` is a classification metric, but the task is sets"),
        (["accuracy", "jaccard"], {"task": "raw"}, "`jaccard` is a sets metric, but the task is classification"),
        ([{"id": "accuracy", "kwargs": {"k": 1}}], {}, "`accuracy`: it takes no `k` in `kwargs`"),
    ],
)
def test_a_task_or_metric_that_does_not_fit_is_refused_at_load(project, metrics, data, message):
    write_contract(project, *metrics, data=data)
    run = project.evaluate()
    assert run.code == 2
    assert message in run.text


def test_the_schema_offers_every_task(capsys):
    assert main(["schema", "task"]) == 0
    choices = json.loads(capsys.readouterr().out)["$defs"]["DataSection"]["properties"]["task"]["enum"]
    assert choices == [
        "classification",
        "detection",
        "expectations",
        "masks",
        "ranking",
        "raw",
        "regression",
        "sets",
        "tags",
        "text",
    ]


def test_each_id_belongs_to_one_task_and_is_described():
    own = [metric for task in registry.TASKS for metric in task.metrics]
    assert len(own) == len(registry.built_ins())
    assert [metric.id for metric in own if not metric.description.endswith(".")] == []
    assert {metric.id for task in registry.TASKS for metric in task.borrowed} <= registry.built_ins().keys()


@pytest.mark.parametrize(
    ("entry", "finished", "message"),
    [
        ({"id": "map"}, 0.375, None),
        ({"id": "map", "key": "map"}, 37.5, None),
        ({"id": "map", "direction": "higher"}, 37.5, "map is at most 1; if that is a percentage"),
        ({"id": "wer", "key": "wer"}, -3, "wer is at least 0"),
        ({"id": "wer", "key": "wer", "direction": "higher"}, 3, "for `wer`, lower is better"),
    ],
)
def test_a_finished_value_has_the_built_ins_scale_and_direction(project, entry, finished, message):
    project.write("m.json", json.dumps({entry["id"]: finished}))
    project.write("task.yaml", json.dumps({"metric": entry, "candidates": {"m": {"metrics": "m.json"}}}))
    run = project.evaluate()
    assert run.code == bool(message), run.text
    assert message in run.text if message else run.value("m", entry["id"]) == finished


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"id": "exact_match"}, "two sources give `exact_match`"),
        ({"id": "exact_match", "key": "exact_match"}, None),
        ({"id": "mrr", "key": "mrr"}, None),
        ({"id": "ndcg"}, "`ndcg` is a ranking metric, but the task is classification"),
    ],
)
def test_finished_values_beside_predictions(project, other, message):
    write_rows(project, "truth.jsonl", label=["a", "b"])
    write_rows(project, "pr.jsonl", prediction=["a", "a"])
    project.write("m.json", '{"exact_match": 0.25, "mrr": 0.25}')
    write_contract(project, "accuracy", other, candidates={"pr": {"predictions": "pr.jsonl", "metrics": "m.json"}})
    run = project.evaluate()
    assert (
        message in run.text if message else [run.value("pr", name) for name in ("accuracy", other["id"])] == [0.5, 0.25]
    )


def test_a_hook_cannot_take_a_built_ins_name(project):
    project.write("conftest.py", "def pytest_evalcontract_metrics(): return {'jaccard': max}")
    write_contract(project, {"id": "jaccard", "direction": "higher"})
    assert "a hook supplies `jaccard`, which is built in; rename it" in project.run().text


def test_a_function_can(project):
    project.write("own.py", "def size(y_true, y_pred): return len(y_true[0])")
    write_rows(project, "truth.jsonl", label=["a|b", "c"])
    write_rows(project, "pr.jsonl", prediction=["c", "c"])
    write_contract(project, {"id": "jaccard", "direction": "lower", "function": "own.py:size"})
    run = project.evaluate()
    assert (run.code, run.value("pr", "jaccard")) == (0, 3)
