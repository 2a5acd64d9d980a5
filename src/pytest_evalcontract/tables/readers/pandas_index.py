"""The index that pandas describes in the metadata of a Parquet or Arrow file."""

import json
from dataclasses import replace
from typing import Any

import polars as pl

from pytest_evalcontract.tables.tables import ROW_NAMES, Table


def table_with_index(name: str, frame: pl.LazyFrame, metadata: str | None) -> Table:
    """An evenly spaced index, such as that of `df[::-1]`, is stored only in the metadata. It becomes a column here."""
    index = _only_index(metadata)
    names = frame.collect_schema()
    if isinstance(index, dict):
        numbers, index = _range_of(index), ROW_NAMES if index.get("name") is None else str(index["name"])
        # Other programs keep the metadata when they drop rows. Like pandas, ignore it then.
        if numbers is None or index in names or len(numbers) != frame.select(pl.len()).collect().item():
            return Table.of(name, frame)
        frame = frame.with_columns((pl.int_range(pl.len()) * numbers.step + numbers.start).alias(index))
    table = Table.of(name, frame)
    return replace(table, named_index=index) if isinstance(index, str) and index in table.columns else table


def _only_index(metadata: str | None) -> Any:
    """A column's name, or the description of a range. None if there is no index, or one of several levels."""
    try:
        (index,) = json.JSONDecoder().raw_decode(metadata or "")[0]["index_columns"]
    except (ValueError, KeyError, TypeError):
        return None
    return index


def _range_of(index: dict[str, Any]) -> range | None:
    try:
        return range(index["start"], index["stop"], index["step"])
    except (ValueError, KeyError, TypeError):
        return None
