"""A metric taken in each group of rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.evidence.data.columns import Array
from pytest_evalcontract.host.errors import EvidenceError

from .metric import Disagreement, Metric, R, Score


class GroupValue(NamedTuple):
    value: Score
    group: int
    size: int


@dataclass(frozen=True)
class WorstGroup(Metric[R]):
    metric: Metric[R]
    direction: Direction
    codes: Array  # the group of each row of the data
    names: Sequence[str]

    def value(self, rows: R) -> Score:
        return self.worst(rows).value

    def worst(self, rows: R) -> GroupValue:
        values = self.by_group(rows)
        return min(values) if self.direction == "higher" else max(values)

    def by_group(self, rows: R) -> list[GroupValue]:
        """A group without a value leaves the metric without one."""
        groups = rows.own_part(self.codes)
        order = groups.argsort(kind="stable")
        values = []
        for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            group = int(groups[members[0]])
            try:
                value = self.metric.value(rows.take(members))
            except EvidenceError as error:
                raise EvidenceError(f"in the group `{self.names[group]}`, {error}") from None
            if not math.isfinite(value):
                raise EvidenceError(f"in the group `{self.names[group]}`, it is {value}")
            values.append(GroupValue(value, group, len(members)))
        return values

    def disagreement(self, ours: R, theirs: R, among: Array) -> Disagreement:
        in_worst_group = ours.own_part(self.codes)[among] == self.worst(ours).group
        return self.metric.disagreement(ours, theirs, among[in_worst_group])
