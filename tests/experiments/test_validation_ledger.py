"""What stands beside a verdict: deviations, the scheduler, the ledger and dead ends."""

import json
import os

import pytest

from support.experiments import check, contract, echoed, ledger, prints


@pytest.fixture(autouse=True)
def _outside_any_job(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SLURM_", "PBS_", "LSB_", "FLUX_", "OMPI_", "PMI_", "LOADEDMODULES")):
            monkeypatch.delenv(name)


def deviations(run):
    return run.contract["rules"]["deviations"]


def test_the_ledger_grows_and_shows_dead_ends_and_moved_rules(project):
    echoed(project, prints(ms=100), prints(ms=90), thresholds={"minimum": "2x"}, dead_ends=["float16: diverges"])
    project.commit()
    assert deviations(project.evaluate()) == []
    echoed(project, prints(ms=100), prints(ms=90), thresholds={"minimum": "1.1x"}, dead_ends=["float16: diverges"])
    run = project.evaluate()
    first, second = ledger(project)
    assert (first["verdict"], second["verdict"], second["values"]) == ("refuted", "confirmed", {"ms": 90})
    assert second["deviations"] == [
        "the contract is not committed (validation.yaml)",
        f"the rules differ from those of the ledger line of {first['at']}",
    ]
    assert "float16: diverges" in run.text
    assert f"new, refuted on {first['at'][:10]}: ms falls short of the minimum of 2x" in run.text


def test_a_partial_run_writes_no_verdict(project):
    contract(project, checks=[check("one", "true"), check("two", "true")])
    assert project.run("-k", "not two").report["status"] == "partial"
    assert not (project.path / "evalcontract-report/ledger.jsonl").exists()


def test_the_scheduler_stands_beside_the_verdict(project, monkeypatch):
    runtime = {"kind": "slurm", "nodes": 4, "ranks": 64, "modules": ["openmpi", "intel/2024"]}
    contract(project, runtime=runtime, checks=[check("a", "true")])
    project.commit()
    assert deviations(project.evaluate()) == ["`runtime` asks for slurm, but this run is outside it"]
    job = {"JOB_ID": "42", "JOB_NODELIST": "n[1-2]", "JOB_NUM_NODES": "2"}
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("LOADEDMODULES", "intel/2023:openmpi/5.0")
    run = project.evaluate()
    assert run.code == 0
    assert deviations(run) == [
        "`runtime` asks for 4 nodes, but has 2",
        "`runtime` asks for 64 ranks, but has an unknown number",
        "`runtime` asks for modules that are not loaded: intel/2024",
    ]
    assert "job_id 42, nodes n[1-2]" in run.text
    assert ledger(project)[-1]["context"]["scheduler"] == {"job_id": "42", "nodes": "n[1-2]", "node_count": "2"}


def test_a_torn_last_line_damages_nothing(project):
    contract(project, checks=[check("a", "false")])
    project.evaluate()
    path = project.path / "evalcontract-report/ledger.jsonl"
    before = path.read_bytes() + b'{"schema": "evalcontract.le\xc3'
    path.write_bytes(before)
    assert "working-tree, refuted on" in project.evaluate().text
    assert path.read_bytes().startswith(before + b"\n")
    assert json.loads(path.read_bytes().splitlines()[2])["verdict"] == "refuted"


def test_a_second_run_at_once_is_refused_and_adds_nothing(project):
    project.write(
        "second.py",
        """
        import os, subprocess, sys
        del os.environ["EVALCONTRACT_NESTED"]
        if not os.path.exists("refusal"):
            with open("refusal", "w") as file:
                assert subprocess.run([sys.executable, "-m", "pytest", "--eval-contract"], stderr=file).returncode == 4
        """,
    )
    contract(project, checks=[check("second")], candidates={"a": {}, "b": {}}, pass_env=["PYTHONPATH"])
    assert project.evaluate().code == 0
    assert "another run is writing its report to" in (project.path / "refusal").read_text()
    assert [line["candidate"] for line in ledger(project)] == ["a", "b"]


def test_a_ledger_that_cannot_be_written_fails_the_run(project):
    contract(project, checks=[check("a", "true")])
    (project.path / "evalcontract-report/ledger.jsonl").mkdir(parents=True)
    run = project.evaluate()
    assert run.code == 1
    assert "cannot write the report's ledger" in run.text
