"""`evalcontract init`."""

import argparse
from pathlib import Path

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.report.text import printable

from . import starter, workflow

NAME = "init"
HELP = "write a starter contract or a CI workflow; no file is ever overwritten"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default=Path(), help="where to write it (default: here)")
    add("--template", choices=starter.TEMPLATES, help="default: classification, or what --data implies")
    add("--data", type=Path, metavar="FILE", help="your truth, in place of the sample data")
    add("--predictions", type=Path, metavar="FILE", nargs="+", action="extend", default=[], help="your predictions")
    add("--id", metavar="COLUMN", help="the id column of --data, where it cannot be told")
    add("--label", metavar="COLUMN", help="the label column of --data, where it cannot be told")
    add("--ci", choices=workflow.PLACES, help="write a workflow that gates pull requests, and no contract")


def run(arguments: argparse.Namespace) -> int:
    if arguments.ci:
        if any((arguments.template, arguments.data, arguments.predictions, arguments.id, arguments.label)):
            raise EvidenceError("--ci writes only the workflow; write the contract with another `evalcontract init`")
        print(printable(workflow.write_workflow(arguments.folder, arguments.ci)))
        return 0
    written = starter.write_starter(
        arguments.folder, arguments.template, arguments.data, arguments.predictions, arguments.id, arguments.label
    )
    print(printable(written))
    return 0
