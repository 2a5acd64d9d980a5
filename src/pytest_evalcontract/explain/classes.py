"""The classes that lost most, and what their rows became."""

from collections.abc import Sequence

import numpy as np

from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.slices import CATEGORY, slices_of_categories
from pytest_evalcontract.metrics.scored import or_nan
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import LabelRows
from pytest_evalcontract.verdict.changes import NO_CLASS, ClassLoss

from .cells import shorten

_CLASSES = 5
_ANSWERS = 3
_LEAST_SHARE = 0.25  # of the largest loss; a smaller one would only distract from it


def classes_that_lost(ours: Sequence[LabelRows], theirs: Sequence[LabelRows], is_worse: Array) -> tuple[ClassLoss, ...]:
    """Each arm has one entry for each seed. A class is blamed only if it has a row that `is_worse` for the metric."""
    rows = ours[0]
    is_right, was_right = (np.mean([run.truth == run.predicted for run in arm], axis=0) for arm in (ours, theirs))
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    sizes, totals = np.bincount(rows.truth), np.bincount(rows.truth, weights)
    value, baseline = (
        np.bincount(rows.truth, weights * hits) / np.where(totals > 0, totals, 1) for hits in (is_right, was_right)
    )
    # By the fall alone, one row of a tiny class would come first. By the rows lost, a broken rare class would not.
    losses = np.round(baseline - value, 12) * np.sqrt(totals) * (np.bincount(rows.truth, is_worse) > 0)
    chosen = [label for label in (-losses).argsort(kind="stable")[:_CLASSES] if losses[label] > 0]
    return tuple(
        ClassLoss(
            name=shorten(rows.labels[label]),
            rows=int(sizes[label]),
            baseline=float(baseline[label]),
            value=float(value[label]),
            became=_wrong_answers(ours, np.flatnonzero((rows.truth == label) & (is_right < was_right) & (weights > 0))),
        )
        for label in chosen
        if losses[label] >= _LEAST_SHARE * losses.max()
    )


def categories_that_lost(arms: Arms, direction: Direction, metric: str) -> tuple[ClassLoss, ...]:
    """Where a row has many classes, as one of boxes or masks does: by the metric of each class alone."""
    losses = {}
    for piece, part in slices_of_categories(arms, least_rows=1, clusters=None):
        value, baseline = (float(np.mean([or_nan(lambda run=run: run.value) for run in arm])) for arm in part.both)
        fall, rows = round(baseline - value if direction == "higher" else value - baseline, 12), len(piece.members)
        if fall > 0:
            name = shorten(piece.name.removeprefix(f"{CATEGORY} = "))
            losses[ClassLoss(name=name, rows=rows, baseline=baseline, value=value, measure=metric)] = fall * rows**0.5
    chosen = sorted(losses, key=losses.__getitem__, reverse=True)[:_CLASSES]
    return tuple(loss for loss in chosen if losses[loss] >= _LEAST_SHARE * losses[chosen[0]])


def _wrong_answers(runs: Sequence[LabelRows], members: Array) -> tuple[tuple[str, int], ...]:
    """The commonest, each with the number of these rows that got it from some seed."""
    names, truth = [*runs[0].own_labels, NO_CLASS], runs[0].truth[members]
    answers = np.sort([np.minimum(run.predicted[members].astype(np.int64), len(names) - 1) for run in runs], axis=0)
    is_new = np.diff(answers, axis=0, prepend=-1) != 0  # among the answers to its row
    counts = np.bincount(answers[is_new & (answers != truth)])
    commonest = (-counts).argsort(kind="stable")[:_ANSWERS]
    return tuple((shorten(names[label]), int(counts[label])) for label in commonest if counts[label])
