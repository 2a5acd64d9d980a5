"""Any number of labels a row, in no order."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.host.errors import LABEL, EvidenceError, quoted, unlogged, unpublished
from pytest_evalcontract.tables.columns import (
    Array,
    canonical_label,
    find_twins,
    is_blank,
    is_integer,
    loose_spelling,
    name_labels,
    object_array,
    refuse_rows,
    sort_labels,
)
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.rows import LabelRows, TruthRows
from pytest_evalcontract.tasks.label_lists import Cell, ListColumn, holds_lists, is_printed_list, may_hold_lists
from pytest_evalcontract.text.wording import join_names

Items = tuple[str, ...]
_SEPARATORS = "|;,"  # the first that a column uses divides its cells
_BITS = {"0": False, "1": True, "false": False, "true": True}
_SAMPLE = 1000  # rows that show whether it is worth reading all
_SCORE = re.compile(r"[-+]?(\d*\.\d+(e[-+]?\d+)?|\de-\d+)")


@dataclass(frozen=True, eq=False, kw_only=True)
class SetRows(TruthRows):
    """Truth and predictions are sorted tuples of labels, which can be compared and counted."""

    are_numbered: bool  # whether all of the data's labels are integers

    def for_user(self) -> tuple[Array, Array]:
        return object_array(map(self._as_set, self.truth)), object_array(map(self._as_set, self.predicted))

    def _as_set(self, labels: Items) -> set[int | str]:
        return {int(label) if self.are_numbered and is_integer(label) else label for label in labels}


class LabelSets(Kind):
    name = "sets"
    takes_classes = True

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self._declared = [canonical_label(name) for name in dataset.spec.classes or ()]
        column = _with_items(ListColumn.read(dataset.table, dataset.label_column()), self._declared, is_truth=True)
        markers = {canonical_label(marker) for marker in dataset.spec.ignore}
        column.refuse(
            lambda cell: not markers.isdisjoint(cell or ()),
            "`data.ignore` marks a whole row as unlabelled, and cannot take one label out of a set",
        )
        self.labels = self._declared or [str(position) for position in range(_indicator_width(column) or 0)]
        column = self._named(column)
        if self._declared:
            known = set(self._declared)
            column.refuse(lambda cell: not known.issuperset(cell or ()), f"the classes are {name_labels(self.labels)}")
        self.labels = self.labels or sort_labels(_all_labels(column))
        if not self._declared and (twins := find_twins(self.labels)):
            one, other = (quoted(twin, LABEL) for twin in twins)
            problem = f"other rows spell `{one}` as `{other}`; correct it, or list `data.classes`"
            column.refuse(lambda cell: twins[0] in (cell or ()), problem)
        self.truth = _as_sorted_sets(column)

    @classmethod
    def is_plainly_in(cls, dataset: Dataset) -> bool:
        spec = dataset.spec
        if any(map(is_printed_list, (*(spec.classes or ()), spec.positive or ""))):
            return False
        first = dataset.table.frame.select(pl.selectors.by_name(dataset.table.need(str(spec.label)))).head(_SAMPLE)
        return may_hold_lists(first.collect().to_series()) and holds_lists(dataset.label_column())

    def rows(self, predicted: Predicted) -> SetRows:
        table = predicted.table
        if predicted.values is None:
            raise EvidenceError(f"{table.name} has only probabilities; give the labels that reach your threshold")
        column = self._named(_with_items(ListColumn.read(table, predicted.values), self.labels, is_truth=False))
        written = _all_labels(column)
        strays = sort_labels(written - set(self.labels))
        self._refuse_near_misses(column, strays)
        if strays and len(strays) == len(written):
            raise EvidenceError(
                f"{table.name}: the predicted labels ({unpublished(name_labels(strays))}) share nothing with the "
                f"data's ({name_labels(self.labels)}); list `data.classes` if they are class indexes"
            )
        message = f"it predicts labels that the data lacks, which are never right: {unlogged(join_names(strays))}"
        unknown = set(strays)
        share = float(np.array([not unknown.isdisjoint(cell or ()) for cell in column.cells])[column.codes].mean())
        return SetRows(
            truth=self.truth,
            predicted=_as_sorted_sets(column),
            are_numbered=all(map(is_integer, self.labels)),
            remarks=(Note(message, share),) if strays else (),
        )

    def _named(self, column: ListColumn) -> ListColumn:
        """With labels in place of rows of 0 and 1, and of indexes into `data.classes`."""
        cells: list[Items] = [tuple(cell or ()) for cell in column.cells]
        if width := _indicator_width(column):
            names = self._declared or [str(position) for position in range(width)]
            if len(names) == width and set(self.labels) <= set(names):
                return replace(column, cells=[tuple(compress(names, map(_BITS.get, cell))) for cell in cells])
            if width > 2 or any(len(set(cell)) < width for cell in cells):  # so they are not the labels 0 and 1
                raise EvidenceError(
                    f"{column.table.name}: each row has {width} marks of 0 or 1, but the labels are "
                    f"{name_labels(self.labels)}; list one name for each mark, in their order, in `data.classes`"
                )
        _refuse_sequences(column)
        if any(map(is_integer, self._declared)):
            return column
        by_index = {str(index): label for index, label in enumerate(self._declared)}
        return replace(column, cells=[tuple(by_index.get(item, item) for item in cell) for cell in cells])

    def _refuse_near_misses(self, column: ListColumn, strays: Sequence[str]) -> None:
        """A label that the data lacks is a wrong answer, unless it looks like a fault of the file."""
        spelled = {loose_spelling(label): label for label in self.labels}
        for stray in strays:
            if _SCORE.fullmatch(stray):
                problem = "those are scores; give the labels that reach your threshold, or a 0 or 1 for each"
            elif (own := spelled.get(loose_spelling(stray))) is not None:
                problem = f"the data spells `{quoted(stray, LABEL)}` as `{quoted(own, LABEL)}`"
            else:
                continue
            column.refuse(lambda cell, stray=stray: stray in (cell or ()), problem)  # type: ignore[misc]


class OneLabel(Kind):
    """Whether each row's set has `data.positive`, for `f1` and the other metrics of one class."""

    name = LabelSets.name

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self._sets = LabelSets(dataset)
        labels = self._sets.labels
        is_binary = set(self._sets.truth) in ({("0",), ("1",)}, {("false",), ("true",)})
        if dataset.spec.positive is None and not is_binary:
            raise EvidenceError(f"a metric of one label needs `data.positive`; set it to one of {name_labels(labels)}")
        self._positive = max(labels) if dataset.spec.positive is None else canonical_label(dataset.spec.positive)
        if self._positive not in labels:
            raise EvidenceError(
                f"`data.positive` is {quoted(self._positive, LABEL)}, but the labels are {name_labels(labels)}"
            )

    def rows(self, predicted: Predicted) -> LabelRows:
        rows = self._sets.rows(predicted)
        truth, given = (
            np.array([self._positive in own for own in side], np.uint8) for side in (rows.truth, rows.predicted)
        )
        labels = (f"not {self._positive}", self._positive)
        return LabelRows(truth=truth, predicted=given, labels=labels, classes=2, positive=1, remarks=rows.remarks)


