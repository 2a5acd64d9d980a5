"""Text of the data or of an answer stays out of what is published, however it comes up."""

import pytest

from support.doubts import ARMS, DATA, gate, rule

PAGE = "--eval-html=page.html"


def published(project):
    names = ("evalcontract-report/report.json", "evalcontract-report/report.md", "page.html")
    return "".join((project.path / name).read_text() for name in names)


@pytest.mark.parametrize("are_classes", [False, True])
def test_free_text_is_no_name_of_a_class(project, are_classes):
    truths = [f"SECRET{row}" for row in range(4)]
    project.csv("data.csv", id=range(4), label=truths)
    project.csv("main.csv", id=range(4), prediction=truths)
    project.csv("pr.csv", id=range(4), prediction=truths[:1] * 4)
    data = DATA | {"task": "text"} | ({"classes": truths} if are_classes else {})
    keys = {"secondary_metrics": [{"id": "accuracy"}], "data": data, **ARMS}
    run = gate(project, "exact_match", rule("accuracy", ">=", "baseline"), args=[PAGE], **keys)
    assert (run.value("pr", "accuracy"), "SECRET" in published(project)) == (0.25, are_classes)


@pytest.mark.parametrize("metric", ["accuracy", "exact_match"])
@pytest.mark.parametrize("threshold", ["baseline", 1])
def test_free_text_that_many_rows_share_is_no_class_or_slice(project, metric, threshold):
    truths = ["SECRET0", "SECRET1"] * 100
    project.csv("data.csv", id=range(200), label=truths)
    project.csv("main.csv", id=range(200), prediction=truths)
    project.csv("pr.csv", id=range(200), prediction=truths[:1] * 200)
    keys = {"secondary_metrics": [{"id": "accuracy"}], "data": DATA | {"task": "text"}, **ARMS}
    run = gate(project, "exact_match", rule(metric, ">=", threshold), args=[PAGE], **keys)
    assert ("worst      1, 3, 5 ..." in run.text, "SECRET" in published(project)) == (True, False), run.text


@pytest.mark.parametrize(
    ("cell", "name"),
    [("SECRET asked about a dose", "(text 1)"), ("SECRET@example.org", "(text 1)"), ("Old town", "Old town")],
)
def test_a_slice_is_published_only_by_a_short_name(project, cell, name):
    project.csv("data.csv", id=range(200), label=[0, 0, 1, 1] * 50, note=[cell, "west"] * 100)
    project.csv("main.csv", id=range(200), prediction=[0, 0, 1, 1] * 50)
    project.csv("pr.csv", id=range(200), prediction=[1, 0, 0, 1] * 50)
    run = gate(project, "accuracy", rule("accuracy", ">=", "baseline"), args=[PAGE], **ARMS)
    assert (f"mostly in  note = {name}:" in run.text, "SECRET" in published(project)) == (True, False), run.text


@pytest.mark.parametrize(("cell", "is_short"), [("SECRET", True), ("401: SECRET", False), ("SECRET" * 4, False)])
def test_a_refusal_publishes_only_a_short_cell(project, cell, is_short):
    project.csv("data.csv", id=range(2), label=[1.5, 2.5])
    project.csv("pr.csv", id=range(2), prediction=[1.5, cell])
    run = gate(project, "mae", rule("mae", "<=", 1), args=[PAGE])
    assert (run.code, "SECRET" in published(project)) == (1, is_short)
    assert f"pr.csv:3: `prediction` is `{cell}`" in project.run().text


@pytest.mark.parametrize("outcome", ["fail", "skip", "xfail"])
def test_pytests_outcomes_in_a_system_are_its_errors(project, outcome):
    project.csv("data.csv", id=range(2), note=["SECRET"] * 2, label=[0, 1])
    project.write("m.py", f"import pytest\ndef predict(rows): pytest.{outcome}(rows['note'][0])")
    entry = {"predict": "m.py:predict", "isolate": False}
    run = gate(project, "accuracy", rule("accuracy", ">=", 0), candidates={"pr": entry}, args=[PAGE])
    assert (run.statuses["pr"], "SECRET" in published(project)) == ("invalid", False)
