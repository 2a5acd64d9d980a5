"""JSON, and JSON Lines."""

import json
import re
from pathlib import Path

import polars as pl

from pytest_evalcontract.host.errors import ANY_COLUMN, EvidenceError, quoted, unpublished
from pytest_evalcontract.tables.frames import frame_of
from pytest_evalcontract.tables.tables import KEY, VALUE, Table
from pytest_evalcontract.text.strict_json import JsonLines, parse_json

from .fast.blocks import try_fast
from .fast.json_lines import read_fast
from .pandas_layouts import read_layout
from .reader import Reader, TableFile, Writer

_PANDAS_LAYOUT = re.compile(rb'\{"(columns":\[|schema":\{"fields"|[^"]*":\{"\d+":)')


def _invalid(error: json.JSONDecodeError, name: str, first_line: int) -> EvidenceError:
    near = " ".join(error.doc[max(error.pos - 20, 0) : error.pos + 20].split())
    shown = unpublished(quoted(f"`{near}`", ANY_COLUMN))
    return EvidenceError(f"{name}:{first_line + error.lineno - 1}: invalid JSON: {error.msg}, near {shown}")


def _read_lines(file: TableFile) -> Table:
    if fast := try_fast(file, read_fast):
        return fast
    text = file.text()
    if re.match(r"\s*(\[\s*\{|\{\n)", text):
        raise EvidenceError(f"{file.name}:1: this is one JSON document, not one value a line; name the file .json")
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    records = []
    for number, line in lines.items():
        try:
            records.append(parse_json(line))
        except json.JSONDecodeError as error:
            raise _invalid(error, file.name, number) from None
    return Table.of(file.name, frame_of(records).lazy(), pl.Series(list(lines), dtype=pl.Int64))


def _read_document(file: TableFile) -> Table:
    name = file.name
    try:
        content = parse_json(file.text())
    except JsonLines:
        return _read_lines(file)  # Spark and Hugging Face's datasets give it this extension
    except json.JSONDecodeError as error:
        raise _invalid(error, name, 1) from None
    if isinstance(content, list):
        return Table.of(name, frame_of(content).lazy())
    if not isinstance(content, dict):
        raise EvidenceError(f"{name}: expected a JSON object of id to value, or a list of records")
    if table := read_layout(name, content, file.expected):
        return table
    keys = pl.Series(KEY, list(content), dtype=pl.String)
    return Table.of(name, frame_of(list(content.values())).with_columns(keys).lazy())


def _write_lines(frame: pl.DataFrame, path: Path) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in frame.to_dicts()))


def _starts_as_json(lines: list[bytes]) -> bool:
    return lines[0].startswith((b"{", b"["))


def _has_a_value_a_line(lines: list[bytes]) -> bool:
    if len(lines) == 1:
        is_record = lines[0].startswith(b"{") and f'"{VALUE}"'.encode() in lines[0]
        return is_record and not _PANDAS_LAYOUT.match(lines[0])
    return _starts_as_json(lines) and lines[0].endswith((b"}", b"]"))


_WRITER = Writer(".jsonl", _write_lines, holds_objects=True)
LINES_READER = Reader(
    (".jsonl", ".ndjson"), _read_lines, recognises=_has_a_value_a_line, writer=_WRITER, omits_empty_columns=True
)
READER = Reader((".json",), _read_document, recognises=_starts_as_json, writer=_WRITER, omits_empty_columns=True)
