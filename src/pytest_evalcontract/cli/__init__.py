"""The `evalcontract` command. Each subcommand is a module with `NAME`, `HELP`, `add_arguments` and `run`."""

import argparse
import sys
from collections.abc import Sequence

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.report import store
from pytest_evalcontract.report.text import printable

from . import check, init, merge, schema, trend, update

_COMMANDS = (init, check, schema, merge, trend, update)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="evalcontract", description="Write, explain and merge evaluation contracts.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        own = commands.add_parser(command.NAME, help=command.HELP)
        command.add_arguments(own)
        own.set_defaults(run=command.run)
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        return 2
    except (store.ReportError, EvidenceError, OSError) as error:
        print(printable(f"evalcontract: {error}"), file=sys.stderr)
        return 2
