"""Metrics of several answers to each row. Only the rows are independent, so slices and intervals take them whole."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import LabelRows, Rows
from pytest_evalcontract.verdict.stats.bootstrap import Floats

from .metric import Category, MetricValue, Statistics
from .row_scores import MeanScore
from .scored import Scored, Units
from .sums import RowSums


class OverSamples(Scored):
    """Its value is that of all answers. Its `rows` are the data's, each with all of its predictions."""

    def __init__(self, answers: Scored, samples: int) -> None:
        every = answers.rows
        assert every.positions is not None
        self.metric, self.answers, self.samples = answers.metric, answers, samples
        self.rows = Rows(
            predicted=every.predicted.reshape(-1, samples, *every.predicted.shape[1:]),
            positions=every.positions[::samples],
            weights=None if every.weights is None else every.weights[::samples],
        )

    @cached_property
    def value(self) -> MetricValue:
        return self.answers.value

    @cached_property
    def statistics(self) -> Statistics | None:
        """Each row's are the means of its answers'."""
        sums, samples = self.answers.statistics, self.samples
        if not isinstance(sums, RowSums):
            return None
        return replace(
            sums,
            columns=[column.reshape(-1, samples).mean(axis=1) for column in sums.columns],
            formula=lambda *totals: sums.formula(*(samples * total for total in totals)),
            weights=self.rows.weights,
        )

    @property
    def suits_bootstrap(self) -> bool:
        return self.statistics is not None

    @property
    def can_stop_early(self) -> bool:
        return self.answers.can_stop_early

    @property
    def speaks_for_all_rows(self) -> bool:
        return self.answers.speaks_for_all_rows

    @property
    def is_costly(self) -> bool:
        return self.answers.is_costly

    @property
    def most_units(self) -> int:
        return self.answers.most_units

    def take(self, rows: Array) -> "OverSamples":
        answers = (rows.astype(np.int64)[:, np.newaxis] * self.samples + np.arange(self.samples)).ravel()
        return OverSamples(self.answers.take(answers), self.samples)

    def categories(self) -> Mapping[str, Category] | None:
        if (of_answers := self.answers.categories()) is None:
            return None
        return {name: Category(*(np.unique(own // self.samples) for own in both)) for name, both in of_answers.items()}

    def within(self, categories: Collection[str]) -> "OverSamples":
        return OverSamples(self.answers.within(categories), self.samples)

    def deviations(self, units: Units) -> Floats:
        return self.answers.deviations(Units(units.codes.repeat(self.samples), units.count))

    def one_row_effect(self, baseline: Scored) -> float:
        """A row that is wrong may well be so in every sample."""
        if isinstance(baseline, OverSamples) and not self.statistics:
            return self.samples * self.answers.one_row_effect(baseline.answers)
        return super().one_row_effect(baseline)


def scores_of_answers(answers: Scored) -> Array:
    """For a metric that is made from one score for each answer."""
    if isinstance(rows := answers.rows, LabelRows) and not isinstance(answers.statistics, RowSums):
        return np.asarray(rows.truth == rows.predicted, float)
    return answers.statistics.columns[0] if isinstance(answers.statistics, RowSums) else rows.predicted


def are_right_or_wrong(scores: Array) -> bool:
    return bool(np.isin(scores, (0, 1)).all())


class _MeanChance(MeanScore):
    def value(self, rows: Rows) -> MetricValue:
        """Rounded, or chances of 0.1 and 0.7 would miss a limit of 0.4."""
        return round(float(super().value(rows)), 14)


def chance_of_passing(over: OverSamples, k: int, *, needs_all: bool) -> Scored:
    """Each row scores the chance that any, or all, of `k` of its answers, drawn without replacement, have a 1.

    That is an unbiased estimate of the same chance for `k` new answers.
    """
    samples = over.samples
    right = scores_of_answers(over.answers).reshape(-1, samples).sum(axis=1).astype(int)
    all_among = [Fraction(math.comb(count, k), math.comb(samples, k)) for count in range(samples + 1)]
    chances = all_among if needs_all else [1 - chance for chance in reversed(all_among)]
    return Scored(_MeanChance(), over.rows.with_scores(np.array(chances, float)[right]))
