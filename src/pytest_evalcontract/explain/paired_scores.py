"""A score for each row in both arms, for any metric."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle

import numpy as np

from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.metrics.class_counts import ClassCounts
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.row_scores import MeanScore, Quantile
from pytest_evalcontract.metrics.scored import Scored, or_nan
from pytest_evalcontract.metrics.sums import RowSums
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Counts, LabelRows, Rows, TruthRows

_MOST_CLASSES = 1000  # the effects take a square table
_RIGHT_OR_WRONG = "1 if right and 0 if wrong"
_EQUAL_OR_NOT = "1 if its answer equals the truth and 0 if not"
SHARE_RIGHT = "share right"
ROUNDING = 1e-12  # relative; the means of the same scores in another order of seeds differ by less


@dataclass(frozen=True)
class PairedScores:
    """Each arm's scores are means over its seeds and samples."""

    arms: Arms
    value: Array
    baseline: Array
    direction: Direction
    meaning: str  # of one row's score; empty if they only say whether its answers differ
    measure: str  # what their mean is called
    follows_metric: bool = False  # they are the rows' shares in the metric itself
    is_stand_in: bool = False  # the metric does not say how a row counts, so these may miss what it sees
    are_binary: bool = False  # each single answer scores 0 or 1
    leverage: Array | None = None  # where the same change of score costs the metric more in one row than in another

    @property
    def basis(self) -> str:
        """What a count of rows must be qualified by."""
        return f"(a row's score is {self.meaning})" if self.is_stand_in else ""

    @property
    def weights(self) -> Array | None:
        return self.arms.weights

    @cached_property
    def gains(self) -> Array:
        """Negative where a row got worse, and zero where it has no weight."""
        return self._differences()

    @property
    def contrasts(self) -> Array:
        """What slices are searched by."""
        return self.gains

    def accounts_for_the_value(self, direction: Direction) -> bool:
        """Not if they would say that no row got worse, where the value did or they cannot know."""
        if (self.gains < 0).any():
            return True
        value, baseline = map(mean_value, self.arms.both)
        return not (_has_fallen(baseline, value, direction) or (self.is_stand_in and not self.gains.any()))

    def changed_rows(self, most: int, ranks: Array | None = None) -> Array:
        """Those that cost the metric most, with the worst first. Rows that got worse are first sorted by `ranks`."""
        rows = np.flatnonzero(self.gains)
        costs = self.gains[rows] if self.arms.weights is None else self.gains[rows] * self.arms.weights[rows]
        costs = costs if self.leverage is None else costs * self.leverage[rows]
        if ranks is not None:
            return rows[np.lexsort((costs, ranks[rows], self.gains[rows] > 0))[:most]]
        if len(rows) > most:  # sorting all of them would take long
            may_be_listed = costs <= np.partition(costs, most)[most]
            rows, costs = rows[may_be_listed], costs[may_be_listed]
        return rows[costs.argsort(kind="stable")[:most]]

    def of_slice(self, members: Array) -> tuple[float, float, str]:
        """The figure that it is compared with, its own, and what they are unless they are the metric."""
        if self.follows_metric:
            baseline, value = self._figures(members, of_metric=True)
            if _has_fallen(baseline, value, self.direction) and math.isfinite(value - baseline):
                return baseline, value, ""
        return *self._figures(members, of_metric=False), "" if self._have_the_metric_as_mean() else self.measure

    def _differences(self) -> Array:
        gains = self.value - self.baseline if self.direction == "higher" else self.baseline - self.value
        gains[abs(gains) <= ROUNDING * abs(self.baseline)] = 0
        return gains if self.weights is None else gains * (self.weights > 0)

    def _figures(self, members: Array, *, of_metric: bool) -> tuple[float, float]:
        """The baseline's, and the candidate's."""
        if of_metric:
            part = self.arms.take(members)
            return mean_value(part.theirs), mean_value(part.ours)
        return self._mean(self.baseline, members), self._mean(self.value, members)

    def _mean(self, scores: Array, rows: Array | slice) -> float:
        return float(np.average(scores[rows], weights=None if self.weights is None else self.weights[rows]))

    def _have_the_metric_as_mean(self) -> bool:
        arms = zip((self.value, self.baseline), self.arms.both, strict=True)
        return all(math.isclose(self._mean(scores, slice(None)), mean_value(arm)) for scores, arm in arms if arm)


