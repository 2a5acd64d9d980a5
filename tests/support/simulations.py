"""How often a row interval passes a candidate whose true drop is exactly the allowance. Seeded."""

import math
from functools import partial
from itertools import product

import numpy as np
from scipy.stats import binom

from pytest_evalcontract.contract.task.schema import Constraint, MetricEntry
from pytest_evalcontract.metrics.functions import UserFunction
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.paired import paired_interval
from pytest_evalcontract.metrics.intervals.slices import Slice, judge_slices
from pytest_evalcontract.metrics.row_scores import MeanScore
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.rows import Counts, LabelRows, Rows, TruthRows
from pytest_evalcontract.tasks.registry import built_ins
from pytest_evalcontract.verdict.limits import Limit

SHARES = np.array([0.6, 0.3, 0.1])
LABELS = ("a", "b", "c")
DROP = 0.01


def population(loss, gain):
    """Each cell's truth, candidate's label, baseline's label and probability. Both arms miss 8% of each class."""
    cells = []
    for label, share in enumerate(SHARES):
        wrong = (label + 1) % len(SHARES)
        kinds = ((label, label, 0.92 - loss - gain), (wrong, label, loss), (label, wrong, gain), (wrong, wrong, 0.08))
        cells += [(label, ours, theirs, share * chance) for ours, theirs, chance in kinds]
    truth, ours, theirs, chances = map(np.array, zip(*cells, strict=True))
    return truth, ours, theirs, chances


def true_drop(metric, loss, gain):
    truth, ours, theirs, chances = population(loss, gain)
    candidate, baseline = (
        metric.formula(
            Counts(
                *(np.bincount(c, w) for c, w in ((truth, chances), (arm, chances), (truth, chances * (arm == truth))))
            ),
            None,
        )
        for arm in (ours, theirs)
    )
    return baseline - candidate


def false_pass_rate(name, rows, gain, trials, allowance=DROP):
    metric = built_ins()[name].make({})
    losses = np.linspace(gain, gain + 0.05, 201)
    loss = np.interp(DROP, [true_drop(metric, loss, gain) for loss in losses], losses)
    truth, ours, theirs, chances = population(loss, gain)
    rule = Constraint.model_validate(
        {"component": name, "op": ">=", "threshold": "baseline", "tolerance": {"absolute": allowance}}
    )
    rng = np.random.default_rng(rows)
    passes = 0
    for _ in range(trials):
        picked = np.repeat(np.arange(len(chances)), rng.multinomial(rows, chances))
        candidate, baseline = (
            LabelRows(truth=truth[picked], predicted=arm[picked], labels=LABELS, classes=len(LABELS))
            for arm in (ours, theirs)
        )
        limit = Limit(rule, metric.value(baseline))
        arms = Arms([Scored(metric, candidate)], [Scored(metric, baseline)])
        result = paired_interval(
            arms,
            limit,
            float(limit.distance(metric.value(candidate))),
            0.95,
        )
        passes += limit.outcome(result.interval, final=True) == "passed"
    return passes / trials


def within_error(rate, trials):
    """At most 5%, give or take two standard errors of the simulation."""
    return rate <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / trials)


def passes(metric, ours, theirs, op, allowance):
    rule = Constraint.model_validate(
        {"component": "m", "op": op, "threshold": "baseline", "tolerance": {"absolute": allowance}}
    )
    limit = Limit(rule, metric.value(theirs))
    result = paired_interval(
        Arms([Scored(metric, ours)], [Scored(metric, theirs)]), limit, float(limit.distance(metric.value(ours))), 0.95
    )
    return limit.outcome(result.interval, final=True) == "passed"


def error_pass_rate(metric, rows, trials, loss, allowance):
    """For a mean absolute error. Errors are skewed, and the candidate's are larger by `loss` on average."""
    rng = np.random.default_rng(rows)
    count = 0
    for _ in range(trials):
        shared = rng.exponential(0.7, rows)
        ours, theirs = (
            TruthRows(truth=np.zeros(rows), predicted=shared + rng.exponential(0.3 + extra, rows))
            for extra in (loss, 0)
        )
        count += passes(metric, ours, theirs, "<=", allowance)
    return count / trials


def score_pass_rate(rows, trials, loss, allowance):
    """For a judge's scores in quarters. The candidate loses a whole point on a few rows, and is otherwise as good."""
    rng = np.random.default_rng(rows)
    count = 0
    for _ in range(trials):
        theirs = rng.choice([0.5, 0.75, 1.0], rows, p=[0.1, 0.2, 0.7])
        ours = np.where(rng.random(rows) < loss / 0.9, 0.0, theirs)  # 0.9 is the mean score
        count += passes(MeanScore(), Rows(predicted=ours), Rows(predicted=theirs), ">=", allowance)
    return count / trials


def mae_as_function():
    entry = MetricEntry.model_validate({"id": "m", "function": "own.py:mae"})
    return UserFunction(lambda y_true, y_pred: np.abs(y_pred - y_true).sum() / len(y_true), entry)


# Each takes the rows, the trials, the true loss and the allowance.
METHODS = {
    "mean of errors": partial(error_pass_rate, built_ins()["mae"].make({})),
    "mean of scores": score_pass_rate,
    "resampled function": partial(error_pass_rate, mae_as_function()),
}


NEGLIGIBLE = 1e-6


def likely_counts(rows, share):
    """Each number of rows that may be hit, with its binomial probability."""
    chances = binom.pmf(np.arange(rows + 1), rows, share)
    return [(count, chance) for count, chance in enumerate(chances) if chance > NEGLIGIBLE]


def jackknife_passes(is_right, was_right, allowance, weights=None):
    """The verdict on accuracy: with weights, or else for one slice under `each`."""
    truth = np.zeros(len(is_right), np.uint8)
    ours, theirs = (
        Scored(
            built_ins()["accuracy"].make({}),
            LabelRows(truth=truth, predicted=(~right).astype(np.uint8), labels=LABELS[:2], classes=2, weights=weights),
        )
        for right in (is_right, was_right)
    )
    keys = {"op": ">=", "threshold": "baseline", "tolerance": {"absolute": allowance}, "confidence": 0.95}
    rule, arms = Constraint.model_validate({"component": "accuracy", **keys}), Arms([ours], [theirs])
    if weights is None:
        (result,) = judge_slices(rule, [(Slice("all", np.arange(len(truth))), arms)])
        return result.outcome == "passed"
    limit = Limit(rule, theirs.value)
    interval = paired_interval(arms, limit, float(limit.distance(ours.value)), 0.95).interval
    return limit.outcome(interval, final=True) == "passed"


def chance_to_pass(rows, allowance, loss, weights=None):
    """Of a candidate that loses each row with the chance `loss`. Equal parts of the rows have each of `weights`.

    The verdict depends only on how many rows of each weight are lost, so this sums exact probabilities. Counts that
    are too unlikely to be tried count as passes.
    """
    parts = np.array_split(np.arange(rows), len(weights or [1]))
    by_row = weights and np.repeat(np.array(weights, float), [len(part) for part in parts])
    blocked = 0.0
    for outcome in product(*(likely_counts(len(part), loss) for part in parts)):
        counts, chances = zip(*outcome, strict=True)
        if (chance := math.prod(chances)) > NEGLIGIBLE:
            is_right = np.concatenate([np.arange(len(part)) >= lost for part, lost in zip(parts, counts, strict=True)])
            blocked += chance * (not jackknife_passes(is_right, np.ones(rows, bool), allowance, by_row))
    return 1 - blocked
