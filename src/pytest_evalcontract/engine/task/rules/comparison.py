"""A candidate's value against a threshold or another candidate's: exactly or, under `confidence`, by an interval."""

from collections.abc import Iterator
from functools import partial

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.engine.task.values import Measured
from pytest_evalcontract.metrics.groups import ByGroup
from pytest_evalcontract.metrics.intervals.arms import mean_over_seeds
from pytest_evalcontract.metrics.intervals.paired import Paired, arms_of_groups, paired_interval, seeds_interval
from pytest_evalcontract.metrics.intervals.slices import Slice, judge_slices
from pytest_evalcontract.verdict.limits import Limit
from pytest_evalcontract.verdict.numbers import format_number

from .comparable import arms_of
from .rule import Rule

_GROUPS_NAMED = 3


class FixedLimit(Rule):
    def fits(self) -> bool:
        return self.rival is None

    def judge(self, candidate: str) -> Finding:
        measured = self.candidates.measured(candidate, self.quantity)
        if measured.number is None:
            return self.without_value(measured)
        limit = Limit(self.constraint)
        ruling = self.ruling(limit, measured, partial(_interval, limit, measured, None))
        return Finding.of(ruling).with_remarks(*self.own_doubts(candidate, measured))


class PairedValues(Rule):
    def fits(self) -> bool:
        return self.rival is not None

    def judge(self, candidate: str) -> Finding:
        ours = self.candidates.measured(candidate, self.quantity)
        if ours.number is None:
            return self.without_value(ours)
        theirs, remarks = self.rivals_value(candidate, ours)
        limit = Limit(self.constraint, theirs.number, theirs.remark(self.quantity) if _by_worst_group(theirs) else "")
        ruling = self.ruling(limit, ours, partial(_interval, limit, ours, theirs))
        if ruling.outcome != "failed":
            remarks += self.doubts_about_rival(ours, theirs, ruling.comparison)
            if _by_worst_group(ours) and _by_worst_group(theirs):
                remarks += self._groups_that_fell(ours, theirs)
        return Finding.of(ruling).with_remarks(*remarks)

    def _groups_that_fell(self, ours: Measured, theirs: Measured) -> Iterator[Note]:
        """The worst group is compared with the baseline's worst, so a better group can fall unseen."""
        first, constraint = ours.runs[0], self.constraint
        assert isinstance(first, ByGroup)
        if ours.samples != theirs.samples or type(first.metric) is not type(theirs.runs[0].metric):
            return
        parts = arms_of_groups(arms_of(constraint, ours, theirs, "by"))
        suspects = []
        for group in first.groups:
            value, before = (mean_over_seeds([run.value for run in arm]) for arm in parts[group.name].both)
            if not (limit := Limit(constraint, before)).admits(limit.distance(value)):
                suspects.append((Slice(f"{first.grouping.column} = {group.name}", group.members), parts[group.name]))
        if not first.metric.can_leave_rows_out:
            constraint = constraint.model_copy(update={"confidence": None})
        fallen = [result for result in judge_slices(constraint, suspects, len(parts)) if result.outcome == "failed"]
        named = [
            f"{result.slice.name} went from {format_number(result.baseline)} to {format_number(result.number)}"
            for result in sorted(fallen, key=lambda result: result.margin)[:_GROUPS_NAMED]
        ]
        if named:
            more = f", and {len(fallen) - len(named):,} more groups got worse" if len(fallen) > len(named) else ""
            yield Note(
                f"`{constraint}` compares only the worst groups, but {', '.join(named)}{more}; to hold every group "
                f"to the rule, put `each: {first.grouping.column}` on a rule of the metric without `by`"
            )


def _interval(
    limit: Limit, ours: Measured, theirs: Measured | None, estimate: float, confidence: float
) -> tuple[Paired, int]:
    present = [ours, theirs] if theirs else [ours]
    if not all(arm.runs for arm in present) and any(arm.seed_values for arm in present):
        values = [arm.seed_values or (arm.number or 0,) if arm else (0,) for arm in (ours, theirs)]
        return seeds_interval(values[0], values[1], limit, estimate, confidence), max(map(len, values))
    arms = arms_of(limit.constraint, ours, theirs, "confidence")
    return paired_interval(arms, limit, estimate, confidence), len(ours.runs[0].rows)


def _by_worst_group(measured: Measured) -> bool:
    first = measured.runs[0] if measured.runs else None
    return isinstance(first, ByGroup) and first.grouping.reduce == "worst"
