"""Row names, ids, headers and cells as pandas, R and NumPy write them."""

import csv

import numpy as np
import pytest

from support.tables import expect, scored

pd = pytest.importorskip("pandas")
pytest.importorskip("pyarrow")

NUMBERS = "label\n10\n20\n30\n40\n"
SCORES = np.array([[0.9, 0.1], [0.2, 0.8], [0.4, 0.6], [0.3, 0.7]])
OTHER_ORDER = "shows that the data's rows are in another order"


def test_row_names_in_another_order_are_refused(project):
    frame = pd.DataFrame({"prediction": [10, 20, 30, 44]})
    wrong = {
        "reversed": frame[::-1],
        "shuffled": frame.iloc[[2, 0, 3, 1]],
        "named": frame.rename_axis("position")[::-1],
        "reset": frame[::-1].reset_index(),
        "slice": frame.set_axis(range(80, 84))[::-1],
    }
    right = {"plain": frame, "split": frame.set_axis([17, 3, 99, 42]), "tail": frame.set_axis(range(80, 84))}
    cases = {}
    for name, saved in (wrong | right).items():
        saved.to_parquet(project.path / f"{name}.parquet")
        saved.to_feather(project.path / f"{name}.feather")
        cases |= {f"{name}.{end}": (None, OTHER_ORDER if name in wrong else 1) for end in ("parquet", "feather")}
    cases["saved-twice.csv"] = (",Unnamed: 0,prediction\n0,3,44\n1,2,30\n2,1,20\n3,0,10\n", OTHER_ORDER)
    cases["r.csv"] = ('"","prediction"\n"4",44\n"3",30\n"2",20\n"1",10\n', OTHER_ORDER)
    cases["r-in-step.csv"] = ('"","prediction"\n"1",10\n"2",20\n"3",30\n"4",44\n', 1)
    expect(project, cases, truth=NUMBERS, data="", metric="mae")


def test_row_names_are_compared_with_the_datas_own(project):
    truth = pd.DataFrame({"file": list("abcd"), "label": [10, 20, 30, 40]})[::-1]
    frame = truth.label.rename("prediction").to_frame()
    frame.to_parquet(project.path / "in-step.parquet")
    cases = {
        "in-step.parquet": (None, 0),
        "by-file.csv": (",prediction\nd,40\nc,30\nb,20\na,10\n", 0),
        "sorted.csv": (",prediction\na,10\nb,20\nc,30\nd,40\n", OTHER_ORDER),
    }
    expect(project, cases, truth=truth.to_parquet(), name="truth.parquet", data="", metric="mae")


def test_ids_that_pandas_stored_as_a_range_are_read(project):
    saved = pd.DataFrame({"prediction": [2, 1]}, index=pd.RangeIndex(8, 6, -1, name="id")).to_parquet()
    assert scored(project, {"p.parquet": saved}, "id,label\n7,1\n8,2\n") == {"p.parquet": 1}


def test_ids_with_an_exponent(project):
    rows = "id,prediction\n99999,1\n{},2\n{},3\n".format
    cases = {
        "r.csv": (rows("1e+05", "1.23456789012e+11"), 1),
        "both.csv": (rows("1e+05", "100000"), "both.csv:4: `id` is `100000`; that id is repeated"),
        "sheet.csv": (rows("100000", "1.23457E+11"), "a spreadsheet has rounded long ids, such as 1.23457E+11"),
    }
    expect(project, cases, truth="id,label\n99999,1\n100000,2\n123456789012,3\n")


