"""Candidates by test sets."""

from collections.abc import Iterator, Sequence

from pytest_evalcontract.verdict.decide import CandidateResult
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.records import Component

from . import standing
from .model import ContractReport
from .summary import TextTable, against_winner, told_apart

BEST = "* "


def leaderboards(contract: ContractReport, most: int) -> Iterator[TextTable]:
    """One for each metric, the primary first. The best of a column is that of all candidates, shown or not."""
    rules = contract.rules
    for component in sorted(rules.components, key=lambda component: component.id != rules.primary):
        values = {result.name: _by_set(result, component) for result in contract.candidates}
        if names := [name for name in rules.shares if any(name in own for own in values.values())]:
            yield _leaderboard(contract, component, names, values, most)


def _by_set(result: CandidateResult, component: Component) -> dict[str, float]:
    return next((c.details.sets for c in result.checks if c.component == component.id and c.details.sets), {})


def _leaderboard(
    contract: ContractReport, component: Component, names: list[str], values: dict[str, dict[str, float]], most: int
) -> TextTable:
    rules, roles = contract.rules, standing.roles(contract)
    kept = {result.name for result in standing.in_order(contract, most)}
    results = [result for result in contract.in_rank_order() if result.name in kept]
    columns = [("rank", [str(result.rank or "-") for result in results])] if standing.is_ranking(contract) else []
    columns.append(("candidate", [c.name + (f" ({roles[c.name]})" if c.name in roles else "") for c in results]))
    first_number, are_equal = len(columns), len({rules.shares[name] for name in names}) == 1
    for name in names:
        share = "" if are_equal else f" (share {format_number(rules.shares[name])})"
        of_set = {candidate: own.get(name) for candidate, own in values.items()}
        columns.append((name + share, _cells(of_set, results, component)))
    if len(names) > 1:
        means = {result.name: result.values[component.id].value for result in contract.candidates}
        columns.append(("mean", _cells(means, results, component)))
    numeric = set(range(first_number, len(columns)))
    if component.id == rules.primary:
        columns += against_winner(contract, results)
    rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    marks = f"; {BEST}marks the best of a column" if len(values) > 1 else ""
    title, left_out = f"{component.id} by test set{marks}", len(contract.candidates) - len(rows)
    return TextTable(title, [name for name, _ in columns], rows, numeric, left_out, noun="candidates")


def _cells(values: dict[str, float | None], shown: Sequence[CandidateResult], component: Component) -> list[str]:
    known = [value for value in values.values() if value is not None]
    best = (max if component.direction == "higher" else min)(known) if len(known) > 1 else None
    own = [values[result.name] for result in shown]
    return [BEST * (value == best) + text if text else "-" for value, text in zip(own, told_apart(own), strict=True)]
