"""Fixed limits on the numbers that a check prints."""

from collections.abc import Sequence
from fractions import Fraction

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.contract.validation.schema import CheckConstraint
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.host.commands import Finished
from pytest_evalcontract.verdict.limits import Limit, rule_exactly
from pytest_evalcontract.verdict.numbers import as_fraction
from pytest_evalcontract.verdict.payload import PayloadError, finite_number, json_object


def judge_constraint(constraint: CheckConstraint, check: str, runs: Sequence[Finished]) -> Finding:
    """It must hold in every run of the check, so the worst value is judged."""
    values = []
    for run in runs:
        try:
            number = finite_number(json_object(run.stdout, logs=True), constraint.component)
        except PayloadError as error:
            return Finding("failed", f"{constraint} has no value from `{check}`: {error}{run.tail}")
        values.append(Fraction(number) if isinstance(number, int) else as_fraction(number))
    rule = Constraint.model_validate(constraint.written())
    worst = min(values) if rule.is_floor else max(values)
    note = f" (printed by `{check}`{f', the worst of {len(values)} runs' if len(values) > 1 else ''})"
    return Finding.of(rule_exactly(Limit(rule), worst, note, None))
