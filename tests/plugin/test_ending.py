"""A run that is told to end does so, and leaves no process and no scratch folder behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from pytest_evalcontract.host import children

ANNOUNCE = """
import os, signal, time

def announce():
    with open("pid.new", "w") as file:
        file.write(str(os.getpid()))
    os.rename("pid.new", "pid")
"""
COMMAND = "command: [python, system.py, '{input}', '{output}']"


def write(project, source, code):
    project.csv("data.csv", id=[0, 1], x=[0, 1], label=[0, 1])
    contract = "metric: {id: accuracy}\ndata: {path: data.csv, id: id, label: label}\n"
    project.write("task.yaml", f"{contract}candidates:\n  pr:\n    {source}\n")
    project.write("system.py", ANNOUNCE + code)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] in ("", "Z")


@contextmanager
def running(project, scratch, *args):
    """Gives pytest's process once the system has started, and the id of the system's."""
    argv = [sys.executable, "-m", "pytest", "--eval-contract", *args]
    env = os.environ | {"TMPDIR": str(scratch)}
    with (project.path / "log").open("w") as log:
        process = subprocess.Popen(argv, env=env, stdout=log, stderr=log, start_new_session=True)
    try:
        eventually(lambda: (project.path / "pid").exists() or process.poll() is not None)
        yield process, int((project.path / "pid").read_text())
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_a_model_that_is_stuck_in_native_code(project, tmp_path):
    # An earlier test borrows the signal, as training loops do.
    project.write("test_a.py", "from signal import *\ndef test_it(): signal(SIGTERM, signal(SIGTERM, print))")
    stuck = """
def predict(rows):
    import ctypes
    library, mutex = ctypes.PyDLL(None), ctypes.create_string_buffer(128)  # its calls keep the interpreter's lock
    library.pthread_mutex_init(mutex, None)
    library.pthread_mutex_lock(mutex)
    announce()
    library.pthread_mutex_lock(mutex)
"""
    write(project, "predict: system.py:predict\n    isolate: false", stuck)
    with running(project, tmp_path, "test_a.py", "task.yaml") as (process, _):
        time.sleep(0.3)  # for the last line to be reached
        process.terminate()
        assert process.wait(60) == -signal.SIGKILL
    eventually(lambda: "in predict" in (project.path / "log").read_text())
    assert "the run was killed, because it had not ended 5 s after the signal" in (project.path / "log").read_text()


@pytest.mark.parametrize(
    ("args", "send", "number"),
    [(["-n1"], os.kill, signal.SIGTERM), (["-n1"], os.killpg, signal.SIGTERM), ([], os.kill, signal.SIGKILL)],
    ids=["xdist", "xdist and its workers", "killed"],
)
def test_a_running_command_is_ended(project, tmp_path, args, send, number):
    if args:
        pytest.importorskip("xdist")
    write(project, COMMAND, "announce()\ntime.sleep(120)")
    with running(project, tmp_path, *args) as (process, command):
        assert list(tmp_path.glob("evalcontract-*/*"))
        send(process.pid, number)
        assert process.wait(60) != 0
        eventually(lambda: has_ended(command))
        eventually(lambda: not list(tmp_path.glob("evalcontract-*/*")))


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_does_not_inherit_the_handler(project):
    forking = """
def predict(rows):
    import multiprocessing
    for _ in range(5):
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
        child.start()
        child.terminate()
        child.join()
        assert child.exitcode == -signal.SIGTERM
    return rows["x"]
"""
    write(project, "predict: system.py:predict", forking)
    before = signal.getsignal(signal.SIGTERM)
    run = project.run()
    assert run.code == 0, run.text
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_registered_child_is_ended_with_the_run():
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as child:
        children.register(child.pid)
        children.close()
        assert child.wait(30) == -signal.SIGKILL
