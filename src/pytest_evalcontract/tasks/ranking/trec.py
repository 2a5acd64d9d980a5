"""TREC's relevance judgements (qrels) and runs. Their lines, one for each document, become one row for each query."""

import re
from dataclasses import dataclass, replace

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.readers.headers import count_expected
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.tables import KEY, VALUE, Table

SUFFIXES = (".qrels", ".run", ".trec")
_HEAD = 2**16
_FIELD = r"[^ \t]+"  # only these two separate fields, so an id may hold any other kind of space
_RUN_LINE = re.compile(r"\S+\s+(?:[Qq]0\s+\S+\s+\d+\s+\S+\s+\S+|0\s+\S+\s+\d+\s+[-+.\deE]+\s+[A-Za-z]\S*)")


@dataclass(frozen=True)
class _Layout:
    name: str
    fields: tuple[str, ...]
    number: str  # the field that says how good the document is


_QRELS = _Layout("TREC qrels", ("query", "0", "document", "grade"), "grade")
_RUN = _Layout("a TREC run", ("query", "Q0", "document", "rank", "score", "tag"), "score")


def is_trec(file: TableFile) -> bool:
    """A `.txt` file is TREC's unless its header names a column. A command may write a run under any name."""
    suffix = file.path.suffix.lower()
    if suffix not in (".txt", ".tsv", ".csv", ""):
        return suffix in SUFFIXES
    with file.path.open(encoding="utf-8-sig", errors="replace") as stream:
        first = next((line for line in stream.read(_HEAD).splitlines() if line.strip() and line[0] != "#"), "")
    if _RUN_LINE.fullmatch(first.strip()):
        return True  # its tag may be any word
    return suffix == ".txt" and not count_expected(re.split(r'[,;|\t"\n]', first), file.expected)


def read_trec(file: TableFile, label: str | None) -> Table:
    """Qrels as the column `label` or, without one, a run."""
    file.refuse_long_lines()
    lines = (
        pl.DataFrame({"text": file.text().split("\n")})
        .with_row_index("line", offset=1)
        .filter(~pl.col("text").str.contains(r"^\s*(#|$)"))
    )
    if not lines.height:
        raise EvidenceError(f"{file.name} holds only comments")
    queries = _judgements(file, lines) if label else _rankings(file, lines)
    frame = queries.select(pl.col("query").alias(KEY), pl.col("cell").alias(label or VALUE))
    return replace(Table.of(file.name, frame.lazy(), queries["line"]), omits_empty_rows=not label)


def _judgements(file: TableFile, lines: pl.DataFrame) -> pl.DataFrame:
    entries = _entries(file, lines, _QRELS).unique(["query", "document", "number"], keep="first", maintain_order=True)
    _refuse_repeats(file, entries, "has another grade for")
    judged = pl.struct(id="document", grade="number")
    return entries.group_by("query", maintain_order=True).agg(pl.col("line").first(), cell=judged)


def _rankings(file: TableFile, lines: pl.DataFrame) -> pl.DataFrame:
    """In trec_eval's order, which heeds neither the order of the lines nor their ranks."""
    entries = _entries(file, lines, _RUN)
    _refuse_repeats(file, entries, "already has")
    ranked = pl.col("document").sort_by(pl.col("number").cast(pl.Float32), "document", descending=True)
    return entries.group_by("query", maintain_order=True).agg(pl.col("line").first(), cell=ranked)


def _entries(file: TableFile, lines: pl.DataFrame, layout: _Layout) -> pl.DataFrame:
    fields = lines["text"].str.extract_all(_FIELD)
    if len(broken := (fields.list.len() != len(layout.fields)).arg_true()):
        line, text = lines.row(broken[0])
        raise EvidenceError(
            f"{file.name}:{line}: a line of {layout.name} has {len(layout.fields)} fields "
            f"({' '.join(layout.fields)}), but this has {len(fields[broken[0]])}: `{text[:80]}`"
        )
    query, document, written = (
        fields.list.get(layout.fields.index(name)) for name in ("query", "document", layout.number)
    )
    numbers = written.cast(pl.Float64, strict=False)
    is_usable = numbers.is_finite() if layout is _QRELS else numbers.is_not_nan()
    if len(broken := (~is_usable.fill_null(value=False)).arg_true()):
        raise EvidenceError(
            f"{file.name}:{lines['line'][broken[0]]}: the {layout.number} `{written[broken[0]][:80]}` is not a number"
        )
    return pl.DataFrame({"line": lines["line"], "query": query, "document": document, "number": numbers})


def _refuse_repeats(file: TableFile, entries: pl.DataFrame, fault: str) -> None:
    repeats = entries.filter(~pl.col("document").is_first_distinct().over("query"))
    if repeats.height:
        line, query, document, _ = repeats.row(0)
        raise EvidenceError(
            f"{file.name}:{line}: query `{query[:80]}` {fault} the document `{document[:80]}`; keep one line"
        )
