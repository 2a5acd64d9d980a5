"""A table's columns as labels, numbers and ids."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pytest_evalcontract.host.errors import ID, LABEL, EvidenceError, quoted, quoted_cell
from pytest_evalcontract.text.wording import join_names

from .cores import PIECE, on_all_cores
from .printed_values import parse_number_lists
from .tables import KEY, Table, fold_case

Array = NDArray[Any]
_WHOLE = re.compile(r"([-+]?\d{1,100})(\.0*|,00?|,0{4,})|\+(?:0|[1-9]\d{0,99})")  # `1,000` may be a thousand
_SCIENTIFIC = re.compile(r"[-+]?\d(\.\d+[eE][-+]?|[eE][-+])\d\d?")
_BLANK = re.compile(r"nan|na|n/a|<na>|none|null|[-+]?inf(inity)?|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}({}\d{{3}})+$"
FLAGS = {"true": True, "false": False}
_BITS = {"false": "0", "true": "1"}


def canonical_label(label: str) -> str:
    """`1`, `+1`, `1.0` and ` 1 ` are one label, and so are `True` and `TRUE`; `01` is another."""
    text = unicodedata.normalize("NFC", label.strip())
    if whole := _WHOLE.fullmatch(text):
        return str(int(whole[1] or text))
    if _SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return text.lower() if text.lower() in ("true", "false") else text


def loose_spelling(label: str) -> str:
    """Labels that agree in this were most likely meant as one: `cat`, `Cat.`; `007`, `7`."""
    text = fold_case(label).replace("\u2212", "-").strip("\u200b\ufeff").removesuffix(".")
    return text.lstrip("0") or "0" if text.isdecimal() else text


def find_twins(labels: list[str]) -> tuple[str, str] | None:
    """Two spellings of one name."""
    seen: dict[str, str] = {}
    for label in reversed(labels):
        # Single letters are classes in both their cases in character recognition.
        if (other := seen.setdefault(loose_spelling(label), label)) != label and not (
            len(label) == 1 and label.isalpha()
        ):
            return label, other
    return None


def flag_spellings(labels: Collection[str]) -> dict[str, str]:
    """Where all labels are flags or bits, `true` and `1` are one. This maps the other spelling to the labels' own."""
    if not set(labels) <= {*_BITS, *_BITS.values()}:
        return {}
    return {bit: flag for flag, bit in _BITS.items()} if _BITS.keys() & set(labels) else dict(_BITS)


def respelled(names: Mapping[int, str], spellings: Mapping[str, str]) -> dict[int, str]:
    return {code: spellings.get(name, name) for code, name in names.items()}


def find_flag_twins(labels: Collection[str]) -> tuple[str, str] | None:
    """A flag beside its number, among other labels: they may be one class, or two."""
    return next(((flag, bit) for flag, bit in _BITS.items() if flag in labels and bit in labels), None)


def is_blank(label: str) -> bool:
    """Whether it is how some program writes a missing value."""
    return _BLANK.fullmatch(label) is not None


def is_integer(label: str) -> bool:
    return _INTEGER.fullmatch(label) is not None


def sort_labels(labels: set[str]) -> list[str]:
    return sorted(labels, key=int) if all(map(is_integer, labels)) else sorted(labels)


def name_labels(labels: Iterable[str], most: int = 8) -> str:
    """For a message, in which they are masked if the label is private."""
    return quoted(join_names(labels, most), LABEL)


def refuse_rows(
    table: Table, series: pl.Series, wrong: pl.Series | Array, problem: str, *, is_id: bool = False
) -> None:
    """Raises for the first row that is `wrong`. An id is published, however long."""
    if len(rows := pl.Series(wrong).arg_true()):
        (value,) = series.slice(rows[0], 1).to_list()
        column = table.columns[series.name].lstrip("\0")
        source = ID if series.name == KEY else column
        cell = quoted(str(value)[:80], source) if is_id else quoted_cell(value, source)
        shown = "empty" if value is None or not str(value).strip() else f"`{cell}`"
        others = f" (and {len(rows) - 1:,} more rows)" if len(rows) > 1 else ""
        raise EvidenceError(f"{table.at(rows[0])}: `{column}` is {shown}{others}; {problem}")


