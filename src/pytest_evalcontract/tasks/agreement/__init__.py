"""Answers of any shape, read without a truth and set beside the baseline's."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import LABEL, EvidenceError, quoted
from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.row_scores import MeanScore
from pytest_evalcontract.tables.columns import (
    Array,
    canonical_label,
    infer_type,
    read_numbers,
    refuse_rows,
    unwrap_single_values,
)
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.printed_values import parse_number_lists
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tables.tables import LOGITS, Table
from pytest_evalcontract.tasks.classification.outputs import are_probabilities, outputs_in_columns
from pytest_evalcontract.tasks.regression import Numbers
from pytest_evalcontract.tasks.task import Task
from pytest_evalcontract.text.strict_json import parse_json


class Choices(Kind):
    """Each answer becomes a text that is the same whichever format stored it. Scores become the class they choose."""

    name = "choices"
    needs_label = False

    def rows(self, predicted: Predicted) -> Rows:
        table = predicted.table
        if predicted.values is None:
            classes = self._classes_of(table, [canonical_label(name) for name, _ in predicted.probabilities])
            scores = outputs_in_columns(table, predicted.probabilities, classes, None, {})
            return Rows(predicted=np.array(scores.classes, object)[scores.values.argmax(axis=1)])
        return Rows(predicted=np.array(self._answers(table, predicted.values), object))

    def _classes_of(self, table: Table, written: list[str]) -> list[str]:
        """Sorted, so that a tie does not depend on the order of the columns."""
        if len(written) > 1:
            return sorted(set(written))
        declared = {canonical_label(name) for name in self.dataset.spec.classes or ()}
        for pair in (declared, {"0", "1"}, {"false", "true"}):
            if len(pair) == 2 and written[0] in pair:
                return sorted(pair)
        raise EvidenceError(
            f"{table.name} has the probability of `{quoted(written[0], LABEL)}` alone; "
            "list it and the other class in `data.classes`"
        )

    def _answers(self, table: Table, column: pl.Series) -> list[str]:
        column = unwrap_single_values(_typed(table, column))
        if column.dtype == pl.List(pl.Float64) and self.dataset.spec.task != Numbers.name:
            return self._chosen_classes(table, column)
        if column.dtype.is_numeric():
            read_numbers(table, column)  # two arms that both give NaN do not agree
        elif not column.dtype.is_nested():
            column = column.cast(pl.String).fill_null("")
        return [_spelled(value) for value in column.to_list()]

    def _chosen_classes(self, table: Table, scores: pl.Series) -> list[str]:
        classes, lengths = self.dataset.spec.classes, scores.list.len()
        is_whole = scores.list.eval(pl.element().is_not_nan().fill_null(value=False)).list.all() & (lengths > 0)
        refuse_rows(table, scores, ~is_whole.fill_null(value=False), "every row needs a score for each class")
        if not (lengths == (len(classes) if classes else lengths[0])).all():
            raise EvidenceError(f"{table.name}: its lists of numbers are read as scores, and need one for each class")
        matrix = scores.list.to_array(lengths[0]).to_numpy()
        if not (classes or table.columns[scores.name] == LOGITS or are_probabilities(matrix).all()):
            raise EvidenceError(
                f"{table.name}: cannot tell whether its lists of numbers are scores or values, such as boxes; "
                "list the class of each score in `data.classes`, or set `data.task: raw` to compare the values"
            )
        return [canonical_label(classes[index]) if classes else str(index) for index in scores.list.arg_max()]


def _typed(table: Table, column: pl.Series) -> pl.Series:
    """With numbers for a delimited file's text, and one type for all lists of real numbers."""
    if column.dtype == pl.String:
        lists = parse_number_lists(column) if column.str.contains(".", literal=True).any() else None
        column = infer_type(table, column) if lists is None else lists
    is_real = isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_float()
    return column.cast(pl.List(pl.Float64)) if is_real else column


def _spelled(value: Any) -> str:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(json.JSONDecodeError):
            value = parse_json(value)
    if isinstance(value, dict):  # a table gives every record the keys of all the others, with nulls
        return json.dumps({key: _spelled(item) for key, item in value.items() if item is not None}, sort_keys=True)
    if isinstance(value, list):
        return json.dumps([_spelled(item) for item in value])
    return canonical_label(str(value))


def _same_answers(ours: Rows, theirs: Rows) -> Array:
    """For each row, whether both give the same answer, as a user's function would receive it."""
    one, other = ours.for_user()[1], theirs.for_user()[1]
    if one.ndim == other.ndim == 1 and object not in (one.dtype, other.dtype):
        return np.asarray(one == other)
    return np.fromiter(map(_are_same, one, other), bool, len(one))


def _are_same(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return np.array_equal(one, other)
    if isinstance(one, str) and isinstance(other, str):
        return one.strip() == other.strip()
    return bool(one == other)


@built_in(Choices, "higher", SHARE, against_baseline=_same_answers, scores_right_or_wrong=True)
def agreement() -> MeanScore:
    """The share of rows that are answered as the baseline answers them."""
    return MeanScore(are_grades=True)


TASK = Task(None, (agreement,))
