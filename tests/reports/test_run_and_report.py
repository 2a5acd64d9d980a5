"""The report is this run's, agrees with its exit code, and says what a reader needs."""

import re
from xml.etree import ElementTree

import pytest

from pytest_evalcontract.cli import main
from pytest_evalcontract.report.places import locked

from support import timed_project

RULE = '{{component: accuracy, op: ">=", threshold: {}}}'


def write(project, *rules, folder=".", candidates="pr: {metrics: pr.json}", more=""):
    project.write(f"{folder}/pr.json", '{"accuracy": 0.891}')
    project.write(f"{folder}/main.json", '{"accuracy": 0.9}')
    constraints = "".join(f"    - {RULE.format(rule)}\n" for rule in rules)
    project.write(
        f"{folder}/task.yaml",
        f"metric: {{id: accuracy}}\nevaluation:\n  constraints:\n{constraints}candidates: {{{candidates}}}\n{more}",
    )


def test_a_folder_that_another_run_holds_is_left_alone(project, capsys):
    write(project, 0.5)
    first = project.run()
    with locked(first.folder):
        second = project.run()
        assert (second.code, second.report) == (pytest.ExitCode.USAGE_ERROR, first.report)
        assert "another run is writing its report to" in second.text
        assert project.run("--collect-only").code == 0
        assert project.run(report="other").code == 0
        assert main(["merge", "other", f"--output={first.folder}"]) == 2
        assert "another run is writing its report to" in capsys.readouterr().err
    assert project.run().code == 0


@pytest.mark.parametrize("ending", ["raise OSError('no server')", "sys.exit(3)", "pytest.exit('enough', 0)"])
@pytest.mark.parametrize("threshold", [0.5, 0.95])
def test_a_report_hook_that_raises_fails_everything_alike(project, ending, threshold):
    write(project, threshold)
    project.write("conftest.py", f"import sys, pytest\ndef pytest_evalcontract_report(): {ending}")
    run = project.run("--junitxml=junit.xml")
    assert (run.code, run.report["status"], run.value("pr", "accuracy")) == (1, "failed", 0.891)
    assert re.search(r"evalcontract: error: a pytest_evalcontract_report hook raised .* \(conftest.py:2\)", run.text)
    assert ("hook raised" if threshold == 0.5 else "does not hold") in run.contract["reasons"][0]
    assert (run.folder / "report.md").read_text().startswith("# Evaluation contracts: failed")
    assert any("hook raised" in node.text for node in ElementTree.parse("junit.xml").iter("failure"))
    assert main(["merge", str(run.folder), "--output=all"]) == 1


def test_another_clock_is_named(project, capsys):
    timed_project.write(project, pr={})
    run = project.run(*timed_project.CLOCK, "--eval-html=page.html")
    assert run.report["provenance"]["clock"] == "fake.now"
    assert "clock: fake.now, and not the default" in run.text
    assert "clock fake.now" in (run.folder / "report.md").read_text()
    assert "fake.now" in (project.path / "page.html").read_text()
    capsys.readouterr()
    main(["merge", str(run.folder), "--output=all"])
    assert "clock: fake.now" in capsys.readouterr().out
    assert project.run("--benchmark-timer=time.perf_counter", "-k", "evidence").report["provenance"]["clock"] is None


def test_a_rule_that_holds_shows_what_it_has_to_spare(project):
    both = "pr: {metrics: pr.json}, main: {metrics: main.json}"
    write(project, "baseline, tolerance: {absolute: 0.01}", candidates=both, more="baseline: main")
    assert "0.891 beside 0.9, with 0.001 to spare\n" in project.run().text


def test_github_gets_ten_annotations_that_cover_each_contract_and_line(project, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.path))
    many = ", ".join(f"c{number}: {{metrics: pr.json}}" for number in range(12))
    write(project, 0.95, 0.96, folder="a", candidates=many)
    write(project, 0.95, folder="z")
    lines = [line for line in project.run().text.splitlines() if line.startswith("::error")]
    places = [re.match(r"::error file=(.*?),line=(\d+)", line).groups() for line in lines]
    assert len(places) == 10
    assert places[:3] == [("a/task.yaml", "4"), ("z/task.yaml", "4"), ("a/task.yaml", "5")]
    assert lines[-1].endswith("%0A15 more failures are in the report.")


def test_windows_is_refused_in_one_line(project, monkeypatch):
    write(project, 0.5)
    monkeypatch.setattr("platform.system", lambda: "Windows")
    run = project.run()
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert run.text.strip() == "ERROR: --eval-contract does not support Windows; run it under WSL, Linux or macOS"
