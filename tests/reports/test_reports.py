"""The report in each format, and its files."""

import errno
import html
import json
import os
import random
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from pytest_evalcontract.cli import main
from pytest_evalcontract.report import markdown, store, terminal
from pytest_evalcontract.report.merge import merged
from pytest_evalcontract.report.model import report_of
from pytest_evalcontract.report.page import html as page
from pytest_evalcontract.report.page import views
from pytest_evalcontract.report.terminal import annotations
from pytest_evalcontract.report.text import one_line
from pytest_evalcontract.verdict.records import Component

from support import ROOT
from support.reporting import AWKWARD, awkward_project, sweep

FOLDER = Path("evalcontract-report")
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f\u202e]")


@pytest.fixture
def starter(project):
    main(["init"])
    return project


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def left(folder=FOLDER):
    return sorted(path.name for path in folder.iterdir() if path.name != ".gitignore")


def test_the_json_has_its_documented_fields(starter):
    run = starter.run()
    candidate, check = run.candidate("model"), run.check("model", "balanced_accuracy>=0.85")
    assert (run.report["schema"], run.report["status"]) == ("evalcontract.report/v1", "passed")
    assert (run.contract["path"], run.contract["status"], run.contract["winner"]) == ("task.yaml", "passed", "model")
    assert run.contract["identity"]
    expected = {"status": "eligible", "rank": 1, "score": 0.9, "reasons": [], "verdict": None}
    assert {key: candidate[key] for key in expected} == expected
    value = candidate["values"]["balanced_accuracy"]
    assert (value["value"], value["support"]) == (0.9, 30)
    assert (check["stage"], check["outcome"], check["comparison"]["margin"]) == ("constraint", "passed", 0.05)
    origin = run.report["provenance"]
    assert set(origin["files"]) == {"task.yaml", "data.csv", "predictions.csv"}
    assert all(origin[key] for key in ("versions", "hardware", "seeds"))
    manual = (ROOT / "docs/reference/reports.md").read_text()
    parts = run.report, run.contract, candidate, value, check, check["comparison"], origin
    assert [key for part in parts for key in part if f"`{key}`" not in manual] == []


def test_the_json_is_strict(starter):
    starter.write("m.py", "def score(*_): return float('nan')")
    edit("task.yaml", "{id: macro_f1}", "{id: odd, direction: higher, function: 'm.py:score'}")
    run = starter.run()
    json.loads((FOLDER / "report.json").read_text(), parse_constant=pytest.fail)
    assert run.value("model", "odd") is None


def test_a_file_name_that_is_not_utf8_does_not_lose_the_report(starter):
    Path("predictions.csv").rename(os.fsdecode(b"run-\xe9.csv"))
    edit("task.yaml", "predictions.csv", "run-*.csv")
    run = starter.run("--eval-html=page.html")
    assert run.report is not None, run.text
    assert (run.code, list(run.statuses)) == (0, ["model-\\udce9"])
    assert main(["merge", str(FOLDER), "--output=merged"]) == 0


@pytest.mark.parametrize("mishap", ["broken contract", "no contract", "killed", "bad option", "page is a folder"])
def test_an_older_report_never_survives(starter, mishap):
    assert starter.run("--eval-html=page.html").code == 0
    match mishap:
        case "broken contract":
            edit("task.yaml", "threshold", "treshold")
        case "no contract":
            Path("task.yaml").unlink()
        case "killed":
            starter.write("conftest.py", "import os\ndef pytest_collection(): os._exit(9)")
        case "page is a folder":
            Path("page.html").unlink()
            Path("page.html").mkdir()
    run = starter.run("--eval-html=page.html", *["absent.yaml"] * (mishap == "bad option"), process=mishap == "killed")
    assert run.code != 0
    assert run.report is None or run.report["status"] == "failed"
    for path in (FOLDER / "report.md", Path("page.html")):
        assert not path.is_file() or "Evaluation contracts: failed" in path.read_text()


