"""What the pages on concepts, scale, replay and Python show, and the links of every page."""

import re
import shlex

from pytest_evalcontract.cli import main

from support import ROOT, timed_project
from support.manual import blocks_in, shell
from support.system_runs import copy_example


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def exit_code(project, argv):
    return main(argv[1:]) if argv[0] == "evalcontract" else project.pytester.runpytest_subprocess(*argv[1:]).ret


def test_the_pages_on_workers_and_jobs(project):
    timed_project.write(project, '{component: latency, op: "<=", threshold: 1e6}', a={})
    project.commit()
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    script = "".join(blocks_in("how-to/run-in-parallel.md", "sh") + blocks_in("how-to/split-across-jobs.md", "sh"))
    assert [exit_code(project, shlex.split(line)) for line in script.splitlines()] == [0, 0, 0, 0]
    assert "task.yaml: passed" in (project.path / "reports/merged/report.md").read_text()


def test_the_replay_page(project):
    copy_example(project, "evaluator")
    (script,) = blocks_in("how-to/replay-predictions.md", "sh")
    record, replay = script.splitlines()
    assert shell(project, record)[0] == 0
    code, text = shell(project, replay)
    assert (code, "replayed from saved predictions" in text) == (0, True), text
    project.write("extract.py", "raise SystemExit('a replay runs no system')")
    code, text = shell(project, replay)
    assert (code, "there are changes to extract.py" in text, "runs no system" in text) == (1, True, False), text


def test_the_python_page(project):
    close, latency, hooks = blocks("docs/reference/python.md", "python")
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


def test_the_contract_of_the_concepts(project):
    page = "docs/concepts.md"
    (contract,) = blocks(page, "yaml")
    project.write("task.yaml", contract)
    project.csv("validation.csv", sample_id=range(40), x=[0, 1] * 20, label=[0, 1] * 20)
    project.csv("main.csv", sample_id=range(40), prediction=[0, 1] * 20)
    project.csv("pr.csv", sample_id=range(40), prediction=[1, 1] + [0, 1] * 19)
    run = project.run()
    assert (run.code, run.statuses) == (1, {"main": "eligible", "pr": "rejected"})
    assert blocks(page, "text")[0] in run.text


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("example*/**/README.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}"


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    pages = [page.relative_to(index.parent).as_posix() for page in ROOT.glob("docs/**/*.md") if page != index]
    assert [page for page in pages if f"({page})" not in index.read_text()] == []
