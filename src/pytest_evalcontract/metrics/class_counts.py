"""Metrics that are made from three counts for each class.

Their formula is written once, over the last axis: on fractions it gives the exact value, and on floats many draws.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations
from typing import Any, Self

import numpy as np

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Counts, LabelRows
from pytest_evalcontract.verdict.stats.bootstrap import Cells, Floats

from .metric import Disagreement, Metric, MetricValue, Statistics

_MATRIX_ENTRIES = 1_000_000


@dataclass(frozen=True)
class FromCounts(Metric[LabelRows]):
    formula: Callable[[Counts, int | None], Any]  # takes the counts and the positive class
    uses_predicted: bool = False  # whether it matters which wrong class was predicted
    binary: bool = False
    weighs_classes: bool = True  # false if every row counts alike, whatever its class
    undefined_when: str = "no row is of the positive class, or none is predicted as it"
    decided_by: Callable[[Counts], int] | None = None  # gives the class whose value is the metric's

    def value(self, rows: LabelRows) -> MetricValue:
        positive = rows.need_positive() if self.binary else rows.positive
        exact = Counts(*(np.array([Fraction(n) for n in column.tolist()], dtype=object) for column in rows.counts))
        try:
            value = self.formula(exact, positive)
        except ZeroDivisionError:
            cause = self.undefined_when if rows.counts.actual.any() else "the rows' weights are all 0"
            raise EvidenceError(f"it is undefined: {cause}") from None
        return value if isinstance(value, Fraction) else float(value)

    def remarks(self, rows: LabelRows) -> Iterator[Doubt]:
        """Where only the positive class's predictions count, any other answer to a negative row is as good as right."""
        if not (self.binary and self.uses_predicted) or len(rows.labels) == rows.classes:
            return
        if count := np.count_nonzero((rows.predicted >= rows.classes) & (rows.truth != rows.positive)):
            message = (
                f"{count:,} of {len(rows):,} answers are no class of the data, and count as rightly negative; "
                "mend them or, if they are classes, list them in `data.classes`"
            )
            yield Doubt(Assumption.OTHER_LABELS_ARE_NEGATIVE, message)

    def statistics(self, rows: LabelRows) -> "ClassCounts":
        return ClassCounts(self, rows)

    def has_bounded_rows(self, statistics: Statistics) -> bool:
        return True

    def is_estimated_by(self, rows: LabelRows) -> bool:
        return not self.weighs_classes or bool(rows.counts.actual[: rows.classes].all())

    def deciding_class(self, rows: LabelRows) -> str | None:
        return rows.labels[self.decided_by(rows.counts)] if self.decided_by else None

    def disagreement(self, ours: LabelRows, theirs: LabelRows, among: Array) -> Disagreement:
        return rare_mistake(ours, among) or super().disagreement(ours, theirs, among)


@dataclass(frozen=True)
class ClassCounts(Statistics):
    """The totals are each class's rows, then its predictions, then its hits. No table of rows by classes is made."""

    metric: FromCounts
    rows: LabelRows

    @property
    def width(self) -> int:
        return 3 * len(self.rows.labels)

    def totals(self, units: Array, count: int) -> Floats:
        rows, size = self.rows, len(self.rows.labels)
        start = units.astype(np.intp) * size
        of_truth = start + rows.truth
        hits = (rows.truth == rows.predicted) * (1.0 if rows.weights is None else rows.weights)
        parts = (of_truth, rows.weights), (start + rows.predicted, rows.weights), (of_truth, hits)
        return np.hstack([np.bincount(cells, weights, count * size).reshape(count, size) for cells, weights in parts])

    def one_row_effect(self, baseline: Self) -> float:
        """The largest effect of a row that turns from right to wrong, or from wrong to right."""
        rows = self.rows
        size, weight = max(2, len(rows.labels)), 1 if rows.weights is None else rows.weights.max()
        mistakes = self._suspect_cells(size)[::2]
        counts = np.zeros((3, 1 + len(mistakes), size))
        counts[:, :, : len(rows.labels)] = np.array(rows.counts)[:, None, :]
        _, predicted, hits = counts
        for trial, (right, wrong, _) in enumerate(mistakes, 1):
            moved = min(weight, hits[0, right]) or -min(weight, predicted[0, wrong])
            predicted[trial, wrong] += moved
            predicted[trial, right] -= moved
            hits[trial, right] -= moved
        values = self._from_counts(*counts)
        effects = abs(values[1:] - values[0])
        return float(max(effects[np.isfinite(effects)].max(initial=0), weight / rows.counts.actual.sum()))

    def finish(self, totals: Floats) -> Floats:
        return self._from_counts(*np.split(totals, 3, axis=-1))

    def cells_against(self, baseline: Self, factor: float) -> Cells:
        """A cell holds the rows that have one true class and one pair of predictions."""
        size = max(2, len(self.rows.labels))
        truth = self.rows.truth.astype(np.int64)
        arms = [statistics.rows.predicted.astype(np.int64) for statistics in (self, baseline)]
        if not self.metric.uses_predicted:
            arms = [np.where(predicted == truth, truth, (truth + 1) % size) for predicted in arms]
        keys, counts = np.unique((truth * size + arms[0]) * size + arms[1], return_counts=True)
        cells = np.column_stack([keys // size**2, keys // size % size, keys % size])

        def difference(totals: Floats) -> Floats:
            actual, *both = np.split(totals, 5, axis=1)
            with np.errstate(all="ignore"):
                return self._from_counts(actual, *both[:2]) - factor * self._from_counts(actual, *both[2:])

        suspects = self._suspect_cells(size)
        with_one_suspect = np.hstack([np.tile(counts, (len(suspects), 1)), np.eye(len(suspects))])
        effects = difference(_tally(np.vstack([cells, suspects]), size)(with_one_suspect))
        cells = np.vstack([cells, suspects[[effects.argmin(), effects.argmax()]]])
        return Cells(np.append(counts, [0.0, 0.0]), _tally(cells, size), difference)

    def _from_counts(self, *counts: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.metric.formula(Counts(*counts), self.rows.positive))

    def _suspect_cells(self, size: int) -> Array:
        """Rows on which one arm is right and the other wrong, in the classes where such a row weighs most."""
        rows, rare = self.rows, _rare_classes(self.rows)
        if self.metric.binary and rows.positive is not None:
            mistakes = list(permutations(dict.fromkeys([*rare, rows.positive]), 2))
        elif self.metric.uses_predicted:
            mistakes = list(permutations(rare, 2))
        else:
            recalls = rows.counts.hits / np.maximum(rows.counts.actual, 1) + (rows.counts.actual == 0)
            mistakes = [(label, (label + 1) % size) for label in (rare[0], int(recalls.argmin()))]
        return np.array([row for right, wrong in mistakes for row in ((right, wrong, right), (right, right, wrong))])


def rare_mistake(rows: LabelRows, among: Array) -> Disagreement | None:
    """A row of the rarest class, which one arm gets right and the other takes for the next rarest."""
    if len(rows.labels) < 2:
        return None
    right, wrong = _rare_classes(rows.take(among))
    return Disagreement(int(among[(rows.truth[among] == right).argmax()]), (right, wrong))


def _rare_classes(rows: LabelRows) -> list[int]:
    """The two rarest classes of the truth. If it has one only, the second stands for any wrong label."""
    sizes = rows.counts.actual
    present = np.flatnonzero(sizes)
    rare = present[sizes[present].argsort(kind="stable")[:2]].tolist()
    return [*rare, 1 if rare[0] == 0 else 0][:2]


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
