"""The `evalcontract` command."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.report.places import ReportError
from pytest_evalcontract.report.text import printable

from . import explain, reports, schema, starter, update


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="evalcontract", description="Write, explain and merge evaluation contracts.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], int], purpose: str) -> Callable[..., object]:
        """Adds the command that has the function's name, and gives what adds its arguments."""
        own = commands.add_parser(run.__name__, help=purpose)
        own.set_defaults(run=run)
        return own.add_argument

    add = command(starter.init, "write a starter contract or a CI workflow; no file is ever overwritten")
    add("folder", nargs="?", type=Path, default=Path(), help="where to write it (default: here)")
    add("--template", choices=starter.TEMPLATES, help="default: classification, or what --data implies")
    add("--data", type=Path, metavar="FILE", help="your truth, in place of the sample data")
    add("--predictions", type=Path, metavar="FILE", nargs="+", action="extend", default=[], help="your predictions")
    add("--id", metavar="COLUMN", help="the id column of --data, where it cannot be told")
    add("--label", metavar="COLUMN", help="the label column of --data, where it cannot be told")
    add("--ci", choices=starter.WORKFLOWS, help="write a workflow that gates pull requests, and no contract")

    add = command(explain.check, "load a contract and explain it, without running anything")
    add("path", nargs="?", type=Path, default=Path(), help="a contract, or a folder to search")
    add("--json", action="store_true", help="print JSON, for programs")

    add = command(schema.schema, "print a JSON Schema, for editors")
    add("kind", choices=schema.SCHEMAS, help="the kind of file")

    add = command(reports.merge, "join the reports of CI jobs into one verdict")
    add("reports", nargs="+", type=Path, metavar="DIR", help="each job's report folder")
    add("--output", required=True, type=Path, metavar="DIR", help="the folder for the joined report")
    add("--eval-html", type=Path, metavar="FILE", help="also write the page")

    add = command(reports.trend, "show how the values in saved reports moved from commit to commit")
    add("reports", nargs="+", type=Path, metavar="DIR", help="searched for report.json at any depth")
    add("--eval-html", type=Path, metavar="FILE", help="also plot the values on a page")

    add = command(update.update, "show how each artifact differs from its reference; replace the references if asked")
    add("path", nargs="?", type=Path, default=Path(), help="a contract, or a folder to search")
    add("--write", action="store_true", help="replace the references that differ")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        return 2
    except (ReportError, EvidenceError, OSError) as error:
        print(printable(f"evalcontract: {error}"), file=sys.stderr)
        return 2
