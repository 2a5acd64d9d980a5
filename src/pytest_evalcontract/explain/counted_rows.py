"""What one row's answer does to a metric that is made from counts of classes."""

from collections.abc import Sequence

import numpy as np

from pytest_evalcontract.metrics.class_counts import ClassCounts
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Counts

_MOST_CLASSES = 1000  # the effects take a square table


def raises_metric(run: ClassCounts) -> Array:
    """For a metric of the positive class: whether each answer gives a higher value than the other one would."""

    def value(true_positives: float, false_positives: float) -> float:
        """Of four positive rows and four negative ones."""
        selected = true_positives + false_positives
        counts = np.array([[4, 4], [8 - selected, selected], [4 - false_positives, true_positives]], float)
        return float(run.metric.formula(Counts(*counts), 1))

    rows = run.rows
    effect_of_selecting = np.where(rows.truth == rows.positive, value(3, 2), value(2, 3)) - value(2, 2)
    return np.asarray(np.where(rows.predicted == rows.positive, effect_of_selecting > 0, effect_of_selecting < 0))


def is_of_a_worst_class(runs: Sequence[ClassCounts]) -> Array:
    """For each row, whether in some run its class does as badly as the worst class of the best run."""
    truth = runs[0].rows.truth
    errors = [np.nan_to_num(1 - run.rows.counts.hits / run.rows.counts.actual)[truth] for run in runs]
    return np.asarray(np.max(errors, axis=0) >= min(own.max() for own in errors))


def leverage(run: ClassCounts) -> Array | None:
    """How much a right answer moves the metric in each row, as a share of the most: a rare class may weigh more."""
    rows, size = run.rows, len(run.rows.labels)
    if size > _MOST_CLASSES:
        return None
    totals = np.concatenate(rows.counts).astype(float)
    step = np.eye(size) * rows.counts.actual.sum() / len(rows)
    with_a_hit = totals + np.hstack([np.zeros((size, 2 * size)), step])
    effects = abs(run.finish(with_a_hit) - run.finish(totals))[rows.truth]
    return np.round(effects / effects.max(), 6) if 0 < effects.max() < np.inf else None
