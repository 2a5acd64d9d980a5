"""`evalcontract trend`, on the reports of real runs."""

import json
import re
import shutil

import pytest

from pytest_evalcontract.cli import main

from support import ROOT

TASK = """
metric: {id: accuracy}
secondary_metrics: [{id: errors, direction: lower, function: "scoring.py:errors"}]
data: {path: data.csv, label: label}
candidates: {model: {predictions: model.csv}}
evaluation: {constraints: [{component: accuracy, op: ">=", threshold: 0.5}]}
"""


def predict(project, wrong):
    project.csv("model.csv", prediction=[1] * wrong + [0] * (5 - wrong) + [1] * 5)


def record(project, *args):
    """Runs the contract, and saves its report as that of the next day."""
    report = project.run(*args).report
    day = len(list(project.path.glob("saved/*"))) + 1
    report["provenance"]["created"] = f"2030-01-{day:02}T00:00:00+00:00"
    return project.write(f"saved/{99 - day}/report.json", json.dumps(report))


def edit(project, name, old, new):
    text = (project.path / name).read_text()
    assert old in text
    project.write(name, text.replace(old, new, 1))


@pytest.fixture
def trend(capsys):
    def run(*args, code=0):
        capsys.readouterr()
        assert main(["trend", *(args or ["saved"])]) == code
        return re.sub(" +", " ", "".join(capsys.readouterr()))

    return run


@pytest.fixture
def recorded(project):
    project.write("task.yaml", TASK)
    project.write("weights.py", "COST = 1")
    project.write("scoring.py", "import weights\ndef errors(truth, said): return weights.COST * (truth != said).sum()")
    project.csv("data.csv", label=[0] * 5 + [1] * 5, other=[0, 1] * 5)
    predict(project, wrong=1)
    record(project)
    predict(project, wrong=2)
    return project


def test_losses_follow_each_direction_and_each_run_counts_once(recorded, trend):
    edit(recorded, "task.yaml", "threshold: 0.5", "threshold: 0.85")
    (recorded.path / "data.csv").rename(recorded.path / "renamed.csv")
    edit(recorded, "task.yaml", "data.csv", "renamed.csv")
    second = record(recorded)
    predict(recorded, wrong=0)
    record(recorded)
    text = trend("saved", str(second))
    assert "failed 0.8 (-0.1) 2 (+1)\n" in text
    assert "accuracy +0.1, from 0.9 at run 1 to 1 at run 3" in text
    assert text.partition("steps that lost most:\n")[2].splitlines()[:-1] == [
        " accuracy -0.1, from 0.9 at run 1 to 0.8 at run 2",
        " errors +1, from 1 at run 1 to 2 at run 2",
    ]
    assert re.search(r"test set renamed.csv \(\w{8}\): used in 3 runs, of which 1 did not pass", text)


@pytest.mark.parametrize(
    ("change", "row"),
    [
        (("data.csv", "0,0", "1,0"), "0.9 (new) 1 (new) the data changed"),
        (("task.yaml", "label: label", "label: other"), "0.6 (new) 4 (new) the data changed"),
        (("weights.py", "1", "10"), "0.8 (-0.1) 20 (new) the definition of errors changed"),
        (("task.yaml", "id: accuracy", "id: accuracy, by: other"), "0.8 (new) 2 (+1) the definition of accuracy"),
    ],
)
def test_values_are_not_joined_across_a_change(recorded, trend, change, row):
    edit(recorded, *change)
    record(recorded)
    assert row in trend()


def test_a_change_in_a_run_without_values_is_still_marked(recorded, trend):
    edit(recorded, "data.csv", "0,0", "1,0")
    (recorded.path / "model.csv").unlink()
    record(recorded)
    predict(recorded, wrong=1)
    record(recorded)
    text = trend()
    assert "failed - -\n" in text
    assert "run 3: the data changed" in text


def test_a_hooks_metric_is_defined_by_its_module(recorded, trend):
    edit(recorded, "task.yaml", ', function: "scoring.py:errors"', "")
    for cost in (1, 10):
        hook = f"def pytest_evalcontract_metrics(): return {{'errors': lambda truth, said: {cost}}}"
        recorded.write("conftest.py", hook)
        record(recorded)
    assert "run 3: the definition of errors changed" in trend()


def test_an_evaluators_script_is_part_of_the_definition(project, trend):
    project.csv("data.csv", label=[0, 1])
    project.csv("model.csv", prediction=[0, 1])
    project.write(
        "task.yaml",
        """
        metric: {id: quality, direction: higher}
        data: {path: data.csv}
        evaluator: {command: [sh, score.sh, "{predictions}"]}
        candidates: {model: {predictions: model.csv}}
        """,
    )
    for value in (3, 3, 30):
        project.write("score.sh", f"echo '{json.dumps({'quality': value})}'")
        record(project)
    text = trend()
    assert "passed 3 (0" in text
    assert "30 (new) the definition of quality changed" in text


