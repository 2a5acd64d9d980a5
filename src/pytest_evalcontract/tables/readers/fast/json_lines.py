"""JSON Lines are regular if every line is a record of one of a few shapes, each of which was parsed with care once."""

import codecs
import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from pytest_evalcontract.tables.frames import series_of, share_keys
from pytest_evalcontract.tables.readers.headers import count_expected
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.text.strict_json import parse_json

from .blocks import Blocks, FastTable, Irregular, ParsedColumns
from .json_shapes import Shape

_SAMPLED = 20
_MOST_LESSONS = 30
_LONGEST_PATTERN = 50_000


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
    parsed = ParsedColumns(lambda keys: _parse(blocks, {key: types[key] for key in keys}), list(types))
    # One pass serves all the columns that are sure to be asked for.
    parsed.select([key for key, name in named.columns.items() if types[key] and count_expected([name], file.expected)])
    return FastTable(file.name, named.frame, named.columns, pl.concat(numbers), parsed=parsed)


def _parse(blocks: Blocks, types: Mapping[str, pl.DataType | None]) -> pl.DataFrame:
    plain = {key: dtype for key, dtype in types.items() if dtype is not None}
    columns = {}
    if plain:
        columns = pl.concat(
            pl.read_ndjson(block, schema=plain) for block in blocks.again() if not block.isspace()
        ).to_dict()
    if others := [key for key in types if key not in plain]:
        columns |= _parse_in_python(blocks, others)
    return pl.DataFrame(columns)


def _parse_in_python(blocks: Blocks, keys: Sequence[str]) -> dict[str, pl.Series]:
    values: dict[str, list[Any]] = {key: [] for key in keys}
    for block in blocks.again():
        for record in map(json.loads, filter(None, block.decode().split("\n"))):
            for key, column in values.items():
                column.append(record.get(key))
    return {key: series_of(key, column) for key, column in values.items()}
