"""How often a row interval passes a candidate whose true drop is exactly the allowance. Seeded."""

import math

import numpy as np

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.evidence.data.rows import Counts, Rows
from pytest_evalcontract.evidence.metrics.built_in import BUILT_IN
from pytest_evalcontract.evidence.metrics.paired import paired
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
    metric = BUILT_IN[name]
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
        candidate, baseline = (Rows(truth[picked], arm[picked], LABELS, len(LABELS)) for arm in (ours, theirs))
        limit = Limit(rule, metric(baseline))
        result = paired(metric, candidate, baseline, limit, float(limit.distance(metric(candidate))), 0.95)
        passes += limit.outcome(result.interval, final=True) == "passed"
    return passes / trials


def within_error(rate, trials):
    """At most 5%, give or take two standard errors of the simulation."""
    return rate <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / trials)
