"""p95 and p99 against a baseline, on fake clocks."""

import itertools
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.task.schema import Constraint, Protocol
from pytest_evalcontract.systems.batches import Batch, Feed
from pytest_evalcontract.systems.local import LocalHost
from pytest_evalcontract.systems.measuring.timing import Pairing
from pytest_evalcontract.systems.measuring.usage import ThreadUsage
from pytest_evalcontract.verdict.stats.latency import BLOCKS, TAILS, TailBlock, TimedCall, ratio_bounds, rule_on_tail

from support.timed_project import CLOCK, FAKE

RULE = Constraint.model_validate(
    {"component": "tail", "op": "<=", "threshold": "baseline", "tolerance": {"relative": 0.1}}
)
CONTRACT = """
metric: {{id: accuracy}}
data: {{path: data.csv, id: id, label: x}}
evaluation:
  components:
    - {{kind: measurement, id: tail, measurement: inference_latency_ms, direction: lower,
       protocol: {{batch_size: 1, {protocol}}}}}
  constraints:
    - {{component: tail, op: "<=", threshold: baseline, tolerance: {{relative: 0.1}}, on_inconclusive: warn}}
candidates:
  main: {{predict: "rows.py:predict", isolate: {isolate}}}
  pr: {{predict: "rows.py:predict", kwargs: {{long_ms: {long_ms}}}, isolate: {isolate}}}
baseline: main
"""
ROWS = """
import fake

def predict(rows, long_ms=1):
    fake.spend(long_ms if rows["length"][0] == 9 else 1)
    return [1] * len(rows)
"""


def gate(project, protocol, *args, long_ms=1, isolate=False):
    """One row in ten is long, and never the first."""
    project.write("fake.py", FAKE)
    project.write("rows.py", ROWS)
    project.csv("data.csv", id=range(10), x=[0, 1] * 5, length=range(10))
    project.write("task.yaml", CONTRACT.format(protocol=protocol, long_ms=long_ms, isolate=isolate))
    return project.run(*CLOCK, *args)


@pytest.mark.parametrize(
    ("protocol", "long_ms", "outcome", "words"),
    [
        ("statistic: p95", 2, "failed", "2 ms (+100.0%; p95 of 2,000 calls of each arm)"),
        ("statistic: p95, repeats: 510", 1.05, "passed", "p95 of 510 calls"),
        ("statistic: p95, repeats: 500, rows: first", 2, "passed", "+0.0%"),
        ("statistic: p95, repeats: 50", 1, "inconclusive", "p95 needs 500 calls at least"),
        ("statistic: p99, repeats: 200", 2, "failed", "p99 needs 2,500 calls at least"),
    ],
)
def test_a_tail_against_the_baseline(project, protocol, long_ms, outcome, words):
    check = gate(project, protocol, long_ms=long_ms).check("pr", "tail<=baseline")
    assert check["outcome"] == outcome
    assert words in check["message"].replace("-0.0%", "+0.0%")


def test_a_tail_is_timed_in_workers_too(project):
    check = gate(project, "statistic: p95, repeats: 500", long_ms=2, isolate=True).check("pr", "tail<=baseline")
    assert (check["outcome"], check["comparison"]["value"]) == ("failed", pytest.approx(2))
    assert "worker processes" in check["comparison"]["method"]


def test_a_timeout_ends_the_measurement_and_decides_nothing():
    blocks = [TailBlock([TimedCall(1.0)] * 100, [TimedCall(1.0)] * 100)] * 3
    ruling = rule_on_tail(RULE, TAILS["p95"], blocks, [2000], str)
    assert ruling.outcome == "inconclusive"
    assert "the timeout ended the measurement after 300 of 2,000 calls" in ruling.message


def test_writing_the_default_of_the_median_is_a_protected_change(project):
    gate(project, "statistic: p95", "--collect-only")
    project.commit()
    assert (
        "component tail: repeats (none) -> 50"
        in gate(project, "statistic: p95, repeats: 50", "--eval-protect=main").text
    )


@pytest.mark.parametrize("period", [2, 5, 10])
def test_turns_in_workers_miss_no_call_that_is_slow_at_regular_intervals(period):
    now = [0.0]

    def host(slow_ms):
        calls = []

        def call():
            calls.append(None)
            now[0] += (slow_ms if len(calls) % period == 1 else 1) / 1000

        candidate = Candidate.model_validate({"model": "fixture:function"})
        return LocalHost(candidate, Path(), None, lambda _: call, lambda: now[0])

    protocol, feed = Protocol.model_validate({"inputs": "fixture:none"}), Feed.of(Batch(inputs=()))
    pairing = Pairing(lambda: nullcontext((host(2), host(1))), protocol, (feed, feed), in_workers=True)
    times = [call.ms for block in pairing.tail_blocks([600]) for call in block.candidate]
    assert len(times) == 600
    assert np.mean(np.array(times) > 1.5) == pytest.approx(1 / period, rel=0.25)


