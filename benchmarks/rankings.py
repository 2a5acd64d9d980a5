"""What an interval for nDCG costs beside the two values, and how a whole run's time grows with its queries."""

import statistics
import sys
import time

import numpy as np
from harness import OURS, folder, in_turns, report

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.paired import paired_interval
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tasks.ranking.rankings import RankingRows
from pytest_evalcontract.tasks.registry import built_ins
from pytest_evalcontract.verdict.limits import Limit

ROWS, DEPTH, JUDGED, POOL = 10_000, 20, 5, 40
CONTRACT = """
metric: {id: ndcg, kwargs: {k: 10}}
data: {path: test.qrels}
evaluation:
  constraints: [{component: ndcg, op: ">=", threshold: baseline, tolerance: {absolute: 0.05}, confidence: 0.95}]
candidates: {main: {predictions: main.run}, pr: {predictions: pr.run}}
baseline: main
"""


def workload(rows):
    """The grades of each query, and two arms' rankings."""
    rng = np.random.default_rng(0)

    def draw(count):
        chosen = rng.random((rows, POOL)).argsort(axis=1)[:, :count] + POOL * np.arange(rows)[:, None]
        return [tuple(f"d{number}" for number in row) for row in chosen.tolist()]

    return [{name: 1 + place % 3 for place, name in enumerate(row)} for row in draw(JUDGED)], draw(DEPTH), draw(DEPTH)


def interval():
    truth, *arms = (np.fromiter(column, object) for column in workload(ROWS))
    rule = Constraint.model_validate({"component": "ndcg", "op": ">=", "threshold": "baseline"})
    turns = []
    for _ in range(9):
        start = time.perf_counter()
        ours, theirs = (
            Scored(built_ins()["ndcg"].make({"k": 10}), RankingRows(truth=truth, predicted=arm)) for arm in arms
        )
        difference = ours.value - theirs.value
        valued = time.perf_counter()
        paired_interval(Arms([ours], [theirs]), Limit(rule, theirs.value), difference, 0.95)
        turns.append((valued - start, time.perf_counter() - start))
    alone, both = map(statistics.median, zip(*turns, strict=True))
    line = f"ndcg on {ROWS:,} rows: two values {alone * 1000:.0f} ms, with their interval {both * 1000:.0f} ms"
    return report(f"{line}; {both / alone:.2f}x (at most 2x)", both <= 2 * alone)


def project(rows):
    def as_run(rankings):
        return "".join(
            f"{query} Q0 {name} {rank} {-rank} x\n"
            for query, row in enumerate(rankings)
            for rank, name in enumerate(row)
        )

    truth, main, pr = workload(rows)
    qrels = "".join(f"{query} 0 {name} {grade}\n" for query, row in enumerate(truth) for name, grade in row.items())
    return folder(task_yaml=CONTRACT, test_qrels=qrels, main_run=as_run(main), pr_run=as_run(pr))


def growth():
    with project(ROWS) as one, project(10 * ROWS) as ten:
        before, after = in_turns([(OURS, one), (OURS, ten)], 3)
    ratio = after.seconds / before.seconds
    line = f"{ROWS:,} to {10 * ROWS:,} queries: {before} to {after}"
    return report(f"{line}; {ratio:.1f}x the time (at most 11x)", ratio <= 11)


if __name__ == "__main__":
    sys.exit(not all([interval(), growth()]))
