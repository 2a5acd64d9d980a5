"""CSV and its relatives, as people save them: with any separator, a title above the header, or empty rows."""

import csv
import re
from collections.abc import Collection

import polars as pl

from pytest_evalcontract.evidence.data.tables import PROBABILITY, Table, fold_case, is_index_name
from pytest_evalcontract.host.errors import EvidenceError

from .reader import Reader, TableFile, Writer

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"
_HEADER_WITHIN = 50


def _read(file: TableFile) -> Table:
    lines = file.text().split("\n", _HEADER_WITHIN)
    start, separator = _header(lines[:_HEADER_WITHIN], file.expected)
    if start < 0:
        raise EvidenceError(f"{file.name} is empty")
    names = {str(index): cell for index, cell in enumerate(_cells(lines[start].rstrip(separator + " "), separator))}
    frame = _rows(lines[start + 1 :], names, separator, file.name, header_line=start + 1)
    columns = {key: own for key, own in names.items() if not is_index_name(own)}
    table = Table(file.name, frame.lazy().drop("spare", "line"), columns, frame["line"], separator)
    if len(long := (frame["spare"].str.strip_chars().str.len_bytes() > 0).arg_true()):
        raise EvidenceError(
            f"{table.at(long[0])}: more values than the header on line {start + 1} has names; "
            f"quote a value that holds `{separator}`"
        )
    _refuse_second_header(table, frame)
    return table


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _header(lines: list[str], expected: Collection[str]) -> tuple[int, str]:
    """The line that holds most of the expected names and, failing any, the first; and the separator that splits it."""
    wanted = set(map(fold_case, expected))

    def merit(choice: tuple[int, str]) -> tuple[int, int, int]:
        cells = set(map(fold_case, _cells(lines[choice[0]], choice[1])))
        found = len(cells & wanted) + any(cell.startswith(PROBABILITY) for cell in cells)
        return found, -choice[0], lines[choice[0]].count(choice[1])

    used = [index for index, line in enumerate(lines) if line.strip(_SEPARATORS + ' "') and not line.startswith("sep=")]
    return max(((index, mark) for index in used for mark in _NO_SEPARATOR + _SEPARATORS), key=merit, default=(-1, ""))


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
    repeats = [pl.col(key).is_in([name, "\ufeff" + name]) for key, name in list(table.columns.items())[:2]]
    if repeats and len(headers := frame.select(pl.all_horizontal(repeats)).to_series().arg_true()):
        raise EvidenceError(f"{table.at(headers[0])}: the header stands here again; remove this line")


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


WRITER = Writer(".csv", pl.DataFrame.write_csv)
READER = Reader((".csv", ".tsv", ".txt", ".tab"), _read, writer=WRITER, tables_only=(".csv", ".tsv"))