def simulated(rng, statistic, *, factor=1.0, doubled=0.0, held_up=0.0, interrupted=0.0, bursts=0, repeats=None):
    """The machine's pace drifts between blocks, and each arm has luck of its own in each."""
    tail = TAILS[statistic]
    sizes = tail.sizes(repeats)
    shape = 2, sizes[0] // BLOCKS

    def block(number):
        times = np.exp(rng.normal(0, 0.08, shape) + rng.normal(0, 0.02, (2, 1)) + rng.normal(0, 0.05))
        times[0] *= factor * (1 + (rng.random(shape[1]) < doubled))
        times += (rng.random(shape) < interrupted) * rng.uniform(0.2, 1, shape)
        if number % BLOCKS < bursts:  # the host takes time that the guest counts as its own
            times += (rng.random(shape) < 0.4) * rng.normal(20, 0.5, shape)
        waits = (rng.random(shape) < held_up) * 40
        return TailBlock(*np.stack([times + waits, waits / (times + waits)], axis=-1))  # a row is a `TimedCall`

    return rule_on_tail(RULE, tail, map(block, itertools.count()), sizes, str)


@pytest.mark.parametrize(
    ("statistic", "trials", "change", "outcome", "least", "most"),
    [
        ("p95", 500, {"factor": 1.1, "repeats": 2000}, "passed", 0, 0.05),
        ("p95", 100, {"factor": 1.1}, "passed", 0, 0.05),
        ("p95", 40, {"interrupted": 0.06}, "passed", 0.95, 1),
        ("p95", 100, {}, "passed", 0.95, 1),
        ("p95", 100, {"doubled": 0.1}, "failed", 0.95, 1),
        ("p99", 20, {"factor": 1.1, "repeats": 20_000}, "passed", 0, 0.05),
        ("p99", 5, {"doubled": 0.02}, "failed", 1, 1),
    ],
)
def test_false_passes_at_the_limit_and_power(statistic, trials, change, outcome, least, most):
    rng = np.random.default_rng(0)
    share = np.mean([simulated(rng, statistic, **change).outcome == outcome for _ in range(trials)])
    assert least <= share <= most


def test_waits_that_both_arms_share_do_not_bury_a_slower_tail():
    rng = np.random.default_rng(0)
    slower = simulated(rng, "p95", doubled=0.1, held_up=0.2)
    assert slower.comparison.value < 1.05 * slower.comparison.baseline  # by the wall clock, it is no slower
    assert slower.outcome == "inconclusive"
    assert "machine    it is loaded: 20." in slower.message or "machine    it is loaded: 19." in slower.message
    assert simulated(rng, "p95", held_up=0.2).outcome == "inconclusive"
    assert simulated(rng, "p95", factor=0.5, held_up=0.02).outcome == "passed"
    assert "machine" not in simulated(rng, "p95", doubled=0.1).message


def test_a_few_disturbed_blocks_do_not_bury_a_slower_tail():
    rng = np.random.default_rng(0)
    slower = simulated(rng, "p95", doubled=0.1, bursts=5)
    assert slower.comparison.value < 1.05 * slower.comparison.baseline  # over all calls, it is no slower
    assert slower.outcome == "inconclusive"
    assert simulated(rng, "p95", bursts=5).outcome == "passed"


def test_more_calls_are_taken_only_while_the_result_is_open_and_the_user_chose_no_number():
    def calls(**change):
        return simulated(np.random.default_rng(0), "p95", **change).comparison.support

    assert (calls(), calls(factor=1.1), calls(factor=1.1, repeats=1000)) == (2000, 16_000, 1000)


def test_only_time_that_a_thread_did_not_give_up_is_the_machines():
    before = ThreadUsage(0, 0, 7)
    assert ThreadUsage(0.004, 0.001, 7).share_lost_since(before) == 0.75
    assert ThreadUsage(0.004, 0.001, 8).share_lost_since(before) == 0


def test_the_bounds_are_the_outermost_ratios_that_the_count_of_slow_calls_allows():
    ours, theirs = np.random.default_rng(1).lognormal(0, 0.3, (2, BLOCKS, 100))

    def surplus_and_margin(ratio):
        cut = np.quantile([ours / ratio, theirs], 0.95)
        differences = (ours / ratio > cut).sum(axis=1) - (theirs > cut).sum(axis=1)
        return differences.sum(), 1 + stats.t.ppf(0.95, BLOCKS - 1) * np.sqrt(BLOCKS * differences.var(ddof=1) + 1)

    kept = [ratio for ratio in np.arange(0.85, 1.15, 0.0005) if abs((pair := surplus_and_margin(ratio))[0]) <= pair[1]]
    bounds = ratio_bounds(ours.ravel(), theirs.ravel(), np.repeat(np.arange(BLOCKS), 100), 0.95, 0.95)
    assert bounds == pytest.approx((kept[0], kept[-1]), abs=0.0005)
