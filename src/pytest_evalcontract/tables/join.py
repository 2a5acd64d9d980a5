"""Rows' ids, and which row of a candidate's table belongs to which row of the data.

Every path proves that the match is one to one.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import ID, EvidenceError, quoted
from pytest_evalcontract.text.wording import join_names

from .columns import Array, as_comparable_text, loose_spelling, read_ids, refuse_rows, without_exponents
from .cores import for_each_piece
from .tables import KEY, PROBABILITY, VALUE, Table

if TYPE_CHECKING:
    from .dataset import Dataset

_MOMENT = r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.0+|(\.\d*?[1-9])0*)?(Z|[-+]\d\d:\d\d)?$"
_SPREAD = 4
_SHOWN = 5
_COMPARED = 10_000
_ROUNDED = r"^\d([.,]\d+)?E\+\d\d$"
_ID = re.compile(r"(\b|_)(?i:(uu)?id)$|[a-z]I[dD]$")
_ROW_NAME = re.compile(r"id|idx|index|level_0|row([_. ]?(id|names?|number))?|\.\.\.1", re.IGNORECASE)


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


class Index:
    """The truth's ids, made ready once for all candidates.

    Integers that lie close together are matched through an array. Other ids are matched by sorting their hashes, which
    is several times faster than a join, and then compared. Whatever these cannot prove goes to the join, which also
    finds what to say.
    """

    def __init__(self, table: Table, ids: pl.Series) -> None:
        self.ids = ids
        self._span = span if (span := _span(ids)) and span[1] - span[0] < _SPREAD * len(ids) else None
        if self._span:
            distinct = _count_distinct(ids, self._span) == len(ids)
        else:
            hashes, self._order = _by_hash(ids)
            tied = np.flatnonzero(hashes[1:] == hashes[:-1])
            distinct = ids.gather(self._order[np.union1d(tied, tied + 1)]).is_unique().all()
        if not distinct:
            _refuse_repeats(table, ids)

    def rows_in(self, table: Table, ids: pl.Series) -> Array | None:
        """For each row of the truth, its row in the table; None if they are in the same order already."""
        if self._is_same_order(ids):
            return None
        rows = self.rows_if_shuffled(ids)
        return self._joined(table, ids.cast(pl.String)) if rows is None else rows

    def rows_if_shuffled(self, ids: pl.Series) -> Array | None:
        """The same rows, if it is quick to prove that these are exactly the truth's ids in another order."""
        if ids.dtype != self.ids.dtype or len(ids) != len(self.ids) or ids.has_nulls() or self._is_same_order(ids):
            return None
        return self._looked_up(ids, self._span) if self._span else self._paired_by_hash(ids)

    def _is_same_order(self, ids: pl.Series) -> bool:
        return ids.dtype == self.ids.dtype and ids.head(100).equals(self.ids.head(100)) and ids.equals(self.ids)

    @cached_property
    def _texts(self) -> pl.Series:
        return self.ids.cast(pl.String)

    def _looked_up(self, ids: pl.Series, span: tuple[int, int]) -> Array | None:
        """There are as many ids as the truth has distinct ones: if each of those is found, none is left over."""
        if _span(ids) != span:
            return None
        least, most = span
        places = np.full(most - least + 1, -1, np.int32)
        rows = np.empty(len(ids), np.int32)

        def note_places(piece: slice) -> None:
            places[ids[piece].to_numpy() - least] = np.arange(piece.start, piece.stop, dtype=np.int32)

        def find_rows(piece: slice) -> None:
            rows[piece] = places[self.ids[piece].to_numpy() - least]

        for_each_piece(note_places, len(ids))
        for_each_piece(find_rows, len(ids))
        return rows if rows.min() >= 0 else None

    def _paired_by_hash(self, ids: pl.Series) -> Array | None:
        ids = ids.rechunk()  # gathering from one piece is several times faster
        rows = np.empty_like(self._order)
        rows[self._order] = _by_hash(ids)[1]
        # Two ids with one hash may have been paired crosswise. Those few are paired again, by sorting them.
        pairs = pl.LazyFrame({"ours": self.ids, "theirs": ids.gather(rows)})
        differ = pairs.select(pl.col("ours") != pl.col("theirs")).collect(engine="streaming")  # on all cores
        wrong = differ.to_series().arg_true().to_numpy()
        ours, theirs = self.ids.gather(wrong), ids.gather(rows[wrong])
        if len(wrong) > _COMPARED or not ours.sort().equals(theirs.sort()):
            return None
        rows[wrong[ours.arg_sort().to_numpy()]] = rows[wrong[theirs.arg_sort().to_numpy()]]
        return rows

    def _joined(self, table: Table, ids: pl.Series) -> Array:
        _refuse_repeats(table, ids)
        theirs = pl.DataFrame({"id": ids}).with_row_index("row")
        rows = pl.DataFrame({"id": self._texts}).join(theirs, on="id", how="left", maintain_order="left")["row"]
        if not rows.has_nulls() and len(ids) == len(rows):
            return rows.to_numpy()
        missing = self._texts.filter(rows.is_null())
        extra = theirs.join(pl.DataFrame({"id": self._texts}), on="id", how="anti", maintain_order="left")
        faults = []
        if len(missing):
            faults.append(f"{len(missing):,} of the data's {len(rows):,} ids are missing ({_named(missing)})")
        if len(extra):
            first = table.at(extra["row"][0])
            faults.append(f"{len(extra):,} ids are not in the data ({_named(extra['id'])}; first at {first})")
        spelled = {loose_spelling(name): name for name in extra["id"].head(_COMPARED)}
        if twin := next((name for name in missing.head(_COMPARED) if loose_spelling(name) in spelled), None):
            example = quoted(f"{twin!a} is not {spelled[loose_spelling(twin)]!a}", ID)
            faults.append(f"ids are compared as written, so {example}")
        elif len(rounded := extra["id"].filter(extra["id"].str.contains(_ROUNDED))):
            example = _named(rounded[:1])
            faults.append(f"a spreadsheet has rounded long ids, such as {example}; format the column as text")
        raise EvidenceError(f"{table.name}: {'; '.join(faults)}")


