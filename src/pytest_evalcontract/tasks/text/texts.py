"""Free text, as it was written. The truth of a row is one text, or a list of right answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from unicodedata import is_normalized, normalize

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Note, Remark
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import Array, object_array, refuse_rows, sort_labels, unwrap_single_values
from pytest_evalcontract.tables.dataset import EMPTY, Dataset
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.printed_values import as_text, python_values, read_back
from pytest_evalcontract.tables.rows import LabelRows, Rows
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.tasks.classification.labels import Labels
from pytest_evalcontract.tasks.raw import Raw, WrittenRows

_USE_RAW = "for lists and records, set `data.task: raw` and score them with a `function`"


@dataclass(frozen=True, eq=False, kw_only=True)
class TextRows(WrittenRows):
    """The truth is a string in every row, or a list of strings in every row."""

    def right_answers(self) -> list[list[str]]:
        """At least one for each row. An empty list means that the right answer is to say nothing."""
        return [[truth] if isinstance(truth, str) else truth or [""] for truth in self.truth]

    def pairs(self) -> Iterator[tuple[str, list[str]]]:
        """Each answer, with its right answers."""
        return zip(self.predicted, self.right_answers(), strict=True)

    def copies_the_truth(self) -> bool:
        return all(answer in right for answer, right in self.pairs())


class Text(Kind):
    name = "text"
    needs_label = False
    takes_classes = True
    as_references = staticmethod(Raw.as_references)

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self.truth: Array | None = None
        self._printed: list[Any] = []  # what the truth's cells spell, where they hold text
        if dataset.spec.label:
            self.truth = object_array(self._read_texts(dataset.table, dataset.label_column()))

    def rows(self, predicted: Predicted) -> Rows:
        answers = _read_strings(predicted.table, unwrap_single_values(predicted.need_values())).to_list()
        if self.truth is None:
            return Rows(predicted=object_array(answers))
        in_order = answers if predicted.order is None else [answers[place] for place in predicted.order]
        remarks: tuple[Remark, ...] = (*self._doubts(answers), *_empty_answers(self.truth, in_order))
        remarks += tuple(_other_unicode_form(self.truth, in_order))
        return TextRows(truth=self.truth, predicted=object_array(answers), remarks=remarks)

    def references(self, positions: Array) -> list[str]:
        assert self.truth is not None
        return list(map(as_text, self.truth[positions]))

    def unanswered(self, rows: Rows) -> set[int]:
        """An empty answer is wrong, unless saying nothing is among the right ones."""
        pairs = rows.pairs() if isinstance(rows, TextRows) else ((answer, []) for answer in rows.predicted)
        return {row for row, (answer, right) in enumerate(pairs) if not answer.strip() and all(map(str.strip, right))}

    def _read_texts(self, table: Table, column: pl.Series) -> list[Any]:
        if table.separator is None:  # elsewhere an empty text and a missing one look alike
            refuse_rows(table, column, column.is_null(), 'every row needs a truth; write "" where it is to say nothing')
        if isinstance(column.dtype, pl.List | pl.Array):
            truth: list[Any] = _read_lists(table, column)
        else:
            strings = _read_strings(table, column)
            truth, self._printed = strings.to_list(), python_values(table, strings)
            if any(map(_is_list_of_strings, self._printed)):
                cells = zip(truth, self._printed, strict=True)
                truth = [value if _is_list_of_strings(value) else [cell] for cell, value in cells]
        if not any("".join(right).strip() for right in truth):
            raise EvidenceError(f"{table.name}: `{self.dataset.spec.label}` is empty in every row")
        return truth

    def _doubts(self, answers: list[str]) -> Iterator[Doubt]:
        """Text that spells a list or a record can be meant in two ways. The answers show when we took the wrong one."""
        has_lists = any(map(_is_list_of_strings, self._printed))
        has_records = bool(self._printed) and all(isinstance(value, dict) for value in self._printed)
        if not (has_lists or has_records):
            return
        label, spelled = self.dataset.spec.label, [read_back(answer, may_be_python=True) for answer in answers]
        if has_lists and any(value and _is_list_of_strings(value) for value in spelled):
            yield Doubt(
                Assumption.TRUTH_IS_READ_AS_MEANT,
                f"the lists in `{label}` are read as several right answers, but some answers look like lists too; if "
                f"such a list is the one right answer, put its text in a list of its own; {_USE_RAW}",
            )
        if has_records and not any(isinstance(value, dict) for value in spelled):
            message = f"`{label}` holds records, which are compared as text"
            yield Doubt(Assumption.TRUTH_IS_READ_AS_MEANT, f"{message}; give the right answers a column of their own")


class TextAsLabels(Kind):
    """Free text for `accuracy` and its like: each distinct text is a class, and no answer is a fault of the file.

    With `data.classes`, the labels are checked and probabilities are read as in classification.
    """

    name = Text.name

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self._reading = Labels(dataset) if dataset.spec.classes else Text(dataset)

    def known_answers(self, column: pl.Series) -> list[bool] | None:
        return self._reading.known_answers(column)

    def rows(self, predicted: Predicted) -> LabelRows:
        rows = self._reading.rows(predicted)
        if isinstance(rows, LabelRows):
            return rows
        assert isinstance(rows, TextRows)
        right_answers = rows.right_answers()
        if any(len(right) > 1 for right in right_answers):
            raise EvidenceError("a classification metric takes one right answer a row; for lists, use `exact_match`")
        truth = [right.strip() or EMPTY for (right,) in right_answers]
        answers = [answer.strip() or EMPTY for answer in rows.predicted]
        classes = sort_labels(set(truth))
        labels = (*classes, *sort_labels(set(answers) - set(classes)))
        positions = {label: position for position, label in enumerate(labels)}
        positive = self.dataset.spec.positive
        if positive is not None and positive not in classes:
            raise EvidenceError(f"`data.positive` is {positive}, which is the truth of no row")
        return LabelRows(
            truth=np.array([positions[label] for label in truth]),
            predicted=np.array([positions[label] for label in answers]),
            labels=labels,
            classes=len(classes),
            positive=None if positive is None else positions[positive],
            remarks=rows.remarks,
            is_free_text=True,
            why_no_probabilities="it needs probabilities, which free text does not have; set `data.classes`",
        )


def _empty_answers(truth: Array, answers: list[str]) -> Iterator[Note]:
    pairs = zip(truth, answers, strict=True)
    if count := sum(not answer.strip() and bool("".join(right).strip()) for right, answer in pairs):
        yield Note(f"{count:,} of its {len(answers):,} answers are empty", count / len(answers))


def _other_unicode_form(truth: Array, answers: list[str]) -> Iterator[Note]:
    """The libraries whose values we give compare code points, so nothing is normalised."""

    def loses_words(right: str, answer: str) -> bool:
        if is_normalized("NFC", right) and is_normalized("NFC", answer):
            return False
        shared = set(normalize("NFC", right).split()) & set(normalize("NFC", answer).split())
        return len(shared) > len(set(right.split()) & set(answer.split()))

    rights = (right if isinstance(right, str) else " ".join(right) for right in truth)
    if count := sum(map(loses_words, rights, answers)):
        yield Note(
            f"{count:,} of its {len(answers):,} answers have letters in another Unicode form than the truth, which "
            "most metrics count as wrong; normalise both to NFC"
        )


def _is_list_of_strings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _read_strings(table: Table, column: pl.Series) -> pl.Series:
    """A missing value is an empty text."""
    if column.dtype.is_nested():
        refuse_rows(table, column, column.is_not_null(), f"that is not one text; {_USE_RAW}")
        return pl.repeat("", len(column), eager=True).alias(column.name)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        refuse_rows(table, column, column.is_not_null(), "a number does not keep its spelling; save it as text")
    return column.cast(pl.String).fill_null("")


def _read_lists(table: Table, column: pl.Series) -> list[list[str]]:
    lists = column.to_list()
    is_other = pl.Series([any(type(item) not in (str, int) for item in items) for items in lists])
    refuse_rows(table, column, is_other, f"each right answer must be a text; {_USE_RAW}")
    return [list(map(str, items)) for items in lists]