def test_the_folder_hides_itself_from_git_but_not_the_users_files(starter):
    starter.write("mine/notes.txt", "")
    starter.commit()
    starter.run("-p", "no:cacheprovider")
    starter.run("-p", "no:cacheprovider", report="mine")
    assert starter.git("status", "--short").split() == ["??", "mine/report.json", "??", "mine/report.md"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--eval-report=data.csv", "cannot write the report to .*data.csv: File exists"),
        ("--eval-html=data.csv/page.html", "cannot write the report to .*page.html: Not a directory"),
        ("--eval-html=pipe", "pipe: it exists, and is not a plain file"),
        (f"--eval-html={FOLDER}/report.md", "--eval-html would replace report.md"),
    ],
)
def test_an_unwritable_place_is_a_clear_error(starter, option, message):
    os.mkfifo("pipe")
    run = starter.run(option)
    assert (run.code != 0, run.report) == (True, None)
    assert re.search(message, run.text)
    assert "Traceback" not in run.text
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("name", ["page.html", "report.md", "report.json"])
def test_a_full_disk_fails_the_run_and_leaves_no_part_of_a_report(starter, monkeypatch, capsys, name):
    starter.run(report="job")
    write = Path.write_text

    def until_full(path, text, *args, **kwargs):
        if name not in path.name:
            return write(path, text, *args, **kwargs)
        write(path, text[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_text", until_full)
    run = starter.run(f"--eval-html={FOLDER}/page.html", "--junitxml=junit.xml")
    assert (run.code, left()) == (1, [])
    assert f"{name}: No space left on device" in run.text
    assert "evalcontract: passed" not in run.text
    assert "No space left" in ElementTree.parse("junit.xml").find(".//failure").text
    assert main(["merge", "job", "--output=merged", "--eval-html=merged/page.html"]) == 2
    assert f"cannot write the report to {Path('merged', name)}" in capsys.readouterr().err.replace(f"{Path.cwd()}/", "")
    assert left(Path("merged")) == []


def test_a_page_without_its_extra_says_what_to_install(project, monkeypatch, capsys):
    store.write(sweep(["a"]), Path("job"), None)
    monkeypatch.setitem(sys.modules, "pytest_evalcontract.report.page.html", None)
    assert main(["merge", "job", "--output=merged", "--eval-html=page.html"]) == 2
    assert 'pip install ".[html]"' in capsys.readouterr().err


def test_markdown_is_cut_to_size_with_the_verdict_kept():
    report = sweep([f"{number}-{'é' * 400}" for number in range(300)], gate="all")
    text = markdown.render(report)
    assert len(text.encode()) <= 65_536
    assert text.startswith("# Evaluation contracts: failed\n")
    assert "more candidates are in report.json" in text
    (good,), (bad,) = sweep(["a"]).contracts, report.contracts
    many = [good.model_copy(update={"path": f"{number}/{'x' * 200}"}) for number in range(400)]
    text = markdown.render(report_of([*many, bad], report.provenance))
    assert len(text.encode()) <= 65_536
    assert text.startswith("# Evaluation contracts: failed\n\n- task.yaml: failed")
    assert text.endswith("Cut to fit; report.json has the rest.*\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("0.85", "0.95", "model: balanced_accuracy >= 0.95 does not hold%0A  value"), ("threshold", "treshold", "")],
)
def test_github_is_told_the_line_that_failed(project, monkeypatch, old, new, message):
    main(["init", "a,b"])
    assert "::error" not in project.run().text
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.path.parent))
    assert "::error" not in project.run().text
    line = Path("a,b/task.yaml").read_text().partition("threshold")[0].count("\n") + 1
    edit("a,b/task.yaml", old, new)
    assert f"\n::error file={project.path.name}/a%2Cb/task.yaml,line={line}::{message}" in project.run().text


