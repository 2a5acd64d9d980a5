"""Finished numbers, one for each row of the data: a table of `scores`, or a column beside the predictions."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError

from .columns import Array, as_comparable_text, canonical_label, read_numbers, refuse_rows
from .dataset import Dataset
from .join import find_id_columns, find_ids, match_rows
from .readers import read_table
from .rows import Rows
from .samples import pooled, split_samples
from .tables import KEY, VALUE, Table

_FLAGS = {"true": "1", "false": "0"}


def read_score_table(path: Path, name: str, ids: Sequence[str], expected: Iterable[str], samples: int) -> list[Table]:
    """One table for each sample."""
    table = read_table(path, name, [column for column in (*ids, *expected) if column])
    return split_samples(table, find_id_columns(table, ids), samples) if path.is_dir() or samples > 1 else [table]


class ScoreTable:
    def __init__(self, path: Path, name: str, dataset: Dataset, expected: Iterable[str], samples: int) -> None:
        self._dataset = dataset
        self._tables = read_score_table(path, name, dataset.spec.id_columns, expected, samples)

    def has(self, column: str) -> bool:
        return self._tables[0].find(column) is not None

    def names(self) -> list[str]:
        return [name for name in self._tables[0].columns.values() if name != KEY]

    def rows(self, column: str) -> Rows:
        """True counts as 1, and false as 0."""
        return pooled([self._numbers(table, order, column) for table, order in self._samples])

    def require_same(self, columns: Iterable[str]) -> None:
        """It must have the data's rows. It may repeat the columns that slice or weigh them, but not change them."""
        data = self._dataset.table
        for (table, order), name in product(self._samples, columns):
            if (key := table.find(name)) and (theirs := data.find(name)):
                written, expected = table.column(key), data.column(theirs)
                if order is not None:
                    expected = expected.gather(order.argsort())
                differs = _plain(written) != _plain(expected)
                refuse_rows(table, written, differs, f"{data.name} has another value in that row")

    @cached_property
    def _samples(self) -> list[tuple[Table, Array | None]]:
        return [(table, self._order_of(table)) for table in self._tables]

    def _order_of(self, table: Table) -> Array | None:
        """The table's row for each row of the data. Raises unless each id stands in both exactly once."""
        keys = find_ids(table, self._dataset)
        if not (height := table.height()):
            raise EvidenceError(f"{table.name} has a header and no rows")
        ids = table.read(keys).get_columns() if keys else []
        return match_rows(table, self._dataset, ids, height, table.find(VALUE))

    def _numbers(self, table: Table, order: Array | None, column: str) -> Rows:
        series = self._dataset.without_unlabelled(table.column(table.need(column)), order)
        if series.dtype == pl.String:
            series = series.str.strip_chars().str.to_lowercase().replace_strict(_FLAGS, default=series)
        numbers = read_numbers(table, series)
        return self._dataset.scored(Rows(predicted=numbers if order is None else numbers[order]))


def _plain(column: pl.Series) -> pl.Series:
    """In one spelling, whichever format stored it."""
    texts = as_comparable_text(column).fill_null("")
    if not (numbers := texts.cast(pl.Float64, strict=False)).has_nulls():
        return numbers.round_sig_figs(12).cast(pl.String).str.strip_suffix(".0")
    return texts.replace({text: canonical_label(text) for text in texts.unique()})
