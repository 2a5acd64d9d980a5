"""The files of rankings that name no column, and those that have no row for a query that found nothing."""

import json
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.host.errors import ID, EvidenceError, quoted
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.frames import series_of
from pytest_evalcontract.tables.readers.headers import count_expected
from pytest_evalcontract.tables.readers.pandas_json import read_layout
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.tables import KEY, VALUE, Table
from pytest_evalcontract.text.strict_json import JsonLines, parse_json
from pytest_evalcontract.text.wording import join_names

from .trec import read_lines


def read_by_query(label: str | None, file: TableFile) -> Table | None:
    """The truth as the column `label` or, without one, predictions. None for an ordinary table."""
    return _read_mappings(file, label or VALUE) if file.path.suffix.lower() == ".json" else read_lines(file, label)


def _read_mappings(file: TableFile, column: str) -> Table | None:
    """Among rankings, a JSON object that names no column maps ids to numbers, and is one cell."""
    try:
        content = parse_json(file.text())
    except (JsonLines, json.JSONDecodeError):
        return None
    if not isinstance(content, list | dict):
        return None
    is_keyed = isinstance(content, dict)
    cells = list(content.values()) if isinstance(content, dict) else content
    if any(_is_record(cell, file) for cell in cells):
        return None
    if isinstance(content, dict) and (table := read_layout(file.name, content, file.expected)):
        return table
    keys = [pl.Series(KEY, list(content), dtype=pl.String)] if is_keyed else []
    return Table.of(file.name, pl.LazyFrame([series_of(column, cells), *keys]))


def _is_record(cell: Any, file: TableFile) -> bool:
    if not isinstance(cell, dict):
        return False
    return any(isinstance(item, list | dict) for item in cell.values()) or count_expected(cell, file.expected) > 0


def with_rows_of(dataset: Dataset, run: Table) -> tuple[Table, tuple[Note, ...]]:
    """The run with exactly the data's queries, and a note that names those that it lacked."""
    if dataset.index is None or len(dataset.spec.id_columns) > 1:
        raise EvidenceError(f"{run.name} is joined by query; name the one column of query ids in `data.id`")
    queries = dataset.index.ids.cast(pl.String).alias(KEY)
    own = run.read([KEY, VALUE])
    if len(repeats := (~own[KEY].is_first_distinct()).arg_true()):
        query = quoted(own[KEY][repeats[0]], ID)
        raise EvidenceError(f"{run.at(repeats[0])}: query `{query}` is in an earlier shard too")
    joined = queries.to_frame().join(own, on=KEY, how="left", maintain_order="left")
    is_absent = joined[VALUE].is_null()
    if is_absent.all():
        raise EvidenceError(
            f"{run.name} has none of the data's queries: it has {quoted(join_names(own[KEY], 3), ID)}, "
            f"and the data has {quoted(join_names(queries, 3), ID)}"
        )
    scored = np.arange(dataset.size) if dataset.labelled is None else dataset.labelled
    absent = queries.gather(scored).filter(is_absent.gather(scored))
    lack = f"{run.name} lacks {len(absent):,} of the data's {len(scored):,} queries, which score 0: "
    table = Table.of(run.name, joined.with_columns(pl.col(VALUE).fill_null([])).lazy())
    return table, (Note(lack + quoted(join_names(absent), ID), len(absent) / len(scored)),) if len(absent) else ()