def test_users_text_stays_text(project, monkeypatch):
    awkward_project(project)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    run = project.run("-v", "-rA", "--color=no", "--junitxml=junit.xml", "--eval-html=page.html")
    assert [run.statuses[name] for name in AWKWARD] == ["eligible"] * len(AWKWARD)

    assert not CONTROL.search(run.text)
    commands = [line for line in run.text.splitlines() if line.lstrip().startswith("::")]
    assert commands
    assert "##[" not in run.text
    assert all(line.startswith("::error file=") for line in commands)

    failures = "".join(node.text for node in ElementTree.parse("junit.xml").iter("failure"))
    assert AWKWARD[0] in failures
    assert not CONTROL.search(failures)

    rendered = MarkdownIt().enable(["table", "strikethrough"]).render((FOLDER / "report.md").read_text())
    ours = {"h1", "h2", "p", "strong", "ul", "li", "br", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", rendered)) <= ours
    cells = [html.unescape(cell) for cell in re.findall("<td>(.*)</td>", rendered)]

    source = Path("page.html").read_text()
    assert not re.search("<(script|img|b onmouse)", source)
    assert not CONTROL.search(source + rendered)
    for name in AWKWARD:
        assert one_line(name) in run.text
        assert one_line(name) in cells


@pytest.mark.parametrize("text", ["12. item", "3) item", "- item", "> quote", "# title", "@team", "===", "www.a.b"])
def test_an_entry_starts_no_markdown_block(text):
    report = sweep(["a"])
    (contract,) = report.contracts
    contract = contract.model_copy(update={"rules": contract.rules.model_copy(update={"advice": (text,)})})
    rendered = MarkdownIt().render(markdown.render(report_of([contract], report.provenance)))
    assert f"<li>{html.escape(text)}</li>" in rendered.replace("@\u200b", "@")
    assert "@team" not in rendered


def test_no_secret_of_the_environment_reaches_a_report(project, monkeypatch):
    secret = "tok-5f2b9c1d7e3a4b6c8d0e"
    monkeypatch.setenv("SERVICE_TOKEN", secret)
    monkeypatch.setenv("SLURM_JWT", secret)
    project.csv("data.csv", x=[1, 2], label=["a", "b"])
    project.write("leak.py", "import os, sys\ndef predict(rows): sys.exit('refused ' + os.environ['SERVICE_TOKEN'])")
    project.write(
        "task.yaml",
        """
        metric: {id: accuracy}
        data: {path: data.csv, label: label}
        pass_env: [SERVICE_TOKEN]
        candidates:
          function: {predict: "leak.py:predict"}
          program: {command: [python, -c, "import leak; leak.predict(0)", "{input}", "{output}"]}
        """,
    )
    run = project.run(f"--eval-html={FOLDER}/page.html")
    assert "SystemExit: refused [redacted]" in run.text
    assert "| refused [redacted]" in run.text
    assert secret not in run.text
    assert [name for name in run.statuses if secret in str(run.candidate(name))] == []
    assert [path.name for path in FOLDER.rglob("*") if path.is_file() and secret in path.read_text()] == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("report/v1", "report/v2", "has the newer format evalcontract.report/v2; upgrade"),
        ('"schema"', '"other"', "is not one of our reports"),
        ('"weight": 3.0', '"weight": NaN', "is truncated or is not JSON"),
        ('"weight": 3.0', '"weight": "x"', "is damaged at contracts.0.rules.terms.0.weight"),
        ('"weight": 3.0', '"weight": -1', "the rules of task.yaml contradict themselves"),
    ],
)
def test_a_damaged_report_is_named(project, old, new, message):
    store.write(sweep(["a"]), Path("job"), None)
    edit("job/report.json", old, new)
    with pytest.raises(store.ReportError, match=message):
        store.read(Path("job"))


ODD = [None, True, 0, -1, 1, 1e308, -1e308, 5e-324, 10**400, "", "a", "accuracy", "failed", [], {}, [[]], [0], *AWKWARD]


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        if key != "candidates" or "records" not in node:  # merging derives these afresh
            yield node, key
            yield from places(node[key])


def test_fuzzed_reports_give_a_result_or_our_error(tmp_path):
    whole, path = sweep(["a", "b", "c"]), tmp_path / "report.json"
    original, rng, results = whole.model_dump_json(by_alias=True), random.Random(7), 0
    for _ in range(1000):
        content = json.loads(original)
        for node, key in rng.sample(list(places(content)), rng.randint(1, 2)):
            alike = [value for value in ODD if isinstance(value, int | float) == isinstance(node[key], int | float)]
            node[key] = rng.choice(rng.choice([alike, alike, ODD]))
        text = json.dumps(content)
        path.write_text(text[: rng.randrange(len(text))] if rng.random() < 0.05 else text)
        try:
            report = merged({"fuzzed": store.read(path)} | ({"whole": whole} if rng.random() < 0.3 else {}))
        except store.ReportError:
            continue
        results += 1
        list(terminal.lines(report))
        annotations(report, tmp_path, tmp_path)
        store.write(report, tmp_path / "out", tmp_path / "page.html" if results % 15 == 0 else None)
        assert store.read(tmp_path / "out").status == report.status
    assert results > 100


@pytest.mark.parametrize("number", [0, 5e-324, -1e99, 1e308])
def test_the_page_takes_extreme_numbers(number):
    content = sweep(["a", "b", "c"]).model_dump_json(by_alias=True)
    for figure in ('"value":1.0,', '"value":0.85,', '"allowed":0.83,', '"samples_ms":[0.9,'):
        assert figure in content
        content = content.replace(figure, re.sub(r"[\d.]+", repr(number), figure))
    assert "<h1>Passed</h1>" in page.render(type(sweep(["a"])).model_validate_json(content))


def test_the_pareto_front_holds_the_unbeaten_eligible_candidates():
    places = {"fast": (1, 0.7), "twin": (1, 0.7), "slow": (2, 0.7), "good": (3, 0.9), "worse": (3, 0.8), "out": (0, 1)}
    points = [views.Point(name, x, y, name != "out", False) for name, (x, y) in places.items()]
    front = views.pareto_front(points, Component(id="x", direction="lower"), Component(id="y", direction="higher"))
    assert [point.name for point in front] == ["fast", "twin", "good"]
