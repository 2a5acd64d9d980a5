"""A contract's verdict in one sentence, and the gate's rule that led to it."""

import re
from collections import Counter

from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.decide import CandidateResult

from . import standing
from .figures import figures_of, is_gain
from .model import ContractReport, Report

_REASONS_NAMED = 3
_LONGEST_REASON = 120
_DOUBT = re.compile(r"( is in doubt): .*")


def title(contract: ContractReport, report: Report) -> str:
    return ", ".join(filter(None, (f"{contract.path}: {contract.status}", answer(contract, report))))


def answer(contract: ContractReport, report: Report) -> str:
    """Whether the change may merge and why, and the winner if the contract ranks. Empty if nothing ran."""
    if not standing.has_run(contract):
        return ""
    names = set(contract.rules.required)
    required = [result for result in contract.candidates if result.name in names]
    parts = [_of_one(contract, required[0], report) if len(required) == 1 else _of_several(contract, required)]
    if standing.is_ranking(contract):
        crown = "ranked first" if contract.status == "failed" else "winner"
        parts.append(f"{crown}: {contract.winner}{_lead(contract)}" if contract.winner else "no winner")
    return "; ".join(filter(None, parts))


def _lead(contract: ContractReport) -> str:
    others = [c for c in contract.in_rank_order() if c.behind is not None and c.name != contract.winner]
    if close := [result.name for result in others if not result.behind]:
        return f", which cannot be told from {join_names(close, 5)}"
    return ", ahead of every other ranked candidate" if others else ""


def _of_one(contract: ContractReport, result: CandidateResult, report: Report) -> str:
    if contract.status == "partial":
        return f"{result.name} is not cleared to merge: {_first_lines(list(contract.reasons))}"
    is_experiment = contract.rules.kind == "validation" and contract.rules.primary is not None
    if contract.status == "failed":
        own = [fault.check.message for fault in standing.faults(contract) if fault.blocks]
        is_at_fault = standing.blocking(contract) == {result.name}
        why = _first_lines((own or list(result.reasons)) if is_at_fault else list(contract.reasons))
        return f"{result.name} {f'is {result.verdict}' if is_experiment and is_at_fault else 'may not merge'}: {why}"
    if is_experiment:
        return f"{result.name} is {result.verdict}: {_what_was_gained(contract, result)}"
    # Another contract of the same run can still stop the change.
    outcome = "may merge" if report.status == "passed" else "meets this contract"
    return f"{result.name} {outcome}: {_what_held(result)}"


def _of_several(contract: ContractReport, required: list[CandidateResult]) -> str:
    if contract.status == "passed":
        eligible = [result.name for result in required if result.status == "eligible"]
        return "" if standing.is_ranking(contract) else _count(eligible, len(required), "eligible")
    blockers = standing.blocking(contract)
    if out := [result.name for result in required if result.name in blockers]:
        return _count(out, len(required), "out")
    return _first_lines(list(contract.reasons))


def _count(names: list[str], required: int, state: str) -> str:
    verb = "is" if len(names) == 1 else "are"
    return f"{len(names):,} of {required:,} required candidates {verb} {state} ({join_names(names, 3)})"


def _what_held(result: CandidateResult) -> str:
    rules = [check for check in result.checks if check.stage in ("constraint", "check")]
    held = sum(check.outcome == "passed" for check in rules)
    if not rules:
        return "its evidence is valid, and no rule limits its values"
    if held < len(rules):
        return f"{held:,} of {len(rules):,} rules held, and the rest do not block"
    return {1: "its rule holds", 2: "both rules hold"}.get(held, f"all {held:,} rules hold")


def _what_was_gained(contract: ContractReport, result: CandidateResult) -> str:
    for check in result.checks:
        if check.comparison and is_gain(check.comparison) and (figures := figures_of(check, contract.rules)):
            return f"{_first_lines([check.message])}, at {figures.value.text}"
    return _what_held(result)


def first_line(message: str) -> str:
    """Of a doubt, only what it is about. Its cause and its remedy are long, and every format gives them further on."""
    return _DOUBT.sub(r"\1", message.partition("\n")[0])


def _first_lines(messages: list[str]) -> str:
    lines = list(dict.fromkeys(map(first_line, messages)))
    named = [line if len(line) <= _LONGEST_REASON else line[:_LONGEST_REASON] + "..." for line in lines]
    more = [f"and {len(lines) - _REASONS_NAMED:,} more"] if len(lines) > _REASONS_NAMED else []
    return "; ".join(named[:_REASONS_NAMED] + more)


def gate(contract: ContractReport) -> str:
    """The gate's rule and the counts by status. Empty where one change is gated, since the answer says it all."""
    rules, contenders = contract.rules, standing.contenders(contract)
    if not standing.has_run(contract) or not rules.required or len(contenders) < 2:
        return ""
    if named := standing.singled_out(contract):
        who = join_names(name for name in rules.required if name in named)
        rule = f"{'one of ' if rules.gate == 'any' and len(named) > 1 else ''}{who} must be eligible"
        rule += ", whatever the others' ranks"
    else:
        besides = " besides those that are only compared with" if len(contenders) < len(rules.candidates) else ""
        rule = f"{'one' if rules.gate == 'any' else 'every'} candidate{besides} must be eligible"
    counts = Counter("not run" if c.status == "incomplete" else c.status for c in contract.candidates)
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    return f"{rule}; of {len(contract.candidates):,} candidates, {tally}"
