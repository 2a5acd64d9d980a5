"""A delimited file is regular if its quotes are in order and every row is filled and as long as the header."""

import codecs
from collections.abc import Sequence
from itertools import islice

import numpy as np
import polars as pl

from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.readers.headers import HEADER_WITHIN, Header, count_expected, find_header
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.tables import Table

from .blocks import Blocks, FastTable, Irregular

_QUOTE, _LINE_FEED = b'"\n'


def read_fast(file: TableFile) -> Table:
    header, start = _find_header(file)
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


def _find_header(file: TableFile) -> tuple[Header, int]:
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
