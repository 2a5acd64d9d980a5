"""Users' values as text for a message, a page or a spreadsheet."""

from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.tables import printed_values

_NAME_LENGTH = 80
_FORMULA = r"^(?:[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20])"  # some spreadsheets obey the full-width signs too
_NUMBER = r"^[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$"


def shorten(name: str) -> str:
    """On one line. A long name loses its middle, since names often differ only at the end."""
    name = name.replace("\n", "\\n")
    half = _NAME_LENGTH // 2
    return name if len(name) <= _NAME_LENGTH else f"{name[:half]}...{name[-half:]}"


def format_value(value: Any) -> str:
    """Lists, sets and records are written as JSON."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | dict | set | frozenset):
        return printed_values.as_text(value)
    return "" if value is None else str(value)


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        return pl.Series(column.name, [format_value(value) for value in column.to_list()], pl.String)
    return column.cast(pl.String).fill_null("")


def as_csv(columns: list[pl.Series]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front, in the header too."""
    header = _defused(pl.Series([column.name for column in columns]))
    cells = {str(place): pl.concat([header.slice(place, 1), _defused(column)]) for place, column in enumerate(columns)}
    return pl.DataFrame(cells).write_csv(include_header=False, quote_style="always")


def _defused(texts: pl.Series) -> pl.Series:
    is_formula = texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)
    return ("'" + texts).zip_with(is_formula, texts) if is_formula.any() else texts
