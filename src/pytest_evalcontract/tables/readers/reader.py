"""What one table format consists of."""

import mmap
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import read_text
from pytest_evalcontract.tables.tables import Table

LINE_BYTES = 2**26
PIECE_BYTES = 2**20


@dataclass(frozen=True)
class TableFile:
    path: Path
    name: str  # what messages call it
    expected: Collection[str] = ()  # column names by which the header is told from any title above it
    own_format: "OwnFormat | None" = None

    def text(self) -> str:
        """The content, with every kind of line end as a line feed."""
        text = read_text(self.path, self.name)
        if "\0" in text:
            raise EvidenceError(f"{self.name}: this is not UTF-8 text (it holds NUL bytes); save the file as UTF-8")
        if not text or text.isspace():
            raise EvidenceError(f"{self.name} is empty")
        if text.startswith("```"):
            raise EvidenceError(f"{self.name}:1: this is a Markdown code fence; remove the ``` lines")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def refuse_long_lines(self) -> None:
        """Looks only for the last line end within reach, so that a file without any never fills the memory."""
        if self.path.stat().st_size <= LINE_BYTES:
            return
        with self.path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = 0
            while (reach := start + LINE_BYTES + 1) <= len(content):
                if not (after := content.rfind(b"\n", start, reach) + 1 or content.rfind(b"\r", start, reach) + 1):
                    before = (content[at : min(at + PIECE_BYTES, start)] for at in range(0, start, PIECE_BYTES))
                    line = 1 + sum(piece.count(b"\n") for piece in before)
                    raise EvidenceError(f"{self.name}:{line}: this line is over the limit of {LINE_BYTES:,} bytes")
                start = after


OwnFormat = Callable[[TableFile], Table | None]  # a task's reader, which gives None for a file in a common format


@dataclass(frozen=True)
class Writer:
    """How a command's input is written."""

    suffix: str
    write: Callable[[pl.DataFrame, Path], object]
    holds_objects: bool = False  # whether a cell can be a JSON object, or must be its text


@dataclass(frozen=True)
class Reader:
    suffixes: tuple[str, ...]  # the first is the usual one
    read: Callable[[TableFile], Table]
    # Tells the format from a file's first lines, since a command may write any format to the name that it is given.
    recognises: Callable[[list[bytes]], bool] = lambda lines: False
    writer: Writer | None = None  # without one, a command is given CSV
    # With these suffixes a file that is no table is damaged. With the others, it may be any document.
    tables_only: tuple[str, ...] = ()
    omits_empty_columns: bool = False  # whether a shard may lack a column in which it has no value
