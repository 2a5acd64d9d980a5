"""The table formats. To add one, write a module with a `Reader`, and list it in `READERS`."""

import codecs
from collections.abc import Collection
from pathlib import Path

from pytest_evalcontract.evidence.data.tables import Table, reporting_damage
from pytest_evalcontract.host.errors import EvidenceError

from . import delimited, feather, json_files, npy, parquet
from .reader import Reader, TableFile, Writer

READERS = (
    delimited.READER,
    json_files.LINES_READER,
    json_files.READER,
    parquet.READER,
    npy.READER,
    feather.READER,
)
_HEAD_BYTES = 2**20


def read_table(path: Path, name: str, expected: Collection[str] = ()) -> Table:
    """`expected`: column names by which the header is told from any title above it."""
    reader = _reader_of(path)
    if reader is None:
        *usual, last = (".csv", ".tsv", *(reader.suffixes[0] for reader in READERS[1:]))
        raise EvidenceError(f"{name}: unknown format; save it as {', '.join(usual)} or {last}")
    with reporting_damage(name):
        return reader.read(TableFile(path, name, expected))


def writer_like(path: Path) -> Writer:
    """The writer of this file's format, or else of CSV."""
    reader = _reader_of(path)
    return reader.writer if reader and reader.writer else delimited.WRITER


def must_be_a_table(path: Path) -> bool:
    return any(path.suffix.lower() in reader.tables_only for reader in READERS)


def suffix_by_content(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
    lines = [line.strip() for line in head.split(b"\n") if line.strip()]
    if not lines:
        raise EvidenceError("it left its output file empty")
    return next((reader for reader in READERS if reader.recognises(lines)), delimited.READER).suffixes[0]


def _reader_of(path: Path) -> Reader | None:
    return next((reader for reader in READERS if path.suffix.lower() in reader.suffixes), None)