def _named(ids: pl.Series) -> str:
    return quoted(join_names(ids.head(_SHOWN)), ID)


def _span(ids: pl.Series) -> tuple[int, int] | None:
    least, most = (ids.min(), ids.max()) if ids.dtype == pl.Int64 else (None, None)
    return (least, most) if isinstance(least, int) and isinstance(most, int) else None


def _count_distinct(ids: pl.Series, span: tuple[int, int]) -> int:
    least, most = span
    seen = np.zeros(most - least + 1, bool)

    def mark(piece: slice) -> None:
        seen[ids[piece].to_numpy() - least] = True

    for_each_piece(mark, len(ids))
    return int(np.count_nonzero(seen))


def _by_hash(ids: pl.Series) -> tuple[Array, Array]:
    """The hashes in order, and their rows. Both share a word, as numpy sorts far faster than it finds an order."""
    bits = len(ids).bit_length()
    words = ids.hash().to_numpy() << np.uint64(bits)
    words |= np.arange(len(ids), dtype=np.uint32)
    words.sort()
    order = words.astype(np.uint32)
    order &= np.uint32(2**bits - 1)
    words >>= np.uint64(bits)
    return words, order


def _refuse_repeats(table: Table, ids: pl.Series) -> None:
    named = replace(table, columns={ids.name: ids.name, **table.columns})  # an id of several columns is none of them
    if (is_repeat := ~ids.is_first_distinct()).any():
        first = table.at((ids == ids.filter(is_repeat)[0]).arg_true()[0])
        problem = f"that id is repeated, and each must stand once; it is first at {first}"
        refuse_rows(named, ids, is_repeat, problem + table.on_repeats, is_id=True)


def find_ids(table: Table, dataset: "Dataset") -> list[str]:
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


def match_rows(table: Table, dataset: "Dataset", ids: list[pl.Series], height: int, value: str | None) -> Array | None:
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


def _refuse_other_order(table: Table, dataset: "Dataset", value: str | None) -> None:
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


def _row_name_columns(table: Table, dataset: "Dataset", value: str | None) -> list[str]:
    """The index, and the columns that an index or a row count turns into."""
    named = [key for key, name in table.columns.items() if _ROW_NAME.fullmatch(name) and not dataset.table.find(name)]
    return [key for key in dict.fromkeys([table.index, *table.unnamed, *named]) if key and key != value]


def _comparable(table: Table, key: str) -> pl.Series:
    return without_exponents(as_comparable_text(table.column(key)))


def _are_reordered(names: pl.Series, dataset: "Dataset") -> bool:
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


def _numbered(table: Table, dataset: "Dataset", keys: pl.Series) -> Index:
    """A JSON object's keys as row numbers, since the data has no ids: SIDERIUS's `row000000`, or plain."""
    prefixed = str(keys[0]).startswith("row")
    numbers = pl.Series([f"row{row:06d}" if prefixed else str(row) for row in range(dataset.size)])
    for name in filter(_ID.search, dataset.table.columns.values()):
        column = _comparable(dataset.table, dataset.table.need(name))
        if not column.equals(numbers) and column.sort().equals(keys.sort()):
            raise EvidenceError(f"{table.name}: its keys are the data's `{name}`; add `id: {name}` to `data`")
    return Index(dataset.table, numbers)
