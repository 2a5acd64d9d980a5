"""A contract in words, for `evalcontract check`."""

from collections.abc import Iterator
from typing import Any

from pytest_evalcontract.contract.model import Contract, TaskContract, ValidationContract
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.text.wording import listed
from pytest_evalcontract.verdict.numbers import shown
from pytest_evalcontract.verdict.ranking import marginal_rate
from pytest_evalcontract.verdict.records import Rules

_TITLES = {
    "gate": "gate",
    "ranks": "what ranks",
    "blocks": "what blocks",
    "guidance": "what is only recorded, or is guidance",
    "warnings": "warnings",
    "needs": "a run still needs",
}


def explanation(contract: Contract, rules: Rules, needs: list[str]) -> dict[str, Any]:
    who = "one" if rules.gate == "any" else "all"
    return {
        "path": rules.path,
        "valid": True,
        "kind": rules.kind,
        "identity": rules.identity,
        "candidates": list(rules.candidates),
        "baseline": rules.baseline,
        "gate": [f"{who} of these must be eligible: {listed(rules.required)}"] if rules.required else [],
        "ranks": list(_ranks(rules)),
        "terms": [term.model_dump() | {"marginal_rate": str(marginal_rate(rules, term))} for term in rules.terms],
        "blocks": list(_task_blocks(contract) if isinstance(contract, TaskContract) else _validation_blocks(contract)),
        "guidance": [*_recorded(contract), *rules.advice],
        "warnings": list(rules.warnings),
        "needs": needs,
    }


def in_words(explained: dict[str, Any]) -> str:
    lines = [f"{explained['path']}: a valid {explained['kind']} contract"]
    for key, title in _TITLES.items():
        if explained[key]:
            lines += ["", f"{title}:", *("  " + entry.replace("\n", "\n    ") for entry in explained[key])]
    return printable("\n".join(lines))


def _ranks(rules: Rules) -> Iterator[str]:
    directions = {component.id: component.direction for component in rules.components}
    if rules.primary and not rules.terms:
        yield f"{rules.primary}; {directions[rules.primary]} is better"
    for term in rules.terms:
        yield (
            f"{term.component} ({directions[term.component]} is better), with weight {shown(term.weight)} between "
            f"{shown(term.lower)} and {shown(term.upper)} (else {term.out_of_range}); "
            f"marginal rate {marginal_rate(rules, term)} of the score a unit"
        )


def _task_blocks(contract: TaskContract) -> Iterator[str]:
    yield f"broken or mismatched evidence, or no finite {contract.primary}"
    yield from (f"health {g.gate_id} ({g.function or g.check})" for g in contract.roster if g.disposition == "blocking")
    for rule in contract.constraints:
        terms = [rule.tolerance and f"tolerance {rule.tolerance}", rule.confidence and f"confidence {rule.confidence}"]
        terms.append("inconclusive only warns" if rule.on_inconclusive == "warn" else None)
        yield "; ".join([str(rule), *(str(term) for term in terms if term)])


def _validation_blocks(contract: Contract) -> Iterator[str]:
    assert isinstance(contract, ValidationContract)
    spec = contract.spec
    yield from (f"the checksum of {entry.path}" for entry in spec.inputs)
    yield from (f"check {check.id} ({check.kind}): {check.description}" for check in spec.checks)
    yield from (f"artifact {artifact.path}" for artifact in spec.artifacts)
    if spec.scope:
        yield f"a change outside {listed(spec.scope)}"
    if spec.environment and (pins := spec.environment.written().keys() - {"notes"}):
        yield f"the pinned {listed(sorted(pins))}"
    if spec.thresholds:
        yield f"a result short of {spec.thresholds.minimum}"
    elif spec.objective:
        yield "an improvement under 5% in the median, or an interval that includes zero"
    yield from (
        f"{key} beyond its {limit.semantics} tolerance of {limit.tolerance}" for key, limit in spec.metrics.items()
    )


def _recorded(contract: Contract) -> Iterator[str]:
    if isinstance(contract, TaskContract):
        yield from (f"the value of {name}" for name in contract.quantities if name not in contract.needed)
        yield from (
            f"health {g.gate_id} ({g.function or g.check})" for g in contract.roster if g.disposition != "blocking"
        )
