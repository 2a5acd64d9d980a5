"""Programs, outside evaluators, per-sample arguments and judges, through pytest."""

import hashlib
import json

import pytest

from support.judge_server import JudgeServer, by_reference, failed, said, scored
from support.synthworld_report import PUBLIC, synthworld
from support.system_runs import copy_example, edit, everything_written, said_of, standings, switch_for

KEY = "sk-test-4f9a8b7c6d5e4f3a2b1c"
DATA = """\
id,text,answer,hint,runtime_kwargs
a,one,LABEL-1,PRIVATE-1,"{""say"": ""x"", ""other"": ""INERT""}"
b,two,LABEL-2,PRIVATE-2,
"""


def assert_only_logged(run, name, text):
    """What a program prints may quote rows, so it is not published."""
    assert text in run.text
    assert text not in said_of(run, name)


def contract(project, candidate, script):
    data = "data: {path: data.csv, id: id, label: answer, private: [hint]}"
    assume = "assume: {arguments_are_optional: No candidate may see `other`.}"
    project.write("task.yaml", f"metric: {{id: accuracy}}\n{data}\n{assume}\ncandidates:\n  pr: {candidate}")
    project.write("data.csv", DATA)
    project.write("system.py", script)


@pytest.mark.parametrize(
    ("script", "seconds", "cause", "printed"),
    [
        ("raise SystemExit('out of memory')", 60, "exited with 1", "out of memory"),
        ("import time; time.sleep(600)", 0.5, "timed out after 0.5 s", None),
        ("print('no model found')", 60, "wrote nothing to {output}", "no model found"),
        ("import sys; open(sys.argv[1], 'w')", 60, "empty", None),
    ],
    ids=["crash", "hang", "no file", "empty file"],
)
def test_a_command_without_predictions_is_invalid(project, script, seconds, cause, printed):
    contract(project, f'{{command: [python, system.py, "{{output}}"], timeout_seconds: {seconds}}}', script)
    run = project.run()
    assert (run.code, standings(run)) == (1, {"pr": ("invalid", None)})
    assert cause in said_of(run, "pr")
    assert cause in run.text
    if printed:
        assert_only_logged(run, "pr", printed)


def test_a_command_gets_public_columns_and_its_own_arguments(project):
    script = """
        import os, pathlib, shutil, sys
        source, target = map(pathlib.Path, sys.argv[1:])
        shutil.copy(source, "seen.txt")
        beside = [path.read_text() for path in source.parent.iterdir() if path.is_file()]
        pathlib.Path("around.txt").write_text(str([beside, os.environ]))
        target.write_text("id,prediction\\nb,LABEL-1\\na,LABEL-1\\n")
    """
    contract(project, '{command: [python, system.py, "{input}", "{output}"], row_kwargs: [say]}', script)
    run = project.run()
    assert (run.code, run.value("pr", "accuracy")) == (0, 0.5)
    assert (project.path / "seen.txt").read_text() == 'id,text,runtime_kwargs\na,one,"{""say"": ""x""}"\nb,two,{}\n'
    around = (project.path / "around.txt").read_text()
    assert not [word for word in ("LABEL-", "PRIVATE-", "INERT") if word in around]


def test_a_public_table_is_filtered_for_a_command_too(project):
    script = """
        import pathlib, shutil, sys
        shutil.copy(sys.argv[1], "seen.txt")
        pathlib.Path(sys.argv[2]).write_text("id,prediction\\na,LABEL-1\\nb,LABEL-2\\n")
    """
    contract(project, '{command: [python, system.py, "{input}", "{output}"]}', script)
    edit(project, "task.yaml", "path: data.csv", "path: data.csv, public: public.csv")
    project.write("public.csv", DATA)
    assert project.run().code == 0
    assert (project.path / "seen.txt").read_text() == "id,text\na,one\nb,two\n"


def test_predict_gets_public_columns_and_its_own_arguments(project):
    script = """
        def predict(rows, **arguments):
            assert rows.to_dict(as_series=False) == {"id": ["a", "b"], "text": ["one", "two"]}
            assert arguments == {"say": ["x", None], "fixed": 1}
            return ["LABEL-1", "LABEL-2"]
    """
    contract(project, '{predict: "system.py:predict", row_kwargs: [say], kwargs: {fixed: 1}}', script)
    run = project.run()
    assert (run.code, run.value("pr", "accuracy")) == (0, 1.0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [("row_kwargs: [sya]", "`row_kwargs` lists `sya`"), ("kwargs: {say: 1}", "both per row and in `kwargs`")],
)
def test_a_mistake_in_per_sample_arguments(project, keys, message):
    contract(project, f'{{predict: "system.py:predict", {keys}}}', "predict = lambda rows, **_: ['LABEL-1'] * 2")
    run = project.run()
    assert (run.code, run.statuses["pr"]) == (1, "invalid")
    assert message in run.text


