"""A score for each row in both arms, for any metric."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.metrics.class_counts import ClassCounts
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.row_scores import MeanScore, Quantile
from pytest_evalcontract.metrics.samples import OverSamples
from pytest_evalcontract.metrics.scored import Scored, or_nan
from pytest_evalcontract.metrics.sums import RowSums
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Counts, LabelRows, Rows, TruthRows

_MOST_CLASSES = 1000  # the effects take a square table
_RIGHT_OR_WRONG = "1 if right and 0 if wrong"
_ROUNDING = 1e-12  # relative; the means of the same scores in another order of seeds differ by less


@dataclass(frozen=True)
class PairedScores:
    """Each arm's scores are means over its seeds."""

    arms: Arms
    value: Array
    baseline: Array
    direction: Direction
    meaning: str  # of one row's score
    measure: str  # what their mean is called
    follows_metric: bool = False  # they are the rows' shares in the metric itself
    leverage: Array | None = None  # where the same change of score costs the metric more in one row than in another

    @cached_property
    def gains(self) -> Array:
        """Negative where a row got worse, and zero where it has no weight."""
        gains = self.value - self.baseline if self.direction == "higher" else self.baseline - self.value
        gains[abs(gains) <= _ROUNDING * abs(self.baseline)] = 0
        return gains if self.arms.weights is None else gains * (self.arms.weights > 0)

    def changed_rows(self, most: int) -> Array:
        """Those that cost the metric most, with the worst first."""
        rows = np.flatnonzero(self.gains)
        costs = self.gains[rows] if self.arms.weights is None else self.gains[rows] * self.arms.weights[rows]
        costs = costs if self.leverage is None else costs * self.leverage[rows]
        if len(rows) > most:  # sorting all of them would take long
            may_be_listed = costs <= np.partition(costs, most)[most]
            rows, costs = rows[may_be_listed], costs[may_be_listed]
        return rows[costs.argsort(kind="stable")[:most]]

    def of_slice(self, members: Array) -> tuple[float, float, str]:
        """The baseline's figure, the candidate's, and what they are unless they are the metric."""
        if self.follows_metric:
            value, baseline = (_mean_value(arm) for arm in self.arms.take(members).both)
            has_fallen = value < baseline if self.direction == "higher" else value > baseline
            if has_fallen and math.isfinite(value - baseline):
                return baseline, value, ""
        weights = None if self.arms.weights is None else self.arms.weights[members]
        baseline, value = (float(np.average(arm[members], weights=weights)) for arm in (self.baseline, self.value))
        return baseline, value, "" if self._have_the_metric_as_mean() else self.measure

    def _have_the_metric_as_mean(self) -> bool:
        return all(
            math.isclose(np.average(scores, weights=self.arms.weights), _mean_value(arm))
            for scores, arm in zip((self.value, self.baseline), self.arms.both, strict=True)
        )


def score_rows(arms: Arms, direction: Direction, *, takes_labels: bool) -> PairedScores | None:
    """None where nothing says whether a row got worse. `takes_labels`: the metric ignores any probabilities."""
    runs = [*arms.ours, *arms.theirs]
    rows = runs[0].rows
    if all(isinstance(run, OverSamples) for run in runs):
        return _of_samples(arms, direction, takes_labels=takes_labels)

    def averaged(scores: Sequence[Array], better: Direction, meaning: str, measure: str) -> PairedScores:
        ours, theirs = scores[: len(arms.ours)], scores[len(arms.ours) :]
        value, baseline = (np.mean(arm, axis=0, dtype=float) for arm in (ours, theirs))
        return PairedScores(arms, value, baseline, better, meaning, measure)

    if isinstance(runs[0].metric, MeanScore | Quantile):
        return averaged([run.rows.predicted for run in runs], direction, "the number that it was given", "mean")
    if len(shares := [own for run in runs if (own := run.metric.row_shares(run.rows)) is not None]) == len(runs):
        # A row's share also moves when only other rows do.
        moved = np.any([rows.distance_from(run.rows) > 0 for run in runs[1:]], axis=0)
        shares = [np.where(moved, own, shares[-1]) for own in shares]
        return replace(averaged(shares, direction, "its share in the metric", "mean row score"), follows_metric=True)
    statistics = [run.statistics for run in runs]
    if len(sums := [each for each in statistics if isinstance(each, RowSums)]) == len(runs):
        scores = averaged(_influences(sums, runs), direction, "its share in the metric", "mean row score")
        return replace(scores, follows_metric=True)
    if len(counts := [each for each in statistics if isinstance(each, ClassCounts)]) == len(runs):
        if counts[0].metric.binary:
            meaning = "1 if its answer raises the metric and 0 if not"
            scores = averaged(list(map(_raises_metric, counts)), direction, meaning, "mean row score")
            return replace(scores, follows_metric=True)
        scores = averaged([_is_right(run.rows) for run in runs], "higher", _RIGHT_OR_WRONG, "share right")
        if counts[0].metric.decided_by:
            value = np.where(_is_of_a_worst_class(counts), scores.value, scores.baseline)
            return replace(scores, value=value)
        return replace(scores, leverage=_leverage(counts[0]))
    if not isinstance(rows, TruthRows):
        return None
    if not takes_labels and (labelled := [run.rows for run in runs if isinstance(run.rows, LabelRows)]):
        name = "probability of the true class"
        return averaged([each.of_true_class() for each in labelled], "higher", f"the {name}", name)
    if rows.predicted.dtype.kind == "f":
        errors = [abs(np.subtract(*run.rows.for_user())) for run in runs]
        return averaged(errors, "lower", "its absolute error", "mean absolute error")
    return averaged([_is_right(run.rows) for run in runs], "higher", _RIGHT_OR_WRONG, "share right")


def _of_samples(arms: Arms, direction: Direction, *, takes_labels: bool) -> PairedScores | None:
    """A row scores the mean of its answers' scores."""
    ours, theirs = ([run.answers for run in arm if isinstance(run, OverSamples)] for arm in arms.both)
    if (scores := score_rows(Arms(ours, theirs), direction, takes_labels=takes_labels)) is None:
        return None
    samples = arms.ours[0].samples
    value, baseline = (own.reshape(-1, samples).mean(axis=1) for own in (scores.value, scores.baseline))
    leverage = None if scores.leverage is None else scores.leverage[::samples]
    meaning = f"{scores.meaning}, as a mean over its samples"
    return replace(scores, arms=arms, value=value, baseline=baseline, meaning=meaning, leverage=leverage)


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


def _mean_value(runs: Sequence[Scored]) -> float:
    return float(np.mean([or_nan(lambda run=run: run.value) for run in runs]))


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
