"""JSON, and JSON Lines."""

import codecs
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from pytest_evalcontract.host.errors import ANY_COLUMN, EvidenceError, quoted, unpublished
from pytest_evalcontract.tables.frames import frame_of, series_of, share_keys
from pytest_evalcontract.tables.tables import KEY, VALUE, Table
from pytest_evalcontract.text.strict_json import JsonLines, parse_json

from .blocks import Blocks, FastTable, Irregular, try_fast
from .headers import count_expected
from .pandas_layouts import read_layout
from .reader import Reader, TableFile, Writer

_PANDAS_LAYOUT = re.compile(rb'\{"(columns":\[|schema":\{"fields"|[^"]*":\{"\d+":)')
_DEEPEST = 20
_HEX = "[0-9a-fA-F]"
_UNICODE = rf"u(?:[0-9a-cA-CefEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"
_SCALARS = {
    type(None): "null",
    bool: "true|false",
    int: "0|-?[1-9][0-9]{0,17}",
    float: r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[eE][-+]?[0-9]{1,2})",
    str: rf'"(?:[^"\\\x00-\x1f]|\\(?:["\\/bfnrt]|{_UNICODE}))*"',
}
_COMMA = " *, *"
_SAMPLED = 20
_MOST_LESSONS = 30
_LONGEST_PATTERN = 50_000


def _invalid(error: json.JSONDecodeError, name: str, first_line: int) -> EvidenceError:
    near = " ".join(error.doc[max(error.pos - 20, 0) : error.pos + 20].split())
    shown = unpublished(quoted(f"`{near}`", ANY_COLUMN))
    return EvidenceError(f"{name}:{first_line + error.lineno - 1}: invalid JSON: {error.msg}, near {shown}")


def _read_lines(file: TableFile) -> Table:
    if fast := try_fast(file, _read_regular):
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
    return table_of_records(file.name, records, pl.Series(list(lines), dtype=pl.Int64))


def _read_document(file: TableFile) -> Table:
    name = file.name
    try:
        content = parse_json(file.text())
    except JsonLines:
        return _read_lines(file)  # Spark and Hugging Face's datasets give it this extension
    except json.JSONDecodeError as error:
        raise _invalid(error, name, 1) from None
    if isinstance(content, list):
        return table_of_records(name, content)
    if not isinstance(content, dict):
        raise EvidenceError(f"{name}: expected a JSON object of id to value, or a list of records")
    if table := read_layout(name, content, file.expected):
        return table
    table, keys = table_of_records(name, list(content.values())), pl.Series(KEY, list(content), dtype=pl.String)
    return replace(Table.of(name, table.frame.with_columns(keys)), nested=table.nested)


def table_of_records(name: str, records: list[Any], lines: pl.Series | None = None) -> Table:
    frame = frame_of(records)
    # Only a column in which some text starts as JSON does is looked up in the records.
    texts = [column for column in frame if column.dtype == pl.String and _may_hold_json(column)]
    nested = (
        column.name
        for column in texts
        if any(isinstance(record, dict) and isinstance(record.get(column.name), list | dict) for record in records)
    )
    return replace(Table.of(name, frame.lazy(), lines), nested=frozenset(nested))


def _may_hold_json(texts: pl.Series) -> bool:
    return texts.alias("texts").str.contains(r"^[\[{]").any()  # polars takes a name such as `^a$` for a pattern


def _write_lines(frame: pl.DataFrame, path: Path) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in frame.to_dicts()))


def _starts_as_json(lines: list[bytes]) -> bool:
    return lines[0].startswith((b"{", b"["))


def _has_a_value_a_line(lines: list[bytes]) -> bool:
    if len(lines) == 1:
        is_record = lines[0].startswith(b"{") and f'"{VALUE}"'.encode() in lines[0]
        return is_record and not _PANDAS_LAYOUT.match(lines[0])
    return _starts_as_json(lines) and lines[0].endswith((b"}", b"]"))


@dataclass
class _Shape:
    """Its pattern matches only valid JSON, and its keys are literal, so a match has no repeated key.

    It leaves out what two parsers might read differently: NaN, `-0`, very long numbers and lone surrogates.
    """

    scalars: set[type] = field(default_factory=set)
    items: "_Shape | None" = None  # of its lists
    records: "dict[tuple[str, ...], list[_Shape]]" = field(default_factory=dict)  # for each order of keys

    def add(self, value: Any, depth: int = 0) -> None:
        if depth > _DEEPEST:
            raise Irregular
        if isinstance(value, dict):
            shapes = self.records.setdefault(tuple(value), [_Shape() for _ in value])
            for shape, item in zip(shapes, value.values(), strict=True):
                shape.add(item, depth + 1)
        elif isinstance(value, list):
            self.items = self.items or _Shape()
            for item in value:
                self.items.add(item, depth + 1)
        else:
            self.scalars.add(type(value))

    def pattern(self) -> str:
        choices = [pattern for kind, pattern in _SCALARS.items() if kind in self.scalars]
        if self.items is not None:
            item = self.items.pattern()
            choices.append(rf"\[ *(?:{item}(?:{_COMMA}{item})*)? *\]" if item else r"\[ *\]")
        for keys, shapes in self.records.items():
            pairs = (f"{_key_pattern(key)} *: *{shape.pattern()}" for key, shape in zip(keys, shapes, strict=True))
            choices.append(rf"\{{ *{_COMMA.join(pairs)} *\}}")
        return f"(?:{'|'.join(choices)})" if choices else ""

    def nested_keys(self) -> set[str]:
        pairs = (pair for keys, shapes in self.records.items() for pair in zip(keys, shapes, strict=True))
        return {key for key, shape in pairs if shape.records or shape.items is not None}

    def columns(self) -> dict[str, pl.DataType | None]:
        """The type of each key of its records, as `series_of` gives it. None where that takes more than parsing."""
        found: dict[str, list[_Shape]] = {}
        for keys, shapes in self.records.items():
            for key, shape in zip(keys, shapes, strict=True):
                found.setdefault(key, []).append(shape)
        return {key: _plain_type(shapes) for key, shapes in found.items()}


