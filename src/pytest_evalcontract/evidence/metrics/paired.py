"""The interval for the difference in a metric between two candidates that were scored on the same rows."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pytest_evalcontract.verdict.limits import Interval, Limit
from pytest_evalcontract.verdict.stats.bootstrap import Indexes, resampled, rows_by_width

from .metric import Metric, R


@dataclass(frozen=True)
class Paired:
    interval: Interval
    method: str
    rows_to_decide: Callable[[], int | None]


def paired_interval(metric: Metric[R], ours: R, theirs: R, limit: Limit, estimate: float, confidence: float) -> Paired:
    """Bounds on the candidate's value less the limit's factor times the baseline's."""
    factor = limit.constraint.factor
    ours, theirs = ours.aligned_with(theirs)
    candidate, baseline = metric.statistics(ours), metric.statistics(theirs)
    if candidate is None or baseline is None:
        with warnings.catch_warnings(action="ignore"):
            variants = [_difference(metric, *arms, factor) for arms in _with_pseudo_row(metric, ours, theirs)]
            interval = resampled(estimate, len(ours), variants, confidence)
        method = "paired bootstrap of rows with one adverse pseudo-row"
        return Paired(interval, method, lambda: rows_by_width(limit, interval, len(ours)))
    cells = candidate.cells_against(baseline, factor)
    method = "paired Bayesian bootstrap with one adverse pseudo-row"
    return Paired(
        cells.interval(estimate, confidence), method, lambda: cells.rows_to_decide(limit, estimate, confidence)
    )


def _difference(metric: Metric[R], ours: R, theirs: R, factor: float) -> Callable[[Indexes], float]:
    def on(rows: Indexes) -> float:
        try:
            return float(metric.value(ours.take(rows)) - factor * metric.value(theirs.take(rows)))
        except Exception:  # noqa: BLE001 (a draw can lack a class; that counts against both bounds)
            return math.nan

    return on


def _with_pseudo_row(metric: Metric[R], ours: R, theirs: R) -> list[tuple[R, R]]:
    """Both arms with one more row on which they disagree, one way round and then the other."""
    every = np.arange(len(ours))
    disagreement = metric.disagreement(ours, theirs, every)
    extended = np.append(every, disagreement.row)
    one_way = ours.take(extended), theirs.take(extended)
    if disagreement.predictions:
        one_way[0].predicted[-1], one_way[1].predicted[-1] = disagreement.predictions
    other_way = ours.take(extended), theirs.take(extended)
    for target, source in zip(other_way, reversed(one_way), strict=True):
        for field in target.PREDICTED:
            if getattr(target, field) is not None and getattr(source, field) is not None:
                getattr(target, field)[-1] = getattr(source, field)[-1]
    return [one_way, other_way]
