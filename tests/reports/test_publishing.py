"""What CI uploads and posts holds no cell, answer, reason or error text of a row. `changes/` holds them."""

import json
import re
import shutil
import sys
from html import unescape
from pathlib import Path

import pytest

from pytest_evalcontract.cli import main
from pytest_evalcontract.tasks.registry import named_tasks

from support import ROOT
from support.boxes import save_as_coco
from support.github import Job, serving_api, uploaded_by_default
from support.judge_server import JudgeServer, failed, scored
from support.masks import save_mask

PAGE = "--eval-html=evalcontract-report/report.html"
MARKER = re.compile(r"zq[a-z_]+|87,?654", re.IGNORECASE)
COLLAPSE = [
    {"gate_id": check, "check": check, "disposition": "recording"}
    for check in ("categorical_distinct_symbols", "categorical_dominant_fraction")
]
CODE = """
def same(truth, answers):
    return [one == other for one, other in zip(truth, answers)]

def raises(truth, answers):
    raise ValueError(f"cannot score {answers[0]} <b>")

def asserts(truth, answers):
    assert False, f"it said {answers[0]}"

def predict(rows):
    raise KeyError(rows["note"][0] + "_predict")

def dies(rows):
    import os
    os.write(2, f"{rows['note'][0][:6]}_dying".encode())
    os._exit(3)

def lazy(rows):
    yield from ()
    raise ValueError(f"{rows['note'][0][:6]}_lazy")

def echoes(truth, answers):
    return answers[0]

if __name__ == "__main__":
    import sys
    sys.exit(open(sys.argv[1]).read().replace("zqnote", "zqnote_command"))
"""
SCORE = {"direction": "higher", "function": "../code_of_ours.py:same", "per_row": True}
# Of each kind: its metric, the truth of two rows, and a wrong answer.
KINDS = {
    "classification": ({"id": "accuracy"}, ["cat", "dog"], "zqclassification"),
    "regression": ({"id": "r2"}, [87654.25, 187654.5], 287654.75),
    "text": ({"id": "token_f1"}, ["zqtruth one", "zqtruth two"], "zqtext"),
    "raw": ({"id": "same", **SCORE}, [{"a": "zqtruth"}, {"a": "zqother"}], {"a": "zqraw"}),
    "ranking": ({"id": "mrr"}, [["zqtruth"], ["zqother"]], ["zqranking"]),
    "sets": ({"id": "micro_f1"}, [["cat", "dog"], ["dog"]], ["dog", "zqsets"]),
    "expectations": (
        {"id": "expectations"},
        [[{"type": "not-equals", "value": "zqexpectations"}]] * 2,
        "zqexpectations",
    ),
    "detection": (
        {"id": "coco_ap"},
        [[{"category_id": name, "bbox": [87654, 0, 9, 9], "score": 1}] for name in ("cat", "dog")],
        [{"category_id": "zqdetection", "bbox": [87654, 0, 9, 9], "score": 1}],
    ),
    "tags": ({"id": "entity_f1"}, [["B-PER", "O"], ["O", "B-PER"]], ["B-ZQTAGS", "O"]),
    "masks": ({"id": "dice"}, ["zqtruth.png", "zqother.png"], "zqmasks.png"),
}


def write_lines(project, name, **columns):
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    project.write(name, "".join(json.dumps({"id": f"r{n}", **row}) + "\n" for n, row in enumerate(rows)))


def write_task(project, name, metric, truth, wrong, *, tolerance=0, source="predictions", pr=None, **keys):
    """`pr` is wrong on one row of four, and `main` on none."""
    truth = truth * 2
    write_lines(project, f"{name}/data.jsonl", label=truth, note=[f"zqnote {n}" for n in range(4)])
    write_lines(project, f"{name}/main.jsonl", prediction=truth)
    write_lines(project, f"{name}/pr.jsonl", prediction=[wrong, *truth[1:]])
    rule = {"component": metric["id"], "op": ">=", "threshold": "baseline"} | keys.pop("rule", {})
    rule = {"outputs": "baseline"} if "outputs" in rule else rule
    task = {
        "metric": metric,
        "data": {"path": "data.jsonl", "id": "id", "label": "label"} | keys.pop("data", {}),
        "evaluation": {"constraints": [rule | {"tolerance": {"absolute": tolerance}}]},
        "candidates": {"main": {source: "main.jsonl"}, "pr": pr or {source: "pr.jsonl"}},
        "baseline": "main",
    }
    project.write("code_of_ours.py", CODE)
    project.write(f"{name}/task.yaml", json.dumps({key: value for key, value in (task | keys).items() if value}))


