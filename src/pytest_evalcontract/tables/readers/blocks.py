"""The fast path for large text files: prove block by block that one is regular, and parse only the columns asked for.

A file that cannot be proved regular goes to its format's careful reader, which gives the same table or names the fault.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.tables import Table, reporting_damage

from .reader import TableFile

LEAST_BYTES = 2**18  # a smaller file is read as quickly with care
BLOCK_BYTES = 2**23
_MOST_PASSES = 8


class Irregular(Exception):
    """The file may be valid, but the careful reader must decide."""


class Blocks:
    """Gives each block with line feeds as its line ends, and with one at its end."""

    def __init__(self, file: TableFile, start: int, quote: bytes | None = None) -> None:
        """`start`: the offset of the first row. `quote`: the mark within which a line end does not end a row."""
        self._file, self._start, self._quote = file, start, quote
        self._seen: list[tuple[int, int]] = []  # the size and checksum of each block

    def first_pass(self) -> Iterator[bytes]:
        with self._file.path.open("rb") as stream:
            stream.seek(self._start)
            while block := stream.read(BLOCK_BYTES):
                block += stream.readline()
                if self._quote and self._quote in block and block.count(self._quote) % 2:
                    block += _up_to_closing(self._quote, stream)
                if b"\0" in block:
                    raise Irregular
                if not block.isascii():
                    block.decode()
                self._seen.append((len(block), zlib.crc32(block)))
                yield _with_line_feeds(block)

    def again(self) -> Iterator[bytes]:
        """What was proved of the first pass holds only for the same bytes."""
        with self._file.path.open("rb") as stream:
            stream.seek(self._start)
            for size, checksum in self._seen:
                if zlib.crc32(block := stream.read(size)) != checksum:
                    raise EvidenceError(f"{self._file.name} changed while the run was reading it")
                yield _with_line_feeds(block)


def _up_to_closing(quote: bytes, lines: Iterator[bytes]) -> bytes:
    rest = bytearray()
    for line in lines:
        rest += line
        if line.count(quote) % 2:
            return bytes(rest)
    raise Irregular


def _with_line_feeds(block: bytes) -> bytes:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return block if block.endswith(b"\n") else block + b"\n"


@dataclass(frozen=True, kw_only=True)
class FastTable(Table):
    """Its `frame` has only the names. A column is parsed when it is first asked for."""

    parse: Callable[[Sequence[str]], pl.DataFrame]
    parsed: dict[str, pl.Series]
    passes: Iterator[int] = field(default_factory=count)

    def read(self, keys: Sequence[str]) -> pl.DataFrame:
        with reporting_damage(self.name):
            if any(key not in self.parsed for key in keys):
                # A caller that goes through the columns one by one would otherwise parse the file for each.
                wanted = dict.fromkeys(keys if next(self.passes) < _MOST_PASSES else self.frame.collect_schema())
                self.parsed.update(self.parse([key for key in wanted if key not in self.parsed]).to_dict())
            return pl.DataFrame({key: self.parsed[key] for key in keys})

    def height(self) -> int:
        assert self.lines is not None
        return len(self.lines)


def try_fast(file: TableFile, read: Callable[[TableFile], Table]) -> Table | None:
    file.refuse_long_lines()
    if file.path.stat().st_size < LEAST_BYTES:
        return None
    try:
        return read(file)
    except (Irregular, ValueError, pl.exceptions.PolarsError):
        return None