def test_savetxt(project):
    labels = np.array([0, 1, 1, 1])
    np.savetxt(project.path / "labels.txt", labels)
    np.savetxt(project.path / "scores.txt", SCORES)
    np.savetxt(project.path / "scores.csv", SCORES, delimiter=",", fmt="%.2f")
    np.savetxt(project.path / "header.csv", SCORES, delimiter=",", header="proba_0,proba_1")
    np.savetxt(project.path / "whole.txt", labels, fmt="%d")
    cases = dict.fromkeys(["labels.txt", "scores.txt", "scores.csv", "header.csv"], (None, 0.75)) | {
        "whole.txt": (None, "line 1 was read as the header; add one if the file has none"),
        "pandas.csv": (pd.Series(labels).to_csv(index=False), 0.75),
        "comment.csv": ("# prediction\nprediction\n0\n1\n1\n1\n", 0.75),
        "uneven.txt": ("0.5 0.5\n\n0.5\n", "uneven.txt:3: 1 values, where line 1 has 2"),
    }
    expect(project, cases, truth="label\n0\n1\n0\n1\n", data="")


def test_lists_of_scores_in_cells(project):
    def saved(cells):
        return pd.DataFrame({"id": list("abcd"), "prediction": cells}).to_csv(index=False)

    loss = -np.log([0.9, 0.8, 0.4, 0.7]).mean()
    cases = {
        "lists.csv": (saved(SCORES.tolist()), loss),
        "arrays.csv": (saved(list(SCORES)), loss),
        "scalars.csv": (saved([list(row) for row in SCORES]), loss),
        "tuples.csv": (saved(list(map(tuple, SCORES.tolist()))), loss),
        "cut.csv": (saved(SCORES.tolist()).replace("0.8]", "0.8"), "cut.csv:3: `prediction` is"),
        "shortened.csv": (saved(["[0.5 ... 0.5]"] * 4), "every score must be a finite number"),
    }
    expect(project, cases, data="id: id, classes: [cat, dog]", metric="log_loss")


def test_lists_in_cells_where_a_number_or_an_interval_is_meant(project):
    cases = {
        "one.csv": ("prediction\n[10.]\n[20.]\n[30.]\n[44.]\n", 1),
        "two.csv": ("prediction\n[10.]\n[20. 1.]\n[30.]\n[44.]\n", "two.csv:3: `prediction` is `[20. 1.]`; every row"),
        "minus.csv": ("prediction\n(10)\n(20)\n(30)\n(40)\n", "every row needs a finite number"),
    }
    expect(project, cases, truth=NUMBERS, data="", metric="mae")
    files = {"p.csv": 'prediction\n"[0, 1]"\n"[0, 1]"\n'}
    assert scored(project, files, 'label\n"[0, 1]"\n"[1, 2]"\n', data="") == {"p.csv": 0.5}


def test_long_cells_and_many_columns(project):
    limit = csv.field_size_limit()
    names, values = ",".join(f"feature_{n}" for n in range(20_000)), ",".join(["0.123456"] * 20_000)
    files = {
        "long.csv": f'id,note,prediction\na,{"id " * 50_000},cat\nb,"{"y," * 75_000}",cat\n',
        "wide.csv": f"id,{names},prediction\na,{values},cat\nb,{values},cat\n",
    }
    assert scored(project, files, "id,label\na,cat\nb,dog\n") == dict.fromkeys(files, 0.5)
    assert csv.field_size_limit() == limit


def test_a_line_over_the_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr("pytest_evalcontract.tables.readers.reader.LINE_BYTES", 40)
    rows = "id,prediction,note\na,cat,\nb,dog,{}\nc,dog,\nd,dog,\n".format
    cases = {
        "at.csv": (rows("x" * 34), 0.75),
        "mac.csv": (rows("x" * 34).replace("\n", "\r"), 0.75),
        "over.csv": (rows("x" * 35), "over.csv:3: this line is over the limit of 40 bytes"),
        "over.jsonl": ("x" * 41, "over.jsonl:1: this line is over the limit of 40 bytes"),
        "whole.json": ('{"a": "cat", "b": "dog", "c": "dog", "d": "dog"}', 0.75),
    }
    expect(project, cases)


def test_json_lines_are_read_under_the_name_json(project):
    lines = "".join(f'{{"id": "{key}", "prediction": "dog"}}\n' for key in "abcd")
    cases = {"p.json": (lines, 0.5), "cut.json": (lines[:-5], "cut.json:4: invalid JSON")}
    expect(project, cases)
