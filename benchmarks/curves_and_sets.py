"""How often an interval on a curve, calibration or set metric passes a candidate whose true drop is the allowance.

`ece` and `recall_at_precision` refuse `confidence`. Their refusal is lifted here, to show why. Seeded.
"""

import sys

import numpy as np

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.paired import paired_interval
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.rows import LabelRows
from pytest_evalcontract.tasks.registry import built_ins, named_tasks
from pytest_evalcontract.tasks.sets.label_sets import SetRows
from pytest_evalcontract.verdict.limits import Limit

TRIALS = 200
ROWS = 1000
POPULATION = 200_000


def normal(rng, clusters):
    """Half of the variance is shared within a cluster."""
    return (rng.normal(size=len(clusters)) + rng.normal(size=len(clusters))[clusters]) / np.sqrt(2)


def label_rows(truth, shares):
    probabilities = np.column_stack([1 - shares, shares])
    chosen = probabilities.argmax(axis=1)
    return LabelRows(
        truth=truth.astype(int), predicted=chosen, labels=("0", "1"), classes=2, positive=1, probabilities=probabilities
    )


def calibrated(rng, clusters, noise=0.0, shift=0.0):
    """A tenth of the rows are positive. The candidate is the calibrated baseline, made noisy or shifted."""
    truth = normal(rng, clusters) > 1.2816
    log_odds = 2 * (normal(rng, clusters) + 2 * truth - 1) - np.log(9)
    arms = log_odds + noise * normal(rng, clusters) + shift, log_odds
    return [label_rows(truth, 1 / (1 + np.exp(-arm))) for arm in arms]


def plateau(rng, clusters):
    """The baseline's precision stays at 0.83 over its best rows, and the candidate's just under 0.8."""
    is_top, spread = normal(rng, clusters) > 1.04, 0.4 * rng.random(len(clusters))
    truth = rng.random(len(clusters)) < np.where(is_top, 0.83, 0.02)
    is_raised = is_top | (rng.random(len(clusters)) < 0.012)
    return [label_rows(truth, 0.5 * arm + spread) for arm in (is_raised, is_top)]


def label_sets(rng, clusters):
    """Five labels, of 40% to 2% of the rows. The candidate flips some of the baseline's answers."""
    truth = rng.random((len(clusters), 5)) < [0.4, 0.2, 0.1, 0.05, 0.02]
    baseline = truth ^ (rng.random(truth.shape) < 0.02)
    candidate = baseline ^ ((normal(rng, clusters) > 1.28)[:, None] & (rng.random(truth.shape) < 0.1))
    truth, *arms = (
        np.fromiter((tuple(np.flatnonzero(row).tolist()) for row in marks), object)
        for marks in (truth, candidate, baseline)
    )
    return [SetRows(truth=truth, predicted=arm, are_numbered=True) for arm in arms]


CASES = {
    "average_precision": (built_ins()["average_precision"], {}, lambda *draw: calibrated(*draw, noise=0.6)),
    "micro_f1": (built_ins()["micro_f1"], {}, label_sets),
    "macro_f1 of sets": (named_tasks()["sets"].metric("macro_f1"), {}, label_sets),
    "ece": (built_ins()["ece"], {}, lambda *draw: calibrated(*draw, shift=0.2)),
    "recall_at_precision": (built_ins()["recall_at_precision"], {"precision": 0.8}, plateau),
}


def false_pass_rate(metric, op, sample, drop, cluster_size):
    rng, clusters = np.random.default_rng(cluster_size), np.arange(ROWS) // cluster_size
    rule = {"component": "m", "op": op, "threshold": "baseline", "tolerance": {"absolute": drop}}
    passes = 0
    for _ in range(TRIALS):
        ours, theirs = (Scored(metric, rows) for rows in sample(rng, clusters))
        limit = Limit(Constraint.model_validate(rule), theirs.value)
        arms = Arms([ours], [theirs], clusters if cluster_size > 1 else None)
        result = paired_interval(arms, limit, float(limit.distance(ours.value)), 0.95)
        passes += limit.outcome(result.interval, final=True) == "passed"
    return passes / TRIALS


def main(names):
    print(f"False passes at 95% confidence, in {TRIALS} trials of {ROWS:,} rows: independent / in clusters of 5")
    for name in names or CASES:
        built_in, kwargs, sample = CASES[name]
        metric = built_in.make(kwargs)
        sizes = (5,) if metric.why_no_interval else (1, 5)  # resampling independent rows would take minutes
        type(metric).why_no_interval = None
        ours, theirs = map(metric.value, sample(np.random.default_rng(0), np.arange(POPULATION)))
        drop, op = abs(ours - theirs), ">=" if built_in.direction == "higher" else "<="
        rates = (f"{false_pass_rate(metric, op, sample, drop, size):.1%}" for size in sizes)
        print(f"{name:20} true drop {drop:.3f}: {' / '.join(rates)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
