"""`agreement`: the share of rows that are answered as the baseline does."""

import json

import pytest

from support.system_runs import said_of

ARMS = {"main": {"predictions": "main.csv"}, "pr": {"predictions": "pr.csv"}}
DATA = {"path": "data.csv", "id": "id"}


def write(project, *constraints, folder=".", **keys):
    contract = {"metric": {"id": "agreement"}, "data": DATA, "candidates": ARMS, "baseline": "main"} | keys
    contract |= {"evaluation": {"constraints": constraints}} if constraints else {}
    project.write(f"{folder}/task.yaml", json.dumps({key: value for key, value in contract.items() if value}))


def rule(threshold, **keys):
    return {"component": "agreement", "op": ">=", "threshold": threshold} | keys


@pytest.fixture
def arms(project):
    """Of 100 rows, `pr` answers the first ten otherwise. Those are in the north, and have the weight 3."""
    rows = range(100)
    sites = ["north"] * 40 + ["south"] * 60
    labels = ["skip"] * 5 + ["a", "b"] * 47 + ["a"]
    project.csv("data.csv", id=rows, site=sites, weight=[3] * 10 + [1] * 90, label=labels)
    project.csv("main.csv", id=rows, prediction=["a"] * 100)
    project.csv("pr.csv", id=rows[::-1], prediction=["a"] * 90 + ["b"] * 10)


# In each, the arms differ in the last of three rows alone, however they spell the others.
SHAPES = {
    "labels": ("1\ntrue\ncat", [1.0, True, "dog"]),
    "numbers": ("0.50\n1e-3\n2", [0.5, 0.001, 2.0001]),
    "text": ('" It is 4. "\n""\nyes', ["It is 4.", "", "Yes"]),
    "logits": ("[0.5 2.5]\n[3.0 1.0]\n[0.1 0.2]", [[-1.0, 9.0], [0.2, 0.1], [0.2, 0.1]]),
    "probabilities": ("[0.4 0.6]\n[0.7 0.3]\n[0.1 0.9]", [[0.1, 0.9], [0.6, 0.4], [0.6, 0.4]]),
    "lists": ('"[""a"",""b""]"\n[]\n"[""a"",""b""]"', [["a", "b"], [], ["b", "a"]]),
    "rankings": ('"[3, 1]"\n[2]\n"[1, 2]"', [[3, 1], [2], [0, 2]]),
    "records": ('"{""x"":1,""y"":2}"\n"{""x"":1}"\n"{""x"":1}"', [{"y": 2, "x": 1}, {"x": 1}, {"x": 2}]),
}


def test_any_shape_of_prediction_without_a_label(project):
    candidates = ARMS | {"pr": {"predictions": "pr.jsonl"}}
    for name, (cells, values) in SHAPES.items():
        project.csv(f"{name}/data.csv", id=range(3))
        project.csv(f"{name}/main.csv", id=range(3), prediction=cells.split("\n"))
        records = (json.dumps({"id": row, "prediction": value}) + "\n" for row, value in enumerate(values))
        project.write(f"{name}/pr.jsonl", "".join(records))
        write(
            project, folder=name, candidates=candidates, data=DATA | ({"classes": [0, 1]} if name == "logits" else {})
        )
    project.csv("shares/data.csv", id=range(3))
    project.csv("shares/main.csv", id=range(3), proba_dog=[0.1, 0.8, 0.6], proba_cat=[0.9, 0.2, 0.4])
    project.csv("shares/pr.csv", id=range(3), prediction=["[2.0 1.0]", "[0.0 1.0]", "[2.0 1.0]"])
    write(project, folder="shares", data=DATA | {"classes": ["cat", "dog"]})
    run = project.run()
    assert run.code == 0, run.text
    found = {
        contract["path"]: [arm["values"]["agreement"]["value"] for arm in contract["candidates"]]
        for contract in run.report["contracts"]
    }
    assert found == {f"{name}/task.yaml": [1, 2 / 3] for name in (*SHAPES, "shares")}


@pytest.mark.parametrize(("task", "value"), [("text", 0.5), ("raw", 0.25)])
def test_a_task_says_which_answers_are_the_same(project, task, value):
    project.csv("data.csv", id=range(4))
    project.csv("main.csv", id=range(4), prediction=["1.10", "a", '"[0.1, 0.9]"', ""])
    project.csv("pr.csv", id=range(4), prediction=["1.1", "a ", '"[0.2, 0.8]"', "" if task == "text" else "b"])
    write(project, data=DATA | {"task": task})
    assert project.run().value("pr", "agreement") == value


def test_beside_a_metric_of_rankings_only_the_order_counts(project):
    project.write("data.jsonl", '{"id": 0, "label": ["a"]}\n{"id": 1, "label": ["b"]}')
    project.write("main.jsonl", '{"id": 0, "prediction": ["a", "b"]}\n{"id": 1, "prediction": ["a", "b"]}')
    project.write("pr.jsonl", '{"id": 0, "prediction": {"b": 1, "a": 2}}\n{"id": 1, "prediction": {"b": 2, "a": 1}}')
    candidates = {name: {"predictions": f"{name}.jsonl"} for name in ARMS}
    data = {"path": "data.jsonl", "id": "id", "label": "label"}
    write(project, data=data, candidates=candidates, secondary_metrics=[{"id": "mrr"}])
    assert project.run().value("pr", "agreement") == 0.5


def test_beside_a_metric_of_label_sets_the_order_does_not_count(project):
    project.csv("data.csv", id=range(2), label=["a|b", "c"])
    project.csv("main.csv", id=range(2), prediction=["a|b", "a|c"])
    project.csv("pr.csv", id=range(2), prediction=["b|a", "c"])
    write(project, data=DATA | {"label": "label"}, secondary_metrics=[{"id": "micro_f1"}])
    assert project.run().value("pr", "agreement") == 0.5


