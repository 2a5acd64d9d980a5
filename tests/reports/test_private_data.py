"""`data.private` keeps values out of every message, and leaves the run working."""

import json
import sys

import pytest

IDS, LABELS = [f"hidden{number}" for number in range(4)], ["hidden-a", "hidden-b"] * 2
FILES = {"main": {"predictions": "main.csv"}, "pr": {"predictions": "pr.csv"}}
COMMAND = """
import csv, sys
rows = list(csv.DictReader(open(sys.argv[1])))
assert list(rows[0]) == ["x"]
open(sys.argv[2], "w").write("prediction\\n" + "".join(row["x"] + "\\n" for row in rows))
"""
FUNCTIONS = """
def predict(rows):
    assert "id" not in rows
    return list(rows["x"])

def model():
    return lambda features: features[:, 0].astype(int)
"""


def run_task(project, private, *, metric="accuracy", rule=None, candidates=FILES):
    task = {
        "metric": {"id": metric},
        "data": {"path": "data.csv", "id": "id", "label": "label", "private": private},
        "evaluation": {"constraints": [rule or {"component": metric, "op": ">=", "threshold": "baseline"}]},
        "candidates": candidates,
        "baseline": "main",
    }
    project.write("task.yaml", json.dumps(task))
    return project.run("--eval-html=evalcontract-report/page.html")


def everything(run):
    return run.text + "".join(path.read_text() for path in run.folder.rglob("*.*") if path.is_file())


def write_files(project, *, ids=IDS, labels=LABELS, our_ids=IDS, answers=LABELS):
    project.csv("data.csv", id=ids, label=labels, ssn=["hidden-ssn"] * 4)
    project.csv("main.csv", id=ids, prediction=labels)
    project.csv("pr.csv", id=our_ids, prediction=answers)


def test_a_misspelt_name_warns_and_hides_every_column(project):
    write_files(project, answers=LABELS[::-1])
    run = run_task(project, ["snn"])
    assert "names `snn`, which data.csv lacks, so the report shows no column's values; did you mean `ssn`?" in run.text
    assert "4 rows got worse" in run.text
    assert [word for word in ("hidden-", *IDS) if word in everything(run)] == []


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"our_ids": [*IDS[:3], IDS[0]]}, "pr.csv:5: `id` is `(private)`; that id is repeated"),
        ({"ids": [*IDS[:3], IDS[0]]}, "data.csv:5: `id` is `(private)`; that id is repeated"),
        ({"our_ids": [*IDS[:3], "hidden9"]}, "1 of the data's 4 ids are missing ((private))"),
        ({"answers": ["HIDDEN-A", *LABELS[1:]]}, "is `(private)`; the data spells that class `(private)`"),
        ({"answers": ["other"] * 4}, "share nothing with the data's ((private))"),
        ({"answers": ["hidden-c", *LABELS[1:]]}, "it predicts labels that the data lacks"),
    ],
)
def test_errors_and_warnings_quote_nothing_private(project, files, said):
    write_files(project, **files)
    run = run_task(project, ["id", "label", "ssn"])
    assert said in run.text
    assert [word for word in ("hidden-", *IDS, "hidden9") if word in everything(run).lower()] == []


def test_outputs_that_differ_show_no_private_id_or_answer(project):
    labels = [987001.5, 987002.5, 987003.5, 987004.5]
    write_files(project, labels=labels, answers=[987050.5, *labels[1:]])
    run = run_task(project, ["id", "label"], metric="mae", rule={"outputs": "baseline"})
    assert "worst row  data.csv:2" in run.text
    assert [word for word in ("hidden0", "987001", "987050", "987,0") if word in everything(run)] == []


@pytest.mark.parametrize(
    "entry",
    [
        {"predict": "systems.py:predict"},
        {"model": "systems.py:model"},
        {"command": [sys.executable, "command.py", "{input}", "{output}"]},
    ],
)
def test_a_system_answers_in_order_where_the_id_is_private(project, entry):
    project.csv("data.csv", id=IDS, x=[0, 1, 1, 1], label=[0, 1, 1, 0])
    project.write("systems.py", FUNCTIONS)
    project.write("command.py", COMMAND)
    run = run_task(project, ["id"], candidates={"main": entry, "pr": entry})
    assert run.value("pr", "accuracy") == 0.75, run.text
