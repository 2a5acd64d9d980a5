"""CoNLL's layout: a line for each token with its tag last, and an empty line after each sentence.

A file of tags alone may instead have a line for each sentence, as Transformers' example script writes it.
"""

import re
from itertools import groupby

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.tables import VALUE, Table

TAG = re.compile(r"O|[BIESLU](-\S.*)?")
SUFFIXES = (".conll", ".iob", ".iob2", ".bio")
TOKENS = "tokens"
BETWEEN = "field "  # with its number, the column of a field between a predicted token and its tag
_FIELD = re.compile(r"[^ \t\r]+")  # a token may be any other kind of space
_HEAD = 2**12


def read_conll(label: str | None, file: TableFile) -> Table | None:
    """A row for each sentence: `tokens` and the column `label` or, without one, predictions. None for other files."""
    if not (file.path.suffix.lower() in SUFFIXES or _ends_lines_in_tags(file)):
        return None
    file.refuse_long_lines()
    lines = _lines(file.text())
    used = {number: fields for number, fields in lines if fields}
    if all(all(map(TAG.fullmatch, fields)) for fields in used.values()) and set(map(len, used.values())) != {1}:
        return _table(file, {label or VALUE: list(used.values())}, list(used))
    width = len(next(iter(used.values())))
    if odd := next((number for number, fields in used.items() if len(fields) != width), None):
        raise EvidenceError(
            f"{file.name}:{odd}: the first token's line has {width} fields, and this has {len(used[odd])}; "
            "write a line for each token, with its tag last"
        )
    sentences = [list(group) for is_token, group in groupby(lines, lambda line: bool(line[1])) if is_token]
    between = {} if label else {f"{BETWEEN}{place + 1}": place for place in range(1, width - 1)}
    places = ({TOKENS: 0} if width > 1 else {}) | between | {label or VALUE: -1}
    columns = {name: [[fields[place] for _, fields in own] for own in sentences] for name, place in places.items()}
    return _table(file, columns, [own[0][0] for own in sentences])


def _table(file: TableFile, columns: dict[str, list[list[str]]], lines: list[int]) -> Table:
    return Table.of(file.name, pl.LazyFrame(columns), pl.Series(lines, dtype=pl.Int64))


def _ends_lines_in_tags(file: TableFile) -> bool:
    """A table would start with a header."""
    with file.path.open(encoding="utf-8-sig", errors="replace") as stream:
        head = stream.read(_HEAD)
    lines = [fields for _, fields in _lines(head.rpartition("\n")[0]) if fields]
    return bool(lines) and all(TAG.fullmatch(fields[-1]) for fields in lines)


def _lines(text: str) -> list[tuple[int, list[str]]]:
    """Each line's number and fields. A comment, or the mark of a new document, has none."""
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        fields = _FIELD.findall(line)
        is_comment = line.startswith("# ") and not TAG.fullmatch(fields[-1])
        lines.append((number, [] if is_comment or line.startswith("-DOCSTART-") else fields))
    return lines
