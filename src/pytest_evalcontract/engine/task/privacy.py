"""Keeps the values of private columns out of errors and remarks, which quote the data that they are about."""

import re
from collections.abc import Iterator
from functools import cached_property

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.dataset import read_data
from pytest_evalcontract.tables.tables import KEY, Table

from .data import TaskData

_MASK = "(private)"
_COMPARED = 80  # characters; messages cut longer values
_LONGEST = 200
_CELL = re.compile(r"(`([^`]+)` is )`[^`]*`")
_START = re.compile(r"(?:^|(?<=[\s`'\"(\[]))\S")
_END = re.compile(r"[`'\")\]\n]|[,;:.](?!\S)|$| (?:\(|and |is |could )")
_NUMBER = re.compile(r"[-+]?[\d.,]+")
# A number in any other place is a count or a line, though an id or a class may have the same digits.
_BEFORE_A_VALUE = re.compile(r"(?:[`'(\[]|[,:=] |\b(?:are|holds|id|label|classes|one of|such as) )$")


class PrivateValues:
    def __init__(self, data: TaskData) -> None:
        self._data = data

    def masked(self, message: str) -> str:
        if not self._data.spec.private:
            return message
        spans = list(_quoted_spans(message))
        texts = _comparable(pl.Series([message[start:end] for start, end in spans], dtype=pl.String))
        pieces, done = [], 0
        for (start, end), is_private in zip(spans, texts.is_in(self._values.implode()), strict=True):
            if is_private and start >= done:
                pieces += [message[done:start], _MASK]
                done = end
        return _CELL.sub(self._masked_cell, "".join(pieces) + message[done:])

    def _masked_cell(self, cell: re.Match[str]) -> str:
        """A candidate's file may hold a value of a private column that the data lacks."""
        is_private = cell[2].casefold() in map(str.casefold, self._data.spec.private)
        return f"{cell[1]}`{_MASK}`" if is_private else cell[0]

    @cached_property
    def _values(self) -> pl.Series:
        try:
            table, keys = self._private_columns()
            columns = [values for key in keys for values in _spellings(table.read([key]).to_series())]
        except EvidenceError:  # no message can quote what cannot be read
            columns = []
        return _comparable(pl.concat([pl.Series(dtype=pl.String), *columns])).drop_nulls().unique()

    def _private_columns(self) -> tuple[Table, list[str]]:
        data, spec = self._data, self._data.spec
        try:
            dataset = data.dataset()
        except EvidenceError:
            if not spec.has_file:
                raise
            # The data's own fault, such as a repeated id, quotes it too.
            name = spec.path or data.input_name
            table = read_data(data.file(name), name, spec)
            return table, list(table.columns)
        keys = [key for key, name in dataset.table.columns.items() if dataset.is_private(name)]
        return dataset.table, keys + ([KEY] if KEY in dataset.table.columns and dataset.has_private_id else [])


def _quoted_spans(message: str) -> Iterator[tuple[int, int]]:
    """Every stretch that could be a value. Of those with one start, the longest comes first."""
    for start in (found.start() for found in _START.finditer(message)):
        ends = [found.start() for found in _END.finditer(message, start + 1, start + _LONGEST)]
        takes_number = _BEFORE_A_VALUE.search(message, max(0, start - 10), start)
        yield from ((start, end) for end in ends[::-1] if takes_number or not _NUMBER.fullmatch(message, start, end))


def _spellings(column: pl.Series) -> list[pl.Series]:
    """The cells, and the items of those that hold several."""
    while isinstance(column.dtype, pl.List | pl.Array):
        column = column.explode()
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        return []
    cells = column.unique().cast(pl.String)
    return [cells, cells.str.extract_all(r"[^,;|\[\]'\"]+").explode()]


def _comparable(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.slice(0, _COMPARED).str.to_lowercase().str.replace(r"\.0*$", "")
