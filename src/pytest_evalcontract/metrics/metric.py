"""What a metric is: a value over rows and, where it has them, the statistics that the value is made from."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, Generic, NamedTuple, Self

from pytest_evalcontract.contract.doubts import Remark
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import R
from pytest_evalcontract.verdict.stats.bootstrap import Cells, Floats

MetricValue = float | Fraction  # over many rows; the number that one row gets is a score


class Statistics(ABC):
    """What each row adds to a metric. They add up over rows, so an interval never has to compute the metric again."""

    @property
    @abstractmethod
    def width(self) -> int:
        """How many totals there are."""

    @abstractmethod
    def totals(self, units: Array, count: int) -> Floats:
        """Their weighted sums within each unit, as units x totals. `units` gives each row's."""

    @abstractmethod
    def finish(self, totals: Floats) -> Floats:
        """The metric, from totals along the last axis. It is not finite where the metric is undefined."""

    def cells_against(self, baseline: Self, factor: float) -> Cells:
        """The rows of both arms, paired and counted, for the bootstrap of the difference `ours - factor * baseline`."""
        raise NotImplementedError

    @abstractmethod
    def one_row_effect(self, baseline: Self) -> float:
        """The most by which one row can move the metric."""


@dataclass(frozen=True)
class Disagreement:
    """A row on which two arms differ as much as one row can. A resampled interval adds a copy of it."""

    row: int
    predictions: tuple[Any, Any] | None = None  # made up for the copy; None keeps those that the arms gave


class Breach(NamedTuple):
    """An expectation that an answer broke."""

    named: str  # by its type and its place, which a report may show
    in_full: str  # with its value


class Category(NamedTuple):
    """The rows that have one class, where a row can have many."""

    in_truth: Array
    in_answers: Array


class Metric(ABC, Generic[R]):
    can_leave_rows_out = True  # false for a quantile, whose jackknife is wrong
    suits_bootstrap = True  # if false, independent rows get the jackknife too
    may_depend_on_order = False  # true for the user's function
    why_no_interval: ClassVar[str | None] = None  # for a metric on which no interval keeps its confidence

    def settings(self, rows: R) -> Mapping[str, Any]:
        """What the report should record of how it is computed, such as a library's signature."""
        return {}

    def remarks(self, rows: R) -> Iterator[Remark]:
        """Why its value on these rows may not mean what the user expects."""
        return iter(())

    @abstractmethod
    def value(self, rows: R) -> MetricValue:
        """Exact where it is a ratio of counts. Raises EvidenceError where it is undefined."""

    def statistics(self, rows: R) -> Statistics | None:
        """None for a metric that can only be computed whole, such as the user's function."""
        return None

    def has_bounded_rows(self, statistics: Statistics) -> bool:
        """Whether each row's part has a known range, and the value does not move with the number of rows."""
        return False

    def is_estimated_by(self, rows: R) -> bool:
        """Whether these rows, a random part of all, hold everything that its value depends on."""
        return True

    def breaches(self, rows: R) -> Sequence[Sequence[Breach]] | None:
        """What each answer broke, for a metric that holds it to expectations."""
        return None

    def deciding_class(self, rows: R) -> str | None:
        """The class whose value is the metric's, where it takes the worst of them."""
        return None

    def categories(self, rows: R) -> Mapping[str, Category] | None:
        """By name, the true classes that `each: category` holds to a rule. None leaves `category` to mean a column."""
        return None

    def within(self, categories: Collection[str]) -> "Metric[R]":
        """The same metric, of these of its `categories` alone."""
        raise NotImplementedError

    def row_shares(self, rows: R, reference: R) -> Array | None:
        """Each row's share in the metric, which says which rows got worse. None leaves that to its statistics.

        `reference` is the same for all runs that are compared, so that equal answers get equal shares.
        """
        return None

    def disagreement(self, ours: R, theirs: R, among: Array) -> Disagreement:
        return Disagreement(int(among[ours.take(among).distance_from(theirs.take(among)).argmax()]))
