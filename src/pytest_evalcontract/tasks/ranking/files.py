"""The files that only rankings have, read as one row for each query.

TREC, MS MARCO and BEIR ship a line for each query and document, and no line for a query that found nothing.
"""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.host.errors import ANY_COLUMN, ID, LABEL, EvidenceError, quoted, quoted_cell
from pytest_evalcontract.tables.columns import refuse_rows
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.frames import series_of
from pytest_evalcontract.tables.readers.headers import count_expected
from pytest_evalcontract.tables.readers.pandas_layouts import read_layout
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.tables import KEY, VALUE, Table
from pytest_evalcontract.text.strict_json import parse_json
from pytest_evalcontract.text.wording import join_names

_SUFFIXES = (".qrels", ".run", ".trec")
_HEAD = 2**16
_FIELD = r"[^ \t]+"  # only these two separate fields, so an id may hold any other kind of space
_RUN_LINE = re.compile(r"\S+\s+(?:[Qq]0\s+\S+\s+\d+\s+\S+\s+\S+|0\s+\S+\s+\d+\s+[-+.\deE]+\s+[A-Za-z]\S*)")
_QRELS_LINE = re.compile(r"\S+\s+(?:[Qq]0|[\d.]+)\s+\S+\s+-?\d+")
_RANK_LINE = re.compile(r"\S+\t\S+\t[01]")
_HEADER = (
    re.compile(r"(?i)q(uery)?[-_]?id"),
    re.compile(r"(?i)(doc(ument)?|corpus|p(assage)?)[-_]?(id|no)"),
    re.compile(r"(?i)score|rel(evance)?|grade|label"),
)


def read_by_query(label: str | None, file: TableFile) -> Table | None:
    """The truth as the column `label` or, without one, predictions. None for an ordinary table."""
    return _read_mappings(file, label or VALUE) if file.path.suffix.lower() == ".json" else _read_lines(file, label)


def _read_mappings(file: TableFile, column: str) -> Table | None:
    """Among rankings, a JSON object that names no column maps ids to numbers, and is one cell."""
    try:
        content = parse_json(file.text())
    except json.JSONDecodeError:
        return None
    cells = list(content.values()) if isinstance(content, dict) else content
    if not isinstance(cells, list) or any(_is_record(cell, file) for cell in cells):
        return None
    if isinstance(content, dict) and (table := read_layout(file.name, content, file.expected)):
        return table
    keys = [pl.Series(KEY, list(content), dtype=pl.String)] if isinstance(content, dict) else []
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


@dataclass(frozen=True)
class _Layout:
    name: str
    fields: tuple[str, ...]
    number: str  # the field that says how good the document is


_QRELS = _Layout("TREC qrels", ("query", "0", "document", "grade"), "grade")
_RUN = _Layout("a TREC run", ("query", "Q0", "document", "rank", "score", "tag"), "score")
_RANKS = _Layout("an MS MARCO run", ("query", "document", "rank"), "rank")


def _read_lines(file: TableFile, label: str | None) -> Table | None:
    """Qrels as the column `label` or, without one, a run. None for a file in any other format."""
    if (layout := _layout_of(file, is_truth=label is not None)) is None:
        return None
    file.refuse_long_lines()
    numbered = pl.DataFrame({"text": file.text().split("\n")}).with_row_index("line", offset=1)
    lines = numbered.filter(~pl.col("text").str.contains(r"^\s*(#|$)"))
    if not lines.height:
        raise EvidenceError(f"{file.name} holds only comments")
    fields = lines["text"].str.extract_all(_FIELD)
    if len(broken := (fields.list.len() != len(layout.fields)).arg_true()):
        line, text = lines.row(broken[0])
        raise EvidenceError(
            f"{file.name}:{line}: a line of {layout.name} has {len(layout.fields)} fields "
            f"({' '.join(layout.fields)}), but this has {len(fields[broken[0]])}: `{quoted_cell(text, ANY_COLUMN)}`"
        )
    names = ("query", "document", layout.number)
    frame = pl.DataFrame({name: fields.list.get(layout.fields.index(name)) for name in names})
    return _by_query(Table.of(file.name, frame.lazy(), lines["line"]), frame, label, are_ranks=layout is _RANKS)


