"""Files of finished values that are of a failed run, of older data, or of other samples than the baseline's."""

import json

import pytest

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.importers.files import read_scores

from support.synthworld_report import synthworld

CONTRACT = """
    metric: {id: accuracy}
    data: {path: data.csv, id: id, label: label}
    evaluation: {constraints: [{component: accuracy, op: ">=", threshold: baseline}]}
    candidates: {main: {metrics: main.json}, pr: {predictions: pr.csv}}
    baseline: main
"""
TWO_FILES = """
    metric: {id: edge_f1, direction: higher}
    evaluation: {constraints: [{component: edge_f1, op: ">=", threshold: baseline}]}
    candidates: {main: {metrics: main.json}, pr: {metrics: pr.json}}
    baseline: main
"""
ONE_FILE = """\
metric: {id: accuracy}
evaluation: {constraints: [{component: accuracy, op: ">=", threshold: 0.9}]}
candidates: {pr: {metrics: m.json}}
"""
STALE = "changed after main.json did"


def read(folder, **fields):
    (folder / "m.json").write_text(json.dumps({"accuracy": 0.9} | fields))
    return read_scores(folder / "m.json")


def test_numbers_beside_an_error_status_are_invalid(project):
    project.write("task.yaml", "metric: {id: accuracy}\ncandidates: {pr: {metrics: m.json}}")
    project.write("m.json", '{"status": "error", "accuracy": 1.0}')
    run = project.evaluate()
    assert (run.code, run.statuses) == (1, {"pr": "invalid"})
    assert "m.json: its `status` is `error`, so its numbers are not those of a finished run" in run.text


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"Status": "FAILED: key sk-123"}, "its `Status` is `failed`"),
        ({"state": "Timed out"}, "its `state` is `timed_out`"),
        ({"status": "running", "metrics": {"accuracy": 0.9}}, "its `status` is `running`"),
        ({"success": False}, "its `success` is false"),
        ({"exit_code": 137}, "its `exit_code` is 137"),
        ({"error": "refused sk-123"}, "a failure under `error`"),
        ({"error": {"message": "refused sk-123"}}, "a failure under `error`"),
    ],
)
def test_other_ways_to_say_that_a_run_failed(tmp_path, fields, message):
    with pytest.raises(EvidenceError, match=message) as error:
        read(tmp_path, **fields)
    assert "sk-123" not in str(error.value)


@pytest.mark.parametrize("error", [0.1, "3%", "", "None", None, False, {"mean": 0.1}])
def test_a_finished_run_is_read_without_a_remark(tmp_path, error):
    found = read(tmp_path, error=error, status="Completed", state=0.93, success=0.0, exit_code=0, errors=3)
    assert (found.get("accuracy").value, found.remarks) == (0.9, [])


def test_only_a_word_for_success_is_eligible(project):
    files = {
        "eligible": [{}, {"status": "success"}, {"Status": "COMPLETED"}, {"state": "finished"}, {"n_samples": 5}],
        "blocked": [
            *({"status": word} for word in ("OOM", "diverged", "NODE_FAIL", "DeadlineExceeded", "skipped", "", 137)),
            {"state": "preempted"},
            {"n_samples": 0},
        ],
    }
    for kind, contents in files.items():
        for number, fields in enumerate(contents):
            project.write(f"{kind}-{number}.json", json.dumps({"accuracy": 0.95} | fields))
    project.write("task.yaml", ONE_FILE.replace("m.json", '"*.json"'))
    run = project.evaluate()
    eligible = [name for name, status in run.statuses.items() if status == "eligible"]
    assert eligible == [f"pr-eligible-{number}" for number in range(5)]
    assert "is `oom`, which is no word for success; run the job again" in run.text


def test_an_assumption_lifts_one_status_and_no_other(project):
    project.write("task.yaml", ONE_FILE + "assume: {status_means_success:ca: It is the region.}")
    project.write("m.json", '{"accuracy": 0.95, "state": "CA"}')
    assert project.evaluate().code == 0
    project.write("m.json", '{"accuracy": 0.95, "state": "CA", "status": "OOM"}')
    assert project.evaluate().code == 1


def test_a_status_in_one_part_of_the_file_is_about_that_part(tmp_path):
    found = read(tmp_path, first={"f1": 0.5, "status": "ok"}, second={"f1": 0.9, "status": "OOM"})
    assert [len(found.get(key).remarks) for key in ("accuracy", "first/f1", "second/f1")] == [0, 0, 1]


LOG = "epoch,step,test_acc,train_loss,val_acc\n0,6,,0.6,\n0,6,,,0.9\n1,13,,,0.5\n2,14,0.75,,\n"


