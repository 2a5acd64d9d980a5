"""Compressed files, workbooks, archives, shards and pandas' layouts, as the libraries themselves save them."""

import datetime
import gzip
import io
import json
import sys
import tempfile

import numpy as np
import openpyxl
import pytest

from pytest_evalcontract.tables.readers import read_table

from support.tables import TRUTH, expect, scored

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")

READERS = "pytest_evalcontract.tables.readers"
PREDICTED = pd.DataFrame({"id": list("dcba"), "prediction": ["dog", "dog", "dog", "cat"], "site": list("ssnn")})


def save_stream(frame, path):
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(str(path), table.schema) as stream:
        stream.write_table(table, max_chunksize=3)


def save_like_datasets(frame, folder):
    folder.mkdir()
    save_stream(frame, folder / "data-00000-of-00001.arrow")
    save_stream(frame[:1], folder / "cache-0a1b.arrow")
    (folder / "state.json").write_text(json.dumps({"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}))
    (folder / "dataset_info.json").write_text("{}")


def save_shards(frame, folder):
    folder.mkdir()
    frame[:1].to_csv(folder / "part-9.csv", index=False)
    frame[1:].iloc[:, ::-1].rename(columns=str.upper).to_csv(folder / "part-10.csv.gz", index=False)
    frame[:0].to_csv(folder / "part-11.csv", index=False)
    for name in ("_SUCCESS", ".part-9.csv.crc", "README.md"):
        (folder / name).write_text("x")


def save_arrays(frame, path):
    np.savez_compressed(path, seed=3, **{name: np.array(column.tolist()) for name, column in frame.items()})


SAVERS = {
    "a.csv.gz": lambda frame, path: frame.to_csv(path),
    "a.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.json.gz": lambda frame, path: frame.to_json(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
    "a.npz": save_arrays,
    "a.feather": lambda frame, path: frame.to_feather(path),
    "a.arrow": save_stream,
    "columns.json": lambda frame, path: frame.to_json(path),
    "lists.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
    "split.json": lambda frame, path: frame.to_json(path, orient="split"),
    "table.json": lambda frame, path: frame.to_json(path, orient="table"),
    "indexed.json": lambda frame, path: frame.set_index("id").to_json(path, orient="table"),
    "shards": save_shards,
    "partitions": lambda frame, path: frame.to_parquet(path, partition_cols=["site"]),
    "datasets": save_like_datasets,
}


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_every_format_as_truth_and_as_predictions(project):
    contract = "metric: {{id: accuracy, where: {{site: s}}}}\ndata: {{path: {}, id: id, label: label}}\ncandidates: {}"
    (project.path / "truth").mkdir()
    for name, save in SAVERS.items():
        save(pd.read_csv(io.StringIO(TRUTH)), project.path / "truth" / name)
        save(PREDICTED, project.path / name)
        project.write(f"of-{name}/task.yaml", contract.format(f"../truth/{name}", f"{{p: {{predictions: ../{name}}}}}"))
    run = project.run()
    assert run.code == 0, run.text
    values = [found["candidates"][0]["values"]["accuracy"]["value"] for found in run.report["contracts"]]
    assert values == [0.5] * len(SAVERS)


@pytest.mark.parametrize("name", [name for name in SAVERS if name != "a.npz"])
def test_lists_mappings_and_empty_answers_survive(tmp_path, name):
    cells = {"tags": [["x", "y"], []], "record": [{"k": 1}, {"k": 2}], "answer": ["yes", ""]}
    SAVERS[name](pd.DataFrame({"id": ["a", "b"], "site": "n", **cells}), tmp_path / name)
    table = read_table(tmp_path / name, name, ["id"])
    read = {column: table.read([table.need(column)]).to_series().to_list() for column in cells}
    printed = {column: [str(cell or "").replace('"', "'") for cell in values] for column, values in read.items()}
    assert printed["tags"] in (["['x', 'y']", ""], ["['x', 'y']", "[]"])
    assert (printed["record"], printed["answer"]) == (["{'k': 1}", "{'k': 2}"], ["yes", ""])


def test_a_list_of_text_and_fractions_keeps_both(tmp_path):
    (tmp_path / "p.jsonl").write_text('{"best": ["cat", 0.9]}\n')
    assert read_table(tmp_path / "p.jsonl", "p").read(["best"]).item() == '["cat", 0.9]'


def test_integers_past_64_bits_keep_their_digits(project):
    ids = [1, 2**64 - 1, 2**64 - 2]
    lines = "".join(f'{{"id": {key}, "prediction": 1, "seed": {key**3}}}\n' for key in ids)
    truth = "id,label\n" + "".join(f"{key},{key % 2}\n" for key in ids)
    assert scored(project, {"p.jsonl": lines}, truth) == {"p.jsonl": 2 / 3}


def test_position_holds_in_every_layout(project):
    frame = pd.DataFrame({"prediction": ["cat", "dog", "dog", "dog"]})
    cases = {}
    for name in ("columns.json", "split.json", "table.json", "a.xlsx", "a.arrow"):
        SAVERS[name](frame, project.path / name)
        SAVERS[name](frame[::-1], project.path / f"reversed-{name}")
        cases |= {name: (None, 0.75), f"reversed-{name}": (None, "the data's rows are in another order")}
    save_shards(frame, project.path / "shards")
    np.savez(project.path / "unnamed.npz", np.array(frame.prediction.tolist()))
    project.write("by-worker/0.csv", frame[0::2].to_csv())
    project.write("by-worker/1.csv", frame[1::2].to_csv())
    cases |= {"shards": (None, 0.75), "unnamed.npz": (None, 0.75), "by-worker": (None, "in another order")}
    cases["series.json"] = (frame.prediction.to_json(orient="split"), 0.75)
    expect(project, cases, data="")


def test_workbooks(project):
    rows = [["id", "prediction"], [datetime.datetime(2024, 1, 2), 1], [], [7, 2.5]]
    cases = {
        "notes.xlsx": (workbook(notes=[["Run 5"]], results=[["Title"], [], *rows]), 0.25),
        "two.xlsx": (workbook(main=rows, pr=rows), "cannot tell which sheet to read (main, pr)"),
        "error.xlsx": (workbook(a=[*rows[:3], [7, "#DIV/0!"]]), "error.xlsx:4: `prediction` is `#DIV/0!`"),
        "formula.xlsx": (workbook(a=[*rows[:3], [7, "=1+1"]]), "formula.xlsx:4: `prediction` is empty"),
        "empty.xlsx": (workbook(), "empty.xlsx is empty"),
        "text.xlsx": ("id,prediction\n", "text.xlsx cannot be read"),
    }
    expect(project, cases, truth="id,label\n2024-01-02,1\n7,2\n", metric="mae")


def test_a_workbook_needs_its_extra(project, monkeypatch):
    content = workbook(a=[["id"]])
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    expect(project, {"p.xlsx": (content, "p.xlsx: this needs the `excel` extra")})


def test_broken_files_and_shards_are_named(project):
    good, rest = "id,prediction\na,cat\nb,dog\n", "id,prediction\nc,dog\nd,dog\n"
    folders = {
        "blank": ({"1.csv": rest.replace("d,dog", "d,")}, "blank/1.csv:3: `prediction` is empty"),
        "twice": ({"1.csv": rest.replace("c,", "a,")}, "twice/1.csv:2: `id` is `a`; that id is repeated"),
        "quote": ({"1.csv": rest.replace("d,dog", 'd,"dog')}, "quote/1.csv:3: a stray quotation mark"),
        "names": ({"1.csv": rest.replace("prediction", "guess")}, "differ in the columns guess, prediction"),
        "stray": ({"1.csv.tmp": rest}, "stray/1.csv.tmp: unknown format"),
        "mixed": ({"1.jsonl": "{}"}, "mixed/1.jsonl has another format than mixed/0.csv"),
        "nested": ({"train/1.csv": rest}, "nested holds the folder `train`"),
        "part": ({"test-00000-of-00002.csv": rest}, "part holds 1 of the 2 shards"),
        "splits": ({"test-0-of-1.csv": rest, "train-0-of-1.csv": rest}, "splits holds several sets of shards"),
    }
    for folder, (files, _) in folders.items():
        for name, content in ({"0.csv": good} | files).items():
            project.write(f"{folder}/{name}", content)
    project.write("cut/0.parquet", PREDICTED.to_parquet())
    project.write("cut/1.parquet", PREDICTED.to_parquet()[:-20])
    np.savez(project.path / "uneven.npz", id=np.arange(4), prediction=np.arange(3))
    np.savez(project.path / "pickled.npz", prediction=np.array([{}]))
    cases = {folder: (None, message) for folder, (_, message) in folders.items()} | {
        "cut": (None, "cut/1.parquet cannot be read"),
        "line.csv.gz": (gzip.compress(b"id,prediction\na,cat,x\n"), "line.csv.gz:2: more values than the header"),
        "cut.csv.gz": (gzip.compress(good.encode())[:-9], "cut.csv.gz cannot be read"),
        "plain.csv.gz": (good, "plain.csv.gz cannot be read: Not a gzipped file"),
        "uneven.npz": (None, "`id` has 4, `prediction` has 3"),
        "pickled.npz": (None, "pickled.npz cannot be read"),
        "old.feather": (b"FEA1....", "this is Feather version 1"),
        "split.json": ('{"columns": ["id", "prediction"], "data": [["a"]]}', "split.json, row 1: it needs one value"),
        "lists.json": ('{"id": ["a"], "prediction": []}', "`prediction` is not a list with one value for each row"),
        "index.json": (PREDICTED.set_index("id").to_json(), "its index has no name"),
    }
    expect(project, cases)


def test_shards_of_json_may_differ_in_types_and_keys(tmp_path):
    (tmp_path / "0.jsonl").write_text('{"n": 1, "flag": true, "tags": ["a"], "ranks": null}\n')
    (tmp_path / "1.jsonl").write_text('{"n": 1.5, "flag": 2, "tags": {"a": 1}, "ranks": [1], "error": "x"}\n')
    table = read_table(tmp_path, "shards")
    assert table.read(list(table.columns)).to_dict(as_series=False) == {
        "n": [1, 1.5],
        "flag": ["true", "2"],
        "tags": ['["a"]', '{"a": 1}'],
        "ranks": [None, [1]],
        "error": [None, "x"],
    }


def test_limits_on_unpacked_size(project, monkeypatch):
    monkeypatch.setattr("pytest_evalcontract.tables.unpacking.UNPACKED_BYTES", 50_000)
    monkeypatch.setattr("pytest_evalcontract.tables.unpacking.MOST_RATIO", 1)
    monkeypatch.setattr(f"{READERS}.excel.CELLS", 100)
    np.savez_compressed(project.path / "p.npz", prediction=np.zeros(10_000))
    over = "unpacked, it is over the limit of 50,000 bytes"
    cases = {
        "p.csv.gz": (gzip.compress(b"a\n" * 25_001), over),
        "p.npz": (None, over),
        "p.xlsx": (workbook(a=[["x" * 30_000], ["y" * 30_000]]), over),
        "sparse.xlsx": (workbook(a=[["id"], {200: "x"}]), "over the limit of 100 cells"),
    }
    expect(project, cases)


def test_no_unpacked_copy_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (path := tmp_path / "p.csv.gz").write_bytes(gzip.compress(b"id\na\n"))
    assert read_table(path, "p").height() == 1
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("key", ["path", "public"])
def test_a_command_is_given_shards_as_one_file(project, key):
    save_shards(pd.DataFrame({"id": list("abcd"), "x": ["cat", "dog", "dog", "dog"]}), project.path / "public")
    save_shards(pd.read_csv(io.StringIO(TRUTH)).assign(x=["cat", "dog", "dog", "dog"]), project.path / "path")
    project.write("run.sh", 'grep -qi label "$1" && exit 1\nsed "1s/x/prediction/" "$1" | gzip > "$2"\n')
    data = f"data: {{path: path, {'public: public, ' if key == 'public' else ''}id: id, label: label}}"
    command = 'candidates: {c: {command: [sh, run.sh, "{input}", "{output}"]}}'
    project.write("task.yaml", f"metric: {{id: accuracy}}\n{data}\n{command}")
    assert project.run().value("c", "accuracy") == 0.75


@pytest.mark.parametrize("change", ["edit", "add", "delete"])
def test_shards_are_protected(project, change):
    project.write("truth/0.csv", "id,label\na,cat\n")
    shard = project.write("truth/1.csv", "id,label\nb,dog\n")
    project.write("p.csv", "id,prediction\na,cat\nb,cat\n")
    data = "data: {path: truth, id: id, label: label}"
    project.write("task.yaml", f"metric: {{id: accuracy}}\n{data}\ncandidates: {{p: {{predictions: p.csv}}}}")
    project.commit()
    assert project.run("--eval-protect=main").code == 0
    rows = {"edit": "a,cat\nb,cat\n", "add": "a,cat\nb,cat\nc,cat\n", "delete": "a,cat\n"}[change]
    project.write("p.csv", f"id,prediction\n{rows}")
    if change == "delete":
        shard.unlink()
    else:
        project.write(
            *{"edit": ("truth/1.csv", "id,label\nb,cat\n"), "add": ("truth/2.csv", "id,label\nc,cat\n")}[change]
        )
    assert project.run().code == 0
    run = project.run("--eval-protect=main")
    assert (run.code, "the data" in run.text) == (1, True)


def test_an_id_may_be_called_like_a_column(project):
    files = {"p.json": '{"label": {"prediction": 1}, "word": {"prediction": 1}}'}
    assert scored(project, files, "id,label\nlabel,1\nword,0\n") == {"p.json": 0.5}
