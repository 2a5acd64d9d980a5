"""What a contract says, as labelled statements, so that two versions can be compared by meaning."""

import json
from collections.abc import Mapping
from typing import Any

from .errors import format_path
from .identity import digest
from .model import Contract, TaskContract, ValidationContract
from .protected import further_keys, without_free_keys
from .task.seeds import keys_with_seed

Statements = dict[str, str]
_PROSE = {"meaning", "reason", "description", "tags", "notes", "task", "outcome", "validators", "verdicts", "dead_ends"}
_ARGUMENTS = ("kwargs", "parameters")  # the user's code gets these as they are, so null, [] and "1" all mean something
_UNORDERED = ("gate", "pass_env", "private", "scope", "row_kwargs", "references", "each")


def rules_of(contract: Contract) -> Statements:
    """Everything but the candidates and the prose."""
    said: dict[str, Any] = {"gate": contract.gate, "baseline": contract.baseline, "pass_env": list(contract.pass_env)}
    if isinstance(contract, TaskContract):
        said |= _task_rules(contract)
    elif isinstance(contract, ValidationContract):
        spec = _without(contract.spec.written(), {*_PROSE, *said, "candidates", "checks", "artifacts", "inputs"})
        said |= spec | {"environment": _without(spec.get("environment", {}), _PROSE)}
        said |= {f"check {check.id}": _without(check.written(), _PROSE) for check in contract.spec.checks}
        said |= {f"input {entry.path}": entry.sha256 or "unpinned" for entry in contract.spec.inputs}
        said |= {f"artifact {artifact.path}": artifact.written() for artifact in contract.spec.artifacts}
    return _flat(said)


def fingerprint(contract: Contract) -> str:
    return digest([rules_of(contract), [[name, entry.written()] for name, entry in contract.candidates.items()]])


def changes(old: Contract, new: Contract) -> list[str]:
    """How the goalposts moved. New candidates are free, and so is all about a required one but its kind of source."""
    before, after = rules_of(old), rules_of(new)
    for statements, contract in ((before, old), (after, new)):
        for name in contract.yardsticks:
            role = "baseline" if name == contract.baseline else "reference"
            statements |= _flat({f"{role} {name}": contract.candidates[name].written()})
        for name in set(old.required) & contract.candidates.keys():
            statements |= _flat({f"candidate {name}": _standing(contract, name)})
    if new.gate == "any":  # one newcomer can pass for all, so it must be of a kind that already could
        kinds = [_standing(old, name) for name in old.required]
        newcomers = {name: _standing(new, name) for name in new.required if name not in old.required}
        after |= _flat({f"candidate {name}": kind for name, kind in newcomers.items() if kinds and kind not in kinds})
    return differences(before, after)


def differences(before: Statements, after: Statements) -> list[str]:
    def said(statements: Statements, label: str) -> str:
        return statements.get(label) or "(none)"

    return [
        f"{label} {said(before, label)} -> {said(after, label)}"
        for label in sorted(before.keys() | after.keys())
        if before.get(label) != after.get(label)
    ]


def _standing(contract: Contract, name: str) -> dict[str, Any]:
    """Its kind of source. In a validation contract, `args`, `env` and `setup` reach the checks, so they are rules."""
    if isinstance(contract, TaskContract):
        entry = contract.candidates[name]
        source = {"source": " + ".join(entry.sources) or "checkpoint", "git": entry.git}
        return source | {"{seed} in": keys_with_seed(entry) if contract.seeds_of(name) else None} | further_keys(entry)
    arm = contract.candidates[name]
    return {"source": "revision" if arm.git else "working tree"} | _without(arm.written(), {"timeout_seconds"})


def _task_rules(contract: TaskContract) -> dict[str, Any]:
    said = further_keys(contract.spec) | {
        "primary metric": contract.primary,
        "data": contract.data and contract.data.written(),
        "evaluator": contract.evaluator and contract.evaluator.written(),
        "symbol_cardinality": contract.symbol_cardinality,
    }
    for name, quantity in contract.quantities.items():
        source = quantity.metric or quantity.protocol
        settings = without_free_keys(source) if source else {}
        said[f"component {name}"] = settings | {"direction": quantity.direction, "measurement": quantity.measurement}
    for gate in contract.roster:
        rule = said[f"health {gate.gate_id}"] = _without(without_free_keys(gate), {"gate_id"})
        if gate.function and (folder := contract.folder_of(gate.place("function"))) != contract.root:
            rule["folder"] = format_path(folder, contract.root)
    said |= {f"term {term.component}": _without(term.written(), {"component"}) for term in contract.terms}
    said |= {f"rubric {name} {version}": rubric.written() for (name, version), rubric in contract.rubrics.items()}
    for constraint in sorted(contract.constraints, key=lambda rule: (str(rule), json.dumps(rule.written()))):
        label = f"constraint {constraint.component} {constraint.op}"
        label += f" {constraint.threshold}" if constraint.is_paired else ""
        while label in said:
            label += "'"
        said[label] = _without(constraint.written(), {"component", "op"})
    return said | _parity_rules(contract) | _calls_of_tails(contract)


def _parity_rules(contract: TaskContract) -> dict[str, Any]:
    said: dict[str, Any] = {}
    for parity in sorted(contract.parities, key=lambda rule: json.dumps(rule.written())):
        label = f"constraint {parity}"
        while label in said:
            label += "'"
        said[label] = parity.written()
    return said


def _calls_of_tails(contract: TaskContract) -> dict[str, Any]:
    """Where a tail is compared, `repeats: 50` is not the default that it is elsewhere, so writing it is a change."""
    compared = {rule.component for rule in contract.constraints if rule.is_paired}
    return {
        f"component {name}: repeats": quantity.protocol.chosen_repeats
        for name, quantity in contract.quantities.items()
        if name in compared and quantity.protocol and quantity.protocol.is_tail
    }


def _without(mapping: Mapping[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}


def _flat(mapping: Mapping[str, Any], prefix: str = "") -> Statements:
    flat: Statements = {}
    for key, value in mapping.items():
        if key in _ARGUMENTS and isinstance(value, dict):
            flat |= {f"{prefix}{key}.{name}": json.dumps(item, sort_keys=True) for name, item in value.items()}
        elif key in _UNORDERED and isinstance(value, list) and value:
            flat[prefix + key] = json.dumps(sorted(set(value)))
        elif isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}{'.' if prefix else ': '}")
        elif value is not None and value != []:
            flat[prefix + key] = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return flat
