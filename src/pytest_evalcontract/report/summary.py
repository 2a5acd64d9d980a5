"""What the terminal and the Markdown report both say of a contract, as plain text."""

from collections.abc import Iterator

from pytest_evalcontract.verdict.decide import CandidateResult, CheckResult, consequence
from pytest_evalcontract.verdict.numbers import shown, signed

from .model import ContractReport

_NUMBERS_FROM = 3  # columns before this one hold text


def title(contract: ContractReport) -> str:
    winner = f"winner: {contract.winner}" if contract.winner else "no winner"
    return f"{contract.path}: {contract.status}" + (f", {winner}" if contract.rules.primary else "")


def table(contract: ContractReport, most: int) -> tuple[list[str], list[list[str]], int]:
    """The header, up to `most` rows, and how many were left out."""
    rules = contract.rules
    header = ["rank", "candidate", "status", *["score"] * bool(rules.terms)]
    header += [c.id + (f" ({c.unit})" if c.unit and len(c.unit) <= 5 else "") for c in rules.components]
    rows = []
    for result in contract.in_rank_order()[:most]:
        name = result.name + " (baseline)" * (result.name == rules.baseline)
        cells = [str(result.rank or "-"), name, _status(result)]
        cells += ["-" if result.score is None else shown(result.score)] * bool(rules.terms)
        skipped = {check.component for check in result.checks if check.outcome == "skipped"}
        for component in rules.components:
            value = result.values[component.id].value
            cells.append("-" if value is None and component.id in skipped else shown(value))
        rows.append(cells)
    return header, rows, len(contract.candidates) - len(rows)


def is_numeric(column: int) -> bool:
    return column >= _NUMBERS_FROM


def _status(result: CandidateResult) -> str:
    tier = next((check.details["tier"] for check in result.checks if check.details.get("tier")), None)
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
            said = check.details.get("warnings")
            for warning in said if isinstance(said, list) else ():
                warnings.setdefault(str(warning), []).append(result.name)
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


def _compared(check: CheckResult) -> str:
    comparison = check.comparison
    if comparison is None or comparison.baseline is None or comparison.difference is None:
        return check.message
    values = f"{shown(comparison.value)} beside {shown(comparison.baseline)}"
    text = f"{check.id}: {values}, {signed(comparison.difference)} from the limit"
    if comparison.confidence is None:
        return text
    low, high = ("unbounded" if bound is None else signed(bound) for bound in (comparison.low, comparison.high))
    return f"{text} (interval {low} to {high}, n = {comparison.support:,}; {comparison.method})"
