"""A metric taken in each group of rows, and reduced to one value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.verdict.stats.bootstrap import Floats

from .metric import Disagreement, MetricValue
from .scored import Scored, Units

# A bootstrap scores every group hundreds of times.
_BOOTSTRAP_GROUPS = 20
_BOOTSTRAP_ROWS = 200_000


def members_of_each(codes: Array) -> list[Array]:
    """The rows of each code that occurs, in the order of the codes."""
    order = codes.argsort(kind="stable")
    ordered = codes[order]
    return np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)


@dataclass(frozen=True)
class Grouping:
    column: str
    codes: Array  # the group of each row of the data
    names: Sequence[str]
    reduce: Literal["worst", "mean", "gap"]
    direction: Direction


class Group(NamedTuple):
    name: str
    members: Array
    scored: Scored


class ByGroup(Scored):
    def __init__(self, whole: Scored, grouping: Grouping) -> None:
        self.metric, self.rows = whole.metric, whole.rows
        self._whole, self.grouping = whole, grouping

    @cached_property
    def groups(self) -> list[Group]:
        """A group without a value leaves the metric without one."""
        codes, groups = self.rows.own_part(self.grouping.codes), []
        for members in members_of_each(codes):
            group = Group(self.grouping.names[codes[members[0]]], members, self._whole.take(members))
            try:
                value = group.scored.value
            except EvidenceError as error:
                raise EvidenceError(f"in the group `{group.name}`, {error}") from None
            if not math.isfinite(value):
                raise EvidenceError(f"in the group `{group.name}`, it is {value}")
            groups.append(group)
        if len(groups) == 1 and self.grouping.reduce == "gap":
            raise EvidenceError(f"a gap needs two groups, and every row has {self.grouping.column} = {groups[0].name}")
        return groups

    @property
    def lowest(self) -> Group:
        return min(self.groups, key=lambda group: group.scored.value)

    @property
    def highest(self) -> Group:
        return max(reversed(self.groups), key=lambda group: group.scored.value)

    @property
    def worst(self) -> Group:
        return self.lowest if self.grouping.direction == "higher" else self.highest

    @cached_property
    def value(self) -> MetricValue:
        if self.grouping.reduce == "mean":
            return sum(group.scored.value for group in self.groups) / len(self.groups)
        return sum(round(share) * group.scored.value for share, group in self._shares())

    @cached_property
    def statistics(self) -> None:
        return None

    @property
    def suits_bootstrap(self) -> bool:
        if self._whole.samples > 1:
            return False
        is_small = len(self.groups) <= _BOOTSTRAP_GROUPS and len(self.rows) <= _BOOTSTRAP_ROWS
        if not self.metric.can_leave_rows_out:
            return is_small
        return (
            is_small and self.grouping.reduce == "worst" and self.metric.suits_bootstrap and not self._whole.is_costly
        )

    @property
    def ungrouped(self) -> Scored:
        return self._whole

    @property
    def most_units(self) -> int:
        return self.worst.scored.most_units

    def take(self, rows: Array) -> "ByGroup":
        return ByGroup(self._whole.take(rows), self.grouping)

    def with_rows(self, rows: Rows) -> "ByGroup":
        return self if rows is self.rows else ByGroup(self._whole.with_rows(rows), self.grouping)

    def disagreement(self, baseline: Scored, among: Array) -> Disagreement:
        return super().disagreement(baseline, np.intersect1d(among, self.worst.members))

    def deviations(self, units: Units) -> Floats:
        total = np.zeros(units.count)
        for share, group in self._shares():
            own = units.codes[group.members]
            if len(present := np.unique(own)) < 2:  # nothing shows how much this group's value varies
                return np.full(units.count, math.nan)
            total[present] += share * group.scored.deviations(Units.of_clusters(own))
        return total

    def one_row_effect(self, baseline: Scored) -> float:
        assert isinstance(baseline, ByGroup)
        theirs = {group.name: group.scored for group in baseline.groups}
        return max(abs(share) * group.scored.one_row_effect(theirs[group.name]) for share, group in self._shares())

    def _shares(self) -> list[tuple[float, Group]]:
        """The groups that make up the value, each with its factor."""
        if self.grouping.reduce == "mean":
            return [(1 / len(self.groups), group) for group in self.groups]
        return [(1, self.worst)] if self.grouping.reduce == "worst" else [(1, self.highest), (-1, self.lowest)]
