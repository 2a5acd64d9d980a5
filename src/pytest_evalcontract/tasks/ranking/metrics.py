"""Metrics of rankings, as trec_eval defines them. Each is the mean of a score for each query."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.metric import Metric
from pytest_evalcontract.metrics.sums import FromSums, RowSums, mean_of

from .rankings import Grades, Ranking, RankingRows, Rankings

Cutoff = Annotated[int, Field(ge=1)]
Hits = Sequence[tuple[int, float]]  # the rank, from 1, and the grade of each relevant id that was found
Relevant = Sequence[float]  # the grades of all relevant ids


@built_in(Rankings, "higher", SHARE)
def ndcg(k: Cutoff | None = None) -> Metric[RankingRows]:
    """The discounted gain of the first `k` ids, over that of the best possible ranking."""

    def score(hits: Hits, relevant: Relevant) -> float:
        ideal = list(enumerate(sorted(relevant, reverse=True)[:k], 1))
        return _discounted_gain(hits) / _discounted_gain(ideal)

    return _mean_over_queries(score, k)


@built_in(Rankings, "higher", SHARE)
def mrr(k: Cutoff | None = None) -> Metric[RankingRows]:
    """The mean of 1 over the rank of the first relevant id among the first `k`."""
    return _mean_over_queries(lambda hits, _: 1 / hits[0][0], k)


@built_in(Rankings, "higher", SHARE, name="map")
def mean_average_precision(k: Cutoff | None = None) -> Metric[RankingRows]:
    """The mean over queries of the average precision of the first `k` ids."""

    def score(hits: Hits, relevant: Relevant) -> float:
        return sum(found / rank for found, (rank, _) in enumerate(hits, 1)) / len(relevant)

    return _mean_over_queries(score, k)


@built_in(Rankings, "higher", SHARE)
def recall_at_k(k: Cutoff) -> Metric[RankingRows]:
    """The share of a query's relevant ids that are among the first `k`."""
    return _mean_over_queries(lambda hits, relevant: len(hits) / len(relevant), k)


@built_in(Rankings, "higher", SHARE)
def precision_at_k(k: Cutoff) -> Metric[RankingRows]:
    """The relevant ids among a query's first `k`, over `k`."""
    return _mean_over_queries(lambda hits, _: len(hits) / k, k)


def _mean_over_queries(score: Callable[[Hits, Relevant], float], k: int | None) -> Metric[RankingRows]:
    """A query with no hit among its first `k` scores 0, also if it has nothing relevant."""

    def of_query(grades: Grades, ranking: Ranking) -> float:
        hits = _hits(grades, ranking[:k])
        return score(hits, [grade for grade in grades.values() if grade > 0]) if hits else 0.0

    def sums(rows: RankingRows) -> RowSums:
        return mean_of(np.fromiter(map(of_query, rows.truth, rows.predicted), float, len(rows)), span=1.0)

    return FromSums(sums, is_costly=True)


def _hits(grades: Grades, ranking: Ranking) -> Hits:
    """An id earns its grade only where it first stands."""
    unfound = dict(grades)
    return [(rank, grade) for rank, name in enumerate(ranking, 1) if (grade := unfound.pop(name, 0.0)) > 0]


def _discounted_gain(hits: Hits) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in hits)