def score_rows(arms: Arms, direction: Direction, *, takes_labels: bool) -> PairedScores | None:
    """None where nothing says whether a row got worse. `takes_labels`: the metric ignores any probabilities."""
    runs = [*arms.ours, *arms.theirs]
    if isinstance(runs[0].metric, MeanScore | Quantile):
        return _averaged(arms, [run.rows.predicted for run in runs], direction, "the number that it was given", "mean")
    if (shares := _shares(runs)) is not None:
        scores = _averaged(arms, shares, direction, "its share in the metric", "mean row score")
        return replace(scores, follows_metric=True)
    if len(counts := [each for run in runs if isinstance(each := run.statistics, ClassCounts)]) == len(runs):
        return _by_counts(arms, counts, direction)
    if not isinstance(runs[0].rows, TruthRows):
        return None
    if not takes_labels and (labelled := [run.rows for run in runs if isinstance(run.rows, LabelRows)]):
        name = "probability of the true class"
        scores = _averaged(arms, [each.of_true_class() for each in labelled], "higher", f"the {name}", name)
    elif has_numbers(runs[0].rows):
        scores = by_absolute_error(arms)
    else:
        scores = _averaged(arms, [_is_right(run.rows) for run in runs], "higher", _EQUAL_OR_NOT, SHARE_RIGHT)
    return replace(scores, is_stand_in=True)


def has_numbers(rows: Rows) -> bool:
    return isinstance(rows, TruthRows) and rows.predicted.dtype.kind == "f" and rows.predicted.ndim == 1


def by_absolute_error(arms: Arms) -> PairedScores:
    errors = [abs(np.subtract(*run.rows.for_user())) for arm in arms.both for run in arm]
    return _averaged(arms, errors, "lower", "its absolute error", "mean absolute error")


def by_difference(arms: Arms) -> PairedScores:
    """The last resort: a row whose answers differ counts as lost, and has no score to show."""
    differs = np.zeros(len(arms.ours[0].rows), bool)
    for ours, theirs in zip(arms.ours, cycle(arms.theirs)):
        one, other = ours.rows.aligned_with(theirs.rows)
        differs |= (one.distance_from(other) != 0).reshape(len(differs), -1).any(axis=1)
    return PairedScores(arms, differs.astype(float), np.zeros(len(differs)), "lower", "", "")


def mean_value(runs: Sequence[Scored]) -> float:
    return float(np.mean([or_nan(lambda run=run: run.value) for run in runs]))


def _has_fallen(baseline: float, value: float, direction: Direction) -> bool:
    return (baseline - value if direction == "higher" else value - baseline) > ROUNDING * abs(baseline)


def _averaged(arms: Arms, scores: Sequence[Array], better: Direction, meaning: str, measure: str) -> PairedScores:
    """`scores`: of each run of both arms. An arm that stands alone is its own baseline."""
    ours, theirs = scores[: len(arms.ours)], scores[len(arms.ours) :]
    value, baseline = (np.mean(arm, axis=0, dtype=float) for arm in (ours, theirs or ours))
    are_binary = all(((own == 0) | (own == 1)).all() for own in scores)
    return PairedScores(arms, value, baseline, better, meaning, measure, are_binary=are_binary)


def _shares(runs: Sequence[Scored]) -> list[Array] | None:
    shares = [own for run in runs if (own := run.metric.row_shares(run.rows, runs[-1].rows)) is not None]
    if len(shares) == len(runs):
        # A row's share also moves when only other rows do.
        moved = np.any([runs[0].rows.distance_from(run.rows) > 0 for run in runs[1:]], axis=0)
        return [np.where(moved, own, shares[-1]) for own in shares]
    sums = [each for run in runs if isinstance(each := run.statistics, RowSums)]
    return _influences(sums, runs) if len(sums) == len(runs) else None


