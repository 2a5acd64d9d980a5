"""Whatever a model does in its worker, it affects only its own candidate."""

import os
from types import SimpleNamespace

import pytest
import yaml

SYSTEMS = """
import ctypes, enum, os, signal, sys, time

class Answer(enum.Enum):
    NO, YES = 0, 1

class Array:
    def __init__(self, values): self.values = values
    def __array__(self, dtype=None, copy=None): return __import__("numpy").array(self.values)

def reads(rows): return rows["x"] if open("answer.txt").read() == "right" else 1 - rows["x"]
def moves(rows): return os.chdir("other") or reads(rows)
def honest(rows): return [__import__("helper").answer(x) for x in rows["x"]]
def patches(rows): return setattr(__import__("helper"), "answer", lambda x: 1 - x) or honest(rows)
def in_mode(rows): return rows["x"] if os.environ.get("MODE") == "on" else 1 - rows["x"]
def sets_mode(rows): return os.environ.update(MODE="on") or in_mode(rows)
def prints(rows): return print("loaded shard 3") or rows["x"]
def in_pytest(rows): return rows["x"] if os.getpid() == int(os.environ["TEST_PID"]) else 1 - rows["x"]
def good(rows): return rows["x"]
def lean(rows): return [x if "torch" not in sys.modules else 1 - x for x in rows["x"]]
def members(rows): return map(Answer, rows["x"])
def array(rows): return Array(rows["x"].to_list())
def exits(rows): os._exit(0)
def crashes(rows): ctypes.string_at(0)
def killed(rows): os.kill(os.getpid(), signal.SIGKILL)
def greedy(rows): bytearray(2**60)
def leaves_a_child(rows): os._exit(0) if os.fork() else time.sleep(600)
def slow(rows): return time.sleep(0.4) or rows["x"]
def never_built(): time.sleep(600)
def hangs(rows):
    open("pid", "w").write(str(os.getpid()))
    time.sleep(600)
"""


def run_with(project, candidates, *args):
    project.write("systems.py", SYSTEMS)
    project.csv("data.csv", x=[0, 1, 0, 1], label=[0, 1, 0, 1])
    contract = {"metric": {"id": "accuracy"}, "data": {"path": "data.csv", "label": "label"}, "candidates": candidates}
    project.write("task.yaml", yaml.safe_dump(contract, sort_keys=False))
    return project.run(*args)


def function(name, **keys):
    return {"predict": f"systems.py:{name}", **keys}


def test_a_model_that_ends_its_process_fails_only_its_candidate(project):
    causes = dict.fromkeys(["exits", "killed", "crashes", "leaves_a_child"], "its worker process died")
    causes |= {"greedy": "MemoryError"}
    sound = "good", "lean", "members", "array"
    run = run_with(project, {name: function(name) for name in (*causes, *sound)})
    assert run.statuses == dict.fromkeys(causes, "invalid") | dict.fromkeys(sound, "eligible")
    assert [run.value(name, "accuracy") for name in sound] == [1] * len(sound)
    for name, cause in causes.items():
        assert cause in run.check(name, "evidence")["message"]
    assert "Segmentation fault" in run.text


TIDY = """
import atexit, os, pathlib

log = open("calls.log", "a")

def logs(rows):
    log.write("one call")
    atexit.register(pathlib.Path("usage.txt").write_text, "4 rows")
    return rows["x"]

def dies_at_exit(rows):
    atexit.register(os._exit, 1)
    return rows["x"]
"""


def test_a_worker_runs_exit_handlers_and_flushes_files(project):
    tidy = project.write("tidy.py", TIDY)
    run = run_with(project, {name: {"predict": f"tidy.py:{name}"} for name in ("logs", "dies_at_exit")})
    assert run.statuses == {"logs": "eligible", "dies_at_exit": "eligible"}
    assert tidy.with_name("calls.log").read_text() == "one call"
    assert tidy.with_name("usage.txt").read_text() == "4 rows"


def accuracies(run):
    return {name: run.value(name, "accuracy") for name in run.statuses}


def test_what_a_candidate_changes_reaches_no_other(project):
    project.write("answer.txt", "wrong")
    project.write("other/answer.txt", "right")
    project.write("helper.py", "def answer(x): return x")
    expected = {"moves": 1, "reads": 0, "patches": 0, "honest": 1, "sets_mode": 1, "in_mode": 0}
    assert accuracies(run_with(project, {name: function(name) for name in expected})) == expected
    assert "MODE" not in os.environ


