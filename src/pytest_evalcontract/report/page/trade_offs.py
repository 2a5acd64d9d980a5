"""The points, limits and Pareto front of each plot of one component against another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_evalcontract.report import standing
from pytest_evalcontract.report.figures import is_gain
from pytest_evalcontract.report.model import ContractReport
from pytest_evalcontract.verdict.records import Component

from .views import DRAWABLE

_TRADE_OFFS = 4


@dataclass(frozen=True)
class Point:
    name: str
    x: float
    y: float
    eligible: bool
    winner: bool
    not_run: bool = False
    required: bool = False


def limits(contract: ContractReport) -> dict[str, list[float]]:
    """Each component's limits, where they are the same for all candidates."""
    seen: dict[tuple[str, str], set[float]] = {}
    for result in contract.candidates:
        for check in result.checks:
            if check.comparison is None or is_gain(check.comparison):
                continue
            if check.component and abs(check.comparison.allowed) < DRAWABLE:
                seen.setdefault((check.component, check.id), set()).add(check.comparison.allowed)
    common: dict[str, list[float]] = {}
    for (component, _), allowed in seen.items():
        common.setdefault(component, []).extend(allowed if len(allowed) == 1 else ())
    return common


def pairs(contract: ContractReport) -> list[tuple[list[Point], Component, Component]]:
    """The primary metric against the other components: first the score's terms, then the costs."""
    rules = contract.rules
    if not standing.is_ranking(contract):
        return []
    y = next((component for component in rules.components if component.id == rules.primary), None)
    terms = {term.component for term in rules.terms}
    costs = {check.component for check in rules.checks if check.id.startswith("measure:")}
    plots = []
    for x in sorted(rules.components, key=lambda component: (component.id not in terms, component.id not in costs)):
        if y and x != y and len(points := list(_points(contract, x, y))) > 1:
            plots.append((points, x, y))
    return [plot for plot in plots if plot[1].id in terms | costs][:_TRADE_OFFS] or plots[:2]


def _points(contract: ContractReport, x: Component, y: Component) -> Iterator[Point]:
    named = standing.singled_out(contract)
    for result in standing.in_order(contract):
        across, up = result.values[x.id].value, result.values[y.id].value
        if across is not None and up is not None and max(abs(across), abs(up)) < DRAWABLE:
            yield Point(
                result.name,
                across,
                up,
                eligible=result.status == "eligible",
                winner=result.name == contract.winner,
                not_run=result.status == "incomplete",
                required=result.name in named,
            )


def pareto_front(points: Sequence[Point], x: Component, y: Component) -> list[Point]:
    """The eligible points that no other beats on one axis and matches on the other, from the best `x` on."""

    def costs(point: Point) -> tuple[float, float]:
        return point.x if x.direction == "lower" else -point.x, point.y if y.direction == "lower" else -point.y

    front: list[Point] = []
    for point in sorted((point for point in points if point.eligible), key=costs):
        if not front or costs(point)[1] < costs(front[-1])[1] or costs(point) == costs(front[-1]):
            front.append(point)
    return front
