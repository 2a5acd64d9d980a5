"""What a metric is: a value over rows and, where it has them, the statistics that the value is made from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Generic, Self, TypeVar

from pytest_evalcontract.evidence.data.columns import Array
from pytest_evalcontract.evidence.data.rows import Rows
from pytest_evalcontract.verdict.stats.bootstrap import Cells, Floats

Score = float | Fraction
R = TypeVar("R", bound=Rows)


class Statistics(ABC):
    """What each row adds to a metric. They add up over rows, so an interval never has to compute the metric again."""

    @abstractmethod
    def totals(self) -> Floats:
        """Their sums over all rows."""

    @abstractmethod
    def finish(self, totals: Floats) -> Floats:
        """The metric, from totals along the last axis. It is not finite where the metric is undefined."""

    @abstractmethod
    def cells_against(self, baseline: Self, factor: float) -> Cells:
        """The rows of both arms, paired and counted, for the difference `ours - factor * baseline`."""


@dataclass(frozen=True)
class Disagreement:
    """A row on which two arms differ as much as one row can. A resampled interval adds a copy of it."""

    row: int
    predictions: tuple[Any, Any] | None = None  # made up for the copy; None keeps those that the arms gave


class Metric(ABC, Generic[R]):
    @abstractmethod
    def value(self, rows: R) -> Score:
        """Exact where it is a ratio of counts. Raises EvidenceError where it is undefined."""

    def statistics(self, rows: R) -> Statistics | None:
        """None for a metric that can only be computed whole, such as the user's function."""
        return None

    def disagreement(self, ours: R, theirs: R, among: Array) -> Disagreement:
        return Disagreement(int(among[ours.take(among).distance_from(theirs.take(among)).argmax()]))
