"""A row's id, from one column or from several."""

from collections.abc import Sequence

import polars as pl

from .columns import read_ids
from .tables import KEY, Table

_MOMENT = r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.0+|(\.\d*?[1-9])0*)?(Z|[-+]\d\d:\d\d)?$"


def find_id_columns(table: Table, names: Sequence[str]) -> list[str]:
    """The frame's names for them. The keys of a JSON object can stand for a single column."""
    if len(names) == 1 and KEY in table.columns and not table.find(names[0]):
        return [KEY]
    return [table.need(name) for name in names]


def read_row_ids(table: Table, columns: Sequence[pl.Series]) -> pl.Series:
    """Several columns make one text, such as `(north, 7)`, which no other values make."""
    if len(columns) == 1:
        return read_ids(table, columns[0])
    parts = [_as_part(read_ids(table, column)) for column in columns]
    name = f"({', '.join(table.columns[column.name] for column in columns)})"
    return pl.select(pl.format("({})", pl.concat_str(parts, separator=", ")).alias(name)).to_series()


def _as_part(ids: pl.Series) -> pl.Series:
    if ids.dtype != pl.String:
        return ids.cast(pl.String)
    if ids.head(1).str.contains(r"^\d{4}-").any():
        # Each format spells a moment in its own way, and pandas writes midnight into CSV as a bare date.
        ids = ids.str.replace(_MOMENT, "${1} ${2}${3}${4}").str.replace(r"^(.{19,})Z$", "${1}+00:00")
        ids = ids.str.strip_suffix(" 00:00:00")
    return ids.str.replace_many(["\\", ","], ["\\\\", "\\,"])
