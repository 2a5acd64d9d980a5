"""CSV and its relatives, as people save them: with any separator, a title above the header, or empty rows."""

import codecs
import re
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.tables import VALUE, Table

from .blocks import Blocks, FastTable, Irregular, try_fast
from .headers import HEADER_WITHIN, Header, count_expected, find_header
from .reader import Reader, TableFile, Writer

# Whole numbers are left out: pandas names the columns of an array 0, 1 and so on, so those may well be a header.
_DECIMAL = re.compile(r"[-+]?(\d+\.\d+([eE][-+]?\d+)?|\d+[eE][-+]\d+)")
_CELL = r"[^\s,;]+"
_QUOTE, _LINE_FEED = b'"\n'


def _read(file: TableFile) -> Table:
    if fast := try_fast(file, _read_regular):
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


def _read_regular(file: TableFile) -> Table:
    """A file is regular if its quotes are in order and every row is filled and as long as the header."""
    header, start = _regular_header(file)
    blocks = Blocks(file, start, quote=b'"')
    expected = [key for key, name in header.columns.items() if count_expected([name], file.expected)]
    frames, lines, first_line = [], [], header.line + 1
    for block in blocks.first_pass():
        if rows := _without_empty_end(block):
            offsets, line_count = _row_lines(rows, header)
            lines.append(offsets + first_line)
            frames.append(_parse_checked(rows, header, expected))
            first_line += line_count
        first_line += len(block) - len(rows)
    if not frames:
        raise Irregular

    def parse(keys: Sequence[str]) -> pl.DataFrame:
        return pl.concat(_parse(rows, header, keys) for rows in map(_without_empty_end, blocks.again()) if rows)

    names, numbers = pl.LazyFrame(schema=dict.fromkeys(header.names, pl.String)), pl.Series(np.concatenate(lines))
    parsed = pl.concat(frames).to_dict()
    return FastTable(file.name, names, header.columns, numbers, header.separator, parse=parse, parsed=parsed)


def _regular_header(file: TableFile) -> tuple[Header, int]:
    """The header, and the offset of the line after it."""
    with file.path.open("rb") as stream:
        lines = list(islice(stream, HEADER_WITHIN))
    text = b"".join(lines).removeprefix(codecs.BOM_UTF8).decode().replace("\r\n", "\n")
    if "\r" in text or "\0" in text or text.startswith("```"):
        raise Irregular
    header = find_header(text.split("\n")[:HEADER_WITHIN], file.expected)
    if header is None or not header.is_recognised:
        raise Irregular
    return header, sum(map(len, lines[: header.line]))


def _without_empty_end(block: bytes) -> bytes:
    if block != b"\n" and not block.endswith(b"\n\n"):
        return block
    return rows + b"\n" if (rows := block.rstrip(b"\n")) else b""


def _row_lines(rows: bytes, header: Header) -> tuple[Array, int]:
    """How many lines stand before each row, and how many there are. Proves that each row is as long as the header."""
    separator, width = ord(header.separator), len(header.names)
    all_else = bytes(set(range(256)) - {separator, _QUOTE, _LINE_FEED})
    marks = np.frombuffer(rows.translate(None, all_else), np.uint8)
    is_line_end = marks == _LINE_FEED
    line_count = int(np.count_nonzero(is_line_end))
    if b'"' in rows:
        _prove_quotes_regular(np.frombuffer(rows, np.uint8), separator)
        is_quote = marks == _QUOTE
        is_outside = ~(np.logical_xor.accumulate(is_quote) | is_quote)
        last_lines, is_row_end = np.flatnonzero(is_outside[is_line_end]), is_line_end[is_outside]
    else:
        last_lines, is_row_end = np.arange(line_count), is_line_end
    if len(is_row_end) != width * len(last_lines) or not is_row_end[width - 1 :: width].all():
        raise Irregular
    return np.concatenate([[0], last_lines[:-1] + 1]), line_count


def _prove_quotes_regular(content: Array, separator: int) -> None:
    """Each quote opens a value, closes one, or is doubled. Before the first byte stands the last, a line feed."""
    quotes = np.flatnonzero(content == _QUOTE)
    is_boundary = np.zeros(256, bool)
    is_boundary[[separator, _QUOTE, _LINE_FEED]] = True
    if not (is_boundary[content[quotes[0::2] - 1]].all() and is_boundary[content[quotes[1::2] + 1]].all()):
        raise Irregular


def _parse_checked(rows: bytes, header: Header, keys: Sequence[str]) -> pl.DataFrame:
    """Proves that no row is empty, and that none repeats the header."""
    first_names = dict(islice(header.columns.items(), 2))
    frame = _parse(rows, header, [*keys, *first_names])
    if all(((frame[key] == name) | (frame[key] == "\ufeff" + name)).any() for key, name in first_names.items()):
        raise Irregular
    if not any(_is_filled(frame[key]) for key in keys):
        raise Irregular
    return frame.select(keys)


def _is_filled(column: pl.Series) -> bool:
    # Most columns need no stripping: in the order of text, no white space lies between these two.
    if not column.has_nulls() and str(column.min()) >= "!" and str(column.max()) < "\x7f":
        return True
    return bool(column.str.strip_chars().str.len_bytes().fill_null(0).min())


def _parse(rows: bytes, header: Header, keys: Sequence[str]) -> pl.DataFrame:
    # With a first line of our own, the parser takes no value for a byte-order mark or the sign of a compressed file.
    content = header.separator.join(header.names).encode() + b"\n" + rows
    frame = pl.scan_csv(content, separator=header.separator, schema=dict.fromkeys(header.names, pl.String))
    return frame.select(pl.selectors.by_name(*dict.fromkeys(keys))).collect()


WRITER = Writer(".csv", pl.DataFrame.write_csv)
READER = Reader((".csv", ".tsv", ".txt", ".tab"), _read, writer=WRITER, tables_only=(".csv", ".tsv"))
