"""Which row of a candidate's table belongs to which row of the data."""

import re

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError

from .columns import Array, as_comparable_text, read_ids, refuse_rows
from .dataset import Dataset, id_column
from .join import Index
from .tables import KEY, PROBABILITY, VALUE, Table

_ID = re.compile(r"(\b|_)(?i:(uu)?id)$|[a-z]I[dD]$")


def find_ids(table: Table, dataset: Dataset) -> str | None:
    if dataset.spec.id is None:
        return KEY if KEY in table.columns else None
    if list(table.columns.values()) == [VALUE]:
        raise EvidenceError(
            f"{table.name} has no ids to join by `{dataset.spec.id}`; "
            "add them, or remove `data.id` to match by position"
        )
    return id_column(table, dataset.spec.id)


def match_rows(table: Table, dataset: Dataset, ids: pl.Series | None, height: int, value: str | None) -> Array | None:
    """For each row of the data, its row in the table; None if they are in the same order already."""
    if ids is not None:
        return (dataset.index or _numbered(table, dataset, ids)).rows_in(table, read_ids(table, ids))
    if height != dataset.size:
        raise EvidenceError(
            f"{table.name} has {height:,} rows under its header and the data has {dataset.size:,}; "
            "without `data.id` they are matched by position"
        )
    _refuse_other_order(table, dataset, value)
    return None


def _refuse_other_order(table: Table, dataset: Dataset, value: str | None) -> None:
    """Where rows are matched by position, any column that both files share may show that they are not in step."""
    problem = "the data's rows are in another order; name a column of ids in `data.id`"

    def column(source: Table, key: str) -> pl.Series:
        return as_comparable_text(source.read([key])[key])

    for key, name in table.columns.items():
        if key == value or name.lower().startswith(PROBABILITY):
            continue
        ours, namesake = column(table, key), dataset.table.find(name)
        # Under another name, only text that names each row is evidence: numbers may be ranks.
        names_rows = ours.is_unique().all() and ours.cast(pl.Float64, strict=False).has_nulls()
        for other in [namesake] if namesake else dataset.table.columns if names_rows else ():
            theirs = column(dataset.table, other)
            if not ours.equals(theirs) and ((namesake and _ID.search(name)) or ours.sort().equals(theirs.sort())):
                refuse_rows(table, ours, ours.ne_missing(theirs), problem)
    if table.index:
        ours, plain = column(table, table.index), pl.int_range(dataset.size, eager=True).cast(pl.String)
        theirs = column(dataset.table, dataset.table.index) if dataset.table.index else plain
        # Plain row numbers say nothing: pandas gives them to every new frame.
        if not (ours.equals(plain) or ours.equals(theirs)) and ours.sort().equals(theirs.sort()):
            raise EvidenceError(f"{table.name}: its index column shows that {problem}")


def _numbered(table: Table, dataset: Dataset, keys: pl.Series) -> Index:
    """A JSON object's keys as row numbers, since the data has no ids: SIDERIUS's `row000000`, or plain."""
    prefixed = str(keys[0]).startswith("row")
    numbers = pl.Series([f"row{row:06d}" if prefixed else str(row) for row in range(dataset.size)])
    for name in filter(_ID.search, dataset.table.columns.values()):
        column = as_comparable_text(dataset.column(name))
        if not column.equals(numbers) and column.sort().equals(keys.sort()):
            raise EvidenceError(f"{table.name}: its keys are the data's `{name}`; add `id: {name}` to `data`")
    return Index(dataset.table, numbers)
