"""`evalcontract init`."""

import argparse
from pathlib import Path

from pytest_evalcontract.report.text import printable

from . import starter

NAME = "init"
HELP = "write a starter contract; no file is ever overwritten"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default=Path(), help="where to write it (default: here)")
    add("--template", choices=starter.TEMPLATES, help="default: classification, or what --data implies")
    add("--data", type=Path, metavar="FILE", help="your truth, in place of the sample data")
    add("--predictions", type=Path, metavar="FILE", nargs="+", action="extend", default=[], help="your predictions")
    add("--id", metavar="COLUMN", help="the id column of --data, where it cannot be told")
    add("--label", metavar="COLUMN", help="the label column of --data, where it cannot be told")


def run(arguments: argparse.Namespace) -> int:
    written = starter.write_starter(
        arguments.folder, arguments.template, arguments.data, arguments.predictions, arguments.id, arguments.label
    )
    print(printable(written))
    return 0
