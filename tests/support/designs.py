"""Simulated evaluations with clusters, seeds and slices, judged by the product's own metrics and intervals.

Each row has a margin: the model is right where it is positive. The margin adds up the row's own difficulty, its
cluster's, what one arm makes of that cluster, the luck of the seed, and noise. A loss lowers it everywhere.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from pytest_evalcontract.contract.task.schema import Constraint, MetricEntry
from pytest_evalcontract.metrics.functions import UserFunction
from pytest_evalcontract.metrics.groups import ByGroup, Grouping
from pytest_evalcontract.metrics.intervals.arms import Arms, mean_over_seeds
from pytest_evalcontract.metrics.intervals.paired import paired_interval
from pytest_evalcontract.metrics.intervals.slices import judge_slices, slices_of
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.rows import LabelRows
from pytest_evalcontract.tasks.registry import built_ins
from pytest_evalcontract.tasks.text.texts import TextRows
from pytest_evalcontract.verdict.limits import Limit

LOSS = 0.25  # of the margin; it costs about five points of accuracy


@dataclass(frozen=True)
class Design:
    clusters: int | None = None
    unequal: bool = False
    seeds: int = 1
    fixed_baseline: bool = False
    rows: int = 2000
    weighted: bool = False
    damaged_share: float = 1.0  # of the clusters, which then bear the whole loss


DESIGNS = {
    "20 unequal clusters": Design(clusters=20, unequal=True),
    "100 equal clusters": Design(clusters=100),
    "3 seeds": Design(seeds=3),
    "5 seeds": Design(seeds=5),
    "3 seeds, fixed baseline": Design(seeds=3, fixed_baseline=True),
    "5 seeds, fixed baseline": Design(seeds=5, fixed_baseline=True),
    "20 unequal clusters, 3 seeds": Design(clusters=20, unequal=True, seeds=3),
    "100 clusters, 5 seeds": Design(clusters=100, seeds=5),
    "weights": Design(weighted=True),
}


def labelled(margins, truth, weights=None):
    towards_one = np.where(truth == 1, margins, -margins)
    chance = 1 / (1 + np.exp(-towards_one))
    probabilities = np.column_stack([1 - chance, chance])
    predicted = (towards_one > 0).astype(np.uint8)
    return LabelRows(
        truth=truth,
        predicted=predicted,
        labels=("0", "1"),
        classes=2,
        probabilities=probabilities,
        positive=1,
        weights=weights,
    )


@cache
def transcripts():
    """Sentences of 8 and of 12 words, scored with each number of wrong words from 0 to 12."""
    pairs = [(["a"] * size, (["b"] * wrong + ["a"] * size)[:size]) for size in (8, 12) for wrong in range(13)]
    truth, predicted = (np.array([" ".join(words) for words in side], object) for side in zip(*pairs, strict=True))
    return Scored(built_ins()["wer"].make({}), TextRows(truth=truth, predicted=predicted))


def word_errors(margins, truth, weights):
    """The lower the margin, the more of a sentence's words are wrong."""
    wrong = np.rint((8 + 4 * truth) / (1 + np.exp(2 * margins))).astype(int)
    return transcripts().take(13 * truth + wrong)


def scorer(name):
    """Gives the function that scores margins, and whether higher is better."""
    if name == "wer":
        return word_errors, False
    if name == "function":
        entry = MetricEntry.model_validate({"id": "m", "function": "own.py:share_right"})
        metric = UserFunction(
            lambda y_true, y_pred, sample_weight=None: np.average(y_true == y_pred, weights=sample_weight), entry
        )
    else:
        metric = built_ins()[name].make({})
    return lambda margins, truth, weights: Scored(metric, labelled(margins, truth, weights)), True


def draw(design, score, loss, rng):
    rows = design.rows
    if design.clusters is None:
        clusters, count = np.arange(rows), rows
    else:
        count = design.clusters
        sizes = rng.lognormal(0, 0.8, count) if design.unequal else np.ones(count)
        clusters = np.repeat(np.arange(count), np.ceil(rows * sizes / sizes.sum()).astype(int))
    truth = (rng.random(len(clusters)) < 0.3).astype(np.uint8)
    weights = rng.lognormal(0, 1, len(clusters)) if design.weighted else None
    shared = 1.2 + rng.normal(0, 0.5, count)[clusters] + rng.normal(0, 0.8, len(clusters))
    damage = loss * (rng.random(count) < design.damaged_share)[clusters] / design.damaged_share

    def arm(margins, seeds):
        margins = margins + rng.normal(0, 0.15, count)[clusters]
        luck = rng.normal(0, 0.06, seeds) if seeds > 1 else [0]
        return [score(margins + own + rng.normal(0, 0.3, len(clusters)), truth, weights) for own in luck]

    theirs = arm(shared, 1 if design.fixed_baseline else design.seeds)
    return Arms(arm(shared - damage, design.seeds), theirs, None if design.clusters is None else clusters)


def values(arms):
    return [mean_over_seeds([run.value for run in arm]) for arm in arms.both]


