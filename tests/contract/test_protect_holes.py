"""Ways in which a change could pass by moving what it is judged by, each beside a change that must stay free."""

import json
from hashlib import md5, sha256

import polars as pl
import pytest

from pytest_evalcontract.cli import main
from pytest_evalcontract.tables.readers.blocks import LEAST_BYTES

from support.pull_request import LABELS, ONE, TASK, Change

RULED = ONE + 'evaluation: {constraints: [{component: accuracy, op: ">=", threshold: 0.9}]}\n'
WRONG = ["b", "a"] * 5


@pytest.fixture
def change(project):
    return Change(project)


def nested(folder):
    return {f"{folder}/task.yaml": RULED.replace("data/", "../data/").replace("p.csv", "../q.csv")}


def paths_in(run):
    return [contract["rules"]["path"] for contract in run.report["contracts"]]


@pytest.mark.parametrize("folder", ["build", ".evals"])
def test_a_tracked_contract_is_run_in_a_folder_that_pytest_would_not_enter(change, project, capsys, folder):
    project.csv("q.csv", id=range(10), prediction=WRONG)
    hook = "def pytest_evalcontract_candidates(): return {'hooked': {'predictions': '../p.csv'}}"
    others = {f"{folder}/conftest.py": hook, f"{folder}/test_copy.py": "import nothing_such", ".gitignore": "dist/"}
    change.branch({"task.yaml": ONE} | nested(folder) | nested("dist") | others)
    run = change.run(".")
    assert (run.code, sorted(paths_in(run))) == (1, [f"{folder}/task.yaml", "task.yaml"])
    assert "accuracy >= 0.9 does not hold" in run.text
    assert "hooked" in run.text
    assert "nothing_such" not in run.text
    assert paths_in(change.is_free(".", f"--ignore={folder}")) == ["task.yaml"]
    capsys.readouterr()
    assert main(["check", "--json"]) == 0
    assert [found["path"] for found in json.loads(capsys.readouterr().out)["contracts"]] == sorted(paths_in(run))


def digest_of(change):
    return sha256((change.path / "data/truth.csv").read_bytes()).hexdigest()


def pinned(digest, path="data/truth.csv"):
    return RULED.replace("data/truth.csv", f"{path}, sha256: {digest}")


def cut_to_the_easy_rows(project):
    project.csv("data/truth.csv", id=range(2), label=LABELS[:2])
    project.csv("p.csv", id=range(2), prediction=LABELS[:2])


def test_data_outside_git_is_a_doubt_that_only_a_review_lifts(change):
    change.branch({".gitignore": "data/", "task.yaml": RULED})
    run = change.is_in_doubt("file_is_unchanged:data/truth.csv")
    assert run.value("pr", "accuracy") == 1
    assert f"write `sha256: {digest_of(change)}` under `data`" in run.text
    change.write("task.yaml", RULED + "assume: {file_is_unchanged:data/truth.csv: Read-only.}")
    token = change.is_refused("assume: file_is_unchanged:data/truth.csv (none) -> Read-only.")
    change.is_free(f"--eval-accept-rules={token}")


def test_a_tracked_link_does_not_vouch_for_data_outside_git(change, tmp_path):
    (change.path / "t.csv").symlink_to((change.path / "data/truth.csv").rename(tmp_path / "truth.csv"))
    change.branch({"task.yaml": RULED.replace("data/truth.csv", "t.csv")})
    change.is_in_doubt("file_is_unchanged:t.csv")


def test_a_baseline_that_the_change_makes_for_itself(change, project):
    project.csv("old.csv", id=range(10), prediction=WRONG)
    task = ONE + "  old: {predictions: old.csv}\nbaseline: old\n"
    change.branch({".gitignore": "old.csv", "task.yaml": task})
    assert "give `old` a `git` revision and a `setup`" in change.is_in_doubt("file_is_unchanged:old.csv").text
    change.edit("old.csv}", "old.csv, git: main, setup: [cp, p.csv, old.csv]}")
    change.is_free(f"--eval-accept-rules={change.is_refused()}")


CHECKS = "checks: [{id: a, description: A, command: ['true'], cwd: ., timeoutMs: 9000}]\n"
BOTH_KINDS = pytest.mark.parametrize(
    ("name", "text"), [("task.yaml", ONE), ("validation.yaml", CHECKS)], ids=["t", "v"]
)


