"""Simulated systems that answer at random, on rows that differ in difficulty, judged by the product's own intervals."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.paired import paired_interval
from pytest_evalcontract.metrics.row_scores import MeanScore
from pytest_evalcontract.metrics.samples import OverSamples, chance_of_passing
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.rows import LabelRows, Rows
from pytest_evalcontract.tables.samples import pooled
from pytest_evalcontract.tasks.registry import built_ins
from pytest_evalcontract.verdict.limits import Limit

ROWS, SAMPLES, ALLOWANCE = 200, 5, 0.05
# Each metric's true value on a row, from the chance that one answer to it is right.
METRICS = {
    "mean score": lambda chance: chance,
    "accuracy": lambda chance: chance,
    "pass_at: 3": lambda chance: 1 - (1 - chance) ** 3,
    "pass_all: 3": lambda chance: chance**3,
}


@dataclass(frozen=True)
class Damage:
    """How the candidate is worse: in the log odds of every row, or by never getting some rows right."""

    breaks_rows: bool

    def chances(self, rng, rows, amount):
        shared = rng.normal(1.5, 2, rows)
        theirs, ours = (shared + rng.normal(0, 0.5, rows) for _ in range(2))
        is_broken = rng.random(rows) < amount
        return expit(theirs), expit(ours) * ~is_broken if self.breaks_rows else expit(ours - 4 * amount)


DAMAGES = {"every row is harder": Damage(breaks_rows=False), "some rows break": Damage(breaks_rows=True)}


@cache
def amount_for(metric, damage, loss):
    """The damage that costs the metric so much, on all rows that could be drawn."""

    def excess(amount):
        theirs, ours = map(METRICS[metric], damage.chances(np.random.default_rng(0), 400_000, amount))
        return (theirs - ours).mean() - loss

    return brentq(excess, 0, 1, xtol=1e-4) if loss else 0


def scored(metric, chances, rng, *, as_independent):
    samples = rng.random((SAMPLES, len(chances))) < chances
    if metric == "accuracy":
        truth = np.ones(len(chances), np.uint8)
        rows = [LabelRows(truth=truth, predicted=own.astype(np.uint8), labels=("0", "1"), classes=2) for own in samples]
        answers = Scored(built_ins()["accuracy"].make({}), pooled(rows))
    else:
        answers = Scored(MeanScore(), pooled([Rows(predicted=own.astype(float)) for own in samples]))
    if as_independent:
        return answers
    over = OverSamples(answers, SAMPLES)
    return chance_of_passing(over, 3, needs_all="all" in metric) if metric.startswith("pass") else over


def pass_rate(metric, damage, loss, trials, *, as_independent=False):
    """`as_independent`: each answer counts as a row, as it would without `samples`."""
    rule = {"component": "m", "op": ">=", "threshold": "baseline", "tolerance": {"absolute": ALLOWANCE}}
    rng, passes = np.random.default_rng(1), 0
    for _ in range(trials):
        chances = damage.chances(rng, ROWS, amount_for(metric, damage, loss))
        theirs, ours = (scored(metric, own, rng, as_independent=as_independent) for own in chances)
        limit = Limit(Constraint.model_validate(rule), theirs.value)
        paired = paired_interval(Arms([ours], [theirs]), limit, float(limit.distance(ours.value)), 0.95)
        passes += limit.outcome(paired.interval, final=True) == "passed"
    return passes / trials
