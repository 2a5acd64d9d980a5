"""`evalcontract check`."""

import argparse
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from pytest_evalcontract.contract.discovery import CLIO_FOLDER, claim, main_file, root_of
from pytest_evalcontract.contract.errors import ContractError, Fault, Location, format_path
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.model import Contract, TaskContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.engine.start import evaluation_of
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.protect import hidden, listed
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.tasks.registry import known_names

from . import explain

NAME = "check"
HELP = "load a contract and explain it, without running anything"


class _Result(NamedTuple):
    facts: dict[str, Any]  # for --json
    text: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=Path, default=Path(), help="a contract, or a folder to search")
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")


def run(arguments: argparse.Namespace) -> int:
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


def contracts_at(place: Path) -> list[Path]:
    """The contract that a file belongs to, or all those in a folder and below it."""
    is_folder = os.path.isdir(place)  # noqa: PTH112 (`Path.is_dir` raises for a path that cannot exist)
    return contracts_under(place) if is_folder else [main_file(place, WorkingTree())]


def contracts_under(top: Path) -> list[Path]:
    found = hidden.tracked_contracts(top)
    for folder, below, names in os.walk(top):
        below[:] = [name for name in below if _is_searched(Path(folder, name))]
        found += [path for name in names if claim(path := Path(folder, name), WorkingTree()) == "ours"]
    return sorted(set(found))


def _is_searched(folder: Path) -> bool:
    if folder.name == CLIO_FOLDER:
        return True
    is_environment = any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110
    return not is_environment and not hidden.is_named(folder)


def _check(path: Path, root: Path) -> _Result:
    try:
        contract = load(path, WorkingTree(), known_names())
        listed.require_matches(contract)
    except ContractError as error:
        return _invalid(path, error, root)
    evaluation = evaluation_of(contract, Run(root, root, root, job=""))  # planning writes nothing
    explained = explain.explanation(evaluation)
    protected = _protected(contract)
    section = printable("".join(f"\n  {entry}" for entry in protected))
    text = explain.in_words(explained) + (f"\n\nwhat it pins or protects:{section}" if protected else "")
    return _Result(explained | {"protected": protected}, text)


def _protected(contract: Contract) -> list[str]:
    entries = [f"{pattern}, under --eval-protect" for pattern in listed.patterns_of(contract)]
    if isinstance(contract, TaskContract) and (data := contract.data) and data.sha256:
        entries.append(f"{data.path or data.public} must have the SHA-256 {data.sha256}")
    return entries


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
