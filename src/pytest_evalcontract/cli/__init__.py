"""The `evalcontract` command."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.discovery import CLIO_FOLDER, claim, main_file
from pytest_evalcontract.contract.errors import ContractError, Fault, Location, shown_path
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.reading import joined
from pytest_evalcontract.contract.task.schema import TaskFile
from pytest_evalcontract.contract.validation.schema import ValidationFile, VerifiersFile
from pytest_evalcontract.contract.yaml.fields import Node
from pytest_evalcontract.engine.run import Run
from pytest_evalcontract.engine.start import evaluation_of
from pytest_evalcontract.evidence.metrics.known import known
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.report import store, terminal
from pytest_evalcontract.report.merge import merge
from pytest_evalcontract.report.text import printable

from . import explain, starter

_SCHEMAS: dict[str, type[Node]] = {"task": TaskFile, "validation": ValidationFile, "verifiers": VerifiersFile}
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return int(arguments.action(arguments))
    except (store.ReportError, EvidenceError, OSError) as error:
        print(printable(f"evalcontract: {error}"), file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="evalcontract", description="Write, explain and merge evaluation contracts.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="write a starter contract; no file is ever overwritten")
    init.add_argument("folder", nargs="?", type=Path, default=Path(), help="where to write it (default: here)")
    init.add_argument("--template", choices=starter.TEMPLATES, help="default: classification, or what --data implies")
    init.add_argument("--data", type=Path, metavar="FILE", help="your truth, in place of the sample data")
    init.add_argument(
        "--predictions", type=Path, metavar="FILE", nargs="+", action="extend", default=[], help="your predictions"
    )
    init.add_argument("--id", metavar="COLUMN", help="the id column of --data, where it cannot be told")
    init.add_argument("--label", metavar="COLUMN", help="the label column of --data, where it cannot be told")
    init.set_defaults(action=_init)

    check = commands.add_parser("check", help="load a contract and explain it, without running anything")
    check.add_argument("path", nargs="?", type=Path, default=Path(), help="a contract, or the folder that holds it")
    check.add_argument("--json", action="store_true", help="print JSON, for programs")
    check.set_defaults(action=_check)

    schema = commands.add_parser("schema", help="print a JSON Schema, for editors")
    schema.add_argument("kind", choices=_SCHEMAS)
    schema.set_defaults(action=_schema)

    joining = commands.add_parser("merge", help="join the reports of CI jobs into one verdict")
    joining.add_argument("reports", nargs="+", type=Path, metavar="DIR")
    joining.add_argument("--output", required=True, type=Path, metavar="DIR")
    joining.add_argument("--eval-html", type=Path, metavar="FILE", help="also write the page")
    joining.set_defaults(action=_merge)
    return parser


def _init(arguments: argparse.Namespace) -> int:
    written = starter.write_starter(
        arguments.folder, arguments.template, arguments.data, arguments.predictions, arguments.id, arguments.label
    )
    print(printable(written))
    return 0


def _contract_at(path: Path) -> Path:
    files = WorkingTree()
    if not os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises for a path that cannot exist)
        return main_file(path, files)
    found = [file for file in sorted([*path.iterdir(), *path.glob(f"{CLIO_FOLDER}/*")]) if claim(file, files) == "ours"]
    if len(found) != 1:
        raise ContractError(Fault(Location(path), f"this folder holds {len(found)} contracts; name one file"))
    return found[0]


def _check(arguments: argparse.Namespace) -> int:
    root = Path.cwd()
    path = joined(root, str(arguments.path))
    try:
        contract = load(_contract_at(path), WorkingTree(), known())
    except ContractError as error:
        faults = [
            {"file": shown_path(at.file, root), "line": at.line, "message": message} for at, message in error.faults
        ]
        invalid = json.dumps({"path": shown_path(path, root), "valid": False, "faults": faults}, indent=2)
        print(invalid if arguments.json else printable(error.shown(root)))
        return 1
    evaluation = evaluation_of(contract, Run(root, root, root, job=""))  # planning writes nothing
    explained = explain.explanation(contract, evaluation.rules, evaluation.needs())
    print(json.dumps(explained, indent=2) if arguments.json else explain.in_words(explained))
    return 0


def _schema(arguments: argparse.Namespace) -> int:
    schema = json.loads(json.dumps(_SCHEMAS[arguments.kind].model_json_schema()), object_hook=_with_bounds)
    print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2))
    return 0


def _with_bounds(node: dict[str, Any]) -> dict[str, Any]:
    """Pydantic leaves a bound that follows a validator under its own name, which no editor knows."""
    return {_BOUNDS.get(key, key): value for key, value in node.items()}


def _merge(arguments: argparse.Namespace) -> int:
    output = arguments.output.resolve()
    if any(
        output in (place.resolve(), place.resolve().parent if place.is_file() else None) for place in arguments.reports
    ):
        raise store.ReportError("--output is one of the reports to merge; name another folder")
    store.prepare(output, arguments.eval_html)
    report = merge({str(place): store.read(place) for place in arguments.reports})
    store.write(report, output, arguments.eval_html)
    for line, _ in terminal.lines(report):
        print(line)
    print(printable(f"{report.status}; report: {arguments.output}"))
    return 0 if report.status == "passed" else 1
