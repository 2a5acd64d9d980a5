"""`evalcontract check`."""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

from pytest_evalcontract.contract.discovery import root_of
from pytest_evalcontract.contract.errors import ContractError, Fault, Location, format_path
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.engine.start import evaluation_of
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.protect import pins
from pytest_evalcontract.protect.finding import contracts_at
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.tasks.registry import known_names

from . import explain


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
    explained = explain.explanation(evaluation)
    return _Result(explained, explain.in_words(explained))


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
