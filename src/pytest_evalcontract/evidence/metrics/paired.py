"""Two candidates' rows to an interval for the difference in a metric."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from pytest_evalcontract.evidence.data.columns import Array, sort_labels
from pytest_evalcontract.evidence.data.rows import Counts, Rows
from pytest_evalcontract.verdict.limits import Interval, Limit
from pytest_evalcontract.verdict.stats.bootstrap import Cells, Floats, Indexes, mean_cells, resampled, rows_by_width

from .built_in import CountMetric, RowMetric, Score
from .scoring import UserMetric, WorstGroup

Scorer = Callable[[Rows], Score]
_MATRIX_ENTRIES = 1_000_000


@dataclass(frozen=True)
class Paired:
    interval: Interval
    method: str
    rows_to_decide: Callable[[], int | None]


def paired(score: Scorer, ours: Rows, theirs: Rows, limit: Limit, estimate: float, confidence: float) -> Paired:
    """Bounds on the candidate's value less the limit's factor times the baseline's."""
    factor = limit.constraint.factor
    if isinstance(score, CountMetric):
        cells = _count_cells(score, *_same_labels(ours, theirs), factor)
    elif isinstance(score, RowMetric):
        base = score.scores(theirs)
        differences = score.scores(ours) - factor * base
        offset = (1 - factor) * float(base.mean())
        cells = mean_cells(differences, max(float(abs(differences - offset).max()), score.span(ours)), offset)
    else:
        interval = _resampled(score, *_same_labels(ours, theirs), factor, estimate, confidence)
        method = "paired bootstrap of rows with one adverse pseudo-row"
        return Paired(interval, method, lambda: rows_by_width(limit, interval, len(ours)))
    method = "paired Bayesian bootstrap with one adverse pseudo-row"
    return Paired(
        cells.interval(estimate, confidence), method, lambda: cells.rows_to_decide(limit, estimate, confidence)
    )


def _same_labels(ours: Rows, theirs: Rows) -> tuple[Rows, Rows]:
    """Each candidate may have predicted labels of its own. The data's classes come first in both."""
    if ours.labels == theirs.labels:
        return ours, theirs
    labels = (*ours.labels, *sort_labels(set(theirs.labels) - set(ours.labels)))
    positions = {label: position for position, label in enumerate(labels)}
    predicted = np.array([positions[label] for label in theirs.labels])[theirs.predicted]
    return replace(ours, labels=labels), replace(theirs, labels=labels, predicted=predicted)


def _rare_classes(rows: Rows) -> list[int]:
    """The two rarest classes of the truth. If it has one only, the second stands for any wrong label."""
    sizes = rows.counts.actual
    present = np.flatnonzero(sizes)
    rare = present[sizes[present].argsort(kind="stable")[:2]].tolist()
    return [*rare, 1 if rare[0] == 0 else 0][:2]


