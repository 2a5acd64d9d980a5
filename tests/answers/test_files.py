"""Systems that are given files, and that answer with files."""

import json
import shutil
import sys

import numpy as np
import pytest

from support.masks import save_mask, save_masks, write_contract

TRUTH = np.array([[0, 1, 1], [2, 0, 1]])
CODE = """
import csv, os, sys
from pathlib import Path

import numpy as np

def segment(path):
    assert os.path.isabs(path)
    with open(os.environ["ASKED"], "a") as log:
        print(Path(path).stem, file=log)
    return np.load(path) % SHOWN

def arrays(rows):
    return list(map(segment, rows["image"]))

def stacked(rows):
    return np.stack(arrays(rows))[:, None].astype(float)

def by_id(rows):
    return {row["id"]: segment(row["image"]) for row in rows.reverse().to_dicts()}

def records(rows):
    return [{"id": row["id"], "prediction": segment(row["image"])} for row in rows.reverse().to_dicts()]

def paths(rows):
    Path("out").mkdir(exist_ok=True)
    for place, row in enumerate(rows.to_dicts()):  # each call overwrites the last one's
        np.save(f"out/{place}.npy", segment(row["image"]))
    return [Path(f"out/{place}.npy") for place in range(len(rows))]

def with_a_class(rows):
    return {"prediction": rows["id"], "outline": np.stack(arrays(rows))}

DRAWS = iter(range(3, 99))

def unsteady(rows):
    return [np.where(array == 2, next(DRAWS), array) for array in arrays(rows)]

def shares(rows):
    return [array / 3 for array in arrays(rows)]

def nowhere(rows):
    return ["gone.png"] * len(rows)

SHOWN = 3
if __name__ == "__main__":
    rows = list(csv.DictReader(open(sys.argv[1])))
    for row in rows:
        np.save(f"{sys.argv[2]}/{Path(row['image']).stem}.npy", segment(row["image"]))
    Path(sys.argv[2], "plans.json").write_text("{}")
    if sys.argv[3:]:
        lines = (f"{row['id']},{Path(row['image']).name}\\n" for row in rows)
        Path(sys.argv[3]).write_text("id,mask\\n" + "".join(lines))
"""
COMMAND = [sys.executable, "own.py", "{input}", "{output_dir}"]
DATA = {"path": "test.csv", "id": "id", "label": "mask", "files": ["image"]}


@pytest.fixture
def asked(project, monkeypatch, tmp_path):
    """Three rows, whose images are their true masks. Gives the rows that were asked about since it last did."""
    for folder in ("truth", "images"):
        save_masks(project, folder, [TRUTH, TRUTH[::-1], TRUTH[:, ::-1]], ".npy")
    names = [f"m{row}" for row in range(3)]
    project.csv("test.csv", id=names, image=[f"images/{n}.npy" for n in names], mask=[f"truth/{n}.npy" for n in names])
    project.write("own.py", CODE)
    project.write(".gitignore", "out\nevalcontract-report\n")
    monkeypatch.setenv("ASKED", str(log := tmp_path / "asked"))

    def since():
        found = sorted(log.read_text().split()) if log.exists() else []
        log.unlink(missing_ok=True)
        return found

    return since


def evaluate(project, entry, *args, data=DATA, **keys):
    write_contract(project, data=data, candidates={"pr": entry}, pass_env=["ASKED"], **keys)
    return project.evaluate(*args)


@pytest.mark.parametrize(
    "entry",
    [
        {"predict": "own.py:arrays"},
        *(
            {"predict": f"own.py:{name}", "isolate": False, "batch_size": 2}
            for name in ("stacked", "by_id", "records", "paths")
        ),
        {"command": [*COMMAND, "{output}"]},
    ],
    ids=lambda entry: entry.get("predict", "command"),
)
def test_masks_from_a_system_are_scored_and_replayed(project, asked, entry):
    run = evaluate(project, entry)
    assert (run.code, run.value("pr", "dice"), asked()) == (0, 1, ["m0", "m1", "m2"]), run.text
    shutil.rmtree(project.path / "out", ignore_errors=True)
    replayed = project.evaluate("--eval-replay=evalcontract-report", report="again")
    assert (replayed.code, replayed.value("pr", "dice"), asked()) == (0, 1, []), replayed.text


@pytest.mark.parametrize("entry", [{"predict": "own.py:arrays"}, {"command": COMMAND}], ids=["predict", "command"])
def test_only_a_changed_image_is_asked_about_again(project, asked, entry, monkeypatch, tmp_path):
    project.commit()
    entry = entry | {"cache": True}
    assert (evaluate(project, entry).value("pr", "dice"), asked()) == (1, ["m0", "m1", "m2"])
    save_mask(project.path / "images/m1.npy", TRUTH * 0)
    save_mask(project.path / "truth/m2.npy", TRUTH[:, ::-1].astype(np.int8))
    assert "made from other input data" in project.evaluate("--eval-replay=evalcontract-report", report="../again").text
    run = project.evaluate()
    assert (run.value("pr", "dice"), asked()) == (pytest.approx(2 / 3), ["m1"]), run.text

    project.path = shutil.copytree(project.path, project.path.with_name(f"{project.path.name}-moved"))
    monkeypatch.chdir(project.path)
    assert (project.evaluate().value("pr", "dice"), asked()) == (pytest.approx(2 / 3), [])


