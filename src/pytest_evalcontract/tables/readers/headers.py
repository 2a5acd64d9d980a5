"""Which line of a delimited file is its header, and which separator splits it."""

import csv
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from pytest_evalcontract.tables.tables import PROBABILITY, fold_case, is_index_name

HEADER_WITHIN = 50
_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"
_NUMPY_COMMENT = "# "  # numpy.savetxt puts this before the header that it is given


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: dict[str, str]  # the frame's name for each cell, to the cell
    is_recognised: bool  # whether it holds an expected name

    @property
    def columns(self) -> dict[str, str]:
        return {key: name for key, name in self.names.items() if not is_index_name(name)}

    @property
    def doubt(self) -> str:
        return "" if self.is_recognised else f" (line {self.line} was read as the header; add one if the file has none)"


def count_expected(cells: Iterable[str], expected: Collection[str]) -> int:
    """How many of the expected names a row holds. Any number of probabilities count as one."""
    names = set(map(fold_case, cells))
    return len(names & set(map(fold_case, expected))) + any(name.startswith(PROBABILITY) for name in names)


def find_header(lines: Sequence[str], expected: Collection[str]) -> Header | None:
    """The line that holds most of the expected names and, failing any, the first. None if all are empty."""
    used = [index for index, line in enumerate(lines) if line.strip(_SEPARATORS + ' "') and not line.startswith("sep=")]
    if not used:
        return None

    def merit(choice: tuple[int, str]) -> tuple[int, bool, int, int]:
        index, mark = choice
        found = count_expected(_cells(lines[index], mark, expected), expected)
        is_no_comment = found > 0 and not lines[index].startswith(_NUMPY_COMMENT)
        return found, is_no_comment, -index, lines[index].count(mark)

    # Splitting a line of thousands of cells is slow, so those that cannot win are left out.
    rivals = [index for index in used if index == used[0] or _mentions(lines[index], expected)]
    choices = [(index, mark) for index in rivals for mark in _NO_SEPARATOR + _SEPARATORS]
    index, separator = max(choices, key=merit)
    cells = _cells(lines[index].rstrip(separator + " "), separator, expected)
    names = {str(position): cell for position, cell in enumerate(cells)}
    return Header(index + 1, separator, names, count_expected(cells, expected) > 0)


def _mentions(line: str, expected: Collection[str]) -> bool:
    text = fold_case(line).replace('"', "")
    return any(fold_case(name).replace('"', "") in text for name in (*expected, PROBABILITY))


def _cells(line: str, separator: str, expected: Collection[str]) -> list[str]:
    # The limit on a cell's size is a setting of the whole process, which the user's code shares.
    usual_limit = csv.field_size_limit(max(len(line) + 1, csv.field_size_limit()))
    try:
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    finally:
        csv.field_size_limit(usual_limit)
    if line.startswith(_NUMPY_COMMENT) and count_expected([bare := cells[0].removeprefix(_NUMPY_COMMENT)], expected):
        cells[0] = bare
    return cells
