"""The same verdict however the work is spread: pytest-xdist, and jobs joined by `evalcontract merge`."""

import json
import re
import xml.etree.ElementTree as ElementTree

import pytest

from pytest_evalcontract.cli import main

from support import timed_project
from support.sockets import socket_workers
from support.timed_project import CLOCK

FIELD = {
    "main": {"name": "main", "ms": 3, "wrong": 2},
    "best": {"name": "best", "ms": 2, "wrong": 1},
    "slow": {"name": "slow", "ms": 9},
    "worse": {"name": "worse", "ms": 1, "wrong": 5},
}
STATUSES = {"main": "eligible", "best": "eligible", "slow": "rejected", "worse": "rejected"}
RANKS = {"main": 2, "best": 1, "slow": None, "worse": None}
RULES = timed_project.LIMIT + '\n    - {component: accuracy, op: ">=", threshold: baseline}'
BY_LATENCY = """  selection:
    kind: formula
    formula:
      family: weighted_sum
      params: {terms: [{component: latency, weight: 1, lower: 0, upper: 10, out_of_range: clip}]}
"""


@pytest.fixture
def field(project):
    timed_project.write(project, RULES, "baseline: main", **FIELD)
    return project


def test_serial(field):
    run = field.run(*CLOCK)
    assert (run.code, run.statuses, run.ranks) == (1, STATUSES, RANKS)


# Each waits until both workers have one: only tests that are spread can pass.
OWN_TESTS = """
import pathlib, time, pytest
@pytest.mark.parametrize("n", range(20))
def test_own(n, worker_id):
    pathlib.Path(worker_id + ".seen").touch()
    end = time.monotonic() + 30
    while len(list(pathlib.Path().glob("*.seen"))) < 2:
        assert time.monotonic() < end
        time.sleep(0.01)
"""


def test_two_workers(field):
    field.write("test_own.py", OWN_TESTS)
    field.write("conftest.py", "def pytest_benchmark_generate_machine_info(): return {'cpu': 'any'}")
    run = field.run(*CLOCK, "-n2", "-v", "--junitxml=junit.xml", "--benchmark-json=bench.json", process=True)
    assert (run.code, run.statuses, run.ranks) == (1, STATUSES, RANKS)
    assert "disabled" not in run.text

    placed = re.findall(r"\[(gw\d)\].* (?:task.yaml::(\w+)::(\S+?)(?:@\w+)?|(test_own))[\s.]", run.text)
    assert all(len({worker for worker, own, _, _ in placed if own == name}) == 1 for name in FIELD)
    assert {worker for worker, _, _, own in placed if own} == {"gw0", "gw1"}
    assert not [check for _, _, check, _ in placed if "latency" in check]
    assert sorted(line.split()[0] for line in (field.path / "evaluated.log").read_text().splitlines()) == sorted(FIELD)
    assert len(json.loads((field.path / "bench.json").read_text())["benchmarks"]) == len(FIELD)

    suite = ElementTree.parse(field.path / "junit.xml").find("testsuite")
    failed = {case.get("name"): case.find("failure").text for case in suite if case.find("failure") is not None}
    assert re.search(r"value +9 ms.*\n +allowed +5 and below", failed["latency<=5"])
    assert (int(suite.get("tests")), int(suite.get("failures"))) == (len(suite.findall("testcase")), 3)
    assert not list((field.path / "evalcontract-report").glob(".run-*"))


def test_two_socket_workers(field):
    with socket_workers(2, field.path) as options:
        run = field.run(*CLOCK, *options, process=True)
    assert (run.code, run.statuses, run.ranks) == (1, STATUSES, RANKS)


def test_a_killed_worker_costs_only_its_candidate(project):
    timed_project.write(project, extra="gate: all", dies={"crash": True}, fine={"ms": 1}, good={"ms": 1, "wrong": 1})
    task = project.path / "task.yaml"
    task.write_text(task.read_text().replace("dies: {", "dies: {isolate: false, "))  # so that it takes xdist's along
    run = project.run(*CLOCK, "-n2", process=True)
    assert (run.code, run.ranks) == (1, {"dies": None, "fine": 1, "good": 2})
    assert run.check("dies", "evidence")["outcome"] == "error"
    assert "a pytest-xdist worker crashed" in run.text
    assert run.text.count("replacing crashed worker") == 1


