"""The ways in which C, Fortran and their runtimes spell a number in a table of text."""

import polars as pl

_MISSING = ("", "NA")
# Each pattern, and the usual spelling of what it matches. An exponent needs a point or a sign: `1d5` may be an id.
_UNUSUAL = (
    (r"(?i)^[-+]?([qs]?nan[qs]?(\(\w*\))?|1\.#(ind|qnan|snan)0*(e\+0+)?)$", "nan"),
    (r"(?i)^([-+]?)(∞|1\.#inf0*(e\+0+)?)$", "${1}inf"),
    (r"(?i)^([-+]?(?:\d+\.\d*|\.\d+))[dq]([-+]?\d+)$", "${1}e${2}"),
    (r"(?i)^([-+]?\d+)[dq]([-+]\d+)$", "${1}e${2}"),
    (r"^([-+]?\d?\.\d+)([-+]\d{3})$", "${1}e${2}"),  # Fortran drops the letter before three digits
)
_ANY_UNUSUAL = "|".join(f"(?:{pattern})" for pattern, _ in _UNUSUAL)
_DECIMAL_COMMA = r"(?i)^\s*[-+]?\d+,\d+(e[-+]?\d+)?\s*$"


def as_numbers(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A cell that is no such number becomes null."""
    cells = cells.str.strip_chars()
    numbers = cells.cast(dtype, strict=False)
    if dtype.is_integer() or not cells.filter(numbers.is_null()).str.contains(_ANY_UNUSUAL).any():
        return numbers
    for pattern, usual in _UNUSUAL:
        cells = cells.str.replace(pattern, usual)
    return cells.cast(dtype, strict=False)


def is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().is_in(_MISSING).fill_null(value=True)


def has_decimal_comma(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_DECIMAL_COMMA)
