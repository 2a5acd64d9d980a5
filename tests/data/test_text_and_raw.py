"""What the user's code receives under `task: text` and `task: raw`, and how `init` recognises text."""

import json
import sys

import polars as pl
import pytest

from pytest_evalcontract.cli import main
from pytest_evalcontract.contract.doubts import Assumption, Note
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.dataset import Dataset, read_data
from pytest_evalcontract.tasks.predictions import read_predictions
from pytest_evalcontract.tasks.registry import named_tasks

from support.text_projects import write_contract, write_rows

SEEN = """
import json

def note(y_true, y_pred):
    with open("seen.jsonl", "a") as file:
        print(json.dumps([y_true.tolist(), y_pred.tolist()]), file=file)
    for value in (*y_true, *y_pred):
        getattr(value, "clear", int)()  # the next caller must not notice
    return 1
"""
NOTE = {"id": "note", "direction": "higher", "function": "seen.py:note"}
NOT_COLLAPSED = {"roster": [{"gate_id": "varied", "check": "categorical_distinct_symbols", "disposition": "blocking"}]}


def seen(project):
    return [json.loads(line) for line in (project.path / "seen.jsonl").read_text().splitlines()]


def read(folder, task, suffix, truth, predictions):
    paths = [folder / f"{name}{suffix}" for name in ("truth", "pr")]
    for path, column, content in zip(paths, ("label", "prediction"), (truth, predictions), strict=True):
        if suffix == ".parquet":
            pl.DataFrame({column: content}).write_parquet(path)
        elif suffix == ".csv":
            pl.DataFrame({"row": range(len(content)), column: content}).write_csv(path)
        else:
            path.write_text("".join(json.dumps({column: value}) + "\n" for value in content))
    spec = Data(label="label")
    kind = named_tasks()[task].kind(Dataset(read_data(paths[0], paths[0].name, spec), spec, paths[0]))
    return read_predictions(paths[1], paths[1].name, kind)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_text_is_kept_as_written(tmp_path, suffix):
    texts = ["007", "1.0", " None ", 'a, "b" \n "c"', "N/A", "[1, 2]", "{", "", "кошка"]
    rows = read(tmp_path, "text", suffix, texts, [*texts[:-1], None])
    assert (rows.truth.tolist(), rows.predicted.tolist()) == (texts, [*texts[:-1], ""])
    assert rows.remarks == (Note("1 of its 9 answers are empty", 1 / 9),)


@pytest.mark.parametrize(
    ("suffix", "truth"),
    [
        (".parquet", [["a b", "it's"], ["c"]]),
        (".jsonl", [["a b", "it's"], "c"]),
        (".csv", ['["a b", "it\'s"]', "c"]),
        (".csv", ["['a b', \"it's\"]", "['c']"]),
        (".csv", ["['a b'\n \"it's\"]", "['c']"]),
    ],
)
def test_lists_of_right_answers_as_people_save_them(tmp_path, suffix, truth):
    rows = read(tmp_path, "text", suffix, truth, ["x", "y"])
    assert (rows.truth.tolist(), rows.remarks) == ([["a b", "it's"], ["c"]], ())


def test_a_truth_that_spells_a_list_or_a_record_is_doubted_where_the_answers_disagree(tmp_path):
    printed = '["a", "b"]'
    (doubt,) = read(tmp_path, "text", ".jsonl", [printed], [printed]).remarks
    assert doubt.assumption is Assumption.TRUTH_IS_READ_AS_MEANT
    assert "put its text in a list of its own" in doubt.message
    rows = read(tmp_path, "text", ".jsonl", [[printed]], [printed])
    assert (rows.right_answers(), rows.remarks) == ([[printed]], ())
    (doubt,) = read(tmp_path, "text", ".jsonl", [{"text": ["a"], "answer_start": [3]}], ["a"]).remarks
    assert doubt.assumption is Assumption.TRUTH_IS_READ_AS_MEANT
    assert "`label` holds records" in doubt.message