def write_judged(project, name, server, wrong, **keys):
    judge = {"rubric": {"id": "correctness", "version": "v1"}, "panel": [{"base_url": server.url, "model": "m"}]}
    metric = {"id": "correctness", "direction": "higher", "judge": judge | {"retries": 0}}
    write_task(project, name, metric, KINDS["text"][1], wrong, rubrics=[{"config": "correctness.yaml"}], **keys)
    shutil.copy(ROOT / "contracts/rubrics/correctness.yaml", project.path / name)


def judge(request):
    if request.row["response"] == "zqrefused":
        return failed(400, f"zqserver cannot take {request.row}")
    return scored(request, 5 if request.row["response"] == request.row["reference"] else 1, "zqreason")


def write_every_kind(project, server, tolerance):
    for kind, (metric, truth, wrong) in KINDS.items():
        health = {"roster": COLLAPSE} if kind in ("classification", "text") else None
        data = {"task": kind} | ({"path": "data.json"} if kind == "detection" else {})
        write_task(project, kind, metric, truth, wrong, tolerance=tolerance, data=data, task_health=health)
    save_as_coco(project.path / "detection/data.jsonl", ("cat", "dog", "zqdetection"))
    for name in "zqtruth", "zqother", "zqmasks", "true/zqtruth":
        save_mask(project.path / f"masks/{name}.png", [[1, int(name == "zqmasks")]])
    write_lines(project, "masks/data.jsonl", label=["true/zqtruth.png"] * 4)
    write_task(project, "outputs", *KINDS["regression"], tolerance=tolerance, rule={"outputs": "baseline"},
               data={"task": "regression"})  # fmt: skip
    write_judged(project, "judge", server, "zqjudged", tolerance=tolerance)
    solved = {"id": "solved", "direction": "higher"}
    write_task(project, "scores", solved, *KINDS["text"][1:], tolerance=tolerance, source="scores")
    write_task(project, "finished", solved, *KINDS["text"][1:], tolerance=tolerance)
    task = json.loads((project.path / "finished/task.yaml").read_text())
    task["candidates"] = {name: {"metrics": f"{name}.json"} for name in task.pop("data") and task["candidates"]}
    project.write("finished/task.yaml", json.dumps(task))
    for name, first in ("main", 1), ("pr", 0):
        write_lines(project, f"scores/{name}.jsonl", solved=[first, 1, 1, 1], answer=["zqscored"] * 4)
        project.write(f"finished/{name}.json", json.dumps({"solved": first, "example": "zqfinished"}))


def write_errors(project, server):
    """Each way in which code that is given rows can fail, and quote one."""
    text, code = KINDS["text"], "../code_of_ours.py"
    write_judged(project, "refused", server, "zqrefused")
    for name in "predict", "dies", "lazy":
        write_task(project, name, *text, pr={"predict": f"{code}:{name}"})
    write_task(project, "command", *text, pr={"command": [sys.executable, code, "{input}", "{output}"]})
    for name, wrong in ("raises", "zqmetric"), ("echoes", "zqreturned"):
        own = {"id": "own", "direction": "higher", "function": f"{code}:{name}"}
        write_task(project, name, own, text[1], wrong, data={"task": "text"})
    gate = {"gate_id": "own", "check": "own", "function": f"{code}:asserts", "disposition": "blocking"}
    write_task(project, "health", *text[:2], "zqhealth", task_health={"roster": [gate]})


def markers(texts):
    return {found.lower().replace(",", "") for text in texts for found in MARKER.findall(text)}


def readable(path):
    """Digests and the pictures' coordinates may hold any digits."""
    return re.sub(r"[0-9a-f]{12,}|base64,[^\"]+| (d|x|y|transform)=\"[^\"]*", "", path.read_text())


def annotations(log):
    return [line for line in log.splitlines() if line.startswith("::error")]


def published(run):
    files = uploaded_by_default(run.folder)
    assert {path.name for path in files} == {"report.json", "report.md", "report.html"}
    return [*map(readable, files), *annotations(run.text)]


def index(folder):
    return (folder / "changes/index.html").read_text()