def _with_items(column: ListColumn, known: Collection[str], *, is_truth: bool) -> ListColumn:
    """With cells such as `a|b` divided. An empty cell is an empty set, unless the others have brackets."""
    known = set(known)
    texts = [cell for cell in column.cells if isinstance(cell, str) and canonical_label(cell) not in known]
    is_json = column.table.name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))
    if any(isinstance(cell, tuple) for cell in column.cells) or not any(column.cells):
        column.refuse(lambda cell: cell is None, "every row needs a list; write `[]` for one that has no label")
    elif is_json and column.series.has_nulls():
        column.refuse(lambda cell: cell is None, "every row needs a value; give lists, and `[]` for no label")
    blanks = set(filter(is_blank, texts))
    column.refuse(blanks.__contains__, "that looks like a missing value; if it is a label, list `data.classes`")
    separator = next((mark for mark in _SEPARATORS if any(mark in text for text in texts)), None)

    def divided(cell: Cell) -> Items:
        if not isinstance(cell, str):
            return cell or ()
        if canonical_label(cell) in known:
            return (canonical_label(cell),)
        parts = tuple(canonical_label(part) for part in cell.split(separator) if part.strip())
        are_labels = separator or all(map(is_integer, parts)) or not known.isdisjoint(parts)
        return parts if are_labels else (canonical_label(cell),)

    if is_truth and not (separator or known or any(isinstance(cell, tuple) for cell in column.cells)):
        column.refuse(
            lambda cell: any(" " in label for label in divided(cell)),
            "a space may divide two labels or be part of one; list the labels in `data.classes`",
        )
    return replace(column, cells=[divided(cell) for cell in column.cells])


def _refuse_sequences(column: ListColumn) -> None:
    """The pixels of a mask, or the tags of a sentence, would all be right in any order."""
    repeats = np.array([len(set(cell or ())) < len(cell or ()) for cell in column.cells])[column.codes]
    have_one_length = len({len(cell or ()) for cell in column.cells}) == 1
    if have_one_length or repeats.mean() > 0.5:
        problem = (
            "its items repeat, so the lists hold a label for each place and are not sets; "
            "give each place a row of its own, or set `data.task: raw` and score them with a `function`"
        )
        refuse_rows(column.table, column.series, repeats, problem)


def _indicator_width(column: ListColumn) -> int | None:
    """The number of labels, if every row has a 0 or a 1 for each."""
    widths = {len(cell or ()) for cell in column.cells}
    return min(widths) if len(widths) == 1 and min(widths) > 1 and _all_labels(column) <= _BITS.keys() else None


def _all_labels(column: ListColumn) -> set[str]:
    return {label for cell in column.cells for label in cell or ()}


def _as_sorted_sets(column: ListColumn) -> Array:
    return column.by_row([tuple(sorted(set(cell or ()))) for cell in column.cells])
