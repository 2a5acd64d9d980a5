"""`evalcontract check`."""

import argparse
import json
import os
from pathlib import Path

from pytest_evalcontract.contract.discovery import CLIO_FOLDER, claim, main_file
from pytest_evalcontract.contract.errors import ContractError, Fault, Location, format_path
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.engine.run import Run
from pytest_evalcontract.engine.start import evaluation_of
from pytest_evalcontract.evidence.metrics.registry import known_names
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.report.text import printable

from . import explain

NAME = "check"
HELP = "load a contract and explain it, without running anything"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=Path, default=Path(), help="a contract, or the folder that holds it")
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")


def run(arguments: argparse.Namespace) -> int:
    root = Path.cwd()
    path = resolve_path(root, str(arguments.path))
    try:
        contract = load(_contract_at(path), WorkingTree(), known_names())
    except ContractError as error:
        faults = [
            {"file": format_path(at.file, root), "line": at.line, "message": message} for at, message in error.faults
        ]
        invalid = json.dumps({"path": format_path(path, root), "valid": False, "faults": faults}, indent=2)
        print(invalid if arguments.json else printable(error.shown(root)))
        return 1
    evaluation = evaluation_of(contract, Run(root, root, root, job=""))  # planning writes nothing
    explained = explain.explanation(evaluation)
    print(json.dumps(explained, indent=2) if arguments.json else explain.in_words(explained))
    return 0


def _contract_at(path: Path) -> Path:
    files = WorkingTree()
    if not os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises for a path that cannot exist)
        return main_file(path, files)
    found = [file for file in sorted([*path.iterdir(), *path.glob(f"{CLIO_FOLDER}/*")]) if claim(file, files) == "ours"]
    if len(found) != 1:
        raise ContractError(Fault(Location(path), f"this folder holds {len(found)} contracts; name one file"))
    return found[0]