def test_a_saved_mask_that_was_edited_is_not_replayed(project, asked):
    run = evaluate(project, {"predict": "own.py:arrays", "isolate": False})
    save_mask(next((run.folder / "predictions").rglob("*.png")), TRUTH * 0)
    assert (
        "has changed since it was hashed" in project.evaluate("--eval-replay=evalcontract-report", report="again").text
    )


def test_a_revision_gets_todays_images_and_is_scored_on_its_own_masks(project, asked):
    project.commit()
    project.write("own.py", CODE.replace("SHOWN = 3", "SHOWN = 2"))
    arms = {"main": {"predict": "own.py:paths", "git": "main"}, "pr": {"predict": "own.py:paths"}}
    write_contract(project, {"each": "category"}, data=DATA, candidates=arms)
    run = project.evaluate()
    assert (run.value("main", "dice"), run.value("pr", "dice"), run.statuses["pr"]) == (1, 0.5, "rejected"), run.text
    assert (run.folder / "changes/index.html").read_text().count("<svg") == 9


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"predict": "own.py:shares", "isolate": False}, "(id m0, m1, m2) holds values that are not whole numbers"),
        ({"predict": "own.py:nowhere", "isolate": False}, "it gave 'gone.png', which is no file"),
        ({"command": ["true", "{output_dir}"]}, "exited with 0 but wrote nothing to {output_dir}"),
        ({"command": ["cp", "images/m0.npy", "{output_dir}"]}, "wrote no file with the stem `m1` to {output_dir}"),
    ],
)
def test_what_is_no_mask_is_refused(project, asked, entry, message):
    run = evaluate(project, entry)
    assert (run.statuses["pr"], message in run.text) == ("invalid", True), run.text


def test_one_call_gives_a_class_and_a_mask(project, asked):
    metric = {"id": "dice", "label": "mask", "prediction": "outline"}
    entry = {"predict": "own.py:with_a_class", "isolate": False}
    table = (project.path / "test.csv").read_text().splitlines()
    project.write(
        "test.csv", "".join(f"{line},{kind}\n" for line, kind in zip(table, ["kind", "m0", "m1", "m1"], strict=True))
    )
    data = {"path": "test.csv", "id": "id", "label": "kind", "files": ["image"], "classes": ["m0", "m1", "m2"]}
    run = evaluate(project, entry, data=data, metric=metric, secondary_metrics=[{"id": "accuracy"}])
    assert (run.value("pr", "dice"), run.value("pr", "accuracy")) == (1, pytest.approx(2 / 3)), run.text


def test_samples_may_predict_other_classes(project, asked):
    run = evaluate(project, {"predict": "own.py:unsteady", "isolate": False}, samples=2)
    assert (run.value("pr", "dice"), run.value("pr", "mean_iou")) == pytest.approx((1 / 3, 2 / 9)), run.text


def test_samples_are_judged_in_each_class(project, asked):
    rules = {"constraints": [{"component": "dice", "op": ">=", "threshold": 0.5, "each": "category"}]}
    run = evaluate(project, {"predict": "own.py:unsteady", "isolate": False}, samples=2, evaluation=rules)
    check = run.candidate("pr")["checks"][-1]
    assert (check["outcome"], "(worst in category = 2)" in check["message"]) == ("failed", True), run.text


def test_a_trial_reads_only_its_own_rows(project, asked):
    run = evaluate(project, {"predict": "own.py:arrays", "isolate": False}, "--eval-rows=1")
    assert (run.value("pr", "dice"), len(asked())) == (1, 1), run.text


def test_an_evaluator_gets_the_folder(project, asked):
    script = 'echo "{\\"files\\": $(ls "$0"/m?.npy "$0"/plans.json | wc -l)}"'
    contract = {
        "metric": {"id": "files", "direction": "higher"},
        "data": DATA,
        "evaluator": {"command": ["sh", "-c", script, "{predictions}"]},
        "candidates": {"pr": {"command": COMMAND}},
        "pass_env": ["ASKED"],
    }
    project.write("task.yaml", json.dumps(contract))
    run = project.evaluate()
    assert run.value("pr", "files") == 4, run.text


@pytest.mark.parametrize("how", ["predict", "command"])
def test_a_path_can_be_the_id(project, how):
    for name in ("cat", "dog"):
        project.write(f"set/{name}.txt", name)
    project.csv("set/data.csv", path=["cat.txt", "dog.txt"], label=["cat", "dog"])
    project.write("own.py", "def read(rows): return {path: open(path).read() for path in rows['path'][::-1]}")
    script = 'echo path,prediction > "$1"; tail -n+2 "$0" | while read f; do echo "$f,$(cat "$f")"; done >> "$1"'
    entry = (
        {"predict": "own.py:read", "isolate": False}
        if how == "predict"
        else {"command": ["sh", "-c", script, "{input}", "{output}"]}
    )
    data = {"path": "set/data.csv", "id": "path", "label": "label", "files": ["path"]}
    project.write("task.yaml", json.dumps({"metric": {"id": "accuracy"}, "data": data, "candidates": {"pr": entry}}))
    run = project.evaluate()
    assert run.value("pr", "accuracy") == 1, run.text
