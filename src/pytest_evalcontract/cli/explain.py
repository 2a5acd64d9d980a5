"""`evalcontract check`: a contract in words or as JSON, or its faults."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pytest_evalcontract.contract.discovery import root_of
from pytest_evalcontract.contract.errors import ContractError, Fault, Location, format_path
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.model import Contract, TaskContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.engine.evaluation import Evaluation
from pytest_evalcontract.engine.start import evaluation_of
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.protect import pins
from pytest_evalcontract.protect.finding import contracts_at
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.tasks.registry import known_names
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.ranking import marginal_rate
from pytest_evalcontract.verdict.records import Plan

_TITLES = {
    "gate": "gate",
    "test_sets": "test sets",
    "components": "components",
    "ranks": "what ranks",
    "blocks": "what blocks",
    "guidance": "what is only recorded, or is guidance",
    "doubts": "doubts, which block every run",
    "assumptions": "assumptions",
    "warnings": "notes",
    "needs": "a run still needs",
    "protected": "what it pins or protects",
    "extends": "what it extends",
    "replaced": "what is replaced",
    "resolved": "as it resolves",
}


class _Result(NamedTuple):
    facts: dict[str, Any]  # for --json
    text: str


def check(arguments: argparse.Namespace) -> int:
    root = Path.cwd()
    place = resolve_path(root, str(arguments.path))
    paths = contracts_at(place)
    results = {path: _check(path, root) for path in paths}
    if not results:
        message = "this folder holds 0 contracts: there is no task.yaml or validation.yaml in it or below it"
        results[place] = _invalid(place, ContractError(Fault(Location(place), message)), root)
    if arguments.json:
        print(json.dumps(_as_one_object(results, place, root), indent=2))
    else:
        print("\n\n".join(result.text for result in results.values()))
    return 0 if all(result.facts["valid"] and not result.facts["doubts"] for result in results.values()) else 1


def _check(path: Path, root: Path) -> _Result:
    try:
        contract = load(path, WorkingTree(), known_names())
        pins.require_matches(contract)
    except ContractError as error:
        return _invalid(path, error, root)
    evaluation = evaluation_of(contract, Run(root, root, root, job=""))  # planning writes nothing
    explained = _explanation(evaluation)
    return _Result(explained, _in_words(explained))


def _invalid(path: Path, error: ContractError, root: Path) -> _Result:
    faults = [{"file": format_path(at.file, root), "line": at.line, "message": text} for at, text in error.faults]
    return _Result({"path": format_path(path, root), "valid": False, "faults": faults}, printable(error.shown(root)))


def _as_one_object(results: dict[Path, _Result], place: Path, root: Path) -> dict[str, Any]:
    """Several contracts are listed under `contracts`. The fields of the folder's own stay at the top."""
    every = [result.facts for result in results.values()]
    if len(every) == 1:
        return every[0]
    own = [result.facts for path, result in results.items() if root_of(path) == place]
    top = own[0] if len(own) == 1 else {"path": format_path(place, root)}
    faults = [fault for facts in every for fault in facts.get("faults", ())]
    return top | {"valid": not faults, "faults": faults, "contracts": every}


def _explanation(evaluation: Evaluation) -> dict[str, Any]:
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
        "test_sets": list(_test_sets(contract)),
        **_inheritance(contract, evaluation.run.root),
    }


def _in_words(explained: dict[str, Any]) -> str:
    lines = [f"{explained['path']}: a valid {explained['kind']} contract"]
    sections = explained | {"components": [_component_in_words(entry) for entry in explained["components"]]}
    if explained["resolved"]:
        style: dict[str, Any] = {"sort_keys": False, "default_flow_style": None, "allow_unicode": True, "width": 116}
        sections["resolved"] = yaml.safe_dump(explained["resolved"], **style).splitlines()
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
            **({"reads": reads} if (reads := _reads(contract, name)) else {}),
        }


def _reads(contract: Contract, name: str) -> list[str]:
    """Which answers and which truth a metric takes, where it says so."""
    quantity = contract.quantities.get(name) if isinstance(contract, TaskContract) else None
    if not (quantity and (metric := quantity.metric)):
        return []
    written = metric.written() | (metric.judge.written() if metric.judge else {})
    keys = [key for key in ("prediction", "label", "context", "pass_at", "pass_all") if key in written]
    return [f"{key} {' and '.join(written[key]) if key == 'context' else written[key]}" for key in keys]


def _component_in_words(component: dict[str, Any]) -> str:
    facts = [f"{component['direction']} is better"] if component["direction"] else []
    facts += component.get("reads", [])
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
    if rules.confidence:
        yield f"who is behind the winner, with confidence {rules.confidence}"


def _recorded(contract: Contract) -> Iterator[str]:
    if isinstance(contract, TaskContract):
        yield from (f"the value of {name}" for name in contract.quantities if name not in contract.needed)
        yield from (
            f"health {g.gate_id} ({g.function or g.check})" for g in contract.roster if g.disposition != "blocking"
        )


def _protected(contract: Contract) -> Iterator[str]:
    yield from (f"{pattern}, under --eval-protect" for pattern in contract.spec.protect)
    for part in contract.parts:
        if isinstance(part, TaskContract) and (data := part.data) and data.sha256:
            yield f"{data.path or data.public} must have the SHA-256 {data.sha256}"
    if isinstance(contract, TaskContract):
        columns = dict.fromkeys(column for part in contract.parts if part.data for column in part.data.files)
        yield from (f"the files that `{column}` names, under --eval-protect" for column in columns)
        for metric in (metric for metric in contract.metrics if metric.finish):
            yield f"{metric.finish}, which finishes {metric.id}, under --eval-protect"


def _test_sets(contract: Contract) -> Iterator[str]:
    if not isinstance(contract, TaskContract):
        return
    for part, (name, own) in zip(contract.parts, contract.test_sets.items(), strict=False):
        facts = [own.data.path or own.data.public, own.data.task, f"share {format_number(own.share)}"]
        metrics = join_names(quantity.id for quantity in part.quantities.values() if quantity.metric)
        yield f"{name} ({', '.join(filter(None, facts))})" + (f": {metrics}" if metrics else "")


def _inheritance(contract: Contract, root: Path) -> dict[str, Any]:
    """`resolved` says all that the files say together, with paths that start at the contract."""
    written = contract.spec.written(exclude={"extends"}) if contract.inherited else None
    for entry in contract.candidates.values() if written else ():
        written = redact(written, entry.env)
    return {
        "extends": [format_path(file, root) for file in contract.inherited],
        "replaced": [f"{what}, of {old.shown(root)}, by {new.shown(root)}" for what, old, new in contract.replaced],
        "resolved": redact(written),
    }
