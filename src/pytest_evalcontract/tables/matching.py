"""Which row of a candidate's table belongs to which row of the data."""

import re

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError

from .columns import Array, as_comparable_text, refuse_rows, without_exponents
from .dataset import Dataset
from .ids import find_id_columns, read_row_ids
from .join import Index
from .tables import KEY, PROBABILITY, VALUE, Table

_ID = re.compile(r"(\b|_)(?i:(uu)?id)$|[a-z]I[dD]$")
_ROW_NAME = re.compile(r"id|idx|index|level_0|row([_. ]?(id|names?|number))?|\.\.\.1", re.IGNORECASE)


def find_ids(table: Table, dataset: Dataset) -> list[str]:
    names = dataset.spec.id_columns
    if not names:
        return [KEY] if KEY in table.columns else []
    if list(table.columns.values()) == [VALUE]:
        raise EvidenceError(
            f"{table.name} has no ids to join by `{', '.join(names)}`; "
            f"add them, or remove `data.id` to match by position{table.doubt}"
        )
    try:
        return find_id_columns(table, names)
    except EvidenceError as error:
        raise EvidenceError(f"{error} (`data.id` names it; without that key, rows are matched by position)") from None


def match_rows(table: Table, dataset: Dataset, ids: list[pl.Series], height: int, value: str | None) -> Array | None:
    """For each row of the data, its row in the table; None if they are in the same order already."""
    if ids:
        index = dataset.index or _numbered(table, dataset, ids[0])
        if len(ids) == 1 and (rows := index.rows_if_shuffled(ids[0])) is not None:
            return rows  # ids that equal the data's as they stand need no cleaning
        return index.rows_in(table, read_row_ids(table, ids))
    if height != dataset.size:
        raise EvidenceError(
            f"{table.name} has {height:,} rows under its header and the data has {dataset.size:,}; "
            f"without `data.id` they are matched by position{table.doubt}"
        )
    _refuse_other_order(table, dataset, value)
    return None


def _refuse_other_order(table: Table, dataset: Dataset, value: str | None) -> None:
    """Where rows are matched by position, any column that both files share may show that they are not in step."""
    problem = "the data's rows are in another order; name a column of ids in `data.id`"

    for key, name in table.columns.items():
        if key == value or name.lower().startswith(PROBABILITY):
            continue
        ours, namesake = _comparable(table, key), dataset.table.find(name)
        # Under another name, only text that names each row is evidence: numbers may be ranks.
        names_rows = ours.is_unique().all() and ours.cast(pl.Float64, strict=False).has_nulls()
        for other in [namesake] if namesake else dataset.table.columns if names_rows else ():
            theirs = _comparable(dataset.table, other)
            if not ours.equals(theirs) and ((namesake and _ID.search(name)) or ours.sort().equals(theirs.sort())):
                refuse_rows(table, ours, ours.ne_missing(theirs), problem)
    for key in _row_name_columns(table, dataset, value):
        if _are_reordered(_comparable(table, key), dataset):
            column_name = f"column `{table.columns[key]}`" if key in table.columns else "index column"
            raise EvidenceError(f"{table.name}: its {column_name} shows that {problem}")


def _row_name_columns(table: Table, dataset: Dataset, value: str | None) -> list[str]:
    """The index, and the columns that an index or a row count turns into."""
    named = [key for key, name in table.columns.items() if _ROW_NAME.fullmatch(name) and not dataset.table.find(name)]
    return [key for key in dict.fromkeys([table.index, *table.unnamed, *named]) if key and key != value]


def _comparable(table: Table, key: str) -> pl.Series:
    return without_exponents(as_comparable_text(table.read([key])[key]))


def _are_reordered(names: pl.Series, dataset: Dataset) -> bool:
    """Whether they are the data's own row names, or a run of row numbers, in another order."""
    if names.has_nulls() or not names.is_unique().all():
        return False
    numbers = names.cast(pl.Int64, strict=False)
    is_run = not numbers.has_nulls() and bool((numbers.sort().diff().drop_nulls() == 1).all())
    if is_run and numbers.is_sorted() and numbers[0] in (0, 1):
        return False  # plain row numbers say nothing: pandas and R give them to every new frame
    source, shuffled = dataset.table, is_run and not numbers.is_sorted()
    for key in (*source.unnamed, *source.columns):
        if (theirs := _comparable(source, key)).equals(names):
            return False
        shuffled = shuffled or theirs.sort().equals(names.sort())
    return shuffled


def _numbered(table: Table, dataset: Dataset, keys: pl.Series) -> Index:
    """A JSON object's keys as row numbers, since the data has no ids: SIDERIUS's `row000000`, or plain."""
    prefixed = str(keys[0]).startswith("row")
    numbers = pl.Series([f"row{row:06d}" if prefixed else str(row) for row in range(dataset.size)])
    for name in filter(_ID.search, dataset.table.columns.values()):
        column = _comparable(dataset.table, dataset.table.need(name))
        if not column.equals(numbers) and column.sort().equals(keys.sort()):
            raise EvidenceError(f"{table.name}: its keys are the data's `{name}`; add `id: {name}` to `data`")
    return Index(dataset.table, numbers)
