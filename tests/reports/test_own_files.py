"""Only a file that we wrote is ever replaced or removed."""

import json
import sys

import pytest

from pytest_evalcontract.cli import main

OWN_PAGE = "<!doctype html>\n<title>Evaluation contracts: my notes</title><p>Written by hand.</p>"


@pytest.fixture
def project(project):
    project.write("pr.json", '{"accuracy": 0.9}')
    write_task(project, {"metrics": "pr.json"})
    return project


def write_task(project, entry, **keys):
    rule = {"component": "accuracy", "op": ">=", "threshold": 0.5}
    task = {"metric": {"id": "accuracy"}, "evaluation": {"constraints": [rule]}, "candidates": {"pr": entry}}
    project.write("task.yaml", json.dumps(task | keys))


@pytest.mark.parametrize("more", [[], ["--mistyped"]])
def test_a_users_page_outlives_a_run_and_a_usage_error(project, more):
    page = project.write("index.html", OWN_PAGE)
    run = project.run("--eval-html=index.html", *more)
    assert (run.code, page.read_text()) == (pytest.ExitCode.USAGE_ERROR, OWN_PAGE)
    assert ("--mistyped" if more else "index.html, which is not one of our reports") in run.text


def test_merge_and_trend_replace_our_page_and_no_other_file(project, capsys):
    assert project.evaluate("--eval-html=ours.html", report="job").code == 0
    project.write("index.html", OWN_PAGE)
    for command in ["merge", "job", "--output=all"], ["trend", "job"]:
        for name in "index.html", "job/report.json", "job/report.md":
            before = (project.path / name).read_text()
            assert main([*command, f"--eval-html={name}"]) == 2
            assert "which is not one of our" in capsys.readouterr().err
            assert (project.path / name).read_text() == before
        assert main([*command, "--eval-html=ours.html"]) == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("report.md", "How to read an evalcontract.report/v1 file"),
        ("report.md", "# Evaluation contracts: what we learned\n"),
        ("report.json", '{"accepts": "evalcontract.report/v1"}'),
        ("report.json", OWN_PAGE),
    ],
)
def test_a_file_that_only_resembles_a_report_stays(project, name, content):
    own = project.write(f"docs/{name}", content)
    result = project.pytester.runpytest_inprocess("--eval-contract", "--eval-report=docs")
    assert (result.ret, own.read_text()) == (pytest.ExitCode.USAGE_ERROR, content)
    result.stderr.fnmatch_lines([f"*{name}, which is not one of our reports*"])


def test_a_link_stays_a_link(project):
    link = project.path / "page.html"
    link.symlink_to("site/page.html")
    assert "it exists, and is not a plain file" in project.run("--eval-html=page.html").text
    assert link.is_symlink()


def test_an_empty_file_takes_the_page_and_outlives_a_usage_error(project):
    page = project.write("page.html", "")
    project.run("--eval-html=page.html", "--mistyped")
    assert page.exists()
    assert project.evaluate("--eval-html=page.html").code == 0
    assert "<title>Evaluation contracts: passed" in page.read_text()


def test_a_file_that_appears_during_the_run_stays(project):
    project.csv("data.csv", x=[1, 2], label=["a", "b"])
    script = (
        "import sys; open('out/report.md', 'w').write('mine'); open(sys.argv[1], 'w').write('prediction\\na\\nb\\n')"
    )
    write_task(
        project, {"command": [sys.executable, "-c", script, "{output}"]}, data={"path": "data.csv", "label": "label"}
    )
    run = project.evaluate(report="out")
    assert (run.code, run.report, (run.folder / "report.md").read_text()) == (1, None, "mine")
    assert "report.md, which is not one of our reports" in run.text


def test_a_users_index_of_changes_stays_and_the_log_has_the_error(project):
    project.csv("data.csv", x=[1, 2], label=["a", "b"])
    project.write("own.py", "def predict(rows): raise ValueError('the cause')")
    write_task(project, {"predict": "own.py:predict"}, data={"path": "data.csv", "label": "label"})
    own = project.write("out/changes/index.html", OWN_PAGE)
    run = project.evaluate("--eval-html=page.html", report="out")
    assert (own.read_text(), "ValueError: the cause" in run.text) == (OWN_PAGE, True)
    assert '<a href="out/' not in (project.path / "page.html").read_text()


def test_a_saved_report_is_not_taken_for_a_page(project):
    saved = project.evaluate(report="saved")
    assert project.run("--eval-html=saved/report.json", "--mistyped").code == pytest.ExitCode.USAGE_ERROR
    assert json.loads((saved.folder / "report.json").read_text()) == saved.report
    assert not (project.path / "evalcontract-report").exists()
