"""Neither another candidate nor the test run changes a candidate's result."""

import cProfile
import os
import sys
import tracemalloc

import pytest

from support.model_runs import LATENCY, gate, model, probe, said, unrun  # noqa: F401

torch = pytest.importorskip("torch")
# ruff: noqa: F811 (pytest finds the imported fixtures by name)

BRIEFLY = LATENCY, {"batch_size": 1, "device": "cpu", "warmup": 1, "repeats": 2}
PAIRED = {"component": "latency", "op": "<=", "threshold": "baseline", "tolerance": {"relative": 0.05}}


def functions(*names):
    return {name: {"predict": f"models.py:{name}"} for name in names}


def test_a_candidate_that_changes_directory_does_not_move_the_next(project, gate):
    project.csv("data.csv", id=[1, 2, 3], x=[0, 0, 0], label=["right", "right", "wrong"])
    project.write("answer.txt", "wrong")
    project.write("other/answer.txt", "right")
    code = """
    def pr(rows): return [open("answer.txt").read()] * len(rows)
    def main(rows): return __import__("os").chdir("other") or pr(rows)
    """
    run = gate(functions("main", "pr"), code, limits=[("accuracy", ">=", "baseline")], keys={"baseline": "main"})
    assert (run.code, run.value("main", "accuracy"), run.value("pr", "accuracy")) == (1, 2 / 3, 1 / 3)


def test_what_a_builder_sets_holds_for_its_own_calls_and_no_others(gate, probe):
    code = """
    import numpy, os
    def settings():
        return (torch.get_float32_matmul_precision(), torch.get_default_dtype(), torch.get_num_threads(),
                torch.backends.cudnn.benchmark, os.environ.get("MODE"), numpy.geterr()["divide"])
    probe.settings, probe.before, probe.seen = settings, settings(), {"main": set(), "pr": set()}
    def watching(name): return lambda x: probe.seen[name].add(settings()) or x.argmax(1)
    def pr(): return watching("pr")
    def main():
        torch.set_float32_matmul_precision("high")
        torch.set_default_dtype(torch.float64)
        torch.set_num_threads(7)
        torch.backends.cudnn.benchmark = True
        os.environ["MODE"] = "fast"
        numpy.seterr(divide="ignore")
        return watching("main")
    """
    run = gate("main pr", code, latency=BRIEFLY, limits=[PAIRED], keys={"baseline": "main"})
    assert run.code == 0
    assert probe.seen == {"main": {("high", torch.float64, 7, True, "fast", "ignore")}, "pr": {probe.before}}
    assert probe.settings() == probe.before


def test_what_an_import_sets_holds_for_each_candidate_that_imports_it(project, gate, probe):
    look = "import os, probe\ndef predict(rows): return probe.calls.append(os.environ.get('MODE')) or [0] * 4\n"
    project.write("tuning.py", "import os\nos.environ['MODE'] = 'fast'\n")
    for name, start in {"first": "import tuning\n", "plain": "", "second": "import tuning\n"}.items():
        project.write(f"{name}.py", start + look)
    gate({f"c{n}": {"predict": f"{name}.py:predict"} for n, name in enumerate(["first", "plain", "second", "first"])})
    assert (probe.calls, os.environ.get("MODE")) == (["fast", None, "fast", "fast"], None)


def test_random_numbers_do_not_depend_on_the_candidates_before(gate, probe):
    code = """
    import numpy, random
    def draws(rows):
        probe.calls.append((random.random(), numpy.random.rand(), torch.rand(1).item()))
        return [0] * len(rows)
    """
    gate({name: {"predict": "models.py:draws", "batch_size": 2} for name in "ab"}, code)
    assert probe.calls[:2] == probe.calls[2:]
    assert probe.calls[0] != probe.calls[1]


def test_a_library_that_the_first_candidate_imports_is_restored_too(project):
    project.csv("data.csv", x=[1], label=["highest"])
    project.write("look.py", "import torch\npredict = lambda rows: [torch.get_float32_matmul_precision()]\n")
    project.write(
        "tuned.py", "import torch\ntorch.set_float32_matmul_precision('high')\npredict = lambda _: ['highest']"
    )
    candidates = "{tuned: {predict: 'tuned.py:predict'}, plain: {predict: 'look.py:predict'}}"
    project.write(
        "task.yaml", f"metric: {{id: accuracy}}\ndata: {{path: data.csv, label: label}}\ncandidates: {candidates}"
    )
    assert project.run(process=True).value("plain", "accuracy") == 1