def test_the_per_sample_example_saves_what_each_arm_received(project):
    copy_example(project, "per-sample-arguments", "how-to/pass-per-sample-arguments.md")
    run = project.run()
    assert (run.code, run.contract["winner"]) == (0, "both")
    assert [run.value(name, "accuracy") for name in ("plain", "repeated", "both")] == [0.25, 0.75, 1.0]
    manifests = [json.loads(path.read_text()) for path in project.path.rglob("manifest.json")]
    times = {"times": [None, 2, 3, 2]}
    received = {manifest["candidate"]: manifest["row_kwargs"] for manifest in manifests}
    assert received == {"plain": {}, "repeated": times, "both": times | {"suffix": [None, None, None, "!"]}}


def test_a_key_that_no_arm_takes_is_a_doubt(project):
    copy_example(project, "per-sample-arguments")
    edit(project, "prompts.jsonl", '"times": 3', '"tiems": 3')
    run = project.run()
    assert (run.code, set(run.statuses.values())) == (1, {"inconclusive"})
    assert "no candidate takes the per-sample arguments tiems; list them in `row_kwargs`" in run.text


def test_the_evaluator_example_and_its_replay(project):
    copy_example(project, "evaluator", "how-to/score-with-an-evaluator.md")
    switch_off = switch_for(project, "extract.py")
    first = project.run(report="first")
    assert (first.code, standings(first)) == (0, {"strict": ("eligible", 1), "greedy": ("rejected", None)})
    assert (first.value("strict", "recall"), first.value("greedy", "precision")) == (2 / 3, 0.75)
    saved = next(project.path.glob("first/**/strict/predictions.*"))
    assert hashlib.sha256(saved.read_bytes()).hexdigest() in (project.path / "first/report.json").read_text()

    switch_off()
    again = project.run("--eval-replay=first")
    assert (again.code, standings(again)) == (0, standings(first))
    assert again.value("strict", "recall") == 2 / 3

    saved.write_text('["ada@north.example"]')
    altered = project.run("--eval-replay=first")
    assert (altered.code, altered.statuses["strict"]) == (1, "invalid")
    assert "changed since it was hashed" in said_of(altered, "strict")

    project.write("pages.txt", "other input")
    assert "other input data" in said_of(project.run("--eval-replay=first"), "greedy")


def test_a_report_folder_can_be_replayed_in_place(project):
    copy_example(project, "evaluator")
    switch_off = switch_for(project, "extract.py")
    first = project.run()
    switch_off()
    assert standings(project.run("--eval-replay=evalcontract-report")) == standings(first)


def test_what_fails_validation_is_never_scored(project):
    copy_example(project, "evaluator")
    edit(project, "pages.txt", "grace@south", "ada@north")
    edit(project, "score.py", "right = ", "Path('scored').touch()\nright = ")
    run = project.run()
    assert (run.code, run.statuses["strict"]) == (1, "invalid")
    assert_only_logged(run, "strict", "need a list of distinct addresses")
    assert not (project.path / "scored").exists()


@pytest.mark.parametrize(
    ("line", "cause", "message"),
    [
        ("sys.exit('no answer key')", "exited with 1", "no answer key"),
        ("print('Loading...')", "invalid JSON", "invalid JSON"),
    ],
)
def test_a_broken_evaluator_gives_no_value(project, line, cause, message):
    copy_example(project, "evaluator")
    edit(project, "score.py", "right = ", f"{line}\nright = ")
    run = project.run()
    assert (run.code, run.value("strict", "recall"), run.contract["winner"]) == (1, None, None)
    assert message in run.text
    assert cause in said_of(run, "strict")


