"""Simulated segmenters, as pixel counts, and how often the interval passes them. Seeded."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from pytest_evalcontract.contract.task.schema import Constraint, MetricEntry
from pytest_evalcontract.metrics.additive import additive_metric
from pytest_evalcontract.metrics.functions import UserFunction
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.paired import paired_interval
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tasks.masks.rows import MaskRows
from pytest_evalcontract.tasks.registry import built_ins
from pytest_evalcontract.verdict.limits import Limit

PIXELS = 512 * 512
PRESENCE, SIZES = np.array([0.9, 0.6, 0.25]), np.array([9000, 2500, 400])  # of each class other than 0


@dataclass(frozen=True)
class Design:
    units: int
    masks: int = 1  # of each unit; with more, the units are patients
    damage: str = "everywhere"  # or it gives empty masks for some `images`, or for some whole `patients`


def draw(rng, design, units, loss):
    """The candidate's rows and the baseline's. A mask's luck adds up its own, its patient's and each arm's."""

    def normal(of_patient, of_mask):
        shared = rng.normal(0, of_patient, (units, 3)).repeat(design.masks, axis=0)
        return shared + rng.normal(0, of_mask, shared.shape)

    sizes = np.minimum(SIZES * np.exp(normal(0.5, 0.5)), PIXELS / 8)
    actual = np.ceil(sizes) * (rng.random(sizes.shape) < PRESENCE)
    difficulty = normal(0.5, 0.5) - 2

    def arm(shift, is_empty):
        missed, added = (np.rint(actual * expit(difficulty + normal(0.15, 0.25) + shift)) for _ in range(2))
        hits, added = (actual - missed) * ~is_empty[:, None], added * ~is_empty[:, None]
        background = PIXELS - actual.sum(axis=1)
        return MaskRows(
            **dict.fromkeys(("truth", "predicted", "answer_files"), np.zeros(len(actual))),
            actual=np.column_stack([background, actual]),
            marked=np.column_stack([PIXELS - (hits + added).sum(axis=1), hits + added]),
            hits=np.column_stack([background - added.sum(axis=1), hits]),
            classes=(0, 1, 2, 3),
            of_data=4,
        )

    luck = rng.random(units).repeat(design.masks) if design.damage == "patients" else rng.random(len(actual))
    never = np.zeros(len(actual), bool)
    return arm(loss, never) if design.damage == "everywhere" else arm(0, luck < loss), arm(0, never)


def scored(name, rows):
    """`finish` stands for a user's Dice of all pixels that are no background."""
    if name != "finish":
        return Scored(built_ins()[name].make({}), rows)
    counts = np.column_stack([own[:, 1:].sum(axis=1) for own in (rows.hits, rows.actual, rows.marked)])
    function = UserFunction(lambda *_: counts, MetricEntry.model_validate({"id": "own", "function": "own.py:counts"}))
    return Scored(additive_metric(function, lambda totals: 2 * totals[0] / totals[1:].sum()), rows)


@cache
def loss_at_the_limit(name, design, allowance, population):
    def excess(loss):
        ours, theirs = draw(np.random.default_rng(1), design, population // design.masks, loss)
        return scored(name, theirs).value - scored(name, ours).value - allowance

    return brentq(excess, 0, 0.9, xtol=1e-4)


def pass_rate(name, design, allowance, trials, *, at_limit, population=1_000_000):
    """`population`: the masks on which the true loss is measured."""
    loss = loss_at_the_limit(name, design, allowance, population) if at_limit else 0
    keys = {"op": ">=", "threshold": "baseline", "tolerance": {"absolute": allowance}}
    rule, rng = Constraint.model_validate({"component": "m", **keys}), np.random.default_rng(0)
    clusters = np.arange(design.units).repeat(design.masks) if design.masks > 1 else None
    passes = 0
    for _ in range(trials):
        ours, theirs = (scored(name, rows) for rows in draw(rng, design, design.units, loss))
        limit = Limit(rule, theirs.value)
        result = paired_interval(Arms([ours], [theirs], clusters), limit, float(limit.distance(ours.value)), 0.95)
        passes += limit.outcome(result.interval, final=True) == "passed"
    return passes / trials
