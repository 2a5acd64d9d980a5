"""JSON Lines are regular if every line is a record of one of a few shapes, each of which was parsed with care once.

A shape is a regular expression that matches only valid JSON. Its keys are literal, so a match has no repeated key. It
leaves out what two parsers might read differently: NaN, `-0`, very long numbers and lone surrogates.
"""

import codecs
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from pytest_evalcontract.tables.frames import series_of, share_keys
from pytest_evalcontract.tables.readers.headers import count_expected
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.text.strict_json import parse_json

from .blocks import Blocks, FastTable, Irregular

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


@dataclass
class Shape:
    scalars: set[type] = field(default_factory=set)
    items: "Shape | None" = None  # of its lists
    records: "dict[tuple[str, ...], list[Shape]]" = field(default_factory=dict)  # for each order of keys

    def add(self, value: Any, depth: int = 0) -> None:
        if depth > _DEEPEST:
            raise Irregular
        if isinstance(value, dict):
            shapes = self.records.setdefault(tuple(value), [Shape() for _ in value])
            for shape, item in zip(shapes, value.values(), strict=True):
                shape.add(item, depth + 1)
        elif isinstance(value, list):
            self.items = self.items or Shape()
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

    def columns(self) -> dict[str, pl.DataType | None]:
        """The type of each key of its records, as `series_of` gives it. None where that takes more than parsing."""
        found: dict[str, list[Shape]] = {}
        for keys, shapes in self.records.items():
            for key, shape in zip(keys, shapes, strict=True):
                found.setdefault(key, []).append(shape)
        return {key: _plain_type(shapes) for key, shapes in found.items()}


def _key_pattern(key: str) -> str:
    spellings = dict.fromkeys([json.dumps(key), json.dumps(key, ensure_ascii=False)])
    return f"(?:{'|'.join(map(pl.escape_regex, spellings))})"


def _plain_type(shapes: list[Shape]) -> pl.DataType | None:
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
        self.shape = Shape()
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


def read_fast(file: TableFile) -> Table:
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
    return FastTable(file.name, named.frame, named.columns, pl.concat(numbers), parse=parse, parsed=parsed.to_dict())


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
