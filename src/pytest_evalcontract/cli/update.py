"""`evalcontract update`."""

import argparse
from pathlib import Path

from pytest_evalcontract.artifacts.replacement import Replacement, plan_replacement, replace_references
from pytest_evalcontract.contract.errors import ContractError, format_path
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.model import ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.protect.finding import contracts_at
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.tasks.registry import known_names


def update(arguments: argparse.Namespace) -> int:
    root = Path.cwd()
    place = resolve_path(root, str(arguments.path))
    paths = contracts_at(place)
    try:
        contracts = [load(path, WorkingTree(), known_names()) for path in paths]
    except ContractError as error:
        raise EvidenceError(error.shown(root)) from None
    plans = [plan for each in contracts if isinstance(each, ValidationContract) for plan in _plans(each)]
    if not plans:
        raise EvidenceError(f"no artifact of {format_path(place, root)} has a `reference`")

    # Where several artifacts share a reference, the first gives it, and the next run compares the others with that.
    givers = {plan.target: plan for plan in reversed(plans)}
    for plan in plans:
        print(printable(redact(_describe(plan, givers[plan.target], root))))
    if any(plan.refusal for plan in plans):
        print("No reference was replaced." if arguments.write else "`--write` would replace no reference.")
        return 1
    due = [plan for plan in plans if plan.changes and plan is givers[plan.target]]
    if not due:
        print("No reference needs to be replaced.")
    elif arguments.write:
        replace_references(due)
        print(printable(f"Wrote {', '.join(format_path(plan.target, root) for plan in due)}."))
    else:
        print("To accept these changes, add --write.")
    return 0


def _plans(contract: ValidationContract) -> list[Replacement]:
    root = contract.root
    return [
        plan_replacement(artifact, resolve_path(root, artifact.path), resolve_path(root, artifact.reference))
        for artifact in contract.spec.artifacts
        if artifact.reference
    ]


def _describe(plan: Replacement, giver: Replacement, root: Path) -> str:
    lines = list(plan.changes)
    if plan.refusal:
        lines += f"refused: {plan.refusal}".splitlines()
    elif not lines:
        lines.append("no variable differs")
    if giver is not plan:
        lines.append(f"this reference is taken from {format_path(giver.source, root)}")
    return "\n  ".join([f"{format_path(plan.source, root)} against {format_path(plan.target, root)}:", *lines])
