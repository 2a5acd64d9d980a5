"""Which candidates a verdict rests on, and so the order in which every format shows them."""

from dataclasses import dataclass

from pytest_evalcontract.verdict.decide import CandidateResult, CheckResult, consequence

from .model import ContractReport

_MOST_IN_FULL = 50  # beyond this, even the candidates that decide the verdict are cut


@dataclass(frozen=True)
class Fault:
    """A check that ran and did not pass."""

    candidate: str
    check: CheckResult
    counts: bool  # it makes its candidate ineligible
    blocks: bool  # it is a reason why the contract failed

    def __str__(self) -> str:
        return f"{self.check.file}:{self.check.line}: {self.candidate}: {self.check.message}"


def has_run(contract: ContractReport) -> bool:
    return bool(contract.rules.checks) and not contract.rules.problems


def contenders(contract: ContractReport) -> list[str]:
    """The candidates that are not there only to be compared with."""
    rules = contract.rules
    return [name for name in rules.candidates if name != rules.baseline and name not in rules.references]


def is_ranking(contract: ContractReport) -> bool:
    """Whether the contract chooses among candidates. One change beside its baseline is only gated."""
    rules = contract.rules
    is_weighed_against_baseline = bool(rules.terms) and rules.baseline is not None
    return rules.primary is not None and (len(contenders(contract)) > 1 or is_weighed_against_baseline)


def blocking(contract: ContractReport) -> set[str]:
    """The candidates that made the contract fail."""
    rules = contract.rules
    if contract.status != "failed":
        return set()
    required = set(rules.required)
    out = {c.name for c in contract.candidates if c.name in required and c.status not in ("eligible", "incomplete")}
    invalid = {c.name for c in contract.candidates if c.name in rules.references and c.status == "invalid"}
    return invalid | (out if rules.gate == "all" or out == required else set())


def singled_out(contract: ContractReport) -> set[str]:
    """The required candidates, unless that is all of several."""
    required = set(contract.rules.required)
    return required if len(required) == 1 or required != set(contenders(contract)) else set()


def in_order(contract: ContractReport, most: int | None = None) -> list[CandidateResult]:
    """Those that block, then those that are singled out, then the rest by rank.

    `most` cuts only the rest, and never the winner or what the others are compared with.
    """
    rules, blockers, named = contract.rules, blocking(contract), singled_out(contract)
    ordered = sorted(contract.in_rank_order(), key=lambda c: (c.name not in blockers, c.name not in named))
    if most is None:
        return ordered
    deciding = [result.name for result in ordered if result.name in blockers or result.name in named]
    kept = {*deciding[: max(most, _MOST_IN_FULL)], contract.winner, rules.baseline, *rules.references}
    room = max(0, most - sum(result.name in kept for result in ordered))
    kept.update([result.name for result in ordered if result.name not in kept][:room])
    return [result for result in ordered if result.name in kept]


def faults(contract: ContractReport) -> list[Fault]:
    planned = {(check.candidate, check.id): check for check in contract.rules.checks}
    blockers, found = blocking(contract), []
    for result in in_order(contract):
        for check in result.checks:
            if check.outcome not in ("passed", "skipped"):
                counts = consequence(planned[result.name, check.id], check) != "eligible"
                found.append(Fault(result.name, check, counts, counts and result.name in blockers))
    return found


def roles(contract: ContractReport) -> dict[str, str]:
    """The word that follows a candidate's name in a table."""
    rules = contract.rules
    found = dict.fromkeys(singled_out(contract) if len(contenders(contract)) > 1 else (), "required")
    found |= dict.fromkeys(rules.references, "reference")
    return found | ({} if rules.baseline is None else {rules.baseline: "baseline"})


def status_words(result: CandidateResult) -> str:
    status = "not run" if result.status == "incomplete" else result.status
    if result.verdict in (None, status):
        return status
    tier = next((check.details.tier for check in result.checks if check.details.tier), None)
    return f"{result.verdict} ({tier if tier and result.verdict == 'confirmed' else status})"
