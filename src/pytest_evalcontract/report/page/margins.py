"""Each rule's candidates on one scale around its limit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_evalcontract.verdict.decide import CandidateResult, CheckResult
from pytest_evalcontract.verdict.records import Comparison

from .views import DRAWABLE


@dataclass(frozen=True)
class Margin:
    """Places are percentages along a gauge: the limit is at 50, and the allowed side is on the right."""

    candidate: str
    check: CheckResult
    at: float | None
    bounds: Sequence[float]


def by_rule(results: Sequence[CandidateResult]) -> dict[str, list[Margin]]:
    """For each constraint that has figures, its candidates on one scale."""
    constraints: dict[str, dict[str, CheckResult]] = {}
    for result in results:
        for check in result.checks:
            if check.stage == "constraint" or check.comparison:
                constraints.setdefault(check.id, {})[result.name] = check
    return {
        name: list(_gauged(checks))
        for name, checks in constraints.items()
        if any(check.comparison for check in checks.values())
    }


def _gauged(checks: dict[str, CheckResult]) -> Iterator[Margin]:
    leads = {name: _leads(check.comparison) for name, check in checks.items() if check.comparison}
    reach = max((abs(lead) for own in leads.values() for lead in own if abs(lead) < DRAWABLE), default=0) or 1
    for name, check in checks.items():
        places = [round(50 + max(-50, min(50, lead / reach * 45)), 1) for lead in leads.get(name, ())]
        yield Margin(name, check, next(iter(places), None), sorted(places[1:]))


def _leads(comparison: Comparison) -> list[float]:
    """How far the value, then each bound, lies on the allowed side."""
    low = float("-inf") if comparison.low is None else comparison.low
    high = float("inf") if comparison.high is None else comparison.high
    bounds = [comparison.limit + low, comparison.limit + high] if comparison.confidence else []
    sign = 1 if comparison.op.startswith(">") else -1
    return [sign * (number - comparison.allowed) for number in (comparison.value, *bounds)]
