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
STALE = "changed after main.json did"


def read(folder, **fields):
    (folder / "m.json").write_text(json.dumps({"accuracy": 0.9} | fields))
    return read_scores(folder / "m.json")


def test_numbers_beside_an_error_status_are_invalid(project):
    project.write("task.yaml", "metric: {id: accuracy}\ncandidates: {pr: {metrics: m.json}}")
    project.write("m.json", '{"status": "error", "accuracy": 1.0}')
    run = project.run()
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
def test_a_finished_run_is_read_without_a_warning(tmp_path, error):
    found = read(tmp_path, error=error, status="Completed", state="CA", success=0.0, exit_code=0, errors=3)
    assert (found.get("accuracy").value, found.warnings) == (0.9, [])


def test_an_unknown_status_gets_a_warning(tmp_path):
    assert "is no word for a finished run" in read(tmp_path, status="OOM").warnings[0]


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
    run = project.run()
    assert run.code == 1
    assert message in run.text


def test_flat_files_of_other_sizes_get_a_warning(project):
    project.write("task.yaml", TWO_FILES)
    project.write("main.json", '{"edge_f1": 0.8, "eval_samples": 872}')
    project.write("pr.json", '{"edge_f1": 0.9, "eval_samples": 10}')
    run = project.run()
    assert run.code == 0
    assert "`eval_samples` is 10, and the baseline's is 872" in run.text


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
    assert STALE not in committed.run().text
    relabel(committed)
    assert f"main: data.csv {STALE}" in committed.run().text
    committed.commit()
    run = committed.run()
    assert run.code == 0
    assert STALE in run.text
    committed.write("main.json", '{"accuracy": 0.75}')
    assert STALE not in committed.run().text


def test_a_baseline_from_git_meets_todays_data(committed):
    committed.git("checkout", "-qb", "pr")
    committed.write("task.yaml", CONTRACT.replace("main.json", "main.json, git: main"))
    relabel(committed)
    committed.write("main.json", '{"accuracy": 0.75}')
    committed.commit()
    assert STALE in committed.run().text


def test_data_that_was_restored_or_only_moved_has_not_changed(committed):
    relabel(committed)
    committed.commit()
    committed.git("revert", "--no-edit", "HEAD")
    assert STALE not in committed.run().text
    committed.git("mv", "data.csv", "truth.csv")
    committed.write("task.yaml", CONTRACT.replace("data.csv", "truth.csv"))
    committed.commit()
    run = committed.run()
    assert run.code == 0
    assert STALE not in run.text