def reported(project, files, *constraints, **keys):
    for name, content in files.items():
        project.write(f"{name}.json", content)
    (project.path / "input.txt").write_text(PUBLIC)
    rules = {"constraints": [{"component": "edge_f1", **constraint} for constraint in constraints]}
    task = {
        "metric": {"id": "edge_f1", "direction": "higher"},
        "data": {"public": "input.txt"},
        "evaluation": rules,
        "candidates": {name: {"metrics": f"{name}.json"} for name in files},
    }
    project.write("task.yaml", json.dumps(task | keys | ({"baseline": "main"} if "main" in files else {}), indent=1))
    return project.run("task.yaml")


@pytest.mark.parametrize(("op", "threshold"), [(">=", -1), ("<=", 1), ("<=", "baseline")])
def test_a_missing_value_meets_no_limit(project, op, threshold):
    values = {"nan": "NaN", "high": "Infinity", "low": "-Infinity", "none": "null", "main": "0.5"}
    files = {name: f'{{"edge_f1": {value}}}' for name, value in values.items()} | {"absent": '{"other": 1}'}
    run = reported(
        project, files, {"op": op, "threshold": threshold}, assume={"direction_is_meant:edge_f1": "A ceiling."}
    )
    assert run.code == 1
    assert standings(run) == dict.fromkeys(files, ("unscoreable", None)) | {"main": ("eligible", 1)}


def test_synthworlds_null_near_miss_and_other_input(project):
    files = {
        "empty": synthworld(None),
        "over": synthworld(0.7499999999999999),
        "stray": synthworld(artifact_checksums=[["public", "a" * 64]]),
    }
    run = reported(project, files, {"op": ">=", "threshold": 0.75})
    assert [run.statuses[name] for name in files] == ["unscoreable", "rejected", "invalid"]
    assert (run.value("empty", "edge_f1"), run.candidate("empty")["values"]["edge_f1"]["support"]) == (None, 3)
    assert "null" in said_of(run, "empty")
    assert "0.7499999999999999" in said_of(run, "over")
    assert "ulp" in said_of(run, "over")
    assert "checksum" in said_of(run, "stray")
    for detail in ('"false_edge"', '"seed": 7', '"scoring_version": "0.1.0"', "b" * 64):
        assert detail in json.dumps(run.candidate("over"))
    run = reported(project, {"over": files["over"]}, {"op": ">=", "threshold": 0.75, "tolerance": {"ulp": 1}})
    assert (run.code, run.contract["winner"]) == (0, "over")


@pytest.fixture
def server(project, monkeypatch):
    with JudgeServer() as server:
        copy_example(project, "judges", "how-to/judge-answers.md")
        edit(project, "task.yaml", "http://127.0.0.1:8080/v1", server.url)
        monkeypatch.setenv("JUDGE_API_KEY", KEY)
        yield server


def test_the_judged_example_and_its_rerun(project, server):
    run = project.run()
    assert (run.code, standings(run)) == (0, {"careful": ("eligible", 1), "hasty": ("rejected", None)})
    assert (run.value("careful", "correctness"), run.value("hasty", "correctness")) == (1.0, 0.25)
    assert "Scripted." in (run.folder / "changes/index.html").read_text()
    assert "Scripted." not in json.dumps(run.report)
    assert '"input_tokens": 40' in json.dumps(run.candidate("careful"))
    assert "self-review" not in run.text
    row = next(request.row for request in server.requests if request.row["response"] == "Saturn.")
    assert (row["input"]["question"], row["reference"]) == ("Which planet is the largest?", "Jupiter")
    assert (standings(project.run()), len(server.requests)) == (standings(run), 8)


def test_judged_rows_are_paired_with_the_baselines(project, server):
    edit(project, "task.yaml", "threshold: 0.7", "threshold: baseline, confidence: 0.99")
    edit(project, "task.yaml", "gate: [careful]", "baseline: hasty")
    run = project.run()
    (comparison,) = [check["comparison"] for check in run.candidate("careful")["checks"] if check["comparison"]]
    assert (run.statuses["careful"], comparison["difference"], comparison["support"]) == ("inconclusive", 0.75, 4)