def test_values_that_are_no_numbers_do_not_agree(project):
    project.csv("data.csv", id=range(2))
    for arm in ARMS:
        project.csv(f"{arm}.csv", id=range(2), prediction=[0.5, "nan"])
    write(project)
    run = project.run()
    assert run.code == 1
    assert "every row needs a finite number" in said_of(run, "pr")


def test_slices_and_intervals(project, arms):
    write(
        project,
        rule(0.8, each="site"),
        rule("baseline", tolerance={"absolute": 0.2}, confidence=0.95),
        rule("baseline", tolerance={"absolute": 0.02}, confidence=0.95),
        secondary_metrics=[
            {"id": "south", "of": "agreement", "where": {"site": "south"}},
            {"id": "worst", "of": "agreement", "by": "site"},
        ],
    )
    run = project.run()
    assert [run.value("pr", name) for name in ("agreement", "south", "worst")] == [0.9, 1, 0.75]
    assert [check["outcome"] for check in run.candidate("pr")["checks"][-3:]] == ["failed", "passed", "failed"]
    assert "worst in site = north" in said_of(run, "pr")


def test_beside_a_label_weights_and_ignored_rows(project, arms):
    others = [{"id": "accuracy"}, {"id": "north", "of": "agreement", "where": {"site": "north"}}]
    write(project, data=DATA | {"label": "label", "weight": "weight", "ignore": ["skip"]}, secondary_metrics=others)
    run = project.run()
    assert [run.value("pr", "agreement"), run.value("pr", "north")] == pytest.approx([90 / 105, 30 / 45])
    assert "confusion" in run.check("pr", "evidence")["details"]


def test_an_invalid_baseline_gives_no_value(project, arms):
    gate = {"gate_id": "varied", "check": "categorical_distinct_symbols", "disposition": "blocking"}
    write(project, task_health={"roster": [gate | {"parameters": {"min_distinct_symbols": 2}}]})
    run = project.run()
    assert (run.code, run.value("pr", "agreement")) == (1, None)
    assert "no usable baseline: `main` is invalid" in said_of(run, "pr")


def test_a_seed_meets_the_same_seed_and_a_fixed_system_meets_all(project):
    project.csv("data.csv", id=range(4))
    for name, answers in {"main0": "aaaa", "main1": "bbaa", "pr0": "aaaa", "pr1": "bbab"}.items():
        project.csv(f"{name}.csv", id=range(4), prediction=answers)
    candidates = {name: {"predictions": name + "{seed}.csv"} for name in ARMS} | {"fixed": {"predictions": "pr0.csv"}}
    write(project, rule(0.5), candidates=candidates, seeds=[0, 1])
    run = project.run()
    assert run.code == 0, run.text
    assert [run.value(name, "agreement") for name in candidates] == [1, 0.875, 0.75]
    # Under xdist, what needs the baseline's seeds waits for the workers that run them.
    planned = [check for check in run.contract["rules"]["checks"] if check["candidate"] == "fixed"]
    assert [check["joins_seeds"] for check in planned] == [False, True, True]


def test_it_needs_a_baseline_and_takes_no_reference(project, arms):
    write(project, baseline=None)
    assert "`agreement` compares each answer with the baseline's, so it needs the top-level key" in project.run().text
    write(project, rule("old"), candidates=ARMS | {"old": {"predictions": "main.csv"}}, references=["old"])
    assert "so its `threshold` is a number or `baseline`" in project.run().text


@pytest.mark.parametrize("source", ["function", "key"])
def test_it_gives_way_to_the_users_own(project, arms, source):
    metric, candidate = {"id": "agreement", "direction": "higher"}, {"predictions": "pr.csv"}
    if source == "function":
        project.write("own.py", "def own(y_true, y_pred):\n    return 42")
        metric["function"] = "own.py:own"
    else:
        metric["key"] = "agreement"
        candidate["metrics"] = project.write("own.json", '{"agreement": 42}').name
    write(project, metric=metric, data=DATA | {"label": "label"}, candidates={"pr": candidate}, baseline=None)
    run = project.run()
    assert (run.code, run.value("pr", "agreement")) == (0, 42)


@pytest.mark.parametrize(
    ("main", "pr", "classes", "value"),
    [
        ({"proba_1": [0.9, 0.6]}, {"proba_1": [0.1, 0.4]}, None, 0),
        ({"proba_1": [0.9, 0.2]}, {"proba_0": [0.1, 0.7]}, None, 1),
        ({"proba_cat": [0.9, 0.2]}, {"proba_dog": [0.1, 0.1]}, ["cat", "dog"], 0.5),
    ],
)
def test_one_column_of_probabilities_implies_the_other_class(project, main, pr, classes, value):
    project.csv("data.csv", id=range(2))
    project.csv("main.csv", id=range(2), **main)
    project.csv("pr.csv", id=range(2), **pr)
    write(project, data=DATA | ({"classes": classes} if classes else {}))
    assert project.run().value("pr", "agreement") == value


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"proba_cat": [0.9, 0.1]}, "has the probability of `cat` alone"),
        ({"proba_a": [0.2, 0.1], "proba_b": [0.1, 0.2]}, "and sum to 1"),
        (
            {"prediction": ["[10.0 20.0]", "[5.0 60.0]"]},
            "cannot tell whether its lists of numbers are scores or values",
        ),
    ],
)
def test_numbers_that_may_not_choose_a_class_are_refused(project, columns, cause):
    project.csv("data.csv", id=range(2))
    for name in ARMS:
        project.csv(f"{name}.csv", id=range(2), **columns)
    write(project)
    run = project.run()
    assert (run.code, cause in run.text) == (1, True), run.text
