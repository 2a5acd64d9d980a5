"""Tables in every format that we read, behind one shape."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.strict_json import parse_json
from pytest_evalcontract.text.wording import suggest_name

KEY = "\0key"  # the column that holds the keys of a JSON object
VALUE = "prediction"
PROBABILITY = "proba_"
_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"
_BOOKKEEPING = ("spare", "line")  # columns that the reader of delimited files adds
_HEADER_WITHIN = 50
_INDEX_COLUMN = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_READ_ERRORS = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    ValueError,
    OverflowError,
    OSError,
    EOFError,
    csv.Error,
)


def fold_case(name: str) -> str:
    """Without the differences of letter case, width and accent encoding."""
    return unicodedata.normalize("NFKC", name).casefold()


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.LazyFrame
    columns: Mapping[str, str]  # the frame's name for each column, to its name in the file
    lines: pl.Series | None = None
    separator: str | None = None  # of a delimited file, in which every value is text

    @property
    def index(self) -> str | None:
        """The frame's name for a pandas index, which is not among the columns."""
        first = (key for key in self.frame.collect_schema() if key not in self.columns and key not in _BOOKKEEPING)
        return next(first, None)

    def find(self, name: str) -> str | None:
        exact = [key for key, own in self.columns.items() if own == name]
        found = exact or [key for key, own in self.columns.items() if fold_case(own) == fold_case(name)]
        if len(found) > 1:
            raise EvidenceError(f"{self.name}: {len(found)} columns are called `{name}`; keep one")
        return next(iter(found), None)

    def need(self, name: str) -> str:
        if (key := self.find(name)) is None:
            raise EvidenceError(f"{self.name}: there is no column `{name}`{suggest_name(name, self.columns.values())}")
        return key

    def read(self, keys: Sequence[str]) -> pl.DataFrame:
        with _unreadable(self.name):
            return self.frame.select(pl.selectors.by_name(*dict.fromkeys(keys))).collect()

    def height(self) -> int:
        with _unreadable(self.name):
            return int(self.frame.select(pl.len()).collect().item())

    def at(self, row: int) -> str:
        return f"{self.name}, row {row + 1:,}" if self.lines is None else f"{self.name}:{self.lines[int(row)]}"


def read_table(path: Path, name: str, expected: Collection[str] = ()) -> Table:
    """`expected`: column names by which the header is told from any title above it."""
    with _unreadable(name):
        match path.suffix.lower():
            case ".parquet" | ".pq":
                return _table(name, pl.scan_parquet(path, glob=False, hive_partitioning=False))
            case ".npy":
                with path.open("rb") as file:
                    return _table(name, pl.LazyFrame([series_of(VALUE, np.lib.format.read_array(file))]))
            case ".json":
                return _json(name, _parsed(_text(path, name), name, 1), expected)
            case ".jsonl" | ".ndjson":
                return _json_lines(name, _text(path, name))
            case ".csv" | ".tsv" | ".txt" | ".tab":
                return _delimited(_text(path, name), name, expected)
    raise EvidenceError(f"{name}: unknown format; save it as .csv, .tsv, .jsonl, .json, .parquet or .npy")


def series_of(name: str, values: Any) -> pl.Series:
    """An array or a list as a column. Mixed values, and mappings, become their text."""
    if isinstance(values, np.ndarray) and values.dtype.kind not in "OS":
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.ndim not in (1, 2) or values.dtype.kind not in "biufU":
            raise ValueError(
                f"an array of shape {values.shape} and type {values.dtype} is not one value or row a sample"
            )
        return pl.Series(name, values.astype(values.dtype.newbyteorder("="), copy=False))
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    kinds = {type(value) for value in values} - {type(None)}
    if kinds <= {int, float}:
        return pl.Series(name, values, dtype=pl.Float64 if float in kinds else None)
    if kinds <= {list, tuple}:
        inner = {type(item) for value in values for item in value or ()}
        if inner <= {int, float, str, type(None)}:
            return pl.Series(name, values, dtype=pl.List(pl.Float64) if float in inner else None, strict=False)
    return pl.Series(name, values if kinds == {bool} else [_as_text(value) for value in values])


def frame_of(records: Sequence[Any]) -> pl.DataFrame:
    if not records or not all(isinstance(record, Mapping) for record in records):
        return series_of(VALUE, records).to_frame()
    keys = dict.fromkeys(key for record in records for key in record)
    if len(keys) > 2 * max(map(len, records)) + 100:
        raise ValueError("its records do not share their keys")
    return pl.DataFrame([series_of(str(key), [record.get(key) for record in records]) for key in keys])