def test_self_review_is_labelled(project, server):
    edit(project, "task.yaml", "large-model", "local-judge")
    run = project.run()
    assert "self-review" in run.text
    assert "self-review" in json.dumps(run.candidate("careful"))
    assert "self-review" not in json.dumps(run.candidate("hasty"))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda request: said({}), "invalid reply"),
        (lambda request: scored(request, 85), "`accuracy` is 85"),
        (lambda request: scored(request, 5, finish_reason="length"), "cut off"),
    ],
    ids=["empty", "out of range", "cut off"],
)
def test_one_bad_reply_leaves_the_value_missing(project, server, answer, message):
    server.script = lambda request: answer(request) if request.row["reference"] == "six" else by_reference(request)
    run = project.run()
    assert (run.code, run.statuses["careful"], run.value("careful", "correctness")) == (1, "unscoreable", None)
    assert "1 of 4 rows" in run.text
    assert message in run.text


def test_a_key_reaches_no_output_report_or_cache(project, server):
    server.script = lambda request: failed(500, KEY) if request.row["response"] == "Eight." else scored(request, 5, KEY)
    run = project.run("--junitxml=junit.xml", "--log-level=DEBUG", "--showlocals", "-rA")
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "HTTP 500" in said_of(run, "hasty")
    assert KEY not in run.text + everything_written(project)


def test_an_unset_key_fails_without_a_call(project, server, monkeypatch):
    monkeypatch.delenv("JUDGE_API_KEY")
    run = project.run()
    assert (run.code, server.requests) == (1, [])
    assert "JUDGE_API_KEY, which is not set" in run.text


COPYING = """
metric: {id: score, direction: higher}
data: {public: data.csv}
evaluator: {command: [python, score.py, "{predictions}"]}
candidates:
  pr: {command: [cp, "{input}", "{output}"]}
"""


@pytest.fixture
def copying(project):
    project.write("task.yaml", COPYING)
    project.write("score.py", """print('{"score": 1}')""")
    for name in ("data.csv", "data.dat"):
        project.write(name, DATA)
    return project


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("data.csv, private: [hints]", "there is no column `hints`; did you mean `hint`?"),
        ("data.csv, label: anwser", "there is no column `anwser`; did you mean `answer`?"),
        ("data.dat, label: answer", "`answer` cannot be kept from the system"),
    ],
)
def test_a_column_that_cannot_be_hidden_stops_the_system(copying, data, message):
    edit(copying, "task.yaml", "data.csv", data)
    run = copying.run()
    assert (run.code, message in run.text) == (1, True)
    assert not list(copying.path.glob("evalcontract-report/**/predictions.*"))


def test_private_arguments_are_not_passed_on(copying):
    edit(copying, "task.yaml", "data.csv", "data.csv, private: [runtime_kwargs]")
    edit(copying, "task.yaml", "pr: {", "pr: {row_kwargs: [say], ")
    assert "`row_kwargs` would pass on `runtime_kwargs`, which is `private`" in copying.run().text


def test_an_evaluator_may_not_change_the_predictions(copying):
    edit(copying, "task.yaml", "evaluator: {", 'evaluator: {validate: [cp, score.py, "{predictions}"], ')
    run = copying.run()
    assert (run.code, "`evaluator.validate` changed the predictions after they were hashed" in run.text) == (1, True)
    edit(copying, "task.yaml", '[cp, score.py, "{predictions}"]', '["true"]')
    assert 'has a `validate` without "{predictions}"' in copying.run().text


def test_a_replay_says_so_and_never_revives_an_earlier_runs_predictions(project):
    script = "predict = lambda rows, checkpoint: [checkpoint and 'LABEL-1'] * 2"
    contract(project, '{predict: "system.py:predict", checkpoint: w.bin}', script)
    project.write("w.bin", "weights")
    assert project.run(report="first").code == 0
    assert "replayed from saved predictions" in project.run("--eval-replay=first").text
    (project.path / "w.bin").unlink()
    assert project.run(report="first").code == 1
    run = project.run("--eval-replay=first")
    assert (run.code, "w.bin does not exist" in run.text) == (1, True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[cp,", f"[cp, --api-key, {KEY},"),
        ("candidates:", f"pass_env: [NAME={KEY}]\ncandidates:"),
        (
            "higher}",
            "higher, judge: {rubric: {id: r, version: v1}, panel: [{model: m, base_url: 'http://u:"
            + KEY
            + "@127.0.0.1'}]}}",
        ),
    ],
    ids=["argument", "variable", "address"],
)
def test_a_key_typed_into_the_contract_reaches_no_report(copying, old, new):
    edit(copying, "task.yaml", old, new)
    run = copying.run()
    (copying.path / "task.yaml").unlink()
    assert run.code in (1, 2)
    assert KEY not in run.text + everything_written(copying)
