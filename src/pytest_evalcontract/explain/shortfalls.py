"""The rows that keep one candidate from a fixed limit. A bar stands where a comparison has the baseline's score."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.metrics.class_counts import ClassCounts
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.row_scores import MeanScore, Quantile
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.metrics.sums import RowSums
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Counts
from pytest_evalcontract.verdict.numbers import format_number

from .paired_scores import ROUNDING, SHARE_RIGHT, PairedScores, by_absolute_error, has_numbers, mean_value, score_rows

_NEAR_THE_MEAN = 1e-6  # deviations; slopes are numerical, so a row that moves nothing is only about at the mean
_MOVES_THE_METRIC = "1 if it raises the metric and 0 if it lowers it"


@dataclass(frozen=True)
class Shortfalls(PairedScores):
    """`baseline` is the bar: a right answer, the limit, or the mean score."""

    fault: str = ""  # what the rows that miss it have, in words
    counted: Array | None = None  # the rows that can move the metric, unless all can

    @property
    def basis(self) -> str:
        return self.fault

    @cached_property
    def weights(self) -> Array | None:
        weights = self.arms.weights
        return weights if self.counted is None else self.counted * (1.0 if weights is None else weights)

    @cached_property
    def gains(self) -> Array:
        """Negative where a row misses the bar, and zero elsewhere."""
        return np.asarray(np.minimum(self._differences(), 0))

    @property
    def contrasts(self) -> Array:
        """Every row has lost something against the best one, so that a slice is compared with the other rows."""
        signed = self.value if self.direction == "higher" else -self.value
        return np.asarray(signed - (signed if self.weights is None else signed[self.weights > 0]).max())

    def _figures(self, members: Array, *, of_metric: bool) -> tuple[float, float]:
        """Those of the other rows, and of these."""
        others = np.delete(np.arange(len(self.value)), members)
        rest, own = (
            mean_value(self.arms.take(rows).ours) if of_metric else self._mean(self.value, rows)
            for rows in (others, members)
        )
        return rest, own


def score_shortfalls(
    arms: Arms, direction: Direction, wanted: Direction, limit: float | None, *, takes_labels: bool, is_built_in: bool
) -> Shortfalls | None:
    """`direction` is the metric's, and `wanted` the rule's, as a rule may cap a metric that is better when higher."""
    first, counted = arms.ours[0], None
    if isinstance(first.statistics, ClassCounts) and first.statistics.metric.binary:
        scores, counted = _of_positive_class(arms, direction)
    elif is_built_in and has_numbers(first.rows) and not _is_of_row_scores(first):
        scores = by_absolute_error(arms)  # a row's share in r2 would blame rows for having an ordinary truth
    elif (found := score_rows(arms, direction, takes_labels=takes_labels)) is None:
        return None
    else:
        scores = found
    if wanted != direction:
        if not (scores.follows_metric or isinstance(first.metric, MeanScore | Quantile)):
            return None
        scores = replace(scores, direction=wanted)
    if isinstance(first.statistics, ClassCounts) and first.statistics.metric.decided_by and limit is not None:
        counted = _is_of_a_class_beyond(arms, limit)
    bar, fault = _bar(scores, limit if _is_of_row_scores(first) else None)
    own = {field.name: getattr(scores, field.name) for field in fields(scores)}
    own["baseline"] = np.full(len(scores.value), bar)
    shortfalls = Shortfalls(**own, fault=fault, counted=counted)
    if scores.are_binary or shortfalls.gains.any() or limit is None:
        return shortfalls
    # No row is beyond the bar, as when all score alike. Those on it then miss the limit.
    step = (1 if scores.direction == "higher" else -1) * max(abs(bar), 1) * ROUNDING * 10
    return replace(shortfalls, baseline=shortfalls.baseline + step, fault=f"with a score of {format_number(bar)}")


def _bar(scores: PairedScores, limit: float | None) -> tuple[float, str]:
    is_floor = scores.direction == "higher"
    side = "below" if is_floor else "above"
    if scores.measure == SHARE_RIGHT:
        return 1.0, "whose answer differs from the truth" if scores.is_stand_in else "with a wrong answer"
    if scores.meaning == _MOVES_THE_METRIC:
        return float(is_floor), f"whose answer {'lowers' if is_floor else 'raises'} the value"
    if scores.are_binary:
        return float(is_floor), f"with a score of {int(not is_floor)}"
    if limit is not None:
        return limit, f"with a score {side} {format_number(limit)}"
    mean = float(np.average(scores.value, weights=scores.arms.weights))
    slack = _NEAR_THE_MEAN * float(scores.value.std()) * (-1 if is_floor else 1)
    return mean + slack, f"with a score {side} the mean (a row's score is {scores.meaning})"


def _is_of_row_scores(run: Scored) -> bool:
    """Whether the metric is the mean or a quantile of the rows' scores, so that a limit can be set against each."""
    sums = run.statistics
    if isinstance(sums, RowSums):
        return len(sums.columns) == 1 and np.array_equal(sums.influence(), sums.columns[0])
    return isinstance(run.metric, Quantile)


def _of_positive_class(arms: Arms, direction: Direction) -> tuple[PairedScores, Array]:
    """And the rows that move the metric, which a missed positive does not for precision."""
    effects = np.array([_effects(run.statistics) for run in arms.ours if isinstance(run.statistics, ClassCounts)])
    moves = np.count_nonzero(effects, axis=0)
    value = np.count_nonzero(effects > 0, axis=0) / np.maximum(moves, 1)
    scores = PairedScores(arms, value, value, direction, _MOVES_THE_METRIC, "mean row score", follows_metric=True)
    return replace(scores, are_binary=True), moves > 0


def _effects(run: ClassCounts) -> Array:
    """How one more row like each would move the metric, where two rows stand in each cell of the confusion matrix."""

    def value(matrix: Array) -> float:
        return float(run.metric.formula(Counts(matrix.sum(axis=1), matrix.sum(axis=0), matrix.diagonal()), 1))

    even, rows = np.full((2, 2), 2.0), run.rows
    of_cells = np.array([value(even + cell.reshape(2, 2)) - value(even) for cell in np.eye(4)])
    return np.asarray(of_cells.round(12)[2 * (rows.truth == rows.positive) + (rows.predicted == rows.positive)])


def _is_of_a_class_beyond(arms: Arms, limit: float) -> Array:
    """For the error of the worst class."""
    runs = [run.statistics.rows for run in arms.ours if isinstance(run.statistics, ClassCounts)]
    errors = np.max([np.nan_to_num(1 - rows.counts.hits / rows.counts.actual)[rows.truth] for rows in runs], axis=0)
    return np.asarray((errors.round(12) > limit) | (errors == errors.max()))
