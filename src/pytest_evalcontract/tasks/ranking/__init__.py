"""Ranked ids for each query, and how `init --data` tells them from other lists."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import declared_in
from pytest_evalcontract.tables.columns import object_array
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.tables import KEY, VALUE, Table
from pytest_evalcontract.tasks.task import Recogniser, Task

from . import metrics
from .files import read_by_query, regrouped
from .id_lists import IdList, is_printed, read_id_lists
from .rankings import RankingRows, Rankings

_OF_RETRIEVAL = re.compile(r"(?i)relevan|qrels|^qid$|^query_?id$")
_LEAST_DEPTH = 3


def read_for_init(path: Path, expected: Sequence[str], label: str | None) -> Table | None:
    """A file that can only be about rankings: a line for each query and document, or JSON of query to id to number."""
    column = label or VALUE
    try:
        written = read_table(path, str(path), expected, partial(read_by_query, label))
        table = regrouped(written, label, column)
    except EvidenceError:
        return None
    if table.columns.keys() != {KEY, column}:
        return None
    had_lines = table is not written or table.lines is not None
    # Records have the same keys in every row, and rankings do not.
    is_by_id = len({frozenset(cell.ids) for cell in _cells(table, column) if cell.numbers is not None}) > 1
    return table if had_lines or is_by_id else None


def holds_rankings(dataset: Dataset, predictions: Sequence[Table]) -> bool:
    """Sets of labels are lists too. But they have no grades or scores, and are not all cut off at one depth."""
    table, label = predictions[0], str(dataset.spec.label)
    truth, ranked = _cells(dataset.table, label), _cells(table, VALUE if table.find(VALUE) else label)
    if table.omits_empty_rows or any(cell.numbers for cell in (*truth, *ranked)):
        return True
    if truth and any(_OF_RETRIEVAL.search(name) for name in (label, *dataset.spec.id_columns)):
        return True
    depths = {len(cell.ids) for cell in ranked}
    if len(depths) != 1 or min(depths) < _LEAST_DEPTH or any(len(set(cell.ids)) < len(cell.ids) for cell in ranked):
        return False
    return {len(cell.ids) for cell in truth} != depths


def most_often_relevant(rows: RankingRows) -> RankingRows:
    """Every query is given the same ranking, as deep as the candidate's deepest."""
    counts = Counter(name for grades in rows.truth for name, grade in grades.items() if grade > 0)
    ranking = tuple(name for name, _ in counts.most_common(max(map(len, rows.predicted))))
    return replace(rows, predicted=object_array([ranking] * len(rows)))


def _cells(table: Table, name: str) -> list[IdList]:
    """Empty unless the column plainly holds lists or mappings."""
    if (key := table.find(name)) is None:
        return []
    column = table.column(key)
    if not (column.dtype.is_nested() or is_printed(str(column[0]) if len(column) else "")):
        return []
    try:
        return read_id_lists(table, column, is_ordered=False)[0]
    except EvidenceError:
        return []


_RECOGNISER = Recogniser("ranking", metrics.ndcg, holds_rankings, most_often_relevant, read_for_init)
TASK = Task(Rankings, declared_in(metrics), recogniser=_RECOGNISER)
