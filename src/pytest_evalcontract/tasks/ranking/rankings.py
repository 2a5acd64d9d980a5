"""For each query, the grades of the ids that were judged, and the ids that a candidate ranked."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import LABEL, EvidenceError, quoted_cell, unlogged
from pytest_evalcontract.tables.columns import Array, object_array
from pytest_evalcontract.tables.dataset import Dataset, read_data
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.rows import TruthRows
from pytest_evalcontract.tables.tables import VALUE, Table

from .files import read_by_query, regrouped, with_rows_of
from .id_lists import IdList, read_id_lists

Grades = dict[str, float]
Ranking = tuple[str, ...]
_RISING_STEPS = 20  # so many scores in a row do not rise by chance


@dataclass(frozen=True, eq=False, kw_only=True)
class RankingRows(TruthRows):
    """Each truth is `Grades`, and each prediction a `Ranking`."""

    def for_user(self) -> tuple[Array, Array]:
        return object_array(map(dict, self.truth)), object_array(map(list, self.predicted))

    def copies_the_truth(self) -> bool:
        return all(set(ranking) == grades.keys() for grades, ranking in zip(self.truth, self.predicted, strict=True))


class Rankings(Kind):
    name = "ranking"
    keeps_outputs_whole = True
    is_ordered = True

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        cells, self._separator = read_id_lists(dataset.table, dataset.label_column(), is_ordered=False)
        self.truth = object_array(_grades(cell, dataset.table, row) for row, cell in enumerate(cells))
        self._judged: set[str] = set().union(*self.truth)
        if not any(grade > 0 for grades in self.truth for grade in grades.values()):
            raise EvidenceError(f"{dataset.table.name}: no query has a relevant id, so every ranking would score 0")

    @classmethod
    def with_defaults(cls, spec: Data) -> Data:
        """The contract need not name the columns of qrels."""
        path = str(spec.path).lower().removesuffix(".gz")
        are_qrels = "qrels" in path or path.endswith((".trec", ".txt")) or (path.endswith(".tsv") and not spec.id)
        if spec.label or not are_qrels:
            return spec
        return spec.model_copy(update={"id": spec.id or "id", "label": "label"})

    @classmethod
    def read_truth(cls, path: Path, name: str, spec: Data) -> Table:
        if spec.label is None:
            return read_data(path, name, spec)
        return regrouped(read_data(path, name, spec, partial(read_by_query, spec.label)), spec.label, spec.label)

    def read_predictions(self, path: Path, name: str) -> tuple[Table, tuple[Note, ...]]:
        table = read_table(path, name, self.expected_columns, partial(read_by_query, None))
        table = regrouped(table, None, VALUE if table.find(VALUE) else self.dataset.spec.label)
        return with_rows_of(self.dataset, table) if table.omits_empty_rows else (table, ())

    def rows(self, predicted: Predicted) -> RankingRows:
        table = predicted.table
        cells, separator = read_id_lists(table, predicted.need_values(), is_ordered=True)
        with np.errstate(over="ignore"):
            rankings = object_array(map(_ranking, cells))
        _refuse_split_ids(table, separator, self._judged)
        _refuse_split_ids(self.dataset.table, self._separator, (name for ranking in rankings for name in ranking))
        remarks = (*_repeats(table, rankings), *_distances(table, cells), *self._strangers(table, rankings))
        return RankingRows(truth=self.truth, predicted=rankings, remarks=remarks)

    def _strangers(self, table: Table, rankings: Array) -> Iterator[Note]:
        first = next((ranking[0] for ranking in rankings if ranking), None)
        if first is not None and all(map(self._judged.isdisjoint, rankings)):
            example = unlogged(f"it has {first[:80]!a} where the data has {min(self._judged)[:80]!a}")
            yield Note(f"{table.name}: none of its ids is in the data; ids are compared as written: {example}", 1.0)


def _grades(cell: IdList, table: Table, row: int) -> Grades:
    if cell.numbers is None:
        return dict.fromkeys(cell.ids, 1.0)
    grades: Grades = {}
    for name, grade in zip(cell.ids, cell.numbers, strict=True):
        if grades.setdefault(name, grade) != grade or math.isinf(grade):
            raise EvidenceError(f"{table.at(row)}: `{quoted_cell(name, LABEL)}` needs one finite grade")
    return grades


def _ranking(cell: IdList) -> Ranking:
    """As in trec_eval, scores are compared in single precision, and of two that tie, the greater id comes first."""
    if cell.numbers is None:
        return tuple(cell.ids)
    scores = np.array(cell.numbers, np.float32).tolist()
    return tuple(name for _, name in sorted(zip(scores, cell.ids, strict=True), reverse=True))


def _refuse_split_ids(table: Table, separator: str | None, other_ids: Iterable[str]) -> None:
    """Plain text such as `New York` was taken for two ids. The other file shows whether ids can look like that."""
    if separator and (whole := next((name for name in other_ids if separator in name), None)):
        raise EvidenceError(
            f"{table.name}: {separator!r} may separate its ids, or be a part of one, as in "
            f'`{quoted_cell(whole, LABEL)}`; write each cell as JSON, such as ["a", "b"]'
        )


def _repeats(table: Table, rankings: Array) -> Iterator[Note]:
    if rows := [row for row, ranking in enumerate(rankings) if len(set(ranking)) < len(ranking)]:
        others = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        fault = f"this ranking{others} repeats an id; a repeat takes up a place and earns nothing"
        wasted = sum(1 - len(set(ranking)) / len(ranking) for ranking in rankings[rows])
        yield Note(f"{table.at(rows[0])}: {fault}", wasted / len(rankings))


def _distances(table: Table, cells: Sequence[IdList]) -> Iterator[Note]:
    rises = 0
    for earlier, later in (step for cell in cells for step in pairwise(cell.numbers or ())):
        if later < earlier:
            return
        rises += later > earlier
    if rises >= _RISING_STEPS:
        fault = "its scores only rise, as distances or ranks do, but the highest score is ranked first"
        yield Note(f"{table.name}: {fault}", broken_share=1.0)