@pytest.mark.parametrize(
    ("truth", "answers", "message"),
    [
        (["a", None], ["a", "b"], "truth.jsonl:2: `label` is empty; every row needs a truth"),
        (["", " "], ["", ""], "`label` is empty in every row"),
        ([5, 2.5], ["5", "2.5"], "truth.jsonl:1: `label` is `5.0` .* does not keep its spelling"),
        ([["a"], ["b", None]], ["a", "b"], "truth.jsonl:2: .* each right answer must be a text"),
        (["a", "b"], [["a", "b"], ["c"]], "pr.jsonl:1: .* not one text; for lists and records, set `data.task: raw`"),
    ],
)
def test_what_is_not_text_is_refused_with_its_line(tmp_path, truth, answers, message):
    with pytest.raises(EvidenceError, match=message):
        read(tmp_path, "text", ".jsonl", truth, answers)


@pytest.mark.parametrize(
    ("suffix", "written", "expected"),
    [
        (".jsonl", [{"a": [1, "x"]}, [[1, 2], []], None, "{broken"], None),
        (".jsonl", [[1, 2], [3, 4]], None),
        (".parquet", [{"a": 1, "b": ["x"]}, {"a": 2, "b": []}], None),
        (".csv", ["{'a': None, 'b': -1}", "[1 -2 3]", "007", "[x]"], [{"a": None, "b": -1}, [1, -2, 3], "007", "[x]"]),
    ],
)
def test_raw_values_come_one_a_row(tmp_path, suffix, written, expected):
    rows = read(tmp_path, "raw", suffix, written, written)
    assert rows.truth.shape == (len(written),)
    assert rows.truth.tolist() == rows.predicted.tolist() == (expected or written)


@pytest.mark.parametrize(
    ("task", "truth", "answers"),
    [
        ("text", [["one", "1"], ["two"], ["three"]], [" One.", "", "None"]),
        ("raw", [{"city": "Rome"}, {"city": "Oslo"}, {}], [{"city": "Rome"}, {"town": ["Oslo", 1]}, [2, "b"]]),
    ],
)
def test_a_function_gets_the_same_from_a_file_a_command_and_predict(project, task, truth, answers):
    write_rows(project, "truth.jsonl", label=truth)
    write_rows(project, "pr.jsonl", prediction=answers)
    project.write("seen.py", SEEN)
    project.write("model.py", f"def predict(rows):\n    return [{answers!r}[row] for row in rows['id']]")
    copy = [sys.executable, "-c", "import shutil, sys; shutil.copy('pr.jsonl', sys.argv[2])", "{input}", "{output}"]
    candidates = {
        "file": {"predictions": "pr.jsonl"},
        "command": {"command": copy},
        "function": {"predict": "model.py:predict", "batch_size": 2},
    }
    write_contract(project, NOTE, data={"task": task}, candidates=candidates, task_health=NOT_COLLAPSED)
    run = project.run()
    assert run.code == 0, run.text
    assert seen(project) == [[truth, answers]] * 3


def test_without_a_label_text_may_be_empty_and_a_collapse_is_caught(project):
    write_rows(project, "truth.jsonl", question=["p", "q"])
    write_rows(project, "pr.jsonl", prediction=["", None])
    project.write("seen.py", SEEN)
    write_contract(project, NOTE, data={"task": "text", "label": None}, task_health=NOT_COLLAPSED)
    run = project.run()
    assert (run.code, run.statuses) == (1, {"pr": "invalid"})
    assert "1 distinct prediction" in run.text


@pytest.mark.parametrize(
    ("column", "truth", "answers", "task"),
    [
        ("reference", ["the cat sat down", "it is late now"], ["the cat sat", ""], "text"),
        ("answers", [["six", "6"], ["ice"]], ["6", "water"], "text"),
        ("label", [f"name{row}" for row in range(30)], ["name0"] * 30, "text"),
        ("label", ["not at all", "very much so"] * 2, ["not at all"] * 4, "classification"),
    ],
)
def test_init_recognises_text(project, capsys, column, truth, answers, task):
    write_rows(project, "truth.jsonl", question=["?"] * len(truth), **{column: truth})
    write_rows(project, "pr.jsonl", prediction=answers)
    assert main(["init", "--data", "truth.jsonl", "--predictions", "pr.jsonl"]) == 0
    assert f"A {task} task: the label is `{column}`" in capsys.readouterr().out
    assert project.run().code == 0
