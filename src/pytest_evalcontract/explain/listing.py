"""The rows that changed, with all that a report may show of them: never a private column."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.rows import JudgedScores, Rows, TruthRows
from pytest_evalcontract.tables.tables import KEY, fold_case
from pytest_evalcontract.verdict.changes import Examples
from pytest_evalcontract.verdict.pictures import Picture

from .cells import as_csv, as_text, format_value
from .facets import Facet, facets_of

_MOST_COLUMNS = 100
_MOST_CELLS = 25_000_000  # read at once
_LEAST_LISTED, _MOST_LISTED = 10_000, 100_000  # rows
_LISTED_CELLS = 1_000_000
_OWN_COLUMNS = 6  # that a listing usually has besides the data's
# What is kept for the page. The CSV has every text in full.
_PAGE_LENGTH = 20_000_000
_TEXT_LENGTH = 2000
_CONTEXT = 200  # characters before the first that differs
_CELL_LENGTH = 300
_COLUMNS_SHOWN = 30
_COMPARED = ("answer", "baseline_answer", "truth")


class ShownData:
    def __init__(self, dataset: Dataset, spec: Data, results: Collection[str] = ()) -> None:
        """`spec` is the contract's. `results` are columns that tell how one arm did, and not what a row is."""
        self._dataset, self._spec = dataset, spec
        self._left_out = {fold_case(name) for name in (*results, *spec.private)}
        if len(spec.id_columns) == 1:
            self._left_out.add(fold_case(spec.id_columns[0]))

    @cached_property
    def _names(self) -> dict[str, str]:
        """By the frame's name for each."""
        columns = () if self._dataset.unknown_private else self._dataset.table.columns.items()
        shown = [(key, name) for key, name in columns if key != KEY and fold_case(name) not in self._left_out]
        return dict(shown[:_MOST_COLUMNS])

    @cached_property
    def _label(self) -> str | None:
        return self._dataset.table.find(self._spec.label) if self._spec.label else None

    @property
    def most_rows(self) -> int:
        """How many rows a listing may have. A wide table has fewer, so that explaining stays quick."""
        fitting = _LISTED_CELLS // (_OWN_COLUMNS + len(self._names))
        return min(max(fitting, _LEAST_LISTED), _MOST_LISTED)

    def ids(self, positions: Array) -> pl.Series:
        """Rows are numbered where they have no id, or a private one."""
        index = self._dataset.index
        if index is None or self._dataset.has_private_id or any(map(self._dataset.is_private, self._spec.id_columns)):
            return "row " + (pl.Series(positions, dtype=pl.Int64) + 1).cast(pl.String)
        return as_text(index.ids.gather(positions))

    def truth(self, positions: Array) -> pl.Series | None:
        if self._label not in self._names:
            return None
        return as_text(next(self._read([str(self._label)], positions)))

    def other_columns(self, positions: Array) -> list[pl.Series]:
        return list(map(as_text, self._read([key for key in self._names if key != self._label], positions)))

    def facets(self, positions: Array | None, *, has_classes: bool, without: Collection[str] = ()) -> list[Facet]:
        left_out = set(map(fold_case, without))
        cluster = self._dataset.spec.cluster and self._dataset.table.find(self._dataset.spec.cluster)
        keys = [key for key, name in self._names.items() if key != cluster and fold_case(name) not in left_out]
        columns = self._read(keys, positions)
        return facets_of(columns, self._names.get(self._label or "") if has_classes else None)

    @cached_property
    def _whole(self) -> pl.DataFrame:
        return self._dataset.table.read(list(self._names))

    def _read(self, keys: list[str], positions: Array | None) -> Iterator[pl.Series]:
        """A table that fits in one batch is read once, and kept."""
        size = max(1, _MOST_CELLS // self._dataset.size)
        for batch in (keys[start : start + size] for start in range(0, len(keys), size)):
            frame = self._whole if len(self._names) <= size else self._dataset.table.read(batch)
            for key in batch:
                yield (frame[key] if positions is None else frame[key].gather(positions)).alias(self._names[key])


@dataclass(frozen=True)
class Listing:
    """Columns of text, with the worst row first."""

    own: Mapping[str, pl.Series]  # `id`, the scores, the truth, the answers and the reasons, as far as known
    columns: Sequence[pl.Series]  # the data's
    pictures: Sequence[Picture] = ()  # of the first rows
    groups: Mapping[str, Array] = field(default_factory=dict)  # for each slice and class that is named, its rows here

    def edited(self, edit: Callable[[pl.Series], pl.Series]) -> "Listing":
        own = {name: edit(column) for name, column in self.own.items()}
        return replace(self, own=own, columns=list(map(edit, self.columns)))

    def csv(self) -> str:
        """A column of the data that has the name of one of ours is told apart by a prefix."""
        theirs = [each.alias(f"data.{each.name}") if each.name in self.own else each for each in self.columns]
        return as_csv([*(column.alias(name) for name, column in self.own.items()), *theirs])

    def examples(self) -> Examples:
        """As many rows as the page has room for."""
        shown = self.columns[:_COLUMNS_SHOWN]
        limits = [
            *((column, _TEXT_LENGTH) for column in self.own.values()),
            *((column, _CELL_LENGTH) for column in shown),
        ]
        lengths = np.sum([column.str.len_chars().clip(0, most).to_numpy() for column, most in limits], axis=0)
        rows = int(lengths.cumsum().searchsorted(_PAGE_LENGTH, "right"))
        own = {name: column.head(rows) for name, column in self.own.items()}
        starts = _where_answers_differ(own)
        return Examples(
            own={name: _cut(own[name], _TEXT_LENGTH, starts if name in _COMPARED else {}) for name in own},
            columns=[(column.name, _cut(column.head(rows), _CELL_LENGTH, {})) for column in shown],
            more_columns=len(self.columns) - len(shown),
            groups={name: np.flatnonzero(is_in[:rows]).tolist() for name, is_in in self.groups.items()},
            pictures=list(self.pictures[:rows]),
        )


def answers_at(runs: Sequence[Rows], positions: Array) -> pl.Series:
    """The answers to these rows of the data. Where seeds or samples disagree, each different answer is given."""
    return _joined([own.as_shown()[1] for rows in runs for own in _at(rows, positions)])


def truth_at(rows: TruthRows, positions: Array) -> pl.Series:
    return _joined([_at(rows, positions)[0].as_shown()[0]])


def reasons_at(runs: Sequence[Rows], positions: Array) -> pl.Series | None:
    """None unless a judge scored them."""
    reasons = [own.reasons for rows in runs for own in _at(rows, positions) if isinstance(own, JudgedScores)]
    return _joined(reasons) if reasons else None


def _at(rows: Rows, positions: Array) -> list[Rows]:
    """For each sample."""
    if rows.positions is None:
        return [rows.take(positions)]
    order = rows.positions.argsort(kind="stable")
    first = np.searchsorted(rows.positions, positions, sorter=order)
    return [rows.take(order[first + sample]) for sample in range(np.count_nonzero(rows.positions == rows.positions[0]))]


def _joined(runs: Sequence[Array]) -> pl.Series:
    if len(runs) == 1 and runs[0].ndim == 1 and runs[0].dtype != object:
        return as_text(pl.Series(runs[0]))
    texts = (dict.fromkeys(map(format_value, values)) for values in zip(*runs, strict=True))
    return pl.Series([" | ".join(own) for own in texts], dtype=pl.String)


def _where_answers_differ(own: Mapping[str, pl.Series]) -> dict[int, int]:
    """For each row with a long answer, the place to show it from. Without a baseline, it is compared with the truth."""
    compared = [own[name] for name in _COMPARED if name in own]
    if len(compared) < 2:
        return {}
    ours, theirs = compared[:2]
    is_long = (ours.str.len_chars() > _TEXT_LENGTH) | (theirs.str.len_chars() > _TEXT_LENGTH)
    rows = (is_long & (ours != theirs)).arg_true()
    return {row: max(0, _shared_length(ours[row], theirs[row]) - _CONTEXT) for row in rows}


def _shared_length(ours: str, theirs: str) -> int:
    return bisect_left(range(len(ours)), True, key=lambda last: ours[: last + 1] != theirs[: last + 1])


def _cut(column: pl.Series, length: int, starts: Mapping[int, int]) -> list[str]:
    """A text says how much of it is left out. One that ends before its start, as a short truth may, is shown from 0."""
    texts = column.to_list()
    for row in {*(column.str.len_chars() > length).arg_true(), *starts}:
        text = texts[row]
        start = start if (start := starts.get(row, 0)) < len(text) else 0
        before, after = f"[{start:,} characters before] " if start else "", len(text) - start - length
        texts[row] = before + text[start : start + length] + (f" [{after:,} characters more]" if after > 0 else "")
    return texts
