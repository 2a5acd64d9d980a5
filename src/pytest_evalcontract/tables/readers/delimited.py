"""CSV and its relatives, as people save them: with any separator, a title above the header, or empty rows."""

import re
from collections.abc import Collection

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.tables import VALUE, Table

from .fast.blocks import try_fast
from .fast.delimited import read_fast
from .headers import HEADER_WITHIN, find_header
from .reader import Reader, TableFile, Writer

# Whole numbers are left out: pandas names the columns of an array 0, 1 and so on, so those may well be a header.
_DECIMAL = re.compile(r"[-+]?(\d+\.\d+([eE][-+]?\d+)?|\d+[eE][-+]\d+)")
_CELL = r"[^\s,;]+"


def _read(file: TableFile) -> Table:
    if fast := try_fast(file, read_fast):
        return fast
    lines = file.text().split("\n", HEADER_WITHIN)
    header = find_header(lines[:HEADER_WITHIN], file.expected)
    if header is None:
        raise EvidenceError(f"{file.name} is empty")
    if not header.is_recognised and _starts_with_numbers(lines[header.line - 1]):
        return _read_bare_numbers(file.name, "\n".join(lines))
    separator = header.separator
    frame = _rows(lines[header.line :], header.names, separator, file.name, header.line)
    rows = frame.lazy().drop("spare", "line")
    table = Table(file.name, rows, header.columns, frame["line"], separator, doubt=header.doubt)
    if len(long := (frame["spare"].str.strip_chars().str.len_bytes() > 0).arg_true()):
        raise EvidenceError(
            f"{table.at(long[0])}: more values than the header on line {header.line} has names; "
            f"quote a value that holds `{separator}`"
        )
    _refuse_second_header(table, frame)
    return table


def _rows(lines: list[str], keys: Collection[str], separator: str, name: str, header_line: int) -> pl.DataFrame:
    """The rows that are not empty, as text, with two more columns: `line`, and `spare`.

    `spare` catches a row with more values than the header has names, all of whose values may be misplaced.
    """
    schema = dict.fromkeys([*keys, "spare"], pl.String)
    body = "\n".join([separator.join(schema), *lines])
    if ' "' in body or '" ' in body:
        body = re.sub(_quoted(separator), r"\1", body)  # spaces around a value would hide its quotes from the parser
    try:
        frame = pl.read_csv(body.encode(), separator=separator, schema=schema, truncate_ragged_lines=True)
    except pl.exceptions.ComputeError:
        _refuse_stray_quote(body, separator, name, header_line)
        raise
    line = pl.int_range(pl.len()) + header_line + 1
    if '"' in body:  # a quoted value may span lines
        line += pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)).cum_sum().shift(fill_value=0)
    filled = pl.any_horizontal(pl.exclude("line").str.strip_chars().str.len_bytes() > 0)
    if len(keys) == 1:
        filled |= pl.col("0").eq_missing("")  # pandas writes a lone missing value as "", which is no blank line
    return frame.with_columns(line=line).filter(filled)


def _refuse_second_header(table: Table, frame: pl.DataFrame) -> None:
    """Files that were joined end to end repeat their header, whose first name may have kept its byte-order mark."""
    if all(name.isdecimal() for name in table.columns.values()):
        return  # pandas numbers the columns of an array, and a row may hold the same numbers
    repeats = [pl.col(key).is_in([name, "\ufeff" + name]) for key, name in list(table.columns.items())[:2]]
    if repeats and len(headers := frame.select(pl.all_horizontal(repeats)).to_series().arg_true()):
        raise EvidenceError(f"{table.at(headers[0])}: the header stands here again; remove this line{table.doubt}")


def _quoted(separator: str) -> str:
    mark = re.escape(separator)
    return rf'(?<![^{mark}\n]) *+("(?:[^"]++|"")*+") *+(?![^{mark}\n])'


def _refuse_stray_quote(body: str, separator: str, name: str, first_line: int) -> None:
    """The parser's own error names no line."""
    for found in re.finditer(_quoted(separator) + '|"', body):
        if found[1] is None:
            line = first_line + body.count("\n", 0, found.start())
            raise EvidenceError(
                f'{name}:{line}: a stray quotation mark; quote the value and double those inside: "5"" disk"'
            ) from None


def _starts_with_numbers(line: str) -> bool:
    cells = re.findall(_CELL, line)
    return bool(cells) and all(map(_DECIMAL.fullmatch, cells))


def _read_bare_numbers(name: str, text: str) -> Table:
    """As `numpy.savetxt` writes them, without a header: one value a line, or one list of scores."""
    every_line = pl.Series(VALUE, text.split("\n")).str.extract_all(_CELL)
    filled = (every_line.list.len() > 0).arg_true()
    cells, lines = every_line.gather(filled), filled + 1
    counts = cells.list.len()
    if len(uneven := (counts != counts[0]).arg_true()):
        row = uneven[0]
        raise EvidenceError(f"{name}:{lines[row]}: {counts[row]} values, where line {lines[0]} has {counts[0]}")
    values = cells.list.first() if counts[0] == 1 else cells.cast(pl.List(pl.Float64), strict=False)
    doubt = " (the file has no header, only numbers)"
    return Table(name, values.to_frame().lazy(), {VALUE: VALUE}, lines, separator=",", doubt=doubt)


WRITER = Writer(".csv", pl.DataFrame.write_csv)
READER = Reader((".csv", ".tsv", ".txt", ".tab"), _read, writer=WRITER, tables_only=(".csv", ".tsv"))
