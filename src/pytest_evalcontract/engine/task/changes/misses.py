"""The rows of one candidate that are not always right: the cases that failed, and those whose samples disagree."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.engine.task.candidates import Candidates
from pytest_evalcontract.engine.task.trial import keep_listed
from pytest_evalcontract.engine.task.values import Measured
from pytest_evalcontract.explain.cells import as_text, shorten
from pytest_evalcontract.explain.listing import Listing, ShownData, answers_at, reasons_at, truth_at
from pytest_evalcontract.metrics.metric import Breach
from pytest_evalcontract.metrics.samples import scores_of_answers
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import TruthRows
from pytest_evalcontract.verdict.changes import MissedRow, Misses, RowsFile

from .gathering import answers_behind, file_name, redacted, write_rows

_ROWS_IN_REPORT = 20
_ROWS_IN_FILE = 10_000
_IN_PLACE_OF_A_RIVAL = "not-right"  # in the name of the file


@dataclass(frozen=True)
class Tally:
    """How often each row was right, over all samples and seeds."""

    candidates: Candidates
    name: str
    quantity: Quantity

    @cached_property
    def _measured(self) -> Measured:
        return self.candidates.measured(self.name, self.quantity)

    @cached_property
    def _samples(self) -> int:
        return self.candidates.sources(self.name).samples

    @cached_property
    def has_cases(self) -> bool:
        first = self._measured.graded[0]
        return first.metric.breaches(first.rows.take(np.arange(0))) is not None

    @property
    def is_telling(self) -> bool:
        """Of other metrics, one answer a row shows no more than the metric does."""
        return bool(self._measured.graded) and (self._samples > 1 or self.has_cases)

    @cached_property
    def _is_right(self) -> Array:
        """Rows by answers."""
        scores = np.hstack([scores_of_answers(run).reshape(-1, self._samples) for run in self._measured.graded])
        return np.asarray(scores == (self.quantity.direction == "higher"))

    @cached_property
    def _positions(self) -> Array:
        rows = self._measured.graded[0].rows
        return np.arange(len(rows)) if rows.positions is None else rows.positions[:: self._samples]

    @cached_property
    def _data(self) -> ShownData:
        assert self._measured.dataset is not None
        return ShownData(self._measured.dataset, self._measured.dataset.spec)

    @cached_property
    def misses(self) -> Misses:
        """Writes their file. Of the rows that are never right, only cases are listed."""
        right, answers = self._is_right.sum(axis=1), self._is_right.shape[1]
        missed = np.flatnonzero((right < answers) & (self.has_cases | (right > 0)))
        listed = missed[right[missed].argsort(kind="stable")][:_ROWS_IN_FILE]
        return Misses(
            metric=self.quantity.id,
            test_set=self.candidates.sources(self.name).contract.set_name,
            rows=len(right),
            answers=answers,
            never_right=int((right == 0).sum()),
            sometimes_right=int(((right > 0) & (right < answers)).sum()),
            worst=self._named(listed[:_ROWS_IN_REPORT]),
            listed=len(missed),
            file=self._write(listed) if len(listed) else None,
        )

    def worse_than(self, rival: "Tally") -> tuple[tuple[MissedRow, ...], int]:
        """The first of the rows that the rival gets right more often, and how many there are."""
        losses = rival._is_right.mean(axis=1) - self._is_right.mean(axis=1)
        count = int((losses > 0).sum())
        return self._named((-losses).argsort(kind="stable")[: min(count, _ROWS_IN_REPORT)]), count

    def _named(self, rows: Array) -> tuple[MissedRow, ...]:
        ids = self._data.ids(self._positions[rows])
        return tuple(
            MissedRow(id=shorten(name), right=int(self._is_right[row].sum()), broke=tuple(b.named for b in breaches))
            for name, row, breaches in zip(ids, rows, self._breaches(rows), strict=True)
        )

    def _breaches(self, rows: Array) -> Iterator[list[Breach]]:
        """For each of these rows, with the commonest first."""
        assert self._measured.dataset is not None
        for row in rows:
            answers = row * self._samples + np.arange(self._samples)
            runs = () if self._measured.dataset.has_private_label else self._measured.graded
            found = (own for run in runs for own in run.metric.breaches(run.rows.take(answers)) or ())
            yield [breach for breach, _ in Counter(breach for own in found for breach in own).most_common()]

    def _write(self, rows: Array) -> RowsFile | None:
        files, dataset, positions = (
            self.candidates.sources(self.name).files,
            self._measured.dataset,
            self._positions[rows],
        )
        assert dataset is not None
        own = {"id": self._data.ids(positions), "value": as_text(pl.Series(self._is_right[rows].mean(axis=1)))}
        if not dataset.has_private_label:
            own |= {name: column for name, column in self._texts(rows).items() if column is not None}
        others = self._data.other_columns(positions) if dataset.path else []  # a table of scores has one sample's
        listing = Listing(own, others).edited(lambda c: redacted(c, [files.entry.env]))
        names = self.name, self.quantity.id, _IN_PLACE_OF_A_RIVAL
        if self.name not in files.contract.yardsticks:
            keep_listed(files.contract, files.run, dataset, ".".join(names), positions)
        return write_rows(files.run, file_name(files.contract, files.run, *names), listing, len(rows))

    def _texts(self, rows: Array) -> dict[str, pl.Series | None]:
        graded, positions = self._measured.graded, self._positions[rows]
        assert self.quantity.metric is not None
        answers = answers_behind(graded, self.candidates.runs(self.name), self.quantity.metric)
        broke = ["\n".join(breach.in_full for breach in breaches) for breaches in self._breaches(rows)]
        first = graded[0].rows
        return {
            "broke": pl.Series(broke, dtype=pl.String) if self.has_cases else None,
            "truth": truth_at(first, positions) if isinstance(first, TruthRows) else self._data.truth(positions),
            "answer": answers_at(answers, positions) if answers else None,
            "reason": reasons_at([run.rows for run in graded], positions),
        }
