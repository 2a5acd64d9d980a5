"""The constraint `outputs`."""

import json
import textwrap

import jsonschema
import pytest
import yaml

from pytest_evalcontract.cli import main

RULE = "outputs==baseline"
SYSTEMS = """
import os
import numpy as np

def logits(rows, scale=1.0, wrong_at=None, seed=0):
    x = rows["x"].to_numpy().astype(float)
    scores = np.column_stack([1 - x, x]) * 4 * scale - 2 * scale + seed
    scores[rows["id"].to_numpy() == wrong_at, 1] += 0.5
    return scores

def maps(rows, wrong_at=None):
    values = np.ones((len(rows), 2, 3), np.float32)
    values[rows["id"].to_numpy() == wrong_at, 1, 2] = np.nan
    return values

def ragged(rows, wrong_at=None):
    return [[0.5] * (1 + x) + [float(key == wrong_at)] for key, x in zip(rows["id"], rows["x"])]

def two_heads(rows, wrong_at=None):
    return maps(rows), logits(rows, wrong_at=wrong_at)

def backwards(rows):
    return {"id": rows["id"].to_list()[::-1], "prediction": logits(rows)[::-1]}

def labels(rows, kind="int"):
    return rows["x"].to_numpy().astype(kind)

def logged(rows, name=None):
    with open("calls.log", "a") as log:
        log.write(f"{len(rows)}\\n")
    return logits(rows)
"""
IDS, X = list("abcdef"), [0, 1, 1, 0, 1, 0]


def system(name, **kwargs):
    return {"predict": f"systems.py:{name}", "kwargs": kwargs}


@pytest.fixture
def compare(project):
    project.write("systems.py", SYSTEMS)
    project.csv("data.csv", id=IDS, x=X, label=X)

    def run(main, *args, rule=None, keys=None, process=False, **candidates):
        contract = {
            "data": {"path": "data.csv", "id": "id"},
            "evaluation": {"constraints": [rule or {"outputs": "baseline", "tolerance": {"absolute": 1e-4}}]},
            "candidates": {"main": main} | candidates,
            "baseline": "main",
        }
        project.write("task.yaml", yaml.safe_dump(contract | (keys or {}), sort_keys=False))
        result = project.run(*args, process=process)
        assert "Traceback" not in result.text, result.text
        return result

    return run


def said(run, name="pr", check=RULE):
    return run.check(name, check)["message"]


LABELLED = {"metric": {"id": "accuracy"}, "data": {"path": "data.csv", "id": "id", "label": "label"}}


def test_logits_that_change_no_prediction_fail_and_the_worst_row_is_named(compare):
    near, far = system("logits", scale=1.00001) | {"batch_size": 4}, system("logits", wrong_at="e") | {"batch_size": 2}
    run = compare(system("logits"), keys=LABELLED, near=near, tripled=system("logits", scale=3), far=far)
    assert run.statuses == {"main": "eligible", "near": "eligible", "tripled": "rejected", "far": "rejected"}
    assert run.value("tripled", "accuracy") == 1
    assert "12 numbers of 6 rows" in said(run, "near")
    assert said(run, "far") == textwrap.dedent("""\
        outputs == baseline does not hold
          outputs: absolute: differs from the reference in 1 of 12 elements, worst at [4, 1]
            worst row  id = e
            answers    [see changes/index.html]
            difference absolute 0.5
            allowed    absolute 0.0001""")
    assert "answers    actual 2.5; reference 2.0" in (run.folder / "changes/index.html").read_text()


@pytest.mark.parametrize(
    ("name", "place"), [("maps", "[3, 1, 2]"), ("ragged", "[3, 1]"), ("two_heads", "output_1: absolute")]
)
def test_outputs_of_any_shape_need_no_label_and_no_metric(compare, name, place):
    run = compare(system(name), same=system(name) | {"batch_size": 1}, pr=system(name, wrong_at="d"))
    assert run.statuses == {"main": "eligible", "same": "eligible", "pr": "rejected"}, run.text
    assert place in said(run)
    assert "worst row  id = d" in said(run)


def test_another_shape_or_a_lost_output_fails(compare):
    run = compare(system("maps"), pr=system("logits"), more=system("two_heads"))
    assert "an array of shape [2], but the reference is an array of shape [2, 3]" in said(run)
    assert "its scores are in output_0, output_1, but those of the reference are in outputs" in said(run, "more")


def test_without_a_tolerance_outputs_must_be_equal_and_own_ids_give_the_order(compare):
    run = compare(
        system("logits"), rule={"outputs": "baseline"}, pr=system("logits", scale=1 + 1e-12), own=system("backwards")
    )
    assert run.statuses == {"main": "eligible", "pr": "rejected", "own": "eligible"}


