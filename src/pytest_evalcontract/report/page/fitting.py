"""Names and tables, made to fit a narrow place without losing what tells them apart."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import takewhile

from pytest_evalcontract.report.summary import TextTable
from pytest_evalcontract.report.text import one_line

_CONTEXT = 4  # characters kept on each side of the part that differs
_WRAPS_AT = 14  # characters; longer text takes several lines, which a number never does


def shortened(text: str, most: int) -> str:
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def distinct_labels(names: Iterable[str], most: int) -> dict[str, str]:
    """A label of about `most` characters for each name. Names that would look alike keep the part that differs."""
    labels = {name: shortened(name, most) for name in names}
    for alike in _alike(labels):
        start = max(0, _shared_start(alike) - _CONTEXT)
        end = max(0, _shared_start([name[::-1] for name in alike]) - _CONTEXT)
        for name in alike:
            core = shortened(name[start : len(name) - end], most - 2)
            labels[name] = "…" * (start > 0) + core + "…" * (end > 0)
    places = {name: place for place, name in enumerate(labels, 1)}
    for alike in _alike(labels):
        labels |= {name: f"{labels[name]} #{places[name]}" for name in alike}
    return labels


def _shared_start(names: list[str]) -> int:
    """How many characters the names have in common before they differ."""
    return len(list(takewhile(lambda characters: len(set(characters)) == 1, zip(*names, strict=False))))


def _alike(labels: Mapping[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, label in labels.items():
        groups[label].append(name)
    return [names for names in groups.values() if len(names) > 1]


def table_width(table: TextTable) -> float:
    """In rem, what the table needs to keep its columns side by side. With less, the style sheet stacks each row."""
    width = 0.0
    for column, name in enumerate(table.header):
        longest = max((len(cell) for row in table.rows for cell in row[column : column + 1]), default=0)
        cells = longest if column in table.numeric else min(longest, _WRAPS_AT)
        width += 1.2 + 0.56 * max(cells, min(len(name), _WRAPS_AT))
    return width
