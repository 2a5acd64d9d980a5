"""The table formats. To add one, write a module with a `Reader`, and list it in `READERS`."""

import codecs
import gzip
import weakref
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.tables import Table, reporting_damage
from pytest_evalcontract.tables.unpacking import VALUE_BYTES, refuse_unpacked_size

from . import delimited, excel, feather, json_files, numpy_files, parquet, shards, yaml_files
from .reader import PIECE_BYTES, OwnFormat, Reader, TableFile, Writer

READERS = (
    delimited.READER,
    json_files.LINES_READER,
    json_files.READER,
    parquet.READER,
    numpy_files.ARRAY_READER,
    feather.READER,
    numpy_files.ARCHIVE_READER,
    excel.READER,
    yaml_files.READER,
)
_BY_SUFFIX = {suffix: reader for reader in READERS for suffix in reader.suffixes}
_GZIP, _GZIP_MAGIC = ".gz", b"\x1f\x8b"


def read_table(path: Path, name: str, expected: Collection[str] = (), own_format: OwnFormat | None = None) -> Table:
    """`expected`: column names by which the header is told from any title above it."""
    file = TableFile(path, name, expected, own_format)
    with reporting_damage(name):
        if path.is_dir():
            return _read_folder(file)
        return _read_compressed(file) if path.suffix.lower() == _GZIP else _read_file(file, _suffix_of(path))


def _read_file(file: TableFile, suffix: str) -> Table:
    if table := file.own_format and file.own_format(file):
        return table
    if suffix not in _BY_SUFFIX:
        *usual, last = (".csv", ".tsv", *(reader.suffixes[0] for reader in READERS[1:]))
        remedy = f"save it as {', '.join(usual)} or {last}, or name its task in `data.task`"
        raise EvidenceError(f"{file.name}: unknown format; {remedy}")
    return _BY_SUFFIX[suffix].read(file)


def _read_compressed(file: TableFile) -> Table:
    """It is unpacked to disk and not to memory. The copy lasts as long as the table, which may read from it later."""
    with ExitStack() as cleanup:
        unpacked, values = Path(cleanup.enter_context(TemporaryDirectory(prefix="evalcontract-")), file.path.stem), 0
        with unpacked.open("wb") as target, gzip.open(file.path) as source:
            while piece := source.read(PIECE_BYTES):
                values += piece.count(b"\n") + piece.count(b",")
                refuse_unpacked_size(file.name, max(source.tell(), VALUE_BYTES * values), file.path.stat().st_size)
                target.write(piece)
        # A name such as `output.gz` does not say what it holds.
        table = _read_file(replace(file, path=unpacked), _suffix_of(unpacked) or suffix_by_content(unpacked))
        weakref.finalize(table, cleanup.pop_all().close)
    return table


def _read_folder(folder: TableFile) -> Table:
    paths = [path.relative_to(folder.path) for path in shards.list_shards(folder.path, folder.name)]
    names = {path: f"{folder.name.rstrip('/')}/{path.as_posix()}" for path in paths}
    tables = {path: read_table(folder.path / path, names[path], folder.expected, folder.own_format) for path in paths}
    reader = _reader_of(paths[0])
    if other := next((path for path in paths if _reader_of(path) is not reader), None):
        raise EvidenceError(f"{names[other]} has another format than {names[paths[0]]}; keep only shards in the folder")
    return shards.join_shards(folder.name, tables, may_omit_columns=bool(reader and reader.omits_empty_columns))


def writer_like(path: Path) -> Writer:
    """The writer of this file's format or of this folder's shards, or else of CSV."""
    reader = _reader_of(shards.list_shards(path, path.name)[0] if path.is_dir() else path)
    return reader.writer if reader and reader.writer else delimited.WRITER


def is_table_format(path: Path) -> bool:
    return _reader_of(path) is not None


def must_be_a_table(path: Path) -> bool:
    return any(_suffix_of(path) in reader.tables_only for reader in READERS)


def suffix_by_content(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(PIECE_BYTES).removeprefix(codecs.BOM_UTF8)
    if head.startswith(_GZIP_MAGIC):
        return _GZIP
    lines = [line.strip() for line in head.split(b"\n") if line.strip()]
    if not lines:
        raise EvidenceError("it left its output file empty")
    return next((reader for reader in READERS if reader.recognises(lines)), delimited.READER).suffixes[0]


def _reader_of(path: Path) -> Reader | None:
    return _BY_SUFFIX.get(_suffix_of(path))


def _suffix_of(path: Path) -> str:
    """Of what the file holds, even if it is compressed."""
    return Path(path.name.lower().removesuffix(_GZIP)).suffix