@pytest.fixture
def server(project, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    with JudgeServer(judge) as server:
        yield server


ANSWERS = {f"zq{kind}" for kind in KINDS if kind != "regression"} | {
    "87654",
    "zqjudged",
    "zqtruth",
    "zqnote",
    "zqreason",
}
ERRORS = {"zqserver", "zqnote", "zqnote_command", "zqmetric", "zqhealth", "zqnote_dying", "zqnote_lazy", "zqreturned"}


def test_every_kind_of_task_has_its_markers():
    assert KINDS.keys() == set(named_tasks())


def test_a_green_run_keeps_rows_answers_and_reasons_in_the_changes(project, server):
    write_every_kind(project, server, tolerance=1e9)
    run = project.evaluate(PAGE)
    assert {contract["status"] for contract in run.report["contracts"]} == {"passed"}, run.text
    assert markers([*published(run), run.text]) == set()
    assert markers([index(run.folder)]) >= ANSWERS
    assert 'href="changes/index.html"' in (run.folder / "report.html").read_text()


def test_the_action_uploads_and_posts_no_marker_by_default(project, server, tmp_path):
    write_every_kind(project, server, tolerance=0)
    write_errors(project, server)
    project.commit()
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    event = {"pull_request": {"number": 7, "base": {"ref": "main"}}}
    with serving_api() as api:
        job = Job(project.path, tmp_path / "temp", api, "pull_request", event, "", inputs={}).run()
    folder, (comment,) = Path(job.output("report")), api.comments
    contracts = json.loads((folder / "report.json").read_text())["contracts"]
    assert [each["status"] for each in contracts] == ["failed"] * len(list(project.path.glob("*/task.yaml"))), job.log
    assert (job.uploaded, len(annotations(job.log))) == (["report.html", "report.json", "report.md"], 10)

    uploads = [readable(folder / name) for name in job.uploaded]
    assert markers([*uploads, comment["body"], job.summary, *annotations(job.log)]) == set()
    assert markers([index(folder)]) >= ANSWERS | ERRORS
    assert markers([job.log]) & (ANSWERS | ERRORS) == ERRORS | {"zqtruth"}  # which the server's error quotes
    assert "became (no class) (1)" in comment["body"]
    assert "cannot score zqmetric &lt;b&gt;" in index(folder)
    page = unescape((folder / "report.html").read_text())
    assert "ValueError: [see the log, or changes/index.html] (code_of_ours.py:5)" in page
    assert "judge `m`: HTTP 400: [see the log, or changes/index.html]" in page


def test_an_error_stays_withheld_under_xdist_merge_and_replay(project, capsys):
    write_task(project, "task", *KINDS["text"], pr={"predict": "../code_of_ours.py:predict"})
    job = project.run("-n1", "--junitxml=junit.xml", process=True, report="job")
    assert markers([json.dumps(job.report), (project.path / "junit.xml").read_text()]) == set()
    replayed = project.evaluate("--eval-replay=job")
    capsys.readouterr()
    assert main(["merge", "job", "--output=all", "--eval-html=all/report.html"]) == 1
    for folder, log in (
        (job.folder, job.text),
        (replayed.folder, replayed.text),
        (project.path / "all", capsys.readouterr().out),
    ):
        assert markers(path.read_text() for path in folder.glob("report.*")) == set()
        assert "KeyError: 'zqnote 0_predict'" in log
        assert "KeyError: 'zqnote 0_predict'" in index(folder)


def test_an_error_that_is_not_about_a_row_is_published(project):
    write_task(project, "task", *KINDS["text"], pr={"predict": "../broken.py:predict"})
    project.write("broken.py", "import a_missing_package")
    run = project.evaluate()
    assert "No module named 'a_missing_package'" in run.candidate("pr")["reasons"][0]
    assert not (run.folder / "changes").exists()


def test_a_private_label_stays_out_of_the_errors_of_code_that_saw_it(project):
    own = {"id": "own", "direction": "higher", "function": "../code_of_ours.py:raises"}
    write_task(project, "task", own, *KINDS["text"][1:], data={"task": "text", "private": ["label"]})
    run = project.evaluate()
    assert "ValueError: (private) (code_of_ours.py:5)" in run.text
    assert markers([run.text, *(path.read_text() for path in run.folder.rglob("*.*"))]) == set()


def test_the_text_around_a_fault_in_a_file_is_withheld(project):
    write_task(project, "task", *KINDS["text"])
    project.write("task/data.jsonl", '{"id": "r0", "note": "zqnote" "label": "a"}\n')
    run = project.evaluate()
    assert "data.jsonl:1: invalid JSON" in run.candidate("pr")["reasons"][0]
    assert (markers([json.dumps(run.report)]), markers([run.text])) == (set(), {"zqnote"})


def test_a_failure_that_was_saved_without_marks_is_withheld_in_a_replay(project):
    write_task(project, "task", *KINDS["text"], pr={"predict": "../code_of_ours.py:predict"})
    (path,) = project.evaluate(report="job").folder.glob("predictions/*/pr/manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"failure": "KeyError: 'zqnote'"}))
    run = project.evaluate("--eval-replay=job")
    assert (markers([json.dumps(run.report)]), markers([run.text])) == (set(), {"zqnote"})


def test_a_first_row_that_was_read_as_the_header_is_withheld(project):
    write_task(project, "task", *KINDS["text"], data={"path": "data.csv"})
    for first_line, in_report in ("r0,zqtruth,zqnote", set()), ("id,zqcolumn,note", {"zqcolumn"}):
        project.write("task/data.csv", f"{first_line}\nr1,a,b\n")
        run = project.evaluate()
        assert (markers([json.dumps(run.report)]), "there is no column" in run.text) == (in_report, True)
        assert markers([run.text]) == markers([first_line])