def _count_cells(metric: CountMetric, ours: Rows, theirs: Rows, factor: float) -> Cells:
    size = max(2, len(ours.labels))
    truth = ours.truth.astype(np.int64)
    arms = [rows.predicted.astype(np.int64) for rows in (ours, theirs)]
    if not metric.uses_predicted:
        arms = [np.where(predicted == truth, truth, (truth + 1) % size) for predicted in arms]
    keys, counts = np.unique((truth * size + arms[0]) * size + arms[1], return_counts=True)
    cells = np.column_stack([keys // size**2, keys // size % size, keys % size])

    def difference(totals: Floats) -> Floats:
        actual, *arms = np.split(totals, 5, axis=1)
        with np.errstate(all="ignore"):
            candidate, baseline = (metric.formula(Counts(actual, *arm), ours.positive) for arm in (arms[:2], arms[2:]))
        return np.asarray(candidate - factor * baseline)

    # Of the rows on which one arm is right and the other wrong, among the rarest classes, those that weigh most.
    rare = _rare_classes(ours)
    suspects = dict.fromkeys([*rare, *([ours.positive] if metric.binary and ours.positive is not None else [])])
    if metric.uses_predicted or metric.binary:
        pairs = list(permutations(suspects, 2))
    else:
        recalls = ours.counts.hits / np.maximum(ours.counts.actual, 1) + (ours.counts.actual == 0)
        pairs = [(label, (label + 1) % size) for label in (rare[0], int(recalls.argmin()))]
    pseudo = np.array([row for right, wrong in pairs for row in ((right, wrong, right), (right, right, wrong))])
    trials = np.hstack([np.tile(counts, (len(pseudo), 1)), np.eye(len(pseudo))])
    effects = difference(_tally(np.vstack([cells, pseudo]), size)(trials))
    cells = np.vstack([cells, pseudo[[effects.argmin(), effects.argmax()]]])
    return Cells(np.append(counts, [0.0, 0.0]), _tally(cells, size), difference)


def _tally(cells: Array, size: int) -> Callable[[Floats], Floats]:
    """Weights to five totals a class: its rows, and each arm's predictions and hits."""
    truth, ours, theirs = cells.T
    always = np.ones(len(cells), bool)
    rows, blocks = np.nonzero(np.column_stack([always, always, ours == truth, always, theirs == truth]))
    columns = blocks * size + np.column_stack([truth, ours, ours, theirs, theirs])[rows, blocks]
    if size * len(cells) > _MATRIX_ENTRIES:
        return lambda weights: np.stack([np.bincount(columns, draw[rows], 5 * size) for draw in weights])
    matrix = np.zeros((len(cells), 5 * size))
    matrix[rows, columns] = 1
    return lambda weights: weights @ matrix


def _resampled(score: Scorer, ours: Rows, theirs: Rows, factor: float, estimate: float, confidence: float) -> Interval:
    def difference(candidate: Rows, baseline: Rows) -> Callable[[Indexes], float]:
        def on(rows: Indexes) -> float:
            try:
                return float(score(candidate.take(rows)) - factor * score(baseline.take(rows)))
            except Exception:  # noqa: BLE001 (a draw can lack a class; that counts against both bounds)
                return math.nan

        return on

    with warnings.catch_warnings(action="ignore"):
        variants = [difference(*arms) for arms in _with_pseudo_row(score, ours, theirs)]
        return resampled(estimate, len(ours), variants, confidence)


def _with_pseudo_row(score: Scorer, ours: Rows, theirs: Rows) -> list[tuple[Rows, Rows]]:
    """Both arms with one more row on which they disagree, one way round and then the other."""
    within = np.arange(len(ours))
    if isinstance(score, WorstGroup):
        within = np.flatnonzero(ours.groups == score.worst(ours)[1])
        score = score.score
    on_labels = isinstance(score, CountMetric) or (isinstance(score, UserMetric) and score.metric.input == "labels")
    if on_labels and len(ours.labels) > 1:
        right, wrong = _rare_classes(ours.take(within))
        row = within[(ours.truth[within] == right).argmax()]
    else:
        a, b = (
            rows.predicted if rows.probabilities is None or on_labels else rows.probabilities for rows in (ours, theirs)
        )
        row = within[abs(a[within] - b[within]).reshape(len(within), -1).max(axis=1).argmax()]
    extended = np.append(np.arange(len(ours)), row)
    arms = [rows.take(extended) for rows in (ours, theirs, ours, theirs)]
    if on_labels and len(ours.labels) > 1:
        arms[0].predicted[-1], arms[1].predicted[-1] = right, wrong
    elif isinstance(score, RowMetric) and not ours.labels and (span := score.span(ours)):
        arms[0].predicted[-1], arms[1].predicted[-1] = ours.predicted.min(), ours.predicted.min() + span
    for target, source in ((arms[2], arms[1]), (arms[3], arms[0])):
        target.predicted[-1] = source.predicted[-1]
        if target.probabilities is not None and source.probabilities is not None:
            target.probabilities[-1] = source.probabilities[-1]
    return [(arms[0], arms[1]), (arms[2], arms[3])]