@BOTH_KINDS
def test_editing_an_assumption_needs_a_review(change, name, text):
    change.branch({"task.yaml": None, name: text + "assume: {rules_are_current: One branch.}"})
    change.edit("One branch", "Who cares", name)
    change.is_refused("assume: rules_are_current One branch. -> Who cares.")


def test_pinned_data_raises_no_doubt_and_cannot_be_cut(change, project):
    before = digest_of(change)
    change.branch({".gitignore": "data/", "task.yaml": pinned(before)})
    change.is_free()
    cut_to_the_easy_rows(project)
    for run in (change.run(), project.evaluate()):
        assert run.code == 1
        assert f"data/truth.csv has the SHA-256 {digest_of(change)}, but `data.sha256` is {before}" in run.text
    change.write("task.yaml", pinned(digest_of(change)))
    change.is_refused(f"data: sha256 {before} -> ")


def test_a_folder_can_be_pinned(change, project):
    digest = sha256(f"{digest_of(change)}  truth.csv\n".encode()).hexdigest()
    change.write("task.yaml", pinned(digest, "data"))
    assert project.evaluate().code == 0
    project.csv("data/more.csv", id=[10], label=["a"])
    assert "data has the SHA-256" in project.evaluate().text


def test_a_pin_holds_beside_finished_values(change, project):
    change.write("m.json", '{"accuracy": 1}')
    for digest, code in ((digest_of(change), 0), ("a" * 64, 1)):
        change.write("task.yaml", pinned(digest).replace("predictions: p.csv", "metrics: m.json"))
        assert project.evaluate().code == code


def test_a_folder_of_which_git_tracks_only_a_part(change, project):
    project.csv("p.csv", id=range(11), prediction=[*LABELS, "a"])
    project.csv("data/more.csv", id=[10], label=["a"])
    change.branch({".gitignore": ".DS_Store", "data/.DS_Store": "", "task.yaml": RULED.replace("/truth.csv", "")})
    change.is_free()
    project.csv("p.csv", id=range(12), prediction=[*LABELS, "a", "a"])
    project.csv("data/easy.csv", id=[11], label=["a"])
    change.write(".gitignore", ".DS_Store\neasy.csv")
    change.is_in_doubt("file_is_unchanged:data/easy.csv")


# The first two digests are those that DVC 3.68 wrote.
TABLE = b"id,label\r\n0,a\r\n1,b\r\n"
FOLDER = {"gt/a.txt": b"one\r\n", "gt/b/c.txt": b"two", "gt/b.txt": b"three"}
OF_TABLE = "{md5: 74ce9025c1f3d3c98ecc4762ff7640dc, hash: md5, path: t.csv}"
OF_FOLDER = "{md5: 4ba5ce7caeb3699bbbdb8c65f3efc702.dir, hash: md5, path: gt}"
LEGACY = md5(TABLE.replace(b"\r", b""), usedforsecurity=False).hexdigest()


@pytest.mark.parametrize(
    ("name", "text", "edited"),
    [
        ("t.csv.dvc", f"outs: [{OF_TABLE}, {OF_FOLDER}]", "gt/b/c.txt"),
        ("t.csv.dvc", f"outs: [{{md5: {LEGACY}, path: t.csv}}, {OF_FOLDER}]", "t.csv"),
        ("dvc.lock", f"stages: {{split: {{outs: [{OF_TABLE}, {OF_FOLDER}]}}}}", "t.csv"),
    ],
    ids=["folder", "version 2", "pipeline"],
)
def test_what_a_protected_dvc_file_records(change, project, name, text, edited):
    project.csv("p.csv", id=range(2), prediction="ab")
    task = RULED.replace("data/truth.csv", "t.csv") + f"protect: [{name}, gt]"
    change.branch({"task.yaml": task, "t.csv": TABLE, name: text, ".gitignore": "/t.csv\n/gt"} | FOLDER)
    change.is_free()
    change.write(edited, "id,label\n0,a\n")
    run = change.run()
    assert run.code == 1
    assert f"{edited.partition('/')[0]} is not what {name} records; run `dvc pull`" in run.text


def test_a_dvc_file_counts_only_under_protect(change):
    change.branch({"task.yaml": RULED, ".gitignore": "truth.csv", "data/truth.csv.dvc": "outs: []"})
    change.is_in_doubt("file_is_unchanged:data/truth.csv")