def read_texts(table: Table, series: pl.Series) -> pl.Series:
    text = on_all_cores(_as_text(table, series), pl.first().str.strip_chars())
    refuse_rows(table, series, _is_empty(text), "every row needs a value")
    return text


def _as_text(table: Table, series: pl.Series) -> pl.Series:
    if series.dtype.is_nested():
        raise EvidenceError(f"{table.name}: `{table.columns[series.name]}` must hold one value a row, not a list")
    return series.cast(pl.String)


def _is_empty(text: pl.Series) -> pl.Series:
    return text.str.len_bytes().fill_null(0) == 0


def factorize(table: Table, series: pl.Series) -> tuple[Array, dict[int, str]]:
    """A small number for each row, and the label that each number stands for."""
    for small in (pl.UInt8, pl.UInt16) if series.dtype.is_integer() else ():
        if not (narrow := series.cast(small, strict=False)).has_nulls():
            values = narrow.to_numpy()
            present = np.flatnonzero(tally(values, int(values.max(initial=0)) + 1)).tolist()
            return values, {value: str(value) for value in present}
    if series.dtype.is_float():
        refuse_rows(table, series, ~series.is_finite(), "every row needs a value")
    text = _as_text(table, series)
    spellings = on_all_cores(text, pl.first().unique())
    labels = spellings.str.strip_chars()
    if _is_empty(labels).any():
        refuse_rows(table, series, _is_empty(text.str.strip_chars()), "every row needs a value")
    codes = on_all_cores(text, pl.first().cast(pl.Enum(spellings)).to_physical()).to_numpy()
    return codes, {code: canonical_label(label) for code, label in enumerate(labels)}


def object_array(values: Iterable[Any]) -> Array:
    """One item a row, even where all items are lists of one length."""
    return np.fromiter(values, object)


def tally(codes: Array, size: int) -> Array:
    """How often each code occurs. In pieces, since `bincount` first widens all that it is given."""
    counts = np.zeros(size, np.int64)
    for start in range(0, len(codes), PIECE):
        counts += np.bincount(codes[start : start + PIECE], minlength=size)
    return counts


def recode(codes: Array, names: dict[int, str], labels: list[str]) -> Array:
    """Each row's position in `labels`, in the smallest type that holds it."""
    positions = {label: position for position, label in enumerate(labels)}
    lookup = np.zeros(max(names, default=0) + 1, np.min_scalar_type(len(labels)))
    lookup[list(names)] = [positions[label] for label in names.values()]
    return codes.astype(lookup.dtype, copy=False) if (lookup == np.arange(len(lookup))).all() else lookup[codes]


def _as_floats(table: Table, text: pl.Series) -> pl.Series:
    """Null where a value is no number. A comma is a decimal mark, unless it could as well be grouping thousands."""
    commas, points = (text.filter(text.str.contains(mark, literal=True)) for mark in ",.")
    marked, mark = (commas, ",") if len(commas) else (points, r"\.")
    # The column's mark is the commoner one, so that the cells which are blamed are the odd ones.
    written = text.str.replace_many([",", "."], [".", ","]) if len(commas) > len(points) else text
    floats = written.cast(pl.Float64, strict=False)
    decimal_mark = "," if table.separator == ";" else r"\."
    grouped = _GROUPED.format(mark)
    if len(marked) and mark != decimal_mark and marked.str.contains(grouped).all():
        problem = "its mark may be a decimal one or group thousands; save the file with commas between plain numbers"
        refuse_rows(table, text, text.str.contains(grouped), problem)
    return floats


