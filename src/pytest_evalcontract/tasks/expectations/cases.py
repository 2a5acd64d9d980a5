"""A list of expectations for each row, and the answers that they are held against."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.metric import Breach
from pytest_evalcontract.tables.columns import Array, object_array
from pytest_evalcontract.tables.dataset import Dataset, read_data
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.printed_values import as_text, python_values
from pytest_evalcontract.tables.rows import Rows, TruthRows
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.text.wording import is_near

from . import promptfoo
from .answers import Answer, answers_in
from .checks import Expectation, Mistake, expectation_of

_NONE = "every case needs a list of expectations, such as [{type: contains, value: Paris}]"


@dataclass(frozen=True)
class Case:
    expectations: list[Expectation]
    places: list[str]  # where each is written


@dataclass(frozen=True, eq=False, kw_only=True)
class ReplyRows(Rows):
    """Each prediction is an `Answer`."""

    def for_user(self) -> tuple[Array, Array]:
        return np.zeros(len(self), np.uint8), _values_of(self.predicted)


@dataclass(frozen=True, eq=False, kw_only=True)
class CaseRows(TruthRows):
    """Each truth is a `Case`, and each prediction an `Answer`."""

    def for_user(self) -> tuple[Array, Array]:
        truth = [[copy.deepcopy(each.written) for each in case.expectations] for case in self.truth]
        return object_array(truth), _values_of(self.predicted)


def _values_of(answers: Array) -> Array:
    return object_array([copy.deepcopy(answer.value) for answer in answers])


def breaches_of(rows: CaseRows) -> list[list[Breach]]:
    return [list(_breaches(case, answer)) for case, answer in zip(rows.truth, rows.predicted, strict=True)]


def _breaches(case: Case, answer: Answer) -> Iterator[Breach]:
    if answer.is_missing:  # it would meet every `not-` expectation
        yield Breach("no answer", "no answer")
        return
    for expectation, place in zip(case.expectations, case.places, strict=True):
        if not expectation.holds(answer):
            kind, value = expectation.written["type"], expectation.written.get("value")
            yield Breach(f"{kind} ({place})", kind if value is None else f"{kind}: {as_text(value)}")


class Replies(Kind):
    """Answers that are only judged. They may be empty, or come as an SDK returns them."""

    name = "replies"
    keeps_outputs_whole = True
    answers_have_ids = True

    def rows(self, predicted: Predicted) -> Rows:
        return ReplyRows(predicted=object_array(answers_in(predicted.table, predicted.need_values())))

    def unanswered(self, rows: Rows) -> set[int]:
        return {row for row, answer in enumerate(rows.predicted) if answer.is_empty}

    def responses(self, rows: Rows) -> list[str]:
        return [answer.text for answer in rows.predicted]


class Cases(Replies):
    name = "expectations"
    has_references = False

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        column = dataset.label_column()
        self._refuse_misplaced(column.name)
        cells = python_values(dataset.table, column)
        self.truth = object_array([self._case(cell, row, column.name) for row, cell in enumerate(cells)])

    @classmethod
    def with_defaults(cls, spec: Data) -> Data:
        return spec if spec.label else spec.model_copy(update={"label": promptfoo.ASSERT})

    @classmethod
    def read_truth(cls, path: Path, name: str, spec: Data) -> Table:
        return read_data(path, name, spec, promptfoo.read_tests)

    def rows(self, predicted: Predicted) -> CaseRows:
        answers = answers_in(predicted.table, predicted.need_values())
        empty = sum(answer.is_empty for answer in answers)
        notes = (Note(f"{empty:,} of its {len(answers):,} answers are empty", empty / len(answers)),) if empty else ()
        return CaseRows(truth=self.truth, predicted=object_array(answers), remarks=notes)

    def _refuse_misplaced(self, key: str) -> None:
        """Expectations under a misspelt key would go unchecked."""
        table = self.dataset.table
        label, others = table.columns[key], set(table.columns.values()) - set(self.dataset.spec.labels)
        for name in sorted(others - {label}):
            if name.startswith("__expected") or (is_near(name, label) and self._holds_lists(name)):
                raise EvidenceError(f"{table.name}: nothing in `{name}` would be checked; move it into `{label}`")

    def _holds_lists(self, name: str) -> bool:
        table = self.dataset.table
        return any(isinstance(cell, list) for cell in python_values(table, table.column(table.need(name))))

    def _case(self, cell: Any, row: int, key: str) -> Case:
        table = self.dataset.table
        if not (isinstance(cell, list) and cell):
            raise EvidenceError(f"{table.at(row)}: {_NONE}, in `{table.columns[key]}`")
        if self.dataset.labelled is not None:  # an unlabelled row has a neighbour's cell
            row = int(self.dataset.labelled[max(int(self.dataset.labelled.searchsorted(row, "right")) - 1, 0)])
        case = Case([], [table.at_item(row, key, item) for item in range(len(cell))])
        for written, place in zip(cell, case.places, strict=True):
            try:
                case.expectations.append(expectation_of(written, lambda name: self._cell(name, row)))
            except Mistake as mistake:
                raise EvidenceError(f"{place}: {mistake}") from None
        return case

    def _cell(self, name: str, row: int) -> Any:
        key = self.dataset.table.find(name)
        return self._columns[key][row] if key else None

    @cached_property
    def _columns(self) -> pl.DataFrame:
        return self.dataset.table.read(list(self.dataset.table.columns))
