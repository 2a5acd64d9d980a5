"""Lists and records that a column holds as text: printed into a cell, or mixed with other values in JSON."""

import ast
import io
import json
import tokenize
import warnings
from contextlib import suppress
from typing import Any

import polars as pl

from .tables import Table

_NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, tokenize.TokenError)


def python_values(table: Table, column: pl.Series) -> list[Any]:
    """Each cell as a Python value. Only a delimited file is taken to hold Python's spelling, as pandas prints it."""
    values = column.to_list()
    if column.dtype != pl.String:
        return values
    return [read_back(cell, may_be_python=table.separator is not None) if cell else cell for cell in values]


def as_text(value: Any) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=_for_json)


def _for_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def read_back(cell: str, *, may_be_python: bool) -> Any:
    """The list or record that the cell spells, or else the cell as it is."""
    text = cell.strip()
    if (text[:1], text[-1:]) not in (("[", "]"), ("{", "}")):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if may_be_python:
        with suppress(*_NOT_A_LITERAL), warnings.catch_warnings(action="ignore"):
            if isinstance(value := ast.literal_eval(_with_commas(text)), list | dict):
                return value
    return cell


def _with_commas(text: str) -> str:
    """NumPy prints `['a' 'b']`, which Python would read as the one string `ab`."""
    parts, follows_item = [], False
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if not token.string.strip():
            continue
        is_item = token.type in (tokenize.STRING, tokenize.NUMBER)
        is_sign = token.string == "-"
        parts.append(f",{token.string}" if follows_item and (is_item or is_sign) else token.string)
        follows_item = is_item
    return " ".join(parts)
