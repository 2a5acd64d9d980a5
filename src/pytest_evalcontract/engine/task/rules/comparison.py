"""A candidate's value against the baseline's: exactly or, under `confidence`, by a paired interval."""

from dataclasses import replace

from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.engine.task.measured import Measured
from pytest_evalcontract.evidence.metrics.paired import paired_interval
from pytest_evalcontract.evidence.scores.comparable import require_comparable
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.limits import Limit, Ruling, rule_exactly, rule_on_interval

from .rule import Rule


class PairedValues(Rule):
    def fits(self) -> bool:
        return self.rival is not None

    def judge(self, candidate: str) -> Finding:
        ours = self.candidates.measured(candidate, self.quantity)
        if ours.number is None:
            return self.without_value(ours)
        theirs = self.rivals_value()
        warnings = self._require_comparable(candidate)
        if ours.samples and theirs.samples and ours.samples != theirs.samples:
            odd = sorted(set(ours.samples) ^ set(theirs.samples))
            raise EvidenceError(
                f"it was not scored on the same samples as the baseline; only one has {join_names(odd)}"
            )
        limit = Limit(self.constraint, theirs.number)
        if self.constraint.confidence is None:
            finding = Finding.of(rule_exactly(limit, ours.number, ours.remark(self.quantity), ours.support))
        else:
            finding = Finding.of(self._on_interval(limit, ours, theirs, self.constraint.confidence))
        return replace(finding, details=finding.details.with_warnings(*warnings))

    def _require_comparable(self, candidate: str) -> list[str]:
        if not (metric := self.quantity.metric):
            return []
        ours, theirs = (self.candidates.sources(name).scores() for name in (candidate, str(self.rival)))
        return require_comparable(ours, theirs, metric.finished_key, paired=self.constraint.confidence is not None)

    def _on_interval(self, limit: Limit, ours: Measured, theirs: Measured, confidence: float) -> Ruling:
        assert ours.number is not None
        if ours.rows is None or theirs.rows is None or ours.metric is None or ours.samples != theirs.samples:
            raise EvidenceError("`confidence` needs both arms' results row by row; give predictions, or remove it")
        estimate = float(limit.distance(ours.number))
        result = paired_interval(ours.metric, ours.rows, theirs.rows, limit, estimate, confidence)
        rows = result.rows_to_decide() if limit.outcome(result.interval, final=True) == "inconclusive" else None
        remedy = (
            f"about {rows:,} rows like these would" if rows else "the estimate is at the limit, so more rows will not"
        )
        return rule_on_interval(
            limit,
            ours.number,
            result.interval,
            note=ours.remark(self.quantity),
            support=len(ours.rows),
            confidence=confidence,
            method=result.method,
            remedy=remedy,
        )
