"""The table formats. To add one, write a module with a `Reader`, and list it in `READERS`."""

import codecs
from collections.abc import Collection
from pathlib import Path

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.tables import Table, reporting_damage

from . import compressed, delimited, excel, feather, json_files, numpy_files, parquet, shards
from .reader import OwnFormat, Reader, TableFile, Writer

READERS = (
    delimited.READER,
    json_files.LINES_READER,
    json_files.READER,
    parquet.READER,
    numpy_files.ARRAY_READER,
    feather.READER,
    numpy_files.ARCHIVE_READER,
    excel.READER,
)
_HEAD_BYTES = 2**20


def read_table(path: Path, name: str, expected: Collection[str] = (), own_format: OwnFormat | None = None) -> Table:
    """`expected`: column names by which the header is told from any title above it."""
    file = TableFile(path, name, expected, own_format)
    with reporting_damage(name):
        if path.is_dir():
            return _read_folder(file)
        if path.suffix.lower() == compressed.SUFFIX:
            return compressed.read_compressed(file, _read_unpacked)
        return _read_file(file, path)


def _read_unpacked(file: TableFile) -> Table:
    """A name such as `output.gz` does not say what it holds."""
    named = file.path if file.path.suffix else file.path.with_suffix(suffix_by_content(file.path))
    return _read_file(file, named)


def _read_file(file: TableFile, named: Path) -> Table:
    return (file.own_format and file.own_format(file)) or _need_reader(named, file.name).read(file)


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


def must_be_a_table(path: Path) -> bool:
    return any(compressed.without_suffix(path).suffix.lower() in reader.tables_only for reader in READERS)


def suffix_by_content(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
    if head.startswith(compressed.MAGIC):
        return compressed.SUFFIX
    lines = [line.strip() for line in head.split(b"\n") if line.strip()]
    if not lines:
        raise EvidenceError("it left its output file empty")
    return next((reader for reader in READERS if reader.recognises(lines)), delimited.READER).suffixes[0]


def _reader_of(path: Path) -> Reader | None:
    suffix = compressed.without_suffix(path).suffix.lower()
    return next((reader for reader in READERS if suffix in reader.suffixes), None)


def _need_reader(path: Path, name: str) -> Reader:
    if (reader := _reader_of(path)) is None:
        *usual, last = (".csv", ".tsv", *(reader.suffixes[0] for reader in READERS[1:]))
        raise EvidenceError(
            f"{name}: unknown format; save it as {', '.join(usual)} or {last}, or name its task in `data.task`"
        )
    return reader