@pytest.mark.parametrize(
    ("name", "content", "key", "value"),
    [
        ("metrics.csv", LOG, "test_acc", 0.75),
        ("metrics.csv", LOG, "test_acc/last", 0.75),
        ("metrics.csv", LOG, "val_acc/last", 0.5),
        ("metrics.csv", LOG + "3,20,,,nan\n", "val_acc/last", None),
        ("metrics.csv", "model;acc\r\nsmall;0,75\r\n", "acc", 0.75),
        ("test.json", '[{"test_acc": 0.75}]', "test_acc", 0.75),
        ("test.json", '[{"acc/dataloader_idx_0": 0.5}, {"acc/dataloader_idx_1": 1}]', "acc/dataloader_idx_1", 1),
    ],
)
def test_a_log_or_a_list_of_records(project, name, content, key, value):
    assert read_scores(project.write(name, content)).get(key).value == value


@pytest.mark.parametrize(
    ("name", "content"),
    [("m.csv", LOG), ("m.json", '[{"val_acc": 1}, {"val_acc": 1}]'), ("m.json", '[{"val_acc": 1}, {"val_acc": null}]')],
)
def test_of_several_values_none_is_taken_unasked(project, name, content):
    found = read_scores(project.write(name, content)).get("val_acc")
    assert found.value is None
    assert "not one value but 2; set `key: val_acc/last`" in found.note


def test_a_log_that_ends_in_a_failure_is_invalid(project):
    with pytest.raises(EvidenceError, match="its `status` is `failed`"):
        read_scores(project.write("m.csv", "acc,status\n0.9,ok\n,failed\n"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 8}, "`seed` is 8, and the baseline's is 7"),
        ({"scoring_version": "0.2.0"}, "`scoring_version` is 0.2.0, and the baseline's is 0.1.0"),
        ({"artifact_checksums": [["public", "0" * 64]]}, "the checksum `public` differs"),
    ],
)
def test_synthworld_reports_of_other_worlds_do_not_compare(project, changes, message):
    project.write("task.yaml", TWO_FILES)
    project.write("main.json", synthworld())
    project.write("pr.json", synthworld(**changes))
    run = project.evaluate()
    assert run.code == 1
    assert message in run.text


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ({"n_samples": 3}, {"n_samples": 10_000}, "the number of samples is 3, and the baseline's is 10000"),
        ({"num_samples": 3}, {"eval_samples": 872, "predict_samples": 3}, "is 3, and the baseline's is 872"),
        ({"n_samples": 3}, {"n_samples": 872, "test_samples": 3}, "is 3, and the baseline's is 3 or 872"),
        ({"n_samples": 872.0}, {"num_samples": 872}, None),
        ({"n_samples": 3}, {}, None),
        ({"eval_samples": 872, "predict_samples": 3}, {"eval_samples": 872, "predict_samples": 1821}, None),
    ],
)
def test_flat_files_of_other_sizes_are_a_doubt(project, ours, theirs, message):
    project.write("task.yaml", TWO_FILES.replace("direction:", "key: eval_f1, direction:"))
    project.write("main.json", json.dumps({"eval_f1": 0.8} | theirs))
    project.write("pr.json", json.dumps({"eval_f1": 0.9} | ours))
    run = project.evaluate()
    assert run.code == bool(message)
    assert (message or "passed") in run.text


@pytest.fixture
def committed(project):
    project.write("task.yaml", CONTRACT)
    project.write("main.json", '{"accuracy": 0.5}')
    project.csv("data.csv", id=range(4), label=[0, 1, 0, 1])
    project.csv("pr.csv", id=range(4), prediction=[0, 1, 0, 1])
    project.commit()
    return project


def relabel(project):
    project.csv("data.csv", id=range(4), label=[0, 1, 1, 1])


def test_a_label_that_changed_after_the_baselines_file(committed):
    assert STALE not in committed.evaluate().text
    relabel(committed)
    assert f"main: evidence is in doubt: data.csv {STALE}" in committed.evaluate().text
    committed.commit()
    run = committed.evaluate()
    assert run.code == 1
    assert STALE in run.text
    committed.write("main.json", '{"accuracy": 0.75}')
    assert STALE not in committed.evaluate().text


def test_a_baseline_from_git_meets_todays_data(committed):
    committed.git("checkout", "-qb", "pr")
    committed.write("task.yaml", CONTRACT.replace("main.json", "main.json, git: main"))
    relabel(committed)
    committed.write("main.json", '{"accuracy": 0.75}')
    committed.commit()
    assert STALE in committed.evaluate().text


def test_data_that_was_restored_or_only_moved_has_not_changed(committed):
    relabel(committed)
    committed.commit()
    committed.git("revert", "--no-edit", "HEAD")
    assert STALE not in committed.evaluate().text
    committed.git("mv", "data.csv", "truth.csv")
    committed.write("task.yaml", CONTRACT.replace("data.csv", "truth.csv"))
    committed.commit()
    run = committed.evaluate()
    assert run.code == 0
    assert STALE not in run.text
