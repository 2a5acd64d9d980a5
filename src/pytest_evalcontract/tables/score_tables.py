"""Finished numbers, one for each row of the data: a table of `scores`, or a column beside the predictions."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError

from .columns import Array, as_comparable_text, canonical_label, read_numbers, refuse_rows
from .dataset import Dataset
from .join import find_id_columns, find_ids, match_rows
from .readers import read_table
from .rows import Rows
from .tables import KEY, VALUE, Table

_FLAGS = {"true": "1", "false": "0"}


def read_score_table(path: Path, name: str, ids: Sequence[str], expected: Iterable[str]) -> Table:
    table = read_table(path, name, [column for column in (*ids, *expected) if column])
    return table.without_padding(find_id_columns(table, ids)) if path.is_dir() else table


class ScoreTable:
    def __init__(self, path: Path, name: str, dataset: Dataset, expected: Iterable[str]) -> None:
        self._dataset = dataset
        self.table = read_score_table(path, name, dataset.spec.id_columns, expected)

    def has(self, column: str) -> bool:
        return self.table.find(column) is not None

    def names(self) -> list[str]:
        return [name for name in self.table.columns.values() if name != KEY]

    @cached_property
    def order(self) -> Array | None:
        """The table's row for each row of the data. Raises unless each id stands in both exactly once."""
        table, keys = self.table, find_ids(self.table, self._dataset)
        if not (height := table.height()):
            raise EvidenceError(f"{table.name} has a header and no rows")
        ids = table.read(keys).get_columns() if keys else []
        return match_rows(table, self._dataset, ids, height, table.find(VALUE))

    def rows(self, column: str) -> Rows:
        """True counts as 1, and false as 0."""
        series = self._dataset.without_unlabelled(self.table.column(self.table.need(column)), self.order)
        if series.dtype == pl.String:
            series = series.str.strip_chars().str.to_lowercase().replace_strict(_FLAGS, default=series)
        numbers = read_numbers(self.table, series)
        return self._dataset.scored(Rows(predicted=numbers if self.order is None else numbers[self.order]))

    def require_same(self, columns: Iterable[str]) -> None:
        """It must have the data's rows. It may repeat the columns that slice or weigh them, but not change them."""
        dataset, order = self._dataset, self.order
        for name in columns:
            if (key := self.table.find(name)) and (theirs := dataset.table.find(name)):
                written, expected = self.table.column(key), dataset.table.column(theirs)
                if order is not None:
                    expected = expected.gather(order.argsort())
                differs = _plain(written) != _plain(expected)
                refuse_rows(self.table, written, differs, f"{dataset.table.name} has another value in that row")


def _plain(column: pl.Series) -> pl.Series:
    """In one spelling, whichever format stored it."""
    texts = as_comparable_text(column).fill_null("")
    if not (numbers := texts.cast(pl.Float64, strict=False)).has_nulls():
        return numbers.round_sig_figs(12).cast(pl.String).str.strip_suffix(".0")
    return texts.replace({text: canonical_label(text) for text in texts.unique()})
