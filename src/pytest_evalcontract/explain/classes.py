"""The classes that lost most, or that fall furthest short of a limit, and what their rows became."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.slices import slices_of_categories
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import LabelRows
from pytest_evalcontract.verdict.changes import NO_CLASS, ClassLoss

from .cells import shorten
from .paired_scores import mean_value

_CLASSES = 10
_ANSWERS = 3
_LEAST_SHARE = 0.25  # of the largest loss; a smaller one would only distract from it


class Lost(NamedTuple):
    named: Mapping[ClassLoss, Array]  # each with its rows, the worst first
    more: int = 0


def classes_that_lost(ours: Sequence[LabelRows], theirs: Sequence[LabelRows], is_worse: Array) -> Lost:
    """Each arm has one entry for each seed. A class is blamed only if it has a row that `is_worse` for the metric.

    Without `theirs`, what is lost is the right answer to those rows.
    """
    rows, is_right = ours[0], _share_right(ours)
    was_right = _share_right(theirs) if theirs else np.where(is_worse, 1, is_right)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    totals = np.bincount(rows.truth, weights)
    value, baseline = (
        np.bincount(rows.truth, weights * hits) / np.where(totals > 0, totals, 1) for hits in (is_right, was_right)
    )
    # By the fall alone, one row of a tiny class would come first. By the rows lost, a broken rare class would not.
    losses = np.round(baseline - value, 12) * np.sqrt(totals) * (np.bincount(rows.truth, is_worse) > 0)
    named = {}
    for label in _largest(losses):
        members = np.flatnonzero(rows.truth == label)
        answers = _wrong_answers(ours, members[(is_right[members] < was_right[members]) & (weights[members] > 0)])
        loss = ClassLoss(
            name=shorten(rows.labels[label]),
            rows=len(members),
            baseline=float(baseline[label]) if theirs else None,
            value=float(value[label]),
            became=tuple(answers[:_ANSWERS]),
            more_answers=len(answers[_ANSWERS:]),
        )
        named[loss] = members
    return Lost(named, int((losses > 0).sum()) - len(named))


def categories_that_lost(arms: Arms, direction: Direction, metric: str, limit: float | None) -> Lost:
    """Where a row has many classes, as one of boxes or masks does: by the metric of each class alone."""
    found, losses = [], []
    for piece, part in slices_of_categories(arms, least_rows=1, clusters=None):
        value, baseline = mean_value(part.ours), mean_value(part.theirs) if part.theirs else None
        bar = baseline if part.theirs else mean_value(arms.ours) if limit is None else limit
        assert bar is not None
        fall, rows = round(bar - value if direction == "higher" else value - bar, 12), len(piece.members)
        if fall > 0:
            name = shorten(piece.categories[0])
            found.append(
                (ClassLoss(name=name, rows=rows, baseline=baseline, value=value, measure=metric), piece.members)
            )
            losses.append(fall * rows**0.5)
    named = dict(found[place] for place in _largest(np.array(losses)))
    return Lost(named, len(found) - len(named))


def _largest(losses: Array) -> list[int]:
    places = (-losses).argsort(kind="stable")[:_CLASSES]
    return [int(place) for place in places if losses[place] > 0 and losses[place] >= _LEAST_SHARE * losses.max()]


def _share_right(runs: Sequence[LabelRows]) -> Array:
    return np.asarray(np.mean([run.truth == run.predicted for run in runs], axis=0))


def _wrong_answers(runs: Sequence[LabelRows], members: Array) -> list[tuple[str, int]]:
    """The commonest first, each with the number of these rows that got it from some seed."""
    names, truth = [*runs[0].own_labels, NO_CLASS], runs[0].truth[members]
    answers = np.sort([np.minimum(run.predicted[members].astype(np.int64), len(names) - 1) for run in runs], axis=0)
    is_new = np.diff(answers, axis=0, prepend=-1) != 0  # among the answers to its row
    counts = np.bincount(answers[is_new & (answers != truth)])
    return [(shorten(names[label]), int(counts[label])) for label in (-counts).argsort(kind="stable") if counts[label]]