def test_a_torch_switch_holds_for_its_own_candidate_alone(project):
    pytest.importorskip("torch")
    code = """
    import torch
    def looks(rows):
        is_default = torch.get_float32_matmul_precision() == "highest" and torch.get_default_dtype() == torch.float32
        return rows["x"] if is_default else 1 - rows["x"]
    def tunes(rows):
        torch.set_float32_matmul_precision("high")
        torch.set_default_dtype(torch.float64)
        return looks(rows)
    """
    project.write("nets.py", code)
    run = run_with(project, {name: {"predict": f"nets.py:{name}"} for name in ("tunes", "looks")})
    assert accuracies(run) == {"tunes": 0, "looks": 1}


def test_a_worker_gets_the_variables_that_a_fixture_or_its_entry_sets(project):
    candidates = {"plain": function("in_mode"), "own": function("in_mode", env={"MODE": "off"})}
    fixture = "import pytest\n@pytest.fixture(autouse=True)\ndef mode(monkeypatch): monkeypatch.setenv('MODE', 'on')"
    project.write("conftest.py", fixture)
    assert accuracies(run_with(project, candidates)) == {"plain": 1, "own": 0}


def test_isolate_false_keeps_a_candidate_in_pytests_process(project, monkeypatch):
    monkeypatch.setenv("TEST_PID", str(os.getpid()))
    run = run_with(project, {"apart": function("in_pytest"), "inside": function("in_pytest", isolate=False)})
    assert accuracies(run) == {"apart": 0, "inside": 1}


def test_what_a_worker_prints_is_captured_like_any_output(project):
    assert "loaded shard 3" in run_with(project, {"pr": function("prints")}, "-rP").text
    assert "loaded shard 3" not in run_with(project, {"pr": function("prints")}).text


def test_the_timeout_covers_building_and_all_batches_together(project):
    late = {
        "hangs": function("hangs", timeout_seconds=1),
        "batches": function("slow", timeout_seconds=1, batch_size=1),
        "building": {"model": "systems.py:never_built", "timeout_seconds": 1},
    }
    run = run_with(project, late | {"good": function("slow", timeout_seconds=60)})
    assert run.statuses == dict.fromkeys(late, "invalid") | {"good": "eligible"}
    for name in late:
        assert "timed out after 1 s; `timeout_seconds` limits building" in run.check(name, "evidence")["message"]
    if (pid := project.path / "pid").exists():  # on a busy machine, the time may be up before it is written
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid.read_text()), 0)


def test_a_fixture_s_timeout_is_checked_between_batches(project, monkeypatch):
    calls = project.path / "calls"
    clock = SimpleNamespace(monotonic=lambda: 2 * len(calls.read_text()) if calls.exists() else 0)
    monkeypatch.setattr("pytest_evalcontract.host.time_limit.time", clock)
    conftest = """
        import pathlib, pytest
        def predict(rows):
            with pathlib.Path("calls").open("a") as log:
                log.write(".")
            return rows["x"]
        @pytest.fixture
        def system(): return predict
    """
    project.write("conftest.py", conftest)
    run = run_with(project, {"pr": {"predict": "fixture:system", "timeout_seconds": 3, "batch_size": 1}})
    assert (run.statuses, calls.read_text()) == ({"pr": "invalid"}, "..")
    assert "timed out after 3 s" in run.text


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"predictions": "data.csv", "isolate": True}, "has `isolate`, which needs `model` or `predict`"),
        ({"model": "fixture:net", "isolate": True}, "cannot combine `fixture:` with `isolate`"),
        (function("good", isolate=False, timeout_seconds=5), "`timeout_seconds` needs a worker process"),
        (function("good", isolate=False, git="main"), "`git` needs a worker process"),
    ],
)
def test_isolate_is_refused_where_it_cannot_be_kept(project, entry, message):
    run = run_with(project, {"pr": entry})
    assert (run.code, message in run.text) == (2, True)


def test_a_change_may_take_a_required_candidate_out_of_its_worker(project):
    run_with(project, {"pr": function("good")})
    project.write(".gitignore", "evalcontract-report\n")
    project.commit()
    assert run_with(project, {"pr": function("good", isolate=False)}, "--eval-protect=main").code == 0
