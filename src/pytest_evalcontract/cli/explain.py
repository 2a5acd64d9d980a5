"""A contract in words, for `evalcontract check`."""

from collections.abc import Iterator
from typing import Any

from pytest_evalcontract.contract.model import Contract, TaskContract
from pytest_evalcontract.engine.evaluation import Evaluation
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.ranking import marginal_rate
from pytest_evalcontract.verdict.records import Plan

_TITLES = {
    "gate": "gate",
    "components": "components",
    "ranks": "what ranks",
    "blocks": "what blocks",
    "guidance": "what is only recorded, or is guidance",
    "doubts": "doubts, which block every run",
    "assumptions": "assumptions",
    "warnings": "notes",
    "needs": "a run still needs",
    "protected": "what it pins or protects",
}


def explanation(evaluation: Evaluation) -> dict[str, Any]:
    contract, rules = evaluation.contract, evaluation.plan
    who = "one" if rules.gate == "any" else "all"
    return {
        "path": rules.path,
        "valid": True,
        "kind": rules.kind,
        "identity": rules.identity,
        "candidates": list(rules.candidates),
        "baseline": rules.baseline,
        "gate": [f"{who} of these must be eligible: {join_names(rules.required)}"] if rules.required else [],
        "components": list(_components(contract, rules)),
        "ranks": list(_ranks(rules)),
        "terms": [term.model_dump() | {"marginal_rate": str(marginal_rate(rules, term))} for term in rules.terms],
        "blocks": list(evaluation.blockers()),
        "guidance": [*_recorded(contract), *rules.advice],
        "doubts": evaluation.foreseen_doubts(),
        "assumptions": [f"{key}: {reason}" for key, reason in contract.assume.items()],
        "warnings": list(rules.warnings),
        "needs": evaluation.needs(),
        "protected": list(_protected(contract)),
    }


def in_words(explained: dict[str, Any]) -> str:
    lines = [f"{explained['path']}: a valid {explained['kind']} contract"]
    sections = explained | {"components": [_component_in_words(entry) for entry in explained["components"]]}
    for key, title in _TITLES.items():
        if sections[key]:
            lines += ["", f"{title}:", *("  " + entry.replace("\n", "\n    ") for entry in sections[key])]
    return printable("\n".join(lines))


def _components(contract: Contract, rules: Plan) -> Iterator[dict[str, Any]]:
    """Those that have a value, and then those that are only declared. What the contract does not say is None."""
    section = contract.spec.evaluation if isinstance(contract, TaskContract) else None
    declared = {component.id: component for component in section.components} if section else {}
    valued = {component.id: component for component in rules.components}
    for name in {**valued, **declared}:
        written, known = declared.get(name), valued.get(name)
        yield {
            "id": name,
            "direction": known and known.direction,
            "meaning": written and written.meaning,
            "units": (known and known.unit) or (written and written.units),
            "range": written and written.range and written.range.written(),
        }


def _component_in_words(component: dict[str, Any]) -> str:
    facts = [f"{component['direction']} is better"] if component["direction"] else []
    if component["units"]:
        facts.append(f"in {component['units']}")
    if limits := component["range"]:
        facts.append(f"from {format_number(limits['lower'])} to {format_number(limits['upper'])}")
    text = f"{component['id']} ({', '.join(facts)})" if facts else str(component["id"])
    return f"{text}: {component['meaning'].strip()}" if component["meaning"] else text


def _ranks(rules: Plan) -> Iterator[str]:
    directions = {component.id: component.direction for component in rules.components}
    if rules.primary and not rules.terms:
        yield f"{rules.primary}; {directions[rules.primary]} is better"
    for term in rules.terms:
        weight, lower, upper = map(format_number, (term.weight, term.lower, term.upper))
        yield (
            f"{term.component} ({directions[term.component]} is better), with weight {weight} between {lower} and "
            f"{upper} (else {term.out_of_range}); marginal rate {marginal_rate(rules, term)} of the score a unit"
        )


def _recorded(contract: Contract) -> Iterator[str]:
    if isinstance(contract, TaskContract):
        yield from (f"the value of {name}" for name in contract.quantities if name not in contract.needed)
        yield from (
            f"health {g.gate_id} ({g.function or g.check})" for g in contract.roster if g.disposition != "blocking"
        )


def _protected(contract: Contract) -> Iterator[str]:
    yield from (f"{pattern}, under --eval-protect" for pattern in contract.spec.protect)
    if isinstance(contract, TaskContract) and (data := contract.data) and data.sha256:
        yield f"{data.path or data.public} must have the SHA-256 {data.sha256}"
