"""What only pandas writes: an index that a file's metadata describes, and JSON by columns, `split` or `table`."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.frames import frame_of, series_of
from pytest_evalcontract.tables.tables import ROW_NAMES, VALUE, Table

from .headers import count_expected

_SPLIT_KEYS = ({"columns", "index", "data"}, {"columns", "data"}, {"name", "index", "data"}, {"name", "data"})


def table_with_index(name: str, frame: pl.LazyFrame, metadata: str | None) -> Table:
    """An evenly spaced index, such as that of `df[::-1]`, is stored only in the metadata. It becomes a column here."""
    with suppress(ValueError, LookupError, TypeError):  # there is no index, or one of several levels
        (index,) = json.JSONDecoder().raw_decode(metadata or "")[0]["index_columns"]
        if isinstance(index, dict):
            numbers = range(index["start"], index["stop"], index["step"])
            index = ROW_NAMES if index.get("name") is None else str(index["name"])
            # Other programs keep the metadata when they drop rows. Like pandas, ignore it then.
            if index in frame.collect_schema() or len(numbers) != frame.select(pl.len()).collect().item():
                return Table.of(name, frame)
            frame = frame.with_columns((pl.int_range(pl.len()) * numbers.step + numbers.start).alias(index))
        if index in (table := Table.of(name, frame)).columns:
            return replace(table, named_index=index)
    return Table.of(name, frame)


def read_layout(name: str, content: dict[str, Any], expected: Collection[str]) -> Table | None:
    """None for any other object, whose keys are then ids."""
    if isinstance(content.get("data"), list):
        if content.keys() == {"schema", "data"} and isinstance(content["schema"], dict):
            return _read_table(name, content)
        if content.keys() in _SPLIT_KEYS:
            return _read_split(name, content)
    nested = [key for key, value in content.items() if isinstance(value, list | dict)]
    if not count_expected(nested, expected):
        return None
    # An id may happen to be called like a column. Its record then holds the columns.
    if all(isinstance(value, dict) and count_expected(value, expected) for value in content.values()):
        return None
    return _read_columns(name, content)


def _read_table(name: str, content: dict[str, Any]) -> Table:
    frame = frame_of(content["data"])
    index = content["schema"].get("primaryKey")
    if index == ["index"] and "index" in frame.columns:
        frame = frame.rename({"index": ROW_NAMES})
    table = Table.of(name, frame.lazy())
    return replace(table, named_index=next((key for key in table.columns if index == [key]), None))


def _read_split(name: str, content: dict[str, Any]) -> Table:
    rows, names = content["data"], content.get("columns")
    if names is None:
        rows, names = [[value] for value in rows], [VALUE if content["name"] is None else content["name"]]
    if not isinstance(names, list):
        raise EvidenceError(f"{name}: `columns` must be a list of names")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise EvidenceError(f"{name}, row {number:,}: it needs one value for each of the {len(names)} `columns`")
    columns = {str(column): [row[place] for row in rows] for place, column in enumerate(names)}
    if len(columns) < len(names):
        raise EvidenceError(f"{name}: two columns have the same name; keep one")
    return _table_of(name, columns | ({ROW_NAMES: content["index"]} if "index" in content else {}))


def _read_columns(name: str, content: dict[str, Any]) -> Table:
    """Each column is a list, or an object that maps a row's name to its value."""
    if not all(isinstance(column, dict) for column in content.values()):
        return _table_of(name, content)
    rows = list(dict.fromkeys(row for column in content.values() for row in column))
    columns = {key: [column.get(row) for row in rows] for key, column in content.items()}
    return _table_of(name, columns | {ROW_NAMES: rows})


def _table_of(name: str, columns: dict[str, Any]) -> Table:
    first = next((key for key, column in columns.items() if isinstance(column, list)), None)
    for key, column in columns.items():
        if first is None or not isinstance(column, list) or len(column) != len(columns[first]):
            raise EvidenceError(f"{name} holds whole columns, but `{key}` is not a list with one value for each row")
    return Table.of(name, pl.LazyFrame({key: series_of(key, column) for key, column in columns.items()}))
