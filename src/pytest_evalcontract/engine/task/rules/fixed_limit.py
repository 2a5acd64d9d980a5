"""A value against a fixed threshold."""

from collections.abc import Iterator

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.tasks.registry import built_in_of
from pytest_evalcontract.verdict.limits import Limit, rule_exactly

from .rule import Rule


class FixedLimit(Rule):
    def fits(self) -> bool:
        return self.rival is None

    def judge(self, candidate: str) -> Finding:
        measured = self.candidates.measured(candidate, self.quantity)
        if measured.number is None:
            return self.without_value(measured)
        note = measured.remark(self.quantity)
        value = float(measured.number)
        finding = Finding.of(rule_exactly(Limit(self.constraint), value, note, measured.support))
        return finding.with_remarks(*self._other_scale(value))

    def _other_scale(self, value: float) -> Iterator[Doubt]:
        """`key` lets a share be a percentage, and the threshold may not have been written as one."""
        metric, threshold = self.quantity.metric, float(self.constraint.threshold)
        is_share = metric and metric.key and (built_in := built_in_of(metric)) and built_in.range[1] == 1
        if is_share and self.constraint.is_floor and 0 < threshold <= 1 < value:
            message = f"the threshold is a share, but the value, {value:g}, is a percentage; write both on one scale"
            yield Doubt(Assumption.SAME_SCALE, message)
