"""Labels that are easily misread: flags beside bits, stray answers, and the marks of unlabelled rows."""

import json

import pytest


def gate(project, truth, predicted, metric="id: recall", data="", **columns):
    project.csv("truth.csv", id=range(len(truth)), label=truth, **columns)
    if isinstance(predicted[0], list):
        project.write("p.json", json.dumps([{"id": row, "prediction": own} for row, own in enumerate(predicted)]))
    else:
        project.csv("p.csv", id=reversed(range(len(truth))), prediction=reversed(predicted))
    file = "p.json" if isinstance(predicted[0], list) else "p.csv"
    project.write(
        "task.yaml",
        f"metric: {{{metric}}}\ndata: {{path: truth.csv, id: id, label: label, {data}}}\n"
        f"candidates: {{pr: {{predictions: {file}}}}}",
    )
    return project.run()


@pytest.mark.parametrize(
    ("truth", "predicted", "data"),
    [
        ("False True 0 1 1 1", "False True False False False False", "positive: true"),
        ("False True 0 1 1 1", "0 1 0 0 0 0", "positive: 1"),
        ("0 1 0 1 1 1", "False True False False False False", ""),
        ("0 1 0 1 1 1", "FALSE 1 0 false 0.0 0", "positive: true"),
        ("false true false true true true", "0 1 0 0 0 0", ""),
        ("False True 0 1 1 1", "False True False False False False", "classes: [0, 1]"),
    ],
)
def test_flags_and_bits_are_one_label(project, truth, predicted, data):
    run = gate(project, truth.split(), predicted.split(), data=data)
    assert run.value("pr", "recall") == 0.25
    assert "warnings" not in run.text


def test_a_flag_beside_its_number_among_other_classes_is_refused(project):
    run = gate(project, ["True", 1, 2, 0], [1, 1, 2, 0], "id: accuracy")
    assert "truth.csv:2: `label` is `True`; other rows spell it `1`" in run.text


@pytest.mark.parametrize(("keys", "value"), [("where: {vip: true}", 0.5), ("where: {vip: 0}", 1), ("by: vip", 0.5)])
def test_flags_and_bits_are_one_slice(project, keys, value):
    run = gate(project, [0, 1, 0, 1], [0, 0, 0, 1], f"id: accuracy, {keys}", vip=["True", 1, 0, "False"])
    assert run.value("pr", "accuracy") == value


@pytest.mark.parametrize(("no", "yes", "stray"), [(0, 1, "unsure"), (False, True, "unsure"), (False, True, 2)])
def test_a_stray_answer_leaves_the_truth_its_type(project, no, yes, stray):
    project.write("own.py", "def alarms(y_true, y_pred): return ((y_true == 0) & (y_pred == 1)).sum() / 6")
    metric = 'id: alarms, direction: lower, function: "own.py:alarms"'
    assert gate(project, [no] * 6 + [yes], [yes] * 5 + [stray, yes], metric).value("pr", "alarms") == 5 / 6


def test_a_function_that_cannot_take_a_stray_answer_names_it(project):
    run = gate(
        project, [0, 1], [0, "unsure"], 'id: k, direction: higher, function: "sklearn.metrics:cohen_kappa_score"'
    )
    assert run.code == 1
    assert "`y_pred` holds unsure, of another type than the data's labels" in run.text


@pytest.mark.parametrize(
    ("truth", "predicted", "marker"),
    [
        ([0, 1, 2, -100], [0, 1, 2, 1], -100),
        ([0, 1, 2, 255], [0, 1, 2, 1], 255),
        (["cat", "dog", -1], ["cat", "dog", "dog"], -1),
        ([0, 1, -1], [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]], -1),
    ],
)
def test_the_mark_of_an_unlabelled_row_gets_a_warning_and_can_be_ignored(project, truth, predicted, marker):
    assert f"set `data.ignore: [{marker}]`" in gate(project, truth, predicted, "id: balanced_accuracy").text
    run = gate(project, truth, predicted, "id: balanced_accuracy", f"ignore: [{marker}]")
    assert run.candidate("pr")["values"]["balanced_accuracy"] | {"source": ""} == {
        "value": 1,
        "support": len(truth) - 1,
        "source": "",
    }
    assert run.check("pr", "evidence")["details"]["unlabelled"] == 1
    assert "warnings" not in run.text


@pytest.mark.parametrize(
    ("truth", "predicted", "data"),
    [([-1, 1], [1, 1], ""), ([-1, 0, 1], [-1, 0, 0], ""), ([-1, 0, 1], [0, 0, 1], "classes: [-1, 0, 1]")],
)
def test_negative_classes_get_no_warning(project, truth, predicted, data):
    assert "data.ignore" not in gate(project, truth, predicted, "id: accuracy", data).text


def test_nothing_is_read_in_an_unlabelled_row_and_lines_are_kept(project):
    data, columns = 'ignore: ["", -999], weight: w', {"w": ["", 1, "x", 3], "site": ["", "n", "", "n"]}
    assert (
        gate(project, ["", 2.5, -999.0, 1], ["", 1.5, "NaN", 1], "id: mae, by: site", data, **columns).value(
            "pr", "mae"
        )
        == 0.25
    )
    assert (
        "p.csv:2: `prediction` is `x`"
        in gate(project, ["", 2.5, -999, 1], [0, 1, 0, "x"], "id: mae", data, **columns).text
    )
    assert "`data.ignore` leaves no row to score" in gate(project, [-1, -1], [0, 0], "id: mae", "ignore: [-1]").text


@pytest.mark.parametrize(("label", "marker"), [("Unknown", "unknown"), ("false", 0)])
def test_a_marker_matches_the_spellings_of_its_label(project, label, marker):
    run = gate(project, [1, label, 1], [1, 1, 1], "id: accuracy", f"ignore: [{marker}]")
    assert run.value("pr", "accuracy") == 1
