"""JSON, and JSON Lines."""

import json
import re
from pathlib import Path
from typing import Any

import polars as pl

from pytest_evalcontract.evidence.data.frames import frame_of
from pytest_evalcontract.evidence.data.tables import KEY, VALUE, Table
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.strict_json import parse_json

from .reader import Reader, TableFile, Writer


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        hint = "; one value a line belongs in a .jsonl file" if error.msg == "Extra data" and error.lineno > 1 else ""
        near = error.doc[max(error.pos - 20, 0) : error.pos + 20]
        raise EvidenceError(
            f"{name}:{line + error.lineno - 1}: invalid JSON: {error.msg}, near `{' '.join(near.split())}`{hint}"
        ) from None


def _read_lines(file: TableFile) -> Table:
    text = file.text()
    if re.match(r"\s*(\[\s*\{|\{\n)", text):
        raise EvidenceError(f"{file.name}:1: this is one JSON document, not one value a line; name the file .json")
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    records = [_parsed(line, file.name, number) for number, line in lines.items()]
    return Table.of(file.name, frame_of(records).lazy(), pl.Series(list(lines), dtype=pl.Int64))


def _read_document(file: TableFile) -> Table:
    name, content = file.name, _parsed(file.text(), file.name, 1)
    if isinstance(content, list):
        return Table.of(name, frame_of(content).lazy())
    if not isinstance(content, dict):
        raise EvidenceError(f"{name}: expected a JSON object of id to value, or a list of records")
    if any(isinstance(content.get(column), list | dict) for column in file.expected):
        raise EvidenceError(f'{name} holds whole columns; save a list of records (in pandas, orient="records")')
    keys = pl.Series(KEY, list(content), dtype=pl.String)
    return Table.of(name, frame_of(list(content.values())).with_columns(keys).lazy())


def _write_lines(frame: pl.DataFrame, path: Path) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in frame.to_dicts()))


def _starts_as_json(lines: list[bytes]) -> bool:
    return lines[0].startswith((b"{", b"["))


def _has_a_value_a_line(lines: list[bytes]) -> bool:
    if len(lines) == 1:
        return lines[0].startswith(b"{") and f'"{VALUE}"'.encode() in lines[0]
    return _starts_as_json(lines) and lines[0].endswith((b"}", b"]"))


_WRITER = Writer(".jsonl", _write_lines, holds_objects=True)
LINES_READER = Reader((".jsonl", ".ndjson"), _read_lines, recognises=_has_a_value_a_line, writer=_WRITER)
READER = Reader((".json",), _read_document, recognises=_starts_as_json, writer=_WRITER)