def read_numbers(table: Table, series: pl.Series) -> Array:
    if (lists := parse_number_lists(series)) is not None:
        refuse_rows(table, series, lists.list.len() != 1, "every row needs one number, not a list")
        series = lists.list.first()
    plain = series.dtype.is_numeric() or series.dtype == pl.Boolean
    floats = series.cast(pl.Float64) if plain else _as_floats(table, read_texts(table, series))
    is_finite = floats.is_finite().fill_null(value=False)
    refuse_rows(table, series, ~is_finite, "every row needs a finite number such as 1234.5")
    return floats.to_numpy()


def infer_type(table: Table, series: pl.Series) -> pl.Series:
    """A delimited file's column as numbers, if that is what it holds and a number loses nothing of it."""
    if table.separator is None:
        return series
    text = series.str.strip_chars().replace("", None)
    if not text.str.contains(r"(?i)^[-+]?((0|[1-9]\d*)?([.,]\d*)?(e[-+]?\d+)?|nan|inf)$").all():
        return series
    if text.str.contains(r"^\+\d{8,}$").all() and text.count():  # telephone numbers
        return series
    for kind in (pl.Int64, pl.UInt64):
        if (whole := text.cast(kind, strict=False)).null_count() == text.null_count():
            return whole
    floats = _as_floats(table, text)
    if floats.null_count() != text.null_count():
        return series
    # Floats hold every integer up to 2**53. Beyond that, and beyond their range, see whether they kept the value.
    large = floats.abs().is_between(2**53, float("inf")) & ~text.str.contains("(?i)inf")
    for written, number in zip(text.filter(large), floats.filter(large), strict=True):
        if abs(number) == float("inf") or (written.lstrip("+-").isdecimal() and int(written) != number):
            return series
    return floats


def read_ids(table: Table, series: pl.Series) -> pl.Series:
    """Integers where the file stores integers, and otherwise text: `007` is not `7`."""
    if series.dtype.is_float() and (series == series.round()).all() and series.is_finite().all():
        series = series.cast(pl.Int64, strict=False)
    if series.dtype.is_integer() and not (integers := series.cast(pl.Int64, strict=False)).has_nulls():
        return integers
    text = without_exponents(read_texts(table, series))
    # pandas writes whole numbers like this once their column has held a missing value.
    floats = len(text) and text[0].endswith(".0") and text.str.contains(r"^-?\d+\.0$").all()
    return text.str.strip_suffix(".0") if floats else text


def without_exponents(ids: pl.Series) -> pl.Series:
    """R writes 100000 as `1e+05`, and NumPy writes every number so. A spreadsheet's `1.23457E+11` has lost digits."""
    number = r"^-?[0-9]+((\.[0-9]+)?e\+[0-9]{2})?$"
    may_have_any = ids.head(1).str.contains(number).all() and ids.str.contains("e+", literal=True).any()
    if not may_have_any or not ids.str.contains(number).all():
        return ids
    numbers = ids.cast(pl.Float64)
    is_exact = ids.str.contains("e+", literal=True) & (numbers == numbers.round()) & (numbers.abs() < 2**53)
    return numbers.cast(pl.Int64, strict=False).cast(pl.String).zip_with(is_exact, ids)


def as_comparable_text(series: pl.Series) -> pl.Series:
    """Text in which a value is the same whichever format stored it. Lists and bytes are all alike."""
    if series.dtype.is_nested() or series.dtype == pl.Binary:
        return pl.repeat("", len(series), eager=True).alias(series.name)
    return series.cast(pl.String).str.strip_chars().str.strip_suffix(".0")


def unwrap_single_values(series: pl.Series) -> pl.Series:
    """A column of lists that each hold one value, as a column of those values."""
    if isinstance(series.dtype, pl.Array):
        series = series.arr.to_list()
    return series.list.first() if series.dtype == pl.List and (series.list.len() == 1).all() else series