def test_the_baseline_runs_once_and_in_batches(compare, project):
    project.csv("data.csv", id=[f"r{row}" for row in range(600)], x=X * 100)
    assert compare(system("logged"), one=system("logits"), two=system("logits")).code == 0
    assert (project.path / "calls.log").read_text().split() == ["256", "256", "88"]


@pytest.mark.parametrize("kind", ["int", "float", "str"])
def test_labels_alone_point_to_agreement(compare, kind):
    run = compare(system("labels", kind=kind), pr=system("labels", kind=kind))
    assert run.code == 1
    assert "it gives labels alone" in said(run)
    assert "`agreement`" in said(run)


def test_whole_numbers_of_a_regression_are_compared(compare):
    keys = {"data": {"path": "data.csv", "id": "id", "task": "regression"}}
    assert compare(system("labels"), keys=keys, pr=system("labels", kind="float")).code == 0


def test_of_a_file_the_score_columns_count_whatever_its_order(compare, project):
    shares = [0.1, 0.8, 0.7, 0.2, 0.9, 0.3]
    rest = [round(1 - share, 1) for share in shares]
    project.csv("main.csv", id=IDS, prediction=X, proba_0=rest, proba_1=shares, tokens=range(6))
    project.csv("same.csv", id=IDS[::-1], proba_1=shares[::-1], proba_0=rest[::-1], tokens=[9.5] * 6)
    lists = [f'"[{one}, {other}]"' for one, other in zip(rest, [*shares[:5], 0.31], strict=True)]
    project.csv("pr.csv", id=IDS[::-1], logits=lists[::-1])
    run = compare({"predictions": "main.csv"}, same={"predictions": "same.csv"}, pr={"predictions": "pr.csv"})
    assert run.statuses == {"main": "eligible", "same": "eligible", "pr": "rejected"}, run.text
    assert "worst row  id = f" in said(run)


def test_a_model_on_reordered_public_rows_meets_the_right_rows_of_a_file(compare, project):
    order = [2, 0, 1, 5, 3, 4]
    project.csv("public.csv", id=[IDS[row] for row in order], x=[X[row] for row in order])
    project.csv("main.csv", id=IDS, logits=[f'"[{2 - 4 * x}, {4 * x - 2}]"' for x in X])
    keys = {"data": {"path": "data.csv", "public": "public.csv", "id": "id"}}
    run = compare({"predictions": "main.csv"}, keys=keys, same=system("logits"), pr=system("logits", wrong_at="a"))
    assert run.statuses["same"] == "eligible", run.text
    assert "worst row  id = a" in said(run)


def test_each_seed_meets_its_own_and_a_reference_is_compared_too(compare):
    seeded = system("logits", seed="{seed}")
    run = compare(seeded, keys={"seeds": [0, 1]}, same=system("logits", seed="{seed}", scale=1), pr=system("logits"))
    assert run.statuses["same"] == "eligible", run.text
    assert "does not hold for seed 1" in said(run)
    rule, keys = {"outputs": "release"}, {"references": ["release"]}
    run = compare(
        system("logits"), rule=rule, keys=keys, release=system("logits", scale=2), pr=system("logits", scale=2, seed=0)
    )
    assert run.check("pr", "outputs==release")["outcome"] == "passed"
    assert run.check("main", "outputs==release")["outcome"] == "failed"


def test_a_model_is_run_once_for_a_metric_and_the_rule_which_can_then_be_replayed(compare, project):
    arms = {"keys": LABELLED, "pr": system("logged"), "off": system("logits", scale=1.001)}
    first = compare(system("logits"), **arms)
    assert first.statuses == {"main": "eligible", "pr": "eligible", "off": "rejected"}
    again = compare(system("logits"), "--eval-replay=evalcontract-report", **arms)
    assert (again.statuses, said(again, "off")) == (first.statuses, said(first, "off"))
    assert (project.path / "calls.log").read_text() == "6\n"

    looser = {"outputs": "baseline", "tolerance": {"absolute": 0.1}}
    assert compare(system("logits"), "--eval-replay=evalcontract-report", rule=looser, **arms).code == 0


def test_a_rule_that_is_added_after_the_run_leaves_a_gap_in_its_replay(compare):
    arms = {"keys": LABELLED, "pr": system("logits", scale=1)}
    assert compare(system("logits"), rule={"component": "accuracy", "op": ">=", "threshold": 1}, **arms).code == 0
    run = compare(system("logits"), "--eval-replay=evalcontract-report", **arms)
    assert (run.code, run.contract["status"]) == (1, "partial"), run.text
    assert said(run) == "not measured: no outputs were saved, since no rule needed them then"


def test_outputs_of_concurrent_calls_are_compared_in_the_order_of_the_rows(compare):
    run = compare(system("logits"), pr=system("logits", wrong_at="e") | {"concurrency": 3})
    assert "worst row  id = e" in said(run)


