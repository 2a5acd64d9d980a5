"""A YAML file that lists records."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from pytest_evalcontract.contract.errors import ContractError
from pytest_evalcontract.contract.yaml.document import Limits, Map, Seq, Spelled, parse_value
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.tables import Table

from .json_files import WRITER, table_of_records
from .reader import Reader, TableFile

LIMITS = Limits(file_bytes=2**24, values=2_000_000, text=2**26)
_CODE = re.compile(r"0\d+")  # such as a postcode, which a number would lose the start of


@dataclass(frozen=True)
class _YamlTable(Table):
    records: Sequence[Map] = ()

    def at_item(self, row: int, key: str, item: int) -> str:
        cell = self.records[row].get(key)
        return f"{self.name}:{cell.places[item].line}" if isinstance(cell, Seq) else self.at(row)


def read_tree(file: TableFile) -> Any:
    with file.path.open("rb") as stream:
        content = stream.read(LIMITS.file_bytes + 1)
    try:
        tree, faults = parse_value(content, file.path, LIMITS)
    except ContractError as error:
        tree, faults = None, error.faults
    if faults:
        raise EvidenceError(f"{file.name}:{faults[0].at.line}: {faults[0].message}")
    return tree


def records_in(tree: Any, name: str) -> list[Map]:
    if tree is None or tree == []:
        raise EvidenceError(f"{name} is empty")
    if not isinstance(tree, Seq):
        raise EvidenceError(f"{name}:1: a table in YAML is a list of records, each of which starts with `- `")
    for record, at in zip(tree, tree.places, strict=True):
        if not isinstance(record, Map):
            raise EvidenceError(f"{name}:{at.line}: each row must be a record of `key: value` lines")
    return tree


def table_of_maps(name: str, records: Sequence[Map]) -> Table:
    lines = pl.Series([record.at.line for record in records], dtype=pl.Int64)
    table = table_of_records(name, list(map(_plain, records)), lines)
    return _YamlTable(name, table.frame, table.columns, lines, nested=table.nested, records=records)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Spelled):
        return value.text if _CODE.fullmatch(value.text) else value.value
    return value


def _read(file: TableFile) -> Table:
    return table_of_maps(file.name, records_in(read_tree(file), file.name))


READER = Reader((".yaml", ".yml"), _read, writer=WRITER, omits_empty_columns=True)
