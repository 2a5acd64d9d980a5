"""Sets of labels, and how `init --data` tells them from other data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import object_array
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.rows import TruthRows
from pytest_evalcontract.tables.tables import VALUE, Table
from pytest_evalcontract.tasks.classification.of_labels import OF_POSITIVE_CLASS
from pytest_evalcontract.tasks.label_lists import ListColumn, holds_lists
from pytest_evalcontract.tasks.ranking import holds_rankings
from pytest_evalcontract.tasks.task import Recogniser, Task

from .label_sets import LabelSets, OneLabel
from .metrics import accuracy, jaccard, macro_f1, micro_f1

_FEW_LABELS = 20


def holds_sets(dataset: Dataset, predictions: Sequence[Table]) -> bool:
    """Labels recur from row to row. Rows of 0 and 1 are equally long, as rankings are, so they are looked for first."""
    table, truth = predictions[0], dataset.label_column()
    if truth.dtype == pl.String and not holds_lists(truth):
        return truth.str.contains(r"\S\|\S").any() and _recur(truth.drop_nulls().str.split("|").to_list())
    key = table.find(VALUE) or table.find(str(dataset.spec.label))
    if not (key and holds_lists(truth) and holds_lists(predicted := table.column(key))):
        return False
    try:
        true_lists, given_lists = _lists(dataset.table, truth), _lists(table, predicted)
    except EvidenceError:
        return False
    are_marks = {label for labels in given_lists for label in labels} <= {"0", "1", "true", "false"}
    return _recur(true_lists) and (are_marks or not holds_rankings(dataset, predictions))


def commonest_labels(rows: TruthRows) -> TruthRows:
    """For every row, as many of the commonest labels as give the best micro F1."""
    labels, counts = zip(*Counter(label for own in rows.truth for label in own).most_common(), strict=True)
    scores = np.cumsum(counts) / (sum(counts) + len(rows) * np.arange(1, len(counts) + 1))
    guess = tuple(sorted(labels[: scores.argmax() + 1]))
    return replace(rows, predicted=object_array([guess] * len(rows)))


def _lists(table: Table, series: pl.Series) -> list[Sequence[str]]:
    column = ListColumn.read(table, series)
    return [(cell,) if isinstance(cell := column.cells[code], str) else cell or () for code in column.codes]


def _recur(lists: Sequence[Sequence[str]]) -> bool:
    labels = [label for own in lists for label in own]
    return 0 < len(set(labels)) < len(labels) and len(set(labels)) <= max(_FEW_LABELS, len(labels) // 5)


TASK = Task(
    LabelSets,
    (micro_f1, jaccard),
    (macro_f1, accuracy, *(replace(metric, kind=OneLabel) for metric in OF_POSITIVE_CLASS)),
    Recogniser("sets", micro_f1, holds_sets, commonest_labels),
)
