"""promptfoo's tests, as a table: a list of them, or a configuration that holds them under `tests`."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from pytest_evalcontract.contract.errors import Location
from pytest_evalcontract.contract.yaml.document import Map, Seq, Spelled, as_tree, plain_values
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.printed_values import python_values
from pytest_evalcontract.tables.readers import json_files, yaml_files
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.text.wording import is_near, join_names

from .answers import spelling_of

ASSERT = "assert"
_KEYS = ("id", "description", "vars", "metadata", ASSERT)
_KEEP_LISTS = {"disableVarExpansion": True}
_MOST_COMBINATIONS = 10_000


def read_tests(file: TableFile) -> Table | None:
    """A file in which no record has `vars` is an ordinary table."""
    suffix = file.path.suffix.lower()
    if suffix in yaml_files.READER.suffixes:
        return _of_yaml(yaml_files.read_tree(file), file)
    for reader in (json_files.READER, json_files.LINES_READER):
        if suffix in reader.suffixes:
            table = reader.read(file)
            return _flattened(_records_of(table, file), None, file.name) if "vars" in table.columns else table
    return None


def _of_yaml(tree: Any, file: TableFile) -> Table:
    _refuse_lost_spellings(tree, file.name)
    if isinstance(tree, Map) and "tests" in tree:
        for key in tree:
            if key != "defaultTest" and is_near(key, "defaultTest"):
                raise _refusal(file.name, tree.places[key], f"unknown key `{key}`; did you mean `defaultTest`?")
        for key in ("scenarios", "extensions"):
            if key in tree:
                raise _refusal(file.name, tree.places[key], f"promptfoo's `{key}` would change the tests; remove it")
        if not isinstance(tree["tests"], Seq):
            raise _refusal(file.name, tree.places["tests"], "name the file that holds the tests in `data.path`")
        return _flattened(yaml_files.records_in(tree["tests"], file.name), tree, file.name)
    records = yaml_files.records_in(tree, file.name)
    if any("vars" in record for record in records):
        return _flattened(records, None, file.name)
    return yaml_files.table_of_maps(file.name, records)


def _refuse_lost_spellings(node: Any, name: str) -> None:
    """Without quotes, YAML reads the value 1.10 as 1.1, and 1,000 as 1 and a key `000`."""
    if isinstance(node, Map) and isinstance(node.get("type"), str) and "value" in node:
        values = node["value"] if isinstance(node["value"], Seq) and "equals" not in node["type"] else [node["value"]]
        numbers = [own for own in values if isinstance(own, Spelled) and isinstance(own.value, float)]
        is_split = any(own is None for key, own in node.items() if key != "value")
        if is_split or any(spelling_of(own.value) != own.text for own in numbers):
            raise _refusal(name, node.places["value"], "YAML does not keep this `value` as it is written; quote it")
    elif isinstance(node, Map | Seq):
        for inner in node.values() if isinstance(node, Map) else node:
            _refuse_lost_spellings(inner, name)


def _records_of(table: Table, file: TableFile) -> list[Map]:
    """A document of JSON has no lines for its records, so their numbers stand for those."""
    columns = {column.name: python_values(table, column) for column in table.read(list(table.columns))}
    lines = range(1, table.height() + 1) if table.lines is None else table.lines
    return [
        as_tree(
            {key: cells[row] for key, cells in columns.items() if cells[row] is not None}, Location(file.path, line)
        )
        for row, line in enumerate(lines)
    ]


def _flattened(tests: list[Map], configuration: Map | None, name: str) -> Table:
    default = Map(tests[0].at) if configuration is None else _record(configuration, "defaultTest", name)
    for test in (default, *tests):
        for key in test:
            if key not in _KEYS and (key != "options" or plain_values(test[key]) not in ({}, _KEEP_LISTS)):
                problem = f"a test takes {join_names(_KEYS)}; promptfoo's `{key[:80]}` is not supported"
                raise _refusal(name, test.places[key], problem)
    return yaml_files.table_of_maps(name, [row for test in tests for row in _rows_of(test, default, name)])


def _rows_of(test: Map, default: Map, name: str) -> Iterator[Map]:
    """Its `vars` and `metadata` become columns. A list of texts in `vars` gives a row for each."""
    row = Map(test.at)
    row.update({key: test[key] for key in ("id", "description") if key in test})
    variables, metadata = (_record(default, key, name) | _record(test, key, name) for key in ("vars", "metadata"))
    for key, value in (*variables.items(), *metadata.items()):
        if key in row or key == ASSERT:
            raise _refusal(name, test.at, f"`{key}` would name two columns; rename one")
        row[key] = value
    row[ASSERT] = _expectations(default, test, name)
    keeps_lists = bool(default.get("options") or test.get("options"))
    choices = {key: value if _is_texts(value) and not keeps_lists else [value] for key, value in variables.items()}
    if any(isinstance(value, str) and value.startswith("file://") for values in choices.values() for value in values):
        raise _refusal(name, test.at, "a variable is not read from a `file://`; write its text, or the path alone")
    if math.prod(map(len, choices.values())) > _MOST_COMBINATIONS:
        raise _refusal(name, test.at, f"its lists in `vars` are over the limit of {_MOST_COMBINATIONS:,} combinations")
    for chosen in product(*choices.values()):
        own = row.clone()
        own.update(zip(choices, chosen, strict=True))
        yield own


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], str)


def _expectations(default: Map, test: Map, name: str) -> Seq:
    joined = Seq()
    for part in (default, test):
        if not isinstance(own := part.get(ASSERT) or Seq(), Seq):
            raise _refusal(name, part.places[ASSERT], f"`{ASSERT}` must be a list")
        for expectation, at in zip(own, own.places, strict=True):
            joined.put(expectation, at)
    return joined


def _record(parent: Map, key: str, name: str) -> Map:
    if not isinstance(record := parent.get(key) or Map(parent.at), Map):
        raise _refusal(name, parent.places[key], f"`{key}` must be a record that is written here")
    return record


def _refusal(name: str, at: Location, problem: str) -> EvidenceError:
    return EvidenceError(f"{name}:{at.line}: {problem}")
