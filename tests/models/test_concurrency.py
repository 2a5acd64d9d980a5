"""`concurrency`, and the column `call_ms`."""

import json
from contextlib import contextmanager

import polars as pl
import pytest

from support.system_runs import edit, said_of, switch_for

SYSTEM = """
import asyncio, threading, time
from pathlib import Path

together, done = threading.Barrier(4, timeout=20), [threading.Event() for _ in range(9)]
async_together = asyncio.Barrier(4)

def plain(rows):
    return rows["n"] % 2

def threaded(rows):
    # Four calls must be in flight at once, and they end in reverse order.
    n = rows["n"][0]
    together.wait()
    assert n % 4 == 3 or done[n + 1].wait(20)
    done[n].set()
    return plain(rows)

async def awaited(rows):
    await asyncio.wait_for(async_together.wait(), 20)
    await asyncio.sleep(0.002 * (8 - rows["n"][0]))
    return plain(rows)

def failing(rows, how="raise"):
    with Path("calls.log").open("a") as log:
        log.write("x")
    if 5 not in rows["n"]:
        return plain(rows)
    if how == "raise":
        raise ConnectionError("refused")

async def exiting(rows):
    if 5 in rows["n"]:
        raise SystemExit(3)
    return plain(rows)

async def hanging(rows):
    await asyncio.sleep(600)

def forging(rows):
    time.sleep(0.02)
    return {"prediction": plain(rows).to_list(), "call_ms": [0.001] * len(rows)}

def ticking(rows):
    from pytest_evalcontract.systems import concurrent_calls
    concurrent_calls.perf_counter.now += rows["n"].sum() / 1000
    return plain(rows)
"""
TIMES = [{"id": "slowest", "key": "call_ms", "direction": "lower", "statistic": "p95"}]


@pytest.fixture
def write(project):
    project.write("system.py", SYSTEM)
    project.csv("data.csv", id=[f"q{n}" for n in range(8)], n=range(8), label=[n % 2 for n in range(8)])

    def write(candidates, **keys):
        for entry in candidates.values():
            if "predict" in entry and ":" not in entry["predict"]:
                entry["predict"] = f"system.py:{entry['predict']}"
        data = {"path": "data.csv", "id": "id", "label": "label"}
        project.write(
            "task.yaml", json.dumps({"metric": {"id": "accuracy"}, "data": data, "candidates": candidates} | keys)
        )

    return write


def test_calls_overlap_and_rows_keep_their_order(project, write):
    candidates = {
        "threads": {"predict": "threaded", "concurrency": 4},
        "async": {"predict": "awaited", "concurrency": 4},
        "shares-its-barrier": {"predict": "awaited", "concurrency": 4},
        "isolated": {"predict": "awaited", "concurrency": 4, "isolate": True},
        "limited": {"predict": "threaded", "concurrency": 4, "timeout_seconds": 60},
        "committed": {"predict": "threaded", "concurrency": 4, "git": "main"},
        "in-threes": {"predict": "plain", "concurrency": 2, "batch_size": 3},
        "serial": {"predict": "plain"},
    }
    write(candidates)
    project.commit()
    run = project.run()
    assert run.code == 0, run.text
    assert {run.value(name, "accuracy") for name in candidates} == {1}
    details = run.check("threads", "evidence")["details"]
    assert (details["batch_size"], details["concurrency"]) == (1, 4)
    saved = [pl.read_parquet(path) for path in run.folder.rglob("predictions.parquet")]
    assert [frame.columns for frame in saved] == [["id", "prediction"]] * len(candidates)


def test_progress_counts_every_row(project, write, monkeypatch):
    steps = []

    @contextmanager
    def progress(description, total):
        steps.append((description, total))
        yield steps.append

    monkeypatch.setattr("pytest_evalcontract.systems.answers.store.progress", progress)
    write({"pr": {"predict": "plain", "concurrency": 1, "batch_size": 3}})
    assert project.run().code == 0
    assert steps == [("pr: predicting", 8), 3, 3, 2]


