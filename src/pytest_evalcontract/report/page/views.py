"""The figures behind each part of the page, picked from a contract's report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_evalcontract.report.model import ContractReport
from pytest_evalcontract.verdict.decide import CandidateResult, CheckResult
from pytest_evalcontract.verdict.records import Comparison, Component, Confusion

_DRAWABLE = 1e100  # beyond this, an axis overflows
_TRADE_OFFS = 4


@dataclass(frozen=True)
class Point:
    name: str
    x: float
    y: float
    eligible: bool
    winner: bool


@dataclass(frozen=True)
class Margin:
    """Places are percentages along a gauge: the limit is at 50, and the allowed side is on the right."""

    candidate: str
    check: CheckResult
    at: float | None
    bounds: Sequence[float]


def featured(contract: ContractReport, most: int) -> list[CandidateResult]:
    """The best candidates, in rank order. The baseline is always among them."""
    ranked = contract.in_rank_order()
    chosen = set(sorted(range(len(ranked)), key=lambda index: ranked[index].name != contract.rules.baseline)[:most])
    return [result for index, result in enumerate(ranked) if index in chosen]


def margins(results: Sequence[CandidateResult]) -> dict[str, list[Margin]]:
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
    reach = max((abs(lead) for own in leads.values() for lead in own if abs(lead) < _DRAWABLE), default=0) or 1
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


def limits(contract: ContractReport) -> dict[str, list[float]]:
    """Each component's limits, where they are the same for all candidates."""
    seen: dict[tuple[str, str], set[float]] = {}
    for result in contract.candidates:
        for check in result.checks:
            if check.comparison and check.component and abs(check.comparison.allowed) < _DRAWABLE:
                seen.setdefault((check.component, check.id), set()).add(check.comparison.allowed)
    common: dict[str, list[float]] = {}
    for (component, _), allowed in seen.items():
        common.setdefault(component, []).extend(allowed if len(allowed) == 1 else ())
    return common


def trade_offs(contract: ContractReport) -> list[tuple[list[Point], Component, Component]]:
    """The primary metric against the other components: first the score's terms, then the costs."""
    rules = contract.rules
    y = next((component for component in rules.components if component.id == rules.primary), None)
    terms = {term.component for term in rules.terms}
    costs = {check.component for check in rules.checks if check.id.startswith("measure:")}
    plots = []
    for x in sorted(rules.components, key=lambda component: (component.id not in terms, component.id not in costs)):
        if y and x != y and len(points := list(_points(contract, x, y))) > 1:
            plots.append((points, x, y))
    return [plot for plot in plots if plot[1].id in terms | costs][:_TRADE_OFFS] or plots[:2]


def _points(contract: ContractReport, x: Component, y: Component) -> Iterator[Point]:
    for result in contract.in_rank_order():
        across, up = result.values[x.id].value, result.values[y.id].value
        if across is not None and up is not None and max(abs(across), abs(up)) < _DRAWABLE:
            yield Point(result.name, across, up, result.status == "eligible", result.name == contract.winner)


def pareto_front(points: Sequence[Point], x: Component, y: Component) -> list[Point]:
    """The eligible points that no other beats on one axis and matches on the other, from the best `x` on."""

    def costs(point: Point) -> tuple[float, float]:
        return point.x if x.direction == "lower" else -point.x, point.y if y.direction == "lower" else -point.y

    front: list[Point] = []
    for point in sorted((point for point in points if point.eligible), key=costs):
        if not front or costs(point)[1] < costs(front[-1])[1] or costs(point) == costs(front[-1]):
            front.append(point)
    return front


def samples(results: Sequence[CandidateResult], component: Component) -> dict[str, list[float]]:
    """Each candidate's timed calls, or its trials in an experiment."""
    found = {}
    for result in results:
        for check in result.checks:
            taken = check.details.samples_ms or check.details.samples
            if check.component == component.id and taken and max(map(abs, taken)) < _DRAWABLE:
                found[result.name] = list(taken)
    return found


def confusions(results: Sequence[CandidateResult]) -> dict[str, Confusion]:
    found = {}
    for result in results:
        for check in result.checks:
            matrix = check.details.confusion
            if matrix and {len(matrix.counts), *map(len, matrix.counts)} == {len(matrix.labels)}:
                found[result.name] = matrix
    return found