def test_a_broken_or_absent_contract_fails_under_xdist(project):
    project.write("test_own.py", "def test_own(): pass")
    run = project.run("-n1", process=True)
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert "found no contract" in run.text
    project.write("task.yaml", "metric: {id: acuracy}")
    run = project.run("-n1", process=True)
    assert (run.code, run.report["status"]) == (1, "failed")
    assert "did you mean `accuracy`" in run.text


def job(project, name, *args):
    return project.run(*CLOCK, "--eval-allow-incomplete", *args, report=name)


def merged(project, capsys, *names):
    capsys.readouterr()
    code = main(["merge", *(str(project.path / name) for name in names), "--output", str(project.path / "all")])
    path = project.path / "all/report.json"
    return code, "".join(capsys.readouterr()), json.loads(path.read_text())["contracts"][0] if path.exists() else None


def test_two_jobs_merge_to_the_serial_verdict(field, capsys):
    job(field, "cpu", "-k", "not latency")
    job(field, "gpu", "-k", "latency")
    code, text, contract = merged(field, capsys, "cpu", "gpu")
    assert {c["name"]: (c["status"], c["rank"]) for c in contract["candidates"]} == {
        n: (STATUSES[n], RANKS[n]) for n in FIELD
    }
    assert (code, contract["winner"]) == (1, "best")
    assert "slow: latency <= 5 does not hold" in text


def test_only_a_complete_merge_passes(project, capsys):
    timed_project.write(project, a={"ms": 1})
    assert job(project, "cpu", "-k", "not latency").report["status"] == "partial"
    job(project, "gpu", "-k", "latency")
    assert merged(project, capsys, "cpu", "gpu")[0] == 0
    code, text, contract = merged(project, capsys, "cpu")
    assert (code, contract["status"], contract["winner"]) == (1, "partial", None)
    assert "a: measure:latency (not run)" in text


@pytest.mark.parametrize("order", [("good", "bad"), ("bad", "good")])
def test_the_worst_outcome_is_kept(project, capsys, monkeypatch, order):
    timed_project.write(project, a={"ms": 4})
    project.write("fake.py", timed_project.FAKE + "pace = float(os.environ.get('PACE', 1))")
    job(project, "good")
    monkeypatch.setenv("PACE", "2")
    job(project, "bad")
    code, _, contract = merged(project, capsys, *order)
    assert (code, contract["candidates"][0]["status"]) == (1, "rejected")
    assert contract["candidates"][0]["values"]["latency"]["value"] == pytest.approx(8)


def test_timings_of_different_jobs_are_never_ranked(project, capsys):
    timed_project.write(project, extra=BY_LATENCY, one={"ms": 1}, two={"ms": 2})
    job(project, "first", "task.yaml::one")
    job(project, "second", "task.yaml::two")
    code, text, contract = merged(project, capsys, "first", "second")
    assert (code, contract["winner"], [c["rank"] for c in contract["candidates"]]) == (1, None, [None, None])
    assert "come from different jobs" in text
    job(project, "both")
    assert merged(project, capsys, "first", "both", "second")[2]["winner"] == "one"


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("task.yaml", "threshold: 5", "threshold: 6", "ran different rules or candidates"),
        ("task.yaml", "'ms': 1", "'ms': 2", "ran different rules or candidates"),
        ("data.csv", "19,1,1", "19,0,0", "data.csv differs"),
        ("fake.py", "pace = 1.0", "pace = 0.5", "fake.py differs"),
    ],
)
def test_jobs_of_different_inputs_are_refused(project, capsys, file, old, new, cause):
    timed_project.write(project, a={"ms": 1})
    job(project, "cpu", "-k", "not latency")
    project.write(file, (project.path / file).read_text().replace(old, new))
    job(project, "gpu", "-k", "latency")
    code, text, contract = merged(project, capsys, "cpu", "gpu")
    assert (code, contract) == (2, None)
    assert cause in text


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (None, "is missing"),
        (lambda text: text[: len(text) // 2], "is truncated"),
        (lambda text: text.replace("report/v1", "report/v2"), "newer format"),
        (lambda text: text.replace('"records"', '"lost"'), "is damaged at contracts.0.records"),
    ],
)
def test_an_unusable_report_is_named(project, capsys, damage, cause):
    timed_project.write(project, a={"ms": 1})
    job(project, "cpu")
    assert merged(project, capsys, "cpu")[0] == 0
    if damage:
        project.write("gpu/report.json", damage((project.path / "cpu/report.json").read_text()))
    code, text, contract = merged(project, capsys, "cpu", "gpu")
    assert (code, contract) == (2, None)
    assert re.search(f"gpu/report.json .*{cause}", text)
