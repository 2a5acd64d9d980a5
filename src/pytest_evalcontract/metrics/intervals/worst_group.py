"""Bounds on the difference between two candidates' worst groups, and between their gaps.

The group that looks worst is often only the unluckiest, so no one group is trusted to be it. The candidate's worst
group is within the allowance if each of its groups is, against either the baseline's same group or its worst.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pytest_evalcontract.metrics.groups import ByGroup
from pytest_evalcontract.verdict.limits import Interval
from pytest_evalcontract.verdict.stats.noise import Noise

from .arms import Arms, mean_over_seeds


class _Group(NamedTuple):
    """With the sign that makes higher better."""

    ours: float
    theirs: float
    of_difference: Noise
    of_ours: Noise
    of_theirs: Noise

    def swapped(self) -> "_Group":
        return _Group(self.theirs, self.ours, self.of_difference, self.of_theirs, self.of_ours)


def arms_of_groups(arms: Arms) -> dict[str, Arms]:
    ours, theirs = ([run.groups for run in arm if isinstance(run, ByGroup)] for arm in (arms.ours, arms.theirs))
    return {
        group.name: Arms(
            [groups[index].scored for groups in ours],
            [groups[index].scored for groups in theirs],
            None if arms.clusters is None else arms.clusters[group.members],
            arms.factor,
        )
        for index, group in enumerate(ours[0])
    }


def worst_group_interval(arms: Arms, sign: int, estimate: float, confidence: float) -> Interval:
    """`sign` is 1 if higher is better, and -1 if lower is."""
    return Interval.around(estimate, *_bounds_of_worst(arms, sign, 1 - confidence))


def gap_interval(arms: Arms, estimate: float, confidence: float) -> Interval:
    """A gap is the highest group less the lowest, and each of the two takes half of the error."""
    highest, lowest = (_bounds_of_worst(arms, sign, (1 - confidence) / 2) for sign in (-1, 1))
    return Interval.around(estimate, highest[0] - lowest[1], highest[1] - lowest[0])


def _bounds_of_worst(arms: Arms, sign: int, error: float) -> tuple[float, float]:
    groups = []
    for part in arms_of_groups(arms).values():
        ours, theirs = (sign * float(mean_over_seeds([run.value for run in arm])) for arm in part.both)
        groups.append(_Group(ours, theirs * arms.factor, part.noise(), part.noise(theirs=0), part.noise(ours=0)))
    low, high = _lower_bound(groups, error), -_lower_bound([group.swapped() for group in groups], error)
    return (low, high) if sign > 0 else (-high, -low)


def _lower_bound(groups: Sequence[_Group], error: float) -> float:
    """Half of the error goes to each of the two comparisons. Every group must pass one, so that needs no correction."""
    lowest = min(groups, key=lambda group: group.theirs)
    their_worst_at_most = lowest.theirs + lowest.of_theirs.half_width(1 - error / 4 / len(groups))
    return min(
        max(
            group.ours - group.theirs - group.of_difference.half_width(1 - error / 2),
            group.ours - group.of_ours.half_width(1 - error / 4) - their_worst_at_most,
        )
        for group in groups
    )