def _as_text(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float) and math.isnan(value):
        return None  # how pandas writes a missing text
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


@contextmanager
def _unreadable(name: str) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        raise EvidenceError(f"{name} cannot be read: {str(error).strip().partition(chr(10))[0]}") from None


def _text(path: Path, name: str) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise EvidenceError(f"{name}:{line}: this is not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise EvidenceError(f"{name}: this is not UTF-8 text (it holds NUL bytes); save the file as UTF-8")
    if not text or text.isspace():
        raise EvidenceError(f"{name} is empty")
    if text.startswith("```"):
        raise EvidenceError(f"{name}:1: this is a Markdown code fence; remove the ``` lines")
    return text


def _table(name: str, frame: pl.LazyFrame, lines: pl.Series | None = None) -> Table:
    names = frame.collect_schema().names()
    return Table(name, frame, {key: key.strip() for key in names if not _INDEX_COLUMN.fullmatch(key.strip())}, lines)


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        hint = "; one value a line belongs in a .jsonl file" if error.msg == "Extra data" and error.lineno > 1 else ""
        near = error.doc[max(error.pos - 20, 0) : error.pos + 20]
        raise EvidenceError(
            f"{name}:{line + error.lineno - 1}: invalid JSON: {error.msg}, near `{' '.join(near.split())}`{hint}"
        ) from None


def _json_lines(name: str, text: str) -> Table:
    if re.match(r"\s*(\[\s*\{|\{\n)", text):
        raise EvidenceError(f"{name}:1: this is one JSON document, not one value a line; name the file .json")
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    records = [_parsed(line, name, number) for number, line in lines.items()]
    return _table(name, frame_of(records).lazy(), pl.Series(list(lines), dtype=pl.Int64))


def _json(name: str, content: Any, expected: Collection[str]) -> Table:
    if isinstance(content, list):
        return _table(name, frame_of(content).lazy())
    if not isinstance(content, dict):
        raise EvidenceError(f"{name}: expected a JSON object of id to value, or a list of records")
    if any(isinstance(content.get(column), list | dict) for column in expected):
        raise EvidenceError(f'{name} holds whole columns; save a list of records (in pandas, orient="records")')
    keys = pl.Series(KEY, list(content), dtype=pl.String)
    return _table(name, frame_of(list(content.values())).with_columns(keys).lazy())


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


def _delimited(text: str, name: str, expected: Collection[str]) -> Table:
    lines = text.split("\n", _HEADER_WITHIN)
    start, separator = _header(lines[:_HEADER_WITHIN], expected)
    if start < 0:
        raise EvidenceError(f"{name} is empty")
    names = {str(index): cell for index, cell in enumerate(_cells(lines[start].rstrip(separator + " "), separator))}
    # The spare column catches a row with more values than the header has names: all its values may be misplaced.
    schema = dict.fromkeys([*names, "spare"], pl.String)
    body = "\n".join([separator.join(schema), *lines[start + 1 :]])
    if ' "' in body or '" ' in body:
        body = re.sub(_quoted(separator), r"\1", body)  # spaces around a value would hide its quotes from the parser
    try:
        frame = pl.read_csv(body.encode(), separator=separator, schema=schema, truncate_ragged_lines=True)
    except pl.exceptions.ComputeError:
        _refuse_stray_quote(body, separator, name, start + 1)
        raise
    breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)).cum_sum().shift(fill_value=0)
    line = pl.int_range(pl.len()) + start + 2 + (breaks if '"' in body else 0)
    filled = pl.any_horizontal(pl.exclude("line").str.strip_chars().str.len_bytes() > 0)
    if len(names) == 1:
        filled |= pl.col("0").eq_missing("")  # pandas writes a lone missing value as "", which is no blank line
    frame = frame.with_columns(line=line).filter(filled)
    table = Table(
        name,
        frame.lazy(),
        {key: own for key, own in names.items() if not _INDEX_COLUMN.fullmatch(own)},
        frame["line"],
        separator,
    )
    if len(long := (frame["spare"].str.strip_chars().str.len_bytes() > 0).arg_true()):
        raise EvidenceError(
            f"{table.at(long[0])}: more values than the header on line {start + 1} has names; "
            f"quote a value that holds `{separator}`"
        )
    # Files that were joined end to end. The first name may have kept its byte-order mark.
    again = pl.all_horizontal(pl.col(key).is_in([names[key], "\ufeff" + names[key]]) for key in list(table.columns)[:2])
    if table.columns and len(headers := frame.select(again).to_series().arg_true()):
        raise EvidenceError(f"{table.at(headers[0])}: the header stands here again; remove this line")
    return table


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
