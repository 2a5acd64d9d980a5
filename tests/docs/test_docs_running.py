"""What the README, docs/scale.md and docs/python.md show."""

import re
import shlex
import subprocess

from pytest_evalcontract.cli import main

from support import ROOT, timed_project


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    return [
        shlex.split(line, comments=True)
        for block in blocks(page, "console")
        for line in re.findall(r"^\$ (.*)", block, re.MULTILINE)
    ]


def exit_code(project, argv):
    return main(argv[1:]) if argv[0] == "evalcontract" else project.pytester.runpytest_subprocess(*argv[1:]).ret


def test_the_scale_page(project):
    timed_project.write(project, '{component: latency, op: "<=", threshold: 1e6}', a={})
    assert [exit_code(project, argv) for argv in commands("docs/scale.md")] == [0, 0, 0, 0]
    assert "task.yaml: passed" in (project.path / "all/report.md").read_text()


def test_the_python_page(project):
    close, latency, hooks = blocks("docs/python.md", "python")
    project.write("test_shown.py", close + latency)
    project.write("conftest.py", hooks)
    project.write("fake.py", "import itertools\nticks = itertools.count()\ndef now(): return next(ticks) / 1000")
    project.csv("data.csv", label=[0, 1])
    project.csv("runs/first.csv", prediction=[0, 0])
    project.write(
        "task.yaml",
        """
        metric: {id: errors, direction: lower}
        data: {path: data.csv, label: label}
        task_health: {roster: [{gate_id: rows, check: enough_rows, disposition: blocking}]}
        """,
    )
    run = project.run(*timed_project.CLOCK, "-v")
    assert (run.code, run.value("first", "errors")) == (0, 1)
    run.result.stdout.fnmatch_lines(
        ["*test_solution PASSED*", "*test_sorting_is_no_slower PASSED*", "winners: ?'first'?"]
    )


def test_the_readme_commands(project):
    """`.ci/run` runs the `make` targets themselves, and tests/real/test_install.py the installation."""
    for argv in commands("README.md"):
        if argv[0] == "make":
            assert (
                "pytest"
                in subprocess.run([*argv, "--dry-run"], cwd=ROOT, check=True, capture_output=True, text=True).stdout
            )
        elif argv[0] != "pip":
            assert exit_code(project, argv) == 0


def test_the_readme_contract(project):
    (contract,) = blocks("README.md", "yaml")
    project.write("task.yaml", contract)
    project.csv("validation.csv", sample_id=range(40), x=[0, 1] * 20, label=[0, 1] * 20)
    project.csv("main.csv", sample_id=range(40), prediction=[0, 1] * 20)
    project.csv("pr.csv", sample_id=range(40), prediction=[1, 1] + [0, 1] * 19)
    run = project.run()
    assert (run.code, run.statuses) == (1, {"main": "eligible", "pr": "rejected"})
    assert blocks("README.md", "text")[0] in run.text


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("example*/**/README.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