def _key_pattern(key: str) -> str:
    spellings = dict.fromkeys([json.dumps(key), json.dumps(key, ensure_ascii=False)])
    return f"(?:{'|'.join(map(pl.escape_regex, spellings))})"


def _plain_type(shapes: list[_Shape]) -> pl.DataType | None:
    kinds = frozenset(kind for shape in shapes for kind in shape.scalars) - {type(None)}
    items = [shape.items for shape in shapes if shape.items is not None]
    if any(shape.records for shape in shapes) or (items and kinds):
        return None
    if items:
        inner = _plain_type(items)
        return pl.List(inner) if inner in (pl.Int64(), pl.Float64(), pl.String()) and inner is not None else None
    if float in kinds and kinds <= {int, float}:
        return pl.Float64()
    types: dict[type, pl.DataType] = {int: pl.Int64(), str: pl.String(), bool: pl.Boolean()}
    return types[next(iter(kinds))] if len(kinds) == 1 else None


class _Prover:
    """Learns from the lines that it cannot match yet, in the file's order, so the columns come in that order too."""

    def __init__(self) -> None:
        self.shape = _Shape()
        self._pattern = ""
        self._lessons = 0

    def prove(self, lines: pl.Series) -> None:
        while len(lines := self._unmatched(lines)):
            for line in lines.head(_SAMPLED):
                if not isinstance(record := parse_json(line), dict):
                    raise Irregular
                self.shape.add(record)
            before, self._pattern = self._pattern, f"^ *{self.shape.pattern()} *$"
            self._lessons += 1
            if self._pattern == before or self._lessons > _MOST_LESSONS or len(self._pattern) > _LONGEST_PATTERN:
                raise Irregular

    def _unmatched(self, lines: pl.Series) -> pl.Series:
        if not self._pattern:
            return lines
        return lines.to_frame().lazy().filter(~pl.first().str.contains(self._pattern)).collect().to_series()


def _read_regular(file: TableFile) -> Table:
    """Lines are regular if each is a record of one of a few shapes, each of which was parsed with care once."""
    with file.path.open("rb") as stream:
        has_mark = stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
    blocks = Blocks(file, len(codecs.BOM_UTF8) if has_mark else 0)
    prover, numbers, first_line = _Prover(), [], 1
    for block in blocks.first_pass():
        lines = pl.Series([block]).cast(pl.String).str.split("\n")[0]
        is_filled = lines.str.len_bytes() > 0
        prover.prove(lines.filter(is_filled))
        numbers.append(is_filled.arg_true().cast(pl.Int64) + first_line)
        first_line += len(lines) - 1
    types = prover.shape.columns()
    if not types or not share_keys(len(types), max(map(len, prover.shape.records))):
        raise Irregular
    named = Table.of(file.name, pl.LazyFrame(schema={key: dtype or pl.Null() for key, dtype in types.items()}))
    parse = partial(_parse, blocks, types)
    # One pass serves all the columns that are sure to be asked for.
    parsed = parse([key for key, name in named.columns.items() if types[key] and count_expected([name], file.expected)])
    nested = frozenset(key for key in prover.shape.nested_keys() if types[key] is None)
    return FastTable(
        file.name, named.frame, named.columns, pl.concat(numbers), nested=nested, parse=parse, parsed=parsed.to_dict()
    )


def _parse(blocks: Blocks, types: Mapping[str, pl.DataType | None], keys: Sequence[str]) -> pl.DataFrame:
    """Polars parses the columns that have a plain type, and Python the others."""
    columns = {}
    if plain := {key: dtype for key in keys if (dtype := types[key]) is not None}:
        frames = (pl.read_ndjson(block, schema=plain) for block in blocks.again() if not block.isspace())
        columns = pl.concat(frames).to_dict()
    others: dict[str, list[Any]] = {key: [] for key in keys if key not in plain}
    for block in blocks.again() if others else ():
        for record in map(json.loads, filter(None, block.decode().split("\n"))):
            for key, values in others.items():
                values.append(record.get(key))
    return pl.DataFrame(columns | {key: series_of(key, values) for key, values in others.items()})


WRITER = Writer(".jsonl", _write_lines, holds_objects=True)
LINES_READER = Reader(
    (".jsonl", ".ndjson"), _read_lines, recognises=_has_a_value_a_line, writer=WRITER, omits_empty_columns=True
)
READER = Reader((".json",), _read_document, recognises=_starts_as_json, writer=WRITER, omits_empty_columns=True)