@pytest.mark.parametrize(
    ("scope", "code_step", "benchmark_step"),
    [("scope: [cost.txt]", "4 (-1)\n", "8 (new) the definition of ms"), ("", "4 (-1?) ? without `scope`", "8 (+4?)")],
)
def test_an_experiments_scope_tells_the_code_from_the_benchmark(project, trend, scope, code_step, benchmark_step):
    project.write(
        "validation.yaml",
        f"""
        checks: [{{id: bench, description: Time it, command: [./bench.sh], cwd: ., timeoutMs: 60000}}]
        objective: {{check: bench, metric: ms, direction: lower}}
        thresholds: {{minimum: 1.2x}}
        candidates: {{old: {{git: HEAD}}, new: {{}}}}
        baseline: old
        {scope}
        """,
    )
    for cost, factor in (5, 1), (4, 1), (4, 2):
        project.write("cost.txt", str(cost))
        script = f"""#!/bin/sh\nprintf '{{"ms": %s}}' $(($(cat cost.txt) * {factor}))"""
        project.write("bench.sh", script).chmod(0o755)
        project.commit()
        record(project)
    text = trend()
    assert code_step in text
    assert benchmark_step in text


def test_finished_values_are_joined_with_a_doubt(project, trend):
    project.write("task.yaml", "metric: {id: accuracy}\ncandidates: {model: {metrics: values.json}}")
    for value in (0.9, 0.8):
        project.write("values.json", json.dumps({"accuracy": value}))
        record(project)
    text = trend()
    assert "0.8 (-0.1?) ? no data file was read" in text
    assert "its uses cannot be counted" in text


def test_timings_from_another_machine_are_not_joined(recorded, trend):
    paths = [next(recorded.path.glob("saved/*/report.json")), record(recorded)]
    for path, cpu in zip(paths, ("fast", "slow"), strict=True):
        report = json.loads(path.read_text())
        report["contracts"][0]["rules"]["components"][1]["timed"] = True
        report["provenance"]["hardware"]["cpu"] = cpu
        path.write_text(json.dumps(report))
    assert "0.8 (-0.1) 2 (new) the machine or its clock changed" in trend()


def test_released_reports_are_read_with_caution_and_still_merge(project, trend):
    shutil.copytree(ROOT / "tests/stored", project.path, dirs_exist_ok=True)
    assert "passed 0.75\n no report names a test set" in trend("v1")
    new = record(project, "task.yaml")
    text = trend("v1", "saved")
    assert "0.75 (0?) ? an older report does not say what its data and metrics are" in text
    assert "used in 2 runs" in text

    assert main(["merge", "v1", str(new), "--output=both"]) == 1  # the stored experiment failed
    assert "task.yaml: 1 run\n" in trend("v1", "saved", "both")
    assert "test set data.csv" in trend("both")

    shutil.rmtree(project.path / "saved")
    project.write("data.csv", (project.path / "data.csv").read_text() + "\n")
    record(project, "task.yaml")
    assert "0.75 (new) the data changed" in trend("v1", "saved")


def test_users_text_stays_text(recorded, trend):
    edit(recorded, "task.yaml", "{model:", '{"<script>":')
    path = record(recorded)
    path.write_text(path.read_text().replace("<script>", "<script>\\u001b"))
    assert "<script>\\x1b:" in trend("saved", "--eval-html=trend.html")
    page = (recorded.path / "trend.html").read_text()
    assert ("<script>" in page, "&lt;script&gt;\\x1b" in page, page.count("<svg")) == (False, True, 4)


def test_bad_input_is_refused(project, trend):
    shutil.copytree(ROOT / "tests/stored/v1", project.path / "v1")
    project.write("empty/notes.txt", "")
    project.write("cut/report.json", '{"schema": ')
    assert "absent does not exist" in trend("absent", code=2)
    assert "no report.json in empty" in trend("v1", "empty", code=2)
    assert "cut/report.json is truncated" in trend("v1", "cut", code=2)
    assert "would replace v1/report.json" in trend("v1", "--eval-html=v1/report.json", code=2)


def test_a_replay_gives_no_value_and_another_contracts_failure_is_not_counted(project, trend):
    project.csv("data.csv", x=[0, 1], label=[0, 1])
    project.write("model.py", "def predict(rows): return rows['x']")
    contract = "metric: {id: accuracy}\ndata: {path: data.csv, label: label}\n"
    project.write("task.yaml", contract + 'candidates: {model: {predict: "model.py:predict"}}')
    project.csv("other/data.csv", label=[1, 0])
    project.write("other/task.yaml", contract + "candidates: {model: {predictions: gone.csv}}")
    record(project)
    shutil.copytree(project.path / "evalcontract-report", project.path / "first")
    record(project, "--eval-replay=first")
    said = trend().partition("\ntask.yaml")[2]
    assert re.findall(r"run (\d) .*passed 1", said) == ["1"]
    assert "used in 2 runs" in said
    assert not re.search("[1-9] did not pass", said)


def test_commits_that_git_does_not_know_are_ordered_by_time_and_that_is_said(recorded, trend):
    shutil.rmtree(recorded.path / "saved")
    paths = []
    for _ in range(3):
        recorded.commit()
        paths.append(record(recorded))
    first, second, third = (json.loads(path.read_text())["provenance"]["git_commit"] for path in paths)
    paths[1].write_text(paths[1].read_text().replace("2030-01-02", "2030-01-09"))
    assert re.findall(r"(\w{8})\+? 2030", trend()) == [first[:8], second[:8], third[:8]]
    assert "git does not know" not in trend()
    paths[1].write_text(paths[1].read_text().replace(second, "f" * 40))
    assert re.findall(r"(\w{8})\+? 2030", trend()) == [first[:8], third[:8], "ffffffff"]
    assert "git does not know 1 commit here, so a late run may be out of order" in trend()
