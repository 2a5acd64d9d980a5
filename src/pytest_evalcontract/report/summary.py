"""What the terminal and the Markdown report both say of a contract, as plain text."""

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_evalcontract.verdict.decide import CandidateResult, CheckResult, consequence
from pytest_evalcontract.verdict.numbers import format_number, format_signed

from .model import ContractReport

_NUMBERS_FROM = 3  # columns before this one hold text


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are text already. Each format has one function that draws it."""

    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: set[int]  # the columns that are aligned to the right
    left_out: int
    noun: str = "rows"


def title(contract: ContractReport) -> str:
    winner = f"winner: {contract.winner}" if contract.winner else "no winner"
    return f"{contract.path}: {contract.status}" + (f", {winner}" if contract.rules.primary else "")


def ranking(contract: ContractReport, most: int) -> TextTable:
    """Up to `most` candidates, with their values."""
    rules = contract.rules
    header = ["rank", "candidate", "status"]
    if rules.terms:
        header.append("score")
    header += [c.id + (f" ({c.unit})" if c.unit and len(c.unit) <= 5 else "") for c in rules.components]
    roles = {rules.baseline or "": " (baseline)", **dict.fromkeys(rules.references, " (reference)")}
    rows = []
    for result in contract.in_rank_order()[:most]:
        name = result.name + roles.get(result.name, "")
        cells = [str(result.rank or "-"), name, _status(result)]
        if rules.terms:
            cells.append("-" if result.score is None else format_number(result.score))
        skipped = {check.component for check in result.checks if check.outcome == "skipped"}
        for component in rules.components:
            value = result.values[component.id].value
            cells.append(
                "-"
                if value is None and (component.id in skipped or result.name in rules.references)
                else format_number(value)
            )
        rows.append(cells)
    numeric = set(range(_NUMBERS_FROM, len(header)))
    return TextTable("ranking", header, rows, numeric, len(contract.candidates) - len(rows), noun="candidates")


def _status(result: CandidateResult) -> str:
    tier = next((check.details.tier for check in result.checks if check.details.tier), None)
    if result.verdict is None:
        return result.status
    return f"{result.verdict} ({tier if tier and result.verdict == 'confirmed' else result.status})"


def sections(contract: ContractReport) -> Iterator[tuple[str, list[str]]]:
    """Titled lists, the most pressing first; the empty ones are left out."""
    rules = contract.rules
    planned = {(check.candidate, check.id): check for check in rules.checks}
    required = set(rules.required)
    results = sorted(contract.candidates, key=lambda result: result.name not in required)
    own = tuple(f"{result.name} is {result.status}: " for result in results if result.status != "eligible")
    out: list[str] = []
    tolerated: list[str] = []
    compared = []
    warnings: dict[str, list[str]] = {}
    for result in results:
        faulted = False
        for check in result.checks:
            place = f"{check.file}:{check.line}: {result.name}: {check.message}"
            if check.outcome not in ("passed", "skipped"):
                counts = consequence(planned[result.name, check.id], check.outcome) != "eligible"
                faulted |= counts
                (out if counts else tolerated).append(place)
            elif check.comparison and check.comparison.difference is not None:
                compared.append(f"{result.name}: {_compared(check)}")
            for warning in check.details.warnings:
                warnings.setdefault(warning, []).append(result.name)
        if not faulted and result.status == "unscoreable":
            out += [f"{result.name}: {reason}" for reason in result.reasons]
    lists = {
        "why": [reason.partition("\n")[0] if reason.startswith(own) else reason for reason in contract.reasons],
        "out": out,
        "not run": list(contract.not_run),
        "against the baseline": compared,
        "did not hold, and does not block": tolerated,
        "warnings": [
            *rules.warnings,
            *(f"{', '.join(dict.fromkeys(names[:5]))}: {text}" for text, names in warnings.items()),
        ],
        "deviations": list(rules.deviations),
        "dead ends": list(rules.dead_ends),
        "advice (not checked)": list(rules.advice),
    }
    return ((name, lines) for name, lines in lists.items() if lines)


def tables(contract: ContractReport, most: int) -> Iterator[TextTable]:
    """The tables that checks carry, those of checks that did not pass first, each with up to `most` rows."""
    carried = [(result.name, check) for result in contract.candidates for check in result.checks]
    for name, check in sorted(carried, key=lambda entry: entry[1].outcome == "passed"):
        for table in check.details.tables:
            rows = [
                [cell if isinstance(cell, str) else format_number(cell) for cell in row] for row in table.rows[:most]
            ]
            numeric = {column for row in table.rows for column, cell in enumerate(row) if isinstance(cell, int | float)}
            yield TextTable(f"{name}: {table.title}", list(table.columns), rows, numeric, len(table.rows) - len(rows))


def _compared(check: CheckResult) -> str:
    comparison = check.comparison
    if comparison is None or comparison.baseline is None or comparison.difference is None:
        return check.message
    values = f"{format_number(comparison.value)} beside {format_number(comparison.baseline)}"
    text = f"{check.id}: {values}"
    if comparison.margin is not None and comparison.margin >= 0:
        text += f", with {format_signed(comparison.margin).removeprefix('+')} to spare"
    if comparison.confidence is None:
        return text
    low, high = ("unbounded" if bound is None else format_signed(bound) for bound in (comparison.low, comparison.high))
    difference = f"difference {format_signed(comparison.difference)}, interval {low} to {high}"
    return f"{text} ({difference}, n = {comparison.support:,}; {comparison.method})"
