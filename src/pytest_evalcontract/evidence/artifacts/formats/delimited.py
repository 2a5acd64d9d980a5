"""CSV tables. The readers of data hold a whole file in memory, so here it is cut into pieces on disk."""

import codecs
import itertools
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import polars as pl

from pytest_evalcontract.evidence.data.readers.headers import find_header
from pytest_evalcontract.host.errors import EvidenceError

from .columns import table_contents
from .contents import Contents

PIECE_BYTES = 4 << 20
_LONGEST_ROW_BYTES = 32 << 20
_MISSING = ("", "NA")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_BLANK_LINE = re.compile(rb'("[^"]*")|^\r?\n', re.MULTILINE)  # the group keeps those within quotation marks
# A column has the first of these types that holds all its cells, or else it is text.
_TYPES: tuple[pl.DataType, ...] = (pl.Int64(), pl.UInt64(), pl.Float64())


@dataclass(frozen=True)
class _Piece:
    path: Path
    start: int
    stop: int


def read_csv(path: Path, stack: ExitStack) -> Contents:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    pieces: list[_Piece] = []
    height = 0
    with path.open("rb") as file:
        names, separator = _read_header(file)
        possible = dict.fromkeys(names, _TYPES)
        for block in _blocks(file):
            frame = _parse(block, names, separator)
            possible = {name: _types_that_hold(frame[name], types) for name, types in possible.items()}
            pieces.append(_Piece(folder / f"{len(pieces)}.parquet", height, height + frame.height))
            frame.write_parquet(pieces[-1].path, compression="lz4", statistics=False)
            height += frame.height
    types = {name: next(iter(choices), pl.String()) for name, choices in possible.items()}

    def read(name: str, rows: slice) -> pl.Series:
        parts = []
        for piece in pieces:
            first, stop = max(rows.start, piece.start), min(rows.stop, piece.stop)
            if first < stop:
                column = pl.scan_parquet(piece.path, glob=False).select(pl.nth(names.index(name)))
                cells = column.slice(first - piece.start, stop - first).collect().to_series()
                parts.append(cells.fill_null("") if types[name] == pl.String else _as_numbers(cells, types[name]))
        return pl.concat(parts)

    return table_contents(types, height, read)


def _read_header(file: IO[bytes]) -> tuple[list[str], str]:
    """The columns' names and the separator. It leaves the file at its first row.

    Comments may come first, and `numpy.savetxt` writes its header as one. A row of numbers is never a header.
    """
    comment = ""
    while True:
        start, raw = file.tell(), file.readline(_LONGEST_ROW_BYTES)
        line = raw.removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip("\r\n")
        if not raw:
            raise EvidenceError("it holds no table")
        if "\0" in line or "\ufffd" in line or "\r" in line:
            raise EvidenceError("it is not UTF-8 text whose lines end with a line feed")
        if line.startswith("#"):
            comment = line.lstrip("# ")
        elif header := find_header([line], ()):
            break
    names = list(header.names.values())
    if all(map(_NUMBER.fullmatch, names)):
        file.seek(start + len(raw) - len(raw.removeprefix(codecs.BOM_UTF8)))
        commented = [cell.strip() for cell in comment.split(header.separator)]
        names = commented if len(commented) == len(names) else [""] * len(names)
    elif len(names) == 1 and all(map(_NUMBER.fullmatch, names[0].split())):
        raise EvidenceError("its values are separated by spaces; write commas or tabs between them")
    names = [name or f"column{position}" for position, name in enumerate(names)]
    if repeated := [name for name, following in itertools.pairwise(sorted(names)) if name == following]:
        raise EvidenceError(f"several of its columns are called `{repeated[0]}`")
    return names, header.separator


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Whole rows, a few MiB at a time. A line end inside quotation marks ends no row."""
    while block := file.read(PIECE_BYTES) + file.readline(_LONGEST_ROW_BYTES):
        lines, quotes, added = [block], block.count(b'"'), 0
        while quotes % 2:
            lines.append(line := file.readline(_LONGEST_ROW_BYTES))
            quotes, added = quotes + line.count(b'"'), added + len(line)
            if not line or added > _LONGEST_ROW_BYTES:
                raise EvidenceError("a quotation mark is never closed, so it is truncated or damaged")
        yield b"".join(lines)


def _parse(block: bytes, names: list[str], separator: str) -> pl.DataFrame:
    """Every cell as text. One spare column catches a row that is too long, and allows a separator at a line's end."""
    keys = [str(position) for position in range(len(names) + 1)]
    header = separator.join(keys).encode() + b"\n"
    if b"\n\n" in block or b"\n\r\n" in block or block.startswith((b"\n", b"\r\n")):
        block = _BLANK_LINE.sub(rb"\1", block)  # polars would read it as a row of missing values
    too_long = EvidenceError(f"a row has more values than the {len(names)} of the first line")
    try:
        frame = pl.read_csv(header + block, separator=separator, infer_schema=False)
    except pl.exceptions.ComputeError as error:
        cause = str(error).partition("\n")[0]
        raise (too_long if "more fields" in cause else EvidenceError(cause)) from None
    if (frame[keys[-1]].str.strip_chars().str.len_bytes() > 0).any():
        raise too_long
    frame = frame.drop(keys[-1])
    frame.columns = names
    return frame


def _as_numbers(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A cell that is no such number becomes null."""
    return cells.str.strip_chars().cast(dtype, strict=False)


def _types_that_hold(cells: pl.Series, types: tuple[pl.DataType, ...]) -> tuple[pl.DataType, ...]:
    missing = cells.null_count() + cells.str.strip_chars().is_in(_MISSING).sum()
    return tuple(dtype for dtype in types if _as_numbers(cells, dtype).null_count() == missing)
