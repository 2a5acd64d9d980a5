"""The command runner, as a check meets it."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.experiments import PYTHON, check, contract

FAMILY = """
    import os, signal, sys, time
    if "stubborn" in sys.argv:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    ready, tell = os.pipe()
    if os.fork() == 0:
        if os.fork() == 0:
            with open("pids.new", "w") as file:
                file.write(f"{os.getppid()} {os.getpid()}")
            os.rename("pids.new", "pids")
            os.write(tell, b"x")
        time.sleep(120)
    os.read(ready, 1)
    print("still working", flush=True)
    if "leave" not in sys.argv:
        time.sleep(120)
"""


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


def family_has_ended(project):
    eventually(lambda: all(map(has_ended, (project.path / "pids").read_text().split())))


def failure(project, *argv, **keys):
    contract(project, checks=[check("it", *argv, **keys)])
    run = project.run()
    assert (run.code, run.statuses) == (1, {"working-tree": "rejected"})
    assert "Traceback" not in run.text
    return run.check("working-tree", "check:it")["message"]


def test_only_listed_variables_are_inherited(project, monkeypatch):
    for name in ("CI", "OMP_NUM_THREADS", "PYTHONPATH", "PASSED"):
        monkeypatch.setenv(name, "outer")
    project.write("it.py", "import json, os, sys\njson.dump([dict(os.environ), sys.argv[1:]], open('seen', 'w'))")
    arms = {"one": {"env": {"OWN": "1"}, "args": ["$HOME; *"]}}
    contract(project, checks=[check("it")], pass_env=["PASSED", "UNSET"], candidates=arms)
    assert project.run().code == 0
    env, args = json.loads((project.path / "seen").read_text())
    assert [env[name] for name in ("CI", "PASSED", "OWN", "EVALCONTRACT_NESTED")] == ["outer", "outer", "1", "1"]
    assert not env.keys() & {"OMP_NUM_THREADS", "PYTHONPATH", "UNSET", "PYTEST_CURRENT_TEST"}
    assert env["PATH"].startswith(f"{Path(sys.executable).parent}:")
    assert args == ["$HOME; *"]


def test_a_program_that_cannot_start(project):
    assert "is `no-such-program` installed and on PATH?" in failure(project, "no-such-program")
    assert "its folder gone does not exist" in failure(project, "true", cwd="gone")
    script = project.write("script", "true")
    assert "Permission denied; make it executable" in failure(project, "./script")
    script.chmod(0o755)
    assert "start it with a `#!` line" in failure(project, "./script")


def test_a_failure_shows_the_end_of_both_streams_without_secrets(project, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "made-up-secret")
    project.write(
        "it.py", "import os\nos.write(1, b'line\\n' * 999 + b'last \\xff made-up-secret')\nos.write(2, b'why')\n1/0"
    )
    contract(project, checks=[check("it")])
    message = project.run().check("working-tree", "check:it")["message"]
    assert "exited with 1" in message
    assert "| last \ufffd [redacted]\n  | why" in message
    assert len(message) < 1000


def test_a_crash(project):
    assert "was killed by signal 9" in failure(project, *PYTHON, "-c", "import os; os.kill(os.getpid(), 9)")


@pytest.mark.parametrize("manner", ["polite", "stubborn"])
def test_a_hang_ends_with_its_grandchildren(project, manner, monkeypatch):
    monkeypatch.setattr("pytest_evalcontract.host.commands._GRACE_SECONDS", 0.1)
    project.write("it.py", FAMILY)
    assert "timed out after 1.5 s\n  | still working" in failure(project, *PYTHON, "it.py", manner, timeoutMs=1500)
    family_has_ended(project)


def test_children_neither_outlive_nor_hold_up_a_command(project):
    project.write("it.py", FAMILY)
    contract(project, checks=[check("it", *PYTHON, "it.py", "leave")])
    assert project.run().code == 0
    family_has_ended(project)


def test_a_cancelled_run_ends_its_command(project):
    project.write("it.py", FAMILY)
    contract(project, checks=[check("it")])
    argv = [sys.executable, "-m", "pytest", "--eval-contract"]
    with subprocess.Popen(argv, cwd=project.path, stdout=subprocess.DEVNULL) as process:
        try:
            eventually((project.path / "pids").exists)
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == pytest.ExitCode.INTERRUPTED
    family_has_ended(project)


def test_a_flood(project):
    assert "printed more than the limit of 600,000 bytes\n  | y" in failure(project, "yes")
    both = "import os; os.write(1, b'x' * 300_000); os.write(2, b'x' * 300_001)"
    assert "more than the limit of 600,000 bytes" in failure(project, *PYTHON, "-c", both)
    budget = {"kind": "perf-budget", "budget": {"wallTimeMs": 1}}
    assert "more than the limit of 33,554,432 bytes" in failure(project, "yes", **budget)


def test_output_that_is_not_json(project):
    project.write("expected.json", '{"x": 1}')
    keys = {"kind": "numeric-compare", "reference": "expected.json", "tolerance": {"ulp": 0}}
    message = failure(project, "echo", "x = 1", **keys)
    assert "its output is no JSON payload" in message
    assert message.endswith("| x = 1")


def test_a_check_that_runs_pytest_does_not_recurse(project):
    project.write("pytest.ini", "[pytest]\naddopts = --eval-contract\n")
    project.write("test_unit.py", "def test_unit():\n    with open('calls', 'a') as file:\n        file.write('x')\n")
    contract(project, checks=[check("unit", "python", "-m", "pytest")])
    assert project.run("validation.yaml").code == 0
    assert (project.path / "calls").read_text() == "x"
