"""A candidate's value against the baseline's: exactly or, under `confidence`, by a paired interval."""

from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.limits import Limit, Ruling, rule_exactly, rule_on_interval

from .values import Measured


def rule_on_values(constraint: Constraint, quantity: Quantity, ours: Measured, theirs: Measured) -> Ruling:
    assert ours.number is not None
    assert theirs.number is not None
    if ours.samples and theirs.samples and ours.samples != theirs.samples:
        odd = sorted(set(ours.samples) ^ set(theirs.samples))
        raise EvidenceError(f"it was not scored on the same samples as the baseline; only one has {join_names(odd)}")
    limit, note = Limit(constraint, theirs.number), ours.remark(quantity)
    if constraint.confidence is None:
        return rule_exactly(limit, ours.number, note, ours.support)
    if ours.rows is None or theirs.rows is None or ours.scorer is None or ours.samples != theirs.samples:
        raise EvidenceError("`confidence` needs both arms' results row by row; give predictions, or remove it")
    from pytest_evalcontract.evidence.metrics.paired import paired

    value = float(ours.number)
    estimate = float(limit.distance(ours.number))
    result = paired(ours.scorer, ours.rows, theirs.rows, limit, estimate, constraint.confidence)
    rows = result.rows_to_decide() if limit.outcome(result.interval, final=True) == "inconclusive" else None
    remedy = f"about {rows:,} rows like these would" if rows else "the estimate is at the limit, so more rows will not"
    return rule_on_interval(
        limit,
        value,
        result.interval,
        note=note,
        support=len(ours.rows),
        confidence=constraint.confidence,
        method=result.method,
        remedy=remedy,
    )