@BOTH_KINDS
def test_the_files_under_protect(change, name, text):
    files = dict.fromkeys(["truth/a/1.txt", "truth/2.txt", "x[1].json", "y.json", "deep/z.json"], "1")
    change.branch({"task.yaml": None, name: text + 'protect: ["truth/**", "*.json"]'} | files)
    change.write("deep/z.json", "2")
    change.is_free()
    change.write("truth/a/1.txt", "2")
    change.write("truth/new.txt", "2")
    (change.path / "x[1].json").unlink()
    listed = (
        "truth/** is changed (`protect` lists it;",
        "truth/a/1.txt, truth/new.txt",
        "*.json is changed",
        "x[1].json",
    )
    token = change.is_refused(*listed)
    change.is_free(f"--eval-accept-rules={token}")
    change.edit('"truth/**", ', "", name)
    change.is_refused('protect ["*.json", "truth/**"] -> ["*.json"]')


@pytest.mark.parametrize("pattern", ["truht/**", "data/*.parquet", "empty"])
def test_a_pattern_that_matches_nothing_is_an_error(change, project, capsys, pattern):
    (change.path / "empty").mkdir()
    change.write("task.yaml", ONE + f'protect: [data, "{pattern}"]')
    message = f"task.yaml:5: `protect` lists `{pattern}`, which matches no file"
    run = project.run()
    assert (run.code, message in run.text) == (2, True), run.text
    capsys.readouterr()
    assert (main(["check"]), message in capsys.readouterr().out) == (1, True)


def test_check_shows_what_is_pinned_and_protected(change, capsys):
    change.write("task.yaml", pinned("a" * 64) + 'protect: ["data/*"]')
    assert main(["check"]) == 0
    shown = f"  data/*, under --eval-protect\n  data/truth.csv must have the SHA-256 {'a' * 64}"
    assert shown in capsys.readouterr().out


def test_doubts_and_keys_survive_xdist_and_merge(change, project, capsys):
    pytest.importorskip("xdist")
    task = pinned(digest_of(change)) + "protect: [local.txt]"
    change.branch({".gitignore": "data/\nlocal.txt", "local.txt": "", "task.yaml": task})
    assert project.run("--eval-protect=main", "-n1", process=True, report="one").code == 1
    assert project.run(report="two").code == 0
    capsys.readouterr()
    assert main(["merge", "two", "one", "--output=all"]) == 1
    text = capsys.readouterr().out
    assert ("cannot see changes to local.txt" in text, "truth.csv" in text) == (True, False)
    change.edit("[local.txt]", "[p.csv]")
    project.run(report="three")
    assert main(["merge", "two", "three", "--output=all"]) == 2
    assert "ran different rules" in capsys.readouterr().err


def write_masks(change, cell):
    rows = [{"id": row, "label": LABELS[row], "mask": cell(row), "note": "p.csv"} for row in range(10)]
    change.write("data/truth.jsonl", "\n".join(map(json.dumps, rows)))
    for row in range(11):
        change.write(f"data/gt/{row}", "true")
    return {"task.yaml": RULED.replace("truth.csv", "truth.jsonl")}


@pytest.mark.parametrize(
    "cell",
    [lambda row: f"data/gt/{row}", lambda row: f"./gt/{row}", lambda row: [{"size": 1, "file": f"gt/{row}"}]],
    ids=["from the contract", "from the table", "nested"],
)
def test_a_cell_protects_the_file_that_it_names(change, project, cell):
    change.branch(write_masks(change, cell))
    change.write("data/gt/10", "no cell names it")
    project.csv("p.csv", id=range(10), prediction=["b", *LABELS[1:]])  # a cell names it, but it is under test
    change.is_free()
    change.write("data/gt/3", "the model's")
    (change.path / "data/gt/4").unlink()
    change.is_refused("what the data names is changed (a cell holds its path;", "data/gt/3, data/gt/4\n")