def test_one_failed_call_invalidates_the_candidate_and_names_the_row(project, write):
    write(
        {
            "raises": {"predict": "failing", "concurrency": 3},
            "silent": {"predict": "failing", "concurrency": 3, "kwargs": {"how": "none"}},
            "batched": {"predict": "failing", "concurrency": 3, "batch_size": 2},
            "exits": {"predict": "exiting", "concurrency": 3},
            "forgot": {"predict": "exiting"},
            "isolated": {"predict": "failing", "concurrency": 3, "isolate": True},
            "hangs": {"predict": "hanging", "concurrency": 3, "timeout_seconds": 0.5},
            "sound": {"predict": "awaited", "concurrency": 4},
        }
    )
    run = project.run()
    assert [name for name, status in run.statuses.items() if status != "invalid"] == ["sound"]
    for name in ("raises", "isolated"):
        assert "the call for row 6 (id q5) failed: ConnectionError: [see the log" in said_of(run, name)
        assert f"{name}: the call for row 6 (id q5) failed: ConnectionError: refused (system.py:" in run.text
    assert "row 6 (id q5) failed: it gave None" in said_of(run, "silent")
    assert "rows 5 to 6 (id q4, q5) failed" in said_of(run, "batched")
    assert "exits: the call for row 6 (id q5) failed: SystemExit: 3" in run.text
    assert "needs a `predict` with `concurrency`" in said_of(run, "forgot")
    assert "timed out after 0.5 s" in said_of(run, "hangs")


def test_no_call_starts_after_a_failure(project, write):
    write({"pr": {"predict": "failing", "concurrency": 1}})
    assert project.run().code == 1
    assert (project.path / "calls.log").read_text() == "x" * 6


def test_a_fixture_that_hangs_meets_its_time_limit(project, write):
    project.write("conftest.py", "import pytest, system\n@pytest.fixture\ndef ask():\n    return system.hanging")
    write({"pr": {"predict": "fixture:ask", "concurrency": 2, "timeout_seconds": 0.05}})
    assert "timed out after 0.05 s" in said_of(project.run(), "pr")


def test_each_row_has_the_time_of_its_call_also_in_a_replay(project, write, monkeypatch):
    def clock():
        return clock.now

    clock.now = 0.0
    monkeypatch.setattr("pytest_evalcontract.systems.concurrent_calls.perf_counter", clock)
    project.csv("public.csv", id=[f"q{n}" for n in range(7, -1, -1)], n=range(7, -1, -1))
    write(
        {
            "pr": {"predict": "ticking", "isolate": False, "concurrency": 1},
            "pairs": {"predict": "ticking", "isolate": False, "concurrency": 1, "batch_size": 2},
        },
        data={"path": "data.csv", "public": "public.csv", "id": "id", "label": "label"},
        secondary_metrics=[*TIMES, {"id": "one", "key": "call_ms", "direction": "lower", "where": {"n": 2}}],
    )
    switch_off = switch_for(project, "system.py")
    first = project.run()
    switch_off()
    for run in (first, project.run("--eval-replay=evalcontract-report", report="again")):
        values = [run.value("pr", "slowest"), run.value("pr", "one"), run.value("pairs", "one")]
        assert values == pytest.approx([6.65, 2, 5])
    next(first.folder.rglob("pr/calls.parquet")).write_text("faster")
    run = project.run("--eval-replay=evalcontract-report", report="again")
    assert "the saved calls.parquet is missing, or has changed" in said_of(run, "pr")


def test_a_predict_cannot_supply_its_own_times(project, write):
    write(
        {"timed": {"predict": "forging", "concurrency": 8}, "untimed": {"predict": "forging"}},
        secondary_metrics=TIMES,
        evaluation={"constraints": [{"component": "slowest", "op": "<=", "threshold": 1}]},
    )
    run = project.run()
    assert run.statuses.keys() == {"timed", "untimed"}
    assert "eligible" not in run.statuses.values()
    assert run.value("timed", "slowest") >= 20
    assert "`call_ms` is measured only when the candidate runs with `concurrency`" in said_of(run, "untimed")


def test_what_a_contract_may_not_say_of_calls(project, write):
    rule = {"component": "slowest", "op": "<=", "threshold": "baseline", "tolerance": {"absolute": 1e6}}
    arms = {"main": {"predict": "plain", "concurrency": 2}, "pr": {"predict": "plain", "concurrency": 1}}
    write(arms, secondary_metrics=TIMES, baseline="main", evaluation={"constraints": [rule]})
    run = project.run()
    assert (run.code, run.statuses["pr"]) == (1, "inconclusive")
    assert "it has another `concurrency` than `main`" in run.text
    edit(project, "task.yaml", '"tolerance"', '"confidence": 0.9, "tolerance"')
    assert "task.yaml:1: `call_ms` takes no `confidence`" in project.run().text
    write({"pr": {"predictions": "data.csv", "concurrency": 2}})
    assert "has `concurrency`, which needs `predict`" in project.run().text