def test_a_tracer_that_slows_the_baseline_does_not_make_a_slower_candidate_pass(gate, probe):
    code = """
    import threading
    def main(rows):
        probe.time += 0.010 if sys.gettrace() or sys.getprofile() or threading.gettrace() else 0.001
        return [0] * len(rows)
    def pr(rows):
        probe.time += 0.0027
        return [0] * len(rows)
    """
    earlier, tracer = sys.gettrace(), lambda *_: None
    sys.settrace(tracer)
    try:
        with cProfile.Profile():
            run = gate(functions("main", "pr"), code, latency=BRIEFLY, limits=[PAIRED], keys={"baseline": "main"})
        assert sys.gettrace() is tracer
    finally:
        sys.settrace(earlier)
    assert (run.code, run.statuses["pr"]) == (1, "rejected")
    assert run.value("main", "latency") == pytest.approx(1)


def test_nothing_is_timed_under_tracemalloc(gate, monkeypatch):
    monkeypatch.setattr(tracemalloc, "is_tracing", lambda: True)
    run = gate(unrun("Watched"), latency=BRIEFLY, limits=[("latency", "<=", 5)])
    assert (run.code, run.statuses) == (1, {"Watched": "incomplete"})
    assert "tracemalloc slows Python code" in run.text


SLOW_ROWS = """
def predict(rows, name=None):
    probe.calls.append((name, rows["x"].to_list()))
    probe.time += 0.020 if rows["x"].max() >= 150 else 0.001
    return [0] * len(rows)
"""


def test_a_tail_is_taken_over_all_rows(project, gate, probe):
    project.csv("data.csv", id=range(200), x=range(200), label=[0, 1] * 100)
    protocols = {
        "tail": {"batch_size": 1, "statistic": "p95"},
        "first": {"batch_size": 1, "statistic": "p95", "rows": "first"},
        "median": {"batch_size": 90},
        "all": {"batch_size": 90, "rows": "all", "warmup": 0, "repeats": 3},
    }
    run = gate(functions("predict"), SLOW_ROWS, **{name: (LATENCY, keys) for name, keys in protocols.items()})
    assert [run.value("predict", name) for name in protocols] == pytest.approx([20, 1, 1, 20])
    assert sorted((rows[0], len(rows)) for _, rows in probe.calls[-3:]) == [(0, 90), (90, 90), (110, 90)]


def test_both_arms_walk_through_the_same_rows(project, gate, probe):
    project.csv("data.csv", id=range(200), x=range(200), label=[0, 1] * 100)
    arms = {name: {"predict": "models.py:predict", "kwargs": {"name": name}} for name in ("main", "pr")}
    latency = LATENCY, {"batch_size": 1, "rows": "all"}
    assert gate(arms, SLOW_ROWS, latency=latency, limits=[PAIRED], keys={"baseline": "main"}).code == 0
    main, pr = ([rows[0] for name, rows in probe.calls if name == arm] for arm in arms)
    assert main == pr
    assert len(set(main[-60:])) == 60


@pytest.mark.parametrize(
    ("measurement", "protocol", "message"),
    [
        (LATENCY, "input_shape: [1]", "has `rows`, which says from where in the data `batch_size` takes its rows"),
        ("forward_flops", "batch_size: 1", "`forward_flops` is measured on one batch"),
    ],
)
def test_rows_is_refused_where_it_would_have_no_effect(project, measurement, protocol, message):
    component = f"kind: measurement, id: m, measurement: {measurement}, direction: lower"
    components = f"[{{{component}, protocol: {{{protocol}, rows: all}}}}]"
    project.write("task.yaml", f"metric: {{id: accuracy}}\nevaluation: {{components: {components}}}")
    run = project.run()
    assert (run.code, message in run.text) == (2, True)


def test_a_model_on_mps_is_named_and_waited_for(gate, probe, monkeypatch):
    code = """
    class OnMps(nn.Parameter):
        device = torch.device("mps")
    def apple():
        net = Watched(ms=0)
        net.weight = OnMps(net.weight.data)
        return net
    def inputs(): return [1]
    """
    monkeypatch.setattr(torch.mps, "synchronize", lambda: setattr(probe, "time", probe.time + 0.020))
    run = gate(unrun("apple"), code, latency=(LATENCY, {"inputs": "models.py:inputs"}), limits=[("latency", "<=", 5)])
    assert "20 ms (median of 50 calls on mps)" in run.text