def test_a_cell_protects_a_folder_only_by_a_path_that_leaves_the_change_free(change, project):
    cells = ["scans/0", "docs", "./", "out/v1", "/usr/"] * 2
    project.csv("data/truth.csv", id=range(10), label=LABELS, source=cells)
    project.csv("out/v1/p.csv", id=range(10), prediction=LABELS)
    change.branch({"task.yaml": RULED.replace("p.csv", "out/v1/p.csv"), "data/scans/0/a.dcm": "1", "docs/a.md": "1"})
    change.write("docs/a.md", "2")
    project.csv("out/v1/p.csv", id=range(10), prediction=["b", *LABELS[1:]])
    change.is_free()
    change.write("data/scans/0/a.dcm", "the model's")
    change.is_refused("what the data names is changed", "data/scans/0/a.dcm")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_lists_of_paths_as_other_formats_hold_them(change, suffix):
    masks = [["gt/é.npy"] if suffix == "parquet" else "['gt/é.npy']"] * 10
    table = pl.DataFrame({"id": range(10), "label": LABELS, "masks": masks})
    getattr(table, f"write_{suffix}")(change.path / f"data/truth.{suffix}")
    change.branch({"task.yaml": RULED.replace("truth.csv", f"truth.{suffix}"), "data/gt/é.npy": "true"})
    change.write("data/gt/é.npy", "the model's")
    change.is_refused("what the data names is changed")


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_large_table_protects_its_files_too(change, suffix):
    table = pl.DataFrame({"id": range(10), "label": LABELS, "text": "x" * LEAST_BYTES, "mask": "gt/a.npy"})
    (table.write_csv if suffix == "csv" else table.write_ndjson)(change.path / f"data/truth.{suffix}")
    change.branch({"task.yaml": RULED.replace("truth.csv", f"truth.{suffix}"), "data/gt/a.npy": "true"})
    change.write("data/gt/a.npy", "the model's")
    change.is_refused("what the data names is changed")


def test_a_table_of_numbers_names_nothing(change, project):
    pl.DataFrame({"id": range(2), "label": [0, 1], "x": [[0.5], [1.5]]}).write_parquet(change.path / "t.parquet")
    project.csv("p.csv", id=range(2), prediction=[0, 1])
    change.branch({"task.yaml": RULED.replace("data/truth.csv", "t.parquet"), "1": "", "0.5": ""})
    change.write("1", "free")
    change.is_free()


def test_named_files_outside_git_make_one_doubt(change):
    change.branch(write_masks(change, lambda row: f"gt/{row}") | {".gitignore": "gt/"})
    assert "changes to 10 files in data/gt" in change.is_in_doubt("file_is_unchanged:data/gt").text


def test_a_folder_or_an_ignored_file_that_a_metric_is_given(change):
    task = TASK.replace("scale: 1", "gold: [gold], costs: costs.json, sep: /, average: macro")
    change.branch({"task.yaml": task, "gold/a.txt": "1"})
    change.is_free()
    change.write(".gitignore", "costs.json")
    change.write("costs.json", "{}")
    change.is_in_doubt("file_is_unchanged:costs.json")
    change.write("gold/a.txt", "2")
    change.is_refused("gold is changed (score is given it;", "gold/a.txt")


SCORES = "metric: {id: ok, direction: higher}\ndata: {id: id, weight: w}\ncandidates: {pr: {scores: s.csv}}\n"


@pytest.mark.parametrize(
    ("table", "counts"),
    [
        ("1,1,1\n", "2 removed and 0 added"),
        ("1,1,1\n2,1,0\n3,1,0\n4,1,1\n", "0 removed and 1 added"),
        ("1,1,1\n2,0,0\n3,0,0\n", "2 removed and 2 added"),
    ],
    ids=["dropped", "padded", "weighed down"],
)
def test_the_rows_of_scores_are_those_of_the_merge_base(change, table, counts):
    change.branch({"task.yaml": SCORES, "s.csv": "id,w,ok\n1,1,1\n2,1,0\n3,1,0\n"})
    change.write("s.csv", "ok,id,w\n1,3,1\n0,2,1\n1,1,1\n")
    assert "--eval-protect" not in change.is_free().text
    change.write("s.csv", "id,w,ok\n" + table)
    token = change.is_refused(f"the rows of `scores` are changed ({counts}")
    change.is_free(f"--eval-accept-rules={token}")
    (change.path / "s.csv").rename(change.path / "t.csv")
    change.edit("s.csv", "t.csv")
    assert change.is_refused() == token


def test_a_shard_of_scores_cannot_be_dropped(change):
    task = SCORES.replace("s.csv", "s").replace(", weight: w", "")
    change.branch({"task.yaml": task, "s/0.csv": "id,ok\n1,1\n", "s/1.csv": "id,ok\n2,0\n"})
    (change.path / "s/1.csv").rename(change.path / "s/2.csv")
    change.is_free()
    (change.path / "s/2.csv").unlink()
    change.is_refused("1 removed and 0 added")


