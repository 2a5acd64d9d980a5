"""One rule, judged in every slice of the rows."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.host.errors import EvidenceError, describe_error
from pytest_evalcontract.metrics.groups import members_of_each
from pytest_evalcontract.metrics.metric import Category, MetricValue
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.verdict.limits import Interval, Limit
from pytest_evalcontract.verdict.numbers import nearest_float
from pytest_evalcontract.verdict.records import Outcome
from pytest_evalcontract.verdict.stats.advice import Size
from pytest_evalcontract.verdict.stats.noise import Noise, holm

from .arms import LEAST_CLUSTERS, Arms, mean_over_seeds

CATEGORY = "category"  # under `each`, the classes of a metric that offers them


class Slice(NamedTuple):
    name: str
    members: Array
    is_too_small: bool = False
    categories: tuple[str, ...] = ()  # if it stands for classes of the metric, and not for values of a column


@dataclass(frozen=True)
class SliceResult:
    slice: Slice
    outcome: Outcome
    value: MetricValue | None = None
    limit: Limit | None = None
    margin: float = -math.inf  # negative outside the allowance
    interval: Interval | None = None
    noise: Noise | None = None
    size: Size | None = None
    fault: str = ""  # why it has no value

    @property
    def is_allowed(self) -> bool:
        """Whether its estimate meets the rule."""
        return self.limit is not None and self.value is not None and self.limit.admits(self.limit.distance(self.value))

    @property
    def number(self) -> float | None:
        return None if self.value is None else float(self.value)

    @property
    def baseline(self) -> float | None:
        return None if self.limit is None or self.limit.baseline is None else float(self.limit.baseline)


def slices_of(column: str, codes: Array, names: Sequence[str], least_rows: int, clusters: Array | None) -> list[Slice]:
    """The column's slices. Those with too few rows, or with too few of any `clusters`, are pooled into one."""
    members = {names[codes[own[0]]]: own for own in members_of_each(codes)}
    return [piece for piece, _ in _pooled(column, members, least_rows, clusters)]


def slices_of_categories(arms: Arms, least_rows: int, clusters: Array | None) -> Iterator[tuple[Slice, Arms]]:
    """For a metric that has `categories`: each true class, with the metric of that class alone.

    A class is as large as the rows whose truth has it. It is judged on those, and on any whose answer has it.
    """
    runs = _categories(arms)
    members = {name: category.in_truth for name, category in runs[0].items()}
    for piece, names in _pooled(CATEGORY, members, least_rows, clusters):
        yield piece._replace(categories=tuple(names)), arms.take(_rows_with(runs, names)).within(names)


def rows_of_categories(arms: Arms, names: Sequence[str]) -> Array:
    """Those whose truth, or any answer, has one of these classes."""
    return _rows_with(_categories(arms), names)


def _categories(arms: Arms) -> list[Mapping[str, Category]]:
    return [run.categories() or {} for arm in arms.both for run in arm]


def _rows_with(runs: Sequence[Mapping[str, Category]], names: Sequence[str]) -> Array:
    return np.unique(np.concatenate([rows for run in runs for name in names for rows in run[name]]))


def _pooled(
    column: str, members: Mapping[str, Array], least_rows: int, clusters: Array | None
) -> list[tuple[Slice, list[str]]]:
    """Each slice, with the values that it stands for."""

    def sliced(name: str, rows: Array) -> Slice:
        has_few_clusters = clusters is not None and len(np.unique(clusters[rows])) < LEAST_CLUSTERS
        return Slice(name, rows, len(rows) < least_rows or has_few_clusters)

    slices = [(sliced(f"{column} = {value}", rows), [value]) for value, rows in members.items()]
    small = [value for piece, (value,) in slices if piece.is_too_small]
    if len(small) < 2:
        return slices
    pooled = np.unique(np.concatenate([members[value] for value in small]))
    pool = sliced(f"{column}: {len(small):,} small slices, pooled", pooled)
    return [*((piece, values) for piece, values in slices if not piece.is_too_small), (pool, small)]


def judge_slices(constraint: Constraint, parts: Iterable[tuple[Slice, Arms]], tried: int = 0) -> list[SliceResult]:
    """Against a fixed threshold, `Arms.theirs` is empty. `tried`: how many slices these were picked from."""
    with warnings.catch_warnings(action="ignore"):  # those of the user's function, on samples that lack a class
        results = [_judge(constraint, piece, arms) for piece, arms in parts]
    if constraint.confidence is None:
        return results
    # To pass, each slice must hold by itself. To fail, one must be worse than any of so many could be by chance.
    chances = [result.noise.chance_of_shortfall(-result.margin) if result.noise else 1.0 for result in results]
    are_worse = holm(chances + [1.0] * (tried - len(chances)), 1 - constraint.confidence)
    return [
        replace(result, outcome="failed") if is_worse else result
        for result, is_worse in zip(results, are_worse, strict=False)
    ]


def _judge(constraint: Constraint, piece: Slice, arms: Arms) -> SliceResult:
    whose = "it"
    try:
        value = _value(arms.ours)
        whose = f"`{constraint.threshold}`"
        limit = Limit(constraint, _value(arms.theirs) if arms.theirs else None)
    except Exception as error:  # noqa: BLE001 (the user's function may raise anything)
        return SliceResult(piece, "error", fault=f"{whose} has no value: {describe_error(error)}")
    # As for the whole data, a value meets a fixed threshold once it is rounded.
    distance = limit.distance(value if arms.theirs else float(value))
    inside = distance - limit.allowance()
    result = SliceResult(piece, "inconclusive", value, limit, nearest_float(inside if constraint.is_floor else -inside))
    if piece.is_too_small:  # it cannot pass, but a collapse can still be shown
        can_be_tested = constraint.confidence and arms.ours[0].metric.can_leave_rows_out
        return replace(result, noise=arms.noise(of_few_clusters=True)) if can_be_tested else result
    if constraint.confidence is None:
        return replace(result, outcome="passed" if limit.admits(distance) else "failed")
    noise = arms.noise()
    interval = noise.interval(float(distance), constraint.confidence)
    outcome: Outcome = "passed" if limit.outcome(interval, final=False) == "passed" else "inconclusive"
    return replace(result, outcome=outcome, interval=interval, noise=noise, size=arms.size)


def _value(runs: Sequence[Scored]) -> MetricValue:
    values = [run.value for run in runs]
    for value in values:
        if not math.isfinite(value):
            raise EvidenceError(f"it is {value}")
    return mean_over_seeds(values)
