"""`data.files`, and folders as data."""

import json

import numpy as np
import pytest

from pytest_evalcontract.cli import main

from support.doubts import gate, lifted, open_doubts, rule
from support.masks import save_masks, write_contract
from support.pull_request import Change

IDS = ["cat/_DSC1.jpg", "cat/more/2.jpg", "dog/1.txt", "dog/2.npy"]
FLOOR = rule("accuracy", ">=", 0.75)
TABLE = {"path": "set/data.csv", "id": "id", "label": "label", "files": ["image"]}


def write_class_folders(project):
    for name in (*IDS, "README.md", "cat/.DS_Store", "dog/Thumbs.db", ".git/config", "__MACOSX/cat/1.jpg"):
        project.write(f"val/{name}", name)
    project.csv("pr.csv", id=IDS[::-1], prediction=["dog", "dog", "dog", "cat"])


def write_table(project, second="images/b.png"):
    for name in "ab":
        project.write(f"set/images/{name}.png", name)
    project.csv("set/data.csv", id=[1, 2], image=["images/a.png", second], label=["cat", "dog"])
    project.csv("pr.csv", id=[1, 2], prediction=["cat", "dog"])


@pytest.mark.parametrize("columns", [{}, {"id": "id", "label": "label", "files": ["file"]}])
def test_class_folders_are_rows(project, columns):
    write_class_folders(project)
    run = gate(project, "accuracy", FLOOR, data={"path": "val/"} | columns)
    assert (run.code, run.value("pr", "accuracy")) == (0, 0.75), run.text


@pytest.mark.parametrize("note", ["labels.txt", "metadata.csv", "cat/0.json", "cat/0.jpg.xmp", "dog/1.txt"])
def test_a_note_beside_images_is_no_row(project, note):
    for name in "cat/0.jpg", "dog/1.jpg", note:
        project.write(f"val/{name}", name)
    project.csv("pr.csv", id=["cat/0.jpg", "dog/1.jpg"], prediction=["cat", "cat"])
    run = gate(project, "accuracy", FLOOR, data={"path": "val"})
    assert run.value("pr", "accuracy") == 0.5, run.text


def test_init_recognises_class_folders(project, capsys):
    write_class_folders(project)
    assert main(["init", "--data", "val", "--predictions", "pr.csv"]) == 0
    assert "A classification task: the label is `label`, and rows are joined by `id`" in capsys.readouterr().out
    assert project.evaluate().value("pr", "balanced_accuracy") == 0.75


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda val: (val / "3.jpg").touch(), "val/3.jpg lies beside the class folders"),
        (lambda val: (val / "ant").mkdir(), "val/ant is empty; fill it"),
        (lambda val: (val / "dog/3.jpg").symlink_to("gone"), "val/dog/3.jpg is a link to a file that does not exist"),
        (lambda val: (val / "dog/3.parquet").touch(), "val holds the folder `cat`; name the one folder that holds"),
    ],
)
def test_what_is_no_folder_of_class_folders(project, edit, message):
    write_class_folders(project)
    edit(project.path / "val")
    assert message in gate(project, "accuracy", FLOOR, data={"path": "val"}).text


@pytest.mark.parametrize(
    ("second", "data", "message"),
    [
        ("set/images/b.png", {}, "set/data.csv:3: `image` is `set/images/b.png`; there is no such file (paths start"),
        ("", {}, "set/data.csv:3: `image` is empty; every row needs a value"),
        ("gone.png", {"private": ["image"]}, "`image` is `(private)`; there is no such file"),
        ("../pointer.png", {}, "set/data.csv:3: ../pointer.png is a Git LFS pointer"),
        ("images/b.png", {"files": ["imag"]}, "there is no column `imag`; did you mean `image`?"),
    ],
)
def test_files_are_checked(project, second, data, message):
    write_table(project, second)
    project.write("pointer.png", "version https://git-lfs.github.com/spec/v1\n")
    run = gate(project, "accuracy", FLOOR, data=TABLE | data)
    assert (run.code, message in run.text) == (1, True), run.text


@pytest.mark.parametrize("layout", ["table", "folders"])
def test_committed_predictions_of_a_changed_image_are_in_doubt(project, layout):
    write, data, image = {
        "table": (write_table, TABLE, "set/images/a.png"),
        "folders": (write_class_folders, {"path": "val"}, f"val/{IDS[0]}"),
    }[layout]
    write(project)
    project.commit()
    project.write("set/images/unused.png", "new")
    assert gate(project, "accuracy", FLOOR, data=data).code == 0
    project.write(image, "retaken")
    run = gate(project, "accuracy", FLOOR, data=data)
    assert len(open_doubts(run)) == 1
    assert f"{image} changed after pr.csv did" in run.text
    assert lifted(project, run).code == 0


@pytest.mark.parametrize("edited", ["truth", "main", "images"])
def test_the_truth_the_images_and_the_baselines_masks_are_protected(project, edited):
    for folder in ("truth", "main", "pr", "images"):
        save_masks(project, folder, [np.eye(2, dtype=int)])
    project.csv("test.csv", id=["m0"], mask=[" truth/m0.png"], image=["images"])
    project.csv("main.csv", id=["m0"], prediction=["main/m0.png"])
    arms = {"main": {"predictions": "main.csv"}, "pr": {"predictions": "pr"}}
    write_contract(
        project, {}, data={"path": "test.csv", "id": "id", "label": "mask", "files": ["image"]}, candidates=arms
    )
    change = Change(project)
    change.branch({"task.yaml": (project.path / "task.yaml").read_text()})
    save_masks(project, "pr", [np.eye(2, dtype=np.uint16)])
    change.is_free()
    save_masks(project, edited, [np.ones((2, 2), int)])
    change.is_refused(f"{edited}/m0.png")


def test_finish_is_protected(project):
    metric = {"id": "own", "direction": "higher", "function": "counts.py:counts", "finish": "finish.py:first"}
    contract = {"metric": metric, "data": {"path": "data/truth.csv", "id": "id", "label": "label"}}
    change = Change(project)
    change.branch(
        {
            "task.yaml": json.dumps(contract | {"candidates": {"pr": {"predictions": "p.csv"}}}),
            "counts.py": "def counts(y_true, y_pred): return y_true == y_pred",
            "finish.py": "def first(totals): return totals[0]",
        }
    )
    change.is_free()
    change.edit("totals[0]", "99", "finish.py")
    change.is_refused("finish.py is changed (it computes own")
