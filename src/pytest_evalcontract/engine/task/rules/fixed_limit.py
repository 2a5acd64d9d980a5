"""A value against a fixed threshold."""

from pytest_evalcontract.engine.evaluation import Finding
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
        return Finding.of(rule_exactly(Limit(self.constraint), float(measured.number), note, measured.support))