def regrouped(table: Table, label: str | None, named: str | None) -> Table:
    """A table whose header names a query, a document and their number, by query. Any other comes back as it is.

    `label` is as for `read_by_query`. `named` is the column that the contract would otherwise have read.
    """
    found = [[key for key, name in table.columns.items() if pattern.fullmatch(name)] for pattern in _HEADER]
    if any(len(keys) != 1 for keys in found):
        return table
    query, document, number = (keys[0] for keys in found)
    own = table.find(named) if named else None
    frame = table.read([query, document, number])
    is_whole = own == document and frame[query].is_unique().all()
    if is_whole or own not in (None, document, number) or any(dtype.is_nested() for dtype in frame.dtypes):
        return table
    for key in (query, document):
        refuse_rows(table, frame[key], frame[key].cast(pl.String).fill_null("") == "", "every row needs an id")
    return _by_query(table, frame, label, are_ranks=False)


def _layout_of(file: TableFile, *, is_truth: bool) -> _Layout | None:
    """A `.txt` file is TREC's unless its header names a column. Under any other name, the first line has to show it."""
    suffix, usual = file.path.suffix.lower(), _QRELS if is_truth else _RUN
    if suffix not in (*_SUFFIXES, ".txt", ".tsv", ".csv", ""):
        return None
    with file.path.open(encoding="utf-8-sig", errors="replace") as stream:
        first = next((line.strip() for line in stream.read(_HEAD).split("\n") if line.strip() and line[0] != "#"), "")
    if _RUN_LINE.fullmatch(first):  # its tag may be any word
        return usual
    cells = re.split(r'[,;|\t"]', first)
    if suffix not in _SUFFIXES and (count_expected(cells, file.expected) or any(map(_HEADER[0].fullmatch, cells))):
        return None
    if not is_truth and _RANK_LINE.fullmatch(first):
        return _RANKS
    return usual if suffix in (*_SUFFIXES, ".txt") or _QRELS_LINE.fullmatch(first) else None


def _by_query(source: Table, frame: pl.DataFrame, label: str | None, *, are_ranks: bool) -> Table:
    """The frame's columns are the query, the document and the number."""
    query, document, written = (column.cast(pl.String).str.strip_chars(" \t") for column in frame)
    numbers = written.cast(pl.Float64, strict=False)
    is_usable = numbers.is_finite() if label else numbers.is_not_nan()
    if len(broken := (~is_usable.fill_null(value=False)).arg_true()):
        text = quoted_cell(written[broken[0]] or "", LABEL)
        raise EvidenceError(f"{source.at(broken[0])}: the {source.columns[written.name]} `{text}` is not a number")
    entries = pl.DataFrame({"query": query, "document": document, "number": numbers}).with_row_index("row")
    if label:
        entries = entries.unique(["query", "document", "number"], keep="first", maintain_order=True)
        cell = pl.struct(id="document", grade="number")
    elif are_ranks:
        _refuse_odd_ranks(source, entries)
        cell = pl.col("document")
    else:  # in trec_eval's order, which heeds neither the order of the lines nor their ranks
        cell = pl.col("document").sort_by(pl.col("number").cast(pl.Float32), "document", descending=True)
    _refuse_repeats(source, entries, "has another grade for" if label else "already has")
    queries = entries.group_by("query", maintain_order=True).agg(pl.col("row").first(), cell=cell)
    grouped = queries.select(pl.col("query").alias(KEY), pl.col("cell").alias(label or VALUE))
    lines = None if source.lines is None else source.lines.gather(queries["row"])
    return replace(Table.of(source.name, grouped.lazy(), lines), omits_empty_rows=not label)


def _refuse_odd_ranks(source: Table, entries: pl.DataFrame) -> None:
    """Without a header, only their steps show that the numbers are ranks and not scores."""
    expected = entries["number"][0] + pl.int_range(pl.len()).over("query")
    if (odd := entries.filter(pl.col("number") != expected)).height:
        raise EvidenceError(
            f"{source.at(odd['row'][0])}: in a run of three fields, the last is the rank, which counts up within "
            "each query; for scores, add the header `query_id`, `doc_id`, `score`"
        )


def _refuse_repeats(source: Table, entries: pl.DataFrame, fault: str) -> None:
    repeats = entries.filter(~pl.col("document").is_first_distinct().over("query"))
    if repeats.height:
        row, query, document, _ = repeats.row(0)
        query, document = quoted(query[:80], ID), quoted(document[:80], LABEL)
        raise EvidenceError(f"{source.at(row)}: query `{query}` {fault} the document `{document}`; keep one line")
