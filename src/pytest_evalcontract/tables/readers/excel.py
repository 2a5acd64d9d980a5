"""Excel workbooks. A cell is read as its stored value, whatever its format shows."""

import datetime
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from typing import Any, NamedTuple

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.tables.frames import series_of
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.tables.unpacking import refuse_large_archive, refuse_unpacked_size
from pytest_evalcontract.text.wording import join_names

from .headers import HEADER_WITHIN, Header, count_expected
from .reader import Reader, TableFile

CELLS = 20_000_000  # empty cells take no room in the file, so its size does not bound theirs
_LAST_ROW = 2**20

Cells = dict[int, Any]  # the values of a row that are not empty, by their column


class _Choice(NamedTuple):
    sheet: Any
    header: Header
    expected_names: int


def _read(file: TableFile) -> Table:
    try:
        openpyxl = require("openpyxl", "excel")
    except EvidenceError as error:
        raise EvidenceError(f"{file.name}: {error}") from None
    refuse_large_archive(file.name, file.path)
    try:
        # Its warnings are about styles and other features that hold no values.
        with file.path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            with closing(book):
                return _table_of(file, _choose_sheet(file, book.worksheets))
    except (LookupError, SyntaxError, TypeError, AttributeError) as error:  # how openpyxl meets a damaged part
        raise EvidenceError(f"{file.name} cannot be read as a workbook: {error}") from None


def _choose_sheet(file: TableFile, sheets: list[Any]) -> _Choice:
    """The visible sheet whose header holds most of the expected names."""
    choices = [choice for sheet in sheets if sheet.sheet_state == "visible" and (choice := _find_header(file, sheet))]
    if not choices:
        raise EvidenceError(f"{file.name} is empty")
    most = max(choice.expected_names for choice in choices)
    best = [choice for choice in choices if choice.expected_names == most]
    if len(best) > 1:
        titles = join_names(choice.sheet.title for choice in best)
        raise EvidenceError(f"{file.name}: cannot tell which sheet to read ({titles}); save that sheet alone")
    return best[0]


def _find_header(file: TableFile, sheet: Any) -> _Choice | None:
    choices = []
    for number, cells in takewhile(lambda row: row[0] <= HEADER_WITHIN, _filled_rows(file, sheet)):
        names = {str(column): str(cells.get(column, "")).strip() for column in range(max(cells) + 1)}
        found = count_expected(names.values(), file.expected)
        choices.append(_Choice(sheet, Header(number, "", names, is_recognised=found > 0), found))
    return max(choices, key=lambda choice: choice.expected_names, default=None)


def _filled_rows(file: TableFile, sheet: Any) -> Iterator[tuple[int, Cells]]:
    sheet.reset_dimensions()  # some programs declare too few rows, and the rest would be dropped
    seen = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        seen += len(row)
        if seen > CELLS or number > _LAST_ROW:
            raise _too_many_cells(file)
        values = ((column, value) for column, value in enumerate(row) if value is not None)
        if cells := {column: _plain(value) for column, value in values if str(value).strip()}:
            yield number, cells


def _plain(value: Any) -> Any:
    """A date or a time is the text that a CSV file would hold."""
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value).removesuffix(" 00:00:00")
    return value


def _table_of(file: TableFile, choice: _Choice) -> Table:
    header = choice.header
    rows = {number: cells for number, cells in _filled_rows(file, choice.sheet) if number > header.line}
    if len(rows) * len(header.names) > CELLS:
        raise _too_many_cells(file)
    # A workbook stores each text once, however many cells show it.
    text_bytes = sum(len(value) for cells in rows.values() for value in cells.values() if isinstance(value, str))
    refuse_unpacked_size(file.name, text_bytes, file.path.stat().st_size)
    frame = pl.LazyFrame([series_of(key, [cells.get(int(key)) for cells in rows.values()]) for key in header.names])
    return Table(file.name, frame, header.columns, pl.Series(list(rows), dtype=pl.Int64), doubt=header.doubt)


def _too_many_cells(file: TableFile) -> EvidenceError:
    return EvidenceError(f"{file.name}: its sheet is over the limit of {CELLS:,} cells; save it as CSV or Parquet")


def _recognises(lines: list[bytes]) -> bool:
    return lines[0].startswith(b"PK") and any(b"xl/worksheets/" in line for line in lines)


READER = Reader((".xlsx",), _read, recognises=_recognises)