@cache
def true_loss(name, damaged_share=1.0):
    """What LOSS costs on a million rows."""
    design = Design(rows=1_000_000, damaged_share=damaged_share)
    ours, theirs = values(draw(design, scorer(name)[0], LOSS, np.random.default_rng(0)))
    return abs(float(ours - theirs))


def rule(allowance, is_floor=True, **keys):
    op = ">=" if is_floor else "<="
    return Constraint.model_validate(
        {"component": "m", "op": op, "threshold": "baseline", "tolerance": {"absolute": allowance}, "confidence": 0.95}
        | keys
    )


def judged(arms, constraint):
    ours, theirs = values(arms)
    limit = Limit(constraint, theirs)
    result = paired_interval(arms, limit, float(limit.distance(ours)), 0.95)
    return limit.outcome(result.interval, final=True), result


def pass_rate(name, design, trials, *, at_limit):
    """The allowance is exactly what LOSS costs. The candidate has that loss, or is equally good."""
    score, is_floor = scorer(name)
    constraint, rng = rule(true_loss(name, design.damaged_share), is_floor), np.random.default_rng(1)
    outcomes = [judged(draw(design, score, LOSS if at_limit else 0, rng), constraint)[0] for _ in range(trials)]
    return outcomes.count("passed") / trials


def pass_rate_at_advised_size(design, allowance, trials):
    """An equally good candidate is inconclusive, and the evaluation is drawn anew at the advised size."""
    score, rng, outcomes = scorer("accuracy")[0], np.random.default_rng(2), []
    while len(outcomes) < trials:
        outcome, result = judged(draw(design, score, 0, rng), rule(allowance))
        if outcome == "inconclusive":
            words = result.remedy().replace(",", "").split()
            advised = {noun: int(count) for count, noun in pairwise(words) if count.isdigit()}
            larger = replace(design, seeds=advised.get("seeds", design.seeds), rows=advised.get("rows", design.rows))
            if "clusters" in advised:
                larger = replace(
                    larger, clusters=advised["clusters"], rows=design.rows * advised["clusters"] // design.clusters
                )
            if larger.rows * larger.seeds < 1_000_000:  # advice for an estimate at the very limit cannot be followed
                outcomes.append(judged(draw(larger, score, 0, rng), rule(allowance))[0])
    return outcomes.count("passed") / trials


def retrained(sizes, rng, *, cluster_rows=None, drop=0.0):
    """Two equally good models on slices of these sizes. In the first, the candidate loses `drop` of its accuracy."""
    codes = np.repeat(np.arange(len(sizes)), sizes)
    clusters = np.arange(len(codes)) // (cluster_rows or 1)
    truth, count = (rng.random(len(codes)) < 0.3).astype(np.uint8), clusters[-1] + 1
    shared = 1.2 + rng.normal(0, 0.5, count)[clusters] + rng.normal(0, 0.8, len(codes))
    ours, theirs = (shared + rng.normal(0, 0.15, count)[clusters] + rng.normal(0, 0.3, len(codes)) for _ in range(2))
    is_lost = (codes == 0) & (rng.random(len(codes)) < drop / 0.885)  # 0.885 is the accuracy of both
    ours = np.where(is_lost, -abs(ours), ours)
    score = scorer("accuracy")[0]
    return Arms([score(ours, truth, None)], [score(theirs, truth, None)], clusters if cluster_rows else None), codes


def failed_slices(arms, codes):
    slices = slices_of("s", codes, [str(code) for code in range(codes.max() + 1)], 20, arms.clusters)
    results = judge_slices(rule(0.02, each="s"), ((piece, arms.take(piece.members)) for piece in slices))
    return [result.slice.name for result in results if result.outcome == "failed"]


def false_alarm_rate(slices, trials, cluster_rows=None):
    """Slices hold 30 to 400 rows."""
    rng = np.random.default_rng(slices)
    sizes = np.geomspace(30, 400, slices).astype(int)
    return np.mean([bool(failed_slices(*retrained(sizes, rng, cluster_rows=cluster_rows))) for _ in range(trials)])


def catch_rate(trials, cluster_rows=None):
    """One of 50 slices of 400 rows loses 15 points."""
    rng = np.random.default_rng(0)
    drawn = (retrained([400] * 50, rng, cluster_rows=cluster_rows, drop=0.15) for _ in range(trials))
    return np.mean(["s = 0" in failed_slices(*each) for each in drawn])


def group_pass_rate(reduce, groups, trials, *, at_limit):
    """Groups of 1,000 rows are equally hard, but for the first, in which the candidate loses ten points or none."""
    rng, outcomes = np.random.default_rng(groups), []
    allowance = 0.1 / groups if reduce == "mean" else 0.1
    for _ in range(trials):
        arms, codes = retrained([1000] * groups, rng, cluster_rows=5, drop=0.1 if at_limit else 0)
        grouping = Grouping(
            "g", codes, [str(group) for group in range(groups)], reduce, "lower" if reduce == "gap" else "higher"
        )
        ours, theirs = ([ByGroup(arm[0], grouping)] for arm in arms.both)
        outcomes.append(judged(Arms(ours, theirs, arms.clusters), rule(allowance, reduce != "gap"))[0])
    return outcomes.count("passed") / trials