def test_scores_without_ids_keep_their_number_of_rows(change):
    change.branch({"task.yaml": SCORES.replace("data: {id: id, weight: w}\n", ""), "s.csv": "ok\n1\n0\n"})
    change.write("s.csv", "ok\n1\n1\n")
    change.is_free()
    change.write("s.csv", "ok\n1\n")
    change.is_refused("1 removed and 0 added")


@pytest.mark.parametrize("has_ids", [False, True])
def test_scores_outside_git_need_a_file_of_ids(change, has_ids):
    task = SCORES.replace("id: id, weight: w", "id: id, path: ids.csv" if has_ids else "id: id")
    change.branch({"task.yaml": task, "s.csv": "id,ok\n1,1\n", "ids.csv": "id\n1\n", ".gitignore": "/s.csv"})
    if has_ids:
        change.is_free()
    else:
        assert "add `data.path` with the ids" in change.is_in_doubt("rows_are_complete").text


@pytest.mark.parametrize(
    ("files", "shown"),
    [
        ({"task.yaml": RULED.replace("0.9", "0.95")}, "left it (constraint accuracy >=: threshold 0.9 -> 0.95); merge"),
        (
            {"data/truth.csv": "label,id\n" + "".join(f"{LABELS[n]},{n}\n" for n in range(10))},
            "(data/truth.csv); merge",
        ),
        ({"more/task.yaml": RULED.replace("data/", "../data/").replace("p.csv", "../p.csv")}, "added this contract"),
    ],
    ids=["rule", "data", "contract"],
)
def test_a_branch_does_not_pass_by_rules_that_main_has_changed_since(change, project, files, shown):
    change.branch({"task.yaml": RULED})
    project.git("checkout", "-q", "main")
    for name, text in files.items():
        change.write(name, text)
    project.commit()
    project.git("checkout", "-q", "feature")
    run = change.run()
    assert (run.code, shown in run.text) == (1, True), run.text
    project.git("merge", "-q", "main")
    change.is_free()


def test_the_bump_of_a_submodule_that_the_job_does_not_check_out(change, project):
    (change.path / "vendor").mkdir()
    change.branch({"task.yaml": ONE})
    for commit in ("1" * 40, "2" * 40):
        project.git("branch", "-f", "main")
        project.git("update-index", "--add", "--cacheinfo", f"160000,{commit},vendor")
        project.git("commit", "-qm", "bump")
    assert "cannot see whether a contract was deleted" in change.is_free().text


def test_merge_refuses_a_report_of_other_files_than_those_checked_out(change, project, capsys, monkeypatch, tmp_path):
    def merge():
        capsys.readouterr()
        return main(["merge", str(project.path / "evalcontract-report"), "--output=verdict"]), capsys.readouterr().err

    change.branch({"task.yaml": RULED, "README": ""})
    assert project.run().code == 0
    change.write("README", "no contract reads it")
    assert merge() == (0, "")
    project.csv("p.csv", id=range(10), prediction=WRONG)
    code, text = merge()
    assert (code, "p.csv has been edited since the report was made" in text) == (2, True)
    project.commit()
    code, text = merge()
    assert (code, f"but {project.git('rev-parse', 'HEAD')[:12]} is checked out" in text) == (2, True)
    assert not (project.path / "verdict/report.json").exists()
    monkeypatch.chdir(tmp_path)
    assert merge() == (0, "")


@pytest.mark.parametrize(
    "spelled",
    ["HERE / 'cfg' / 'costs.json'", "HERE.parent.joinpath('judge', 'cfg/costs.json')", "f'{HERE}/cfg/costs.json'"],
)
def test_a_path_that_judging_code_joins_from_parts(change, spelled):
    code = f"import pathlib\nHERE = pathlib.Path(__file__).parent\nONE = int(pathlib.Path({spelled}).read_text())"
    change.branch({"judge/parts.py": code, "judge/cfg/costs.json": "1", "judge/old/costs.json": "1"})
    change.write("judge/old/costs.json", "2")
    change.is_free()
    change.write("judge/cfg/costs.json", "2")
    change.is_refused("judge/cfg/costs.json")