def _by_counts(arms: Arms, counts: Sequence[ClassCounts], direction: Direction) -> PairedScores:
    if counts[0].metric.binary:
        meaning = "1 if its answer raises the metric and 0 if not"
        scores = _averaged(arms, list(map(_raises_metric, counts)), direction, meaning, "mean row score")
        return replace(scores, follows_metric=True)
    scores = _averaged(arms, [_is_right(run.rows) for run in counts], "higher", _RIGHT_OR_WRONG, SHARE_RIGHT)
    if counts[0].metric.decided_by:
        return replace(scores, value=np.where(_is_of_a_worst_class(counts), scores.value, scores.baseline))
    return replace(scores, leverage=_leverage(counts[0]))


def _influences(sums: Sequence[RowSums], runs: Sequence[Scored]) -> list[Array]:
    """All runs are linearised at one point. At its own, each would give an unchanged answer another score."""
    # Last columns that only some runs have, as for a class that only they predict, are left out.
    columns = [np.concatenate(parts) for parts in zip(*(each.columns for each in sums), strict=False)]
    weights = None if sums[0].weights is None else np.tile(sums[0].weights, len(sums))
    scores = np.split(replace(sums[0], columns=columns, weights=weights).influence(), len(sums))
    first = runs[0].rows
    if isinstance(first, LabelRows) and first.probabilities is not None:
        # A row's part in an area under a curve also moves when only other rows do.
        moved = np.any([first.distance_from(run.rows) > 0 for run in runs[1:]], axis=0)  # type: ignore[arg-type]
        moved |= np.any([first.predicted != run.rows.predicted for run in runs[1:]], axis=0)
        scores = [np.where(moved, own, scores[-1]) for own in scores]
    return scores


def _is_right(rows: Rows) -> Array:
    if isinstance(rows, LabelRows):
        return np.asarray(rows.truth == rows.predicted)
    return np.array([np.array_equal(truth, answer) for truth, answer in zip(*rows.for_user(), strict=True)])


def _raises_metric(run: ClassCounts) -> Array:
    """For a metric of the positive class: whether each answer gives a higher value than the other one would."""

    def value(true_positives: float, false_positives: float) -> float:
        """Of four positive rows and four negative ones."""
        selected = true_positives + false_positives
        counts = np.array([[4, 4], [8 - selected, selected], [4 - false_positives, true_positives]], float)
        return float(run.metric.formula(Counts(*counts), 1))

    rows = run.rows
    effect_of_selecting = np.where(rows.truth == rows.positive, value(3, 2), value(2, 3)) - value(2, 2)
    return np.asarray(np.where(rows.predicted == rows.positive, effect_of_selecting > 0, effect_of_selecting < 0))


def _is_of_a_worst_class(runs: Sequence[ClassCounts]) -> Array:
    """For each row, whether in some run its class does as badly as the worst class of the best run."""
    truth = runs[0].rows.truth
    errors = [np.nan_to_num(1 - run.rows.counts.hits / run.rows.counts.actual)[truth] for run in runs]
    return np.asarray(np.max(errors, axis=0) >= min(own.max() for own in errors))


def _leverage(run: ClassCounts) -> Array | None:
    """How much a right answer moves the metric in each row, as a share of the most: a rare class may weigh more."""
    rows, size = run.rows, len(run.rows.labels)
    if size > _MOST_CLASSES:
        return None
    totals = np.concatenate(rows.counts).astype(float)
    step = np.eye(size) * rows.counts.actual.sum() / len(rows)
    with_a_hit = totals + np.hstack([np.zeros((size, 2 * size)), step])
    effects = abs(run.finish(with_a_hit) - run.finish(totals))[rows.truth]
    return np.round(effects / effects.max(), 6) if 0 < effects.max() < np.inf else None
