"""What a contract says, as labelled statements, so that two versions can be compared by meaning.

A key that is added to a schema needs no entry here: it is protected as it is written.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from .candidates import keys_with_seed, keys_with_set
from .common import SOURCES, Candidate, ValidationCandidate
from .errors import format_path
from .identity import digest
from .model import Contract, TaskContract, ValidationContract
from .task.health import Facts, Health, HealthGate
from .task.schema import (
    Component,
    Constraint,
    EvaluationSection,
    Formula,
    MetricEntry,
    Parity,
    Ranking,
    Selection,
    TaskFile,
    Term,
)
from .task.siderius import SideriusKeys
from .validation.schema import Artifact, Environment, ValidationFile, Verifier
from .yaml.fields import Node

Statements = dict[str, str]

# A change may edit these without a review.
FREE: Mapping[type[Node], set[str]] = {
    # Prose, and what another tool reads but no verdict does.
    TaskFile: set(SideriusKeys.model_fields),
    MetricEntry: {"declaration", "implementation"},
    EvaluationSection: {"schema_version", "component_kinds"},
    Component: {"meaning", "units", "range", "rubric"},
    Selection: {"guidance", "rubric"},
    Health: {"value_scale", "health_peek_files", "plugins", "providers"},
    Facts: {"encoding_family", "file_group_size", "sampling_frequency_hz"},
    HealthGate: {"reason"},
    ValidationFile: set(ValidationFile.without_rule),
    Verifier: {"description", "tags"},
    Environment: {"notes"},
    # How a required candidate is run. The baseline's entry is protected whole.
    Candidate: {"checkpoint", "kwargs", "row_kwargs", "batch_size", "device", "produced_by"}
    | {"setup", "env", "timeout_seconds", "isolate", "concurrency", "retries", "shards"},
    ValidationCandidate: {"timeout_seconds"},
}
# These are protected through what they resolve to, so that moving a rule to another file or spelling is no change.
RESOLVED: Mapping[type[Node], set[str]] = {
    TaskFile: {"extends", "metric", "secondary_metrics", "data", "rubrics", "candidates"},
    Component: {"kind", "id", "metric", "measurement", "direction", "protocol"},
    Constraint: {"component", "op"},
    Selection: {"kind"},
    Ranking: {"kind"},
    Formula: {"family"},
    Term: {"component"},
    Health: {"config", "none"},
    HealthGate: {"gate_id"},
    Candidate: set(SOURCES),
    ValidationFile: {"inputs", "candidates"},
}
# An entry of these kinds is stated under its own heading, whatever its place in its list and wherever that list is.
_HEADINGS: Mapping[type[Node], str] = {
    Component: "component {0.id}",
    Constraint: "constraint {0.subject}",
    Parity: "constraint {0}",
    Term: "term {0.component}",
    HealthGate: "health {0.gate_id}",
    Verifier: "check {0.id}",
    Artifact: "artifact {0.path}",
}
_ARGUMENTS = ("kwargs", "parameters")  # the user's code gets these as they are, so null, [] and "1" all mean something
_UNORDERED = (
    "cache",
    "gate",
    "pass_env",
    "protect",
    "private",
    "scope",
    "row_kwargs",
    "references",
    "each",
    "test_sets",
)


def rules_of(contract: Contract) -> Statements:
    """Everything but the candidates and the prose."""
    entries: dict[str, Any] = {}
    written = _protected(contract.spec, entries)
    return _flat(written | entries) | _flat(dict(_resolved(contract), gate=contract.gate))


def fingerprint(contract: Contract) -> str:
    return digest([rules_of(contract), [[name, entry.written()] for name, entry in contract.candidates.items()]])


def changes(old: Contract, new: Contract) -> list[str]:
    """How the goalposts moved. New candidates are free, and so is all about a required one but its kind of source."""
    before, after = rules_of(old), rules_of(new)
    for statements, contract in ((before, old), (after, new)):
        for name in contract.yardsticks:
            entry = contract.candidates[name].written({"retries", "shards"})
            statements |= _flat({f"{contract.role_of(name)} {name}": entry})
        for name in set(old.required) & contract.candidates.keys():
            statements |= _flat({f"candidate {name}": _standing(contract, name)})
    if new.gate == "any":  # one newcomer can pass for all, so it must be of a kind that already could
        kinds = [_standing(old, name) for name in old.required]
        newcomers = {name: _standing(new, name) for name in new.required if name not in old.required}
        after |= _flat({f"candidate {name}": kind for name, kind in newcomers.items() if kinds and kind not in kinds})
    return differences(before, after)


def differences(before: Statements, after: Statements) -> list[str]:
    return [
        f"{label} {before.get(label) or '(none)'} -> {after.get(label) or '(none)'}"
        for label in sorted(before.keys() | after.keys())
        if before.get(label) != after.get(label)
    ]


def without_free_keys(node: Node) -> dict[str, Any]:
    return node.written(exclude=FREE.get(type(node)))


def _protected(node: Node, entries: dict[str, Any]) -> dict[str, Any]:
    """What the node says under keys that are neither free nor resolved. What has a heading goes into `entries`."""
    said = node.written(exclude=FREE.get(type(node), set()) | RESOLVED.get(type(node), set()))
    for name, value in node:
        key = type(node).model_fields[name].alias or name
        if key in said and isinstance(value, Node):
            said[key] = _protected(value, entries)
        elif key in said and isinstance(value, list) and all(type(entry) in _HEADINGS for entry in value):
            del said[key]
            for entry in sorted(value, key=lambda entry: (str(entry), json.dumps(entry.written()))):
                heading = _HEADINGS[type(entry)].format(entry)
                while heading in entries:
                    heading += "'"
                entries[heading] = _protected(entry, entries)
    return said


def _resolved(contract: Contract) -> Iterator[tuple[str, Any]]:
    if isinstance(contract, ValidationContract):
        yield from ((f"input {entry.path}", entry.sha256 or "unpinned") for entry in contract.spec.inputs)
    if not isinstance(contract, TaskContract):
        return
    yield "primary metric", contract.primary
    yield "data", contract.data and contract.data.written()
    for name, own in contract.test_sets.items():
        yield f"test set {name}", own.data.written() | {"share": own.share}
    if any(quantity.protocol and quantity.protocol.batch_size for quantity in contract.quantities.values()):
        yield "the test set that is measured on", next(iter(contract.test_sets), None)
    compared = {rule.component for rule in contract.constraints if rule.is_paired}
    for name, quantity in contract.quantities.items():
        source = quantity.metric or quantity.protocol
        settings = without_free_keys(source) if source else {}
        if name in compared and quantity.protocol and quantity.protocol.is_tail:
            settings["repeats"] = quantity.protocol.chosen_repeats  # here, 50 is not the default
        yield f"component {name}", settings | {"direction": quantity.direction, "measurement": quantity.measurement}
    for gate in contract.roster:
        if gate.function and (folder := contract.folder_of(gate.place("function"))) != contract.root:
            yield f"health {gate.gate_id}", {"folder": format_path(folder, contract.root)}
    yield from ((f"rubric {name} {version}", rubric.written()) for (name, version), rubric in contract.rubrics.items())


def _standing(contract: Contract, name: str) -> dict[str, Any]:
    """Its kind of source. In a validation contract, `args`, `env` and `setup` reach the checks, so they are rules."""
    entry = contract.candidates[name]
    if isinstance(contract, TaskContract) and isinstance(entry, Candidate):
        seeded = keys_with_seed(entry) if contract.seeds_of(name) else None
        varying = {"{seed} in": seeded, "{set} in": keys_with_set(entry) if contract.test_sets else None}
        return {"source": " + ".join(entry.sources) or "checkpoint"} | varying | _protected(entry, {})
    return {"source": "revision" if entry.git else "working tree"} | _protected(entry, {})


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