def test_a_revision_and_an_isolated_candidate_under_xdist(compare, project):
    project.commit()
    project.write("systems.py", SYSTEMS.replace("* 4 *", "* 5 *"))
    arms = {"pr": system("two_heads") | {"isolate": True}}
    run = compare(system("two_heads") | {"git": "main"}, "-n", "1", process=True, **arms)
    assert run.statuses == {"main": "eligible", "pr": "rejected"}, run.text
    assert "output_1: absolute: differs from the reference in 6 of 12 elements" in said(run)


def test_a_looser_tolerance_is_a_protected_change(compare, project):
    compare(system("logits"), pr=system("logits"))
    project.commit()
    rule = {"outputs": "baseline", "tolerance": {"absolute": 1}}
    run = compare(system("logits"), "--eval-protect=main", rule=rule, pr=system("logits"))
    assert run.code != 0
    assert "constraint outputs == baseline: tolerance.absolute 0.0001 -> 1" in run.text


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"outputs": "pr"}, "not `pr`; to compare with that candidate, add `references: [pr]`"),
        ({"outputs": "baseline", "confidence": 0.9}, "unknown key `confidence`"),
        ({"outputs": "baseline", "tolerance": 0.1}, "`tolerance` must be a mapping"),
        ({"component": "accuracy", "op": ">=", "threshold": 1}, "the file needs the key `metric`"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_line(compare, rule, message):
    run = compare(system("logits"), rule=rule, pr=system("logits"))
    assert run.code != 0
    assert any("task.yaml:" in line and message in line for line in run.text.splitlines()), run.text


def test_check_and_schema_know_it(compare, project, capsys):
    compare(system("logits"), "--collect-only", pr=system("logits", scale=1))
    assert main(["check", "task.yaml"]) == 0
    assert "outputs == baseline on every row; tolerance absolute 0.0001" in capsys.readouterr().out
    main(["schema", "task"])
    validator = jsonschema.Draft202012Validator(json.loads(capsys.readouterr().out))
    contract = yaml.safe_load((project.path / "task.yaml").read_text())
    assert validator.is_valid(contract)
    del contract["evaluation"]
    assert not validator.is_valid(contract)


def test_outputs_that_share_a_name_are_paired_whatever_their_order(project, compare):
    heads = """
def main(rows): return {"start": logits(rows), "end": logits(rows, 2), "h": maps(rows)}
def moved(rows): return {"end": logits(rows, 2), "start": logits(rows), "hidden": maps(rows)}
def swapped(rows): return {"end": logits(rows), "start": logits(rows, 2), "hidden": maps(rows)}
"""
    project.write("systems.py", SYSTEMS + heads)
    run = compare(system("main"), moved=system("moved"), swapped=system("swapped"))
    assert [run.check(name, RULE)["outcome"] for name in ("moved", "swapped")] == ["passed", "failed"]


def test_probabilities_of_different_classes_are_never_paired(project, compare):
    project.csv("cat.csv", id=IDS, proba_cat=[0.1] * 6)
    project.csv("dog.csv", id=IDS, proba_dog=[0.1] * 6)
    run = compare({"predictions": "cat.csv"}, pr={"predictions": "dog.csv"})
    assert run.code == 1
    assert "class-mismatch: its scores are in proba_(dog), but those of the reference are in proba_(cat)" in run.text


def test_rows_of_one_number_beside_longer_ones(project, compare):
    project.write(
        "systems.py", SYSTEMS + "def uneven(rows, more=0): return [[0.5 + more] * (1 + x) for x in rows['x']]"
    )
    run = compare(system("uneven"), pr=system("uneven", more=1))
    assert run.check("pr", RULE)["outcome"] == "failed"
    assert "worst row" in run.text


def test_outputs_that_are_all_nan_show_nothing(project, compare):
    project.write("systems.py", SYSTEMS + "def blown(rows): return logits(rows) * np.nan")
    rule = {"outputs": "baseline", "tolerance": {"absolute": 1, "nonFinite": "match"}}
    run = compare(system("blown"), pr=system("blown"), rule=rule)
    assert (run.code, "every output is NaN or infinite on both sides" in run.text) == (1, True)


def test_batches_must_give_the_same_keys(project, compare):
    keyed = "def keyed(rows): return {'prediction': [0]} | ({'tokens': [1]} if rows['x'][0] else {})"
    project.write("systems.py", SYSTEMS + keyed)
    arm = system("keyed") | {"batch_size": 1}
    rule = {"component": "agreement", "op": ">=", "threshold": 1}
    run = compare(arm, pr=arm, rule=rule, keys={"metric": {"id": "agreement"}})
    assert "it gave prediction for the first row, but prediction, tokens for row 2" in run.text
