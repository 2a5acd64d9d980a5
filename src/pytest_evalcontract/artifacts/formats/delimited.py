"""CSV tables. The readers of data hold a whole file in memory, so here it is cut into pieces on disk."""

import codecs
import itertools
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.readers.headers import find_header

from .columns import LONG_NUMBER, read_digits, table_contents
from .contents import Contents
from .spellings import as_numbers, has_decimal_comma, is_missing

PIECE_BYTES = 4 << 20
_LONGEST_ROW_BYTES = 32 << 20
_BLANK_LINE = re.compile(rb'("[^"]*")|^\r?\n', re.MULTILINE)  # the group keeps those within quotation marks
# A column has the first of these types that holds all its cells, or else it is text.
_TYPES: tuple[pl.DataType, ...] = (pl.Int64(), pl.UInt64(), pl.Float64())


@dataclass(frozen=True)
class _Piece:
    path: Path
    start: int
    stop: int


@dataclass
class _Survey:
    """What the cells of one column have been so far."""

    types: tuple[pl.DataType, ...] = _TYPES
    numbers: int = 0
    texts: int = 0
    first_text: str | None = None
    has_long_numbers: bool = False

    @property
    def dtype(self) -> pl.DataType:
        return self.types[0] if self.types else pl.String()

    def add(self, cells: pl.Series) -> None:
        cells = cells.filter(~is_missing(cells))
        self.types = tuple(dtype for dtype in self.types if not as_numbers(cells, dtype).has_nulls())
        texts = cells.clear() if self.types else cells.filter(as_numbers(cells, pl.Float64()).is_null())
        plain_texts = len(texts) - int(has_decimal_comma(texts).sum())
        self.numbers += len(cells) - plain_texts
        self.texts += plain_texts
        if self.first_text is None and len(texts):
            self.first_text = texts[0]
        if self.types and not self.has_long_numbers:
            self.has_long_numbers = cells.str.contains(LONG_NUMBER).any()

    def doubt(self) -> str:
        if self.first_text is None or self.numbers < self.texts:
            return ""
        return (
            f"is mostly numbers, but was compared as text because {self.first_text[:40]!r} is not read as one, so no "
            "tolerance applied and a NaN in it would pass; write a decimal point, and leave a missing value empty"
        )


def read_csv(path: Path, stack: ExitStack) -> Contents:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    pieces: list[_Piece] = []
    height = 0
    with path.open("rb") as file:
        written_names, separator = _read_header(file)
        names = _column_names(written_names)
        surveys = {name: _Survey() for name in names}
        # In a table of one column, a blank line is how a missing value is written.
        keep_rows = _without_last_blank_lines if len(names) == 1 else _without_blank_lines
        for block in keep_rows(_blocks(file)):
            frame = _parse(block, names, separator)
            for name, survey in surveys.items():
                survey.add(frame[name])
            pieces.append(_Piece(folder / f"{len(pieces)}.parquet", height, height + frame.height))
            frame.write_parquet(pieces[-1].path, compression="lz4", statistics=False)
            height += frame.height
    types = {name: survey.dtype for name, survey in surveys.items()}

    def read_cells(name: str, rows: slice) -> pl.Series:
        parts = []
        for piece in pieces:
            first, stop = max(rows.start, piece.start), min(rows.stop, piece.stop)
            if first < stop:
                column = pl.scan_parquet(piece.path, glob=False).select(pl.nth(names.index(name)))
                parts.append(column.slice(first - piece.start, stop - first).collect().to_series())
        return pl.concat(parts)

    def read(name: str, rows: slice) -> pl.Series:
        cells = read_cells(name, rows)
        return cells.fill_null("") if types[name] == pl.String else as_numbers(cells, types[name])

    contents = table_contents(types, height, read)
    for name, survey in surveys.items():
        may_round = survey.has_long_numbers and survey.dtype.is_float()
        digits = partial(read_digits, read_cells, name) if may_round else None
        contents.variables[name] = replace(contents.variables[name], doubt=survey.doubt(), read_digits=digits)
    if any(written_names) and not written_names[0]:  # as pandas and R write the labels of rows
        contents.variables[names[0]] = replace(contents.variables[names[0]], is_index=True)
    return contents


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
    if _are_numbers(names):
        file.seek(start + len(raw) - len(raw.removeprefix(codecs.BOM_UTF8)))
        commented = [cell.strip() for cell in comment.split(header.separator)]
        names = commented if len(commented) == len(names) else [""] * len(names)
    elif len(names) == 1 and _are_numbers(names[0].split()):
        raise EvidenceError("its values are separated by spaces; write commas or tabs between them")
    return names, header.separator


def _are_numbers(cells: list[str]) -> bool:
    return not as_numbers(pl.Series(cells, dtype=pl.String), pl.Float64()).has_nulls()


def _column_names(written: list[str]) -> list[str]:
    names = [name or f"column{position}" for position, name in enumerate(written)]
    if repeated := [name for name, following in itertools.pairwise(sorted(names)) if name == following]:
        raise EvidenceError(f"several of its columns are called `{repeated[0]}`")
    return names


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


def _without_blank_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """polars would read each as a row of missing values."""
    for block in blocks:
        has_any = b"\n\n" in block or b"\n\r\n" in block or block.startswith((b"\n", b"\r\n"))
        yield _BLANK_LINE.sub(rb"\1", block) if has_any else block


def _without_last_blank_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Blank lines at a block's end are held back until a row follows them."""
    held = 0
    for block in blocks:
        if rows := block.rstrip(b"\r\n"):
            yield b"\n" * held + rows + b"\n"
            held = block.count(b"\n", len(rows)) - 1
        else:
            held += block.count(b"\n")


def _parse(block: bytes, names: list[str], separator: str) -> pl.DataFrame:
    """Every cell as text. One spare column catches a row that is too long, and allows a separator at a line's end."""
    keys = [str(position) for position in range(len(names) + 1)]
    header = separator.join(keys).encode() + b"\n"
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
