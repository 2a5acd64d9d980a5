"""A rule that must hold in every slice of the rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.intervals.arms import LEAST_CLUSTERS, Arms
from pytest_evalcontract.metrics.intervals.paired import check_resampling
from pytest_evalcontract.metrics.intervals.slices import (
    CATEGORY,
    Slice,
    SliceResult,
    judge_slices,
    slices_of,
    slices_of_categories,
)
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.verdict.limits import comparison_of, describe_figures, with_bounds
from pytest_evalcontract.verdict.numbers import finite_or_none, format_block
from pytest_evalcontract.verdict.records import SEVERITY, Comparison, Details, Outcome, Table
from pytest_evalcontract.verdict.stats.advice import what_would_decide

from .comparable import arms_of
from .rule import Rule

_LEAST_ROWS_FOR_CONFIDENCE = 20
_METHOD = "jackknife in each slice with one adverse row; a slice fails under Holm's correction"
_WORDS = {"passed": "passed", "failed": "failed", "inconclusive": "undecided", "error": "without a value"}


class EachSlice(Rule):
    def fits(self) -> bool:
        return bool(self.constraint.each)

    @property
    def name(self) -> str:
        return f"{super().name}[each={','.join(self.constraint.each)}]"

    @property
    def least_rows(self) -> int:
        return self.constraint.min_rows or (_LEAST_ROWS_FOR_CONFIDENCE if self.constraint.confidence else 1)

    def explain(self) -> str:
        pooling = f"; slices of under {self.least_rows:,} rows are pooled" if self.least_rows > 1 else ""
        return super().explain() + pooling

    def judge(self, candidate: str) -> Finding:
        ours = self.candidates.measured(candidate, self.quantity)
        if ours.number is None:
            return self.without_value(ours)
        theirs, remarks = self.rivals_value(candidate, ours) if self.rival else (None, self.own_doubts(candidate, ours))
        arms, dataset = arms_of(self.constraint, ours, theirs, "each"), (theirs or ours).dataset
        assert dataset is not None
        if self.constraint.confidence:
            check_resampling(arms)
        columns = [self._slices(column, dataset, arms) for column in self.constraint.each]
        results = judge_slices(self.constraint, chain.from_iterable(columns))
        results.sort(key=lambda result: (-SEVERITY.index(result.outcome), result.margin))
        outcome = self._outcome(results)
        message = self._message(outcome, results, arms)
        details, comparison = Details(tables=(self._table(results),)), self._comparison(results[0])
        if theirs and outcome != "failed":
            remarks += self.doubts_about_rival(ours, theirs, comparison)
        blamed = tuple(result.slice for result in results if result.outcome == results[0].outcome != "passed")
        return Finding(outcome, message, comparison=comparison, details=details, remarks=tuple(remarks), slices=blamed)

    def _slices(self, column: str, dataset: Dataset, arms: Arms) -> Iterable[tuple[Slice, Arms]]:
        first, clusters = arms.ours[0], arms.clusters if self.constraint.confidence else None
        if column.casefold() == CATEGORY and first.categories() is not None:
            if dataset.table.find(CATEGORY):
                raise EvidenceError(
                    f"`each: {column}` means the classes of `{self.quantity.id}`, but {dataset.table.name} also has a "
                    "column of that name; rename the column"
                )
            slices = slices_of_categories(arms, self.least_rows, clusters)
            return _numbered(slices) if dataset.has_private_label else slices
        codes, names = dataset.groups(column, may_be_empty=True)
        pieces = slices_of(column, first.rows.own_part(codes), names, self.least_rows, clusters)
        return ((piece, arms.take(piece.members)) for piece in pieces)

    def _outcome(self, results: Sequence[SliceResult]) -> Outcome:
        """Where all rows together are too few to decide, their estimate must not be a way round the rule."""
        rows = np.count_nonzero(np.bincount(np.concatenate([result.slice.members for result in results])))
        whole = [result for result in results if result.slice.is_too_small and len(result.slice.members) == rows]
        is_last_word = results[0].outcome == "inconclusive" and not self.constraint.is_early
        if is_last_word and any(not result.is_allowed for result in whole):
            return "failed"
        return results[0].outcome

    def _message(self, outcome: Outcome, results: Sequence[SliceResult], arms: Arms) -> str:
        worst, counts = results[0], Counter(result.outcome for result in results)
        words = {"passed": "holds", "inconclusive": "is inconclusive"}.get(outcome, "does not hold")
        summary = ", ".join(f"{count:,} {_WORDS[found]}" for found, count in counts.items())
        rows = [("slices", summary), ("worst", worst.slice.name)]
        if worst.limit is None or (comparison := self._comparison(worst)) is None:
            return format_block(f"{self.constraint} {words}: in {worst.slice.name}, {worst.fault}", *rows[:1])
        rows += describe_figures(worst.limit, comparison, f" ({len(worst.slice.members):,} rows)")
        if worst.interval:
            rows.append(("difference", str(worst.interval)))
        if undecided := [result.slice.members for result in results if result.outcome == "inconclusive"]:
            share = len(np.unique(np.concatenate(undecided))) / len(arms.ours[0].rows)
            rows.insert(1, ("undecided", f"{share:.1%} of the rows are in undecided slices"))
        if worst.outcome == "inconclusive":
            rows.append(("to decide", self._remedy(worst, arms)))
        where = "" if outcome == "passed" else f" (worst in {worst.slice.name})"
        return format_block(f"{self.constraint} {words}{where}", *rows)

    def _remedy(self, result: SliceResult, arms: Arms) -> str:
        confidence = self.constraint.confidence
        if not (result.limit and result.interval and result.noise and confidence):
            clusters = f" in {LEAST_CLUSTERS} clusters" if confidence and arms.clusters is not None else ""
            return f"this slice needs {self.least_rows:,} rows{clusters} at least"
        if not result.interval.is_bounded:
            return "the metric has no value once some of this slice's rows are left out; add rows of the rarest kind"
        advice = what_would_decide(result.limit, result.interval.estimate, result.noise, confidence, result.size)
        return f"in this slice, {advice}"

    def _comparison(self, worst: SliceResult) -> Comparison | None:
        if worst.limit is None or worst.value is None:
            return None
        comparison = comparison_of(worst.limit, worst.value, len(worst.slice.members))
        if worst.interval is None:
            return comparison
        method = f"paired {_METHOD}" if self.rival else _METHOD
        return with_bounds(comparison, worst.interval, self.constraint.confidence, method)

    def _table(self, results: Sequence[SliceResult]) -> Table:
        columns = ["slice", "rows", "value", *([str(self.constraint.threshold)] if self.rival else [])]
        columns += ["low", "high", "outcome"] if self.constraint.confidence else ["outcome"]
        rows = []
        for result in results:
            cells: list[str | int | float | None] = [result.slice.name, len(result.slice.members), result.number]
            if self.rival:
                cells.append(result.baseline)
            if self.constraint.confidence:
                bounds = (result.interval.low, result.interval.high) if result.interval else (np.nan, np.nan)
                cells += map(finite_or_none, bounds)
            rows.append((*cells, _WORDS[result.outcome]))
        return Table(title=f"{self.constraint}", columns=tuple(columns), rows=tuple(rows))


def _numbered(slices: Iterable[tuple[Slice, Arms]]) -> Iterable[tuple[Slice, Arms]]:
    for number, (piece, arms) in enumerate(slices, 1):
        is_one_class = piece.name.startswith(f"{CATEGORY} = ")
        yield piece._replace(name=f"{CATEGORY} = (private value {number})") if is_one_class else piece, arms
