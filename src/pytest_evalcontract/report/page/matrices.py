"""The confusion matrices, and what stands for one that has no room."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_evalcontract.verdict.decide import CandidateResult
from pytest_evalcontract.verdict.records import Confusion

from .fitting import distinct_labels

_LONGEST_LABEL = 18
_MISTAKES = 8


@dataclass(frozen=True)
class Matrix:
    caption: str
    confusion: Confusion

    @property
    def labels(self) -> list[str]:
        short = distinct_labels(self.confusion.labels, _LONGEST_LABEL)
        return [short[label] for label in self.confusion.labels]

    @property
    def is_tall(self) -> bool:
        """Whether the columns' labels are too long to lie flat."""
        return any(len(label) > 4 for label in self.labels)

    @property
    def width(self) -> float:
        """In rem, a little more than it takes."""
        columns = zip(self.labels, zip(*self.confusion.counts, strict=True), strict=True)
        sizes = (max(len(f"{max(counts):,}"), 0 if self.is_tall else len(label)) for label, counts in columns)
        names = 1 + 0.55 * max(map(len, self.labels), default=0)
        return max(10, names + sum(max(1.8, 0.6 + 0.5 * size) for size in sizes))

    def mistakes(self) -> list[tuple[str, str, int]]:
        """The truth, the prediction and the count of the most frequent ones."""
        labels = self.confusion.labels
        cells = [
            (labels[row], labels[column], count)
            for row, counts in enumerate(self.confusion.counts)
            for column, count in enumerate(counts)
            if count and row != column
        ]
        return sorted(cells, key=lambda cell: -cell[2])[:_MISTAKES]


def drawn(results: Sequence[CandidateResult]) -> list[Matrix]:
    """One for each candidate. With seeds it is the first run's, and its caption says so."""
    found: dict[str, Matrix] = {}
    for result in results:
        for check in result.checks:
            matrix = check.details.confusion
            if matrix and {len(matrix.counts), *map(len, matrix.counts)} == {len(matrix.labels)}:
                found.setdefault(result.name, Matrix(result.name + check.id.removeprefix("evidence"), matrix))
    return list(found.values())


def left_out(results: Sequence[CandidateResult]) -> dict[str, int]:
    """The candidates that have too many labels for a matrix, and how many."""
    counts = ((result.name, check.details.too_many_labels) for result in results for check in result.checks)
    return {name: count for name, count in counts if count}
