"""The test run does not change the measurements of a candidate that shares its process."""

import cProfile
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
        "median": {"batch_size": 90, "rows": "first"},
        "all": {"batch_size": 90, "warmup": 0, "repeats": 3},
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
        ("forward_flops", "batch_size: 1", "`rows` has no effect here: only `inference_latency_ms` is taken"),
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
