"""A paired interval on 100,000 rows of 10 classes, beside 2,000 resamples of the rows with numpy."""

import statistics
import sys
import time

import numpy as np
from harness import report

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.paired import paired_interval
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.rows import LabelRows
from pytest_evalcontract.tasks.registry import built_ins
from pytest_evalcontract.verdict.limits import Limit

ROWS, CLASSES = 100_000, 10
rng = np.random.default_rng(0)
TRUTH = rng.integers(CLASSES, size=ROWS)
ARMS = [np.where(rng.random(ROWS) < share, TRUTH, rng.integers(CLASSES, size=ROWS)) for share in (0.905, 0.9)]
FORMULAS = {
    "accuracy": lambda matrix: matrix.trace() / matrix.sum(),
    "balanced_accuracy": lambda matrix: (matrix.diagonal() / matrix.sum(1)).mean(),
    "macro_f1": lambda matrix: (2 * matrix.diagonal() / (matrix.sum(0) + matrix.sum(1))).mean(),
}


def ours(name):
    rule = Constraint.model_validate({"component": name, "op": ">=", "threshold": "baseline"})
    candidate, baseline = (
        LabelRows(truth=TRUTH, predicted=arm, labels=tuple(map(str, range(CLASSES))), classes=CLASSES) for arm in ARMS
    )
    arms = [Scored(built_ins()[name].make({}), rows) for rows in (candidate, baseline)]
    estimate = arms[0].value - arms[1].value
    interval = paired_interval(Arms(arms[:1], arms[1:]), Limit(rule, 0.9), estimate, 0.95).interval
    return interval.low, interval.high


def by_resampling(name):
    cells = [TRUTH * CLASSES + arm for arm in ARMS]
    differences = []
    for _ in range(2000):
        rows = rng.integers(ROWS, size=ROWS)
        a, b = (FORMULAS[name](np.bincount(arm[rows]).reshape(CLASSES, CLASSES)) for arm in cells)
        differences.append(a - b)
    return tuple(np.quantile(differences, [0.05, 0.95]))


def timed(function, name):
    start = time.perf_counter()
    bounds = function(name)
    return time.perf_counter() - start, bounds


def compare(name):
    ours(name)
    turns = [(timed(ours, name), timed(by_resampling, name)) for _ in range(3)]
    fast, slow = (statistics.median(turn[side][0] for turn in turns) for side in (0, 1))
    (_, bounds), (_, reference) = turns[0]
    agree = np.allclose(bounds, reference, atol=3e-4)
    line = f"{name}: {fast * 1000:.0f} ms beside {slow:.2f} s, {slow / fast:.0f}x (at least 50x)"
    line += f"; bounds {np.round(bounds, 4)} and {np.round(reference, 4)}"
    return report(line, slow / fast >= 50 and agree)


if __name__ == "__main__":
    sys.exit(not all([compare(name) for name in FORMULAS]))  # noqa: C419 (a miss must not cut the list short)
