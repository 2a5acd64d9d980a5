"""CSV and Parquet, through the readers of data. Each column is a variable along the dimension `rows`."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import infer_type
from pytest_evalcontract.tables.readers import delimited, parquet
from pytest_evalcontract.tables.readers.headers import HEADER_WITHIN, find_header
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.tables import Table, is_index_name
from pytest_evalcontract.verdict.distances import Array

from .contents import TEXT_BYTES, Box, Contents, Variable

ROWS = "rows"
_MISSING = "NA"
_FIRST_ROUNDED = 2**53
_DIGITS = r"^[-+]?[0-9]+(\.[0-9]*)?$"
# How C, Fortran and their runtimes spell numbers. An exponent needs a point or a sign: `1d5` may be an id.
_UNUSUAL = {
    r"(?i)^[-+]?([qs]?nan[qs]?(\(\w*\))?|1\.#(ind|qnan|snan)0*(e\+0+)?)$": "nan",
    r"(?i)^([-+]?)(∞|infinity|1\.#inf0*(e\+0+)?)$": "${1}inf",
    r"(?i)^([-+]?(?:\d+\.\d*|\.\d+))[dq]([-+]?\d+)$": "${1}e${2}",
    r"(?i)^([-+]?\d+)[dq]([-+]\d+)$": "${1}e${2}",
    r"^([-+]?\d?\.\d+)([-+]\d{3})$": "${1}e${2}",  # Fortran drops the letter before three digits
}


def read_parquet(path: Path) -> Contents:
    table = parquet.read_parquet(TableFile(path, path.name))

    def read(name: str, box: Box) -> Array:
        table.refuse_large([name])
        column = table.frame.select(pl.selectors.by_name(name))
        return _as_array(column.slice(box[0].start, box[0].stop - box[0].start).collect().to_series())

    contents, height = Contents(), table.height()
    contents.add_dimension(ROWS, height)
    for name, dtype in table.frame.collect_schema().items():
        contents.add(name, _variable(dtype, height, partial(read, name), is_index=is_index_name(name)))
    return contents


def read_csv(path: Path) -> Contents:
    with tempfile.TemporaryDirectory(prefix="evalcontract-") as folder:
        copy, written = _plain_copy(TableFile(path, path.name), Path(folder))
        table = delimited.READER.read(copy)
        frame = table.read(table.frame.collect_schema().names())
    names = [name or f"column{position}" for position, name in enumerate(written)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise EvidenceError(f"several of its columns are called `{repeated[0]}`")
    contents = Contents()
    contents.add_dimension(ROWS, frame.height)
    for name, cells in zip(names, frame, strict=True):
        is_index = is_index_name(name) or (name == names[0] and any(written) and not written[0])
        contents.add(name, replace(_csv_column(table, cells), is_index=is_index))
    return contents


def _plain_copy(file: TableFile, folder: Path) -> tuple[TableFile, list[str]]:
    """The file as the reader of data must get it, and its columns' names.

    That reader knows a header by the names that it expects. It also skips an empty row, which is how pandas writes a
    row of NaN.
    """
    lines = file.text().rstrip("\n").split("\n", HEADER_WITHIN)
    names, separator, start = _find_columns(lines[:HEADER_WITHIN])
    header = [name or f"column{position}" for position, name in enumerate(names)]
    rows = "\n".join(["", *lines[start:], ""])
    del lines
    mark = re.escape(separator)
    empty_row = rf"\n(?= *{mark}[ {mark}]*\n)" if len(names) > 1 else r"\n(?= *\n)"
    if re.search(empty_row, rows):
        rows = re.sub(rf'("[^"]*")|{empty_row}', lambda found: found[1] or f"\n{_MISSING}", rows)
    with (path := folder / "table.csv").open("w", encoding="utf-8") as copy:
        copy.write("\n" * (start - 1) + separator.join('"{}"'.format(name.replace('"', '""')) for name in header))
        copy.write(rows)
    return TableFile(path, file.name if start else f"{file.name} (with a header added)", header), names


def _find_columns(lines: list[str]) -> tuple[list[str], str, int]:
    """The columns' names, the separator, and the index of the line after the header.

    The header is the first line that is as wide as the first row with a number, so titles may stand above it.
    `numpy.savetxt` writes it as a comment, or not at all.
    """
    split = {at: found for at, line in enumerate(lines) if line[:1] != "#" and (found := find_header([line], ()))}
    if not split:
        raise EvidenceError("it holds no table")
    cells = {at: list(found.names.values()) for at, found in split.items()}
    first = min(split)
    if _are_numbers(cells[first]).all():
        separator = split[first].separator
        comment = next((line for line in reversed(lines[:first]) if line[:1] == "#"), "")
        names = [cell.strip() for cell in comment.lstrip("# ").split(separator)]
        return names if len(names) == len(cells[first]) else [""] * len(cells[first]), separator, first
    if len(cells[first]) == 1 and _are_numbers(cells[first][0].split()).all():
        raise EvidenceError("its values are separated by spaces; write commas or tabs between them")
    row = next((at for at in split if _are_numbers(re.split(r"[,\t;|]", lines[at])).any()), first)
    fitting = (at for at in split if at < row and 1 < len(cells[at]) == lines[row].count(split[at].separator) + 1)
    header = next(fitting, first)
    return cells[header], split[header].separator, header + 1


def _are_numbers(cells: list[str]) -> pl.Series:
    return _respelled(pl.Series(cells, dtype=pl.String).str.strip_chars()).cast(pl.Float64, strict=False).is_not_null()


def _respelled(text: pl.Series) -> pl.Series:
    if text.filter(text.cast(pl.Float64, strict=False).is_null()).str.contains("|".join(_UNUSUAL)).any():
        for pattern, usual in _UNUSUAL.items():
            text = text.str.replace(pattern, usual)
    return text


def _csv_column(table: Table, cells: pl.Series) -> Variable:
    """It has the first type that holds all of its cells, or else it is text."""
    text = _respelled(cells.str.strip_chars().replace(["", _MISSING], None))
    for dtype in pl.Int64, pl.UInt64, pl.Float64:
        if (numbers := text.cast(dtype, strict=False)).null_count() == text.null_count():
            is_rounded = dtype == pl.Float64 and (numbers.abs() >= _FIRST_ROUNDED).any()
            return _held(text, _exact_numbers) if is_rounded else _held(numbers, _as_array)
    column = _held(cells.fill_null(""), _as_array)
    try:
        if text.str.contains(",", literal=True).any() and (with_commas := infer_type(table, text)).dtype.is_numeric():
            return _held(with_commas, _as_array)
    except EvidenceError as error:
        return replace(column, refusal=str(error))
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if 2 * numbers.count() < text.count():
        return column
    strays = text.filter(numbers.is_null()).append(text.filter(text.str.contains(",", literal=True))).drop_nulls()
    return replace(column, stray_text=strays[0][:40], hides_non_finite=not numbers.is_finite().all())


def _held(column: pl.Series, convert: Callable[[pl.Series], Array]) -> Variable:
    return _variable(column.dtype, len(column), lambda box: convert(column[box[0]]))


def _variable(dtype: pl.DataType, height: int, read: Callable[[Box], Array], *, is_index: bool = False) -> Variable:
    itemsize = 8 if dtype.is_numeric() or dtype.is_temporal() else TEXT_BYTES
    return Variable((height,), itemsize, read, axes=(ROWS,), is_index=is_index)


def _as_array(column: pl.Series) -> Array:
    """The values in their own type, with nulls masked. polars would turn integers with a null into floats."""
    dtype, missing = column.dtype, column.is_null().to_numpy()
    if dtype.is_nested() or dtype == pl.Object:
        raise EvidenceError(f"its type, {dtype}, is not that of plain values; leave it out with `ignore`")
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        return column.to_numpy()  # a null is NaT
    if dtype.is_decimal() or dtype in (pl.Int128, pl.UInt128):
        return _exact_numbers(column.cast(pl.String))
    if dtype == pl.Null:
        column = column.cast(pl.Float64)
    elif not dtype.is_numeric() and dtype not in (pl.Boolean, pl.Binary):
        column = column.cast(pl.String)
    if not missing.any():
        return column.to_numpy()
    return np.ma.masked_array(column.fill_null(strategy="zero").to_numpy(), missing)


def _exact_numbers(text: pl.Series) -> Array:
    """Doubles, and decimals for the numbers that are written out in digits and so large that a double skips some."""
    numbers = text.cast(pl.Float64)
    values = _as_array(numbers)
    if len(long := ((numbers.abs() >= _FIRST_ROUNDED) & numbers.is_finite() & text.str.contains(_DIGITS)).arg_true()):
        values = values.astype(object)
        values[long.to_numpy()] = [Decimal(digits) for digits in text.gather(long)]
    return values
